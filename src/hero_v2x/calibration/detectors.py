"""Fitting each detector's `DetectorModel` to how its boxes fared against the truth."""

from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Bools, Floats, Ints, Records, boxes_of, groups_of
from hero_v2x.calibration.training import bernoulli, fit_network, gaussian_spread, pseudo_huber
from hero_v2x.errors import InputError
from hero_v2x.evaluation.reliability import calibration_error, ellipse_coverage
from hero_v2x.evaluation.scoring import ScoreSettings, match_frames
from hero_v2x.evaluation.truth import truth_seen_from
from hero_v2x.messages.detector_model import BUILT_IN, INPUTS, DetectorModel, describe, outward_axes
from hero_v2x.messages.evidence import probability
from hero_v2x.recordings.fused import Detections
from hero_v2x.recordings.recording import Recording

MIN_MATCHES = 50
"""With fewer boxes on real objects than this, a detector keeps the built-in mapping."""

# Truth exists only at the ego's frames. Half a 10 Hz period admits sensors that are not synchronised.
_MAX_GAP = 0.05
_ENOUGH_OF_THE_EGOS = 500
_TYPICAL_ERRORS = np.array([0.2, 0.1, 0.05, 0.05])
# Chosen by cross-validation over the sequences of the fit recordings.
# Bias is held hardest: a freer model of it learns the recording's own cars, and harms other scenes.
_UNITS, _PENALTY, _BIAS_PENALTY = 6, 200.0, 50_000.0


class Outcomes(NamedTuple):
    """Detections as recorded, with what the truth says of each."""

    proposals: Records
    by_ego: Bools
    detectors: Ints
    hits: Bools
    """Whether it claimed a true box at IoU 0.5."""
    targets: Floats
    """The true box that it claimed at IoU 0.3, or NaN."""

    def take(self, rows: Bools) -> "Outcomes":
        """Only these detections."""
        return Outcomes._make(column[rows] for column in self)

    @property
    def matched(self) -> Bools:
        """Which have a target."""
        return ~np.isnan(self.targets[:, 0])


def observe(recording: Recording, ego: str) -> Outcomes:
    """Match every message that has an ego frame at about its time, in its own agent's frame."""
    frames, ego_rows = recording.frames, recording.ego_rows(ego)
    ego_rows = ego_rows[recording.labelled()[frames["sequence"][ego_rows]]]
    partners = np.full(len(frames), -1)
    for sequence in np.unique(frames["sequence"][ego_rows]):
        rows, own = (
            np.flatnonzero(frames["sequence"] == sequence),
            ego_rows[frames["sequence"][ego_rows] == sequence],
        )
        times = frames["time"][own]
        nearest = np.searchsorted((times[1:] + times[:-1]) / 2, frames["time"][rows])
        partners[rows] = np.where(np.abs(times[nearest] - frames["time"][rows]) <= _MAX_GAP, own[nearest], -1)
    truth = truth_seen_from(recording, np.flatnonzero(partners >= 0), partners[partners >= 0])
    if not len(truth.boxes):
        raise InputError(f"{recording.source} has no true boxes in the frames of {ego!r}")
    judged = recording.keep_frames(partners >= 0)
    p, owners = BUILT_IN.complete(judged.detections), groups_of(judged.offsets)
    found = Detections(
        boxes_of(p), p["score"], p["label"].copy(), owners, np.zeros(len(p), bool), np.empty((len(p), 3))
    )
    matches = match_frames(found, truth, len(judged.frames), ScoreSettings())
    loose, firm = matches.claims[:2]
    proposals, messages = judged.detections.take(matches.rows), judged.frames.take(owners[matches.rows])
    proposals["score"] = matches.detections.scores
    targets = np.where(loose[:, None] >= 0, truth.boxes[loose], np.nan)
    return Outcomes(
        proposals, messages["agent"] == recording.agents.index(ego), messages["detector"], firm >= 0, targets
    )


def fit_detectors(outcomes: Outcomes, names: list[str]) -> dict[str, DetectorModel]:
    """The model of each detector of a recording."""
    return {name: fit_detector(outcomes.take(outcomes.detectors == i)) for i, name in enumerate(names)}


def fit_detector(outcomes: Outcomes) -> DetectorModel:
    """The model of one detector."""
    if outcomes.matched.sum() < MIN_MATCHES:
        return BUILT_IN
    hits = outcomes.hits[:, None].astype(float)
    existence = fit_network(
        INPUTS, describe(outcomes.proposals), hits, bernoulli, units=_UNITS, penalty=_PENALTY
    )
    # A collaborator's errors include its misalignment with the ego, which the receiver counts separately.
    own = outcomes.matched & outcomes.by_ego
    matched = outcomes.take(own if own.sum() >= _ENOUGH_OF_THE_EGOS else outcomes.matched)
    inputs, boxes = describe(matched.proposals), boxes_of(matched.proposals)
    shifts = np.einsum("nkd,nd->nk", outward_axes(matched.proposals), matched.targets[:, :2] - boxes[:, :2])
    errors = np.hstack((shifts, np.log(_sizes_like(matched.targets, boxes) / boxes[:, 3:5])))
    bias = fit_network(
        INPUTS, inputs, errors, pseudo_huber, units=0, penalty=_BIAS_PENALTY, scale=_TYPICAL_ERRORS
    )
    # A centimetre is the wire's step, and keeps the variance of perfect boxes finite.
    left = np.hypot((errors - bias(inputs))[:, :2], 0.01)
    spread = fit_network(INPUTS, inputs, left, gaussian_spread, units=0, penalty=_PENALTY)
    return DetectorModel(existence=existence, bias=bias, spread=spread)


def assess(outcomes: Outcomes, model: DetectorModel) -> dict[str, float]:
    """Calibration error before and after, and how many errors the 95% ellipses hold."""
    p, hits = model.complete(outcomes.proposals), outcomes.hits
    errors = (boxes_of(p) - outcomes.targets)[hits & outcomes.matched, :2]
    placed = p[hits & outcomes.matched]
    return {
        "boxes": len(p),
        "matched": int(outcomes.matched.sum()),
        "calibration_error_before": calibration_error(p["score"], hits),
        "calibration_error_after": calibration_error(probability(p["alpha_pos"], p["alpha_neg"]), hits),
        "coverage": ellipse_coverage(errors, placed["var_x"], placed["var_y"], placed["cov_xy"]),
    }


def _sizes_like(targets: Floats, boxes: Floats) -> Floats:
    """True length and width, swapped where the label lies across the detection."""
    crosswise = np.cos(2 * (targets[:, 6] - boxes[:, 6])) < 0
    return np.where(crosswise[:, None], targets[:, 4:2:-1], targets[:, 3:5])
