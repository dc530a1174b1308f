"""The report of a sweep."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from hero_v2x.evaluation.cases import Result
from hero_v2x.evaluation.sweep import Point, Sweep
from hero_v2x.evaluation.variants import spell
from hero_v2x.report.charts import LABELS, SHOWN, by_size, precision_plot, reliability_plot, trend_plot
from hero_v2x.report.content import Cell, Column, Plot, Report, Section, Table
from hero_v2x.report.figures import FIGURES, FIGURES_NOTE, facts, runs_table

_MOST_LINES, _MOST_PANELS = 10, 6


def sweep_report(sweep: Sweep, points: Sequence[Point], recording: str) -> Report:
    """Every point in a table, and AP against each option whose values are numbers."""
    numeric = [axis for axis in sweep.axes if any(type(p.options.get(axis)) in (int, float) for p in points)]
    places = _places(points, numeric)
    panels = {title: _panel(points, place) for title, place in islice(places.items(), _MOST_PANELS)}
    shown = [f"These are the first {len(panels)} of {len(places)} combinations."] * (
        len(places) > len(panels)
    )
    settings = {"recording": recording, **sweep.describe()}
    rows = sweep_rows(sweep, points)
    sections = [
        Section("Trends", [], [_trend(points, axis, numeric) for axis in numeric]),
        Section("Results", [], [sweep_table(sweep, points, recording)]),
        Section(
            "Precision and recall",
            shown,
            [precision_plot(panels, key) for key in SHOWN],
        ),
        Section("Reliability", shown, [reliability_plot(panels)]),
    ]
    return Report(
        f"Sweep on {recording}",
        f"{len(points)} combinations of {', '.join(['method', *sweep.axes])}{_held(sweep)}.",
        facts(rows[0], sweep.base, sweep.seeds, sweep.scoring),
        [section for section in sections if section.items],
        settings,
        {**settings, "results": rows},
        data=[runs_table(rows, ("method", *sweep.axes))],
    )


def sweep_rows(sweep: Sweep, points: Sequence[Point]) -> list[dict[str, Any]]:
    """Each point's options and figures. An option is None where it is unset, or does not apply."""
    return [dict.fromkeys(("method", *sweep.axes)) | p.options | p.result.figures for p in points]


def sweep_table(sweep: Sweep, points: Sequence[Point], recording: str) -> Table:
    """A row for each point."""

    def cell(value: Any) -> Cell:
        return spell(value) if isinstance(value, bool) else value

    names = (*sweep.axes, "method")
    rows = [[cell(row[key]) for key in (*names, *FIGURES)] for row in sweep_rows(sweep, points)]
    columns = [
        *(Column(name, None) for name in names),
        *(Column(c.name, c.digits, c.group) for c in FIGURES.values()),
    ]
    note = f"{FIGURES_NOTE} A dash for an option means that it is unset, or does not apply."
    return Table(
        "sweep", f"Every combination{_held(sweep)}, on {recording}; {sweep.scoring}", columns, rows, note
    )


def _held(sweep: Sweep) -> str:
    """The options that were given one value, and so have no column."""
    held = {name: values[0] for name, values in sweep.values.items() if len(values) == 1 and name != "method"}
    return f", with {_label(held, held)}" * bool(held)


def _label(options: Mapping[str, Any], names: Iterable[str]) -> str:
    return ", ".join(f"{name}={spell(options[name])}" for name in names if name in options)


def _line(point: Point, numeric: Sequence[str]) -> str:
    """The method, with the options that are choices and not numbers."""
    choices = _label(point.options, [name for name in point.options if name not in ("method", *numeric)])
    return ", ".join(filter(None, (point.options["method"], choices)))


def _agrees(point: Point, values: Mapping[str, Any]) -> bool:
    return all(point.options.get(name, value) == value for name, value in values.items())


def _trend(points: Sequence[Point], axis: str, numeric: Sequence[str]) -> Plot:
    first = max(points, key=lambda point: len(point.options)).options
    held = {name: first[name] for name in numeric if name != axis}
    lines: dict[str, list[Point]] = {}
    for point in points:
        if _agrees(point, held):
            lines.setdefault(_line(point, numeric), []).append(point)

    def trend(line: list[Point]) -> Mapping[float, Result] | Result:
        if axis == "max_bytes":
            return by_size(point.result for point in line)
        values = {p.options[axis]: p.result for p in line if p.options.get(axis) is not None}
        return values or line[0].result

    notes = [
        f"At {_label(held, held)}." * bool(held),
        "Bands are one standard deviation over the seeds. A level line is a method that the option does not touch.",
        f"These are the first {_MOST_LINES} of {len(lines)} lines." * (len(lines) > _MOST_LINES),
    ]
    shown = {name: trend(line) for name, line in islice(lines.items(), _MOST_LINES)}
    return trend_plot(
        axis, f"AP against {axis}", LABELS.get(axis, axis), shown, " ".join(filter(None, notes))
    )


def _places(points: Sequence[Point], numeric: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each combination of the numeric options, by its title."""
    whole = [point.options for point in points if all(name in point.options for name in numeric)]
    return {_label(options, numeric): {name: options[name] for name in numeric} for options in whole}


def _panel(points: Sequence[Point], place: Mapping[str, Any]) -> dict[str, Result]:
    """A baseline is in every panel that it fits."""
    return dict(islice(((_line(p, [*place]), p.result) for p in points if _agrees(p, place)), _MOST_LINES))
