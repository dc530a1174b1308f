"""The fused table: a whole recording's output objects, in memory and on disk."""

import json
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hero_v2x.arrays import BOX_FIELDS, Bools, Floats, Ints, Records, as_matrix, boxes_of
from hero_v2x.files import atomic_write
from hero_v2x.fusion.objects import OBJECT, OBJECT_FLOATS, FusedObjects
from hero_v2x.geometry.boxes import own_vehicles
from hero_v2x.messages.classes import CLASS_COUNT
from hero_v2x.messages.proposals import LIMITS, Limit
from hero_v2x.recordings.formats import provenance, read_table, sidecar, table_format, write_table
from hero_v2x.recordings.recording import Recording, find_rows
from hero_v2x.recordings.schema import read_boxes
from hero_v2x.recordings.storage import text_column
from hero_v2x.recordings.table import renumber

_COVARIANCE = ("var_x", "var_y", "cov_xy")
_SCORED = ("sequence", "frame", *BOX_FIELDS, "score", "label", "is_ego", *_COVARIANCE)
_ANY_SCORE = Limit(-1e300, 1e300, "must be a finite number")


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
    supporters: list[str]
    """For each object, a JSON list of the agents that saw it. Empty if they were not asked for."""

    @classmethod
    def collect(cls, outputs: Iterable[FusedObjects], agents: list[str] | None = None) -> "FusedTable":
        """Gather a replay. Given the recording's `agents`, it also names each object's supporters."""
        parts, sources, supporters = [as_matrix(np.empty(0, OBJECT))], [np.empty(0, np.int64)], []
        quoted = [json.dumps(name, ensure_ascii=False) for name in agents or ()]
        for objects in outputs:
            parts.append(as_matrix(objects.records))
            sources.append(objects.sources)
            if agents:
                seen_by = objects.stations[objects.clusters.sightings["agent"]].tolist()
                offsets = objects.clusters.offsets.tolist()
                for c in objects.records["cluster"].tolist():
                    names = [quoted[station] for station in sorted(seen_by[offsets[c] : offsets[c + 1]])]
                    supporters.append(f"[{', '.join(names)}]")
        records = np.concatenate(parts).view(OBJECT)[:, 0]
        records["source"] = np.concatenate(sources)
        return cls(
            records, np.repeat(np.arange(len(parts) - 1), [len(part) for part in parts[1:]]), supporters
        )

    def detections(self) -> Detections:
        """The part that is scored."""
        r = self.records
        covariances = np.column_stack([r[name] for name in _COVARIANCE])
        return Detections(
            boxes_of(r), r["score"].copy(), r["label"].copy(), self.frames, r["is_ego"] > 0, covariances
        )

    def write(self, path: Path, recording: Recording, ego: str, details: Mapping[str, Any]) -> None:
        """Write Parquet with `details` inside, or CSV with them beside it, in `NAME.csv.json`."""
        r, frames = self.records, recording.frames.take(recording.ego_rows(ego)[self.frames])
        columns = {
            "sequence": text_column(frames["sequence"], recording.sequences),
            "frame": frames["frame"],
            **{name: pa.array(r[name], from_pandas=True) for name in OBJECT_FLOATS},
            "label": text_column(r["label"], recording.labels),
            "supporters": pa.array(self.supporters, pa.string()),
            "source": text_column(r["source"], recording.agents),
            "is_ego": r["is_ego"] > 0,
            "track_id": pa.array(r["track"], mask=r["track"] < 0),
        }
        with ExitStack() as stack:
            if table_format(path) == ".csv":
                beside = stack.enter_context(atomic_write(sidecar(path)))
                beside.write_text(provenance(details) + "\n", encoding="utf-8")
            write_table(pa.table(columns), stack.enter_context(atomic_write(path)), details)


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

    known = {name.casefold(): number for number, name in recording.labels.items()} | {"": 0, "unknown": 0}
    codes, names = table.text("label", "")
    labels = np.array([known.get(name.casefold(), CLASS_COUNT) for name in names], np.int64)[codes]
    boxes = read_boxes(table)
    is_ego = table.flags("is_ego") if "is_ego" in table else own_vehicles(boxes)
    covariances = np.column_stack([table.numbers(name, LIMITS[name], np.nan) for name in _COVARIANCE])
    covariances[:, 2] = np.nan_to_num(covariances[:, 2])
    return Detections(boxes, table.numbers("score", _ANY_SCORE), labels, places, is_ego, covariances)
