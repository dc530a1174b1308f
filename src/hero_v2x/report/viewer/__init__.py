"""A bird's-eye replay as one HTML file: `scenes` and `runs` make its tables, and `assets` draws them."""
