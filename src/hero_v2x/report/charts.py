"""Plots of results: precision against recall, reliability, and AP against an option."""

import math
from collections.abc import Iterable, Mapping

from hero_v2x.evaluation.cases import Result
from hero_v2x.evaluation.precision import RECALLS, THRESHOLDS
from hero_v2x.report.content import Panel, Plot, Series

Panels = Mapping[str, Mapping[str, Result]]
"""Results by panel title and series name."""

SHOWN = ("ap50", "ap70")
"""The thresholds that pages show. `results.json` has AP30 too."""
LABELS = {
    "sigma": "Pose error (m and degrees)",
    "delay": "Delay (s)",
    "loss": "Share of messages lost",
    "clock_error": "Clock error (s)",
    "max_bytes": "Mean bytes a message",
}


def precision_plot(panels: Panels, key: str = "ap50") -> Plot:
    """Precision-recall curves at the threshold `key`."""

    def series(name: str, result: Result) -> Series:
        precision = result.curves[key]
        end = sum(value > 0 for value in precision) + 1
        return Series(name, RECALLS[:end].tolist(), precision[:end], label=_label(result.figures[key]))

    return Plot(
        f"precision-recall-{key}",
        f"Precision and recall at IoU {THRESHOLDS[key]}",
        "Recall",
        "Precision",
        [Panel(title, [series(*item) for item in results.items()]) for title, results in panels.items()],
        "The precision envelope, as a mean over the seeds. The area under a curve is its AP, given in the corner.",
        unit_square=True,
    )


def reliability_plot(panels: Panels) -> Plot:
    """Reliability diagrams, over the bins of the calibration error."""

    def series(name: str, result: Result) -> Series:
        error = _label(result.figures["calibration_error"])
        return Series(name, result.curves["confidence"], result.curves["accuracy"], label=error)

    return Plot(
        "reliability",
        "Reliability of confidences",
        "Confidence",
        "Share that is right",
        [Panel(title, [series(*item) for item in results.items()]) for title, results in panels.items()],
        "Boxes that score at least 0.1, in 15 bins of equal count; a box is right if it matches at IoU 0.5. Below"
        " the diagonal a method is overconfident. The corner gives the calibration error (ECE).",
        unit_square=True,
        diagonal=True,
    )


def trend_plot(
    name: str, title: str, x_label: str, lines: Mapping[str, Mapping[float, Result] | Result], note: str = ""
) -> Plot:
    """AP against a number. A lone result, which that number does not touch, is a level line."""

    def series(name: str, line: Mapping[float, Result] | Result, key: str) -> Series:
        if isinstance(line, Result):
            return Series(name, None, [line.figures[key]])
        x = sorted(line)
        y, spread = ([line[value].figures[figure] for value in x] for figure in (key, f"{key}_std"))
        return Series(name, x, y, spread)

    panels = [Panel(key.upper(), [series(*item, key) for item in lines.items()]) for key in SHOWN]
    return Plot(name, title, x_label, "Average precision", panels, note)


def by_size(results: Iterable[Result]) -> dict[float, Result] | Result:
    """A line of `trend_plot` against the bytes that were sent, which is level for a method that sends none."""
    points = {result.figures["bytes_per_message"]: result for result in results}
    return next((result for size, result in points.items() if math.isnan(size)), points)


def _label(value: float) -> str:
    return f"{value:.3f}" if math.isfinite(value) else "-"
