"""One object as one sender has seen it over time: how a track starts, moves and takes in a box."""

import math

import numpy as np

from hero_v2x.arrays import Floats, Record
from hero_v2x.compiled import inlined, kernel
from hero_v2x.fusion.kalman import update
from hero_v2x.fusion.sightings import HEADING_NOISE
from hero_v2x.geometry.covariance import along_heading, mahalanobis
from hero_v2x.geometry.poses import wrap_angle, wrap_axis

_VALUES = (
    *("z", "length", "width", "height", "shape_weight", "yaw", "yaw_variance", "facing"),
    *("score", "alpha_pos", "alpha_neg", "nu", "noise_xx", "noise_yy", "noise_xy"),
    *("seen", "hits", "misses", "hit_rate", "mean_logit", "best_logit", "surprise", "swerved", "ceiling"),
)
TRACK = np.dtype(
    [
        ("state", "f8", 4),
        ("cov", "f8", (4, 4)),
        *((name, "f8") for name in _VALUES),
        ("label", "i8"),
        ("identity", "i8"),
    ]
)
"""In the world frame. `state` is x, y, vx, vy; the evidence and `noise_*` are those of the latest box,
and `swerved` says that its axis is further from the track's than a vehicle turns."""

# Chosen on the fit recordings. Pairs are along and across the heading.
FRESH_NOISE = 0.25
"""The share of a box's covariance that is new in each frame."""
LASTING_NOISE = 0.25
"""The share that a detector repeats from frame to frame, which no filter removes."""
OUTLIER = 8.0
"""The squared Mahalanobis distance at which a measurement counts half."""
_FIRST_SPEED = (10.0, 6.0)  # m/s
_ACCELERATION = (2.5, 0.6)  # noise density, m^2/s^3
_YAW_DRIFT = 0.008  # rad^2/s
_ADAPTATION, _USUAL_SURPRISE = 2.5, 0.7
_NEAR_FACE = 0.8
_HEADING_SLIP, _TURN_RATE = 0.42, 0.75  # radians and rad/s
_MEMORY, _SHAPE_MEMORY = 8.0, 50.0  # messages

_VEHICLE_LENGTH = 2.0  # metres; shorter things are taken to be slower
_REPORTED_VELOCITY_VARIANCE = 0.5**2  # The wire carries none; this is our guess for an onboard tracker.
_POSITION = (1.0, 0.0, 0.0, 0.0), (0.0, 1.0, 0.0, 0.0)
_VELOCITY = (0.0, 0.0, 1.0, 0.0), (0.0, 0.0, 0.0, 1.0)


@kernel
def start(t: Record, p: Record, time: float) -> None:
    """A new track for proposal `p`, which may be moving at any road speed, most likely along its heading."""
    for i in range(4):
        for j in range(4):
            t.cov[i, j] = 0.0
    t.state[0], t.state[1], t.state[2], t.state[3] = p.x, p.y, 0.0, 0.0
    _add_block(t, 0, 0, FRESH_NOISE, p.var_x, p.var_y, p.cov_xy)
    pace = min(max(p.length / _VEHICLE_LENGTH, 0.25), 1.0)
    _add_block(t, 2, 2, pace**2, *along_heading(_FIRST_SPEED[0] ** 2, _FIRST_SPEED[1] ** 2, p.yaw))
    t.z, t.length, t.width, t.height, t.yaw = p.z, p.length, p.width, p.height, p.yaw
    t.yaw_variance, t.shape_weight, t.facing = HEADING_NOISE * (p.var_x + p.var_y), 0.0, 0.0
    t.hits, t.hit_rate, t.mean_logit, t.best_logit, t.surprise = 0.0, 0.0, 0.0, -np.inf, 0.0
    t.label, t.identity, t.swerved = 0, -1, 0.0
    _note(t, p, time)


@kernel
def advance(t: Record, dt: float) -> None:
    """Constant velocity for `dt` seconds, which may be negative, under white acceleration."""
    for axis in range(2):
        t.state[axis] += dt * t.state[axis + 2]
        for j in range(4):
            t.cov[axis, j] += dt * t.cov[axis + 2, j]
    for axis in range(2):
        for i in range(4):
            t.cov[i, axis] += dt * t.cov[i, axis + 2]
    # A standing object is calmer than a moving one, and one that keeps missing its predictions is manoeuvring.
    unrest = abs(dt) * min(0.5 + math.sqrt(t.state[2] ** 2 + t.state[3] ** 2) / 4, 1.0)
    t.yaw_variance += _YAW_DRIFT * unrest
    unrest *= math.exp(_ADAPTATION * (min(t.surprise, 2.0) - _USUAL_SURPRISE))
    xx, yy, xy = along_heading(_ACCELERATION[0] * unrest, _ACCELERATION[1] * unrest, t.yaw)
    _add_block(t, 0, 0, dt**2 / 3, xx, yy, xy)
    _add_block(t, 0, 2, dt / 2, xx, yy, xy)
    _add_block(t, 2, 0, dt / 2, xx, yy, xy)
    _add_block(t, 2, 2, 1.0, xx, yy, xy)


@inlined
def has_velocity(p: Record) -> bool:
    """Whether a proposal reports one. Many detectors that measure none write zeros, so those do not count."""
    return bool(abs(p.vx) + abs(p.vy) > 0.01)


@inlined
def expected_miss(t: Record, p: Record, share: float) -> tuple[float, float, float]:
    """Covariance of the gap between the track and proposal `p`, counting `share` of the proposal's own."""
    return t.cov[0, 0] + share * p.var_x, t.cov[1, 1] + share * p.var_y, t.cov[0, 1] + share * p.cov_xy


@kernel
def absorb(t: Record, p: Record, pose: Floats, time: float) -> None:
    """Take in proposal `p`, seen from `pose`. The further off it is, the less it counts."""
    # A sensor sees the near end and guesses the length, so a box that is too long is also too far away.
    cos, sin = math.cos(t.yaw), math.sin(t.yaw)
    end_on = min(max((cos * (p.x - pose[0]) + sin * (p.y - pose[1])) / t.length, -1.0), 1.0)
    overshoot = _NEAR_FACE * end_on * (p.length - t.length) / 2
    share = 1 / (1 + t.shape_weight * (p.var_x + p.var_y))
    dx, dy = p.x - cos * overshoot - t.state[0], p.y - sin * overshoot - t.state[1]
    t.state[0], t.state[1] = t.state[0] + cos * share * overshoot, t.state[1] + sin * share * overshoot

    surprise = mahalanobis(dx, dy, *expected_miss(t, p, FRESH_NOISE))
    noise = FRESH_NOISE * (1 + surprise / OUTLIER)
    update(t.state, t.cov, *_POSITION, dx, dy, noise * p.var_x, noise * p.var_y, noise * p.cov_xy)
    t.surprise += (math.log1p(surprise) - t.surprise) / min(t.hits, _MEMORY)

    turn, noise = wrap_axis(p.yaw - t.yaw), HEADING_NOISE * (p.var_x + p.var_y)
    noise *= 1 + turn**2 / (OUTLIER * (noise + t.yaw_variance))
    t.swerved = abs(turn) > _HEADING_SLIP + _TURN_RATE * (time - t.seen)
    gain = t.yaw_variance / (t.yaw_variance + noise)
    t.yaw, t.yaw_variance = wrap_angle(t.yaw + gain * turn), gain * noise
    _note(t, p, time)


@inlined
def miss(t: Record) -> None:
    """The sender's latest message did not have this object."""
    t.misses, t.ceiling = t.misses + 1, 1.0
    t.hit_rate -= t.hit_rate / _MEMORY


@kernel
def _note(t: Record, p: Record, time: float) -> None:
    if has_velocity(p):
        noise = _REPORTED_VELOCITY_VARIANCE
        update(t.state, t.cov, *_VELOCITY, p.vx - t.state[2], p.vy - t.state[3], noise, noise, 0.0)
    # A vehicle's size does not change, so every view counts, and the clearest ones most.
    weight = 1 / (p.var_x + p.var_y)
    t.shape_weight = t.shape_weight * (1 - 1 / _SHAPE_MEMORY) + weight
    share = weight / t.shape_weight
    t.length += share * (p.length - t.length)
    t.width += share * (p.width - t.width)
    t.height += share * (p.height - t.height)
    t.z += (p.z - t.z) / 2
    # Detectors often swap front and back, so the track faces the way that most of its boxes did.
    t.facing = min(t.facing + math.cos(p.yaw - t.yaw), _SHAPE_MEMORY)
    if t.facing < 0:
        t.yaw, t.facing = wrap_angle(t.yaw + math.pi), -t.facing

    t.score, t.alpha_pos, t.alpha_neg, t.nu, t.label = (
        p.score,
        p.alpha_pos,
        p.alpha_neg,
        p.nu,
        p.label or t.label,
    )
    t.noise_xx, t.noise_yy, t.noise_xy = p.var_x, p.var_y, p.cov_xy
    t.seen, t.hits, t.misses, t.ceiling = time, t.hits + 1, 0.0, 1.0
    logit = math.log(p.alpha_pos / p.alpha_neg)
    t.mean_logit += (logit - t.mean_logit) / min(t.hits, _MEMORY)
    t.best_logit = max(t.best_logit, logit)
    t.hit_rate += (1 - t.hit_rate) / _MEMORY


@inlined
def _add_block(t: Record, row: int, column: int, scale: float, xx: float, yy: float, xy: float) -> None:
    t.cov[row, column] += scale * xx
    t.cov[row + 1, column + 1] += scale * yy
    t.cov[row, column + 1] += scale * xy
    t.cov[row + 1, column] += scale * xy
