import numpy as np
import pytest
import torch

from hero_v2x.datasets.support import count_points
from hero_v2x.detectors.assessment import Outcome, summarise
from hero_v2x.detectors.augmentation import augment
from hero_v2x.detectors.examples import read_example
from hero_v2x.detectors.lift_splat import STRIDE
from hero_v2x.detectors.loading import Batches, Examples, prefetch
from hero_v2x.detectors.presets import preset
from hero_v2x.detectors.proposals import Detections
from hero_v2x.detectors.settings import AugmentationSettings
from hero_v2x.geometry.overlap import iou_matrix

NOTHING = {"mirror": False, "turn": 0, "scale": 0}


@pytest.mark.parametrize("seed", range(4))
def test_augmented_boxes_hold_the_same_points(seed, samples):
    example = read_example(samples[0], preset("lp", "small").detector)
    moved = augment(example, AugmentationSettings(lift=0.5), np.random.default_rng(seed))
    near = np.hypot(*example.boxes[:, :2].T) < 40
    before, after = (count_points(e.reading.points, e.boxes[near], margin=0.0) for e in (example, moved))
    assert before.sum() > 100
    assert np.abs(before - after).max() <= 2  # Rounding, on a surface.
    assert not np.allclose(example.boxes, moved.boxes)


@pytest.mark.parametrize("seed", range(4))
def test_vehicle_patches_lift_onto_vehicles_after_augmentation(seed, samples, tiny):
    example = read_example(samples[0], tiny("ce", image=(48, 160)).detector)
    moved = augment(example, AugmentationSettings(scale=0), np.random.default_rng(seed))
    camera, row, column = moved.depths.on_vehicle.nonzero()
    depth = moved.depths.metres[camera, row, column]
    pixels = np.column_stack([(column + 0.5) * STRIDE * depth, (row + 0.5) * STRIDE * depth, depth, depth**0])
    points = np.einsum("nij,nj->ni", moved.reading.rays[camera], pixels)
    gaps = np.linalg.norm(points[:, None, :2] - moved.boxes[:, :2], axis=2).min(axis=1)
    assert len(gaps) > 5
    assert np.median(gaps) < 2.0
    # Images are flipped exactly when the rays are.
    flipped = not np.array_equal(moved.depths.metres, example.depths.metres)
    np.testing.assert_array_equal(moved.reading.images, example.reading.images[:, :, :: -1 if flipped else 1])
    assert (np.linalg.det(moved.reading.rays[:, :, :3]) > 0).all()


@pytest.mark.parametrize(
    "change",
    [{"mirror": True}, {"turn": 1}, {"scale": 0.1}, {"lift": 1}, {"corrupt": 0.5}, {"crop": (12.8, 12.8)}],
)
def test_every_augmentation_has_an_effect(change, samples):
    example = read_example(samples[0], preset("lp", "small").detector)
    plain, changed = (
        augment(example, AugmentationSettings(**NOTHING | extra), np.random.default_rng(2)).reading.points
        for extra in ({}, change)
    )
    assert not np.array_equal(plain, changed)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_batches_depend_on_neither_workers_nor_the_cache(samples, tiny):
    recipe = tiny("lp")

    def draw(cache_bytes, workers, seed=0):
        examples = Examples(samples, recipe.detector, cache_bytes, workers)
        batches = Batches(examples, np.arange(len(samples)), 2, recipe.training.augmentation, seed)
        return torch.cat([batch.inputs.points for batch in prefetch(batches, range(2, 5), workers)])

    assert torch.equal(draw(0, 0), draw(2e6, 2))
    assert not torch.equal(draw(0, 0), draw(0, 0, seed=1))


def detections(boxes, probability, deviation=0.1):
    p, each = np.asarray(probability), np.ones((len(boxes), 7))
    # With nu = 1 and alpha = 101, the predictive variance is beta / 50.
    return Detections(
        boxes, 100 * p, 100 * (1 - p), each, 101 * each, 50 * each * np.reshape(deviation, (-1, 1)) ** 2
    )


def cars(*xs):
    return np.array([[x, 0, 0, 4, 2, 1.5, 0] for x in xs], float).reshape(-1, 7)


def test_ap_by_hand_with_an_uncounted_object():
    # In order: a hit, a find of the uncounted car, a false alarm, and a hit. One car is missed.
    outcomes = [
        Outcome(detections(cars(0, 10, 50), [0.9, 0.8, 0.7]), cars(0, 10, 20), np.array([True, False, True])),
        Outcome(detections(cars(0), [0.6]), cars(0), np.array([True])),
        Outcome(Detections.none(), cars(), np.zeros(0, bool)),
    ]
    figures = summarise(outcomes)
    assert figures["objects"] == 3
    assert figures["ap50"] == pytest.approx((1 + 2 / 3) / 3)


def test_honest_evidence_passes_the_checks_and_overconfidence_fails():
    rng = np.random.default_rng(0)
    truth, deviation = cars(*range(0, 20_000, 10)), rng.uniform(0.01, 0.15, 2000)
    boxes = truth.copy()
    boxes[:, :2] += rng.normal(0, deviation[:, None], (2000, 2))
    boxes[rng.random(2000) < 0.2, 1] += 30
    assert iou_matrix(boxes[:50], truth[:50]).max(axis=1).min() == 0
    honest, bold = (
        summarise([Outcome(detections(boxes, [p] * 2000, spread), truth, np.ones(2000, bool))])
        for p, spread in ((0.8, deviation), (0.99, deviation / 2))
    )
    assert honest["calibration_error"] < 0.05 < bold["calibration_error"]
    for name in ("coverage_x", "coverage_y", "gaussian_coverage_x"):
        assert honest[name] == pytest.approx(0.95, abs=0.02)
        assert bold[name] == pytest.approx(0.67, abs=0.04)
    assert honest["variance_rank_correlation"] > 0.6


def test_nothing_to_score_is_undefined_and_not_an_error():
    figures = summarise([Outcome(Detections.none(), cars(), np.zeros(0, bool))])
    assert np.isnan([figures["ap50"], figures["coverage_x"], figures["nu_rank_correlation"]]).all()
