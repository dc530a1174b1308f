"""`hero export cpm`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hero_v2x.bridges.cpm.asn1 import Asn1
from hero_v2x.bridges.cpm.exporter import Export, write_cpms
from hero_v2x.bridges.geodesy import Fix
from hero_v2x.bridges.on_earth import on_earth
from hero_v2x.bridges.one_clock import on_one_clock
from hero_v2x.cli.console import note, print_json, progress
from hero_v2x.cli.flags import Json, Output, protect
from hero_v2x.errors import InputError
from hero_v2x.fusion.calibration import Calibration
from hero_v2x.messages.sender import SenderSettings
from hero_v2x.progress import reporting
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording


def cpm(
    recording: Path,
    /,
    *,
    output: Output,
    asn1: Path,
    origin: tuple[float, float, float] | None = None,
    calibration: Path | None = None,
    roadside: Annotated[tuple[str, ...], Parameter(negative="")] = (),
    reference: tuple[float, float, float] = (0.0, 0.0, 0.0),
    sender: Annotated[SenderSettings | None, Parameter(name="*", group="Sender")] = None,
    json: Json = False,
) -> None:
    """A recording's messages as ETSI Collective Perception Messages.

    Parameters
    ----------
    recording
        A recording folder, or a lone table of detections that share one frame.
    output
        A .pcap or .pcapng file, or else a new folder, for a raw UPER file a message.
    asn1
        A folder with ETSI's ASN.1 modules, such as asn1/release2 of github.com/riebl/vanetza.
    origin
        Latitude, longitude and altitude of the world's origin, with x east. By default, as the recording says.
    calibration
        A file from `hero calibrate`. Without one, a built-in mapping is used.
    roadside
        An agent that is a roadside unit. Repeat it for several.
    reference
        The ground under the middle of a vehicle's front, as x, y and z in its own frame.
    """
    protect(output, recording, calibration)
    source, sender = read_recording(recording, truth=False), sender or SenderSettings()
    if not len(source.frames):
        raise InputError(f"{recording} has no rows")
    given, source = len(source.frames), on_one_clock(source, "ego")
    origins, ego_stations = on_earth(recording, source.sequences)
    origins = dict.fromkeys(source.sequences, Fix(*origin)) if origin else origins
    export = Export(Asn1(asn1), origins, ego_stations, roadside, sender, reference)
    pipeline = Pipeline(sender=sender, calibration=Calibration.load(calibration) if calibration else None)
    prepared = pipeline.prepare(source)
    with progress("Encoding") as report:
        write_cpms(output, reporting(export.send(prepared), len(source.frames), report))

    if set(source.sequences) - set(origins):
        note("The recording is not tied to the Earth, so it was put near 0 N, 0 E. --origin places it.")
    if mistimed := given - len(source.frames):
        note(f"Left out {mistimed} messages whose clock is a day or more from the ego's.")
    if export.time_shifts:
        note(f"Moved {len(export.time_shifts)} sequence(s) in time, to be after 2004 and after each other.")
    left_out = {
        "overlapping a better one": len(source.detections) - len(prepared.detections),
        "over budget": export.over_budget,
        "beyond a CPM's range": export.out_of_range,
    }
    for cause, count in left_out.items():
        if count:
            note(f"Senders left out {count} proposals: {cause}.")
    count, size = len(export.sizes), sum(export.sizes) / len(export.sizes)
    if json:
        placed = {"mistimed": mistimed, "stations": export.stations, "time_shifts": export.time_shifts}
        print_json({"cpms": count, "bytes_per_message": size, "left_out": left_out, **placed})
    else:
        print(f"{count} CPMs of {size:.0f} bytes on average, written to {output}")
