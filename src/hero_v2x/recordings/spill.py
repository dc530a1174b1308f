"""A recording whose boxes wait in a scratch file, so that memory does not grow with them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import IO

import numpy as np

from hero_v2x.arrays import Ints, Records, as_matrix
from hero_v2x.messages.message import Message
from hero_v2x.messages.proposals import PROPOSAL
from hero_v2x.recordings.detections_table import BoxReader, with_boxes
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import message_at
from hero_v2x.recordings.table import Table

_STRETCH = 128  # messages
_WIDTH = PROPOSAL.itemsize // 8 + 1


class SpilledRecording:
    """The detections, in whatever order they come, are dealt into stretches of messages that arrive together."""

    def __init__(self, messages: Recording, detections: Iterable[Table], scratch: IO[bytes]) -> None:
        frames, reader = messages.frames, BoxReader(messages)
        self._scratch = scratch
        self._by_arrival = np.lexsort((frames["arrival"], frames["sequence"]))
        self._places: Ints = self._by_arrival.argsort()
        pieces = np.vstack([self._spill(*reader.read(batch)) for batch in detections])
        self._pieces = pieces[pieces[:, 0].argsort(kind="stable")]
        self._firsts = np.searchsorted(self._pieces[:, 0], np.arange(len(frames) // _STRETCH + 2))
        self._classes, labels = reader.classes()
        self.messages = replace(messages, labels=labels)
        """The recording without its boxes."""

    def reader(self, prepare: Callable[[Recording], Recording]) -> Callable[[int], Message]:
        """What takes the place of `message_at` on the prepared recording. It is quick in order of arrival."""

        @lru_cache(maxsize=4)
        def prepared(stretch: int) -> Recording:
            return prepare(self._load(stretch))

        def read(row: int) -> Message:
            stretch, place = divmod(int(self._places[row]), _STRETCH)
            return message_at(prepared(stretch), place)

        return read

    def _spill(self, proposals: Records, owners: Ints) -> Ints:
        """Append one batch. Returns the stretch, first byte and number of rows of each of its pieces."""
        places = self._places[owners]
        order = places.argsort(kind="stable")
        stretches, firsts, counts = np.unique(
            places[order] // _STRETCH, return_index=True, return_counts=True
        )
        pieces = np.column_stack((stretches, self._scratch.tell() + 8 * _WIDTH * firsts, counts))
        self._scratch.write(np.column_stack((as_matrix(proposals), places % _STRETCH))[order].tobytes())
        return pieces

    def _load(self, stretch: int) -> Recording:
        data = bytearray()
        for _, start, count in self._pieces[self._firsts[stretch] : self._firsts[stretch + 1]].tolist():
            self._scratch.seek(start)
            data += self._scratch.read(8 * _WIDTH * count)
        rows = np.frombuffer(data).reshape(-1, _WIDTH)
        frames = self.messages.frames.take(self._by_arrival[stretch * _STRETCH :][:_STRETCH])
        proposals = rows[:, :-1].copy().view(PROPOSAL)[:, 0]
        return with_boxes(
            replace(self.messages, frames=frames), proposals, rows[:, -1].astype(int), self._classes
        )
