"""Vehicles line up with the road and so with each other, which says more of a heading than one box does."""

import math

import numpy as np

from hero_v2x.arrays import Ints, Records
from hero_v2x.compiled import kernel
from hero_v2x.geometry.grid import build_grid, neighbours
from hero_v2x.geometry.poses import wrap_angle, wrap_axis
from hero_v2x.messages.evidence import probability

_REACH, _PARALLEL = 30.0, 0.3  # metres and radians; chosen on the fit recordings
_SHORTEST = 3.0  # metres: people and bicycles do not keep to lanes


@kernel
def line_up(sightings: Records, offsets: Ints, objects: Records) -> None:
    """Turn each vehicle toward the mean axis of the nearly parallel ones round it, the surer ones most."""
    yaws, sureness = np.empty(len(objects)), np.empty(len(objects))
    for c in range(len(objects)):
        o, seed = objects[c], sightings[offsets[c]]
        yaws[c] = o.yaw
        sureness[c] = (o.length >= _SHORTEST) * probability(seed.alpha_pos, seed.alpha_neg) * seed.hit_rate
        sureness[c] /= math.sqrt(o.var_x + o.var_y)
    grid, near = build_grid(objects["x"], objects["y"], _REACH), np.empty(len(objects), np.int64)
    for c in range(len(objects)):
        o = objects[c]
        if o.length < _SHORTEST:
            continue
        total, turn = 1 / math.sqrt(o.var_x + o.var_y), 0.0
        for k in range(neighbours(grid, o.x, o.y, near)):
            gap = wrap_axis(yaws[near[k]] - o.yaw)
            weight = (near[k] != c) * sureness[near[k]] * max(1 - gap * gap * _PARALLEL**-2, 0.0)
            total, turn = total + weight, turn + weight * gap
        o.yaw = wrap_angle(o.yaw + turn / total)
