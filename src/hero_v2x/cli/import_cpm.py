"""`hero import cpm`."""

from pathlib import Path
from typing import Literal

import numpy as np

from hero_v2x.bridges.cpm.asn1 import Asn1
from hero_v2x.bridges.cpm.importer import import_cpm
from hero_v2x.bridges.geodesy import Fix
from hero_v2x.cli.console import note, print_json, progress
from hero_v2x.cli.flags import Json, Output
from hero_v2x.fusion.inbox import MAX_AHEAD
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.storage import check_destination, write_recording

_SHOWN = 10


def cpm(
    source: Path,
    /,
    *,
    output: Output,
    asn1: Path,
    ego: int | None = None,
    origin: tuple[float, float, float] | None = None,
    clock: Literal["sender", "capture"] = "sender",
    json: Json = False,
) -> None:
    """ETSI Collective Perception Messages, from a capture or raw UPER.

    Parameters
    ----------
    source
        A pcap or pcapng capture, a file with one CPM, or a folder of such files.
    output
        The folder of the new recording.
    asn1
        A folder with ETSI's ASN.1 modules, such as asn1/release2 of github.com/riebl/vanetza.
    ego
        The station to name ego. By default it is the one that sent most.
    origin
        Latitude, longitude and altitude of the world's origin. By default it is among the senders.
    clock
        Whose time a message is given. Take the capture's if senders' clocks disagree.
    """
    check_destination(output, ("frames", "detections"))
    with progress("Reading") as report:
        recording, result = import_cpm(
            source,
            Asn1(asn1),
            ego=ego,
            origin=origin and Fix(*origin),
            sender_clocks=clock == "sender",
            progress=report,
        )
    found = vars(result)
    write_recording(recording, output, {"imported_from": "CPM", "clock": clock, **found})
    for cause, count in result.skipped.most_common(_SHOWN):
        note(f"Skipped {count}: {cause} (first in {result.first_skipped[cause]!r}).")
    if len(result.skipped) > _SHOWN:
        note(
            f"Skipped {sum(n for _, n in result.skipped.most_common()[_SHOWN:])} more; --json names each cause."
        )
    for cause, count in result.assumed.items():
        note(f"Found {count} {cause}.")
    _note_clocks(recording)
    if json:
        print_json({"frames": len(recording.frames), "detections": len(recording.detections), **found})
    else:
        egos = ", ".join(map(str, sorted(set(result.ego_stations.values()))))
        print(f"{result.cpms} CPMs, {result.objects} objects, station {egos} as the ego, written to {output}")


def _note_clocks(recording: Recording) -> None:
    frames = recording.frames
    lags = frames["arrival"] - frames["time"]
    usual = [np.median(lags[frames["agent"] == agent]) for agent in range(len(recording.agents))]
    if (spread := np.ptp(usual)) > MAX_AHEAD:
        note(
            f"Senders' clocks differ by up to {spread:.1f} s. --clock capture takes the capture's time instead."
        )
