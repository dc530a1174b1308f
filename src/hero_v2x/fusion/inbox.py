"""Messages between their arrival and the ego's next frame."""

from collections import Counter
from dataclasses import dataclass, field

from hero_v2x.messages.message import Message

MAX_AHEAD = 0.5
"""Seconds. A message stamped further ahead of the ego's frame comes from a wrong clock."""
MAX_BEHIND = 1.5
"""Seconds. Older messages are refused, and a sender that has been silent for longer is forgotten."""
MAX_WAITING = 64
"""Messages held for one sender between two frames; beyond that the oldest goes."""
TIME_TOLERANCE = 1e-6
"""Seconds within which two times are equal; Unix times in float64 are good to a quarter of this."""


@dataclass
class _Mailbox:
    waiting: dict[float, Message] = field(default_factory=dict)
    newest: Message | None = None
    delivered: list[float] = field(default_factory=list)


class Inbox:
    """Hands each sender's messages over once, in time order, whatever order they came in."""

    def __init__(self) -> None:
        self.rejected: Counter[str] = Counter()
        self._mailboxes: dict[int, _Mailbox] = {}

    def put(self, message: Message) -> bool:
        """Hold a checked message, unless it is a duplicate or a later one was handed over already."""
        mailbox = self._mailboxes.get(message.station)
        if mailbox is None:
            mailbox = self._mailboxes[message.station] = _Mailbox()
        if message.time in mailbox.waiting:
            self.rejected["duplicate"] += 1
            return False
        if mailbox.newest is not None and message.time <= mailbox.newest.time:
            self.rejected["duplicate" if message.time in mailbox.delivered else "overtaken"] += 1
            return False
        mailbox.waiting[message.time] = message
        if len(mailbox.waiting) > MAX_WAITING:
            del mailbox.waiting[min(mailbox.waiting)]
            self.rejected["overflow"] += 1
        return True

    def collect(self, own: Message) -> list[tuple[Message, list[Message]]]:
        """For each collaborator, by station: its newest message, and those not handed over before."""
        collected = []
        for station, mailbox in sorted(self._mailboxes.items()):
            unread = []
            for time, message in sorted(mailbox.waiting.items()):
                if station == own.station:
                    self.rejected["own station"] += 1
                elif time - own.time > MAX_AHEAD + TIME_TOLERANCE:
                    self.rejected["too early"] += 1
                elif own.time - time > MAX_BEHIND + TIME_TOLERANCE:
                    self.rejected["too old"] += 1
                else:
                    unread.append(message)
                    mailbox.newest = message
                    mailbox.delivered.append(time)
            mailbox.waiting.clear()
            del mailbox.delivered[:-MAX_WAITING]
            if mailbox.newest is None or own.time - mailbox.newest.time > MAX_BEHIND + TIME_TOLERANCE:
                del self._mailboxes[station]
            else:
                collected.append((mailbox.newest, unread))
        return collected
