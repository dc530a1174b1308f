"""Sightings: every agent's proposals in the ego frame, with what the receiver knows about each."""

from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Floats, Ints, Records, record_type
from hero_v2x.compiled import kernel
from hero_v2x.geometry.poses import relative_matrix, rotate_covariance, rotate_vector, transform_box
from hero_v2x.messages.evidence import epistemic_uncertainty, strength
from hero_v2x.messages.message import Message
from hero_v2x.messages.proposals import PROPOSAL_FLOATS

SIGHTING = record_type(
    floats=(*PROPOSAL_FLOATS, "age", "strength", "reliability", "f_geo", "f_sem"), ints=("label", "agent")
)
"""A `PROPOSAL`; seconds since it was detected; the paper's S, r, f_geo and f_sem; and its agent's place in
the frame's list of stations, where the ego is 0."""


class Clusters(NamedTuple):
    """Cluster c is `sightings[offsets[c]:offsets[c + 1]]`; its first sighting is the one that seeded it."""

    sightings: Records
    offsets: Ints


def to_ego_frame(messages: list[Message], min_reliability: float) -> Records:
    """The proposals of all `messages` in the frame of the first, which is the ego's, in that order."""
    sightings: Records = np.empty(sum([len(message.proposals) for message in messages]), SIGHTING)
    poses = np.array([message.pose for message in messages], np.float64)
    start = 0
    for agent, message in enumerate(messages):
        age = float(messages[0].time - message.time)
        start = _place(message.proposals, poses, agent, age, min_reliability, sightings, start)
    return sightings


@kernel
def _place(
    proposals: Records,
    poses: Floats,
    agent: int,
    age: float,
    min_reliability: float,
    sightings: Records,
    start: int,
) -> int:
    ego_from_agent = relative_matrix(poses[0], poses[agent])
    for i in range(len(proposals)):
        p, s = proposals[i], sightings[start + i]
        s.x, s.y, s.z, s.yaw = transform_box(ego_from_agent, p.x, p.y, p.z, p.yaw)
        s.var_x, s.var_y, s.cov_xy = rotate_covariance(ego_from_agent, p.var_x, p.var_y, p.cov_xy)
        s.vx, s.vy = rotate_vector(ego_from_agent, p.vx, p.vy)
        s.length, s.width, s.height, s.label = p.length, p.width, p.height, p.label
        s.score, s.alpha_pos, s.alpha_neg, s.nu = p.score, p.alpha_pos, p.alpha_neg, p.nu
        s.strength = strength(p.alpha_pos, p.alpha_neg)
        s.reliability = max(1 - epistemic_uncertainty(p.nu), min_reliability)
        s.agent, s.age, s.f_geo, s.f_sem = agent, age, 1.0, 1.0
    return start + len(proposals)
