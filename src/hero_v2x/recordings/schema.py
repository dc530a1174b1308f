"""The recording format: from tables to a checked, sorted `Recording`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hero_v2x.arrays import BOX_FIELDS, Ints, Records, boxes_of, join_records
from hero_v2x.messages.proposals import PROPOSAL, PROPOSAL_FLOATS
from hero_v2x.recordings.detections_table import BoxReader, read_boxes, with_boxes
from hero_v2x.recordings.frames_table import implied_frames, read_messages
from hero_v2x.recordings.recording import FRAME_FLOATS, TRUTH, Recording
from hero_v2x.recordings.table import Table, renumber

COLUMNS = {
    "frames": ("sequence", "frame", "agent", *FRAME_FLOATS, "detector"),
    "detections": ("sequence", "frame", "agent", *PROPOSAL_FLOATS, "label"),
    "truth": ("sequence", "frame", *BOX_FIELDS, "id", "label"),
}


def recording_from_columns(
    frames: Mapping[str, Any] | None, detections: Mapping[str, Any], truth: Mapping[str, Any] | None = None
) -> Recording:
    """Check and index tables given as columns by name, as docs/formats.md describes them."""
    boxes = [Table.from_columns("detections", detections, COLUMNS["detections"])]
    table = (
        implied_frames(boxes) if frames is None else Table.from_columns("frames", frames, COLUMNS["frames"])
    )
    objects = None if truth is None else Table.from_columns("truth", truth, COLUMNS["truth"])
    return from_tables(read_messages("the recording", table), boxes, objects)


def from_tables(messages: Recording, detections: Iterable[Table], truth: Table | None) -> Recording:
    """Check the other tables, and tie them to the `messages`. The order of their rows makes no difference."""
    reader = BoxReader(messages)
    batches, owners = zip(*map(reader.read, detections), strict=True)
    truth_labels = reader.number_labels(truth) if truth else np.empty(0, np.int64)
    classes, labels = reader.classes()
    objects, ids = _truth(truth, messages.sequences, classes[truth_labels]) if truth else (None, [])
    proposals = join_records(batches, PROPOSAL)
    messages = replace(messages, truth=objects, truth_ids=ids, labels=labels)
    return with_boxes(messages, proposals, np.concatenate(owners), classes)


def _truth(table: Table, sequences: list[str], labels: Ints) -> tuple[Records, list[str]]:
    rows: Records = np.empty(table.size, TRUTH)
    codes, names = table.text("sequence", None if len(sequences) != 1 else sequences[0])
    rows["sequence"] = renumber(codes, names, sequences)
    if (rows["sequence"] < 0).any():
        row = int(rows["sequence"].argmin())
        table.fail(row, f"no message belongs to sequence {names[codes[row]]!r}")
    boxes_of(rows)[:] = read_boxes(table)
    rows["frame"], rows["label"] = table.integers("frame"), labels
    rows["id"], ids = table.text("id", "")
    return rows[np.lexsort((rows["y"], rows["x"], rows["frame"], rows["sequence"]))], ids
