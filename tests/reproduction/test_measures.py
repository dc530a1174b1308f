import numpy as np
import pytest

from hero_v2x.fusion.fuser import Fuser
from hero_v2x.fusion.settings import FusionSettings
from hero_v2x.geometry.poses import Pose
from hero_v2x.messages.sender import Sender
from hero_v2x.reproduction.boxes import select_boxes
from hero_v2x.reproduction.claims import CLAIMS, difference
from hero_v2x.reproduction.conflicts import count_conflicts
from hero_v2x.reproduction.paper import published


def test_a_conflict_is_a_confident_proposal_that_loses_the_geometry():
    def message(station, xs, alpha_pos, nu):
        boxes = [[x, 5, -1, 4.5, 2, 1.5, 0] for x in xs]
        same = np.ones(len(xs))
        evidence = {
            "alpha_pos": alpha_pos,
            "alpha_neg": same,
            "nu": nu,
            "var_x": same / 20,
            "var_y": same / 20,
        }
        return Sender(station).message(0.0, Pose(0, 0, 0, 0, 0, 0), boxes, **evidence)

    fuser = Fuser(FusionSettings(method="hero"))
    fuser.receive(message(1, [10, 20], alpha_pos=[12, 12], nu=[0.2, 5]))
    objects = fuser.fuse(message(0, [10, 20, 30], alpha_pos=[9, 9, 9], nu=[5, 5, 5]))
    assert count_conflicts(objects) == {"contested": 2, "conflicts": 1}


def figures(*runs):
    return {"runs": [{"ap50": whole, "ap50_leaving_out": parts} for whole, parts in runs]}


def test_a_difference_has_the_spread_of_seeds_and_of_scenes():
    # The jackknife of a mean is its usual standard error: scenes gaining 0.1, 0.2 and 0.3 have 0.1 / sqrt(3).
    better = figures((0.69, [0.74, 0.69, 0.64]), (0.71, [0.76, 0.71, 0.66]))
    found = difference(better, figures((0.5, [0.5] * 3)), "ap50")
    margin = 4.3027 * np.hypot(0.1 / 3**0.5, 0.01)
    assert found == pytest.approx((0.2, 0.02 / 2**0.5, 0.1 / 3**0.5, margin), abs=1e-4)
    assert found.verdict == "unclear"


def test_a_verdict_needs_more_than_one_scene():
    high, low = figures((0.7, [0.7, 0.701])), figures((0.5, [0.5, 0.5]))
    assert (difference(high, low, "ap50").verdict, difference(low, high, "ap50").verdict) == (
        "yes",
        "reversed",
    )
    assert difference(figures((0.7, [np.nan])), figures((0.5, [np.nan])), "ap50").verdict == "unclear"


def test_a_sure_but_tiny_gain_is_no_effect():
    assert difference(figures((0.501, [0.501] * 2)), figures((0.5, [0.5] * 2)), "ap50").verdict == "no effect"


def test_each_claim_points_the_way_that_the_papers_figures_do():
    pairs = [
        (published(claim.better, claim.metric), published(claim.worse, claim.metric)) for claim in CLAIMS
    ]
    stated = [pair for pair in pairs if None not in pair]
    assert len(stated) > 15
    assert all(better > worse for better, worse in stated)


def test_stripping_evidence_keeps_the_score(street):
    recording = street("lp")
    scores, variances = (select_boxes(recording, kept, 0).detections for kept in ("scores", "variances"))
    assert scores["score"] == pytest.approx((1 - 2 / 10.5) * 9 / 10.5)
    assert all(np.isnan(scores[name]).all() for name in ("alpha_pos", "alpha_neg", "nu", "var_x", "var_y"))
    assert np.isnan(variances["alpha_pos"]).all() and (variances["var_x"] == 0.04).all()
    assert (recording.detections["alpha_pos"] == 9).all()


def test_faint_boxes_leave_their_own_message(street):
    recording = street("lp", scenes="a")
    recording.detections["alpha_pos"][recording.offsets[1] : recording.offsets[2] - 1] = 1
    counts = np.diff(recording.offsets)
    counts[1] = 1
    assert np.diff(select_boxes(recording, "heads", 0.2).offsets).tolist() == counts.tolist()
