"""Messages between their arrival and the ego's next frame."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from hero_v2x.arrays import Records
from hero_v2x.errors import MessageError
from hero_v2x.fusion.sightings import Heard
from hero_v2x.messages.message import MAX_BOXES, Message

MAX_AHEAD = 0.5
"""Seconds. A message stamped further ahead of the ego's frame comes from a wrong clock."""
MAX_BEHIND = 1.5
"""Seconds. Older messages are refused, and a sender that has been silent for longer is forgotten."""
MAX_PEERS = 64
"""Senders at once. Those already heard keep their places, and a newcomer waits for one to fall silent."""
MAX_RATE = 100.0
"""Messages a second from one sender, by their own times: ten times a CPM's highest rate."""
MAX_BOX_RATE = 25_000.0
"""Boxes a second from one sender, likewise."""
MAX_CROWDING = 256**2
"""Pairs of one message's boxes that share a cell as wide as its longest box. Fusion's work grows with them."""
MAX_WAITING = 64
"""Messages held for one sender between two frames; beyond that the oldest goes."""
TIME_TOLERANCE = 1e-6
"""Seconds within which two times are equal; Unix times in float64 are good to a quarter of this."""

_LEAST_CELL = 4.0  # metres

OnReject = Callable[[int, str], None]
"""Called with the station and the cause."""


@dataclass
class _Mailbox:
    waiting: dict[float, Message] = field(default_factory=dict)
    newest: Message | None = None
    delivered: list[float] = field(default_factory=list)


class Inbox:
    """Hands each sender's messages over once, in time order, whatever order they came in."""

    def __init__(self, max_age: float | None, on_reject: OnReject | None = None) -> None:
        """A collaborator takes part while its newest message is under `max_age` old; with None, never."""
        self._max_age = -math.inf if max_age is None else max_age - TIME_TOLERANCE
        self._on_reject = on_reject
        self._own: Message | None = None
        self.rejected: Counter[str] = Counter()
        self._mailboxes: dict[int, _Mailbox] = {}

    def put(self, message: Message) -> bool:
        """Hold a checked message, unless it is past a limit, a duplicate, or older than one handed over."""
        station = message.station
        if len(message.proposals) > MAX_BOXES:
            return self._reject(station, "too many boxes")
        if len(message.proposals) ** 2 > MAX_CROWDING and _crowding(message.proposals) > MAX_CROWDING:
            return self._reject(station, "too dense")
        mailbox = self._mailboxes.get(station)
        if mailbox is None:
            if len(self._mailboxes) >= MAX_PEERS:
                return self._reject(station, "too many peers")
            mailbox = self._mailboxes[station] = _Mailbox()
        if message.time in mailbox.waiting:
            return self._reject(station, "duplicate")
        if mailbox.newest is not None and message.time <= mailbox.newest.time:
            return self._reject(station, "duplicate" if message.time in mailbox.delivered else "overtaken")
        mailbox.waiting[message.time] = message
        if len(mailbox.waiting) > MAX_WAITING:
            del mailbox.waiting[min(mailbox.waiting)]
            self._reject(station, "too frequent")
        return True

    def collect(self, own: Message) -> list[Heard]:
        """What there is to fuse for the ego's message: the ego first, then the collaborators by station."""
        before = self._own
        if before is not None and (own.station != before.station or own.time < before.time):
            raise MessageError(
                f"station {own.station} at time {own.time} cannot follow station {before.station} at {before.time};"
                " use a new Fuser for each ego and each drive"
            )
        self._own = own
        collected = [Heard(own, [] if before is not None and own.time == before.time else [own])]
        for station, mailbox in sorted(self._mailboxes.items()):
            unread = []
            for time, message in sorted(mailbox.waiting.items()):
                if station == own.station:
                    self._reject(station, "own station")
                elif time - own.time > MAX_AHEAD + TIME_TOLERANCE:
                    self._reject(station, "too early")
                elif own.time - time > MAX_BEHIND + TIME_TOLERANCE:
                    self._reject(station, "too old")
                elif mailbox.newest is not None and time < _next_due(mailbox.newest):
                    self._reject(station, "too frequent")
                else:
                    unread.append(message)
                    mailbox.newest = message
                    mailbox.delivered.append(time)
            mailbox.waiting.clear()
            del mailbox.delivered[:-MAX_WAITING]
            if mailbox.newest is None or own.time - mailbox.newest.time > MAX_BEHIND + TIME_TOLERANCE:
                del self._mailboxes[station]
            elif own.time - mailbox.newest.time < self._max_age:
                collected.append(Heard(mailbox.newest, unread))
        return collected

    def _reject(self, station: int, cause: str) -> bool:
        self.rejected[cause] += 1
        if self._on_reject:
            self._on_reject(station, cause)
        return False


def _next_due(message: Message) -> float:
    return message.time + max(1 / MAX_RATE, len(message.proposals) / MAX_BOX_RATE) - TIME_TOLERANCE


def _crowding(proposals: Records) -> int:
    cell = max(proposals["length"].max(), proposals["width"].max(), _LEAST_CELL)
    _, counts = np.unique(proposals["x"] // cell + 1j * (proposals["y"] // cell), return_counts=True)
    return int(counts @ counts)
