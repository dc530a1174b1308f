"""A recording in memory: messages, their boxes and the truth, as sorted flat arrays."""

from dataclasses import dataclass, replace

import numpy as np

from hero_v2x.arrays import BOX_FIELDS, Bools, Floats, Ints, Records, groups_of, offsets_of, record_type
from hero_v2x.errors import InputError, listed
from hero_v2x.geometry.poses import Pose

FRAME_FLOATS = (*Pose._fields, "time", "arrival", "xy_std", "yaw_std", "true_x", "true_y", "true_yaw")
FRAME = record_type(floats=FRAME_FLOATS, ints=("sequence", "frame", "agent", "detector"))
"""One message. `true_*` is the pose before any disturbance, which only scoring and fitting read."""
TRUTH = record_type(floats=BOX_FIELDS, ints=("sequence", "frame", "id", "label"))


@dataclass(frozen=True)
class Recording:
    """Text columns hold indices into the sorted lists of names; labels hold class numbers."""

    source: str
    frames: Records
    """Sorted by sequence, agent and time."""
    detections: Records
    """`PROPOSAL` records in the order of `frames`, with NaN where the detector gave no evidence."""
    offsets: Ints
    """The boxes of `frames[i]` are `detections[offsets[i]:offsets[i + 1]]`."""
    truth: Records | None
    sequences: list[str]
    agents: list[str]
    detectors: list[str]
    truth_ids: list[str]
    labels: dict[int, str]

    def ego_rows(self, ego: str) -> Ints:
        """The rows of `frames` that are this agent's: one output frame each."""
        if ego not in self.agents:
            if not self.agents:
                raise InputError(f"{self.source} has no rows")
            raise InputError(
                f"{self.source} has no agent named {ego!r}; choose the ego (--ego) from {listed(self.agents)}"
            )
        return np.flatnonzero(self.frames["agent"] == self.agents.index(ego))

    def require_truth(self) -> Records:
        """The truth, for a job that cannot do without."""
        if self.truth is None:
            raise InputError(f"{self.source} has no truth table")
        return self.truth

    def labelled(self) -> Bools:
        """For each sequence, whether to score it. One with no true box at all, when others have, was not labelled."""
        counts = np.bincount(self.require_truth()["sequence"], minlength=len(self.sequences))
        return np.asarray((counts > 0) | (not counts.any()))

    def unlabelled(self) -> list[str]:
        """The names of the sequences that are not `labelled`."""
        return [self.sequences[i] for i in np.flatnonzero(~self.labelled())]

    def true_poses(self) -> Floats:
        """The undisturbed pose of each message, (n, 6)."""
        names = ("true_x", "true_y", "z", "roll", "pitch", "true_yaw")
        return np.column_stack([self.frames[name] for name in names])

    def keep_frames(self, keep: Bools) -> "Recording":
        """Only these messages, with their boxes."""
        owners = groups_of(self.offsets)
        kept = keep[owners]
        offsets = offsets_of((np.cumsum(keep) - 1)[owners[kept]], int(keep.sum()))
        return replace(self, frames=self.frames[keep], detections=self.detections[kept], offsets=offsets)


class RowFinder:
    """Looks rows up by the values of several key columns."""

    def __init__(self, keys: list[Ints]) -> None:
        self._values = [np.unique(column) for column in keys]
        codes, _ = self._encode(keys)
        self._order = codes.argsort(kind="stable")
        self._codes = codes[self._order]

    def __call__(self, queries: list[Ints]) -> Ints:
        """For each row of the `queries` columns, the first row of the keys that equals it, or -1."""
        if not len(self._codes):
            return np.full(len(queries[0]), -1)
        codes, found = self._encode(queries)
        places = np.searchsorted(self._codes, codes).clip(max=len(self._codes) - 1)
        return np.where(found & (self._codes[places] == codes), self._order[places], -1)

    def _encode(self, columns: list[Ints]) -> tuple[Ints, Bools]:
        codes, found = np.zeros(len(columns[0]), np.int64), np.ones(len(columns[0]), bool)
        for values, column in zip(self._values, columns, strict=True):
            places = np.searchsorted(values, column).clip(max=len(values) - 1)
            found &= values[places] == column
            codes = codes * len(values) + places
        return codes, found


def find_rows(keys: list[Ints], queries: list[Ints]) -> Ints:
    """A `RowFinder`, used once."""
    return RowFinder(keys)(queries)
