"""`hero benchmark`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from hero_v2x import __version__
from hero_v2x.cli.console import note, print_json, print_report_table, progress, then_report
from hero_v2x.cli.flags import SEVERAL, Json, Output, Seeds
from hero_v2x.cli.options import PipelineOptions, WorkerFlags
from hero_v2x.cli.score import note_unlabelled
from hero_v2x.evaluation.benchmark import Benchmark
from hero_v2x.evaluation.disturbance import CONDITIONS, ConditionName, Disturbance
from hero_v2x.evaluation.scoring import ScoreSettings
from hero_v2x.evaluation.variants import line_up
from hero_v2x.fusion.settings import Method
from hero_v2x.recordings.storage import read_recording
from hero_v2x.report.benchmark import benchmark_report, details_table
from hero_v2x.report.folder import check_folder
from hero_v2x.report.provenance import title_of


def benchmark(
    recording: Path,
    /,
    *,
    output: Output = Path("hero-benchmark"),
    report: bool = True,
    methods: Annotated[list[Method] | None, SEVERAL] = None,
    conditions: Annotated[list[ConditionName] | None, SEVERAL] = None,
    seeds: Seeds = 5,
    custom: Annotated[Disturbance | None, Parameter(name="*", group="A condition of your own")] = None,
    scoring: Annotated[ScoreSettings | None, Parameter(name="*", group="Scoring")] = None,
    options: PipelineOptions | None = None,
    workers: WorkerFlags = None,
    json: Json = False,
) -> None:
    """Compare methods under pose error, delay and loss.

    Parameters
    ----------
    recording
        A recording with truth.
    output
        The folder for the report, its tables and its plots.
    report
        Whether to write the report, and run its curves against noise, delay and bytes.
    methods
        By default all. A method with a step changed, such as by a rule of your own, gets a row beside them.
    conditions
        By default all six, or only your own if you describe one.
    """
    disturbances = {name: CONDITIONS[name] for name in conditions or ([] if custom else CONDITIONS)}
    if custom:
        disturbances["custom"] = custom
    pipelines = line_up((options or PipelineOptions()).pipeline(), methods)
    plan = Benchmark(pipelines, disturbances, range(seeds), scoring or ScoreSettings(), trends=report)
    if report:
        check_folder(output)
    source, name = read_recording(recording), title_of(recording)
    note_unlabelled(source)
    with progress("Benchmarking") as tell:
        outcome = plan.run(source, workers, tell)
    if left_out := max(row["left_out"] for row in outcome.rows):
        note(
            f"Senders left out up to {left_out:.0f} proposals a run: over budget, or beyond the wire's range."
        )
    with then_report(benchmark_report(outcome, name) if report else None, output):
        if json:
            print_json({"hero_v2x": __version__, "recording": name, **outcome.describe()})
        else:
            title = f"{name}: {plan.scoring}; {seeds} seed(s) where random"
            print_results(title, outcome.rows)


def print_results(title: str, rows: list[dict[str, Any]]) -> None:
    """The rows of `run_benchmark`, grouped by condition, each complete in itself."""
    print_report_table(replace(details_table(rows, title), blocks=False))
