"""A table laid out for reading, and as CSV, Markdown and LaTeX."""

import math
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv as pv

from hero_v2x.recordings.text_tables import inert
from hero_v2x.report.content import Cell, Column, Table
from hero_v2x.report.text import latex, markdown

_DASH = "-"


class Shown(NamedTuple):
    """A cell as it is read."""

    text: str
    best: bool = False
    is_number: bool = False


class Layout(NamedTuple):
    """What all the formats for reading share."""

    groups: list[tuple[str, int]]
    """Each group's heading and how many columns it spans; empty if there are none."""
    numeric: list[bool]
    blocks: list[list[list[Shown]]]


def lay_out(table: Table) -> Layout:
    """Round the numbers, and find the best. Values that look the same are all best."""
    groups = [(name, len([*run])) for name, run in groupby(column.group for column in table.columns)]
    numeric = [not any(isinstance(row[i], str) for row in table.rows) for i in range(len(table.columns))]
    blocks = []
    for _, rows in groupby(table.rows, lambda row: table.blocks and row[0]):
        cells = [_column(column, *values) for column, *values in zip(table.columns, *rows, strict=True)]
        if table.blocks:
            cells[0][1:] = [Shown("")] * (len(cells[0]) - 1)
        blocks.append([[*row] for row in zip(*cells, strict=True)])
    return Layout(groups if any(name for name, _ in groups) else [], numeric, blocks)


def headers(table: Table) -> list[str]:
    """The columns' names with their groups', for formats with one row of headings."""
    return [f"{column.group} {column.name}".strip() for column in table.columns]


def to_csv(table: Table) -> str:
    """Numbers in full, an empty cell where there is none, and no text that a spreadsheet would run."""
    columns = []
    for i in range(len(table.columns)):
        cells = [None if _is_missing(row[i]) else row[i] for row in table.rows]
        if any(isinstance(cell, str) for cell in cells):
            cells = [None if cell is None else str(cell) for cell in cells]
        columns.append(inert(pa.array(cells)))
    sink = pa.BufferOutputStream()
    pv.write_csv(pa.table(columns, inert(pa.array(headers(table))).to_pylist()), sink)
    return str(sink.getvalue().to_pybytes().decode())


def to_markdown(table: Table) -> str:
    """The title, a table as GitHub reads them, and the note."""

    def cell(shown: Shown) -> str:
        text = shown.text if shown.is_number else markdown(shown.text)
        return f"**{text}**" if shown.best else text

    layout = lay_out(table)
    rows = [
        [markdown(header) for header in headers(table)],
        ["---:" if numeric else "---" for numeric in layout.numeric],
        *([*map(cell, row)] for block in layout.blocks for row in block),
    ]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join(filter(None, (markdown(table.title), grid, markdown(table.note)))) + "\n"


def to_latex(table: Table) -> str:
    """A float that needs booktabs and graphicx, and shrinks if it is wider than the line."""

    def cell(shown: Shown) -> str:
        text = shown.text.replace("-", "$-$") if shown.is_number else latex(shown.text)
        return (
            "--" if shown == Shown(_DASH, is_number=True) else rf"\textbf{{{text}}}" if shown.best else text
        )

    layout = lay_out(table)
    lines = [rf"\begin{{tabular}}{{{''.join('lr'[numeric] for numeric in layout.numeric)}}}", r"\toprule"]
    if layout.groups:
        spans, rules, start = [], [], 1
        for name, width in layout.groups:
            spans.append(rf"\multicolumn{{{width}}}{{c}}{{{latex(name)}}}")
            rules += [rf"\cmidrule(lr){{{start}-{start + width - 1}}}"] * bool(name)
            start += width
        lines += [" & ".join(spans) + r" \\", " ".join(rules)]
    lines.append(" & ".join(latex(column.name) for column in table.columns) + r" \\")
    for block in layout.blocks:
        lines += [r"\midrule", *(" & ".join(map(cell, row)) + r" \\" for row in block)]
    caption = latex(f"{table.title.removesuffix('.')}. {table.note}".strip())
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}.",
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{table.name}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            "\\end{table*}\n",
        ]
    )


def _column(column: Column, *cells: Cell) -> list[Shown]:
    texts = [_text(cell, column.digits) for cell in cells]
    numbers = [
        cell for cell in cells if not isinstance(cell, str) and cell is not None and math.isfinite(cell)
    ]
    best = _text(max(numbers), column.digits) if column.best and len(numbers) > 1 else None
    return [
        Shown(text, text == best, not isinstance(cell, str)) for cell, text in zip(cells, texts, strict=True)
    ]


def _text(cell: Cell, digits: int | None) -> str:
    if _is_missing(cell):
        return _DASH
    if isinstance(cell, float):
        return f"{cell:z.12g}" if digits is None else f"{cell:z.{digits}f}"
    return str(cell)


def _is_missing(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, float) and not math.isfinite(cell))
