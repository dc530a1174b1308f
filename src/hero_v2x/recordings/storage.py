"""Recordings as folders of tables."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hero_v2x.arrays import Ints, Records, groups_of
from hero_v2x.errors import InputError
from hero_v2x.files import atomic_write
from hero_v2x.recordings.formats import SUFFIXES, read_batches, read_table, stored_details, write_table
from hero_v2x.recordings.frames_table import implied_frames, read_messages, refuse_milliseconds
from hero_v2x.recordings.parts import committed
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.schema import COLUMNS, from_tables
from hero_v2x.recordings.table import Table


def read_recording(path: Path | str, *, truth: bool = True) -> Recording:
    """Read a recording folder, or a lone detections file. With `truth=False` the truth is not even opened."""
    messages, detections = open_recording(Path(path))
    file = _file(Path(path), "truth") if truth else None
    return from_tables(messages, detections, read_table(file, COLUMNS["truth"]) if file else None)


def open_recording(path: Path) -> tuple[Recording, Iterator[Table]]:
    """Its messages, with no boxes, and its detections, which are read as they are asked for."""
    parts = committed(path)
    file, frames = (_file(path, "detections"), _file(path, "frames")) if path.is_dir() else (path, None)
    if file is None:
        raise InputError(f"{path} is not a recording: it has no detections.parquet or detections.csv")
    detections = partial(read_batches, file, COLUMNS["detections"], parts)
    if frames is None and path.is_dir() and "sequence" in next(detections()):
        # Falling back on "every pose is the origin" here would fuse a half-copied recording wrongly.
        raise InputError(
            f"{path} has no frames.parquet or frames.csv; if the boxes already share one frame,"
            " give the detections file itself"
        )
    table = read_table(frames, COLUMNS["frames"], parts) if frames else implied_frames(detections())
    messages = read_messages(str(path), table)
    if frames and not (parts or stored_details(frames)):
        refuse_milliseconds(frames, messages.frames)
    return messages, detections()


def write_recording(recording: Recording, path: Path | str, details: Mapping[str, Any] | None = None) -> None:
    """Write Parquet tables, with `details` of how they were made. A failure leaves earlier ones whole."""
    path, tables = Path(path), _tables(recording)
    check_destination(path, tables)
    with ExitStack() as stack:
        for name, table in tables.items():
            write_table(table, stack.enter_context(atomic_write(path / f"{name}.parquet")), details)


def check_destination(path: Path, tables: Collection[str] = tuple(COLUMNS)) -> None:
    """Raise unless a recording of these `tables` can be written at `path` with nothing of the user's lost."""
    if path.is_file():
        raise InputError(f"{path} is a file; a recording is a folder")
    for name in COLUMNS:
        for other in _files(path, name):
            if name not in tables or other.name != f"{name}.parquet":
                raise InputError(f"{other} would be read as part of the new recording; choose another folder")
            if not stored_details(other):
                raise InputError(f"{other} was not written by hero, and would be lost; choose another folder")


def text_column(codes: Ints, names: list[str] | dict[int, str]) -> Any:
    """Arrow text for each code, and null for the empty name."""
    if isinstance(names, dict):
        names = [names.get(code, "") for code in range(max(names, default=0) + 1)]
    return pa.array([name or None for name in names], pa.string()).take(np.ascontiguousarray(codes))


def _files(folder: Path, name: str) -> list[Path]:
    files = {name + suffix for suffix in SUFFIXES}
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [
        entry for entry in entries if entry.name.lower() in files or (entry.name == name and entry.is_dir())
    ]


def _file(folder: Path, name: str) -> Path | None:
    files = _files(folder, name)
    if len(files) > 1:
        raise InputError(f"{folder} has both {files[0].name} and {files[1].name}; keep one of them")
    return files[0] if files else None


def _tables(recording: Recording) -> dict[str, Any]:
    names: dict[str, list[str] | dict[int, str]] = {
        "sequence": recording.sequences,
        "agent": recording.agents,
        "detector": recording.detectors,
        "id": recording.truth_ids,
        "label": recording.labels,
    }

    def table(name: str, rows: Records, **keys: Ints) -> Any:
        columns = {}
        for field in COLUMNS[name]:
            values = keys[field] if field in keys else rows[field]
            column = (
                text_column(values, names[field]) if field in names else pa.array(values, from_pandas=True)
            )
            if column.null_count < len(column) or not len(column):
                columns[field] = column
        return pa.table(columns)

    owners = groups_of(recording.offsets)
    keys = {key: recording.frames[key][owners] for key in ("sequence", "frame", "agent")}
    tables = {
        "frames": table("frames", recording.frames),
        "detections": table("detections", recording.detections, **keys),
    }
    if all(
        np.array_equal(recording.frames[f"true_{name}"], recording.frames[name]) for name in ("x", "y", "yaw")
    ):
        tables["frames"] = tables["frames"].drop_columns(["true_x", "true_y", "true_yaw"])
    if recording.truth is not None:
        tables["truth"] = table("truth", recording.truth)
    return tables
