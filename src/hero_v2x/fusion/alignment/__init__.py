"""Correcting collaborators' poses: the paper's `refinement`, and our `aligner`."""
