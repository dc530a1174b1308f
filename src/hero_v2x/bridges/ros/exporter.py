"""A recording, fused, to a bag."""

import math
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy.spatial.transform import Rotation

from hero_v2x.arrays import Floats, Ints, Records, as_matrix
from hero_v2x.bridges.one_clock import on_one_clock
from hero_v2x.bridges.ros.definitions import AUTOWARE, MARKERS, ODOMETRY, TF, VISION
from hero_v2x.bridges.ros.markers import marker_array
from hero_v2x.bridges.ros.outgoing import detected_objects, detection_array, header, odometry, transform
from hero_v2x.bridges.ros.topics import FUSED_TOPIC
from hero_v2x.bridges.ros.writing import Storage, new_bag, ros_names
from hero_v2x.errors import InputError, listed
from hero_v2x.messages.evidence import joint_score
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.formats import provenance
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline, Traffic

MessageType = Literal["vision", "autoware"]

_BUILDERS = {"vision": (VISION, detection_array), "autoware": (AUTOWARE, detected_objects)}
_MARKER_TOPIC = "/hero/markers"
# Seconds. To tf2 a stamp of zero means "the latest", and ROS counts in 32 bits.
_EARLIEST, _LATEST = 1, 2**31 - 1
_PAUSE = 5  # seconds between sequences: longer than any message or track lasts


def export_bag(
    recording: Recording,
    path: Path | str,
    pipeline: Pipeline | None = None,
    *,
    sequence: str | None = None,
    message_type: MessageType = "vision",
    storage: Storage | None = None,
    inputs: bool = False,
    markers: bool = True,
    traffic: Traffic | None = None,
    progress: Progress = unwatched,
) -> dict[str, Any]:
    """Fuse and write, a frame at a time. Returns the counts, each agent's frame and each sequence's shift in time."""
    pipeline = pipeline or Pipeline()
    recording = recording if sequence is None else _only(recording, sequence, pipeline.ego)
    given, recording = len(recording.frames), on_one_clock(recording, pipeline.ego)
    frames, ego_rows = recording.frames, recording.ego_rows(pipeline.ego)
    shifts = _shifts(recording)
    stamps, logged = (_nanoseconds(frames[name], shifts[frames["sequence"]]) for name in ("time", "arrival"))
    # Outputs come in the order of their stamps, and none waits for more than it was fused from.
    logged[ego_rows] = np.minimum.accumulate(logged[ego_rows][::-1])[::-1]
    poses = as_matrix(frames)[:, :6]
    poses = np.hstack((poses[:, :3], Rotation.from_euler("xyz", poses[:, 3:]).as_quat()))
    names = ros_names(recording.agents)
    summary: dict[str, Any] = {
        "frames": len(ego_rows),
        "objects": 0,
        "mistimed": given - len(frames),
        "agents": {agent: f"{name}/base_link" for agent, name in zip(recording.agents, names, strict=True)},
        "time_shifts": {recording.sequences[i]: int(shifts[i]) for i in np.unique(frames["sequence"])},
    }
    details = {**pipeline.describe(), "agents": summary["agents"], "time_shifts": summary["time_shifts"]}
    kind, build = _BUILDERS[message_type]
    is_ego = frames["agent"] == recording.agents.index(pipeline.ego)
    with new_bag(Path(path), storage, provenance(details)) as write:
        outputs = pipeline.replay(pipeline.prepare(recording), traffic)
        for done, row in enumerate(np.lexsort((is_ego, logged)).tolist(), 1):
            name, stamp, now = names[frames["agent"][row]], int(stamps[row]), int(logged[row])
            head = header(stamp, f"{name}/base_link")
            place = header(stamp, "map"), head.frame_id, poses[row]
            write("/tf", TF, now, transform(*place))
            if inputs:
                accuracy = frames["xy_std"][row], frames["yaw_std"][row]
                write(f"/{name}/odometry", ODOMETRY, now, odometry(*place, *accuracy))
                write(
                    f"/{name}/detections", kind, now, build(head, _scored(recording, row), recording.labels)
                )
            if is_ego[row]:
                objects = next(outputs)
                obstacles = objects.records[~objects.is_ego]
                summary["objects"] += len(obstacles)
                write(FUSED_TOPIC, kind, now, build(head, obstacles, recording.labels))
                if markers:
                    write(_MARKER_TOPIC, MARKERS, now, marker_array(head, objects, recording.labels))
            progress(done, len(frames))
        # The replay adds up its traffic after its last frame.
        next(outputs, None)
    return summary


def _scored(recording: Recording, row: int) -> Records:
    """A message's boxes. ROS has no place for evidence, so those that have nothing else get a score from it."""
    boxes = recording.detections[recording.offsets[row] : recording.offsets[row + 1]].copy()
    np.copyto(
        boxes["score"], joint_score(boxes["alpha_pos"], boxes["alpha_neg"]), where=np.isnan(boxes["score"])
    )
    return boxes


def _only(recording: Recording, sequence: str, ego: str) -> Recording:
    own = np.unique(recording.frames["sequence"][recording.ego_rows(ego)])
    if sequence not in (names := [recording.sequences[i] for i in own]):
        raise InputError(
            f"{recording.source} has no sequence {sequence!r} with the ego; there are {listed(names)}"
        )
    return recording.keep_frames(recording.frames["sequence"] == recording.sequences.index(sequence))


def _shifts(recording: Recording) -> Floats:
    """Whole seconds to add to each sequence, since a bag has one clock. None where its times already fit."""
    frames, shifts, free = recording.frames, np.zeros(len(recording.sequences)), float(_EARLIEST)
    codes, starts = np.unique(frames["sequence"], return_index=True)
    firsts = np.minimum.reduceat(np.minimum(frames["time"], frames["arrival"]), starts)
    lasts = np.maximum.reduceat(np.maximum(frames["time"], frames["arrival"]), starts)
    for code, first, last in zip(codes, firsts, lasts, strict=True):
        shifts[code] = 0 if free <= first and last < _LATEST else math.ceil(free - first)
        if last + shifts[code] >= _LATEST:
            raise InputError(f"{recording.source} lasts longer than ROS can count; choose one --sequence")
        free = last + shifts[code] + _PAUSE
    return shifts


def _nanoseconds(times: Floats, shifts: Floats) -> Ints:
    whole = np.floor(times)
    return (whole + shifts).astype(np.int64) * 10**9 + np.rint((times - whole) * 1e9).astype(np.int64)
