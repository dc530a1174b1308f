"""Fitting the `ReceiverModel`, by fusing recordings under a range of disturbances."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Floats
from hero_v2x.calibration.training import bernoulli, fit_network
from hero_v2x.evaluation.disturbance import CONDITIONS, Disturbance, disturb
from hero_v2x.evaluation.reliability import CHI2_95, squared_distances
from hero_v2x.evaluation.scoring import Matches, Scorer
from hero_v2x.fusion.calibration import Calibration
from hero_v2x.fusion.features import INPUTS, describe
from hero_v2x.fusion.objects import FusedObjects
from hero_v2x.fusion.receiver_model import ReceiverModel
from hero_v2x.fusion.settings import FusionSettings
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline

MIN_OUTCOMES = 200
"""With fewer right or fewer wrong objects than this, the confidence is left as it was."""
LESSONS = (
    *(CONDITIONS[name] for name in ("clean", "delay", "drift", "white+delay", "severe")),
    Disturbance(loss=1),
    Disturbance(sigma=5, delay=0.8),
    Disturbance(sigma=1.5, accuracy="unchanged", clock_error=0.3),
)
"""What the confidence is fitted under, so that it knows what to make of each kind of trouble."""

_MISALIGNMENTS = (0.03, 0.15, 0.3, 0.5, 0.8)
_MOST_FRAMES, _STRETCH = 6000, 20.0  # the second in seconds
_FIRST_SEED = 1000  # well away from the benchmark's
# Chosen by cross-validation over the sequences of the fit recordings.
_UNITS, _PENALTY, _MOST_ROWS = 10, 300.0, 120_000


class Source(NamedTuple):
    """A recording, `Pipeline.prepare`d, with its ego."""

    prepared: Recording
    ego: str


def excerpt(recording: Recording, ego: str) -> Recording:
    """All of a short recording, or stretches from all over a long one. More would only cost time and memory."""
    frames, ego_rows = recording.frames, recording.ego_rows(ego)
    labelled = ego_rows[recording.labelled()[frames["sequence"][ego_rows]]]
    if len(labelled) <= _MOST_FRAMES:
        return recording
    stretches = frames["sequence"] + 1j * (frames["time"] // _STRETCH)
    every = np.unique(stretches[labelled])
    count = math.ceil(len(every) * _MOST_FRAMES / len(labelled))
    return recording.keep_frames(np.isin(stretches, every[np.linspace(0, len(every) - 1, count).astype(int)]))


def fit_misalignment(source: Source, model: ReceiverModel, progress: Progress = unwatched) -> float:
    """The value that gives the best AP on the recording as it is. With no collaborator, the model's own."""
    if len(source.prepared.agents) == 1:
        return model.misalignment
    merits = []
    for value in _MISALIGNMENTS:
        _, matches = _fuse(source, model.model_copy(update={"misalignment": value}), Disturbance(), 0)
        merits.append(sum(matches.average_precisions().values()))
        progress(len(merits), len(_MISALIGNMENTS))
    return _MISALIGNMENTS[int(np.argmax(merits))]


def fit_confidence(
    sources: Sequence[Source], model: ReceiverModel, progress: Progress = unwatched
) -> ReceiverModel:
    """`model` with a new confidence and variance scale. Each source counts equally, however long it is."""
    random = np.random.default_rng(0)
    inputs, outcomes, distances = [], [], []
    for source in sources:
        sequences = source.prepared.frames["sequence"][source.prepared.ego_rows(source.ego)]
        for lesson, disturbance in enumerate(LESSONS):
            x, matches = _fuse(source, model, disturbance, _FIRST_SEED + lesson)
            # One long drive must not outweigh many short ones: frames of a drive are much alike.
            chances = random.exponential(np.bincount(sequences)[sequences[matches.detections.frames]])
            rows = chances.argsort()[: _MOST_ROWS // (len(sources) * len(LESSONS))]
            hits = matches.claims[1, rows] >= 0
            placed = rows[hits]
            errors = matches.detections.boxes[placed, :2] - matches.truth.boxes[matches.claims[1, placed], :2]
            inputs.append(x[rows])
            outcomes.append(hits)
            distances.append(squared_distances(errors, *matches.detections.covariances[placed].T))
            progress(len(inputs), len(sources) * len(LESSONS) + 1)
    x, matched = np.vstack(inputs), np.concatenate(outcomes).astype(float)
    if min(matched.sum(), (1 - matched).sum()) < MIN_OUTCOMES:
        return model
    scale = model.variance_scale * np.quantile(np.concatenate(distances), 0.95) / CHI2_95
    return ReceiverModel(
        confidence=fit_network(
            INPUTS, x, matched[:, None], bernoulli, units=_UNITS, penalty=_PENALTY, iterations=250
        ),
        misalignment=model.misalignment,
        variance_scale=float(f"{np.clip(scale, 0.01, 100):.3g}"),
    )


def _fuse(
    source: Source, model: ReceiverModel, disturbance: Disturbance, seed: int
) -> tuple[Floats, Matches]:
    """The inputs of every object, however unlikely, and what each matched."""
    calibration = Calibration(detectors={}, receiver=model)
    pipeline = Pipeline(
        FusionSettings(method="hero-plus", min_score=0), calibration=calibration, ego=source.ego, wire=False
    )
    inputs = []

    def described(outputs: Iterator[FusedObjects]) -> Iterator[FusedObjects]:
        for objects in outputs:
            inputs.append(describe(*objects.clusters, objects.records))
            yield objects

    fused = FusedTable.collect(
        described(pipeline.replay(disturb(source.prepared, disturbance, seed, source.ego)))
    )
    matches = Scorer(source.prepared, source.ego).match(fused.detections())
    return np.vstack(inputs)[matches.rows], matches
