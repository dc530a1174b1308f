"""CPMs as our messages, each with all that its sender perceives at one moment."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Records
from hero_v2x.bridges.cpm.asn1 import OBJECTS, Asn1, Cpm
from hero_v2x.bridges.cpm.defaults import complete
from hero_v2x.bridges.cpm.management import Management, read_management, unix_time
from hero_v2x.bridges.cpm.memory import Memory, Perceived
from hero_v2x.bridges.cpm.objects import moved, read_objects
from hero_v2x.bridges.geodesy import World
from hero_v2x.errors import MessageError
from hero_v2x.geometry.poses import Pose, wrap_angle
from hero_v2x.messages.message import Message

MAX_STATIONS = 256
"""Senders that are remembered; beyond that the longest silent is forgotten."""

_SAME_PACKET = 0.05  # seconds: half of the standard's shortest period
_DRIVING = 3.0  # m/s, from which an object points the way that it goes
_FIRST_VOTES, _MOST_VOTES = 10.0, 50.0


class Report(NamedTuple):
    """One CPM, read, but not yet placed in a world."""

    station: int
    management: Management
    listed: Records
    perceived: int | None
    """How many objects the sender says that it perceives; None if it does not say."""


def read_report(cpm: Cpm) -> Report:
    """Raises `MessageError` for a CPM whose objects cannot be placed."""
    listings = [content for kind, content in cpm.containers if kind == OBJECTS]
    listed = read_objects([entry for listing in listings for entry in listing["perceivedObjects"]])
    perceived = max((listing["numberOfPerceivedObjects"] for listing in listings), default=None)
    return Report(cpm.station, read_management(cpm), listed, perceived)


@dataclass
class _Station:
    memory: Memory = field(default_factory=Memory)
    recent: deque[tuple[int, int, float]] = field(default_factory=lambda: deque(maxlen=32))
    """The stamp, segment and time of its last CPMs."""
    segments: dict[int, Report] = field(default_factory=dict)
    """Of a message that is not yet whole, at `time`."""
    time: float = math.nan
    compass_votes: float = _FIRST_VOTES


class CpmDecoder:
    """Takes the place of `wire.decode`. Give it CPMs in the order of their arrival."""

    def __init__(self, asn1: Asn1, world: World, *, sender_clocks: bool = True) -> None:
        """Without `sender_clocks`, a message's time is that of its arrival."""
        self._asn1, self._world, self._sender_clocks = asn1, world, sender_clocks
        self._stations: dict[int, _Station] = {}
        self.assumed: Counter[str] = Counter()
        """How often CPMs lacked something, or departed from the standard, by cause."""

    def decode(self, data: bytes, arrival: float, ego_pose: Pose | None = None) -> list[Message]:
        """The messages that this CPM completes: as a rule one, and none while segments are missing.

        `arrival` is in Unix seconds. A sender that has no altitude is put at that of `ego_pose`, or else of the
        world's origin. Anything but a usable CPM raises `MessageError`.
        """
        if not isinstance(data, (bytes, bytearray, memoryview)):
            raise MessageError(f"a CPM is bytes, not {type(data).__name__}")
        return self.place(read_report(self._asn1.decode(bytes(data))), arrival, ego_pose)

    def place(self, report: Report, arrival: float, ego_pose: Pose | None = None) -> list[Message]:
        """`decode`, for a CPM that has been read."""
        head, station = report.management, self._recall(report.station)
        time = unix_time(head.stamp) if self._sender_clocks and not head.wraps else arrival
        if any(
            key == [head.stamp, head.segment] and abs(time - t) < _SAME_PACKET for *key, t in station.recent
        ):
            self.assumed["repeated CPMs, left out"] += 1
            return []
        station.recent.append((head.stamp, head.segment, time))

        messages = []
        if any(held.management.stamp != head.stamp for held in station.segments.values()):
            messages.append(self._release(station, ego_pose))
        if not station.segments:
            station.time = time
        station.segments[head.segment] = report
        if len(station.segments) >= head.segments:
            messages.append(self._release(station, ego_pose))
        return messages

    def flush(self, ego_pose: Pose | None = None) -> list[Message]:
        """The messages that still wait for a segment, when no more will come."""
        return [self._release(station, ego_pose) for station in self._stations.values() if station.segments]

    def _recall(self, number: int) -> _Station:
        station = self._stations.pop(number) if number in self._stations else _Station()
        self._stations[number] = station
        if len(self._stations) > MAX_STATIONS and self._stations.pop(next(iter(self._stations))).segments:
            self.assumed["messages that lacked a segment, left out"] += 1
        return station

    def _release(self, station: _Station, ego_pose: Pose | None) -> Message:
        reports, station.segments = [report for _, report in sorted(station.segments.items())], {}
        # Not every segment need have the sender's orientation.
        head = min((report.management for report in reports), key=lambda m: math.isnan(m.reference.heading))
        listed = np.concatenate([report.listed for report in reports])
        placed = listed[~np.isnan(listed["x"] + listed["y"])]
        reference = head.reference
        counts = {
            "messages that lacked a segment": len(reports) < head.segments,
            "messages whose time is not ITS time": head.wraps,
            "messages without an altitude": math.isnan(reference.altitude),
            "messages without a position accuracy": math.isnan(head.xy_std),
            "objects beyond 1.3 km, left out": len(listed) - len(placed),
        }
        self.assumed.update({cause: int(count) for cause, count in counts.items() if count})

        if math.isnan(reference.altitude):
            level = self._world.origin if ego_pose is None else self._world.fix(ego_pose)
            reference = reference._replace(altitude=level.altitude)
        if math.isnan(reference.heading):
            reference = reference._replace(heading=90.0)
        yaw, pose = math.radians(90 - reference.heading), self._world.pose(reference)
        measured = station.time + placed["delay"]
        stated = measured
        if head.wraps:
            # ms-van3t, whose time wraps, gives positions as of now, and the delay as their age.
            measured, stated = station.time - np.abs(placed["delay"]), np.full(len(placed), station.time)
            self._read_compass_headings(station, placed)
        proposals = moved(complete(placed, yaw, self.assumed), Pose(yaw=-yaw).matrix())
        total = max((r.perceived for r in reports if r.perceived is not None), default=None)
        now = Perceived(proposals, placed["id"], stated, measured, np.full(len(placed), station.time))
        proposals = station.memory.present(now, total, station.time, pose)
        if len(proposals) > len(placed):
            self.assumed["objects carried over from an earlier CPM"] += len(proposals) - len(placed)
        message = Message(reports[0].station, station.time, pose, proposals, head.xy_std, head.yaw_std)
        message.check()
        return message

    def _read_compass_headings(self, station: _Station, listed: Records) -> None:
        """ms-van3t also counts `zAngle` clockwise from north. A sender's velocities can show that it does not."""
        course, compass = np.arctan2(listed["vy"], listed["vx"]), wrap_angle(np.pi / 2 - listed["yaw"])
        votes = np.cos(2 * (compass - course)) - np.cos(2 * (listed["yaw"] - course))
        votes = np.nansum(votes[np.hypot(listed["vx"], listed["vy"]) >= _DRIVING])
        station.compass_votes = min(max(station.compass_votes + votes, -_MOST_VOTES), _MOST_VOTES)
        if station.compass_votes > 0 and (count := np.count_nonzero(~np.isnan(compass))):
            listed["yaw"] = compass
            self.assumed["objects whose heading is from north, not east"] += int(count)
