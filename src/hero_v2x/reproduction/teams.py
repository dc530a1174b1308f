"""Heterogeneous teams, put together from recordings in which every agent runs the same detector."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hero_v2x.arrays import Bools, Ints, groups_of, offsets_of
from hero_v2x.errors import InputError
from hero_v2x.recordings.recording import Recording, find_rows
from hero_v2x.recordings.table import renumber

_SAME_POSE = 0.01  # metres


def in_order(recordings: Sequence[Recording], ego: str = "ego") -> Recording:
    """The ego runs the first detector, and each next agent the next; further agents send nothing.

    Agents follow the published order in each sequence: by name as text, with roadside units last. The
    truth is the first recording's, so it still holds what only the silent agents saw.
    """
    joined, owners = _join(recordings, ego)
    return joined.keep_frames(_places(joined, ego, np.ones(len(joined.agents), bool)) == owners)


def with_roadside(vehicle: Recording, unit: Recording, ego: str = "ego") -> Recording:
    """The ego of one recording with the first roadside unit of another, in the sequences that have one."""
    joined, owners = _join([vehicle, unit], ego)
    places = _places(joined, ego, is_roadside(joined.agents))
    sequences = joined.frames["sequence"]
    served = np.isin(sequences, sequences[places == 1])
    return _without_empty_sequences(joined.keep_frames(served & (places == owners)))


def is_roadside(agents: Sequence[str]) -> Bools:
    """Which names are those of roadside units: DAIR-V2X's, or a negative id."""
    return np.array([name == "roadside" or name.startswith("-") for name in agents], bool)


def agents_by_sequence(recording: Recording) -> Ints:
    """How many agents send anything in each sequence."""
    pairs = np.unique(recording.frames[["sequence", "agent"]].astype([("sequence", "i8"), ("agent", "i8")]))
    return np.bincount(pairs["sequence"], minlength=len(recording.sequences))


def _places(recording: Recording, ego: str, eligible: Bools) -> Ints:
    """For each message, its agent's place in its sequence: 0 for the ego, and -1 if it is not eligible."""
    count = len(recording.agents)
    rank = np.arange(count) + count * is_roadside(recording.agents)
    agents, sequences = recording.frames["agent"], recording.frames["sequence"]
    is_ego = agents == recording.agents.index(ego)
    waiting = eligible[agents] & ~is_ego
    keys = sequences * 2 * count + rank[agents]
    queue = np.unique(keys[waiting])
    places = np.searchsorted(queue, keys) - np.searchsorted(queue, sequences * 2 * count) + 1
    return np.where(waiting, places, np.where(is_ego, 0, -1))


def _join(recordings: Sequence[Recording], ego: str) -> tuple[Recording, Ints]:
    """Every message of every recording, under one list of names, and the recording that each came from."""
    first = recordings[0]
    first.ego_rows(ego)
    agents = sorted({name for recording in recordings for name in recording.agents})
    detectors = sorted({name for recording in recordings for name in recording.detectors})
    parts = [recording.frames.copy() for recording in recordings]
    for recording, part in zip(recordings, parts, strict=True):
        part["agent"] = renumber(part["agent"], recording.agents, agents)
        part["detector"] = renumber(part["detector"], recording.detectors, detectors)
        _check_same_scenes(replace(first, frames=parts[0]), replace(recording, frames=part))
    frames, sizes = np.concatenate(parts), [len(part) for part in parts]
    starts = np.cumsum([0, *sizes[:-1]])
    messages = np.concatenate([groups_of(r.offsets) + at for r, at in zip(recordings, starts, strict=True)])
    order = np.lexsort((frames["time"], frames["agent"], frames["sequence"]))
    messages = order.argsort()[messages]
    joined = replace(
        first,
        frames=frames[order],
        detections=np.concatenate([r.detections for r in recordings])[messages.argsort(kind="stable")],
        offsets=offsets_of(messages, len(frames)),
        agents=agents,
        detectors=detectors,
    )
    return joined, np.repeat(np.arange(len(parts)), sizes)[order]


def _check_same_scenes(first: Recording, other: Recording) -> None:
    """An agent may be absent from either, for lack of a sensor's file; where it is in both, it must agree."""
    key = ("sequence", "frame", "agent")
    rows = find_rows([first.frames[name] for name in key], [other.frames[name] for name in key])
    ours, theirs = first.frames[rows[rows >= 0]], other.frames[rows >= 0]
    apart = np.hypot(ours["true_x"] - theirs["true_x"], ours["true_y"] - theirs["true_y"])
    if first.sequences != other.sequences or not len(apart) or apart.max() > _SAME_POSE:
        raise InputError(f"{first.source} and {other.source} are not recordings of the same scenes")
    if first.labels != other.labels:
        raise InputError(f"{first.source} and {other.source} do not have the same classes")


def _without_empty_sequences(recording: Recording) -> Recording:
    frames, truth = recording.frames.copy(), recording.truth
    kept, frames["sequence"] = np.unique(frames["sequence"], return_inverse=True)
    if truth is not None:
        truth = truth[np.isin(truth["sequence"], kept)]
        truth["sequence"] = np.searchsorted(kept, truth["sequence"])
    return replace(recording, frames=frames, truth=truth, sequences=[recording.sequences[i] for i in kept])
