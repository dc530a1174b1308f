"""Motion: each sender's boxes become tracks, which carry them to the ego's present."""
