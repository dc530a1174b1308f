"""The report of a benchmark."""

from collections.abc import Mapping, Sequence
from typing import Any

from hero_v2x.evaluation.benchmark import Outcome
from hero_v2x.evaluation.cases import Result
from hero_v2x.evaluation.disturbance import Disturbance
from hero_v2x.report.charts import LABELS, SHOWN, by_size, precision_plot, reliability_plot, trend_plot
from hero_v2x.report.content import Cell, Column, Plot, Report, Section, Table
from hero_v2x.report.figures import FIGURES, FIGURES_NOTE, facts, runs_table

_METHODS = {
    "ego": "ego is the ego's own detector alone",
    "nms": "nms is classic late fusion",
    "hero": "hero is the paper's method",
    "hero-plus": "hero-plus adds tracking, rigid alignment and learned confidence",
}


def benchmark_report(outcome: Outcome, recording: str, about: str = "") -> Report:
    """`about` says where the recording came from."""
    benchmark, rows = outcome.benchmark, outcome.rows
    by_condition = {
        condition: {method: results[condition] for method, results in outcome.results.items()}
        for condition in benchmark.conditions
    }
    known = "; ".join(text for method, text in _METHODS.items() if method in benchmark.pipelines)
    sections = [
        Section(
            "Results",
            [f"Of the methods, {known}."] * bool(known),
            [_overview(outcome, recording), _conditions(outcome)],
        ),
        Section("Noise, delay and bytes", [], _trends(outcome)),
        Section("Precision and recall", [], [precision_plot(by_condition, key) for key in SHOWN]),
        Section("Reliability", [], [reliability_plot(by_condition)]),
        Section("Details", [], [details_table(rows, f"Every figure, on {recording}")]),
    ]
    return Report(
        f"Benchmark on {recording}",
        about or "How well each method finds objects as pose error, delay and loss are added.",
        facts(rows[0], next(iter(benchmark.pipelines.values())), benchmark.seeds, benchmark.scoring),
        [section for section in sections if section.items],
        {"recording": recording, **benchmark.describe()},
        {"recording": recording, **outcome.describe()},
        data=[runs_table(rows, ("method", "condition"))],
    )


def details_table(rows: Sequence[Mapping[str, Any]], title: str) -> Table:
    """The rows of `run_benchmark`, grouped by condition."""
    order = [row["condition"] for row in rows]
    cells = [
        [row["condition"], row["method"], *(row[key] for key in FIGURES)]
        for row in sorted(rows, key=lambda row: order.index(row["condition"]))
    ]
    columns = [Column("Condition"), Column("Method"), *FIGURES.values()]
    return Table("details", title, columns, cells, FIGURES_NOTE, blocks=True)


def _overview(outcome: Outcome, recording: str) -> Table:
    conditions = outcome.benchmark.conditions
    columns = [Column(key.upper(), group=name, best=True) for name in conditions for key in SHOWN]
    rows = [
        [method, *(results[name].figures[key] for name in conditions for key in SHOWN)]
        for method, results in outcome.results.items()
    ]
    note = f"Means over the seeds; {outcome.benchmark.scoring}. The best of each column is bold."
    return Table("benchmark", f"Average precision on {recording}", [Column("Method"), *columns], rows, note)


def _conditions(outcome: Outcome) -> Table:
    def cells(d: Disturbance) -> dict[str, Cell]:
        declared = "true" if d.accuracy == "declared" and d.sigma else "as recorded"
        return {
            "Pose error": d.noise if d.sigma else "none",
            "Declared accuracy": "absent" if d.accuracy == "absent" else declared,
            "Sigma": d.sigma,
            "Delay (s)": d.delay,
            "Loss (%)": 100 * d.loss,
            "Clock error (s)": d.clock_error,
            "Fault": d.fault,
        }

    rows = [{"Condition": name, **cells(d)} for name, d in outcome.benchmark.conditions.items()]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    return Table(
        "conditions",
        "The conditions",
        [Column(name, None) for name in names],
        [[row[name] for name in names] for row in rows],
        "Sigma is per axis, in metres and degrees, for every agent, the ego too. Drift has a 10 s time constant,"
        " and white is drawn anew for each message. Delay and loss touch only collaborators.",
    )


def _trends(outcome: Outcome) -> list[Plot]:
    if not outcome.trends:
        return []
    sigma, delay, budgets = (outcome.trends[axis] for axis in ("sigma", "delay", "max_bytes"))
    sized = {method: by_size(results.values()) for method, results in budgets.items()}
    plots = [
        trend_plot(
            "noise",
            "AP against pose error",
            LABELS["sigma"],
            sigma,
            "Drift that senders declare, with no delay or loss added. Bands are one standard deviation over the seeds.",
        ),
        trend_plot("delay", "AP against delay", LABELS["delay"], delay, "With no pose error or loss added."),
        trend_plot(
            "bytes",
            "AP against bytes",
            LABELS["max_bytes"],
            sized,
            "With no pose error, delay or loss added. Each point is a byte budget, placed at the mean size"
            " that was sent; the last has no budget. A level line is a method that does not use the wire format.",
        ),
    ]
    return plots[:2] if all(isinstance(line, Result) for line in sized.values()) else plots
