"""What commands print: results on standard output, progress and notes on standard error."""

import math
import sys
import textwrap
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from hero_v2x.report import content
from hero_v2x.report.text import to_json, visible

_QUIET_SECONDS = 10.0


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(text, file=sys.stderr)


def figure(value: float, digits: int = 3) -> str:
    """A number for a table, or a dash where it is undefined."""
    return f"{value:.{digits}f}" if math.isfinite(value) else "-"


def print_json(result: Any) -> None:
    """Print strict JSON: an undefined figure is null."""
    print(to_json(result))


def print_table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[str]], left: Container[int] = (0,)
) -> None:
    """Print a table whose cells are never read as markup, nor cut to fit. `left` are the columns of text."""
    table = Table(box=None, pad_edge=False)
    for i, header in enumerate(headers):
        table.add_column(visible(header), justify="left" if i in left else "right")
    for row in rows:
        table.add_row(*map(visible, row))
    print(visible(title))
    Console(markup=False, emoji=False, highlight=False, width=1000).print(table)


def print_report_table(table: content.Table) -> None:
    """Print one of a report's tables, with its note. A group's heading stands over its first column."""
    from hero_v2x.report.tables import lay_out

    layout, names = lay_out(table), [column.name for column in table.columns]
    rows = [[cell.text for cell in row] for block in layout.blocks for row in block]
    groups = [heading for name, width in layout.groups for heading in (name, *[""] * (width - 1))]
    left = [i for i, numeric in enumerate(layout.numeric) if not numeric]
    print_table(table.title, groups or names, [names] * bool(groups) + rows, left)
    if table.note:
        print(textwrap.fill(visible(table.note), 110))


@contextmanager
def then_report(report: content.Report | None, folder: Path) -> Iterator[None]:
    """Write the report after the block that prints the results, even if a closed pipe ends that early."""
    from hero_v2x.report.folder import write_report

    try:
        yield
    finally:
        if report:
            note(f"Report: {visible(str(write_report(report, folder)))}")


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `report(done, total)`: a bar on a terminal, and otherwise a line every ten seconds."""
    if sys.stderr.isatty():
        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(description, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _QUIET_SECONDS:
            last = time.monotonic()
            note(f"{description}: {done} of {total}")

    yield report
