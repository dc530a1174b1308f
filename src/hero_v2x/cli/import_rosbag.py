"""`hero import rosbag`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hero_v2x.bridges.ros.importer import import_bags
from hero_v2x.bridges.ros.settings import BagSettings
from hero_v2x.cli.console import note, print_json, print_table, progress
from hero_v2x.cli.flags import Json, Output
from hero_v2x.recordings.storage import check_destination, write_recording


def rosbag(
    source: Path,
    /,
    *more: Path,
    output: Output,
    settings: Annotated[BagSettings | None, Parameter(name="*", negative_iterable=())] = None,
    json: Json = False,
) -> None:
    """Detections and poses in a ROS 2 bag.

    Parameters
    ----------
    source
        A bag's folder, an .mcap or .db3 file, or a folder of bags.
    more
        Other agents' bags of the same drive.
    output
        The folder of the new recording.
    """
    settings = settings or BagSettings()
    check_destination(output, ("frames", "detections"))
    with progress("Reading") as step:
        recording, report = import_bags([source, *more], settings, step)
    write_recording(
        recording, output, {"imported_from": "ROS 2", "settings": settings.model_dump(), **vars(report)}
    )
    for cause, count in report.left_out.items():
        note(f"Left out {count} {cause}.")
    for text in report.notes:
        note(text)
    if json:
        print_json(vars(report))
        return
    rows = [
        [
            name,
            a["topic"],
            a["frame"] or "-",
            " ".join(a["poses"]) or "-",
            str(a["messages"]),
            str(a["boxes"]),
        ]
        for name, a in report.agents.items()
    ]
    headers = ("agent", "topic", "frame", "poses from", "messages", "boxes")
    print_table(f"Written to {output}, with {report.world!r} as the world:", headers, rows)
