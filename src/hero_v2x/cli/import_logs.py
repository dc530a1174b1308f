"""`hero import` of other programs' detections."""

from pathlib import Path
from typing import Literal

from hero_v2x.cli.console import note, print_json
from hero_v2x.cli.flags import Json, Output
from hero_v2x.recordings.dmstrack import import_dmstrack
from hero_v2x.recordings.storage import write_recording


def dmstrack(
    source: Path,
    /,
    *,
    output: Output,
    split: Literal["test", "val", "train"] = "test",
    detector: Literal["pointpillars", "cobevt"] = "pointpillars",
    json: Json = False,
) -> None:
    """V2V4Real's detections and labels, as DMSTrack publishes them.

    Parameters
    ----------
    source
        A checkout of github.com/eddyhkchiu/DMSTrack.
    output
        The folder of the new recording.
    split
        DMSTrack calls the test split val; either name reads it.
    detector
        Each car's own boxes, or those that CoBEVT fused from feature maps, as the ego's.
    """
    recording = import_dmstrack(source, "train" if split == "train" else "test", detector, note)
    write_recording(recording, output, {"imported_from": "DMSTrack", "split": split, "detector": detector})
    counts = {
        "sequences": len(recording.sequences),
        "frames": len(recording.ego_rows("ego")),
        "detections": len(recording.detections),
    }
    if json:
        print_json(counts)
    else:
        print(f"{', '.join(f'{count} {name}' for name, count in counts.items())}, written to {output}")
