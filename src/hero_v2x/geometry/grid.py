"""Neighbour search in the plane, in time proportional to the number of points: a hashed grid."""

import math
from typing import TypeAlias

import numpy as np

from hero_v2x.arrays import Floats, Ints
from hero_v2x.compiled import inlined, kernel

Grid: TypeAlias = tuple[Ints, Ints, Floats, Floats, float]
"""Each bucket's first point, each point's successor in its bucket, the points, and the search radius."""


@kernel
def build_grid(xs: Floats, ys: Floats, radius: float) -> Grid:
    """Index points for `neighbours`."""
    buckets = 64
    while buckets < 2 * len(xs):
        buckets *= 2
    first, following = np.full(buckets, -1), np.empty(len(xs), np.int64)
    for i in range(len(xs) - 1, -1, -1):
        bucket = _bucket(_cell(xs[i], radius), _cell(ys[i], radius), buckets)
        following[i], first[bucket] = first[bucket], i
    return first, following, xs.copy(), ys.copy(), radius


@inlined
def neighbours(grid: Grid, x: float, y: float, found: Ints) -> int:
    """Put the points within the grid's radius of (x, y) into `found`, which has room for all; return their number."""
    first, following, xs, ys, radius = grid
    left, bottom = _cell(x - radius, radius), _cell(y - radius, radius)
    count = 0
    for corner in range(4):
        i = first[_bucket(left + corner % 2, bottom + corner // 2, len(first))]
        while i >= 0:
            # No branch: a point outside the radius is overwritten by the next.
            found[count] = i
            count += (xs[i] - x) ** 2 + (ys[i] - y) ** 2 <= radius**2
            i = following[i]
    return count


@inlined
def _cell(coordinate: float, radius: float) -> int:
    # Cells are a little over two radii wide, so a search touches two by two of them despite rounding.
    return math.floor(coordinate * (1 / (2.001 * radius)))


@inlined
def _bucket(column: int, row: int, buckets: int) -> int:
    # A golden-ratio stride spreads rows evenly, and never maps two adjacent cells to one bucket.
    return (column + row * (int(0.618 * buckets) | 1)) & (buckets - 1)
