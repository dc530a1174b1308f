"""The paper's two stages of loss. Each gives named terms, already weighted, whose sum is minimised.

The terms are kept apart because the NIG likelihood can rightly be negative, and hide the others.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hero_v2x.arrays import Floats
from hero_v2x.compiled import kernel
from hero_v2x.detectors.head import BOX_VALUES, Boxes, EvidentialHead
from hero_v2x.detectors.proposals import HIT_IOU, NEAR_IOU
from hero_v2x.detectors.targets import Targets
from hero_v2x.geometry.overlap import iou

# The published PointPillars values, which HEAL's four detectors also use.
_FOCAL_ALPHA, _FOCAL_GAMMA = 0.25, 2.0
_SMOOTH_L1_BETA = 1 / 9
_DIRECTION_WEIGHT = 0.2
# Ours. It keeps the balance with offsets in metres, four times the usual ones in anchor diagonals.
_FOCAL_WEIGHT = 4.0


def warmup_losses(head: EvidentialHead, features: Tensor, targets: Targets) -> dict[str, Tensor]:
    """Stage one: focal loss for objectness, and smooth-L1 for the boxes."""
    logit = head.objectness(features).logit
    present = _spread(targets.core, targets, logit)
    boxes = head.boxes(features, targets.cells, targets.centres)
    double_yaw = 2 * targets.boxes[:, 6]
    residuals = torch.column_stack(
        [
            boxes.gamma[:, :3] - targets.boxes[:, :3],
            # By ratio, so that a bus's uncertain length does not drown out the cars.
            2 * (boxes.gamma[:, 3:6] / targets.boxes[:, 3:6]).log(),
            boxes.axis - torch.stack([double_yaw.cos(), double_yaw.sin()], dim=1),
        ]
    )
    smooth_l1 = functional.smooth_l1_loss(
        residuals, torch.zeros_like(residuals), reduction="none", beta=_SMOOTH_L1_BETA
    )
    return {
        "focal": _FOCAL_WEIGHT * focal(logit, present).sum() / targets.core.sum().clamp_min(1),
        "box": _per_cell(smooth_l1),
        "direction": _direction_loss(boxes, targets),
    }


def evidential_losses(
    head: EvidentialHead,
    features: Tensor,
    targets: Targets,
    kl_weight: float = 0.01,
    nig_weight: float = 0.01,
) -> dict[str, Tensor]:
    """Stage two: Beta-EDL for objectness, and the NIG likelihood for the boxes.

    A cell counts as present only if its own box hits the object: the event that a receiver cares about.
    The NIG learns from boxes that are near their object, weighted by p. Otherwise the wild boxes of
    cells that never fire would widen every interval.
    """
    objectness = head.objectness(features)
    boxes = head.boxes(features, targets.cells, targets.centres)
    pairs = (values.detach().cpu().double().numpy() for values in (boxes.gamma, targets.boxes))
    overlap = torch.from_numpy(_overlaps(*pairs)).to(features.device)
    present = _spread(targets.core & (overlap >= HIT_IOU), targets, objectness.logit)
    alpha_pos, alpha_neg = objectness.alphas()
    # The marginal likelihood of a Beta is p itself. Taken from the logit, it cannot saturate.
    likelihood = functional.binary_cross_entropy_with_logits(
        objectness.logit, present.float(), reduction="sum"
    )
    misleading = kl_from_uniform(torch.where(present, alpha_neg, alpha_pos)).sum()
    cores = targets.core.sum().clamp_min(1)
    error = box_error(boxes.gamma, targets.boxes)
    chance = objectness.logit.detach()[targets.cells].sigmoid() * (overlap >= NEAR_IOU)
    share = chance[:, None] / (BOX_VALUES * chance.sum().clamp_min(1))
    return {
        "beta_nll": likelihood / cores,
        "beta_kl": kl_weight * misleading / cores,
        "nig_nll": (share * nig_nll(error, boxes.nu, boxes.alpha, boxes.beta)).sum(),
        "nig_regulariser": nig_weight * (share * error.abs() * (2 * boxes.nu + boxes.alpha)).sum(),
        "direction": _direction_loss(boxes, targets),
    }


def focal(logit: Tensor, present: Tensor) -> Tensor:
    """-a (1 - q)^gamma log q, where q is the probability given to the true outcome (Lin et al., 2017)."""
    right = torch.where(present, logit, -logit)
    balance = torch.where(present, _FOCAL_ALPHA, 1 - _FOCAL_ALPHA)
    return -balance * (-right).sigmoid().pow(_FOCAL_GAMMA) * functional.logsigmoid(right)


def kl_from_uniform(alpha: Tensor) -> Tensor:
    """KL(Beta(alpha, 1) || Beta(1, 1)): what is left once the true outcome's evidence is removed."""
    return alpha.log() + alpha.reciprocal() - 1


def nig_nll(error: Tensor, nu: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
    """Negative log density of the NIG's predictive Student-t (Amini et al., 2020, equation 8)."""
    spread = 2 * beta * (1 + nu) / nu
    normaliser = alpha.lgamma() - (alpha + 0.5).lgamma() + 0.5 * (math.pi * spread).log()
    return normaliser + (alpha + 0.5) * (error.square() / spread).log1p()


def box_error(predicted: Tensor, labelled: Tensor) -> Tensor:
    """(n, 7) differences. Yaw is wrapped to a quarter turn either way: direction has its own loss."""
    error = predicted - labelled
    return torch.column_stack([error[:, :6], (error[:, 6] + math.pi / 2) % math.pi - math.pi / 2])


def _direction_loss(boxes: Boxes, targets: Targets) -> Tensor:
    return -_DIRECTION_WEIGHT * _per_cell(functional.logsigmoid(boxes.direction_logit(targets.boxes[:, 6])))


def _per_cell(terms: Tensor) -> Tensor:
    """The mean over target cells, which is zero, and still part of the graph, if there are none."""
    return terms.sum() / max(len(terms), 1)


def _spread(flags: Tensor, targets: Targets, like: Tensor) -> Tensor:
    return torch.zeros_like(like, dtype=torch.bool).index_copy_(0, targets.cells, flags)


@kernel
def _overlaps(predicted: Floats, labelled: Floats) -> Floats:
    overlaps = np.empty(len(predicted))
    for row in range(len(predicted)):
        overlaps[row] = iou(predicted, row, labelled, row, False)
    return overlaps
