"""Methods by conditions by seeds, on one recording."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hero_v2x.evaluation.disturbance import Disturbance, disturb
from hero_v2x.evaluation.scoring import Scorer, ScoreSettings
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline, Progress, Traffic


def run_benchmark(
    recording: Recording,
    pipelines: Mapping[str, Pipeline],
    conditions: Mapping[str, Disturbance],
    seeds: Sequence[int] = range(5),
    scoring: ScoreSettings | None = None,
    progress: Progress = lambda done, total: None,
) -> list[dict[str, Any]]:
    """A row for each method and condition: each figure's mean over the seeds, AP's spread, and every run.

    A condition with nothing random in it runs once. Methods see the disturbed recording, and nothing else.
    """
    seeds_of = {name: seeds if condition.is_random else seeds[:1] for name, condition in conditions.items()}
    done, total = 0, len(pipelines) * sum(map(len, seeds_of.values()))
    rows = []
    for method, pipeline in pipelines.items():
        scorer, prepared = Scorer(recording, pipeline.ego, scoring), pipeline.prepare(recording)
        for name, condition in conditions.items():
            runs = []
            for seed in seeds_of[name]:
                runs.append(_run(pipeline, disturb(prepared, condition, seed, pipeline.ego), scorer))
                progress(done := done + 1, total)
            means = {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}
            spreads = {
                f"{key}_std": float(np.std([run[key] for run in runs])) for key in ("ap30", "ap50", "ap70")
            }
            by_seed = [{"seed": seed, **run} for seed, run in zip(seeds_of[name], runs, strict=True)]
            rows.append({"method": method, "condition": name, **means, **spreads, "runs": by_seed})
    return rows


def _run(pipeline: Pipeline, disturbed: Recording, scorer: Scorer) -> dict[str, float]:
    traffic, start = Traffic(), time.perf_counter()
    fused = FusedTable.collect(pipeline.replay(disturbed, traffic))
    seconds = time.perf_counter() - start
    summary = scorer.summary(fused.detections())
    without_ego = {f"{key}_without_ego": value for key, value in summary.pop("without_ego").items()}
    return {
        **summary,
        **without_ego,
        "bytes_per_message": traffic.bytes_per_message,
        "left_out": traffic.left_out.total(),
        "rejected": traffic.rejected.total(),
        "seconds": seconds,
    }
