"""Matching detections to truth, and average precision, over flat arrays."""

import numpy as np

from hero_v2x.arrays import Bools, Floats, Ints
from hero_v2x.compiled import kernel
from hero_v2x.geometry.overlap import iou, same_class

THRESHOLDS = {"ap30": 0.3, "ap50": 0.5, "ap70": 0.7}
RECALLS = (np.arange(400) + 0.5) / 400
"""Where precision-recall curves are sampled: the middles of equal steps, so that a curve's mean is its AP."""

# An overlap equal to the threshold is a match, and must not be lost to rounding.
_ROUNDING = 1e-9


@kernel
def match(
    boxes: Floats,
    labels: Ints,
    offsets: Ints,
    truth: Floats,
    truth_labels: Ints,
    truth_offsets: Ints,
    thresholds: Floats,
    three_d: bool,
) -> Ints:
    """The row of `truth` that each box claims at each threshold, or -1: (thresholds, boxes).

    Frame f has `boxes[offsets[f]:offsets[f + 1]]`, which must be in falling score order. Each takes the
    unclaimed truth of its class that it overlaps most, if that reaches the threshold.
    """
    claims = np.full((len(thresholds), len(boxes)), -1)
    claimed = np.zeros((len(thresholds), len(truth)), np.bool_)
    best = np.empty(len(thresholds))
    for frame in range(len(offsets) - 1):
        for i in range(offsets[frame], offsets[frame + 1]):
            best[:] = 0.0
            for j in range(truth_offsets[frame], truth_offsets[frame + 1]):
                overlap = iou(boxes, i, truth, j, three_d)
                if overlap > 0 and same_class(labels[i], truth_labels[j]):
                    for t in range(len(thresholds)):
                        if overlap >= thresholds[t] - _ROUNDING and overlap > best[t] and not claimed[t, j]:
                            best[t], claims[t, i] = overlap, j
            for t in range(len(thresholds)):
                if claims[t, i] >= 0:
                    claimed[t, claims[t, i]] = True
    return claims


def average_precision(hits: Bools, truth_count: int) -> float:
    """Area under the precision envelope (VOC 2010), for detections in ranking order. NaN with no truth."""
    if truth_count == 0:
        return float("nan")
    return float(_envelope(hits)[::-1].sum() / truth_count)


def precision_envelope(hits: Bools, truth_count: int) -> Floats:
    """The best precision at each of `RECALLS` or beyond: 0 where that recall is never reached."""
    if truth_count == 0:
        return np.full(len(RECALLS), np.nan)
    envelope = np.append(_envelope(hits), 0.0)
    return envelope.take((RECALLS * truth_count).astype(np.int64), mode="clip")


def _envelope(hits: Bools) -> Floats:
    ranks = np.flatnonzero(hits) + 1
    precision = np.arange(1, len(ranks) + 1) / ranks
    return np.maximum.accumulate(precision[::-1])[::-1]
