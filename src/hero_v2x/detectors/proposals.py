"""From the head's outputs to the boxes that an agent would send."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hero_v2x.arrays import BOX_FIELDS, Bools, Floats, Ints
from hero_v2x.compiled import kernel
from hero_v2x.detectors.grid import Grid
from hero_v2x.detectors.head import BOX_VALUES, EvidentialHead, Objectness
from hero_v2x.detectors.settings import MIN_PROBABILITY
from hero_v2x.detectors.targets import cell_centres
from hero_v2x.evaluation.precision import match
from hero_v2x.geometry.overlap import iou, nms
from hero_v2x.messages import evidence

HIT_IOU = 0.5
"""After stage two, p is the probability that a proposal overlaps an object by this much."""
NEAR_IOU = 0.3
"""Boxes that overlap by this much describe one object, however poorly. It is AP's loosest match."""

# Centre and size. Yaw has a seam, and stays the survivor's.
_VOTED = 6


class Detections(NamedTuple):
    """One example's boxes in its agent's frame, best first, with all that the head knows of them."""

    boxes: Floats
    """(n, 7), the NIG's gamma."""
    alpha_pos: Floats
    """(n,), as is `alpha_neg`."""
    alpha_neg: Floats
    nu: Floats
    """(n, 7), as are `alpha` and `beta`."""
    alpha: Floats
    beta: Floats

    @classmethod
    def from_table(cls, table: Floats) -> "Detections":
        """From (n, 30): the fields side by side."""
        nu, alpha, beta = np.split(table[:, BOX_VALUES + 2 :], 3, axis=1)
        boxes = np.ascontiguousarray(table[:, :BOX_VALUES])
        return cls(boxes, table[:, BOX_VALUES], table[:, BOX_VALUES + 1], nu, alpha, beta)

    @classmethod
    def none(cls) -> "Detections":
        return cls.from_table(np.empty((0, 4 * BOX_VALUES + 2)))

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, rows: Bools | Ints) -> "Detections":
        return Detections(*(values[rows] for values in self))

    @property
    def probability(self) -> Floats:
        return evidence.probability(self.alpha_pos, self.alpha_neg)

    @property
    def score(self) -> Floats:
        return evidence.joint_score(self.alpha_pos, self.alpha_neg)

    @property
    def variance(self) -> Floats:
        """(n, 7) predictive variances, in square metres and square radians."""
        return evidence.predictive_variance(self.nu, self.alpha, self.beta)

    def columns(self) -> dict[str, Floats]:
        """As the `detections` table of a recording has them."""
        return {
            **dict(zip(BOX_FIELDS, self.boxes.T, strict=True)),
            "score": self.score,
            "alpha_pos": self.alpha_pos,
            "alpha_neg": self.alpha_neg,
            "nu": self.nu.mean(axis=1),
            "var_x": self.variance[:, 0],
            "var_y": self.variance[:, 1],
        }


@torch.no_grad()
def propose(
    head: EvidentialHead, features: Tensor, grid: Grid, min_probability: float = MIN_PROBABILITY
) -> list[Detections]:
    """For each example of the batch, every likely box that survives NMS ranked by s = (1 - u) p."""
    if features.shape[2:] != (grid.rows, grid.columns):
        raise ValueError(f"features of shape {tuple(features.shape)} do not lie on {grid}")
    objectness = head.objectness(features)
    cells = (objectness.logit.sigmoid() >= min_probability).nonzero()[:, 0]
    alphas = Objectness(objectness.logit[cells], objectness.surplus[cells]).alphas()
    boxes = head.boxes(features, cells, cell_centres(cells, grid))
    columns = [boxes.directed(), *alphas, boxes.nu, boxes.alpha, boxes.beta, cells // grid.size]
    table = torch.column_stack(columns).cpu().numpy().astype(np.float64)
    parts = (table[table[:, -1] == example, :-1] for example in range(len(features)))
    return [suppress(Detections.from_table(part)) for part in parts]


def claims(founds: Sequence[Detections], truths: Sequence[Floats], thresholds: Sequence[float]) -> Ints:
    """(thresholds, detections) the labelled box that each one hits, or -1, with examples laid end to end."""

    def flat(parts: Sequence[Floats]) -> tuple[Floats, Ints, Ints]:
        boxes = np.concatenate(parts)
        return boxes, np.zeros(len(boxes), np.int64), np.cumsum([0, *map(len, parts)])

    return match(*flat([found.boxes for found in founds]), *flat(truths), np.array(thresholds), False)


def suppress(candidates: Detections) -> Detections:
    """NMS, then variance voting (He et al., 2019): a survivor becomes the mean of the boxes about it."""
    kept = nms(candidates.boxes, candidates.score, np.zeros(len(candidates.boxes), np.int64))
    weights = candidates.probability / candidates.variance[:, :2].sum(axis=1)
    return candidates.select(kept)._replace(boxes=_vote(candidates.boxes, weights, kept))


@kernel
def _vote(boxes: Floats, weights: Floats, kept: Ints) -> Floats:
    voted = np.empty((len(kept), BOX_VALUES))
    for row, survivor in enumerate(kept):
        total, pull = 0.0, np.zeros(BOX_VALUES)
        for voter in range(len(boxes)):
            if voter == survivor or iou(boxes, survivor, boxes, voter, False) >= NEAR_IOU:
                total += weights[voter]
                for value in range(_VOTED):
                    pull[value] += weights[voter] * (boxes[voter, value] - boxes[survivor, value])
        for value in range(BOX_VALUES):
            voted[row, value] = boxes[survivor, value] + pull[value] / total
    return voted
