"""The wide search: which shift, turn and clock error best explains a collaborator's boxes?

Each plausible pair of boxes seeds a hypothesis, which takes in further pairs from near to far while its
Kalman filter narrows. Its score is the log-likelihood ratio against boxes that lie near others by chance,
so a hypothesis pays for being far from the prior, and a row of parked cars gives rivals that tie.
"""

import math
from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Bools, Floats, Ints, Record, Records
from hero_v2x.compiled import inlined, kernel
from hero_v2x.fusion.alignment.pose_errors import sensitivity
from hero_v2x.fusion.kalman import Row, project, update
from hero_v2x.geometry.covariance import mahalanobis
from hero_v2x.geometry.overlap import same_class
from hero_v2x.geometry.poses import wrap_axis
from hero_v2x.messages.evidence import probability

# These bound the work, whatever the traffic.
_MOST_BOXES, _MOST_CANDIDATES, _MOST_SEEDS = 32, 6, 24
_RINGS = (0.0, 15.0, 35.0, np.inf)  # metres from the seed
_GATE = 13.8  # 99.9% of a Gaussian in the plane
_SAME_ANSWER = 1.5  # metres
# Chosen on the fit recordings, in square metres: how sparse chance neighbours are, and slack on a pair.
_AREA_PER_OBJECT, _SLACK = 150.0, 0.1


class Consensus(NamedTuple):
    """The best hypothesis."""

    errors: Floats
    """The four unknowns."""
    score: float
    rival: float
    """The score of the best different answer; 0 is that of no match at all."""
    distance: float
    """How far it moves the boxes that it matched, in metres."""
    matches: int


@kernel
def search(sightings: Records, agent: int, settled: Bools, prior: Floats) -> Consensus:
    """Match `agent`'s sightings to those of the `settled` agents. `prior` is the covariance of the unknowns."""
    own, other, likeness, strengths = _candidates(sightings, agent, settled, prior)
    errors, cov = np.empty(4), np.empty((4, 4))
    answers, scores = np.zeros((_MOST_SEEDS, 4)), np.zeros(_MOST_SEEDS)
    chosen = np.empty(len(own), np.int64)
    best, tried, best_chosen = 0, 0, np.full(len(own), -1)
    while tried < _MOST_SEEDS and len(own):
        row, column = divmod(int(strengths.argmax()), _MOST_CANDIDATES)
        if strengths[row, column] <= 0:
            break
        for i in range(4):
            errors[i] = 0.0
            for j in range(4):
                cov[i, j] = prior[i, j]
        scores[tried] = _grow(sightings, own, other, likeness, row, column, errors, cov, chosen)
        for i in range(4):
            answers[tried, i] = errors[i]
        if tried == 0 or scores[tried] > scores[best]:
            best, best_chosen = tried, chosen.copy()
        # A pair that one hypothesis has taken in would only seed the same one again.
        for i in range(len(own)):
            if chosen[i] >= 0:
                strengths[i, chosen[i]] = 0.0
        tried += 1

    rival, matches = 0.0, 0
    for h in range(tried):
        if _apart(sightings, own, best_chosen, answers[best], answers[h]) > _SAME_ANSWER:
            rival = max(rival, scores[h])
    for column in best_chosen:
        matches += column >= 0
    distance = _apart(sightings, own, best_chosen, answers[best], np.zeros(4))
    return Consensus(answers[best], scores[best], rival, distance, matches)


@kernel
def _candidates(
    sightings: Records, agent: int, settled: Bools, prior: Floats
) -> tuple[Ints, Ints, Floats, Floats]:
    """The agent's boxes that have candidates; and the likeliest of those, their likeness and likelihood ratio."""
    own, shape = np.empty(_MOST_BOXES, np.int64), (_MOST_BOXES, _MOST_CANDIDATES)
    other, likeness, strengths = np.full(shape, -1), np.zeros(shape), np.zeros(shape)
    count = 0
    for i in range(len(sightings)):
        s = sightings[i]
        if s.agent != agent or s.misses or count == _MOST_BOXES:
            continue
        xx, yy, xy = project(prior, *sensitivity(s))
        for j in range(len(sightings)):
            r = sightings[j]
            if r.agent == agent or not settled[r.agent] or r.misses or not same_class(s.label, r.label):
                continue
            noise_xx, noise_yy, noise_xy = _noise(s, r)
            density = _density(r.x - s.x, r.y - s.y, xx + noise_xx, yy + noise_yy, xy + noise_xy)
            if density > 0:
                alike, weakest = _likeness(s, r, prior[2, 2]), strengths[count].argmin()
                if alike * density > strengths[count, weakest]:
                    other[count, weakest], likeness[count, weakest], strengths[count, weakest] = (
                        j,
                        alike,
                        alike * density,
                    )
        if strengths[count, 0] > 0:
            own[count] = i
            count += 1
    return own[:count], other[:count], likeness[:count], strengths[:count]


@kernel
def _grow(
    sightings: Records,
    own: Ints,
    other: Ints,
    likeness: Floats,
    row: int,
    column: int,
    errors: Floats,
    cov: Floats,
    chosen: Ints,
) -> float:
    seed, score = sightings[own[row]], 0.0
    chosen[:] = -1
    for ring in range(len(_RINGS)):
        for i in range(len(own)):
            s = sightings[own[i]]
            away = math.sqrt((s.x - seed.x) ** 2 + (s.y - seed.y) ** 2)
            if not (i == row if ring == 0 else i != row and _RINGS[ring - 1] <= away < _RINGS[ring]):
                continue
            x, y, hx, hy = _moved(s, errors)
            xx, yy, xy = project(cov, hx, hy)
            best = 0.0 if i == row else 1.0
            for c in range(_MOST_CANDIDATES):
                if other[i, c] >= 0 and (i != row or c == column):
                    r = sightings[other[i, c]]
                    noise_xx, noise_yy, noise_xy = _noise(s, r)
                    ratio = likeness[i, c] * _density(
                        r.x - x, r.y - y, xx + noise_xx, yy + noise_yy, xy + noise_xy
                    )
                    if ratio > best:
                        best, chosen[i] = ratio, c
            if chosen[i] >= 0:
                r = sightings[other[i, chosen[i]]]
                update(errors, cov, hx, hy, r.x - x, r.y - y, *_noise(s, r))
                score += math.log(best)
    chosen[row] = column
    return score


@kernel
def _apart(sightings: Records, own: Ints, chosen: Ints, a: Floats, b: Floats) -> float:
    """Root mean square distance between where two answers put the chosen boxes."""
    total = count = 0.0
    for i in range(len(own)):
        if chosen[i] >= 0:
            first, second = _moved(sightings[own[i]], a), _moved(sightings[own[i]], b)
            total, count = total + (first[0] - second[0]) ** 2 + (first[1] - second[1]) ** 2, count + 1
    return math.sqrt(total / max(count, 1))


@inlined
def _moved(s: Record, errors: Floats) -> tuple[float, float, Row, Row]:
    hx, hy = sensitivity(s)
    cos, sin = math.cos(errors[2]), math.sin(errors[2])
    x, y = cos * hy[2] + sin * hx[2], sin * hy[2] - cos * hx[2]
    return (
        s.agent_x + errors[0] + x + hx[3] * errors[3],
        s.agent_y + errors[1] + y + hy[3] * errors[3],
        (1.0, 0.0, -y, hx[3]),
        (0.0, 1.0, x, hy[3]),
    )


@inlined
def _noise(s: Record, r: Record) -> tuple[float, float, float]:
    return s.var_x + r.var_x + _SLACK, s.var_y + r.var_y + _SLACK, s.cov_xy + r.cov_xy


@inlined
def _density(dx: float, dy: float, xx: float, yy: float, xy: float) -> float:
    distance = mahalanobis(dx, dy, xx, yy, xy)
    return math.exp(-distance / 2) / (2 * math.pi * math.sqrt(xx * yy - xy**2)) if distance < _GATE else 0.0


@inlined
def _likeness(s: Record, r: Record, turn_variance: float) -> float:
    """The odds that two boxes are one object, for each unit of their positions' probability density."""
    # Heading, length and velocity each count, but none can rule a pair out: any of them may be badly detected.
    odds = (
        math.sqrt(probability(s.alpha_pos, s.alpha_neg) * probability(r.alpha_pos, r.alpha_neg))
        * _AREA_PER_OBJECT
    )
    odds *= 0.05 + math.exp(-(wrap_axis(s.yaw - r.yaw) ** 2) / (2 * (turn_variance + 0.15**2)))
    odds *= 0.2 + math.exp(-(math.log(s.length / r.length) ** 2) / (2 * 0.12**2))
    if min(s.hits, r.hits) >= 3:
        spread = 2.0**2 + turn_variance * (s.vx**2 + s.vy**2)
        odds *= 0.05 + 1.5 * math.exp(-((s.vx - r.vx) ** 2 + (s.vy - r.vy) ** 2) / (2 * spread))
    return float(odds)
