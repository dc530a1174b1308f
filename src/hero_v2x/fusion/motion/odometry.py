"""Taking the jitter out of a sender's reported poses, before its boxes are tracked.

Each of x, y and yaw has a constant-velocity Kalman filter. Its measurement noise, the jitter, is learned
from how far each pose falls from the line through the two before it. Poses declared exact pass unchanged.
"""

import math

import numpy as np

from hero_v2x.arrays import Floats, Record
from hero_v2x.compiled import inlined, kernel
from hero_v2x.geometry.poses import wrap_angle

_PER_AXIS = (
    *("reported", "reported_rate", "roughness"),
    *("value", "rate", "variance", "covariance", "rate_variance"),
    *("shift", "rate_shift", "step_variance", "error_variance"),
)
ODOMETRY = np.dtype(
    [(name, "f8", 3) for name in _PER_AXIS]
    + [(name, "f8") for name in ("time", "period", "weight", "count", "belied")]
)
"""For x, y and yaw: the last report; the filter; then what a step found. `shift` and `rate_shift` are how
wrong the previous estimate now seems, `step_variance` is the doubt about the step from it, and
`error_variance` is that of the filtered pose."""

# Each of these is for x, y and yaw.
_POSE_INDEX = (0, 1, 5)
_ACCELERATION = (4.0, 4.0, 0.3)  # m/s^2 and rad/s^2 that a road vehicle really does, so they are not jitter
_NOISE_DENSITY = (3.0, 3.0, 0.04)  # of the filter's acceleration; chosen on the fit recordings
_RATE_VARIANCE = (15.0**2, 15.0**2, 0.2**2)  # before any motion is seen
_PLAIN_JITTER = (
    0.1**2,
    0.1**2,
    math.radians(0.5) ** 2,
)  # this far above a declaration makes it plainly false
_MEMORY = 50.0  # messages
_JUMP = 6.0**2  # squared standard deviations


@kernel
def follow_pose(o: Record, time: float, pose: Floats, xy_std: float, yaw_std: float, unknown: float) -> None:
    """Take in a report, and overwrite `pose` with the filtered one.

    `unknown`, in metres and degrees, stands in for an accuracy that is not declared or is plainly false.
    """
    dt = time - o.time
    vague = (unknown**2, unknown**2, math.radians(unknown) ** 2)
    xy_variance = vague[0] if math.isnan(xy_std) else xy_std**2
    declared = (xy_variance, xy_variance, vague[2] if math.isnan(yaw_std) else yaw_std**2)
    if o.count >= 2:
        _measure_roughness(o, dt, pose, declared)
    planar = (o.roughness[0] + o.roughness[1]) / 2
    roughness = (planar, planar, o.roughness[2])
    o.belied = (
        planar > 4 * declared[0] + _PLAIN_JITTER[0] or roughness[2] > 4 * declared[2] + _PLAIN_JITTER[2]
    )
    for axis in range(3):
        report = pose[_POSE_INDEX[axis]]
        bound = max(declared[axis], vague[axis]) if o.belied else declared[axis]
        # Until there are a few samples, half of the error is taken to be jitter.
        jitter = min(max(roughness[axis], 0.0) + bound / (2 + 20 * o.weight**2), bound)
        if o.count == 0 or not _filter(o, axis, dt, report, jitter):
            o.value[axis], o.variance[axis], o.covariance[axis] = report, jitter, 0.0
            o.rate_variance[axis], o.shift[axis], o.rate_shift[axis] = _RATE_VARIANCE[axis], 0.0, 0.0
        if o.count > 0:
            o.reported_rate[axis] = _difference(axis, report, o.reported[axis]) / dt
        o.reported[axis] = report
        o.error_variance[axis] = bound - jitter + o.variance[axis]
        pose[_POSE_INDEX[axis]] = o.value[axis]
    o.time, o.period, o.count = time, dt, o.count + 1


@kernel
def _measure_roughness(o: Record, dt: float, pose: Floats, declared: tuple[float, float, float]) -> None:
    ratio, bend = dt / o.period, dt * (dt + o.period) / 2
    # White noise of variance R makes the miss vary by `gain` R. After a long gap, real motion hides it.
    gain, weight = 1 + (1 + ratio) ** 2 + ratio**2, 1 / (1 + (bend / 0.03) ** 2)
    o.weight = min(o.weight + weight, _MEMORY)
    for axis in range(3):
        miss = _difference(axis, pose[_POSE_INDEX[axis]], o.reported[axis] + o.reported_rate[axis] * dt)
        sample = (miss**2 - (_ACCELERATION[axis] * bend) ** 2) / gain
        # One jump, as when a receiver regains its fix, is not jitter.
        ceiling = 9 * (max(o.roughness[axis], _PLAIN_JITTER[axis] / 2) + declared[axis] * (o.weight < 5))
        o.roughness[axis] += weight / o.weight * (min(sample, ceiling) - o.roughness[axis])


@kernel
def _filter(o: Record, axis: int, dt: float, report: float, jitter: float) -> bool:
    """One Kalman step; or False, if the report is too far off to be jitter."""
    p00, p01, p11, density = o.variance[axis], o.covariance[axis], o.rate_variance[axis], _NOISE_DENSITY[axis]
    before, rate_before = p00 + dt * p01, p01 + dt * p11
    p00, p01 = before + dt * rate_before + density * dt**3 / 3, rate_before + density * dt**2 / 2
    p11 += density * dt
    total = p00 + jitter
    miss = _difference(axis, report, o.value[axis] + o.rate[axis] * dt)
    if not miss**2 < _JUMP * total:
        return False
    o.value[axis] = report - jitter / total * miss
    o.rate[axis] += p01 / total * miss
    o.variance[axis], o.covariance[axis] = p00 * jitter / total, p01 * jitter / total
    o.rate_variance[axis] = p11 - p01**2 / total
    # Tracks were laid down from the previous estimate, so they share the error that is now found in it.
    blame = max(before / p00, 0.0)
    o.shift[axis], o.rate_shift[axis] = before / total * miss, blame * rate_before / total * miss
    o.step_variance[axis] = min(o.rate_variance[axis] * dt**2, 2 * jitter)
    return True


@inlined
def _difference(axis: int, a: float, b: float) -> float:
    return wrap_angle(a - b) if axis == 2 else a - b
