import math

import numpy as np
import pytest
from scenes import ORIGIN, cars

from hero_v2x import MessageError, Sender, SenderSettings, decode
from hero_v2x.messages import evidence
from hero_v2x.messages.classes import number_classes
from hero_v2x.messages.network import Network

ROW = cars(*[(10 * i, 0) for i in range(1, 81)])


def test_beta_quantities_by_hand():
    assert evidence.strength(6, 2) == 8
    assert evidence.probability(6, 2) == 0.75
    assert evidence.uncertainty(6, 2) == 0.25
    assert evidence.joint_score(6, 2) == 0.5625
    assert evidence.joint_score(1, 1) == 0


def test_nig_quantities_by_hand():
    assert evidence.epistemic_uncertainty(3) == 0.25
    assert evidence.aleatoric_variance(3, 0.5) == 0.25
    assert evidence.epistemic_variance(4, 3, 0.5) == 0.0625
    assert evidence.predictive_variance(4, 3, 0.5) == 0.3125
    # A Student-t with 6 degrees of freedom has 6 / 4 times its squared scale as its variance.
    assert evidence.predictive_scale(4, 3, 0.5) ** 2 * 6 / 4 == pytest.approx(0.3125)


def test_a_network_by_hand_holds_inputs_to_its_range():
    network = Network(inputs=("a",), low=(0,), high=(2,), hidden=((1, -1),), output=((0.5, 2, 3),))
    np.testing.assert_allclose(network(np.array([[1.0], [9.0]])), [[2.5], [4.5 + 3 * math.tanh(-1)]])


def test_the_built_in_mapping_keeps_the_ranking_and_trusts_high_scores_more():
    proposals = Sender(1).message(0, ORIGIN, ROW[:9], np.linspace(0.1, 0.9, 9)).proposals
    np.testing.assert_allclose(proposals["score"], np.linspace(0.9, 0.1, 9))
    assert (np.diff(proposals["var_x"]) > 0).all()
    assert (np.diff(proposals["nu"]) < 0).all()
    assert (proposals["var_x"] > proposals["var_y"]).all(), "a car is harder to place along its length"


def test_own_evidence_passes_through():
    own = {"alpha_pos": 6, "alpha_neg": 2, "nu": 0.7, "var_x": 0.2, "var_y": 0.3, "cov_xy": 0.1}
    (proposal,) = Sender(1).message(0, ORIGIN, ROW[:1], **own).proposals
    assert {name: proposal[name] for name in own} == own
    assert proposal["score"] == 0.5625


def test_local_nms_is_ranked_by_the_joint_score_not_the_probability():
    # p is 0.75 against 0.7, but s is 0.375 against 0.63.
    boxes = cars((10, 0), (10.5, 0))
    (kept,) = Sender(1).message(0, ORIGIN, boxes, alpha_pos=[3, 14], alpha_neg=[1, 6]).proposals
    assert kept["x"] == 10.5


def test_of_two_all_but_certain_boxes_the_higher_score_is_kept():
    assert Sender(1).message(0, ORIGIN, cars((9, 5), (10, 5)), [0.95, 0.99]).proposals["x"].tolist() == [10]


@pytest.mark.parametrize(
    ("settings", "count"), [({}, 80), ({"top_k": 5}, 5), ({"max_bytes": 1400}, 55), ({"max_bytes": 94}, 0)]
)
def test_a_budget_keeps_the_best_and_counts_the_rest(settings, count):
    sender = Sender(1, settings=SenderSettings(**settings))
    data = sender.encode(sender.message(0, ORIGIN, ROW, np.linspace(0.2, 0.9, 80)))
    assert len(data) == 71 + 24 * count
    np.testing.assert_allclose(decode(data).proposals["x"], ROW[::-1, 0][:count], atol=0.005)
    assert sender.over_budget == 80 - count


def test_a_box_that_the_wire_cannot_carry_is_left_out_and_counted():
    sender = Sender(1)
    sent = decode(sender.encode(sender.message(0, ORIGIN, cars((10, 0), (20, 0), (9000, 0)), 0.8)))
    np.testing.assert_allclose(sorted(sent.proposals["x"]), [10, 20])
    assert sender.out_of_range == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"scores": 87}, "score is 87.0, and must be from 0 to 1"),
        ({"scores": math.nan}, "score is nan"),
        ({"scores": [0.5, 0.5, 0.5]}, "cannot set 'score' of 1 proposals"),
        ({"boxes": [[1, 2, 3]]}, r"shape \(n, 7\)"),
        ({"boxes": [[1, 2, 3], [1]]}, r"shape \(n, 7\)"),
        ({"boxes": [[1, 2, 3, 0, 2, 1, 0]]}, "length is 0.0"),
        ({"boxes": [[1, math.inf, 3, 4, 2, 1, 0]]}, "y is inf"),
        ({"boxes": [[1, 2, 3, 4, 2, 1, 90]]}, "not degrees"),
        ({"alpha_pos": 3}, "given together"),
        ({"vx": 1, "vy": math.nan}, "vy is nan"),
        ({"var_x": 1, "var_y": 1, "cov_xy": 1}, "cov_xy is 1.0"),
        ({"label": 1.9}, "whole class numbers"),
        ({"label": 5000}, "label is 5000"),
        ({"time": 1.7e12}, "not milliseconds"),
        ({"xy_std": -1}, "xy_std is -1"),
    ],
)
def test_a_sender_names_what_is_wrong(arguments, cause):
    with pytest.raises(MessageError, match=cause):
        Sender(1).message(**{"time": 0, "pose": ORIGIN, "boxes": ROW[:1], "scores": 0.5} | arguments)


def test_no_detections_is_a_normal_message():
    sender = Sender(1)
    assert len(decode(sender.encode(sender.message(0, ORIGIN, [], []))).proposals) == 0


def test_class_numbers_are_fixed_for_known_names_and_sorted_for_others():
    assert number_classes(["Car", "", "tram", "PEDESTRIAN", "forklift", "car"]) == [1, 0, 65, 8, 64, 1]
