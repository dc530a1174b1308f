"""How good one detector is alone: its accuracy, and whether its evidence means what it says."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import stats

from hero_v2x.arrays import Bools, Floats
from hero_v2x.detectors.examples import Example
from hero_v2x.detectors.predictor import Predictor
from hero_v2x.detectors.proposals import Detections, claims
from hero_v2x.detectors.readings import Photos
from hero_v2x.evaluation.precision import THRESHOLDS, average_precision
from hero_v2x.evaluation.reliability import calibration_error
from hero_v2x.messages.evidence import predictive_scale

_COVERAGE = 0.95


class Outcome(NamedTuple):
    """One example's detections, beside its labels."""

    found: Detections
    truth: Floats
    counted: Bools
    """The labels that must be found. Finding one of the others is neither right nor wrong."""


def assess(predictor: Predictor, examples: Iterable[Example]) -> dict[str, float]:
    """`summarise` over the detector's window, which for cameras is the circle inside it."""
    reach = -np.array([predictor.grid.x_min, predictor.grid.y_min])
    outcomes = []
    for example in examples:
        radius = reach.max() if isinstance(example.reading, Photos) else np.inf
        found = predictor(example.reading)
        found = found.select(_within(found.boxes, reach, radius))
        outcomes.append(
            Outcome(found, example.boxes, example.counted & _within(example.boxes, reach, radius))
        )
    return summarise(outcomes)


def summarise(outcomes: list[Outcome]) -> dict[str, float]:
    """AP with all detections ranked together by s, and the checks on evidence. NaN where undefined.

    Calibration is of p against a hit at IoU 0.5. The errors are those of every detection that
    matches at IoU 0.3, so that poor boxes are among them.
    """
    founds, truths, counts = zip(*outcomes, strict=True)
    found = Detections.joined(founds)
    truth, counted = np.concatenate(truths), np.concatenate(counts)
    matches = dict(zip(THRESHOLDS, claims(founds, truths, list(THRESHOLDS.values())), strict=True))

    figures = {"samples": len(outcomes), "objects": int(counted.sum()), "detections": len(found.boxes)}
    precisions = {}
    order = (-found.score).argsort(kind="stable")
    for name, claim in matches.items():
        ranked = claim[order]
        # A claim of -1 reads the appended True: a false positive always counts.
        precisions[name] = average_precision(
            ranked[np.append(counted, True)[ranked]] >= 0, figures["objects"]
        )
    matched = matches["ap30"] >= 0
    return {
        **figures,
        **precisions,
        "calibration_error": calibration_error(found.probability, matches["ap50"] >= 0),
        **_check_errors(found.select(matched), truth[matches["ap30"][matched]]),
    }


def _check_errors(found: Detections, truth: Floats) -> dict[str, float]:
    errors = np.abs(found.boxes[:, :2] - truth[:, :2])
    distance, variance = np.hypot(*errors.T), found.variance[:, :2]
    tail = (1 + _COVERAGE) / 2
    scale = predictive_scale(found.nu, found.alpha, found.beta)[:, :2]
    student = errors <= scale * stats.t.ppf(tail, 2 * found.alpha[:, :2])
    # A receiver has only the variance, and so only a Gaussian interval.
    gaussian = errors <= np.sqrt(variance) * stats.norm.ppf(tail)
    return {
        "coverage_x": _mean(student[:, 0]),
        "coverage_y": _mean(student[:, 1]),
        "gaussian_coverage_x": _mean(gaussian[:, 0]),
        "gaussian_coverage_y": _mean(gaussian[:, 1]),
        "variance_rank_correlation": _rank_correlation(variance.sum(axis=1), distance),
        "nu_rank_correlation": _rank_correlation(found.nu.mean(axis=1), distance),
        "mean_error": _mean(distance),
        "right_way_round": _mean(np.cos(found.boxes[:, 6] - truth[:, 6]) > 0),
    }


def _within(boxes: Floats, reach: Floats, radius: float) -> Bools:
    inside: Bools = (np.abs(boxes[:, :2]) <= reach).all(axis=1) & (np.hypot(*boxes[:, :2].T) <= radius)
    return inside


def _mean(values: Floats | Bools) -> float:
    return float(values.mean()) if len(values) else np.nan


def _rank_correlation(a: Floats, b: Floats) -> float:
    return float(stats.spearmanr(a, b).statistic) if len(a) > 1 and np.ptp(a) and np.ptp(b) else np.nan
