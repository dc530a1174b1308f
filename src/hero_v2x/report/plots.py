"""Plots as SVG and PDF, at the width of a paper's column or page."""

import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from hero_v2x.report.content import Panel, Plot
from hero_v2x.report.text import visible

COLUMN_INCHES, PAGE_INCHES = 3.5, 7.16
"""Those of IEEE's two-column papers."""

# Okabe and Ito's colours, which stay apart with any colour blindness. Markers and dashes repeat them for print.
_METHODS = {
    "ego": {"color": "#666666", "marker": "x", "linestyle": ":"},
    "nms": {"color": "#E69F00", "marker": "s", "linestyle": "--"},
    "hero": {"color": "#009E73", "marker": "^", "linestyle": "-."},
    "hero-plus": {"color": "#0072B2", "marker": "o", "linestyle": "-"},
}
_COLOURS = ("#D55E00", "#CC79A7", "#56B4E9", "#000000")
_MARKERS, _DASHES = "DvP*<>h", ("-", "--", ":")
_MOST_MARKED = 20
_LETTER_INCHES, _LINE_INCHES, _KEY_INCHES = 0.065, 0.17, 0.55  # at this font size; a key is a legend's sample
_STYLE = {
    "font.size": 7.5,
    "font.family": ["DejaVu Sans", "sans-serif"],
    "text.parse_math": False,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in (("major.size", 2), ("major.width", 0.6))
    },
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "hero",
}


class Drawn(NamedTuple):
    """A plot's files. The same plot gives the same bytes."""

    svg: bytes
    pdf: bytes
    column: bytes
    """For a plot of two panels, a PDF with one above the other. Otherwise empty."""
    inches: tuple[float, float]


def draw_all(plots: Sequence[Plot]) -> dict[str, Drawn]:
    """By name. A series looks the same in all of them."""
    looks = _looks([*dict.fromkeys(name for plot in plots for name in _names(plot))])
    with style.context(["default", _STYLE]):
        return {plot.name: _drawn(plot, looks) for plot in plots}


def _drawn(plot: Plot, looks: Mapping[str, Any]) -> Drawn:
    count = len(plot.panels)
    figure = _figure(plot, looks, 2 if count == 4 else min(count, 3))
    column = _pdf(_figure(plot, looks, 1)) if count == 2 else b""
    return Drawn(_svg(figure), _pdf(figure), column, (figure.get_figwidth(), figure.get_figheight()))


def _looks(names: list[str]) -> dict[str, dict[str, str]]:
    colours = [*_COLOURS, *(look["color"] for name, look in reversed(_METHODS.items()) if name not in names)]
    return _METHODS | {
        name: {
            "color": colours[i % len(colours)],
            "marker": _MARKERS[i % len(_MARKERS)],
            "linestyle": _DASHES[i // len(colours) % len(_DASHES)],
        }
        for i, name in enumerate(name for name in names if name not in _METHODS)
    }


def _names(plot: Plot) -> list[str]:
    return [*dict.fromkeys(series.name for panel in plot.panels for series in panel.series)]


def _figure(plot: Plot, looks: Mapping[str, Any], columns: int) -> Figure:
    """Margins are worked out here, in inches: Matplotlib's own layout would draw everything twice."""
    count, names = len(plot.panels), _names(plot)
    rows, width = math.ceil(count / columns), COLUMN_INCHES if columns == 1 else PAGE_INCHES
    labels = [_wrapped(name, width - _KEY_INCHES) for name in names]
    titles = [_wrapped(panel.title, width / columns - 0.2) for panel in plot.panels]
    entry = _KEY_INCHES + _LETTER_INCHES * max(map(len, labels), default=0)
    across = max(1, min(len(names), int(width / entry)))
    legend_lines = math.ceil(len(names) / across) + sum(label.count("\n") for label in labels)
    title = _LINE_INCHES * max(title.count("\n") + 1 for title in titles)
    top, bottom, gap, high = 0.15 + title + _LINE_INCHES * legend_lines, 0.42, 0.33 + title, 1.75
    height = top + bottom + rows * high + (rows - 1) * gap
    figure = Figure((width, height))
    grid = figure.add_gridspec(
        rows,
        columns,
        left=0.58 / width,
        right=1 - 0.15 / width,
        bottom=bottom / height,
        top=1 - top / height,
        wspace=0.06 * columns + 0.04,
        hspace=gap / high,
    )
    for i, panel in enumerate(plot.panels):
        axes = figure.add_subplot(grid[i])
        axes.set_title(titles[i], y=1, pad=5)
        axes.set_xlabel(visible(plot.x_label) if i >= count - columns else "")
        axes.set_ylabel(visible(plot.y_label) if i % columns == 0 else "")
        _draw(axes, plot, panel, looks)
    marked = {series.name for panel in plot.panels for series in panel.series if _is_marked(series.x)}
    handles = [Line2D([], [], **looks[name] | ({} if name in marked else {"marker": ""})) for name in names]
    figure.legend(handles, labels, loc="upper center", ncols=across, handlelength=2.6, borderaxespad=0.2)
    return figure


def _wrapped(text: str, inches: float) -> str:
    return textwrap.fill(visible(text), int(inches / _LETTER_INCHES))


def _draw(axes: Axes, plot: Plot, panel: Panel, looks: Mapping[str, Any]) -> None:
    if plot.diagonal:
        axes.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=0.7)
    for series in panel.series:
        look = looks[series.name] | ({} if _is_marked(series.x) else {"marker": ""})
        y = np.array(series.y, float)
        if series.x is None:
            axes.axhline(y[0], **look)
            continue
        axes.plot(series.x, y, **look)
        if series.spread is not None and any(series.spread):
            band = y - series.spread, y + series.spread
            axes.fill_between(series.x, *band, color=look["color"], alpha=0.18, linewidth=0)
    if labelled := [series for series in panel.series if series.label]:
        handles = [Line2D([], [], **looks[series.name] | {"marker": ""}) for series in labelled]
        texts = [visible(series.label) for series in labelled]
        axes.legend(
            handles,
            texts,
            loc="lower right" if plot.diagonal else "lower left",
            fontsize=6.5,
            labelspacing=0.2,
            borderpad=0.2,
            handletextpad=0.5,
            frameon=True,
            framealpha=0.85,
            edgecolor="none",
        )
    if plot.unit_square:
        ticks = [0, 0.25, 0.5, 0.75, 1]
        axes.set(xlim=(0, 1), ylim=(0, 1.02), xticks=ticks, yticks=ticks)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")


def _is_marked(x: Sequence[float] | None) -> bool:
    return x is not None and len(x) <= _MOST_MARKED


def _svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The file holds text, for which its reader finds a font.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return file.getvalue()


def _pdf(figure: Figure) -> bytes:
    """Characters that the font lacks are changed to their codes, in the figure itself."""
    known, file = font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap(), io.BytesIO()
    for text in figure.findobj(Text):
        text.set_text(
            "".join(c if ord(c) in known or c == "\n" else f"<U+{ord(c):04X}>" for c in text.get_text())
        )
    figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return file.getvalue()
