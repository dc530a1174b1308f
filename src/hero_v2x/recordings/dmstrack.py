"""V2V4Real's detections and labels, from the text files that DMSTrack publishes.

Both cars' boxes are already in the ego's LiDAR frame, with the y and z columns swapped.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from hero_v2x.arrays import BOX_FIELDS
from hero_v2x.errors import InputError
from hero_v2x.messages.proposals import LIMITS
from hero_v2x.recordings.detections_table import read_boxes
from hero_v2x.recordings.formats import read_headless
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.schema import recording_from_columns

_DETECTIONS = "data/v2v4real/detection"
_BOX = ("height", "width", "length", "x", "z", "y", "yaw")
_DETECTION_COLUMNS = ("frame", *[""] * 5, "score", *_BOX, "")
_LABEL_COLUMNS = ("frame", "id", *[""] * 8, *_BOX)
_PERIOD = 0.1


def import_dmstrack(
    source: Path,
    split: Literal["train", "test"] = "test",
    detector: Literal["pointpillars", "cobevt"] = "pointpillars",
    note: Callable[[str], None] = lambda text: None,
) -> Recording:
    """Each car's PointPillars boxes, or CoBEVT's fused ones as the ego's. Poses are declared exact."""
    root = source / "AB3DMOT" if (source / "AB3DMOT").is_dir() else source
    name = "val" if split == "test" else "train"
    labels = root / f"scripts/KITTI/v2v4real_{name}_label"
    # Despite this folder's name, its boxes are each car's own detections.
    single = root / _DETECTIONS / f"multi_sensor_differentiable_kalman_filter_Car_{name}"
    agents = {"ego": single / "ego", "1": single / "1"}
    if detector == "cobevt":
        agents = {"ego": root / _DETECTIONS / f"cobevt_Car_{name}"}
    sequences = sorted(
        {file.stem for folder in (labels, *agents.values()) for file in folder.glob("[0-9]*.txt")}
    )
    if split == "train" and "0000" in sequences:
        sequences.remove("0000")
        note("Left out training sequence 0000: it is a copy of test sequence 0000.")
    if not sequences:
        raise InputError(f"{source} is not a DMSTrack checkout: {labels} has no label files")

    frames, detections, truth = [], [], []
    for sequence in sequences:
        truth.append(_read(labels / f"{sequence}.txt", _LABEL_COLUMNS, " ", sequence=sequence))
        for agent, folder in agents.items():
            detections.append(
                _read(folder / f"{sequence}.txt", _DETECTION_COLUMNS, ",", sequence=sequence, agent=agent)
            )
        last = max(
            part["frame"].to_numpy().max(initial=0) for part in (truth[-1], *detections[-len(agents) :])
        )
        numbers = np.arange(last + 1)
        exact = dict.fromkeys(("x", "y", "yaw", "xy_std", "yaw_std"), np.zeros(len(numbers)))
        for agent in agents:
            columns = {"frame": numbers, "time": numbers * _PERIOD, **exact}
            frames.append(_with_names(columns, sequence=sequence, agent=agent, detector=detector))
    tables = [pa.concat_tables(parts) for parts in (frames, detections, truth)]
    return recording_from_columns(
        *(dict(zip(table.column_names, table.columns, strict=True)) for table in tables)
    )


def _read(path: Path, headers: tuple[str, ...], delimiter: str, **names: str) -> Any:
    table = read_headless(path, headers, delimiter)
    columns: dict[str, Any] = {"frame": table.integers("frame")}
    table.refuse((columns["frame"] < 0) | (columns["frame"] >= 10**6), "frame must be from 0 to 999,999")
    columns |= dict(zip(BOX_FIELDS, read_boxes(table).T, strict=True))
    if "score" in table:
        columns["score"] = table.numbers("score", LIMITS["score"])
    else:
        columns["id"] = table.columns["id"]
    return _with_names(columns, **names)


def _with_names(columns: dict[str, Any], **names: str) -> Any:
    return pa.table(columns | {key: pa.repeat(name, len(columns["frame"])) for key, name in names.items()})
