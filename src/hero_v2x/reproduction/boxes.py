"""The boxes that go into an experiment: without the faintest, and with more or less of their own evidence."""

from dataclasses import replace

import numpy as np

from hero_v2x.arrays import groups_of, offsets_of
from hero_v2x.messages.evidence import joint_score
from hero_v2x.recordings.recording import Recording
from hero_v2x.reproduction.paper import Evidence

_STRIPPED: dict[Evidence, tuple[str, ...]] = {
    "heads": (),
    "variances": ("alpha_pos", "alpha_neg"),
    "scores": ("alpha_pos", "alpha_neg", "nu", "var_x", "var_y", "cov_xy"),
}


def select_boxes(recording: Recording, kept: Evidence, min_score: float) -> Recording:
    """Those that reach the score. What they lose of their evidence is left to a calibration."""
    boxes = recording.detections.copy()
    np.copyto(
        boxes["score"], joint_score(boxes["alpha_pos"], boxes["alpha_neg"]), where=np.isnan(boxes["score"])
    )
    for name in _STRIPPED[kept]:
        boxes[name] = np.nan
    chosen = boxes["score"] >= min_score
    offsets = offsets_of(groups_of(recording.offsets)[chosen], len(recording.frames))
    return replace(recording, detections=boxes[chosen], offsets=offsets)


def has_evidence(recording: Recording) -> bool:
    """Whether every box brings its own, as those of an evidential head do."""
    boxes = recording.detections
    return len(boxes) > 0 and not (np.isnan(boxes["alpha_pos"]) | np.isnan(boxes["var_x"])).any()
