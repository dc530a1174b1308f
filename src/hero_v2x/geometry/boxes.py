"""Where boxes lie in their own frame."""

import math
from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Bools, Floats
from hero_v2x.compiled import inlined, kernel

# A vehicle's sensor is on its roof, so a box round the vehicle itself has the origin over its footprint.
_OWN_MARGIN, _OWN_HEIGHT = 0.5, 3.0  # metres
_OWN_LENGTH = 2.0  # metres: a person beside the ego must never be taken for it


class Window(NamedTuple):
    """A region of the ego frame, in metres."""

    x_min: float
    x_max: float
    y_min: float
    y_max: float
    z_min: float = -math.inf
    z_max: float = math.inf

    def holds(self, boxes: Floats) -> Bools:
        """Which boxes have all eight corners inside."""
        cos, sin = np.abs(np.cos(boxes[:, 6])), np.abs(np.sin(boxes[:, 6]))
        length, width, height = boxes[:, 3:6].T
        reach = np.column_stack((cos * length + sin * width, sin * length + cos * width, height)) / 2
        inside = (boxes[:, :3] - reach >= self[0::2]) & (boxes[:, :3] + reach <= self[1::2])
        return np.asarray(inside.all(axis=1))


@inlined
def is_own_vehicle(boxes: Floats, i: int) -> bool:
    """Whether box `i` is the vehicle that this frame belongs to: under the origin, and lying along x."""
    x, y, z, length, width = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3], boxes[i, 4]
    if length < _OWN_LENGTH or abs(z) > _OWN_HEIGHT or abs(x) + abs(y) > length + width + 4 * _OWN_MARGIN:
        return False
    cos, sin = math.cos(boxes[i, 6]), math.sin(boxes[i, 6])
    along, across = abs(cos * x + sin * y), abs(cos * y - sin * x)
    return bool(
        along <= length / 2 + _OWN_MARGIN and across <= width / 2 + _OWN_MARGIN and abs(cos) > abs(sin)
    )


@kernel
def own_vehicles(boxes: Floats) -> Bools:
    """`is_own_vehicle` for each box."""
    own = np.empty(len(boxes), np.bool_)
    for i in range(len(boxes)):
        own[i] = is_own_vehicle(boxes, i)
    return own
