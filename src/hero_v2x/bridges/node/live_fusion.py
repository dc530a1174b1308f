"""Fusion as messages come, such that `Pipeline.replay` of what is saved gives the same objects, bit for bit."""

import time
from dataclasses import replace
from typing import NamedTuple

from hero_v2x.bridges.node.recorder import Entry, Recorder, agent_name
from hero_v2x.errors import MessageError
from hero_v2x.fusion.inbox import TIME_TOLERANCE, OnReject
from hero_v2x.fusion.objects import FusedObjects
from hero_v2x.messages.classes import CLASSES, FIRST_CUSTOM
from hero_v2x.messages.message import Message
from hero_v2x.messages.sender import Sender
from hero_v2x.recordings.replay import Pipeline

MAX_STEP_BACK = 0.25
"""Seconds. An own frame that is older than the last by more than this is not late: its clock was set back."""


class Output(NamedTuple):
    """One own frame, and its objects."""

    sequence: str
    frame: int
    own: Message
    objects: FusedObjects


class LiveFusion:
    """A `Fuser` for each sequence. Whatever it is given is saved, even if it then refuses that."""

    def __init__(
        self, pipeline: Pipeline, recorder: Recorder | None = None, on_reject: OnReject | None = None
    ) -> None:
        self._pipeline, self._recorder, self._on_reject = pipeline, recorder, on_reject
        self._sender = Sender(0)
        self._sequences = 0
        self._arrival = 0.0
        self.restart()

    def restart(self) -> None:
        """Forget everything, and start the next sequence."""
        self.sequence = f"{self._sequences:06}"
        self.latest: Output | None = None
        self._sequences += 1
        self._heard = 0
        self._fuser = self._pipeline.fuser(self._on_reject)
        # Arrivals are Unix times that do not follow the clock when it is set.
        self._epoch = time.time() - time.monotonic()

    def is_set_back(self, own: Message) -> bool:
        """Whether this own frame needs a `restart` first."""
        return self.latest is not None and own.time < self.latest.own.time - MAX_STEP_BACK

    def hear(self, message: Message) -> None:
        """Take a peer's checked message."""
        message = self._enter(message, self._heard, agent_name(message.station), "peer")
        self._heard += 1
        self._fuser.receive(self._sender.encode(message) if self._pipeline.uses_wire else message)

    def fuse(self, own: Message) -> Output:
        """Fuse a checked own frame. One that is not later than the last raises `MessageError`."""
        if self.latest and own.time <= self.latest.own.time:
            raise MessageError(f"time is {own.time}, and must be later than the last, {self.latest.own.time}")
        frame = self.latest.frame + 1 if self.latest else 0
        own = self._enter(own, frame, self._pipeline.ego, self._pipeline.ego)
        self.latest = Output(self.sequence, frame, own, self._fuser.fuse(own))
        return self.latest

    def _enter(self, message: Message, frame: int, agent: str, detector: str) -> Message:
        labels = message.proposals["label"]
        # Classes that a later release may name are unknown here, and a recording has no room for them.
        if len(labels) and labels.max() >= len(CLASSES):
            message = replace(message, proposals=message.proposals.copy())
            message.proposals["label"][(labels >= len(CLASSES)) & (labels < FIRST_CUSTOM)] = 0
        if self._recorder:
            # Replay takes arrivals within the tolerance as simultaneous, so the order here needs more room.
            self._arrival = max(self._epoch + time.monotonic(), self._arrival + 4 * TIME_TOLERANCE)
            self._recorder.add(Entry(self.sequence, frame, agent, detector, self._arrival, message))
        return self._pipeline.prepare_message(message)
