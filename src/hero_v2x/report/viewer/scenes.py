"""What is the same for every method: the ego's frames, and where each agent was."""

from itertools import pairwise
from typing import Any

import numpy as np

from hero_v2x.arrays import Floats, Ints, Records
from hero_v2x.fusion.inbox import TIME_TOLERANCE
from hero_v2x.recordings.recording import Recording
from hero_v2x.report.viewer.packing import Table


def frame_table(recording: Recording, ego: str) -> Table:
    """For each ego frame: its sequence, the seconds since that began, and the ego's true pose in the world."""
    frames = recording.frames.take(recording.ego_rows(ego))
    first = np.searchsorted(frames["sequence"], frames["sequence"])
    return {
        "sequence": frames["sequence"],
        "time": frames["time"] - frames["time"][first],
        **{name: frames[f"true_{name}"] for name in ("x", "y", "yaw")},
    }


def sequence_list(recording: Recording, ego: str) -> list[dict[str, Any]]:
    """Each sequence's name, whether it is scored, and its agents, the ego first, with their first detectors."""
    frames, names = recording.frames, recording.agents
    labelled = (
        [False] * len(recording.sequences) if recording.truth is None else recording.labelled().tolist()
    )
    sequences: list[dict[str, Any]] = [
        {"name": name, "labelled": scored, "agents": []}
        for name, scored in zip(recording.sequences, labelled, strict=True)
    ]
    _, firsts = np.unique(frames["sequence"] * len(names) + frames["agent"], return_index=True)
    for row in sorted(frames[firsts], key=lambda row: names[row["agent"]] != ego):
        station, detector = int(row["agent"]), recording.detectors[row["detector"]]
        agent = {"station": station, "name": names[station], "detector": detector}
        sequences[row["sequence"]]["agents"].append(agent)
    return sequences


def whereabouts(recording: Recording, ego: str, frames: Ints, stations: Ints) -> Table:
    """For each of `stations`, at its place among the ego's `frames`: its newest message's age, and where the
    agent truly was in the ego's frame when it sent that. `disturbed` says that the two reported something else.
    """
    own = recording.frames.take(recording.ego_rows(ego)[frames])
    heard = recording.frames.take(_newest(recording, own, stations))
    is_ego = stations == recording.agents.index(ego)
    heard[is_ego] = own[is_ego]
    true = _seen_from(own, heard, "true_")
    return {
        "age": own["time"] - heard["time"],
        "disturbed": (_seen_from(own, heard, "") != true).any(axis=0),
        **{"true_x": true[0], "true_y": true[1]},
    }


def _newest(recording: Recording, own: Records, stations: Ints) -> Ints:
    """The row of each station's newest message that had arrived by the ego's message beside it."""
    frames, count = recording.frames, len(recording.agents)
    streams, asked = frames["sequence"] * count + frames["agent"], own["sequence"] * count + stations
    rows, order = np.empty(len(asked), np.int64), asked.argsort()
    wanted, bounds = np.unique(asked[order], return_index=True)
    for stream, (low, high) in zip(wanted, pairwise([*bounds, len(asked)]), strict=True):
        start, end = np.searchsorted(streams, (stream, stream + 1))
        # Rows are in time order; this is when each, or a newer one, had arrived.
        arrivals = np.minimum.accumulate(frames["arrival"][start:end][::-1])[::-1]
        deadlines = own["arrival"][order[low:high]] + TIME_TOLERANCE
        rows[order[low:high]] = start + np.searchsorted(arrivals, deadlines, "right") - 1
    return rows


def _seen_from(own: Records, other: Records, prefix: str) -> Floats:
    """(2, n): the x and y of `other`, by the pose fields with this prefix."""
    dx, dy = (other[prefix + name] - own[prefix + name] for name in ("x", "y"))
    cos, sin = np.cos(own[prefix + "yaw"]), np.sin(own[prefix + "yaw"])
    return np.stack((cos * dx + sin * dy, cos * dy - sin * dx))
