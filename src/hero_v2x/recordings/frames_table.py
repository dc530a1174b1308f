"""The rules of a recording's `frames` table."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from hero_v2x.arrays import Records, offsets_of
from hero_v2x.errors import InputError
from hero_v2x.fusion.inbox import MAX_PEERS
from hero_v2x.messages.message import HEADER_LIMITS
from hero_v2x.messages.proposals import PROPOSAL
from hero_v2x.recordings.detections_table import read_keys
from hero_v2x.recordings.recording import FRAME, Recording, find_rows
from hero_v2x.recordings.table import Table, renumber

LONE_PERIOD = 0.1
"""Seconds between the frames of detections that come without a `frames` table."""

_SLOWEST_STEP = 10.0  # 100 Hz, in milliseconds


def implied_frames(detections: Iterable[Table]) -> Table:
    """For detections that come alone: each agent of a sequence speaks in each of its frames, from the origin."""
    frames: defaultdict[str, set[int]] = defaultdict(set)
    agents: defaultdict[str, set[str]] = defaultdict(set)
    for table in detections:
        (codes, sequences), frame, (agent, names) = read_keys(table)
        order = codes.argsort(kind="stable")
        for sequence, (start, end) in zip(
            sequences, pairwise(offsets_of(codes, len(sequences))), strict=True
        ):
            frames[sequence].update(np.unique(frame[order[start:end]]).tolist())
            agents[sequence].update(names[code] for code in np.unique(agent[order[start:end]]))
            if len(agents[sequence]) > MAX_PEERS + 1:
                raise InputError(
                    f"{table.source} has over {MAX_PEERS + 1} agents at once, and no frames table"
                )
    streams = [(sequence, agent, [*frames[sequence]]) for sequence in agents for agent in agents[sequence]]
    owners = np.repeat(np.arange(len(streams)), [len(stream[2]) for stream in streams])
    numbers = np.fromiter(chain.from_iterable(stream[2] for stream in streams), np.int64)
    columns = {
        "sequence": np.array([stream[0] for stream in streams], object)[owners],
        "agent": np.array([stream[1] for stream in streams], object)[owners],
        "frame": numbers,
        "time": numbers * LONE_PERIOD,
        **dict.fromkeys(("x", "y", "yaw", "xy_std", "yaw_std"), np.zeros(len(numbers))),
    }
    return Table.from_columns("the frames implied by the detections", columns, columns)


def read_messages(source: str, table: Table) -> Recording:
    """A recording of a `frames` table, with no boxes yet."""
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
    rows = rows.take(np.lexsort((rows["arrival"], rows["time"], rows["agent"], rows["sequence"])))
    boxes, offsets = np.empty(0, PROPOSAL), np.zeros(len(rows) + 1, np.int64)
    return Recording(source, rows, boxes, offsets, None, sequences, agents, detectors, [], {})


def refuse_milliseconds(source: Path, rows: Records) -> None:
    """Times that count from a drive's start are small in any unit, but the steps between frames are not."""
    follows = (np.diff(rows["sequence"]) == 0) & (np.diff(rows["agent"]) == 0) & (np.diff(rows["frame"]) == 1)
    steps = np.diff(rows["time"])[follows]
    if len(steps) and np.median(steps) >= _SLOWEST_STEP:
        raise InputError(
            f"{source}: time rises by {np.median(steps):g} from frame to frame, and must be in seconds (not"
            " milliseconds). If the frames really are that far apart, give each a sequence of its own"
        )
