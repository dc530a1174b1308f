"""A message: one agent's proposals at one moment, and where it stood."""

import math
from dataclasses import dataclass
from numbers import Integral
from operator import le

from hero_v2x.arrays import Records
from hero_v2x.errors import MessageError
from hero_v2x.geometry.poses import Pose
from hero_v2x.messages.proposals import ANGLE, COORDINATE, Limit, check_proposals

STATION_COUNT = 2**32
MAX_BOXES = 2048
"""The most proposals that a receiver accepts in a message: eight times what a CPM can hold."""
HEADER_LIMITS = {
    # Unix seconds pass; Unix milliseconds do not.
    "time": Limit(-1e11, 1e11, "must be a finite time in seconds (not milliseconds)"),
    **dict.fromkeys(("x", "y", "z"), COORDINATE),
    **dict.fromkeys(("roll", "pitch", "yaw"), ANGLE),
    "xy_std": Limit(0.0, 1e6, "must be zero or more metres"),
    "yaw_std": Limit(0.0, 6.5, "must be from zero to about one turn, in radians (not degrees)"),
}
_LOW, _HIGH, _ = zip(*HEADER_LIMITS.values(), strict=True)


@dataclass(frozen=True, slots=True, eq=False)
class Message:
    """Built by a `Sender`, or decoded from the wire. A `Fuser` checks each one that it is given."""

    station: int
    """The sender, from 0 to 2^32 - 1."""
    time: float
    """When the boxes were where they are said to be, in seconds, on a clock shared by all agents."""
    pose: Pose
    proposals: Records
    """`PROPOSAL` records, in the sender's frame."""
    xy_std: float = math.nan
    """The standard deviation that the sender declares for its position, per axis; NaN for unknown."""
    yaw_std: float = math.nan

    def check(self) -> None:
        """Raise `MessageError`, naming the cause, unless every value is possible."""
        self.check_header()
        check_proposals(self.proposals)

    def check_header(self) -> None:
        """The same for all but the proposals."""
        if not (isinstance(self.station, (int, Integral)) and 0 <= self.station < STATION_COUNT):
            raise MessageError(f"station is {self.station!r}, and must be a whole number from 0 to 2^32 - 1")
        try:
            values = (self.time, *self.pose, self.xy_std, self.yaw_std)
            if len(values) == len(_LOW) and all(map(le, _LOW, values)) and all(map(le, values, _HIGH)):
                return
            for value, (name, (low, high, rule)) in zip(values, HEADER_LIMITS.items(), strict=True):
                if not low <= value <= high and not (name.endswith("_std") and math.isnan(value)):
                    raise MessageError(f"{name} is {value}, and {rule}")
        except MessageError:
            raise
        except (TypeError, ValueError) as error:
            raise MessageError(
                "time and the accuracies must be numbers, and pose a Pose of numbers"
            ) from error
