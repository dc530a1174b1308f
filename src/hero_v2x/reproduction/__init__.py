"""The four tables of the paper, from a data set or from recordings."""
