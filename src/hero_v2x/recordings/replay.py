"""Playing a recording through senders, the wire and a `Fuser`, in order of arrival."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from hero_v2x.arrays import groups_of
from hero_v2x.errors import InputError
from hero_v2x.fusion.calibration import Calibration
from hero_v2x.fusion.fuser import Fuser
from hero_v2x.fusion.inbox import TIME_TOLERANCE, OnReject
from hero_v2x.fusion.objects import FusedObjects
from hero_v2x.fusion.settings import FusionSettings
from hero_v2x.geometry.poses import Pose
from hero_v2x.messages.detector_model import BUILT_IN
from hero_v2x.messages.message import Message
from hero_v2x.messages.sender import Sender, SenderSettings, rank
from hero_v2x.recordings.recording import Recording


@dataclass
class Traffic:
    """What went over the air in a replay."""

    messages: int = 0
    bytes: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    """Proposals that senders did not send, by cause."""
    rejected: Counter[str] = field(default_factory=Counter)
    """Messages that the ego did not use, by cause."""
    unheard: Counter[str] = field(default_factory=Counter)
    """For each agent, the sequences in which none of its messages had arrived by the ego's last frame."""

    @property
    def bytes_per_message(self) -> float:
        """NaN if nothing was sent over the wire."""
        return self.bytes / self.messages if self.bytes else float("nan")


@dataclass(frozen=True)
class Pipeline:
    """Everything that decides what a recording's fusion gives."""

    fusion: FusionSettings = field(default_factory=FusionSettings)
    sender: SenderSettings = field(default_factory=SenderSettings)
    calibration: Calibration | None = None
    ego: str = "ego"
    wire: bool = True
    """Whether collaborators' messages pass through the wire format. Those of the baselines never do."""

    @property
    def uses_wire(self) -> bool:
        """Whether `wire` holds for this method."""
        return self.wire and not self.fusion.is_baseline

    def describe(self) -> dict[str, Any]:
        """The options, to store with a result. The calibration is named by its digest."""
        return {
            "fusion": self.fusion.model_dump() | self.fusion.steps._asdict(),
            "sender": self.sender.model_dump(),
            "calibration": self.calibration and self.calibration.describe(),
            "ego": self.ego,
            "wire": self.uses_wire,
        }

    def prepare(self, recording: Recording) -> Recording:
        """The recording with its boxes as senders have them: with evidence, after local NMS, best first."""
        if self.fusion.is_baseline:
            return replace(recording, detections=BUILT_IN.complete(recording.detections))
        proposals = recording.detections.copy()
        detectors = recording.frames["detector"][groups_of(recording.offsets)]
        for code, name in enumerate(recording.detectors):
            own = proposals[detectors == code]
            models = self.calibration.detectors if self.calibration else {name: BUILT_IN}
            if name not in models and (np.isnan(own["alpha_pos"]) | np.isnan(own["var_x"])).any():
                raise InputError(
                    f"the calibration has no detector {name!r}, which {recording.source} uses;"
                    f" it is for {', '.join(map(repr, models)) or 'none'}"
                )
            proposals[detectors == code] = models.get(name, BUILT_IN).complete(own)
        order, offsets = rank(proposals, recording.offsets, self.sender.local_nms_iou)
        return replace(recording, detections=proposals.take(order), offsets=offsets)

    def prepare_message(self, message: Message) -> Message:
        """What reading and `prepare` make of one complete message of a recording, for those who fuse it live."""
        proposals = message.proposals
        # Reading sorts boxes by place, and that order settles ties.
        proposals = proposals.take(np.lexsort((proposals["y"], proposals["x"])))
        if not self.fusion.is_baseline:
            order, _ = rank(proposals, np.array([0, len(proposals)]), self.sender.local_nms_iou)
            proposals = proposals.take(order)
        return replace(message, proposals=proposals)

    def fuser(self, on_reject: OnReject | None = None) -> Fuser:
        """A new `Fuser`, for one sequence."""
        return Fuser(self.fusion, self.calibration.receiver if self.calibration else None, on_reject)

    def replay(
        self,
        prepared: Recording,
        traffic: Traffic | None = None,
        read: Callable[[int], Message] | None = None,
    ) -> Iterator[FusedObjects]:
        """One output for each of `prepared.ego_rows`, fused from what had arrived by that row's arrival.

        `read` gives the message of a row, if the boxes are not in `prepared`.
        """
        read = read or partial(message_at, prepared)
        traffic = Traffic() if traffic is None else traffic
        frames, ego_rows = prepared.frames, prepared.ego_rows(self.ego)
        wire, sender = self.uses_wire, Sender(0, settings=self.sender)
        bounds = np.searchsorted(frames["sequence"], np.arange(len(prepared.sequences) + 1))
        for start, end in pairwise(bounds.tolist()):
            own = ego_rows[np.searchsorted(ego_rows, start) : np.searchsorted(ego_rows, end)]
            others = np.setdiff1d(np.arange(start, end), own)
            others = others[frames["arrival"][others].argsort(kind="stable")]
            # Frames are fused in time order, so none may hear more than a later one that arrived sooner.
            deadlines = np.minimum.accumulate(frames["arrival"][own][::-1])[::-1] + TIME_TOLERANCE
            arrived = np.searchsorted(frames["arrival"][others], deadlines, "right")
            fuser, heard = self.fuser(), 0
            for row, due in zip(own.tolist(), arrived.tolist(), strict=True):
                for other in others[heard:due].tolist():
                    message = read(other)
                    traffic.messages += 1
                    if wire:
                        data = sender.encode(message)
                        traffic.bytes += len(data)
                    fuser.receive(data if wire else message)
                heard = due
                yield fuser.fuse(read(row))
            traffic.rejected += fuser.rejected
            silent = np.setdiff1d(frames["agent"][others], frames["agent"][others[:heard]])
            traffic.unheard.update(prepared.agents[agent] for agent in silent)
        traffic.left_out += Counter(
            {"over budget": sender.over_budget, "beyond the wire's range": sender.out_of_range}
        )


def message_at(recording: Recording, row: int) -> Message:
    """Row `row` of `frames` as a message. An agent's station is its place among the sorted names."""
    x, y, z, roll, pitch, yaw, time, _, xy_std, yaw_std, *_, station, _ = recording.frames[row].item()
    proposals = recording.detections[recording.offsets[row] : recording.offsets[row + 1]]
    return Message(station, time, Pose(x, y, z, roll, pitch, yaw), proposals, xy_std, yaw_std)
