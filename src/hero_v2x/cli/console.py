"""What commands print: results on standard output, progress and notes on standard error."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import Progress
from rich.table import Table

Item = TypeVar("Item")

_QUIET_SECONDS = 10.0


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(text, file=sys.stderr)


def figure(value: float, digits: int = 3) -> str:
    """A number for a table, or a dash where it is undefined."""
    return f"{value:.{digits}f}" if math.isfinite(value) else "-"


def print_json(result: Any) -> None:
    """Print strict JSON: an undefined figure is null."""
    print(json.dumps(_defined(result), indent=2))


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table whose cells are never read as markup, nor cut to fit."""
    table = Table(box=None, pad_edge=False)
    for i, header in enumerate(headers):
        table.add_column(header, justify="right" if i else "left")
    for row in rows:
        table.add_row(*(cell if cell.isprintable() else repr(cell) for cell in row))
    print(title)
    Console(markup=False, emoji=False, highlight=False, width=1000).print(table)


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


def reporting(items: Iterable[Item], total: int, report: Callable[[int, int], None]) -> Iterator[Item]:
    """The `items`, with progress reported as they pass."""
    for done, item in enumerate(items, 1):
        report(done, total)
        yield item


def _defined(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _defined(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_defined(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
