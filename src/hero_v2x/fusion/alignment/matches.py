"""What objects seen by several agents say about those agents' pose errors."""

import math

import numpy as np

from hero_v2x.arrays import Floats, Ints, Record, Records
from hero_v2x.compiled import inlined, kernel
from hero_v2x.fusion.alignment.pose_errors import sensitivity
from hero_v2x.geometry.covariance import invert, mahalanobis
from hero_v2x.geometry.grid import build_grid, neighbours
from hero_v2x.messages.evidence import probability

# Chosen on the fit recordings.
_NOISE = 0.01  # m^2 added to each box: two detectors do not put a car's centre in quite the same place
_HALF_WEIGHT, _AGREEING = 4.0, 6.0  # squared Mahalanobis distances
_NEARBY = 10.0  # metres
_LONE_WEIGHT, _HEARSAY = 1.0, 0.1
_FITS = 9.21  # 99% of a Gaussian in the plane


def normal_equations(
    sightings: Records, offsets: Ints, step: Floats, softness: float
) -> tuple[Floats, Floats]:
    """J^T W J and -J^T W r over all clusters, with each object's own position eliminated.

    W is a sighting's precision times its probability, and a Cauchy weight on its misfit after `step`.
    """
    information, pull, shared = _accumulate(sightings, offsets, step, softness)
    information -= shared.T @ shared
    return information, pull


@kernel
def _accumulate(
    sightings: Records, offsets: Ints, step: Floats, softness: float
) -> tuple[Floats, Floats, Floats]:
    """The equations as if each object's position were known; and two rows an object, for not knowing it."""
    size, row = 4 * len(step), 0
    information, pull, shared = np.zeros((size, size)), np.zeros(size), np.zeros((2 * len(offsets), size))
    weights = np.empty((len(step), 3))
    for c in range(len(offsets) - 1):
        first, end = offsets[c], offsets[c + 1]
        if end - first < 2:
            continue
        seed = sightings[first]
        xx = yy = xy = sum_x = sum_y = 0.0
        for i in range(first, end):
            s = sightings[i]
            doubt = 1 + _misfit(sightings, first, end, i, step) / (_HALF_WEIGHT * softness)
            doubt /= probability(s.alpha_pos, s.alpha_neg)
            a, b, ab = invert(doubt * (s.var_x + _NOISE), doubt * (s.var_y + _NOISE), doubt * s.cov_xy)
            weights[s.agent, 0], weights[s.agent, 1], weights[s.agent, 2] = a, b, ab
            dx, dy = s.x - seed.x, s.y - seed.y
            xx, yy, xy, sum_x, sum_y = (
                xx + a,
                yy + b,
                xy + ab,
                sum_x + a * dx + ab * dy,
                sum_y + ab * dx + b * dy,
            )
        # The object's weighted mean, and the Cholesky factor of its covariance.
        xx, yy, xy = invert(xx, yy, xy)
        x, y = seed.x + xx * sum_x + xy * sum_y, seed.y + xy * sum_x + yy * sum_y
        root_xx = math.sqrt(xx)
        root_xy, root_yy = xy / root_xx, math.sqrt(max(yy - xy**2 / xx, 0.0))
        for i in range(first, end):
            s = sightings[i]
            a, b, ab = weights[s.agent, 0], weights[s.agent, 1], weights[s.agent, 2]
            (hx, hy), at = sensitivity(s), 4 * s.agent
            for m in range(4):
                wx, wy = a * hx[m] + ab * hy[m], ab * hx[m] + b * hy[m]
                pull[at + m] -= wx * (s.x - x) + wy * (s.y - y)
                shared[row, at + m], shared[row + 1, at + m] = root_xx * wx + root_xy * wy, root_yy * wy
                for n in range(4):
                    information[at + m, at + n] += wx * hx[n] + wy * hy[n]
        row += 2
    return information, pull, shared[:row]


@kernel
def count_fits(sightings: Records, offsets: Ints, step: Floats) -> tuple[Ints, Floats, Floats]:
    """For each agent after `step`: its boxes that match, how well they fit in sum, and how many could have.

    A box that the ego lacks counts against its agent only if the ego has one nearby that the agent lacks:
    seeing different objects is no disagreement. Fits between collaborators count for little, since they may
    share a fault.
    """
    matches, fits, chances = np.zeros(len(step), np.int64), np.zeros(len(step)), np.zeros(len(step))
    seen = np.zeros((len(offsets) - 1, len(step)), np.bool_)
    places = np.empty((2, len(seen)))
    for c in range(len(seen)):
        places[0, c], places[1, c] = sightings[offsets[c]].x, sightings[offsets[c]].y
        for i in range(offsets[c], offsets[c + 1]):
            seen[c, sightings[i].agent] = True
    grid, near = build_grid(places[0], places[1], _NEARBY), np.empty(len(seen), np.int64)
    for c in range(len(seen)):
        first, end = offsets[c], offsets[c + 1]
        count = 0 if seen[c, 0] else neighbours(grid, places[0, c], places[1, c], near)
        for i in range(first, end):
            s = sightings[i]
            weight = probability(s.alpha_pos, s.alpha_neg)
            for n in range(count):
                if seen[near[n], 0] and not seen[near[n], s.agent]:
                    chances[s.agent] += weight * _LONE_WEIGHT
                    break
            if end - first > 1:
                misfit, weight = (
                    _misfit(sightings, first, end, i, step),
                    weight * (1.0 if seen[c, 0] else _HEARSAY),
                )
                matches[s.agent] += misfit < _FITS
                fits[s.agent] += weight * math.exp(-misfit / _AGREEING)
                chances[s.agent] += weight
    return matches, fits, chances


@inlined
def _misfit(sightings: Records, first: int, end: int, i: int, step: Floats) -> float:
    """Squared Mahalanobis distance from sighting `i` to its cluster's seed, or from the seed to the nearest."""
    s, least = sightings[i], np.inf
    x, y = _stepped(s, step)
    for j in range(first + 1 if i == first else first, end if i == first else first + 1):
        r = sightings[j]
        other_x, other_y = _stepped(r, step)
        xx, yy, xy = s.var_x + r.var_x + 2 * _NOISE, s.var_y + r.var_y + 2 * _NOISE, s.cov_xy + r.cov_xy
        least = min(least, mahalanobis(x - other_x, y - other_y, xx, yy, xy))
    return least


@inlined
def _stepped(s: Record, step: Floats) -> tuple[float, float]:
    (hx, hy), a = sensitivity(s), s.agent
    return (
        s.x + step[a, 0] + hx[2] * step[a, 2] + hx[3] * step[a, 3],
        s.y + step[a, 1] + hy[2] * step[a, 2] + hy[3] * step[a, 3],
    )
