"""One run: a recording is disturbed with one seed, fused and scored."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from hero_v2x.arrays import Floats
from hero_v2x.evaluation.disturbance import Disturbance, disturb
from hero_v2x.evaluation.scoring import Scorer, ScoreSettings
from hero_v2x.fusion.objects import FusedObjects
from hero_v2x.messages.sender import SenderSettings
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline, Traffic

Tally = Callable[[FusedObjects], Mapping[str, float]]


@dataclass(frozen=True)
class Case:
    """What to run and how to score it, with whatever seed."""

    pipeline: Pipeline = field(default_factory=Pipeline)
    disturbance: Disturbance = field(default_factory=Disturbance)
    scoring: ScoreSettings = field(default_factory=ScoreSettings)
    tally: Tally | None = None
    """Counts something in each output frame. Its sums join the run's figures."""
    jackknife: bool = False
    """Whether each run also gives `Scorer.leaving_out`."""

    def simplest(self) -> "Case":
        """The same case without the settings that cannot touch its result, so that equal work is seen."""
        pipeline, disturbance, steps = self.pipeline, self.disturbance, self.pipeline.fusion.steps
        if pipeline.fusion.is_baseline:
            pipeline = replace(pipeline, sender=SenderSettings())
        # Without these steps the ego's boxes never meet a pose or a message.
        if not (steps.collaborate or steps.tracking or steps.alignment != "none"):
            disturbance = Disturbance()
        if not disturbance.sigma:
            disturbance = disturbance.model_copy(update={"noise": "drift"})
        return replace(self, pipeline=pipeline, disturbance=disturbance)


class Stage(NamedTuple):
    """What many runs share."""

    prepared: Recording
    scorer: Scorer


class Run(NamedTuple):
    """What a run measured."""

    figures: dict[str, Any]
    curves: dict[str, Floats]


def run(case: Case, seed: int, stage: Stage) -> Run:
    """The method sees the disturbed recording, and nothing else."""
    disturbed = disturb(stage.prepared, case.disturbance, seed, case.pipeline.ego)
    traffic, start = Traffic(), time.perf_counter()
    outputs, tallies = case.pipeline.replay(disturbed, traffic), Counter[str]()
    fused = FusedTable.collect(_tallied(outputs, case.tally, tallies) if case.tally else outputs)
    seconds = time.perf_counter() - start
    matches = stage.scorer.match(fused.detections())
    summary = stage.scorer.summarise(matches)
    without_ego = {f"{key}_without_ego": value for key, value in summary.pop("without_ego").items()}
    figures = {
        **summary,
        **without_ego,
        "bytes_per_message": traffic.bytes_per_message,
        "messages": traffic.messages,
        "bytes": traffic.bytes,
        "left_out": traffic.left_out.total(),
        "rejected": traffic.rejected.total(),
        "seconds": seconds,
        **tallies,
        **(stage.scorer.leaving_out(matches) if case.jackknife else {}),
    }
    return Run(figures, matches.curves())


def _tallied(outputs: Iterable[FusedObjects], tally: Tally, sums: Counter[str]) -> Iterator[FusedObjects]:
    for objects in outputs:
        sums.update(tally(objects))
        yield objects
