import math

import numpy as np
import pytest
from scenes import cars
from scipy.spatial.transform import Rotation

from hero_v2x import Pose
from hero_v2x.geometry.poses import relative_matrix, transform_boxes, wrap_angle, wrap_axis


@pytest.mark.parametrize("angles", [(0.1, -0.3, 2.0), (-3.0, 1.2, -0.5), (0.4, math.pi / 2, 1.0)])
def test_a_pose_is_rz_ry_rx_and_survives_its_matrix(angles):
    matrix = Pose(1, 2, 3, *angles).matrix()
    np.testing.assert_allclose(
        matrix[:3, :3], Rotation.from_euler("ZYX", angles[::-1]).as_matrix(), atol=1e-12
    )
    np.testing.assert_allclose(Pose.from_matrix(matrix).matrix(), matrix, atol=1e-9)


def test_a_box_ahead_of_an_agent_facing_left():
    moved = transform_boxes(Pose(10, 0, 2, yaw=math.pi / 2).matrix(), cars((5, 1, 0.25)))
    np.testing.assert_allclose(moved, [[9, 5, 1, 4, 2, 1.5, math.pi / 2 + 0.25]], atol=1e-12)


def test_an_upside_down_sensor_mirrors_headings():
    moved = transform_boxes(Pose(roll=math.pi).matrix(), cars((5, 1, 0.25)))
    np.testing.assert_allclose(moved, [[5, -1, 1, 4, 2, 1.5, -0.25]], atol=1e-12)


def test_relative_poses_keep_their_precision_at_utm_coordinates():
    target, source = np.array([5e5, 5e6, 0, 0, 0, math.pi / 2]), np.array([5e5 + 1, 5e6 + 2, 0, 0, 0, 0])
    np.testing.assert_allclose(relative_matrix(target, source)[:2, 3], (2, -1), atol=1e-14)


def test_wrapping():
    assert wrap_angle(1.5 * math.pi) == pytest.approx(-0.5 * math.pi)
    assert wrap_axis(math.pi + 0.1) == pytest.approx(0.1)
