"""Which of a sender's new boxes continues which of its tracks."""

import math

import numpy as np

from hero_v2x.arrays import Floats, Ints, Record, Records
from hero_v2x.compiled import inlined, kernel
from hero_v2x.fusion.kalman import Row, project
from hero_v2x.fusion.motion.tracks import expected_miss
from hero_v2x.geometry.covariance import mahalanobis
from hero_v2x.geometry.grid import build_grid, neighbours
from hero_v2x.geometry.overlap import same_class

_FASTEST, _FURTHEST = 50.0, 25.0  # m/s and metres: how far from its prediction a box is looked for
# Chosen on the fit recordings: a squared Mahalanobis distance, and a standard deviation in box widths.
_GATE, _SLACK = 6.0, 0.2
_FIRST_GATE = 25.0  # A track with one box has no velocity yet, and must find a car at motorway speed.
_MOST_ROUNDS = 8  # bounds the work on a heap of boxes


@inlined
def rigid_motion(t: Record, pose: Floats) -> tuple[Row, Row]:
    """How a small shift and turn of the sender at `pose` moves track `t`."""
    return (1.0, 0.0, pose[1] - t.state[1], 0.0), (0.0, 1.0, t.state[0] - pose[0], 0.0)


@kernel
def match(tracks: Records, boxes: Records, pose: Floats, jolt: Floats, dt: float) -> Ints:
    """Each track's box, or -1. `jolt` is the covariance of the sender's own unexplained motion.

    Pairs that prefer each other match, round by round: the greedy assignment by likelihood, with no sort.
    """
    grid = build_grid(boxes["x"], boxes["y"], min(2 + _FASTEST * dt, _FURTHEST))
    near = np.empty(len(boxes), np.int64)
    partners, choices = np.full(len(tracks), -1), np.zeros(len(tracks), np.int64)
    suitors, lowest, taken = np.full(len(boxes), -1), np.empty(len(boxes)), np.zeros(len(boxes), np.bool_)
    for _ in range(_MOST_ROUNDS):
        lowest[:] = np.inf
        for i in range(len(tracks)):
            if partners[i] >= 0 or choices[i] < 0:
                continue
            t, best, choices[i] = tracks[i], np.inf, -1
            more_xx, more_yy, more_xy = project(jolt, *rigid_motion(t, pose))
            for n in range(neighbours(grid, t.state[0], t.state[1], near)):
                j = near[n]
                p = boxes[j]
                if taken[j] or not same_class(t.label, p.label):
                    continue
                xx, yy, xy = expected_miss(t, p, 1.0)
                slack = (_SLACK * min(t.width, p.width)) ** 2
                xx, yy, xy = xx + more_xx + slack, yy + more_yy + slack, xy + more_xy
                distance = mahalanobis(p.x - t.state[0], p.y - t.state[1], xx, yy, xy)
                if distance < (_FIRST_GATE if t.hits == 1 and not t.misses else _GATE):
                    cost = distance + math.log((xx * yy - xy**2) / t.hit_rate**2)
                    if cost < best:
                        best, choices[i] = cost, j
                    if cost < lowest[j]:
                        lowest[j], suitors[j] = cost, i
        progress = False
        for i in range(len(tracks)):
            if partners[i] < 0 and choices[i] >= 0 and suitors[choices[i]] == i:
                partners[i], taken[choices[i]], progress = choices[i], True, True
        if not progress:
            break
    return partners
