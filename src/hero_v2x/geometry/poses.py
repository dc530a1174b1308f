"""Rigid poses. Frames are right-handed: x forward, y left, z up; metres and radians."""

import math
from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Floats, Real
from hero_v2x.compiled import callable_from_kernels, inlined, kernel


class Pose(NamedTuple):
    """Where an agent is in the world. Its rotation is Rz(yaw) Ry(pitch) Rx(roll)."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    roll: float = 0.0
    pitch: float = 0.0
    yaw: float = 0.0

    def matrix(self) -> Floats:
        """`world_from_agent`, (4, 4)."""
        return pose_matrix(np.array(self, np.float64))

    @classmethod
    def from_matrix(cls, matrix: Floats) -> "Pose":
        """The pose whose `matrix()` this is."""
        yaw = math.atan2(matrix[1, 0], matrix[0, 0])
        pitch = math.atan2(-matrix[2, 0], math.hypot(matrix[0, 0], matrix[1, 0]))
        # Taken after undoing the yaw, the roll stays right when the agent points straight up or down.
        level = math.cos(yaw) * matrix[1] - math.sin(yaw) * matrix[0]
        x, y, z = matrix[:3, 3].tolist()
        return cls(x, y, z, math.atan2(-level[2], level[1]), pitch, yaw)


@callable_from_kernels
def wrap_angle(angle: Real) -> Real:
    """The same direction, in [-pi, pi)."""
    return angle - 2 * np.pi * np.floor(angle / (2 * np.pi) + 0.5)  # type: ignore[no-any-return]


@callable_from_kernels
def wrap_axis(angle: Real) -> Real:
    """The same line, in [-pi/2, pi/2): detectors often swap a box's front and back."""
    return wrap_angle(2 * angle) / 2


@kernel
def pose_matrix(pose: Floats) -> Floats:
    """`world_from_agent`, (4, 4), for the six values of a `Pose`."""
    cr, sr = math.cos(pose[3]), math.sin(pose[3])
    cp, sp = math.cos(pose[4]), math.sin(pose[4])
    cy, sy = math.cos(pose[5]), math.sin(pose[5])
    m = np.empty((4, 4))
    m[0, 0], m[0, 1], m[0, 2], m[0, 3] = cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, pose[0]
    m[1, 0], m[1, 1], m[1, 2], m[1, 3] = sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, pose[1]
    m[2, 0], m[2, 1], m[2, 2], m[2, 3] = -sp, cp * sr, cp * cr, pose[2]
    m[3, 0], m[3, 1], m[3, 2], m[3, 3] = 0.0, 0.0, 0.0, 1.0
    return m


@kernel
def relative_matrix(target: Floats, source: Floats) -> Floats:
    """`target_from_source`, (4, 4). Positions are subtracted first, so UTM coordinates lose nothing."""
    a, b = pose_matrix(target), pose_matrix(source)
    for k in range(3):
        b[k, 3] -= a[k, 3]
    m = np.empty((4, 4))
    for j in range(4):
        m[3, j] = b[3, j]
        for i in range(3):
            m[i, j] = a[0, i] * b[0, j] + a[1, i] * b[1, j] + a[2, i] * b[2, j]
    return m


@inlined
def level_turn(m: Floats) -> float:
    """The angle by which `m` turns every heading; NaN if it tilts, since each then turns differently."""
    return math.atan2(m[1, 0], m[0, 0]) if m[2, 0] == 0 and m[2, 1] == 0 and m[2, 2] > 0 else math.nan


@inlined
def transform_box(
    m: Floats, turn: float, x: float, y: float, z: float, yaw: float
) -> tuple[float, float, float, float]:
    """A box's centre and yaw in another frame, where it stays upright. `turn` is `level_turn(m)`."""
    if math.isnan(turn):
        heading_x, heading_y = rotate_vector(m, math.cos(yaw), math.sin(yaw))
        yaw = math.atan2(heading_y, heading_x)
    else:
        yaw = wrap_angle(yaw + turn)
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
        yaw,
    )


@inlined
def rotate_vector(m: Floats, x: float, y: float) -> tuple[float, float]:
    """A ground-plane vector in another frame."""
    return m[0, 0] * x + m[0, 1] * y, m[1, 0] * x + m[1, 1] * y


@inlined
def rotate_covariance(m: Floats, var_x: float, var_y: float, cov_xy: float) -> tuple[float, float, float]:
    """R C R^T for the ground-plane block R of `m`."""
    a, b = rotate_vector(m, var_x, cov_xy)
    c, d = rotate_vector(m, cov_xy, var_y)
    new_var_x, new_cov_xy = rotate_vector(m, a, c)
    return new_var_x, rotate_vector(m, b, d)[1], new_cov_xy


@kernel
def transform_boxes(matrix: Floats, boxes: Floats) -> Floats:
    """Boxes (n, 7) moved by a (4, 4) matrix."""
    moved, turn = boxes.copy(), level_turn(matrix)
    for i in range(len(moved)):
        box = moved[i]
        box[0], box[1], box[2], box[6] = transform_box(matrix, turn, box[0], box[1], box[2], box[6])
    return moved
