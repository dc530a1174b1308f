"""Neighbour search in the plane, in time proportional to the number of points: a hashed grid."""

import math
from typing import TypeAlias

import numpy as np

from hero_v2x.arrays import Floats, Ints
from hero_v2x.compiled import inlined, kernel

Grid: TypeAlias = tuple[Ints, Ints, Floats, Floats, float]
"""Where each bucket starts; the points' indices, x and y, sorted by bucket; and the search radius."""


@kernel
def build_grid(xs: Floats, ys: Floats, radius: float) -> Grid:
    """Index points for `neighbours`."""
    buckets = 64
    while buckets < 2 * len(xs):
        buckets *= 2
    homes, starts = np.empty(len(xs), np.int64), np.zeros(buckets + 1, np.int64)
    for i in range(len(xs)):
        homes[i] = _bucket(_cell(xs[i], radius), _cell(ys[i], radius), buckets)
        starts[homes[i]] += 1
    for bucket in range(buckets):
        starts[bucket + 1] += starts[bucket]
    indices, sorted_xs, sorted_ys = np.empty(len(xs), np.int64), np.empty(len(xs)), np.empty(len(xs))
    for i in range(len(xs) - 1, -1, -1):
        place = starts[homes[i]] = starts[homes[i]] - 1
        indices[place], sorted_xs[place], sorted_ys[place] = i, xs[i], ys[i]
    return starts, indices, sorted_xs, sorted_ys, radius


@inlined
def neighbours(grid: Grid, x: float, y: float, found: Ints) -> int:
    """Put the points within the grid's radius of (x, y) into `found`, which has room for all; return their number."""
    starts, indices, xs, ys, radius = grid
    left, bottom = _cell(x - radius, radius), _cell(y - radius, radius)
    count = 0
    for corner in range(4):
        bucket = _bucket(left + corner % 2, bottom + corner // 2, len(starts) - 1)
        # Unsigned indices need no check for counting from the end.
        for i in range(np.uint64(starts[bucket]), np.uint64(starts[bucket + 1])):
            # No branch: a point outside the radius is overwritten by the next.
            found[np.uint64(count)] = indices[i]
            count += (xs[i] - x) ** 2 + (ys[i] - y) ** 2 <= radius**2
    return count


@inlined
def _cell(coordinate: float, radius: float) -> int:
    # Cells are a little over two radii wide, so a search touches two by two of them despite rounding.
    return math.floor(coordinate * (1 / (2.001 * radius)))


@inlined
def _bucket(column: int, row: int, buckets: int) -> int:
    # A golden-ratio stride spreads rows evenly, and never maps two adjacent cells to one bucket.
    return (column + row * (int(0.618 * buckets) | 1)) & (buckets - 1)
