"""Whether confidences and covariances mean what they say."""

import numpy as np

from hero_v2x.arrays import Bools, Floats, Ints
from hero_v2x.geometry.covariance import mahalanobis

ECE_BINS = 15
ECE_MIN_SCORE = 0.1
CHI2_95 = 5.991464547107979
"""The squared Mahalanobis distance that holds 95% of a Gaussian in the plane: -2 ln 0.05."""


def calibration_error(scores: Floats, hits: Bools) -> float:
    """Expected calibration error, in 15 equal-count bins, over scores of at least 0.1. NaN with none."""
    bins = _bins(scores)
    count = sum(map(len, bins))
    return float(sum(abs((scores[rows] - hits[rows]).sum()) for rows in bins) / count) if count else np.nan


def reliability_bins(scores: Floats, hits: Bools) -> tuple[Floats, Floats]:
    """The mean score, and the share of hits, in each bin of `calibration_error`. NaN where one is empty."""
    means = [
        (scores[rows].mean(), hits[rows].mean()) if len(rows) else (np.nan,) * 2 for rows in _bins(scores)
    ]
    confidence, accuracy = np.transpose(means)
    return confidence, accuracy


def _bins(scores: Floats) -> list[Ints]:
    counted = np.flatnonzero(scores >= ECE_MIN_SCORE)
    return np.array_split(counted[scores[counted].argsort(kind="stable")], ECE_BINS)


def ellipse_coverage(errors: Floats, var_x: Floats, var_y: Floats, cov_xy: Floats) -> float:
    """The share of errors (n, 2) inside their 95% ellipses. NaN with none."""
    if not len(errors):
        return float("nan")
    return float(np.mean(squared_distances(errors, var_x, var_y, cov_xy) <= CHI2_95))


def squared_distances(errors: Floats, var_x: Floats, var_y: Floats, cov_xy: Floats) -> Floats:
    """The squared Mahalanobis length of each error (n, 2)."""
    return mahalanobis(errors[:, 0], errors[:, 1], var_x, var_y, cov_xy)
