"""A recording's messages as CPMs."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Ints
from hero_v2x.bridges.cpm.asn1 import Asn1
from hero_v2x.bridges.cpm.captures import SUFFIXES, read_packets, write_packets
from hero_v2x.bridges.cpm.encoder import CpmEncoder
from hero_v2x.bridges.cpm.framing import OWN_ADDRESS, wrap
from hero_v2x.bridges.cpm.management import EPOCH, WRAP
from hero_v2x.bridges.geodesy import Fix, World
from hero_v2x.bridges.names import station_named
from hero_v2x.errors import InputError, MessageError
from hero_v2x.files import atomic_write, staging_folder
from hero_v2x.messages.sender import SenderSettings
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import message_at

_START = 1_735_689_600  # 2025, for recordings whose clocks start at zero
_PAUSE = 10  # seconds between sequences, in which any receiver forgets
_TILE = 1000.0  # metres


class Sent(NamedTuple):
    """One CPM, bare and as an Ethernet frame."""

    arrival: float
    station: int
    data: bytes
    frame: bytes


@dataclass
class Export:
    """How to send a recording, and what came of it."""

    asn1: Asn1
    origins: Mapping[str, Fix] = field(default_factory=dict)
    """Where each sequence's world is. One without is moved to where the equator meets the prime meridian."""
    ego_stations: Mapping[str, int] = field(default_factory=dict)
    roadside: Collection[str] = ()
    sender: SenderSettings = field(default_factory=SenderSettings)
    reference: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Vehicles' reference point, as for `CpmEncoder`."""
    stations: dict[str, dict[str, int]] = field(default_factory=dict, init=False)
    """For each sequence, the station that each agent was given."""
    time_shifts: dict[str, int] = field(default_factory=dict, init=False)
    """Seconds added to the sequences that were before ITS time, or that overlapped an earlier one."""
    sizes: list[int] = field(default_factory=list, init=False)
    over_budget: int = field(default=0, init=False)
    out_of_range: int = field(default=0, init=False)

    def send(self, prepared: Recording) -> Iterator[Sent]:
        """A CPM for each message of a recording from `Pipeline.prepare`, in order of arrival."""
        if unknown := sorted(set(self.roadside) - set(prepared.agents)):
            raise InputError(f"{prepared.source} has no agent named {unknown[0]!r}")
        frames = prepared.frames
        firsts, lasts = (
            np.minimum(frames["time"], frames["arrival"]),
            np.maximum(frames["time"], frames["arrival"]),
        )
        sequences = np.split(np.arange(len(frames)), np.flatnonzero(np.diff(frames["sequence"])) + 1)
        end = -math.inf
        for rows in sorted(filter(len, sequences), key=lambda rows: firsts[rows].min()):
            name, start = prepared.sequences[frames["sequence"][rows[0]]], firsts[rows].min()
            earliest = max(end + _PAUSE, _START) if start < EPOCH + WRAP else end + _PAUSE * (start <= end)
            if start < earliest:
                self.time_shifts[name] = math.ceil(earliest - start)
            end = lasts[rows].max() + self.time_shifts.get(name, 0)
            yield from self._send_sequence(
                prepared, name, rows[frames["arrival"][rows].argsort(kind="stable")]
            )

    def _send_sequence(self, prepared: Recording, name: str, rows: Ints) -> Iterator[Sent]:
        frames, shift = prepared.frames[rows], self.time_shifts.get(name, 0)
        world, x, y = World(self.origins.get(name, Fix(0, 0))), 0.0, 0.0
        if name not in self.origins:
            x, y = (round(float(np.median(frames[axis])) / _TILE) * _TILE for axis in "xy")
        agents = [prepared.agents[code] for code in np.unique(frames["agent"])]
        stations = self.stations[name] = _number(agents, self.ego_stations.get(name))
        encoders = {
            agent: CpmEncoder(self.asn1, world, self.sender, roadside=True)
            if agent in self.roadside
            else CpmEncoder(self.asn1, world, self.sender, reference=self.reference)
            for agent in agents
        }
        for row, frame in zip(rows.tolist(), frames, strict=True):
            message, agent = message_at(prepared, row), prepared.agents[frame["agent"]]
            pose = message.pose._replace(x=message.pose.x - x, y=message.pose.y - y)
            message = replace(message, station=stations[agent], time=message.time + shift, pose=pose)
            try:
                data = encoders[agent].encode(message)
            except MessageError as error:
                raise InputError(
                    f"sequence {name!r}, frame {frame['frame']}, agent {agent!r}: {error}"
                ) from error
            self.sizes.append(len(data))
            packet = wrap(data, message.station, message.time, world.fix(pose), agent in self.roadside)
            yield Sent(float(frame["arrival"]) + shift, message.station, data, packet)
        self.over_budget += sum(encoder.over_budget for encoder in encoders.values())
        self.out_of_range += sum(encoder.out_of_range for encoder in encoders.values())


def write_cpms(output: Path, messages: Iterable[Sent]) -> None:
    """Write a capture, if the suffix names one, and otherwise a new folder with a raw file for each CPM."""
    if output.suffix.lower() in SUFFIXES:
        if output.is_file() and not _is_ours(output):
            raise InputError(f"{output} was not written by hero, and would be lost; choose another name")
        with atomic_write(output) as temporary:
            write_packets(temporary, output.suffix, ((sent.arrival, sent.frame) for sent in messages))
        return
    target = output.resolve()
    if target.is_file() or (target.is_dir() and any(target.iterdir())):
        raise InputError(
            f"{output} is in use; name a new folder, or a file that ends in {' or '.join(SUFFIXES)}"
        )
    with staging_folder(target) as staging:
        (folder := staging / "cpms").mkdir()
        for number, sent in enumerate(messages):
            (folder / f"{number:06}-{sent.station}.uper").write_bytes(sent.data)
        folder.replace(target)


def _is_ours(path: Path) -> bool:
    try:
        return {packet.data[6:8] for packet in read_packets(path.read_bytes())} == {OWN_ADDRESS}
    except InputError:
        return False


def _number(agents: list[str], ego_station: int | None) -> dict[str, int]:
    """An agent whose name is a station keeps it. The others get the lowest that are free, the ego first."""
    # Of two names for one number, such as 07 and 7, the shorter keeps it.
    owners = {station_named(name): name for name in sorted(agents, key=len, reverse=True)}
    stations = {name: number for number, name in owners.items() if number is not None}
    if "ego" in agents and ego_station is not None and ego_station not in stations.values():
        stations["ego"] = ego_station
    taken = set(stations.values())
    rest = sorted(set(agents) - set(stations), key=lambda name: (name != "ego", name))
    return stations | dict(zip(rest, (n for n in count() if n not in taken), strict=False))
