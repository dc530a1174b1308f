"""Evidential 3D detectors and their training.

This file, `grid`, `settings` and `presets` import no torch, so the command line can describe
its options without the `train` extra.
"""
