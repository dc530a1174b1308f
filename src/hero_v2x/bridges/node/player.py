"""Playing one agent of a recording in real time."""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hero_v2x.errors import InputError, listed
from hero_v2x.fusion.inbox import MAX_BEHIND
from hero_v2x.messages.message import Message
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline, message_at

# Seconds between two laps, in which receivers forget the first.
_PAUSE = MAX_BEHIND + 0.5


class Player:
    """One agent's messages of one sequence, each due at its `arrival`, and stamped on the computer's clock."""

    def __init__(
        self, recording: Recording, agent: str, sequence: str | None = None, pipeline: Pipeline | None = None
    ) -> None:
        """The default sequence is the recording's first, and so the same for all its agents.

        With a `pipeline`, boxes are as its senders have them; without, as the detector gave them.
        """
        frames, sequences = recording.frames, recording.sequences
        _require(agent, recording.agents, f"{recording.source} has no agent", "--agent")
        sequence = sequences[0] if sequence is None else sequence
        _require(sequence, sequences, f"{recording.source} has no sequence", "--sequence")
        inside, own = (
            frames["sequence"] == sequences.index(sequence),
            frames["agent"] == recording.agents.index(agent),
        )
        present = [sequences[code] for code in np.unique(frames["sequence"][own])]
        _require(sequence, present, f"{agent!r} has no part in sequence", "--sequence")
        self.sequence = sequence
        part = recording.keep_frames(inside & own)
        self._recording = pipeline.prepare(part) if pipeline else part
        self._rows = part.frames["arrival"].argsort(kind="stable")
        self._zero = float(frames["arrival"][inside].min())
        self._period = math.ceil(frames["arrival"][inside].max() - self._zero + _PAUSE)

    def __len__(self) -> int:
        return len(self._rows)

    def schedule(
        self, now: float, start: float | None = None, loop: bool = False
    ) -> Iterator[tuple[float, Message]]:
        """The Unix time at which each message from `now` on is due, and the message.

        Without a `start`, the sequence has been going round since 1970, and is joined for one whole lap. So
        players that are started at different moments, or again, agree on the scene.
        """
        zero = 0.0 if start is None else start
        first = max(math.floor((now - zero) / self._period), 0) if loop or start is None else 0
        laps = itertools.count(first) if loop or start is None else [first]
        arrivals = (self._recording.frames["arrival"][self._rows] - self._zero).tolist()
        coming = (
            (zero + lap * self._period, arrival, row)
            for lap in laps
            for arrival, row in zip(arrivals, self._rows.tolist(), strict=True)
            if zero + lap * self._period + arrival >= now
        )
        for begin, arrival, row in itertools.islice(coming, None if loop else len(self)):
            message = message_at(self._recording, row)
            yield begin + arrival, replace(message, time=begin + (message.time - self._zero))

    def play(self, start: float | None = None, loop: bool = False) -> Iterator[Message]:
        """The messages of `schedule`, each as it falls due."""
        if start is not None and not (math.isfinite(start) and any(self.schedule(time.time(), start, loop))):
            raise InputError(
                f"--start is {start}, so nothing is left to play; the Unix time is {time.time():.0f}"
            )
        for due, message in self.schedule(time.time(), start, loop):
            time.sleep(max(due - time.time(), 0.0))
            yield message


def _require(name: str, names: list[str], lack: str, flag: str) -> None:
    if name not in names:
        raise InputError(f"{lack} {name!r}; choose {flag} from {listed(names)}")
