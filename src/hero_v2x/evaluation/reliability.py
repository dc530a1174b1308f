"""Whether confidences and covariances mean what they say."""

import numpy as np

from hero_v2x.arrays import Bools, Floats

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
    dx, dy = errors.T
    distance = (var_y * dx**2 - 2 * cov_xy * dx * dy + var_x * dy**2) / (var_x * var_y - cov_xy**2)
    return float(np.mean(distance <= CHI2_95))
