"""`hero benchmark`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Parameter, validators

from hero_v2x import __version__
from hero_v2x.cli.console import figure, note, print_json, print_table, progress
from hero_v2x.cli.flags import Json
from hero_v2x.cli.options import PipelineOptions
from hero_v2x.cli.score import note_unlabelled
from hero_v2x.evaluation.benchmark import run_benchmark
from hero_v2x.evaluation.disturbance import CONDITIONS, ConditionName, Disturbance
from hero_v2x.evaluation.scoring import ScoreSettings
from hero_v2x.fusion.settings import FusionSettings, Method
from hero_v2x.recordings.storage import read_recording

_SEVERAL = Parameter(consume_multiple=True, negative="")


def benchmark(
    recording: Path,
    /,
    *,
    methods: Annotated[list[Method] | None, _SEVERAL] = None,
    conditions: Annotated[list[ConditionName] | None, _SEVERAL] = None,
    seeds: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 5,
    custom: Annotated[Disturbance | None, Parameter(name="*", group="A condition of your own")] = None,
    scoring: Annotated[ScoreSettings | None, Parameter(name="*", group="Scoring")] = None,
    options: PipelineOptions | None = None,
    json: Json = False,
) -> None:
    """Compare methods under pose error, delay and loss.

    Parameters
    ----------
    recording
        A recording with truth.
    methods
        By default all, or the baselines and --method. Changed steps do not touch a baseline unless it is --method.
    conditions
        By default all six, or only your own if you describe one.
    seeds
        How many seeds to run, counting from 0.
    """
    pipeline, scoring = (options or PipelineOptions()).pipeline(), scoring or ScoreSettings()
    asked = ["ego", "nms", pipeline.fusion.method] if "method" in pipeline.fusion.model_fields_set else None
    pipelines = {}
    for method in methods or asked or get_args(Method):
        plain = FusionSettings(
            method=method, **pipeline.fusion.model_dump(include={"nms_iou", "max_age", "mark_ego"})
        )
        chosen = (
            plain
            if plain.is_baseline and method != pipeline.fusion.method
            else pipeline.fusion.model_copy(update={"method": method})
        )
        pipelines[str(method)] = replace(pipeline, fusion=chosen)
    disturbances = {name: CONDITIONS[name] for name in conditions or ([] if custom else CONDITIONS)}
    if custom:
        disturbances["custom"] = custom
    source = read_recording(recording)
    note_unlabelled(source)
    with progress("Benchmarking") as report:
        rows = run_benchmark(source, pipelines, disturbances, range(seeds), scoring, report)
    if left_out := max(row["left_out"] for row in rows):
        note(
            f"Senders left out up to {left_out:.0f} proposals a run: over budget, or beyond the wire's range."
        )
    if json:
        print_json(
            {
                "hero_v2x": __version__,
                "recording": recording.name,
                "methods": {name: pipeline.describe() for name, pipeline in pipelines.items()},
                "conditions": {name: condition.model_dump() for name, condition in disturbances.items()},
                "scoring": scoring.model_dump(),
                "results": rows,
            }
        )
    else:
        print_results(
            f"{recording.name}: {scoring}; mean and standard deviation over {seeds} seed(s) where random",
            rows,
        )


def print_results(title: str, rows: list[dict[str, Any]]) -> None:
    """The rows of `run_benchmark`, grouped by condition."""
    conditions = [row["condition"] for row in rows]
    print_table(
        title,
        ["condition", "method", "AP50", "sd", "AP70", "sd", "no ego", "ECE", "boxes", "bytes"],
        (
            [
                *(row["condition"], row["method"]),
                *(figure(row[key]) for key in ("ap50", "ap50_std", "ap70", "ap70_std")),
                f"{figure(row['ap50_without_ego'])}/{figure(row['ap70_without_ego'])}",
                *(
                    figure(row["calibration_error"]),
                    figure(row["boxes_per_frame"], 1),
                    figure(row["bytes_per_message"], 0),
                ),
            ]
            for row in sorted(rows, key=lambda row: conditions.index(row["condition"]))
        ),
    )
    print("no ego: AP50/AP70 without the ego vehicle. boxes: a frame. bytes: a message.")
