"""What a report holds. Every string is plain text, which each format escapes in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Cell = str | int | float | None
"""None and NaN are shown as a dash."""


@dataclass(frozen=True)
class Column:
    """A table's column."""

    name: str
    digits: int | None = 3
    """Decimal places shown; None for as many as a number needs. CSV has them all."""
    group: str = ""
    """A heading above this column and its neighbours of the same group."""
    best: bool = False
    """Whether the highest value is bold."""


@dataclass(frozen=True)
class Table:
    """Also written as `tables/NAME.csv`, `.md` and `.tex`."""

    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    blocks: bool = False
    """Whether neighbouring rows with the same first cell are set apart, with their own best values."""


@dataclass(frozen=True)
class Series:
    """A line. With no `x` it is level, at its one `y`."""

    name: str
    x: Sequence[float] | None
    y: Sequence[float]
    spread: Sequence[float] | None = None
    """Half the height of a band about the line."""
    label: str = ""
    """A figure that sums the line up, such as its AP, shown in its panel."""


@dataclass(frozen=True)
class Panel:
    """One pair of axes."""

    title: str
    series: Sequence[Series]


@dataclass(frozen=True)
class Plot:
    """Panels with the same axes and legend. Also written as `plots/NAME.pdf` and `.svg`."""

    name: str
    title: str
    x_label: str
    y_label: str
    panels: Sequence[Panel]
    note: str = ""
    unit_square: bool = False
    """Whether both axes run from 0 to 1."""
    diagonal: bool = False


@dataclass(frozen=True)
class Section:
    """Paragraphs, and then tables and plots."""

    title: str
    text: Sequence[str] = ()
    items: Sequence[Table | Plot] = ()


@dataclass(frozen=True)
class Report:
    """One page, and the files beside it."""

    title: str
    summary: str = ""
    facts: Mapping[str, str] = field(default_factory=dict)
    """A few things to know before reading a figure, shown at the top."""
    sections: Sequence[Section] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Every option, shown at the end."""
    results: Any = None
    """The content of `results.json`. A mapping joins its top level; anything else goes under `results`."""
    links: Mapping[str, str] = field(default_factory=dict)
    """Other files in the report's folder, by title."""
    data: Sequence[Table] = ()
    """Tables too long for the page, written only as CSV."""

    @property
    def items(self) -> list[Table | Plot]:
        """Every table and plot on the page."""
        return [item for section in self.sections for item in section.items]
