"""How a node and its peers are doing, for people and for programs."""

from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, TypeAlias

from hero_v2x.bridges.node.gate import Tally
from hero_v2x.bridges.node.live_fusion import Output
from hero_v2x.fusion.inbox import MAX_BEHIND

Status: TypeAlias = dict[str, Any]
"""Plain values, as docs/deployment.md lists them."""

_RATE_REPORTS = 4
_LOSS_MESSAGES = 100
_CORRECTION = ("x", "y", "yaw", "clock", "estimated")


@dataclass
class _History:
    times: deque[float] = field(default_factory=lambda: deque(maxlen=_LOSS_MESSAGES))
    counts: deque[tuple[float, int]] = field(default_factory=lambda: deque(maxlen=_RATE_REPORTS))
    error: str | None = None


class Monitor:
    """Gathers what happens between two reports."""

    def __init__(self, now: float) -> None:
        self._peers: dict[int, _History] = {}
        self._problems: dict[str, str] = {}
        self._reported = now

    def heard(self, station: int, time: float) -> None:
        """Note the time of a peer's valid message."""
        self._history(station).times.append(time)

    def failed(self, station: int, error: str) -> None:
        """Note why a peer's message could not be read."""
        self._history(station).error = error

    def problem(self, kind: str, detail: str) -> None:
        """Note something that the user must hear of. A report has the first of each kind."""
        self._problems.setdefault(kind, detail)

    def report(self, tallies: dict[int, Tally], latest: Output | None, now: float) -> Status:
        """The `peers` and `problems` of a status. Stations without a tally are forgotten."""
        self._peers = {station: self._history(station) for station in tallies}
        corrections = {int(row["station"]): row for row in latest.objects.corrections[1:]} if latest else {}
        peers = []
        for station, (heard, rejected) in tallies.items():
            history, row = self._peers[station], corrections.get(station)
            since, before = history.counts[0] if history.counts else (self._reported, 0)
            history.counts.append((now, heard))
            peers.append(
                {
                    "station": station,
                    "heard": heard,
                    "rate": (heard - before) / (now - since) if now > since else None,
                    "age": latest.own.time - history.times[-1] if latest and history.times else None,
                    "loss": _loss(history.times),
                    "correction": None if row is None else {name: row[name].item() for name in _CORRECTION},
                    "trust": None if row is None else row["trust"].item(),
                    "rejected": rejected,
                    "error": history.error,
                }
            )
        problems, self._problems, self._reported = self._problems, {}, now
        return {"peers": peers, "problems": problems}

    def _history(self, station: int) -> _History:
        if station not in self._peers:
            self._peers[station] = _History()
        return self._peers[station]


def _loss(times: deque[float]) -> float | None:
    """The share of a steady sender's messages that are missing. Messages carry no counter, only their times."""
    gaps = sorted(later - earlier for earlier, later in pairwise(sorted(set(times))))
    # After a longer silence the sender had left, and has been forgotten.
    gaps = [gap for gap in gaps if gap <= MAX_BEHIND]
    if len(gaps) < 4:
        return None
    # The lower quartile is still one period when most messages are lost.
    period = max(gaps[len(gaps) // 4], 1e-3)
    return 1 - len(gaps) / sum(max(round(gap / period), 1) for gap in gaps)
