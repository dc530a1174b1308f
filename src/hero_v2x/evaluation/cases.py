"""Many cases and seeds on one recording: the engine of the benchmark, sweeps and the paper's tables."""

import json
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from hero_v2x.errors import InputError
from hero_v2x.evaluation.disturbance import CONDITIONS, disturb
from hero_v2x.evaluation.own_rules import OwnRules
from hero_v2x.evaluation.precision import THRESHOLDS
from hero_v2x.evaluation.runs import Case, Run, Stage, run
from hero_v2x.evaluation.scoring import Scorer
from hero_v2x.evaluation.workers import Workers
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.recordings.recording import Recording

__all__ = ["Case", "Result", "run_cases"]

Key = TypeVar("Key", bound=Hashable)

_WORTH_SPREADING = 5.0  # seconds of work; a worker process needs over one to start
_REHEARSED_FRAMES = 30


class Result(NamedTuple):
    """A case's means over its seeds, as plain values."""

    figures: dict[str, Any]
    """Also AP's standard deviations, such as `ap50_std`, and each seed's figures in `runs`."""
    curves: dict[str, list[float]]
    """Those of `Matches.curves`."""


class _Job(NamedTuple):
    case: Case
    seed: int
    stage: Stage


def run_cases(
    recording: Recording,
    cases: Mapping[Key, Case],
    seeds: Sequence[int] = range(5),
    workers: Workers | None = None,
    progress: Progress = unwatched,
) -> dict[Key, Result]:
    """Each case's result. One with nothing random in it has only the first seed, and equal work runs once."""
    if not seeds:
        raise InputError("there must be at least one seed")
    stages = _Stages(recording)
    jobs: dict[Hashable, _Job] = {}
    needs: dict[Key, dict[int, Hashable]] = {key: {} for key in cases}
    for key, asked in cases.items():
        case = asked.simplest()
        identity = (
            json.dumps(case.pipeline.describe()),
            case.disturbance,
            case.scoring,
            case.tally,
            case.jackknife,
        )
        for seed in seeds if asked.disturbance.is_random else seeds[:1]:
            needs[key][seed] = (identity, seed if case.disturbance.is_random else None)
            jobs.setdefault(needs[key][seed], _Job(case, seed, stages.of(case)))
    runs = {}
    with threadpool_limits(1):
        for name, done in zip(jobs, _perform([*jobs.values()], workers or Workers()), strict=True):
            runs[name] = done
            progress(len(runs), len(jobs))
    return {key: _average({seed: runs[name] for seed, name in need.items()}) for key, need in needs.items()}


class _Stages:
    """Prepares the recording and its truth once for all the cases that agree on them."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._stages: dict[Hashable, Stage] = {}

    def of(self, case: Case) -> Stage:
        p = case.pipeline
        key = (p.fusion.is_baseline, id(p.calibration), p.sender.local_nms_iou, p.ego, case.scoring)
        if key not in self._stages:
            scorer = Scorer(self._recording, p.ego, case.scoring)
            self._stages[key] = Stage(p.prepare(self._recording), scorer)
        return self._stages[key]


def _perform(jobs: list[_Job], workers: Workers) -> Iterator[Run]:
    if not workers.cluster:
        alone = workers.workers == 1 or len(jobs) <= 1
        if alone or (_rehearse(jobs) < _WORTH_SPREADING and not workers.workers):
            return (run(*job) for job in jobs)
    rules = {fusion: OwnRules.pack(fusion) for fusion in {job.case.pipeline.fusion for job in jobs}}
    return workers.spread(
        [(stage, partial(_run_sent, rules[case.pipeline.fusion], case, seed)) for case, seed, stage in jobs]
    )


def _run_sent(rules: OwnRules, case: Case, seed: int, stage: Stage) -> Run:
    pipeline = replace(case.pipeline, fusion=rules.install(case.pipeline.fusion))
    return run(replace(case, pipeline=pipeline), seed, stage)


def _rehearse(jobs: list[_Job]) -> float:
    """Fuse a few frames in each way, so that kernels compile once and not in every worker.

    Gives an estimate of the seconds that all the jobs would take on one core.
    """
    kinds = [job.case.pipeline.fusion.steps for job in jobs]
    counts, seconds = Counter(kinds), 0.0
    for kind, (case, _, (prepared, scorer)) in dict(zip(kinds, jobs, strict=True)).items():
        frames = prepared.frames
        own = frames[prepared.ego_rows(case.pipeline.ego)[:_REHEARSED_FRAMES]]
        early = (frames["sequence"] == own["sequence"][0]) & (frames["time"] <= own["time"].max())
        excerpt = prepared.keep_frames(early)
        for condition in ("severe", "drift"):
            start = time.process_time()
            disturbed = disturb(excerpt, CONDITIONS[condition], ego=case.pipeline.ego)
            found = FusedTable.collect(case.pipeline.replay(disturbed)).detections()
        seconds += (time.process_time() - start) * counts[kind] * len(frames) / early.sum()
        scorer.summary(found.take(np.arange(0)))
    return seconds


def _average(runs: Mapping[int, Run]) -> Result:
    figures, curves = zip(*runs.values(), strict=True)
    keys = dict.fromkeys(key for each in figures for key in each)
    means = {key: np.mean([each.get(key, 0) for each in figures], axis=0).tolist() for key in keys}
    spreads = {f"{key}_std": float(np.std([each[key] for each in figures])) for key in THRESHOLDS}
    by_seed = [{"seed": seed, **each} for seed, each in zip(runs, figures, strict=True)]
    return Result(
        {**means, **spreads, "runs": by_seed},
        {key: np.mean([each[key] for each in curves], axis=0).round(5).tolist() for key in curves[0]},
    )
