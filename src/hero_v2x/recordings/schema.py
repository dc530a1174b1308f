"""The rules of the recording format: from tables to a checked, sorted `Recording`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hero_v2x.arrays import BOX_FIELDS, Floats, Ints, Records, boxes_of, offsets_of
from hero_v2x.messages.classes import number_classes
from hero_v2x.messages.message import HEADER_LIMITS
from hero_v2x.messages.proposals import GROUPS, LIMITS, PROPOSAL, PROPOSAL_FLOATS
from hero_v2x.recordings.recording import FRAME, FRAME_FLOATS, TRUTH, Recording, find_rows
from hero_v2x.recordings.table import Table, renumber

COLUMNS = {
    "frames": ("sequence", "frame", "agent", *FRAME_FLOATS, "detector"),
    "detections": ("sequence", "frame", "agent", *PROPOSAL_FLOATS, "label"),
    "truth": ("sequence", "frame", *BOX_FIELDS, "id", "label"),
}
LONE_SEQUENCE = "0"
"""The sequence of a table that names none."""
LONE_PERIOD = 0.1
"""Seconds between the frames of detections that come without a `frames` table."""


def recording_from_columns(
    frames: Mapping[str, Any] | None, detections: Mapping[str, Any], truth: Mapping[str, Any] | None = None
) -> Recording:
    """Check and index tables given as columns by name, as docs/formats.md describes them."""
    return from_tables(
        "the recording",
        None if frames is None else Table.from_columns("frames", frames, COLUMNS["frames"]),
        Table.from_columns("detections", detections, COLUMNS["detections"]),
        None if truth is None else Table.from_columns("truth", truth, COLUMNS["truth"]),
    )


def from_tables(source: str, frames: Table | None, detections: Table, truth: Table | None) -> Recording:
    """Check the tables and tie them together. The result does not depend on the order of their rows."""
    lone = frames is None
    detections.require(*(() if lone else ("sequence",)), "frame", "agent", *BOX_FIELDS)
    sequence = detections.text("sequence", None if "sequence" in detections else LONE_SEQUENCE)
    frame, agent = detections.integers("frame"), detections.text("agent")
    messages, sequences, agents, detectors = _messages(frames or _implied_frames(sequence, frame, agent))
    owners = find_rows(
        [messages["sequence"], messages["frame"], messages["agent"]],
        [renumber(*sequence, sequences), frame, renumber(*agent, agents)],
    )
    if (owners < 0).any():
        row = int(owners.argmin())
        key = f"sequence {sequence[1][sequence[0][row]]!r}, frame {frame[row]}, agent {agent[1][agent[0][row]]!r}"
        detections.fail(row, f"the frames table has no row for {key}")

    label, label_names = detections.text("label", "")
    truth_label, truth_names = truth.text("label", "") if truth else (label[:0], [])
    numbers = np.array(number_classes(label_names + truth_names), np.int64)
    labels = dict(reversed([*zip(numbers.tolist(), label_names + truth_names, strict=True)]))
    proposals = _proposals(detections)
    proposals["label"] = numbers[label]
    proposals = proposals[np.lexsort((proposals["y"], proposals["x"], owners))]
    objects, ids = _truth(truth, sequences, numbers[len(label_names) + truth_label]) if truth else (None, [])
    offsets = offsets_of(owners, len(messages))
    return Recording(source, messages, proposals, offsets, objects, sequences, agents, detectors, ids, labels)


def read_boxes(table: Table) -> Floats:
    """The boxes of any table that has them, (n, 7)."""
    table.require(*BOX_FIELDS)
    return np.column_stack([table.numbers(name, LIMITS[name]) for name in BOX_FIELDS])


def _implied_frames(sequence: tuple[Ints, list[str]], frame: Ints, agent: tuple[Ints, list[str]]) -> Table:
    """Each agent of a sequence speaks in each of its frames, from the origin."""
    rows = np.empty((0, 3), np.int64)
    for code in range(len(sequence[1])):
        own = sequence[0] == code
        grid = np.meshgrid(code, np.unique(frame[own]), np.unique(agent[0][own]))
        rows = np.vstack((rows, np.reshape(grid, (3, -1)).T))
    columns = {
        "sequence": np.array(sequence[1], str)[rows[:, 0]],
        "frame": rows[:, 1],
        "agent": np.array(agent[1], str)[rows[:, 2]],
        "time": rows[:, 1] * LONE_PERIOD,
        **dict.fromkeys(("x", "y", "yaw", "xy_std", "yaw_std"), np.zeros(len(rows))),
    }
    return Table.from_columns("the frames implied by the detections", columns, COLUMNS["frames"])


def _messages(table: Table) -> tuple[Records, list[str], list[str], list[str]]:
    table.require("sequence", "frame", "agent", "time", "x", "y", "yaw")
    rows: Records = np.empty(table.size, FRAME)
    rows["sequence"], sequences = table.text("sequence")
    rows["agent"], agents = table.text("agent")
    rows["frame"] = table.integers("frame")
    defaults = {"z": 0.0, "roll": 0.0, "pitch": 0.0, "xy_std": np.nan, "yaw_std": np.nan}
    for name, limit in HEADER_LIMITS.items():
        rows[name] = table.numbers(name, limit, defaults.get(name))
    for name, like in {"arrival": "time", "true_x": "x", "true_y": "y", "true_yaw": "yaw"}.items():
        rows[name] = table.numbers(name, HEADER_LIMITS[like], rows[like])

    codes, names = table.text("detector", "")
    unnamed = codes == (0 if "" in names else -1)
    detectors = sorted({*filter(None, names), *(agents[i] for i in np.unique(rows["agent"][unnamed]))})
    by_agent = renumber(rows["agent"], agents, detectors)
    rows["detector"] = np.where(unnamed, by_agent, renumber(codes, names, detectors))

    # A message that was heard twice has one time, and two arrivals.
    for name, columns in {"frame": ("frame",), "time": ("time", "arrival")}.items():
        key = [rows[column] for column in ("sequence", "agent", *columns)]
        table.refuse(find_rows(key, key) != np.arange(table.size), f"repeats a sequence, agent and {name}")
    order = np.lexsort((rows["arrival"], rows["time"], rows["agent"], rows["sequence"]))
    return rows[order], sequences, agents, detectors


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
