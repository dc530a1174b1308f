"""What one sender perceives now, from CPMs that each list only a part of it.

The standard has a sender list an object when it is new or has moved, and otherwise once a second. A `Fuser`
takes each message as the whole scene, so the objects left out are put back.
"""

import math
from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Floats, Ints, Records
from hero_v2x.bridges.cpm.asn1 import MAX_OBJECTS
from hero_v2x.bridges.cpm.objects import moved
from hero_v2x.geometry.poses import Pose, relative_matrix

_RELISTED_WITHIN = 1.15  # seconds: the standard's one, and a period's grace
# An object is listed again once its speed has changed by 0.5 m/s, or it has moved 4 m.
_SPEED_DOUBT, _UNKNOWN_SPEED = 0.5, 4.0  # m/s


class Perceived(NamedTuple):
    """Objects, one row each. Times are Unix seconds."""

    proposals: Records
    ids: Floats
    stated: Floats
    """When each was at its position."""
    measured: Floats
    listed: Floats

    def take(self, rows: Ints) -> "Perceived":
        """Only these rows."""
        return Perceived._make(column[rows] for column in self)


class Memory:
    """One sender's objects, as last listed."""

    def __init__(self) -> None:
        self._known: Perceived | None = None
        self._pose, self._time = Pose(), -math.inf
        self._lists_in_part = False

    def present(self, new: Perceived, total: int | None, time: float, pose: Pose) -> Records:
        """The `new` objects, and earlier ones up to the `total` that the sender declares, as of `time`."""
        if self._time - _RELISTED_WITHIN < time < self._time:
            return _advance(new, time)  # overtaken, so it has nothing to add to what is known
        if total is None:
            # A CPM without a list means "nothing new" from a sender that leaves objects out.
            room = MAX_OBJECTS * self._lists_in_part
        else:
            room = total - len(new.ids)
            self._lists_in_part |= room > 0
        if room > 0 and (known := self._known) is not None:
            fresh = np.abs(time - known.listed) <= _RELISTED_WITHIN
            # The latest listed come first.
            old = known.take(
                np.flatnonzero(fresh & ~np.isnan(known.ids) & ~np.isin(known.ids, new.ids))[:room]
            )
            now_from_then = relative_matrix(np.array(pose), np.array(self._pose))
            old = old._replace(proposals=moved(old.proposals, now_from_then))
            new = Perceived._make(map(np.concatenate, zip(new, old, strict=True)))
        self._known, self._pose, self._time = new, pose, time
        return _advance(new, time)


def _advance(perceived: Perceived, time: float) -> Records:
    """Each object where its velocity takes it by `time`, and as much less sure as its measurement is old."""
    p = perceived.proposals.copy()
    known = ~np.isnan(p["vx"])
    doubt = (np.where(known, _SPEED_DOUBT, _UNKNOWN_SPEED) * (time - perceived.measured)) ** 2
    for axis in "xy":
        p[axis] += np.where(known, p[f"v{axis}"], 0) * (time - perceived.stated)
        p[f"var_{axis}"] += doubt
    return p
