"""Confidence as a learned probability, from who saw an object, for how long, and who should have."""

import math

import numpy as np

from hero_v2x.arrays import Floats, Ints, Record, Records
from hero_v2x.compiled import kernel

_OF_A_SIGHTING = (
    "present",
    "logit",
    "mean_logit",
    "best_logit",
    "log_hits",
    "log_misses",
    "hit_rate",
    "surprise",
)
INPUTS = (
    *(f"ego_{name}" for name in _OF_A_SIGHTING),
    *(f"peer_{name}" for name in _OF_A_SIGHTING),
    *("peer_age", "peer_pose_error", "peer_agreement", "further_support"),
    *("log_variance", "log_length", "log_width", "log_height", "speed", "disagreement"),
    *("own_view", "ego_view", "ego_hidden_view", "peer_view", "crowding", "size_gap", "heading_gap"),
)
_PEER, _REST = len(_OF_A_SIGHTING), 2 * len(_OF_A_SIGHTING)
_BEARINGS = 180
_VIEW_RANGE = 40.0
_NEAREST = 10.0


@kernel
def describe(
    sightings: Records, offsets: Ints, objects: Records, agents: Records, corrections: Records
) -> Floats:
    """`INPUTS` for each object."""
    x = np.zeros((len(objects), len(INPUTS)))
    places = np.empty((len(agents), 2))
    for a in range(len(agents)):
        places[a, 0], places[a, 1] = agents[a].x + corrections[a].x, agents[a].y + corrections[a].y
    horizons = _horizons(sightings, places)
    saw = np.full(len(agents), -1)
    for c in range(len(objects)):
        o, row = objects[c], x[c]
        peer, best, support, own_view, gap, size_gap, heading_gap = -1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(offsets[c], offsets[c + 1]):
            s = sightings[i]
            if not s.misses:
                saw[s.agent] = c
                gap = max(gap, (s.x - o.x) ** 2 + (s.y - o.y) ** 2)
                size_gap = max(size_gap, abs(math.log(s.length / o.length)))
                heading_gap = max(heading_gap, abs(math.sin(s.yaw - o.yaw)))
            away = math.hypot(s.x - places[s.agent, 0], s.y - places[s.agent, 1])
            own_view = max(own_view, math.exp(-max(away, _NEAREST) / _VIEW_RANGE))
            if s.agent == 0:
                _describe_sighting(s, row, 0)
                continue
            worth = s.hit_rate / (1 + s.misses) / (1 + math.exp(-s.mean_logit)) / (1 + s.pose_variance)
            support += worth
            if worth > best:
                peer, best = i, worth
        if peer >= 0:
            s = sightings[peer]
            _describe_sighting(s, row, _PEER)
            row[_REST], row[_REST + 1] = abs(s.age), math.log1p(s.pose_variance / 0.1)
            row[_REST + 2], row[_REST + 3] = corrections[s.agent].agreement, support - best
        row[_REST + 4] = math.log(o.var_x + o.var_y)
        row[_REST + 5], row[_REST + 6], row[_REST + 7] = (
            math.log(o.length),
            math.log(o.width),
            math.log(o.height),
        )
        row[_REST + 8] = 0.0 if math.isnan(o.vx) else math.log1p(math.hypot(o.vx, o.vy))
        row[_REST + 9], row[_REST + 10] = math.sqrt(gap), own_view
        for a in range(len(agents)):
            dx, dy = o.x - places[a, 0], o.y - places[a, 1]
            away = math.hypot(dx, dy)
            if saw[a] == c or away < o.length / 2 + 1:
                continue
            view = math.exp(-max(away, _NEAREST) / _VIEW_RANGE)
            clear = away < horizons[a, _bearing(math.atan2(dy, dx))] + 2
            if a == 0:
                row[_REST + 11 + (not clear)] = view
            elif clear:
                row[_REST + 13] = max(row[_REST + 13], view)
        for d in range(len(objects)):
            other = objects[d]
            near = (other.x - o.x) ** 2 + (other.y - o.y) ** 2
            if d != c and near < 36 and other.var_x + other.var_y < o.var_x + o.var_y:
                row[_REST + 14] = max(row[_REST + 14], 1 - math.sqrt(near) / 6)
        row[_REST + 15], row[_REST + 16] = size_gap, heading_gap
    return x


@kernel
def _describe_sighting(s: Record, row: Floats, at: int) -> None:
    row[at], row[at + 1], row[at + 2], row[at + 3] = (
        1.0,
        math.log(s.alpha_pos / s.alpha_neg),
        s.mean_logit,
        s.best_logit,
    )
    row[at + 4], row[at + 5], row[at + 6], row[at + 7] = (
        math.log(s.hits),
        math.log1p(s.misses),
        s.hit_rate,
        s.surprise,
    )


@kernel
def _horizons(sightings: Records, places: Floats) -> Floats:
    """For each agent and bearing, the distance to the nearest object that it sees there."""
    horizons = np.full((len(places), _BEARINGS), np.inf)
    for s in sightings:
        dx, dy = s.x - places[s.agent, 0], s.y - places[s.agent, 1]
        away = math.hypot(dx, dy)
        if s.misses or away < s.length / 2:
            continue
        bearing = math.atan2(dy, dx)
        half = (abs(math.sin(bearing - s.yaw)) * s.length + abs(math.cos(bearing - s.yaw)) * s.width) / (
            2 * away
        )
        first = _bearing(bearing - half)
        for step in range((_bearing(bearing + half) - first) % _BEARINGS + 1):
            cell = (first + step) % _BEARINGS
            horizons[s.agent, cell] = min(horizons[s.agent, cell], away)
    return horizons


@kernel
def _bearing(angle: float) -> int:
    return math.floor(angle / (2 * math.pi) * _BEARINGS) % _BEARINGS
