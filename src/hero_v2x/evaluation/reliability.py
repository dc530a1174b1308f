"""Whether confidences and covariances mean what they say."""

import numpy as np

from hero_v2x.arrays import Bools, Floats
from hero_v2x.geometry.covariance import mahalanobis

ECE_BINS = 15
ECE_MIN_SCORE = 0.1
CHI2_95 = 5.991464547107979
"""The squared Mahalanobis distance that holds 95% of a Gaussian in the plane: -2 ln 0.05."""


def calibration_error(scores: Floats, hits: Bools) -> float:
    """Expected calibration error, in 15 equal-count bins, over scores of at least 0.1. NaN with none."""
    counted = scores >= ECE_MIN_SCORE
    if not counted.any():
        return float("nan")
    gaps = (scores - hits)[counted][scores[counted].argsort(kind="stable")]
    return float(sum(abs(part.sum()) for part in np.array_split(gaps, ECE_BINS)) / len(gaps))


def ellipse_coverage(errors: Floats, var_x: Floats, var_y: Floats, cov_xy: Floats) -> float:
    """The share of errors (n, 2) inside their 95% ellipses. NaN with none."""
    if not len(errors):
        return float("nan")
    return float(np.mean(squared_distances(errors, var_x, var_y, cov_xy) <= CHI2_95))


def squared_distances(errors: Floats, var_x: Floats, var_y: Floats, cov_xy: Floats) -> Floats:
    """The squared Mahalanobis length of each error (n, 2)."""
    return mahalanobis(errors[:, 0], errors[:, 1], var_x, var_y, cov_xy)
