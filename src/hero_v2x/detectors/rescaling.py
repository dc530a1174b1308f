"""The gain and shift of the head's logit that make p right for the boxes that are sent (Platt, 1999).

Stage two needs them twice. Before it, since a focal loss leaves logits that are far too timid, and
undoing that by gradient steps spoils their order. After it, since its loss is over cells, and
surviving NMS is news about a cell.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from hero_v2x.arrays import Floats
from hero_v2x.detectors.proposals import HIT_IOU, Detections, claims


def fit_rescaling(founds: Sequence[Detections], truths: Sequence[Floats]) -> tuple[float, float]:
    """For `EvidentialHead.rescale`, from each example's proposals and its labelled boxes."""
    found, (claimed,) = Detections.joined(founds), claims(founds, truths, [HIT_IOU])
    logit, sign = np.log(found.alpha_pos / found.alpha_neg), np.where(claimed >= 0, 1, -1)

    def cost(guess: Floats) -> float:
        log_gain, shift = guess
        # A unit Gaussian prior on no change keeps both finite when every box hits, or there are none.
        return float(np.logaddexp(0, -sign * (np.exp(log_gain) * logit + shift)).sum() + guess @ guess / 2)

    log_gain, shift = minimize(cost, np.zeros(2)).x
    return float(np.exp(log_gain)), float(shift)
