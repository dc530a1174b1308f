"""One method's replay as flat tables: its objects, the sightings behind them, and its corrections."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.recfunctions import repack_fields

from hero_v2x.arrays import Floats, Ints, Records, join_records
from hero_v2x.evaluation.precision import THRESHOLDS
from hero_v2x.evaluation.reliability import CHI2_95
from hero_v2x.evaluation.scoring import Matches
from hero_v2x.fusion.objects import FusedObjects
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.report.viewer.packing import Table, rounded

_BOX = ("x", "y", "length", "width", "yaw")
_SHARED = (*_BOX, "score", "alpha_pos", "alpha_neg", "age")
_OF_OBJECTS = (*_SHARED, "vx", "vy", "label", "source", "is_ego", "track")
_OF_SIGHTINGS = (*_SHARED, "misses", "agent")
_COVARIANCE = ("var_x", "var_y", "cov_xy")


class Run(NamedTuple):
    """All frames of a replay. Agents are named by station, and each `frames` holds places among the ego's."""

    fused: FusedTable
    clusters: Ints
    """(objects, 2): the first and the number of each object's sightings, counted within its frame."""
    sightings: Records
    sighting_frames: Ints
    corrections: Records
    correction_frames: Ints

    @classmethod
    def collect(cls, outputs: Iterable[FusedObjects]) -> "Run":
        """Gather a replay of one frame or more."""
        clusters, sightings, corrections = [], [], []

        def keep(objects: FusedObjects) -> FusedObjects:
            (seen, offsets), own = objects.clusters, objects.records["cluster"]
            clusters.append(np.column_stack((offsets[own], offsets[own + 1] - offsets[own])))
            sightings.append(repack_fields(seen[[*_OF_SIGHTINGS, *_COVARIANCE]]))
            sightings[-1]["agent"] = objects.stations[seen["agent"]]
            corrections.append(objects.corrections)
            return objects

        fused = FusedTable.collect(map(keep, outputs))
        return cls(fused, np.concatenate(clusters), *_joined(sightings), *_joined(corrections))

    def object_table(self, matches: Matches | None) -> Table:
        """With `matches`, a column for each threshold: the true box claimed, within its frame, or -1.

        It is NaN for an object that is not scored: one outside the window, or in an unlabelled sequence.
        """
        objects = self.fused.records
        table = {name: objects[name] for name in _OF_OBJECTS} | _ellipses(objects)
        table |= {"frame": self.fused.frames, "first": self.clusters[:, 0], "count": self.clusters[:, 1]}
        claims = np.full((len(THRESHOLDS), len(objects)), np.nan)
        if matches:
            starts = np.searchsorted(matches.truth.frames, matches.detections.frames)
            claims[:, matches.rows] = np.where(matches.claims < 0, -1, matches.claims - starts)
        return rounded(table | dict(zip(THRESHOLDS, claims, strict=True)))

    def sighting_table(self) -> Table:
        """Each agent's boxes as they were fused: after tracking and alignment, where the method has them."""
        table = {name: self.sightings[name] for name in _OF_SIGHTINGS} | _ellipses(self.sightings)
        return rounded(table | {"frame": self.sighting_frames})

    def correction_table(self) -> Table:
        """A row for each agent that took part in each frame, with its place before the correction."""
        c = self.corrections
        return {
            **{name: c[name] for name in ("station", "clock", "matches", "doubted", "trust")},
            **{"x": c["agent_x"], "y": c["agent_y"]},
            **{"shift_x": c["x"], "shift_y": c["y"], "turn": c["yaw"], "frame": self.correction_frames},
        }


def truth_table(matches: Matches | None) -> Table:
    """The true boxes that count, in the ego's frames."""
    boxes, labels, frames = matches.truth if matches else (np.empty((0, 7)), np.empty(0), np.empty(0))
    footprints = dict(zip(_BOX, boxes[:, [0, 1, 3, 4, 6]].T, strict=True))
    return rounded(footprints | {"label": labels, "frame": frames})


def _joined(parts: list[Records]) -> tuple[Records, Ints]:
    records = join_records(parts, parts[0].dtype)
    return records, np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _ellipses(records: Records) -> dict[str, Floats]:
    """The 95% ellipse of each centre: its longer semi-axis, the shorter as a share of that, and its angle."""
    var_x, var_y, cov_xy = (records[name] for name in _COVARIANCE)
    mean, gap = (var_x + var_y) / 2, np.hypot((var_x - var_y) / 2, cov_xy)
    return {
        "major": np.sqrt(CHI2_95 * (mean + gap)),
        "minor": np.sqrt((mean - gap).clip(0) / (mean + gap)),
        "tilt": np.arctan2(2 * cov_xy, var_x - var_y) / 2,
    }
