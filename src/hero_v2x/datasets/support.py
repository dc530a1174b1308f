"""How many LiDAR points support each box."""

import numpy as np
from numpy.typing import NDArray

from hero_v2x.arrays import Floats, Ints
from hero_v2x.compiled import kernel


def count_points(points: NDArray[np.float32], boxes: Floats, margin: float = 0.1) -> Ints:
    """(n,) points inside each of (n, 7) boxes.

    A return lies on a surface, and range noise puts it on either side, so the box grows by
    `margin` sideways and upward. Its floor rises by as much, to leave out the road.
    """
    return _count(np.ascontiguousarray(points[:, :3].T), np.ascontiguousarray(boxes), margin)


@kernel
def _count(points: NDArray[np.float32], boxes: Floats, margin: float) -> Ints:
    counts = np.zeros(len(boxes), np.int64)
    for row, (x, y, z, length, width, height, yaw) in enumerate(boxes):
        cos, sin = np.cos(yaw), np.sin(yaw)
        count = 0
        for i in range(points.shape[1]):
            dx, dy, dz = points[0, i] - x, points[1, i] - y, points[2, i] - z
            count += (
                (abs(cos * dx + sin * dy) <= length / 2 + margin)
                & (abs(cos * dy - sin * dx) <= width / 2 + margin)
                & (abs(dz - margin) <= height / 2)
            )
        counts[row] = count
    return counts
