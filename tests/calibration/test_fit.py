import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hero_v2x import Calibration, InputError
from hero_v2x.calibration import receiver
from hero_v2x.calibration.detectors import assess, observe
from hero_v2x.calibration.fit import calibrate
from hero_v2x.calibration.training import bernoulli, fit_network, gaussian_spread, pseudo_huber
from hero_v2x.fusion.receiver_model import shipped
from hero_v2x.messages.detector_model import BUILT_IN
from hero_v2x.messages.network import sigmoid
from hero_v2x.recordings.synthetic import synthetic_recording


def timid(recording):
    """A detector whose scores are far too low, and whose boxes are a tenth too short."""
    detections = recording.detections.copy()
    detections["score"] *= 0.5
    detections["length"] *= 0.9
    return replace(recording, detections=detections)


@pytest.fixture(scope="module")
def fitted():
    return calibrate(timid(synthetic_recording(120)))


@pytest.mark.parametrize("loss", [bernoulli, pseudo_huber, gaussian_spread])
def test_each_loss_has_its_derivative(loss):
    outputs, targets = np.random.default_rng(0).uniform((-2, 0), (2, 1), (50, 2)).T
    slope = (loss(outputs + 1e-6, targets)[0] - loss(outputs - 1e-6, targets)[0]) / 2e-6
    np.testing.assert_allclose(loss(outputs, targets)[1], slope, atol=1e-6)


def test_a_network_recovers_a_curved_probability_despite_a_constant_input():
    random = np.random.default_rng(0)
    x = np.column_stack((random.uniform(100, 200, 20_000), np.full(20_000, 0.1)))
    truth = sigmoid(2 - ((x[:, :1] - 150) / 25) ** 2)
    network = fit_network(
        ("a", "b"), x, 1.0 * (random.random((20_000, 1)) < truth), bernoulli, units=4, penalty=1
    )
    assert np.abs(sigmoid(network(x)) - truth).mean() < 0.015


def test_the_fit_carries_over_to_another_scene(fitted):
    calibration, report = fitted
    outcomes = observe(timid(synthetic_recording(120, seed=1)), "ego")
    result = assess(outcomes, calibration.detectors["ego"])
    assert result["calibration_error_before"] > 0.4
    assert result["calibration_error_after"] < 0.03
    assert 0.92 < result["coverage"] < 0.98
    lengths = calibration.detectors["ego"].complete(outcomes.proposals)["length"]
    assert np.nanmean(lengths / outcomes.targets[:, 3]) == pytest.approx(1, abs=0.02)
    assert report["fused"]["calibration_error_after"] < report["fused"]["calibration_error_before"]


def test_a_detector_that_gives_every_box_one_size_is_calibrated_as_well():
    recording = synthetic_recording(60)
    recording.detections["height"], recording.detections["length"] = 1.6, 4.5
    fused = calibrate(recording)[1]["fused"]
    assert fused["ap50_after"] > fused["ap50_before"] - 0.01 > 0.85


def test_the_file_survives_and_may_be_saved_by_windows(fitted, tmp_path):
    path = tmp_path / "calibration.json"
    fitted[0].save(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert Calibration.load(path).model_dump() == fitted[0].model_dump()


def test_a_file_of_version_1_gives_what_it_always_did():
    calibration = Calibration.load(Path(__file__).with_name("version-1.json"))
    assert calibration.detectors["lidar"].existence(
        np.array([[1.0, 3, 1.5, 0.7, 0.5, 1, 0]])
    ) == pytest.approx(2.6)
    assert calibration.receiver.misalignment == 0.25


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:200], "Invalid JSON"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "format version 2"),
        (lambda text: text.replace("logit_score", "other"), "detectors.car-1.existence: needs 1 output"),
        (lambda text: json.dumps(json.loads(text) | {"extra": 1}), "extra: Extra inputs"),
        (lambda text: text.replace('"misalignment": ', '"misalignment": -'), "receiver.misalignment"),
    ],
)
def test_a_bad_file_is_named(fitted, tmp_path, change, cause):
    path = tmp_path / "calibration.json"
    fitted[0].save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=rf"calibration\.json.*{cause}"):
        Calibration.load(path)


def test_too_little_data_keeps_the_defaults_and_says_so():
    calibration, report = calibrate(synthetic_recording(1))
    assert calibration.detectors["ego"] is BUILT_IN
    assert calibration.receiver.confidence is shipped().confidence
    assert not report["fused"]["fitted"]
    assert not report["detectors"]["ego"]["fitted"]


def test_no_truth_is_an_error():
    with pytest.raises(InputError, match="no truth"):
        calibrate(replace(synthetic_recording(1), truth=None))


def test_a_long_recording_is_sampled_in_stretches_from_end_to_end(monkeypatch):
    recording = synthetic_recording(100)
    assert receiver.excerpt(recording, "ego") is recording
    monkeypatch.setattr(receiver, "_MOST_FRAMES", 30)
    monkeypatch.setattr(receiver, "_STRETCH", 1.0)
    frames = receiver.excerpt(recording, "ego").frames
    assert np.bincount(frames["agent"]).tolist() == [30, 30, 30]
    assert np.unique(frames["frame"] // 10).tolist() == [0, 4, 9]
