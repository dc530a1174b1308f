"""Frames and the transforms between them over time, from TF and odometry."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hero_v2x.arrays import Bools, Floats
from hero_v2x.messages.proposals import COORDINATE

# Metres and seconds. A receiver at 1 Hz is still interpolated; across a longer gap, only a frame that stayed put.
_LONGEST_GAP, _STAYED = 1.5, 0.5
_SAME_TIME = 1e-3
EXACT = 1e-24
"""A variance that is read back as a standard deviation of zero. In ROS, zero itself means unknown."""


class Transforms(NamedTuple):
    """Rigid transforms, one a moment."""

    rotations: Floats
    """(n, 3, 3)."""
    shifts: Floats
    """(n, 3)."""
    known: Bools

    @classmethod
    def identity(cls, count: int) -> "Transforms":
        """No turn and no shift."""
        return cls(np.tile(np.eye(3), (count, 1, 1)), np.zeros((count, 3)), np.ones(count, bool))

    def inverse(self) -> "Transforms":
        """`b_from_a` for `a_from_b`."""
        back = self.rotations.swapaxes(1, 2)
        return Transforms(back, -turned(back, self.shifts), self.known)

    def after(self, first: "Transforms") -> "Transforms":
        """`a_from_c`, where this is `a_from_b` and `first` is `b_from_c`."""
        shifts = turned(self.rotations, first.shifts) + self.shifts
        return Transforms(self.rotations @ first.rotations, shifts, self.known & first.known)


def turned(rotations: Floats, vectors: Floats) -> Floats:
    """Each vector (n, 3) by its own matrix."""
    return np.asarray(np.einsum("nij,nj->ni", rotations, vectors))


@dataclass(eq=False)
class Link:
    """All that one topic says of one frame's pose in another."""

    topic: str
    parent: str
    child: str
    is_odometry: bool = False
    _values: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, time: float, pose: Floats, xy_variance: float = 0.0, yaw_variance: float = 0.0) -> None:
        """Note a position and quaternion. A variance of zero or less is unknown."""
        self._values.extend((time, *pose.tolist(), xy_variance, yaw_variance))

    @property
    def is_static(self) -> bool:
        """Whether the last pose holds for all time."""
        return self.topic.endswith("tf_static")

    @cached_property
    def samples(self) -> Floats:
        """The usable rows of `add`, in time order."""
        rows = np.frombuffer(self._values).reshape(-1, 10)
        rows = rows[(np.abs(rows[:, 1:8]) < COORDINATE.high).all(axis=1)]
        rows = rows[np.linalg.norm(rows[:, 4:8], axis=1) > 0.5]
        rows = rows[-1:] if self.is_static else rows[np.unique(rows[:, 0], return_index=True)[1]]
        return np.asarray(rows)

    @property
    def moves(self) -> bool:
        """Whether the pose ever changes."""
        return bool(np.ptp(self.samples[:, 1:8], axis=0).any())

    def at(self, times: Floats) -> Transforms:
        """`parent_from_child`, interpolated as tf2 does it, and never extrapolated."""
        stamps, last = self.samples[:, 0], len(self.samples) - 1
        later = np.searchsorted(stamps, times)
        a, b = self.samples[(later - 1).clip(0, last)], self.samples[later.clip(0, last)]
        gap, step = b[:, 0] - a[:, 0], b[:, 1:4] - a[:, 1:4]
        share = np.divide(times - a[:, 0], gap, out=np.zeros(len(times)), where=gap > 0)[:, None]
        start = Rotation.from_quat(a[:, 4:8])
        turn = Rotation.from_rotvec((start.inv() * Rotation.from_quat(b[:, 4:8])).as_rotvec() * share)
        on_a_sample = np.minimum(np.abs(times - a[:, 0]), np.abs(times - b[:, 0])) < _SAME_TIME
        between = (gap > 0) & ((gap <= _LONGEST_GAP) | (np.linalg.norm(step, axis=1) < _STAYED))
        known = on_a_sample | between | self.is_static
        return Transforms((start * turn).as_matrix(), a[:, 1:4] + share * step, known)

    def accuracy(self, times: Floats) -> Floats:
        """The declared standard deviations of position and yaw, (n, 2); NaN where there is none."""
        rows = np.searchsorted(self.samples[:, 0], times).clip(max=len(self.samples) - 1)
        variances = self.samples[rows, 8:]
        return np.asarray(np.sqrt(np.where(variances > 0, variances, np.nan)).round(9))


class Tree:
    """Frames joined by links. A link between frames that earlier ones already join is not used."""

    def __init__(self, links: Iterable[Link]) -> None:
        self._neighbours: dict[str, dict[str, Link]] = {}
        self.links = []
        for link in links:
            if len(link.samples) and link.parent not in self.routes(link.child):
                self._neighbours.setdefault(link.parent, {})[link.child] = link
                self._neighbours.setdefault(link.child, {})[link.parent] = link
                self.links.append(link)

    def routes(self, target: str) -> dict[str, str]:
        """Each frame that is joined to `target`, nearest first, with the next one on its way there."""
        routes, queue = {target: target}, [target]
        for frame in queue:
            found = [other for other in self._neighbours.get(frame, ()) if other not in routes]
            routes |= dict.fromkeys(found, frame)
            queue += found
        return routes

    def path(self, source: str, target: str) -> list[tuple[str, Link]]:
        """Each frame on the way from `source`, with the link that leaves it. They must be joined."""
        routes, steps = self.routes(target), []
        while source != target:
            steps.append((source, self._neighbours[source][routes[source]]))
            source = routes[source]
        return steps

    def lookup(self, target: str, source: str, times: Floats) -> Transforms:
        """`target_from_source` at these times."""
        total = Transforms.identity(len(times))
        if source not in self.routes(target):
            return total._replace(known=~total.known)
        for frame, link in self.path(source, target):
            step = link.at(times)
            total = (step if frame == link.child else step.inverse()).after(total)
        return total
