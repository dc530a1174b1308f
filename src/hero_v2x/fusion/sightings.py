"""Sightings: every agent's proposals in the ego frame, with what the receiver knows about each."""

import math
from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Floats, Ints, Record, Records, record_type
from hero_v2x.compiled import inlined, kernel
from hero_v2x.geometry.poses import (
    level_turn,
    relative_matrix,
    rotate_covariance,
    rotate_vector,
    transform_box,
)
from hero_v2x.messages.message import Message
from hero_v2x.messages.proposals import PROPOSAL_FLOATS

_WEIGHTS = ("age", "strength", "reliability", "f_geo", "f_sem")
_HISTORY = (
    "hits",
    "misses",
    "hit_rate",
    "mean_logit",
    "best_logit",
    "surprise",
    "swerved",
    "shape_weight",
    "yaw_variance",
)
_ORIGIN = ("agent_x", "agent_y", "moved", "pose_variance", "agreement", "trust")
SIGHTING = record_type(
    floats=(*PROPOSAL_FLOATS, *_WEIGHTS, *_HISTORY, *_ORIGIN, "ceiling"),
    ints=("label", "agent", "row", "identity"),
)
"""A `PROPOSAL`; seconds since it was detected, and the paper's S, r, f_geo and f_sem; the history of its
track; where its agent stood, how far alignment moved it, how much of var_x + var_y is pose error, and how
well its agent agrees with the ego and is trusted. `agent` and `row` are places in the `Scene`, where the ego is
agent 0. `identity` is the id of the object that its track was last part of, or -1; if its message is being
reused, `ceiling` is that object's score, and otherwise 1."""

AGENT = record_type(
    floats=("x", "y", "age", "xy_variance", "yaw_variance", "xy_jitter", "yaw_jitter"),
    ints=("station", "fresh", "belied"),
)
"""Where an agent says that it was, in the ego frame, and how long ago; the variance of that pose (NaN if unknown)
and of the part that changes quickly; whether its message is new in this frame; and whether its jitter belies what
it declares."""

HEADING_NOISE = 0.01
"""Square radians of heading error for each square metre of var_x + var_y. The wire has no heading variance."""


class Scene(NamedTuple):
    """Everything heard, in the ego frame. Sightings are in the order of their agents, the ego first."""

    sightings: Records
    agents: Records
    time: float
    heading: float
    """The yaw of the ego frame in the world."""


class Clusters(NamedTuple):
    """Cluster c is `sightings[offsets[c]:offsets[c + 1]]`; its first sighting is the one that seeded it."""

    sightings: Records
    offsets: Ints


class Heard(NamedTuple):
    """One agent's newest message, and those that no earlier frame has seen, oldest first."""

    newest: Message
    unread: list[Message]


def to_ego_frame(heard: list[Heard]) -> Scene:
    """The newest proposals of each agent, where they were detected, in the frame of the first."""
    now = float(heard[0].newest.time)
    sightings: Records = np.empty(sum([len(message.proposals) for message, _ in heard]), SIGHTING)
    agents: Records = np.empty(len(heard), AGENT)
    poses = np.array([message.pose for message, _ in heard], np.float64)
    start = 0
    for agent, (message, unread) in enumerate(heard):
        variances = float(message.xy_std) ** 2, float(message.yaw_std) ** 2
        age = now - float(message.time)
        place_agent(agents, poses, agent, int(message.station), len(unread), age, *variances, 0.0, 0.0)
        start = _place(message.proposals, poses, agents, agent, sightings, start)
    return Scene(sightings, agents, now, poses[0, 5])


@inlined
def move(p: Record, matrix: Floats, turn: float) -> None:
    """Put a proposal or sighting into another frame: its box, covariance and velocity."""
    p.x, p.y, p.z, p.yaw = transform_box(matrix, turn, p.x, p.y, p.z, p.yaw)
    p.var_x, p.var_y, p.cov_xy = rotate_covariance(matrix, p.var_x, p.var_y, p.cov_xy)
    p.vx, p.vy = rotate_vector(matrix, p.vx, p.vy)
    # Rounding, or a sensor that looks straight down, must not leave a covariance that has no inverse.
    ridge = 1e-12 * (1 + p.var_x + p.var_y)
    p.var_x, p.var_y = p.var_x + ridge, p.var_y + ridge


@kernel
def place_agent(
    agents: Records,
    poses: Floats,
    agent: int,
    station: int,
    unread: int,
    age: float,
    xy_variance: float,
    yaw_variance: float,
    xy_jitter: float,
    yaw_jitter: float,
) -> None:
    """Fill in `agents[agent]`, whose pose in the world is `poses[agent]`."""
    a, ego_from_agent = agents[agent], relative_matrix(poses[0], poses[agent])
    a.x, a.y, a.station, a.fresh = ego_from_agent[0, 3], ego_from_agent[1, 3], station, unread > 0
    a.age, a.belied = age, False
    a.xy_variance, a.yaw_variance, a.xy_jitter, a.yaw_jitter = (
        xy_variance,
        yaw_variance,
        xy_jitter,
        yaw_jitter,
    )


@inlined
def credit(s: Record, agents: Records, agent: int) -> None:
    """Say whose sighting this is. Until alignment finds otherwise, its pose is taken as right."""
    s.agent, s.agent_x, s.agent_y = agent, agents[agent].x, agents[agent].y
    s.moved, s.pose_variance, s.agreement, s.trust = 0.0, 0.0, 1.0, 1.0


@kernel
def _place(
    proposals: Records, poses: Floats, agents: Records, agent: int, sightings: Records, start: int
) -> int:
    ego_from_agent = relative_matrix(poses[0], poses[agent])
    turn = level_turn(ego_from_agent)
    for i in range(len(proposals)):
        p, s = proposals[i], sightings[start + i]
        s.x, s.y, s.z, s.length, s.width, s.height, s.yaw = p.x, p.y, p.z, p.length, p.width, p.height, p.yaw
        s.score, s.alpha_pos, s.alpha_neg, s.nu, s.label = p.score, p.alpha_pos, p.alpha_neg, p.nu, p.label
        s.var_x, s.var_y, s.cov_xy, s.vx, s.vy = p.var_x, p.var_y, p.cov_xy, p.vx, p.vy
        if agent:
            move(s, ego_from_agent, turn)
        credit(s, agents, agent)
        s.row, s.identity, s.ceiling, s.swerved = start + i, -1, 1.0, 0.0
        s.age, s.hits, s.misses, s.hit_rate, s.surprise = agents[agent].age, 1.0, 0.0, 1.0, 0.0
        s.mean_logit = s.best_logit = math.log(p.alpha_pos / p.alpha_neg)
        s.shape_weight, s.yaw_variance = 1 / (p.var_x + p.var_y), HEADING_NOISE * (p.var_x + p.var_y)
    return start + len(proposals)
