"""What is the same for every method: the ego's frames, and where each agent was."""

from itertools import pairwise

import numpy as np

from hero_v2x.arrays import Floats, Ints, Records
from hero_v2x.fusion.inbox import TIME_TOLERANCE
from hero_v2x.geometry.poses import wrap_angle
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


def rosters(recording: Recording, ego: str) -> list[list[dict[str, object]]]:
    """The agents of each sequence, the ego first, and the detector that each began with."""
    frames, names = recording.frames, recording.agents
    _, firsts = np.unique(frames["sequence"] * len(names) + frames["agent"], return_index=True)
    found: list[list[dict[str, object]]] = [[] for _ in recording.sequences]
    for row in sorted(frames[firsts], key=lambda row: names[row["agent"]] != ego):
        detector = recording.detectors[row["detector"]]
        found[row["sequence"]].append(
            {"station": int(row["agent"]), "name": names[row["agent"]], "detector": detector}
        )
    return found


def whereabouts(recording: Recording, ego: str, frames: Ints, stations: Ints) -> Table:
    """For each of `stations`, at its place among the ego's `frames`: its newest message's age and pose.

    The pose is in the ego's frame, both as the two agents reported theirs and as they truly were.
    """
    own = recording.frames.take(recording.ego_rows(ego)[frames])
    heard = recording.frames.take(_newest(recording, own, stations))
    is_ego = stations == recording.agents.index(ego)
    heard[is_ego] = own[is_ego]
    reported, true = _seen_from(own, heard, ""), _seen_from(own, heard, "true_")
    return {
        "age": own["time"] - heard["time"],
        "disturbed": np.any(np.not_equal(reported, true), axis=0),
        **dict(zip(("x", "y", "yaw"), reported, strict=True)),
        **dict(zip(("true_x", "true_y", "true_yaw"), true, strict=True)),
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


def _seen_from(own: Records, other: Records, prefix: str) -> tuple[Floats, Floats, Floats]:
    dx, dy, turn = (other[prefix + name] - own[prefix + name] for name in ("x", "y", "yaw"))
    cos, sin = np.cos(own[prefix + "yaw"]), np.sin(own[prefix + "yaw"])
    return cos * dx + sin * dy, cos * dy - sin * dx, wrap_angle(turn)
