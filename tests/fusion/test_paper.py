"""The paper's equations, against values worked out by hand and against the oracle."""

import math

import numpy as np
import oracle
import pytest
from scenes import cars, crowd, fuse, message

from hero_v2x import FusionSettings, Pose

FRESHNESS = {"max_speed": 10, "reference_length": 2, "motion_cap": 1}
PLAIN = {"alignment": "none", "freshness": FRESHNESS}


def pair(**settings):
    """The ego has S = 10, r = 0.75, s = 0.64. The other, 0.2 s late, has S = 40, r = 0.5, f_geo = 0.5, s = 0.57."""
    own = message(0, cars((10, 0)), 1.0, alpha_pos=8, alpha_neg=2, nu=3, var_x=0.1, var_y=0.1)
    other = message(
        1, cars((11, 0, math.pi + 0.2)), 0.8, alpha_pos=24, alpha_neg=16, nu=1, var_x=0.2, var_y=0.2
    )
    other.proposals["length"] = 5
    return fuse(own, other, **PLAIN | settings)


def test_freshness_and_reliability():
    other, own = pair().sightings(0)
    assert (own["f_geo"], own["f_sem"], own["reliability"], own["strength"]) == (1, 1, 0.75, 10)
    assert (other["f_geo"], other["f_sem"], other["reliability"]) == pytest.approx((0.5, 0.5**0.5, 0.5))
    assert pair(min_reliability=0.6).sightings(0)[0]["reliability"] == 0.6


def test_beta_sum():
    weight = 0.5 * 0.5**0.5
    positive, negative = 1 + 0.75 * 7 + weight * 23, 1 + 0.75 * 1 + weight * 15
    objects, total = pair(), positive + negative
    np.testing.assert_allclose(objects.evidence, [[positive, negative]])
    assert objects.scores[0] == pytest.approx(positive / total * (1 - 2 / total))
    np.testing.assert_allclose(pair(reliability=False).evidence, [[8 + 23 * 0.5**0.5, 2 + 15 * 0.5**0.5]])
    np.testing.assert_allclose(pair(delay_handling=False).evidence, [[17.75, 9.25]])


@pytest.mark.parametrize(("reliability", "weights"), [(True, (0.75, 0.5 * 0.5**0.5)), (False, (1, 0.5**0.5))])
def test_score_mean(reliability, weights):
    objects = pair(semantics="score-mean", reliability=reliability)
    assert objects.scores[0] == pytest.approx(np.average((0.64, 0.57), weights=weights))


@pytest.mark.parametrize(
    ("settings", "x", "length", "axis", "variance", "source"),
    [
        ({"geometry": "max-evidence"}, 11, 5, 0.2, 0.2, 1),  # 10 against 7.5
        ({"freshness": FRESHNESS | {"max_speed": 20}}, 10, 4, 0, 0.1, 0),  # 4 against 7.5
        ({"geometry": "max-score"}, 10, 4, 0, 0.1, 0),
        ({"geometry": "mean-box"}, 10.5, 4.5, 0.1, 0.075, 1),
        ({"geometry": "product-of-experts"}, 10.2, 4.2, 0.04, 0.08, 0),  # precisions 10 and 2.5
    ],
)
def test_geometry_rules_and_a_reversed_heading(settings, x, length, axis, variance, source):
    (o,) = pair(**settings).records
    assert (o["x"], o["length"], o["var_x"]) == pytest.approx((x, length, variance))
    assert math.sin(o["yaw"] - axis) == pytest.approx(0, abs=1e-9)
    assert o["source"] == source


@pytest.mark.parametrize(
    ("gap", "age", "changes", "together"),
    [
        # The variances sum to 0.08 + 0.17 = 0.25, so tau_mah = 4 admits 1 m.
        (0.99, 0, {}, True),
        (1.01, 0, {}, False),
        (0.99, 0, {"distance": 0.9}, False),
        # 50 ms adds 0.25, for sqrt(2) m; 0.5 s would add 25, but the cap is 1, for sqrt(5) m.
        (1.41, 0.05, {}, True),
        (1.42, 0.05, {}, False),
        (2.23, 0.5, {}, True),
        (2.24, 0.5, {}, False),
    ],
)
def test_the_dual_gate(gap, age, changes, together):
    gate = {"mahalanobis": 4, "variance_floor": 0.17} | changes
    objects = fuse(
        message(0, cars((10, 0)), 1), message(1, cars((10, gap)), 1 - age), gate=gate, nms_iou=1, **PLAIN
    )
    assert len(objects) == (1 if together else 2)


def test_a_cluster_takes_one_proposal_an_agent_and_the_closest():
    own = message(0, cars((10, 0)), alpha_pos=20)
    objects = fuse(own, message(1, cars((10, 0.8), (10, -0.3))), nms_iou=1, **PLAIN)
    assert objects.sightings(0)["y"].tolist() == [0, -0.3]
    assert objects.supporters(1).tolist() == [1]


def test_refinement_is_the_weighted_mean_residual_and_moves_every_box():
    own = message(0, cars((10, 0), (30, 0)))
    other = message(1, cars((11, 0), (30, 0.4), (60, 20)), alpha_pos=[9, 29, 9])
    objects = fuse(own, other)
    correction = objects.corrections[1]
    assert (correction["x"], correction["y"], correction["matches"]) == pytest.approx((-0.25, -0.3, 2))
    assert correction["estimated"]
    np.testing.assert_allclose(objects.boxes[-1, :2], (59.75, 19.7))


@pytest.mark.parametrize(
    "own", [message(0, cars((-40, 0))), message(0, cars((10, 0)), alpha_pos=1, alpha_neg=9)]
)
def test_with_no_anchor_refinement_says_so_and_moves_nothing(own):
    correction = fuse(own, message(1, cars((11, 0)))).corrections[1]
    assert (correction["x"], correction["y"], correction["estimated"]) == (0, 0, False)


def test_covariances_and_velocities_turn_with_the_box():
    other = message(
        1, cars((10, 0)), pose=Pose(5, 0, yaw=math.pi / 2), var_x=0.9, var_y=0.1, cov_xy=0.2, vx=3, vy=0
    )
    objects = fuse(message(0, cars()), other)
    np.testing.assert_allclose(objects.boxes[0, [0, 1, 6]], (5, 10, math.pi / 2))
    np.testing.assert_allclose(objects.covariances[0], [[0.1, -0.2], [-0.2, 0.9]])
    np.testing.assert_allclose(objects.velocities[0], (0, 3), atol=1e-12)


@pytest.mark.parametrize(
    "changes", [{}, {"alignment": "none"}, {"delay_handling": False}, {"reliability": False}]
)
@pytest.mark.parametrize("seed", range(8))
def test_the_engine_agrees_with_the_oracle(seed, changes):
    messages = crowd(seed, tilt=0.05)
    objects, expected = (
        fuse(*messages, **changes),
        oracle.hero(messages, FusionSettings(method="hero", **changes)),
    )
    boxes, scores, alphas, covariances, sources, supporters = zip(*expected, strict=True)
    np.testing.assert_allclose(objects.boxes, boxes, atol=1e-9)
    np.testing.assert_allclose(objects.scores, scores)
    np.testing.assert_allclose(objects.evidence, alphas)
    np.testing.assert_allclose(objects.covariances, covariances, atol=1e-9)
    assert tuple(objects.sources) == sources
    assert tuple(objects.supporters(i).tolist() for i in range(len(objects))) == supporters


def test_the_baselines_keep_raw_scores():
    own, other = message(0, cars((10, 0)), score=0.3), message(1, cars((10.5, 0), (30, 0)), score=[0.6, 0.2])
    assert fuse(own, other, method="ego").records[["x", "score"]].tolist() == [(10, 0.3)]
    assert fuse(own, other, method="nms").records[["x", "score"]].tolist() == [(10.5, 0.6), (30, 0.2)]
