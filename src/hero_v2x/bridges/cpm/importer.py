"""Captured CPMs as a recording."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, median_low
from typing import Any

import numpy as np

from hero_v2x.bridges.cpm.asn1 import Asn1
from hero_v2x.bridges.cpm.decoder import CpmDecoder
from hero_v2x.bridges.cpm.sources import Account, Arrival, read_source
from hero_v2x.bridges.geodesy import Fix, World
from hero_v2x.errors import InputError, listed
from hero_v2x.geometry.poses import Pose
from hero_v2x.messages.classes import CLASSES
from hero_v2x.messages.message import Message
from hero_v2x.messages.proposals import PROPOSAL_FLOATS
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.schema import recording_from_columns


@dataclass
class Imported(Account):
    """An `Account`, and for each sequence what ties it to the road."""

    origins: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """The latitude, longitude and altitude of the world's origin."""
    ego_stations: dict[str, int] = field(default_factory=dict)


def import_cpm(
    source: Path,
    asn1: Asn1,
    *,
    ego: int | None = None,
    origin: Fix | None = None,
    sender_clocks: bool = True,
    progress: Progress = unwatched,
) -> tuple[Recording, Imported]:
    """Read a capture, a raw CPM, or a folder of either. Agents are named by their stations.

    The station `ego`, by default the one that sent most, is named "ego". The world is east-north-up at
    `origin`, by default among the senders.
    """
    result = Imported()
    rows: dict[tuple[str, str, float], tuple[float, Message]] = {}
    stations: set[int] = set()
    for name, arrivals in read_source(source, asn1, result, progress):
        if not arrivals:
            continue
        sequence = name + "/" * (name in result.origins)
        sent = Counter(arrival.report.station for arrival in arrivals)
        stations.update(sent)
        own = max(sorted(sent), key=sent.__getitem__) if ego is None else ego
        world = World(origin or _middle(arrivals))
        result.origins[sequence], result.ego_stations[sequence] = world.origin[:3], own
        result.cpms += len(arrivals)
        result.objects += sum(len(arrival.report.listed) for arrival in arrivals)
        decoder = CpmDecoder(asn1, world, sender_clocks=sender_clocks)
        for time, message in _messages(arrivals, decoder, own):
            key = sequence, "ego" if message.station == own else str(message.station), message.time
            if rows.setdefault(key, (time, message))[1] is not message:
                result.skip(
                    "a second message of one station for one time", f"{name}, station {message.station}"
                )
        result.assumed += decoder.assumed
    if not rows:
        causes = "; ".join(f"{count} skipped: {cause}" for cause, count in result.skipped.most_common(3))
        raise InputError(f"{source} has no CPM that can be read ({causes or 'it is empty'})")
    if ego is not None and ego not in stations:
        raise InputError(
            f"{source} has no CPM of station {ego}; choose the ego from {listed(sorted(stations))}"
        )
    return _recording(rows), result


def _middle(arrivals: list[Arrival]) -> Fix:
    """One of the reference positions, which a few wild ones cannot draw away."""
    fixes = [arrival.report.management.reference for arrival in arrivals]
    altitudes = [fix.altitude for fix in fixes if not math.isnan(fix.altitude)]
    return Fix(*median_low(fix[:2] for fix in fixes), median(altitudes or [0.0]))


def _messages(arrivals: list[Arrival], decoder: CpmDecoder, ego: int) -> Iterator[tuple[float, Message]]:
    ego_pose: Pose | None = None
    for time, report in arrivals:
        for message in decoder.place(report, time, None if report.station == ego else ego_pose):
            ego_pose = message.pose if message.station == ego else ego_pose
            yield time, message
    yield from ((time, message) for message in decoder.flush(ego_pose))


def _recording(rows: dict[tuple[str, str, float], tuple[float, Message]]) -> Recording:
    keys = sorted(rows)
    arrivals, messages = zip(*map(rows.__getitem__, keys), strict=True)
    sequences, agents, times = zip(*keys, strict=True)
    firsts: dict[tuple[str, str], int] = {}
    numbers = [row - firsts.setdefault(key[:2], row) for row, key in enumerate(keys)]
    names = {"sequence": np.array(sequences), "agent": np.array(agents), "frame": np.array(numbers)}
    states = np.array([(*message.pose, message.xy_std, message.yaw_std) for message in messages])
    frames: dict[str, Any] = dict(zip((*Pose._fields, "xy_std", "yaw_std"), states.T, strict=True))
    frames |= {"time": times, "arrival": arrivals, "detector": ["cpm"] * len(keys)}
    proposals = np.concatenate([message.proposals for message in messages])
    counts = [len(message.proposals) for message in messages]
    detections = {name: column.repeat(counts) for name, column in names.items()}
    detections |= {name: proposals[name] for name in PROPOSAL_FLOATS}
    return recording_from_columns(
        names | frames, detections | {"label": np.array(CLASSES)[proposals["label"]]}
    )
