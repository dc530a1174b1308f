"""Poses, boxes, rotated overlap and neighbour search."""
