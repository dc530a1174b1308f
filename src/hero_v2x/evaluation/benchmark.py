"""Methods by conditions by seeds, on one recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hero_v2x.evaluation.cases import Case, Result, run_cases
from hero_v2x.evaluation.disturbance import Disturbance
from hero_v2x.evaluation.scoring import ScoreSettings
from hero_v2x.evaluation.workers import Workers
from hero_v2x.messages.wire import wire_size
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline

SIGMAS = (0.0, 0.2, 0.6, 1.0, 2.0)
DELAYS = (0.0, 0.1, 0.2, 0.3, 0.5, 0.8)
_BUDGET_SHARES = (0.125, 0.25, 0.5, 0.75, 1.0)  # of the boxes in a well-filled message


@dataclass(frozen=True)
class Benchmark:
    """Named pipelines under named conditions."""

    pipelines: Mapping[str, Pipeline]
    conditions: Mapping[str, Disturbance]
    seeds: Sequence[int] = range(5)
    scoring: ScoreSettings = field(default_factory=ScoreSettings)
    trends: bool = True
    """Whether to run each method along sigma, delay and byte budget too, changing one at a time."""

    def run(
        self,
        recording: Recording,
        workers: Workers | None = None,
        progress: Progress = unwatched,
    ) -> "Outcome":
        """A condition with nothing random in it runs once."""
        cases: dict[tuple[str, str, Any], Case] = {}
        for method, pipeline in self.pipelines.items():
            clean = Case(pipeline, scoring=self.scoring)
            for name, condition in self.conditions.items():
                cases["condition", method, name] = replace(clean, disturbance=condition)
            if self.trends:
                cases |= {(axis, method, value): case for axis, value, case in _trends(clean, recording)}
        groups: dict[str, dict[str, dict[Any, Result]]] = {}
        for (axis, method, value), result in run_cases(
            recording, cases, self.seeds, workers, progress
        ).items():
            groups.setdefault(axis, {}).setdefault(method, {})[value] = result
        return Outcome(self, groups.pop("condition", {}), groups)

    def describe(self) -> dict[str, Any]:
        """The options, to store with a result."""
        return {
            "methods": {name: pipeline.describe() for name, pipeline in self.pipelines.items()},
            "conditions": {name: condition.model_dump() for name, condition in self.conditions.items()},
            "seeds": [*self.seeds],
            "scoring": self.scoring.model_dump(),
        }


@dataclass(frozen=True)
class Outcome:
    """What a benchmark found."""

    benchmark: Benchmark
    results: dict[str, dict[str, Result]]
    """By method and condition."""
    trends: dict[str, dict[str, dict[Any, Result]]]
    """By `sigma`, `delay` or `max_bytes`, then by method and by that option's value."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A row for each method and condition: each figure's mean over the seeds, AP's spread, and every run."""
        return [
            {"method": method, "condition": condition, **result.figures}
            for method, results in self.results.items()
            for condition, result in results.items()
        ]

    def describe(self) -> dict[str, Any]:
        """The options and every figure."""
        trends = {
            axis: [
                {"method": method, axis: value, **result.figures}
                for method, results in methods.items()
                for value, result in results.items()
            ]
            for axis, methods in self.trends.items()
        }
        return {**self.benchmark.describe(), "results": self.rows, "trends": trends}


def run_benchmark(
    recording: Recording,
    pipelines: Mapping[str, Pipeline],
    conditions: Mapping[str, Disturbance],
    seeds: Sequence[int] = range(5),
    scoring: ScoreSettings | None = None,
    progress: Progress = unwatched,
    workers: Workers | None = None,
) -> list[dict[str, Any]]:
    """Only the `rows` of a benchmark."""
    benchmark = Benchmark(pipelines, conditions, seeds, scoring or ScoreSettings(), trends=False)
    return benchmark.run(recording, workers, progress).rows


def _trends(clean: Case, recording: Recording) -> list[tuple[str, float | None, Case]]:
    def budgeted(budget: int | None) -> Case:
        sender = clean.pipeline.sender.model_copy(update={"max_bytes": budget})
        return replace(clean, pipeline=replace(clean.pipeline, sender=sender))

    shared = np.delete(np.diff(recording.offsets), recording.ego_rows(clean.pipeline.ego))
    full = np.quantile(shared, 0.75) if len(shared) else 0
    budgets = sorted({wire_size(round(share * full)) for share in _BUDGET_SHARES})
    return [
        *(("sigma", sigma, replace(clean, disturbance=Disturbance(sigma=sigma))) for sigma in SIGMAS),
        *(("delay", delay, replace(clean, disturbance=Disturbance(delay=delay))) for delay in DELAYS),
        *(("max_bytes", budget, budgeted(budget)) for budget in (*budgets, None)),
    ]
