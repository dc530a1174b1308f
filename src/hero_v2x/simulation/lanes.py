"""Where vehicles go. Scenery and road paint follow from this alone, so that generated and
recorded traffic get the same kind of town."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hero_v2x.arrays import Bools, Floats
from hero_v2x.compiled import kernel


@dataclass(frozen=True)
class Lanes:
    points: Floats
    """(n, 3) x, y and heading, about a metre apart along the middle of each lane and bay."""
    marked: Bools
    """(n,): whether lines are painted beside the point."""
    width: float

    def with_bays(self, boxes: Floats) -> Self:
        """These lanes, and the ground under (n, 7) standing boxes."""
        bays = along(boxes[:, [0, 1, 6]], boxes[:, 3] / 2)
        marked = np.concatenate([self.marked, np.zeros(len(bays), np.bool_)])
        return type(self)(np.concatenate([self.points, bays]), marked, self.width)

    def clear(self, boxes: Floats, margin: float = 0.0) -> Bools:
        """(n,): which of (n, 7) boxes keep `margin` from the edge of every lane."""
        by_x = self.points[np.argsort(self.points[:, 0])]
        x, y = np.ascontiguousarray(by_x[:, :2].T)
        return _clear(x, y, np.ascontiguousarray(boxes), self.width / 2 + margin)


def along(poses: Floats, reach: Floats) -> Floats:
    """Points a metre apart, out to `reach` ahead of and behind each of (n, 3) x, y and heading."""
    farthest = np.ceil(reach.max(initial=0))
    steps = np.arange(-farthest, farthest + 1)
    rows, columns = np.nonzero(np.abs(steps) <= reach[:, None])
    return shifted(poses[rows], ahead=steps[columns])


def shifted(poses: Floats, ahead: Floats | float = 0.0, left: Floats | float = 0.0) -> Floats:
    """(..., 3) x, y and heading, each moved in its own axes."""
    x, y, heading = np.moveaxis(poses, -1, 0)
    cos, sin = np.cos(heading), np.sin(heading)
    moved = x + cos * ahead - sin * left, y + sin * ahead + cos * left, heading
    return np.stack(np.broadcast_arrays(*moved), axis=-1)


def standing(poses: Floats, sizes: Floats) -> Floats:
    """(n, 7) boxes that stand at height zero, from x, y and heading, and sizes."""
    return np.column_stack([poses[:, :2], sizes[:, 2] / 2, sizes, poses[:, 2]])


@kernel
def _clear(xs: Floats, ys: Floats, boxes: Floats, margin: float) -> Bools:
    clear = np.ones(len(boxes), np.bool_)
    for row, (x, y, _, length, width, _, yaw) in enumerate(boxes):
        cos, sin = np.cos(yaw), np.sin(yaw)
        reach = np.hypot(length, width) / 2 + margin
        for i in range(np.searchsorted(xs, x - reach), np.searchsorted(xs, x + reach)):
            dx, dy = xs[i] - x, ys[i] - y
            ahead = max(abs(cos * dx + sin * dy) - length / 2, 0.0)
            aside = max(abs(cos * dy - sin * dx) - width / 2, 0.0)
            if ahead**2 + aside**2 < margin**2:
                clear[row] = False
                break
    return clear
