"""The sender's side: a detector's output becomes a message, and then bytes within a budget."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from hero_v2x.arrays import Ints, Records, boxes_of
from hero_v2x.errors import MessageError
from hero_v2x.geometry.overlap import NMS_IOU, nms
from hero_v2x.geometry.poses import Pose
from hero_v2x.messages.detector_model import BUILT_IN, DetectorModel
from hero_v2x.messages.evidence import joint_score
from hero_v2x.messages.message import MAX_BOXES, Message
from hero_v2x.messages.proposals import make_proposals
from hero_v2x.messages.wire import OVERHEAD_BYTES, PROPOSAL_BYTES, encode, fits_wire
from hero_v2x.stored import Stored


class SenderSettings(Stored):
    """What a sender shares. By default that is every object it detects, up to the limit of receivers."""

    local_nms_iou: Annotated[float, Field(ge=0, le=1)] = NMS_IOU
    """Of one agent's boxes that overlap above this, only the best is kept."""
    top_k: Annotated[int, Field(ge=0, le=MAX_BOXES)] = MAX_BOXES
    """The most proposals in a message."""
    max_bytes: Annotated[int, Field(ge=OVERHEAD_BYTES)] | None = None
    """The most bytes in a message; 1400 fits one radio frame."""

    @property
    def capacity(self) -> int:
        """The number of proposals that both limits allow."""
        if self.max_bytes is None:
            return self.top_k
        return min(self.top_k, (self.max_bytes - OVERHEAD_BYTES) // PROPOSAL_BYTES)


class Sender:
    """One agent. It fuses its own `message`, and broadcasts `encode` of it."""

    def __init__(
        self, station: int, model: DetectorModel = BUILT_IN, settings: SenderSettings | None = None
    ) -> None:
        self.station = station
        self.model = model
        self.settings = settings or SenderSettings()
        self.over_budget = 0
        """Proposals left out so far by `top_k` or `max_bytes`."""
        self.out_of_range = 0
        """Proposals left out so far because the wire cannot carry them."""

    def message(
        self,
        time: float,
        pose: Pose,
        boxes: ArrayLike,
        scores: ArrayLike = math.nan,
        *,
        xy_std: float = math.nan,
        yaw_std: float = math.nan,
        **columns: ArrayLike,
    ) -> Message:
        """A checked message from boxes (n, 7) and their scores, or their evidence.

        `columns` are other `PROPOSAL` fields, such as `label`, `vx`, `vy`, `alpha_pos` or `var_x`.
        """
        with np.errstate(all="ignore"):  # `check` names a bad value better than a warning does
            proposals = self.model.complete(make_proposals(boxes, **{"score": scores} | columns))
        Message(self.station, time, pose, proposals, xy_std, yaw_std).check()
        order, _ = rank(proposals, np.array([0, len(proposals)]), self.settings.local_nms_iou)
        return Message(self.station, time, pose, proposals.take(order), xy_std, yaw_std)

    def encode(self, message: Message) -> bytes:
        """The bytes of as many of the best proposals as the budget allows."""
        proposals, capacity = message.proposals, self.settings.capacity
        if len(proposals) <= capacity:
            try:
                return encode(message)
            except MessageError:
                pass
        message.check()
        carried = proposals[fits_wire(proposals)]
        best = carried[
            (-joint_score(carried["alpha_pos"], carried["alpha_neg"])).argsort(kind="stable")[:capacity]
        ]
        self.over_budget += len(carried) - len(best)
        self.out_of_range += len(proposals) - len(carried)
        # Leaving boxes out moves the tile that the rest are sent relative to.
        while not (fits := fits_wire(best)).all():
            self.out_of_range += int((~fits).sum())
            best = best[fits]
        return encode(replace(message, proposals=best))


def rank(proposals: Records, offsets: Ints, nms_iou: float) -> tuple[Ints, Ints]:
    """Each message's proposals that survive local NMS, by falling s = (1 - u) p, and the new offsets."""
    # p saturates for the best boxes, and then the detector's own score settles it.
    scores = joint_score(proposals["alpha_pos"], proposals["alpha_neg"]) + 1e-9 * proposals["score"]
    boxes, labels = boxes_of(proposals), proposals["label"]
    kept = [a + nms(boxes[a:b], scores[a:b], labels[a:b], nms_iou) for a, b in pairwise(offsets.tolist())]
    return np.concatenate([offsets[:0], *kept]), np.cumsum([0, *map(len, kept)])
