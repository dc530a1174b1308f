"""Saving what a node gives its `Fuser`, without ever making the cycle wait for the disk."""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hero_v2x.arrays import join_records
from hero_v2x.geometry.poses import Pose
from hero_v2x.messages.classes import CLASS_COUNT, CLASSES
from hero_v2x.messages.message import Message
from hero_v2x.messages.proposals import PROPOSAL, PROPOSAL_FLOATS
from hero_v2x.recordings.parts import PartWriter

MAX_BACKLOG = 100_000
"""Boxes kept while the disk is full or slow, a message counting as ten more: half a minute at 5 x 50."""

# Reading a recording numbers stations and a fleet's own classes in the order of their names, and fusion
# depends on that order. So names are padded, to sort as the numbers do.
LABELS = (*CLASSES, *(f"class-{number:04}" for number in range(len(CLASSES), CLASS_COUNT)))
"""The name of each class number."""


def agent_name(station: int) -> str:
    """A peer's name in a recording."""
    return f"{station:010}"


def is_peer_name(name: str) -> bool:
    """Whether `agent_name` could give this name."""
    return name.isdecimal() and len(name) == len(agent_name(0))


class Entry(NamedTuple):
    """A message, and the rest of its row in `frames`."""

    sequence: str
    frame: int
    agent: str
    detector: str
    arrival: float
    message: Message


class Recorder:
    """Collects entries in the node's thread, and writes them in its own."""

    def __init__(self, path: Path, details: Mapping[str, Any]) -> None:
        self.path = path
        self.details = dict(details)
        """Stored with each part."""
        self.saved = self.lost = 0
        """Messages on disk, and those for which there was no more room in memory either."""
        self.error: OSError | None = None
        """Why the latest write failed. Its messages go with the next."""
        self._backlog: list[Entry] = []
        self._size = 0
        self._labels = pa.array(LABELS)
        self._writer = PartWriter(path)
        self._write([], self.details, False)
        self._thread = ThreadPoolExecutor(1, "recorder")
        self._writing: Future[int] | None = None

    @property
    def waiting(self) -> int:
        """Messages that are only in memory."""
        return len(self._backlog)

    @property
    def is_full(self) -> bool:
        """Whether new messages are being lost."""
        return self._size >= MAX_BACKLOG

    def add(self, entry: Entry) -> None:
        """Keep an entry for the next `flush`."""
        if self.is_full:
            self.lost += 1
        else:
            self._backlog.append(entry)
            self._size += _size(entry)

    def flush(self, *, last: bool = False) -> None:
        """Start writing what has been added, unless a write is still under way."""
        if self._settle() and (self._backlog or last):
            self._writing = self._thread.submit(self._write, self._backlog.copy(), self.details.copy(), last)

    def close(self) -> None:
        """Write the rest, and wait for it. What cannot be written counts as lost."""
        # The last write also merges the small parts, for which a nearly full disk may have no room.
        for last in (False, True):
            wait(filter(None, [self._writing]))
            self.flush(last=last)
        self._thread.shutdown()
        self._settle()
        self.lost, self._backlog = self.lost + len(self._backlog), []

    def _settle(self) -> bool:
        """Take note of how the latest write ended. False if it has not."""
        if self._writing is None:
            return True
        if not self._writing.done():
            return False
        writing, self._writing = self._writing, None
        try:
            count = writing.result()
        except OSError as error:
            self.error = error
        else:
            self._size -= sum(map(_size, self._backlog[:count]))
            del self._backlog[:count]
            self.saved, self.error = self.saved + count, None
        return True

    def _write(self, entries: list[Entry], details: Mapping[str, Any], last: bool) -> int:
        messages = [entry.message for entry in entries]
        keys = {
            "sequence": pa.array([entry.sequence for entry in entries], pa.string()),
            "frame": pa.array([entry.frame for entry in entries], pa.int64()),
            "agent": pa.array([entry.agent for entry in entries], pa.string()),
        }
        names = ("arrival", "time", *Pose._fields, "xy_std", "yaw_std")
        headers = [
            (e.arrival, m.time, *m.pose, m.xy_std, m.yaw_std) for e, m in zip(entries, messages, strict=True)
        ]
        frames = {
            **keys,
            **dict(zip(names, np.array(headers, float).reshape(-1, len(names)).T, strict=True)),
            "detector": pa.array([entry.detector for entry in entries], pa.string()),
        }
        owners = np.repeat(np.arange(len(messages)), np.array([len(m.proposals) for m in messages], int))
        boxes = join_records((message.proposals for message in messages), PROPOSAL)
        detections = {
            **{name: column.take(owners) for name, column in keys.items()},
            **{name: boxes[name] for name in PROPOSAL_FLOATS},
            "label": self._labels.take(boxes["label"].copy()),
        }
        self._writer.append(
            {"frames": pa.table(frames), "detections": pa.table(detections)}, details, last=last
        )
        return len(entries)


def _size(entry: Entry) -> int:
    return 10 + len(entry.message.proposals)
