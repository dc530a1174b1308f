"""The rules of a recording's `detections` table, which is read a batch at a time."""

from dataclasses import replace

import numpy as np

from hero_v2x.arrays import BOX_FIELDS, Floats, Ints, Records, boxes_of, offsets_of
from hero_v2x.messages.classes import number_classes
from hero_v2x.messages.proposals import GROUPS, LIMITS, PROPOSAL, PROPOSAL_FLOATS
from hero_v2x.recordings.recording import Recording, RowFinder
from hero_v2x.recordings.table import Table, renumber

LONE_SEQUENCE = "0"
"""The sequence of a table that names none."""
MAX_RECORDED_BOXES = 10_000
"""In one message of a recording, which may be a detector's output before NMS."""


def with_boxes(messages: Recording, proposals: Records, owners: Ints, classes: Ints) -> Recording:
    """The `messages` with what a `BoxReader` has read."""
    proposals = proposals.take(np.lexsort((proposals["y"], proposals["x"], owners)))
    proposals["label"] = classes[proposals["label"]]
    return replace(messages, detections=proposals, offsets=offsets_of(owners, len(messages.frames)))


class BoxReader:
    """Checks batches of detections, and finds the message of each."""

    def __init__(self, messages: Recording) -> None:
        self._messages = messages
        self._find = RowFinder([messages.frames[key] for key in ("sequence", "frame", "agent")])
        self._counts = np.zeros(len(messages.frames), np.int64)
        self._labels: dict[str, int] = {}

    def read(self, table: Table) -> tuple[Records, Ints]:
        """Proposals, whose labels are places in `classes`, and for each its row of `frames`."""
        messages = self._messages
        if messages.sequences not in ([LONE_SEQUENCE], []):
            table.require("sequence")
        sequence, frame, agent = read_keys(table)
        owners = self._find(
            [renumber(*sequence, messages.sequences), frame, renumber(*agent, messages.agents)]
        )
        if (owners < 0).any():
            row = int(owners.argmin())
            key = f"sequence {sequence[1][sequence[0][row]]!r}, frame {frame[row]}, agent {agent[1][agent[0][row]]!r}"
            table.fail(row, f"the frames table has no row for {key}")
        np.add.at(self._counts, owners, 1)
        crowded = self._counts[owners] > MAX_RECORDED_BOXES
        table.refuse(
            crowded, f"its message has over {MAX_RECORDED_BOXES:,} boxes; is the frame column right?"
        )
        proposals = _proposals(table)
        proposals["label"] = self.number_labels(table)
        return proposals, owners

    def number_labels(self, table: Table) -> Ints:
        """Each row's place in `classes`."""
        codes, names = table.text("label", "")
        places = [self._labels.setdefault(name, len(self._labels)) for name in names]
        self.classes()  # raises as soon as there are too many
        return np.array(places, np.int64)[codes]

    def classes(self) -> tuple[Ints, dict[int, str]]:
        """The class number of each label so far, and a name for each number."""
        numbers = number_classes(self._labels)
        return np.array(numbers, np.int64), dict(
            sorted(zip(numbers, self._labels, strict=True), reverse=True)
        )


def read_boxes(table: Table) -> Floats:
    """The boxes of any table that has them, (n, 7)."""
    table.require(*BOX_FIELDS)
    return np.column_stack([table.numbers(name, LIMITS[name]) for name in BOX_FIELDS])


def read_keys(detections: Table) -> tuple[tuple[Ints, list[str]], Ints, tuple[Ints, list[str]]]:
    """The sequence, frame and agent of each row."""
    detections.require("frame", "agent", *BOX_FIELDS)
    sequence = detections.text("sequence", None if "sequence" in detections else LONE_SEQUENCE)
    return sequence, detections.integers("frame"), detections.text("agent")


def _proposals(table: Table) -> Records:
    if "alpha_pos" not in table and "alpha_neg" not in table:
        table.require("score")
    rows: Records = np.empty(table.size, PROPOSAL)
    boxes_of(rows)[:] = read_boxes(table)
    for name in PROPOSAL_FLOATS[len(BOX_FIELDS) :]:
        rows[name] = table.numbers(name, LIMITS[name], np.nan)
    for a, b in GROUPS:
        table.refuse(np.isnan(rows[a]) != np.isnan(rows[b]), f"{a} and {b} must be given together")
    table.refuse(np.isnan(rows["score"]) & np.isnan(rows["alpha_pos"]), "score is empty or NaN")
    table.refuse(np.isnan(rows["var_x"]) & (np.abs(rows["cov_xy"]) > 0), "cov_xy needs var_x and var_y")
    table.refuse(rows["cov_xy"] ** 2 >= rows["var_x"] * rows["var_y"], f"cov_xy {LIMITS['cov_xy'].rule}")
    return rows
