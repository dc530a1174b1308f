"""The tracks of one sender."""

import math

import numpy as np

from hero_v2x.arrays import Floats, Ints, Record, Records
from hero_v2x.compiled import inlined, kernel
from hero_v2x.fusion.kalman import project, update
from hero_v2x.fusion.motion.matching import match, rigid_motion
from hero_v2x.fusion.motion.odometry import ODOMETRY, follow_pose
from hero_v2x.fusion.motion.tracks import (
    FRESH_NOISE,
    LASTING_NOISE,
    OUTLIER,
    TRACK,
    absorb,
    advance,
    expected_miss,
    has_velocity,
    miss,
    start,
)
from hero_v2x.fusion.sightings import credit, move, place_agent
from hero_v2x.geometry.covariance import mahalanobis
from hero_v2x.geometry.poses import pose_matrix, relative_matrix, wrap_axis
from hero_v2x.messages.message import Message
from hero_v2x.messages.proposals import PROPOSAL

# Chosen on the fit recordings.
_COMMON_SHIFT, _COMMON_TURN = 0.05**2, 0.008**2  # m^2/s and rad^2/s of a sender's motion that its poses miss
_COMMON_GAIN = 0.3  # the share of that motion which is taken to go on
_MISSES_PER_HIT = 2.0
_LANE_LENGTH, _LANE_WIDTH, _LANE_DOUBT = 30.0, 1.5, 0.3
_LEAST_VARIANCE = 1e-4  # m^2, as on the wire


class Tracker:
    """Give it each message once, in time order."""

    def __init__(self, max_coast: float, unknown_accuracy: float) -> None:
        self.pose = np.zeros(6)
        """The sender's latest pose, without its jitter."""
        self.time = -math.inf
        self.tracks: Records = np.empty(0, TRACK)
        self.odometry: Records = np.zeros(1, ODOMETRY)
        self._settings = max_coast, unknown_accuracy

    def consume(self, message: Message) -> None:
        """Update the tracks."""
        self.pose, self.time = np.array(message.pose, np.float64), float(message.time)
        count = len(message.proposals)
        tracks: Records = np.empty(len(self.tracks) + count, TRACK)
        alive = _consume(
            *(self.tracks, self.odometry, message.proposals, self.time, self.pose),
            *(float(message.xy_std), float(message.yaw_std), *self._settings),
            *(np.empty(count, PROPOSAL), tracks),
        )
        self.tracks = tracks[:alive]


@kernel
def _consume(
    old: Records,
    odometry: Records,
    proposals: Records,
    time: float,
    pose: Floats,
    xy_std: float,
    yaw_std: float,
    max_coast: float,
    unknown_accuracy: float,
    boxes: Records,
    tracks: Records,
) -> int:
    o = odometry[0]
    dt = time - o.time if o.count else 0.0
    follow_pose(o, time, pose, xy_std, yaw_std, unknown_accuracy)
    world_from_agent = pose_matrix(pose)
    turn = _heading_turn(world_from_agent, pose[5])
    for j in range(len(proposals)):
        boxes[j] = proposals[j]
        p = boxes[j]
        p.var_x, p.var_y = p.var_x + _LEAST_VARIANCE, p.var_y + _LEAST_VARIANCE
        move(p, world_from_agent, turn)
    for t in old:
        advance(t, dt)
        _nudge(t, pose, o.shift, 1.0, 0.0)
        _nudge(t, pose, o.rate_shift, dt, 1.0)

    jolt = np.zeros((4, 4))
    jolt[0, 0] = jolt[1, 1] = 2 * o.step_variance[0] + _COMMON_SHIFT * dt
    jolt[2, 2] = 2 * o.step_variance[2] + _COMMON_TURN * dt
    partners = match(old, boxes, pose, jolt, dt)
    _remove_common_motion(old, boxes, partners, pose, jolt, dt)

    used = np.zeros(len(boxes), np.bool_)
    count = 0
    for i in range(len(old)):
        t = old[i]
        if partners[i] >= 0:
            absorb(t, boxes[partners[i]], pose, time)
            used[partners[i]] = True
        else:
            miss(t)
        if time - t.seen <= max_coast + 1e-6 and t.misses <= _MISSES_PER_HIT * t.hits:
            tracks[count] = t
            count += 1
    known = count
    for j in range(len(boxes)):
        if not used[j]:
            start(tracks[count], boxes[j], time)
            if not has_velocity(boxes[j]):
                _go_with_the_lane(tracks[count], tracks[:known])
            count += 1
    return count


@inlined
def _heading_turn(matrix: Floats, yaw: float) -> float:
    """Headings turn by the yaw alone: projected into the world and back, a tilted agent's would not return.

    For a sensor on its side or upside down this is NaN, which asks for the projection after all.
    """
    return yaw if matrix[2, 2] > 0.5 else math.nan


@kernel
def _remove_common_motion(
    tracks: Records, boxes: Records, partners: Ints, pose: Floats, jolt: Floats, dt: float
) -> None:
    """When every track misses its box the same way, it is the sender that moved: shift them all."""
    shift = np.zeros(4)
    for i in range(len(tracks)):
        if partners[i] >= 0:
            t, p = tracks[i], boxes[partners[i]]
            hx, hy = rigid_motion(t, pose)
            dx, dy = (
                p.x - t.state[0] - shift[0] - hx[2] * shift[2],
                p.y - t.state[1] - shift[1] - hy[2] * shift[2],
            )
            xx, yy, xy = expected_miss(t, p, FRESH_NOISE)
            more_xx, more_yy, more_xy = project(jolt, hx, hy)
            doubt = 1 + mahalanobis(dx, dy, xx + more_xx, yy + more_yy, xy + more_xy) / OUTLIER
            update(shift, jolt, hx, hy, dx, dy, doubt * xx, doubt * yy, doubt * xy)
    for t in tracks:
        _nudge(t, pose, shift, 1.0, _COMMON_GAIN / max(dt, 0.1))


@inlined
def _nudge(t: Record, pose: Floats, shift: Floats, position: float, velocity: float) -> None:
    """Add multiples of a rigid `shift` about the sender to a track's position and velocity."""
    hx, hy = rigid_motion(t, pose)
    dx, dy = shift[0] + hx[2] * shift[2], shift[1] + hy[2] * shift[2]
    t.state[0], t.state[1], t.yaw = (
        t.state[0] + position * dx,
        t.state[1] + position * dy,
        t.yaw + position * shift[2],
    )
    t.state[2], t.state[3] = t.state[2] + velocity * dx, t.state[3] + velocity * dy


@kernel
def _go_with_the_lane(new: Record, known: Records) -> None:
    """Until it has a velocity of its own, a new track takes that of the tracks in its lane."""
    cos, sin = math.cos(new.yaw), math.sin(new.yaw)
    total, vx, vy = _LANE_DOUBT, 0.0, 0.0
    for t in known:
        dx, dy = t.state[0] - new.state[0], t.state[1] - new.state[1]
        apart = ((cos * dx + sin * dy) / _LANE_LENGTH) ** 2 + ((cos * dy - sin * dx) / _LANE_WIDTH) ** 2
        if apart < 9 and t.hits >= 3 and abs(wrap_axis(t.yaw - new.yaw)) < 0.4:
            weight = math.exp(-apart / 2)
            total, vx, vy = total + weight, vx + weight * t.state[2], vy + weight * t.state[3]
    new.state[2], new.state[3] = vx / total, vy / total
    for i in range(2, 4):
        for j in range(2, 4):
            new.cov[i, j] *= _LANE_DOUBT + (1 - _LANE_DOUBT) * _LANE_DOUBT / total


@kernel
def sight(
    tracks: Records,
    odometry: Records,
    scratch: Records,
    now: float,
    poses: Floats,
    agents: Records,
    agent: int,
    station: int,
    unread: int,
    sightings: Records,
    first: int,
) -> None:
    """Fill in `agents[agent]`, and the sightings from `first` on, as of `now` in the frame of `poses[0]`."""
    o, ego_from_world = odometry[0], relative_matrix(poses[0], np.zeros(6))
    place_agent(
        agents,
        poses,
        agent,
        station,
        unread,
        now - o.time,
        o.error_variance[0],
        o.error_variance[2],
        o.variance[0],
        o.variance[2],
    )
    agents[agent].belied = o.belied
    turn = _heading_turn(ego_from_world, -poses[0, 5])
    for i in range(len(tracks)):
        scratch[0] = tracks[i]
        t, s = scratch[0], sightings[first + i]
        if now != o.time:
            advance(t, now - o.time)
        s.x, s.y, s.vx, s.vy = t.state[0], t.state[1], t.state[2], t.state[3]
        s.z, s.length, s.width, s.height, s.yaw, s.label = t.z, t.length, t.width, t.height, t.yaw, t.label
        s.score, s.alpha_pos, s.alpha_neg, s.nu = t.score, t.alpha_pos, t.alpha_neg, t.nu
        s.var_x = t.cov[0, 0] + LASTING_NOISE * t.noise_xx
        s.var_y = t.cov[1, 1] + LASTING_NOISE * t.noise_yy
        s.cov_xy = t.cov[0, 1] + LASTING_NOISE * t.noise_xy
        move(s, ego_from_world, turn)
        credit(s, agents, agent)
        s.row, s.identity, s.ceiling = first + i, t.identity, t.ceiling
        s.age, s.hits, s.misses, s.hit_rate = now - t.seen, t.hits, t.misses, t.hit_rate
        s.mean_logit, s.best_logit, s.surprise = t.mean_logit, t.best_logit, t.surprise
        s.shape_weight, s.yaw_variance, s.swerved = t.shape_weight, t.yaw_variance, t.swerved
