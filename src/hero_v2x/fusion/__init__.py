"""The `Fuser` and its steps. Nothing here knows of files, truth or networks."""
