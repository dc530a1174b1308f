"""What the learned confidence is told about an object: who saw it, for how long, and who should have.

Nothing here says where the ego is, so a sighting of the ego vehicle is judged like any other.
"""

import math

import numpy as np

from hero_v2x.arrays import Floats, Ints, Record, Records
from hero_v2x.compiled import inlined, kernel
from hero_v2x.geometry.grid import build_grid, neighbours

_OF_A_TRACK = (
    "present",
    "logit",
    "mean_logit",
    "best_logit",
    "log_hits",
    "log_misses",
    "hit_rate",
    "surprise",
)
_OF_THE_PEERS = ("peer_age", "peer_pose_error", "peer_agreement", "further_support", "peer_moved")
_OF_THE_BOX = (
    "log_variance",
    "log_length",
    "log_width",
    "log_height",
    "log_speed",
    "crowding",
    "log_company",
)
_OF_THE_CLUSTER = ("centre_gap", "size_gap", "heading_gap", "own_view")
_OF_THE_ABSENT = ("ego_view", "ego_hidden_view", "peer_view")
INPUTS = (
    *(f"{agent}_{name}" for agent in ("ego", "peer") for name in _OF_A_TRACK),
    *(*_OF_THE_PEERS, *_OF_THE_BOX, *_OF_THE_CLUSTER, *_OF_THE_ABSENT),
)
"""`peer` is the collaborator with the best sighting. docs/method.md defines each."""
_WIDTH = len(INPUTS)
_EGO, _PEER, _PEERS, _BOX, _CLUSTER, _ABSENT = (
    INPUTS.index(name)
    for name in ("ego_present", "peer_present", "peer_age", "log_variance", "centre_gap", "ego_view")
)

_BEARINGS = 256  # a power of two; a cell is about a car's width at 80 m
_VIEW_RANGE, _NEAREST, _CROWD, _COMPANY = 40.0, 10.0, 6.0, 15.0  # metres


@kernel
def describe(sightings: Records, offsets: Ints, objects: Records) -> Floats:
    """`INPUTS` for each object, whose `cluster` says which sightings are its own."""
    x = np.zeros((len(objects), _WIDTH))
    places, horizons = _horizons(sightings)
    saw = np.full(len(places), -1)
    seeds = np.empty((2, len(offsets) - 1))
    for c in range(len(offsets) - 1):
        seeds[0, c], seeds[1, c] = sightings[offsets[c]].x, sightings[offsets[c]].y
    grid, near = build_grid(seeds[0], seeds[1], _COMPANY), np.empty(len(offsets), np.int64)
    for n in range(len(objects)):
        o, row = objects[n], x[n]
        c = o.cluster
        seed = sightings[offsets[c]]
        _describe_supporters(sightings[offsets[c] : offsets[c + 1]], o, row, saw)
        _describe_absentees(o, places, horizons, saw, row)
        row[_BOX] = math.log(seed.var_x + seed.var_y)
        row[_BOX + 1], row[_BOX + 2], row[_BOX + 3] = (
            math.log(o.length),
            math.log(o.width),
            math.log(o.height),
        )
        row[_BOX + 4] = 0.0 if math.isnan(o.vx) else math.log1p(math.sqrt(o.vx**2 + o.vy**2))
        # Clusters are in order of precision, so an earlier one close by may be this object seen better.
        company = 0
        for k in range(neighbours(grid, o.x, o.y, near)):
            other = sightings[offsets[near[k]]]
            company += near[k] != c and other.mean_logit > 0 and not other.misses
            if near[k] < c:
                apart = math.sqrt((seeds[0, near[k]] - o.x) ** 2 + (seeds[1, near[k]] - o.y) ** 2)
                row[_BOX + 5] = max(row[_BOX + 5], 1 - apart / _CROWD)
        row[_BOX + 6] = math.log1p(company)
    return x


@inlined
def _describe_supporters(cluster: Records, o: Record, row: Floats, saw: Ints) -> None:
    peer, best, support = -1, 0.0, 0.0
    for i in range(len(cluster)):
        s = cluster[i]
        if not s.misses:
            saw[s.agent] = o.cluster
            row[_CLUSTER] = max(row[_CLUSTER], math.sqrt((s.x - o.x) ** 2 + (s.y - o.y) ** 2))
            row[_CLUSTER + 1] = max(row[_CLUSTER + 1], abs(s.length / o.length - 1))
            row[_CLUSTER + 2] = max(row[_CLUSTER + 2], abs(math.sin(s.yaw - o.yaw)))
        row[_CLUSTER + 3] = max(
            row[_CLUSTER + 3], _view(math.sqrt((s.x - s.agent_x) ** 2 + (s.y - s.agent_y) ** 2))
        )
        if s.agent == 0:
            _describe_track(s, row, _EGO)
            continue
        worth = s.hit_rate / ((1 + s.misses) * (1 + math.exp(-s.mean_logit)) * (1 + s.pose_variance))
        support += worth
        if worth > best:
            peer, best = i, worth
    if peer >= 0:
        s = cluster[peer]
        _describe_track(s, row, _PEER)
        row[_PEERS], row[_PEERS + 1] = abs(s.age), math.log1p(10 * s.pose_variance)
        row[_PEERS + 2], row[_PEERS + 3] = s.agreement, support - best
        row[_PEERS + 4] = math.log1p(5 * s.moved)


@inlined
def _describe_track(s: Record, row: Floats, at: int) -> None:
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


@inlined
def _describe_absentees(o: Record, places: Floats, horizons: Floats, saw: Ints, row: Floats) -> None:
    """How good a view the agents had that do not see this object. No agent can see itself."""
    for a in range(len(places)):
        dx, dy = o.x - places[a, 0], o.y - places[a, 1]
        away = math.sqrt(dx**2 + dy**2)
        if saw[a] == o.cluster or not away > o.length / 2 + 1:
            continue
        clear = away < horizons[a, _bearing(dx, dy)] + 2
        if a == 0:
            row[_ABSENT + (not clear)] = _view(away)
        elif clear:
            row[_ABSENT + 2] = max(row[_ABSENT + 2], _view(away))


@kernel
def _horizons(sightings: Records) -> tuple[Floats, Floats]:
    """Where each agent is, and for each bearing the distance to the nearest object that it sees there.

    One that sees nothing may be blind, so it has no place, and what it misses does not count.
    """
    agents = 1
    for s in sightings:
        agents = max(agents, s.agent + 1)
    places, horizons = np.full((agents, 2), np.nan), np.full((agents, _BEARINGS), np.inf)
    for s in sightings:
        places[s.agent, 0], places[s.agent, 1] = s.agent_x, s.agent_y
        dx, dy = s.x - s.agent_x, s.y - s.agent_y
        away = math.sqrt(dx**2 + dy**2)
        if s.misses or away < s.length / 2:
            continue
        cos, sin = math.cos(s.yaw), math.sin(s.yaw)
        half = (abs(cos * dy - sin * dx) * s.length + abs(cos * dx + sin * dy) * s.width) / (2 * away**2)
        cell, last = _bearing(dx + half * dy, dy - half * dx), _bearing(dx - half * dy, dy + half * dx)
        while True:
            horizons[s.agent, cell] = min(horizons[s.agent, cell], away)
            if cell == last:
                break
            cell = (cell + 1) & (_BEARINGS - 1)
    return places, horizons


@inlined
def _view(distance: float) -> float:
    return math.exp(-max(distance, _NEAREST) / _VIEW_RANGE)


@inlined
def _bearing(dx: float, dy: float) -> int:
    """A direction's cell. Measured round a diamond, not a circle, it needs no arctangent."""
    slope = dy / (abs(dx) + abs(dy))
    return math.floor((slope if dx >= 0 else 2 - slope) * (_BEARINGS / 4)) & (_BEARINGS - 1)
