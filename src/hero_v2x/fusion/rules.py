"""Rules for a cluster's geometry and confidence: those of the paper's Table 4, and our `refined`.

A rule is `rule(sightings, offsets, objects)`. It is called once a frame, and writes its fields into
`objects[c]` from `sightings[offsets[c]:offsets[c + 1]]`. Yours can be plain NumPy.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from hero_v2x.arrays import Floats, Ints, Records
from hero_v2x.compiled import inlined, kernel
from hero_v2x.fusion.objects import adopt_geometry
from hero_v2x.geometry.covariance import invert
from hero_v2x.geometry.poses import wrap_angle, wrap_axis
from hero_v2x.messages.evidence import joint_score

Rule: TypeAlias = Callable[[Records, Ints, Records], None]

_YAW_FLOOR = 0.0005  # rad^2 of heading error that no track averages away; chosen on the fit recordings


def max_evidence(sightings: Records, offsets: Ints, objects: Records) -> None:
    """The box of argmax S r f_geo."""
    _select(
        sightings, offsets, objects, sightings["strength"] * sightings["reliability"] * sightings["f_geo"]
    )


def max_score(sightings: Records, offsets: Ints, objects: Records) -> None:
    """The box with the highest score, however late it is."""
    _select(sightings, offsets, objects, sightings["score"].copy())


def mean_box(sightings: Records, offsets: Ints, objects: Records) -> None:
    """The plain mean of the boxes."""
    max_evidence(sightings, offsets, objects)
    _mean_centres(sightings, offsets, objects)
    equal = np.ones(len(sightings))
    _average_shapes(sightings, offsets, objects, equal, equal)


def product_of_experts(sightings: Records, offsets: Ints, objects: Records) -> None:
    """The product of the centres' Gaussians, each tempered by f_geo; the same weights average the rest."""
    weights = sightings["f_geo"] / (sightings["var_x"] + sightings["var_y"])
    _select(sightings, offsets, objects, weights)
    _multiply_centres(sightings, offsets, objects)
    _average_shapes(sightings, offsets, objects, weights, weights)


@kernel
def refined(sightings: Records, offsets: Ints, objects: Records, variance_scale: float) -> None:
    """A product of experts in which centre, size and heading each have their own weights.

    Pose error and age blur a centre, but not a size, so a late collaborator can still give the best length.
    """
    precision, size, heading = np.empty(len(sightings)), np.empty(len(sightings)), np.empty(len(sightings))
    for i in range(len(sightings)):
        s = sightings[i]
        precision[i], size[i], heading[i] = (
            s.f_geo / (s.var_x + s.var_y),
            s.shape_weight,
            1 / (s.yaw_variance + _YAW_FLOOR),
        )
    _select(sightings, offsets, objects, precision)
    _multiply_centres(sightings, offsets, objects)
    _average_shapes(sightings, offsets, objects, size, heading)
    for c in range(len(objects)):
        o = objects[c]
        o.var_x, o.var_y, o.cov_xy = (
            variance_scale * o.var_x,
            variance_scale * o.var_y,
            variance_scale * o.cov_xy,
        )
        total = vx = vy = 0.0
        for i in range(offsets[c], offsets[c + 1]):
            s = sightings[i]
            if not math.isnan(s.vx):
                # A track's first box says nothing of its velocity, however well it is placed.
                weight = precision[i] * min(s.hits - 0.99, 5.0)
                total, vx, vy = total + weight, vx + weight * s.vx, vy + weight * s.vy
        o.vx, o.vy = vx / total, vy / total


@kernel
def beta_sum(sightings: Records, offsets: Ints, objects: Records, reliability: bool = True) -> None:
    """alpha* = 1 + sum r f_sem (alpha - 1) for both alphas, and the confidence c* = p* (1 - u*)."""
    for c in range(len(objects)):
        o = objects[c]
        o.alpha_pos = o.alpha_neg = 1.0
        for i in range(offsets[c], offsets[c + 1]):
            s = sightings[i]
            weight = _semantic_weight(s.reliability, s.f_sem, reliability)
            o.alpha_pos += weight * (s.alpha_pos - 1)
            o.alpha_neg += weight * (s.alpha_neg - 1)
        o.score = joint_score(o.alpha_pos, o.alpha_neg)


@kernel
def score_mean(sightings: Records, offsets: Ints, objects: Records, reliability: bool = True) -> None:
    """The mean of s = (1 - u) p, weighted by r f_sem. The evidence reported is Beta-sum's."""
    beta_sum(sightings, offsets, objects, reliability)
    for c in range(len(objects)):
        total = weighted = 0.0
        for i in range(offsets[c], offsets[c + 1]):
            s = sightings[i]
            weight = _semantic_weight(s.reliability, s.f_sem, reliability)
            total += weight
            weighted += weight * joint_score(s.alpha_pos, s.alpha_neg)
        objects[c].score = weighted / total


@kernel
def best_score(sightings: Records, offsets: Ints, objects: Records) -> None:
    """The score and evidence of the highest-scoring sighting, as NMS has it."""
    for c in range(len(objects)):
        o = objects[c]
        for i in range(offsets[c], offsets[c + 1]):
            s = sightings[i]
            if s.score > o.score:
                o.score, o.alpha_pos, o.alpha_neg = s.score, s.alpha_pos, s.alpha_neg


@kernel
def _average_shapes(
    sightings: Records, offsets: Ints, objects: Records, for_size: Floats, for_yaw: Floats
) -> None:
    """Weighted means of z, size and yaw. A reversed heading counts as the same axis, so it cancels nothing."""
    for c in range(len(objects)):
        o = objects[c]
        total = z = length = width = height = yaw_total = turn = 0.0
        for i in range(offsets[c], offsets[c + 1]):
            s, weight = sightings[i], for_size[i]
            total, z = total + weight, z + weight * s.z
            length, width, height = (
                length + weight * s.length,
                width + weight * s.width,
                height + weight * s.height,
            )
            yaw_total, turn = yaw_total + for_yaw[i], turn + for_yaw[i] * wrap_axis(s.yaw - o.yaw)
        o.z, o.length, o.width, o.height = z / total, length / total, width / total, height / total
        o.yaw = wrap_angle(o.yaw + turn / yaw_total)


@inlined
def _semantic_weight(r: float, f_sem: float, reliability: bool) -> float:
    return r * f_sem if reliability else f_sem


@kernel
def _select(sightings: Records, offsets: Ints, objects: Records, merit: Floats) -> None:
    for c in range(len(objects)):
        best = offsets[c]
        for i in range(best + 1, offsets[c + 1]):
            if merit[i] > merit[best]:
                best = i
        adopt_geometry(objects, c, sightings, best)


@kernel
def _mean_centres(sightings: Records, offsets: Ints, objects: Records) -> None:
    for c in range(len(objects)):
        o, share = objects[c], 1 / (offsets[c + 1] - offsets[c])
        o.x = o.y = o.var_x = o.var_y = o.cov_xy = 0.0
        for i in range(offsets[c], offsets[c + 1]):
            s = sightings[i]
            o.x, o.y = o.x + share * s.x, o.y + share * s.y
            o.var_x, o.var_y = o.var_x + share**2 * s.var_x, o.var_y + share**2 * s.var_y
            o.cov_xy += share**2 * s.cov_xy


@kernel
def _multiply_centres(sightings: Records, offsets: Ints, objects: Records) -> None:
    for c in range(len(objects)):
        o = objects[c]
        xx = yy = xy = pull_x = pull_y = 0.0
        for i in range(offsets[c], offsets[c + 1]):
            s = sightings[i]
            a, b, ab = invert(s.var_x / s.f_geo, s.var_y / s.f_geo, s.cov_xy / s.f_geo)
            xx, yy, xy = xx + a, yy + b, xy + ab
            pull_x += a * (s.x - o.x) + ab * (s.y - o.y)
            pull_y += ab * (s.x - o.x) + b * (s.y - o.y)
        o.var_x, o.var_y, o.cov_xy = invert(xx, yy, xy)
        o.x += o.var_x * pull_x + o.cov_xy * pull_y
        o.y += o.cov_xy * pull_x + o.var_y * pull_y
