"""Scores of fused objects against a recording's truth."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from hero_v2x.arrays import Bools, Floats, Ints, offsets_of
from hero_v2x.errors import InputError
from hero_v2x.evaluation.precision import THRESHOLDS, average_precision, match, precision_envelope
from hero_v2x.evaluation.reliability import calibration_error, ellipse_coverage, reliability_bins
from hero_v2x.evaluation.truth import Truth, truth_seen_from
from hero_v2x.geometry.boxes import Window, own_vehicles
from hero_v2x.recordings.fused import Detections
from hero_v2x.recordings.recording import Recording
from hero_v2x.stored import Stored

DISTANCES = {"0-30 m": (0, 30), "30-50 m": (30, 50), "50+ m": (50, np.inf)}
"""The bands that V2V4Real and DAIR-V2X report."""
_IOUS = np.array([*THRESHOLDS.values()])
_AT_50 = [*THRESHOLDS].index("ap50")


class ScoreSettings(Stored):
    """How boxes are compared with the truth."""

    order: Literal["global", "frame"] = "global"
    """Rank all boxes together, as HEAL does, or only within each frame, as OPV2V and V2V4Real do."""
    iou: Literal["ground", "3d"] = "ground"
    """Overlap of footprints, which is the field's custom, or of volumes."""
    window: tuple[float, float, float, float] | None = None
    """X_MIN X_MAX Y_MIN Y_MAX in the ego frame. Boxes and truth count only if they are wholly inside."""
    heights: tuple[float, float] | None = None
    """Z_MIN Z_MAX, likewise."""
    truth_heights: bool = True
    """Whether `heights` crops the truth too. The published protocol for DAIR-V2X crops only the boxes."""

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if any(low >= high for low, high in zip(self.region[0::2], self.region[1::2], strict=True)):
            raise ValueError("each minimum of the window must be below its maximum")
        return self

    def __str__(self) -> str:
        bounds = " ".join(f"{bound:g}" for bound in self.region)
        window = f"window {bounds}" if self.window or self.heights else "no window"
        if self.heights and not self.truth_heights:
            window += " (truth at any height)"
        return f"{self.order} order, {'3D' if self.iou == '3d' else 'ground-plane'} IoU, {window}"

    @property
    def region(self) -> Window:
        """The window and heights together; unbounded where not given."""
        return Window(*(self.window or (-np.inf, np.inf) * 2), *(self.heights or ()))


class Scorer:
    """Scores any number of outputs for one ego of one recording. Disturbances do not change the truth."""

    def __init__(self, recording: Recording, ego: str = "ego", settings: ScoreSettings | None = None) -> None:
        self.settings = settings or ScoreSettings()
        rows = recording.ego_rows(ego)
        self._names = recording.labels
        self._sequences = recording.frames["sequence"][rows]
        self._scored = recording.labelled()[self._sequences]
        self._unlabelled = recording.unlabelled()
        truth = truth_seen_from(recording, rows, rows)
        region = self.settings.region if self.settings.truth_heights else Window(*self.settings.region[:4])
        self._truth = truth.keep(region.holds(truth.boxes))

    def summary(self, detections: Detections) -> dict[str, Any]:
        """AP, boxes a frame, calibration error and coverage, and AP without the ego vehicle."""
        return self.summarise(self.match(detections))

    def report(self, detections: Detections) -> dict[str, Any]:
        """The `summary`, with results by class and distance, and the settings."""
        matches = self.match(detections)
        found, truth = matches.detections, matches.truth
        ranges = np.hypot(*found.boxes[:, :2].T), np.hypot(*truth.boxes[:, :2].T)
        return {
            **self.summarise(matches),
            "by_class": {
                self._names[label] or "unknown": matches.within(found.labels == label, truth.labels == label)
                for label in np.unique(truth.labels).tolist()
            },
            "by_distance": {
                name: matches.within(*((low <= values) & (values < high) for values in ranges))
                for name, (low, high) in DISTANCES.items()
            },
            "unlabelled_sequences": self._unlabelled,
            "settings": self.settings.model_dump(),
        }

    def match(self, detections: Detections) -> "Matches":
        """Which true box each detection in the window claims."""
        found, true = np.unique(detections.labels), np.unique(self._truth.labels)
        if len(found) and len(true) and found[0] and true[0] and not np.isin(found, true).any():
            names = ", ".join(repr(self._names[label]) for label in true[:5].tolist())
            raise InputError(f"no box has any of the truth's labels ({names}); use the same names, or none")
        counted = self._scored[detections.frames]
        if self.settings.window or self.settings.heights:
            counted &= self.settings.region.holds(detections.boxes)
        if counted.all():
            return match_frames(detections, self._truth, len(self._scored), self.settings)
        matches = match_frames(detections.take(counted), self._truth, len(self._scored), self.settings)
        return replace(matches, rows=np.flatnonzero(counted)[matches.rows])

    def leaving_out(self, matches: "Matches") -> dict[str, list[float]]:
        """At each threshold, AP with each scored sequence left out in turn: the jackknife's estimates."""
        found, true = self._sequences[matches.detections.frames], self._sequences[matches.truth.frames]
        rests = [
            matches.within(found != one, true != one) for one in np.unique(self._sequences[self._scored])
        ]
        return {f"{name}_leaving_out": [rest[name] for rest in rests] for name in THRESHOLDS}

    def summarise(self, matches: "Matches") -> dict[str, Any]:
        """The `summary` of detections that are matched already."""
        found, truth = matches.detections, matches.truth
        claims = matches.claims[_AT_50]
        placed = (claims >= 0) & ~np.isnan(found.covariances[:, 0])
        errors = found.boxes[placed, :2] - truth.boxes[claims[placed], :2]
        others = match_frames(
            found.take(~found.is_ego),
            truth.keep(~own_vehicles(truth.boxes)),
            len(self._scored),
            self.settings,
        )
        return {
            **matches.average_precisions(),
            "without_ego": others.average_precisions(),
            "calibration_error": calibration_error(found.scores, claims >= 0),
            "coverage": ellipse_coverage(errors, *found.covariances[placed].T),
            "boxes_per_frame": len(found.scores) / max(int(self._scored.sum()), 1),
            "frames": int(self._scored.sum()),
            "truth": len(truth.boxes),
        }


@dataclass(frozen=True)
class Matches:
    """Detections by frame and falling score, and for each threshold the row of `truth` they claim, or -1."""

    detections: Detections
    truth: Truth
    claims: Ints
    rows: Ints
    """Where each detection was before sorting."""
    ranking: Ints
    """The order in which detections count toward precision."""

    def average_precisions(self) -> dict[str, float]:
        """AP at each threshold."""
        return {
            name: average_precision(claims[self.ranking] >= 0, len(self.truth.boxes))
            for name, claims in zip(THRESHOLDS, self.claims, strict=True)
        }

    def curves(self) -> dict[str, Floats]:
        """Precision at each of `RECALLS`, by threshold, and the `confidence` and `accuracy` of the ECE's bins."""
        curves = {
            name: precision_envelope(claims[self.ranking] >= 0, len(self.truth.boxes))
            for name, claims in zip(THRESHOLDS, self.claims, strict=True)
        }
        confidence, accuracy = reliability_bins(self.detections.scores, self.claims[_AT_50] >= 0)
        return curves | {"confidence": confidence, "accuracy": accuracy}

    def within(self, detections: Bools, truth: Bools) -> dict[str, float]:
        """AP of a group. A matched detection belongs where its truth does, so borders cost nothing."""
        result: dict[str, float] = {}
        for name, claims in zip(THRESHOLDS, self.claims, strict=True):
            inside = np.where(claims >= 0, np.append(truth, False)[claims], detections)
            result[name] = average_precision(
                claims[self.ranking[inside[self.ranking]]] >= 0, int(truth.sum())
            )
        return result | {"truth": int(truth.sum())}


def match_frames(detections: Detections, truth: Truth, frame_count: int, settings: ScoreSettings) -> Matches:
    """Match each frame's detections with its truth."""
    frames, scores = detections.frames, detections.scores
    rows = np.arange(len(frames))
    if not np.all((frames[1:] > frames[:-1]) | ((frames[1:] == frames[:-1]) & (scores[1:] < scores[:-1]))):
        # Position breaks ties, so the order of a file's rows cannot change its score.
        rows = np.lexsort((detections.boxes[:, 1], detections.boxes[:, 0], -scores, frames))
        detections = detections.take(rows)
    claims = match(
        *(
            np.ascontiguousarray(detections.boxes),
            detections.labels,
            offsets_of(detections.frames, frame_count),
        ),
        *(truth.boxes, truth.labels, offsets_of(truth.frames, frame_count)),
        *(_IOUS, settings.iou == "3d"),
    )
    ranking = (
        (-detections.scores).argsort(kind="stable") if settings.order == "global" else np.arange(len(rows))
    )
    return Matches(detections, truth, claims, rows, ranking)
