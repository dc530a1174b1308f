"""The fused table: a whole recording's output objects, in memory and on disk."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hero_v2x.arrays import BOX_FIELDS, Bools, Floats, Ints, Records, boxes_of, groups_of, join_records
from hero_v2x.files import atomic_write
from hero_v2x.fusion.objects import OBJECT, OBJECT_FLOATS, FusedObjects
from hero_v2x.geometry.boxes import own_vehicles
from hero_v2x.messages.classes import CLASS_COUNT, CLASSES, class_name
from hero_v2x.messages.proposals import LIMITS, Limit
from hero_v2x.recordings.detections_table import read_boxes
from hero_v2x.recordings.formats import (
    BATCH_ROWS,
    provenance,
    read_table,
    sidecar,
    table_format,
    table_writer,
)
from hero_v2x.recordings.recording import Recording, find_rows
from hero_v2x.recordings.storage import text_column
from hero_v2x.recordings.table import renumber

_COVARIANCE = ("var_x", "var_y", "cov_xy")
_SCORED = ("sequence", "frame", *BOX_FIELDS, "score", "label", "is_ego", *_COVARIANCE)
_ANY_SCORE = Limit(-1e300, 1e300, "must be a finite number")
_EMPTY_FRAME = 4  # takes the memory of so many sightings


class Detections(NamedTuple):
    """What scoring needs of any method's output, one row a box."""

    boxes: Floats
    scores: Floats
    labels: Ints
    frames: Ints
    """Each box's place among the ego's frames."""
    is_ego: Bools
    covariances: Floats
    """(n, 3): var_x, var_y, cov_xy; NaN where there is none."""

    def take(self, rows: Bools | Ints) -> "Detections":
        """Only these rows."""
        return Detections._make(column[rows] for column in self)


@dataclass(frozen=True)
class FusedTable:
    """`OBJECT` records of all frames, whose `source` is an index into the recording's agents."""

    records: Records
    frames: Ints

    @classmethod
    def collect(cls, outputs: Iterable[FusedObjects]) -> "FusedTable":
        """Gather a replay."""
        parts, sources = [], [np.empty(0, np.int64)]
        for objects in outputs:
            parts.append(objects.records)
            sources.append(objects.sources)
        records = join_records(parts, OBJECT)
        records["source"] = np.concatenate(sources)
        return cls(records, np.repeat(np.arange(len(parts)), np.fromiter(map(len, parts), np.int64)))

    def detections(self) -> Detections:
        """The part that is scored."""
        r = self.records
        covariances = np.column_stack([r[name] for name in _COVARIANCE])
        return Detections(
            boxes_of(r), r["score"].copy(), r["label"].copy(), self.frames, r["is_ego"] > 0, covariances
        )


def write_fused(
    path: Path, outputs: Iterable[FusedObjects], recording: Recording, ego: str, details: Mapping[str, Any]
) -> int:
    """Write a replay as it runs, and return the number of objects.

    Parquet has the `details` inside, and CSV beside it, in `NAME.csv.json`.
    """
    rows, count = recording.ego_rows(ego), 0
    quoted = pa.array([json.dumps(name, ensure_ascii=False) for name in recording.agents])
    with ExitStack() as stack:
        if table_format(path) == ".csv":
            beside = stack.enter_context(atomic_write(sidecar(path)))
            beside.write_text(provenance(details) + "\n", encoding="utf-8")
        write = stack.enter_context(table_writer(stack.enter_context(atomic_write(path)), details))
        for batch in _batches(outputs):
            fused = FusedTable.collect(batch)
            r, frames = fused.records, recording.frames.take(rows[fused.frames])
            columns = {
                "sequence": text_column(frames["sequence"], recording.sequences),
                "frame": frames["frame"],
                **{name: pa.array(r[name], from_pandas=True) for name in OBJECT_FLOATS},
                "label": text_column(r["label"], recording.labels),
                "supporters": _supporters(batch, fused, quoted),
                "source": text_column(r["source"], recording.agents),
                "is_ego": r["is_ego"] > 0,
                "track_id": pa.array(r["track"], mask=r["track"] < 0),
            }
            write(pa.table(columns))
            rows, count = rows[len(batch) :], count + len(r)
    return count


def _batches(outputs: Iterable[FusedObjects]) -> Iterator[list[FusedObjects]]:
    batch: list[FusedObjects] = []
    size = 0
    for objects in outputs:
        if size >= BATCH_ROWS:
            yield batch
            batch, size = [], 0
        batch.append(objects)
        size += len(objects.clusters.sightings) + _EMPTY_FRAME
    yield batch


def _supporters(batch: list[FusedObjects], fused: FusedTable, quoted: Any) -> Any:
    """For each object, a JSON list of the agents that saw it."""
    stations = np.concatenate([o.stations[o.clusters.sightings["agent"]] for o in batch])
    sizes = [np.diff(o.clusters.offsets) for o in batch]
    offsets, firsts = np.append(0, np.concatenate(sizes).cumsum()), np.cumsum([0, *map(len, sizes)])
    names = quoted.take(stations[np.lexsort((stations, groups_of(offsets)))])
    lists = pc.binary_join(pa.LargeListArray.from_arrays(offsets, names), ", ")
    return pc.binary_join_element_wise(
        "[", lists.take(firsts[fused.frames] + fused.records["cluster"]), "]", ""
    )


def read_detections(path: Path | str, recording: Recording, ego: str = "ego") -> Detections:
    """Any table of boxes and scores in the ego's frames of `recording`."""
    table = read_table(Path(path), _SCORED)
    table.require("frame", *BOX_FIELDS, "score")
    frames = recording.frames.take(recording.ego_rows(ego))
    codes, names = table.text("sequence", recording.sequences[0] if len(recording.sequences) == 1 else None)
    numbers = table.integers("frame")
    places = find_rows(
        [frames["sequence"], frames["frame"]], [renumber(codes, names, recording.sequences), numbers]
    )
    if (places < 0).any():
        row = int(places.argmin())
        table.fail(
            row,
            f"{ego!r} has no frame {numbers[row]} of sequence {names[codes[row]]!r} in {recording.source}",
        )

    known = {class_name(name): number for number, name in recording.labels.items()} | {CLASSES[0]: 0}
    codes, names = table.text("label", "")
    labels = np.array([known.get(class_name(name), CLASS_COUNT) for name in names], np.int64)[codes]
    boxes = read_boxes(table)
    is_ego = table.flags("is_ego") if "is_ego" in table else own_vehicles(boxes)
    covariances = np.column_stack([table.numbers(name, LIMITS[name], np.nan) for name in _COVARIANCE])
    covariances[:, 2] = np.nan_to_num(covariances[:, 2])
    return Detections(boxes, table.numbers("score", _ANY_SCORE), labels, places, is_ego, covariances)
