"""What stands between the network and the decoders: every station has its own allowance and its own queue."""

import threading
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from hero_v2x.bridges.node.topics import read_topic
from hero_v2x.fusion.inbox import MAX_PEERS, MAX_RATE
from hero_v2x.messages.message import MAX_BOXES
from hero_v2x.messages.wire import wire_size

MAX_STATIONS = 4 * MAX_PEERS
"""Stations that have a place at once. Those already heard keep theirs."""
SILENCE = 10.0
"""Seconds after which a silent station loses its place."""
BURST = 32
"""Messages that may come at once, as they do when a link has stalled. It is also the length of a queue."""
MAX_KNOCKS = 2**14
"""Stations remembered as having sent once, and been turned away."""

_MAX_BYTES = wire_size(MAX_BOXES)
# What counts as one message. The largest may come ten times a second, and a station may have a quarter of a core.
_BYTES_A_MESSAGE, _SECONDS_A_MESSAGE = _MAX_BYTES / 10, 0.25 / MAX_RATE
# Low enough that stations which each send once cannot fill the places of the Fuser.
_STRANGERS_A_SECOND = 2.0


class Packet(NamedTuple):
    """A payload that is still to be decoded, and what its topic says of it."""

    station: int
    kind: str
    payload: bytes


@dataclass
class _Allowance:
    """A token bucket."""

    rate: float
    time: float
    tokens: float = BURST

    def spend(self, cost: float, now: float) -> bool:
        self.tokens, self.time = min(self.tokens + self.rate * (now - self.time), BURST), now
        enough = self.tokens >= cost
        self.tokens -= cost * enough
        return enough


@dataclass(eq=False)
class _Place:
    allowance: _Allowance
    queue: deque[Packet] = field(default_factory=deque)
    heard: int = 0
    rejected: Counter[str] = field(default_factory=Counter)


class Tally(NamedTuple):
    """What one station has sent since it got its place."""

    heard: int
    rejected: dict[str, int]


class Gate:
    """Bounds the work and memory that peers can cause. The network's thread offers, and the node's takes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._places: dict[int, _Place] = {}
        self._turns: deque[_Place] = deque()
        self._knocks: OrderedDict[int, None] = OrderedDict()
        self._strangers = _Allowance(_STRANGERS_A_SECOND, -float("inf"))
        self._rejected: Counter[str] = Counter()

    def offer(self, topic: str, payload: bytes, now: float) -> bool:
        """Queue a payload, or count why not. `now` is in seconds, on a clock that never steps back."""
        with self._lock:
            if (named := read_topic(topic)) is None:
                return self._reject(None, "unknown topic")
            station, kind = named
            place = self._places.get(station) or self._admit(station, now)
            if place is None:
                return False
            place.heard += 1
            if not place.allowance.spend(max(1.0, min(len(payload), _MAX_BYTES) / _BYTES_A_MESSAGE), now):
                return self._reject(place, "too frequent")
            if len(payload) > _MAX_BYTES:
                return self._reject(place, "too large")
            if not place.queue:
                self._turns.append(place)
            place.queue.append(Packet(station, kind, payload))
            if len(place.queue) > BURST:
                place.queue.popleft()
                self._reject(place, "node busy")
            return True

    def take(self) -> Packet | None:
        """The oldest payload of the station whose turn it is."""
        with self._lock:
            if not self._turns:
                return None
            place = self._turns.popleft()
            if len(place.queue) > 1:
                self._turns.append(place)
            return place.queue.popleft()

    def charge(self, station: int, seconds: float) -> None:
        """Make a station pay for a message that took long to decode. In debt, it also loses its queue."""
        with self._lock:
            if place := self._places.get(station):
                place.allowance.tokens -= max(seconds / _SECONDS_A_MESSAGE - 1, 0.0)
                if place.allowance.tokens < 0 and place.queue:
                    self._turns.remove(place)
                    while place.queue:
                        place.queue.pop()
                        self._reject(place, "too frequent")

    def reject(self, station: int, cause: str) -> None:
        """Count a message that was refused after it had passed."""
        with self._lock:
            self._reject(self._places.get(station), cause)

    def review(self, now: float) -> tuple[dict[int, Tally], dict[str, int]]:
        """Forget silent stations. Gives the others' tallies, and all rejections so far by cause."""
        with self._lock:
            self._places = {s: p for s, p in self._places.items() if now - p.allowance.time < SILENCE}
            tallies = {s: Tally(p.heard, dict(p.rejected)) for s, p in sorted(self._places.items())}
            return tallies, dict(self._rejected)

    def _admit(self, station: int, now: float) -> _Place | None:
        """In a flood of ever-new stations, a real one shows itself by sending twice."""
        if len(self._places) >= MAX_STATIONS:
            self._reject(None, "too many peers")
        elif station in self._knocks or self._strangers.spend(1.0, now):
            self._knocks.pop(station, None)
            self._places[station] = _Place(_Allowance(MAX_RATE, now))
        else:
            self._reject(None, "too many new stations")
            self._knocks[station] = None
            if len(self._knocks) > MAX_KNOCKS:
                self._knocks.popitem(last=False)
        return self._places.get(station)

    def _reject(self, place: _Place | None, cause: str) -> bool:
        self._rejected[cause] += 1
        if place:
            place.rejected[cause] += 1
        return False
