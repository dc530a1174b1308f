import math

import numpy as np
import oracle
import pytest
from scenes import cars

from hero_v2x import InputError
from hero_v2x.arrays import BOX_FIELDS
from hero_v2x.calibration.detectors import observe
from hero_v2x.evaluation.precision import THRESHOLDS, average_precision
from hero_v2x.evaluation.reliability import calibration_error, ellipse_coverage
from hero_v2x.evaluation.scoring import Scorer, ScoreSettings
from hero_v2x.geometry.boxes import own_vehicles
from hero_v2x.recordings.fused import Detections, FusedTable
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.schema import recording_from_columns


def score(frames, labels=0, truth_labels=None, pose=(0, 0, 0), **settings):
    """`frames` is a list of (boxes, scores, truth)."""
    count = len(frames)
    boxes, scores, truth = (np.concatenate(parts) for parts in zip(*frames, strict=True))
    found, true = (np.repeat(np.arange(count), [len(frame[k]) for frame in frames]) for k in (0, 2))
    recording = recording_from_columns(
        {"sequence": ["s"] * count, "agent": ["ego"] * count, "frame": range(count), "time": range(count)}
        | {name: [value] * count for name, value in zip(("x", "y", "yaw"), pose, strict=True)},
        {name: [] for name in ("sequence", "frame", "agent", *BOX_FIELDS, "score")},
        {
            "frame": true,
            "label": truth_labels or [""] * len(truth),
            **dict(zip(BOX_FIELDS, truth.T, strict=True)),
        },
    )
    labels, unknown = np.zeros(len(boxes), np.int64) + labels, np.full((len(boxes), 3), np.nan)
    detections = Detections(boxes, scores.astype(float), labels, found, own_vehicles(boxes), unknown)
    return Scorer(recording, settings=ScoreSettings(**settings)).report(detections)


def test_average_precision_by_hand():
    # Precision at the hits is 1, 2/4 and 3/5; the envelope lifts the second to 3/5.
    assert average_precision(np.array([1, 0, 0, 1, 1, 0], bool), 4) == pytest.approx((1 + 0.6 + 0.6) / 4)


def test_the_two_orders_by_hand():
    frames = [(cars((50, 0)), [0.1], cars()), (cars((10, 0)), [0.9], cars((10, 0)))]
    assert (score(frames)["ap50"], score(frames, order="frame")["ap50"]) == (1, 0.5)


@pytest.mark.parametrize("order", ["global", "frame"])
def test_ap_agrees_with_the_oracle(order):
    random, frames = np.random.default_rng(0), []
    for count in (12, 0, 20, 7):
        truth = cars(*random.uniform(-12, 12, (count, 3)))
        boxes = np.vstack((truth, truth[:4], cars((3, 3))))
        frames.append(
            (
                boxes + random.normal(0, (0.4, 0.4, 0, 0.2, 0.1, 0, 0.1), boxes.shape),
                random.random(len(boxes)),
                truth,
            )
        )
    result = score(frames, order=order)
    for name, threshold in THRESHOLDS.items():
        assert 0 < result[name] == pytest.approx(oracle.average_precision(frames, threshold, order))


def test_an_overlap_equal_to_the_threshold_matches():
    assert score([(cars((10 + 4 / 3, 0)), [1], cars((10, 0)))])["ap50"] == 1


def test_truth_is_moved_into_the_ego_frame():
    assert (
        score([(cars((10, 0)), [1], cars((100, 60, math.pi / 2)))], pose=(100, 50, math.pi / 2))["ap70"] == 1
    )


def test_a_box_in_the_air_matches_only_on_the_ground_plane():
    frames = [(cars((10, 0)) + np.array((0, 0, 50, 0, 0, 0, 0)), [1], cars((10, 0)))]
    assert (score(frames)["ap50"], score(frames, iou="3d")["ap50"]) == (1, 0)


def test_nothing_to_find_or_nothing_found():
    assert math.isnan(score([(cars((10, 0)), [1], cars())])["ap50"])
    assert score([(cars(), [], cars((10, 0)))])["ap50"] == 0


def test_a_window_crops_both_boxes_and_truth():
    frames = [(cars((10, 0), (80, 0)), [0.5, 0.9], cars((10, 0), (-80, 0)))]
    assert (score(frames)["ap50"], score(frames, window=(-50, 50, -9, 9))["ap50"]) == (0.25, 1)
    with pytest.raises(ValueError, match="minimum"):
        ScoreSettings(window=(50, -50, -9, 9))


def test_by_class_by_distance_and_without_the_ego():
    truth = cars((29.9, 0), (40, 0), (0, 0))
    result = score([(cars((30.1, 0), (40, 0)), [0.9, 0.8], truth)], np.array([1, 1]), ["car", "Bus", "car"])
    assert result["ap50"] == pytest.approx(1 / 3)
    assert result["without_ego"]["ap50"] == 0.5
    assert {name: row["ap50"] for name, row in result["by_class"].items()} == {"car": 0.5, "Bus": 0}
    assert [row["ap50"] for row in result["by_distance"].values()][:2] == [0.5, 0]


def test_labels_that_share_nothing_with_the_truths_are_named():
    with pytest.raises(InputError, match=r"truth's labels \('car'\)"):
        score([(cars((10, 0)), [1], cars((10, 0)))], 64, ["car"])


def test_a_sequence_that_was_never_labelled_is_left_out_and_named():
    box = dict(zip(BOX_FIELDS, cars((10, 0)).T, strict=True))
    keys = {"sequence": ["a", "b"], "frame": [0, 0], "agent": ["ego"] * 2}
    recording = recording_from_columns(
        keys | dict.fromkeys(("time", "x", "y", "yaw"), (0.0, 0.0)),
        keys | {name: values.repeat(2) for name, values in box.items()} | {"score": [0.9, 0.5]},
        {"sequence": ["b"], "frame": [0], **box},
    )
    pipeline = Pipeline()
    result = Scorer(recording).report(
        FusedTable.collect(pipeline.replay(pipeline.prepare(recording))).detections()
    )
    assert (result["ap50"], result["frames"], result["unlabelled_sequences"]) == (1, 1, ["a"])
    assert observe(recording, "ego").hits.tolist() == [True]


def test_calibration_error_by_hand():
    # Fifteen bins of two, each with one hit; the box below 0.1 does not count.
    scores, hits = np.array([0.8] * 30 + [0.05]), np.array([True, False] * 15 + [True])
    assert calibration_error(scores, hits) == pytest.approx(0.3)


def test_honest_ellipses_hold_95_percent():
    errors = np.random.default_rng(0).multivariate_normal((0, 0), [[2, 1], [1, 1]], 20_000)
    assert ellipse_coverage(errors, 2, 1, 1) == pytest.approx(0.95, abs=0.005)
