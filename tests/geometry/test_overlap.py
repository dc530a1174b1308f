import math

import numpy as np
import oracle
import pytest
from scenes import cars

from hero_v2x.geometry.boxes import Window, own_vehicles
from hero_v2x.geometry.grid import build_grid, neighbours
from hero_v2x.geometry.overlap import iou_matrix, nms


def random_boxes(seed, count):
    return np.random.default_rng(seed).uniform(
        (-8, -8, -1, 0.3, 0.3, 1, -7), (8, 8, 1, 12, 4, 3, 7), (count, 7)
    )


def test_iou_agrees_with_shapely():
    a, b = random_boxes(0, 60), random_boxes(1, 60)
    expected = [[oracle.iou(first, second) for second in b] for first in a]
    assert np.count_nonzero(expected) > 500
    np.testing.assert_allclose(iou_matrix(a, b), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ((0, 0), 1),
        ((0, 0, math.pi), 1),
        ((0, 0, 1e-13), 1),
        ((2, 0), 4 / 12),
        ((0, 0, math.pi / 2), 4 / 12),
        ((2, 1), 2 / 14),
        ((4, 0), 0),
        ((0, 2), 0),
    ],
)
@pytest.mark.parametrize("place", [(0, 0), (500_000, 5_000_000)])
def test_iou_by_hand_with_coincident_edges(other, expected, place):
    boxes = cars((0, 0), other)
    boxes[:, :2] += place
    assert iou_matrix(boxes, boxes)[0, 1] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("lift", "expected"), [(0, 1), (0.75, 1 / 3), (50, 0)])
def test_only_3d_iou_counts_height(lift, expected):
    low, high = cars((0, 0)), cars((0, 0))
    high[:, 2] += lift
    assert iou_matrix(low, high, True)[0, 0] == pytest.approx(expected)
    assert iou_matrix(low, high, False)[0, 0] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_nms_agrees_with_the_oracle(seed):
    boxes, random = random_boxes(seed, 80) * (3, 3, 1, 1, 1, 1, 1), np.random.default_rng(seed)
    scores, labels = random.random(80), random.integers(1, 3, 80)
    assert nms(boxes, scores, labels).tolist() == oracle.nms(boxes, scores, labels, 0.15)


@pytest.mark.parametrize("radius", [0.5, 7.0, 500.0])
def test_the_grid_finds_each_neighbour_once(radius):
    xs, ys = np.random.default_rng(0).uniform(-60, 60, (2, 400))
    grid, found = build_grid(xs, ys, radius), np.empty(400, np.int64)
    for x, y in zip(xs, ys, strict=True):
        count = neighbours(grid, x, y, found)
        assert sorted(found[:count]) == np.flatnonzero(np.hypot(xs - x, ys - y) <= radius).tolist()


def test_a_window_holds_a_box_only_with_all_its_corners():
    boxes = cars((8, 0), (8.1, 0), (0, 3.5), (0, 3.5, math.pi / 2))
    assert Window(-10, 10, -5, 5).holds(boxes).tolist() == [True, False, True, False]
    assert not Window(-10, 10, -5, 5, -1.5, 1).holds(boxes).any()


def test_the_own_vehicle_is_under_the_origin_and_lies_along_x():
    boxes = cars((0.5, 0), (0, 0.3, math.pi), (5, 0), (0, 2.2), (0, 0, math.pi / 2), (0, 0))
    boxes[-1, 2] = -6
    assert own_vehicles(boxes).tolist() == [True, True, False, False, False, False]
