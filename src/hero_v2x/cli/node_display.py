"""A node's status on the terminal. It is printed by its own thread, so a stalled terminal stalls no cycle."""

import json
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from queue import Full, Queue

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table

from hero_v2x.bridges.node.status import Status

_HEADERS = ("station", "Hz", "age ms", "loss", "shift m", "turn deg", "trust", "rejected")
_QUIET_SECONDS = 10.0
_BACKLOG = 60
_MAX_ROWS = 32


@contextmanager
def status_display(as_json: bool) -> Iterator[Callable[[Status], None]]:
    """Yield `show(status)`, which never waits."""
    statuses: Queue[Status | None] = Queue(_BACKLOG)

    def show(status: Status | None) -> None:
        with suppress(Full):
            statuses.put_nowait(status)

    printer = threading.Thread(target=_print, args=(iter(statuses.get, None), as_json), daemon=True)
    printer.start()
    try:
        yield show
    finally:
        show(None)
        printer.join(5.0)


def _print(statuses: Iterator[Status], as_json: bool) -> None:
    """A table that is kept up to date on a terminal, and otherwise one every ten seconds and at the end."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    in_place = console.is_terminal and not as_json
    told: dict[str, float] = {}

    def is_due(kind: str) -> bool:
        due = time.monotonic() - told.get(kind, -math.inf) >= _QUIET_SECONDS
        if due:
            told[kind] = time.monotonic()
        return due

    live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
    with suppress(BrokenPipeError), ExitStack() as stack:
        unshown = None
        for status in statuses:
            for kind, detail in status["problems"].items():
                if is_due(kind):
                    console.print(_plain(f"{kind.capitalize()}: {detail}"))
            if as_json:
                print(json.dumps(status), flush=True)
            elif in_place:
                if not live.is_started:
                    stack.enter_context(live)
                live.update(render(status), refresh=True)
            elif is_due("table"):
                console.print(render(status))
                unshown = None
            else:
                unshown = status
        if unshown:
            console.print(render(unshown))


def render(status: Status) -> Group:
    """The node's own counts, and a row for each peer: first those that take part."""
    lines = [f"Own frames: {_counts(status['frames']) or 'none yet'}. Links: {len(status['links'])}."]
    if status["slowest_cycle"]:
        lines[0] += f" Slowest recent cycle: {1e3 * status['slowest_cycle']:.1f} ms."
    titles = {
        "left_out": "Boxes not shared",
        "assumed": "Assumed",
        "rejected": "Rejected",
        "recording": "Recording",
    }
    lines += [f"{title}: {text}." for key, title in titles.items() if (text := _counts(status[key] or {}))]
    table = Table(box=None, pad_edge=False)
    for header in _HEADERS:
        table.add_column(header, justify="left" if header == "rejected" else "right", overflow="fold")
    peers = sorted(status["peers"], key=lambda peer: peer["trust"] is None)
    for peer in peers[:_MAX_ROWS]:
        moved = peer["correction"]
        table.add_row(
            str(peer["station"]),
            _number(peer["rate"], ".1f"),
            _number(peer["age"] and 1e3 * peer["age"], ".0f"),
            _number(peer["loss"], ".0%"),
            _number(moved and math.hypot(moved["x"], moved["y"]), ".2f"),
            _number(moved and math.degrees(moved["yaw"]), ".2f"),
            _number(peer["trust"], ".2f"),
            _plain(_counts(peer["rejected"]) + (f" ({peer['error']})" if peer["error"] else "")),
        )
    if len(peers) > _MAX_ROWS:
        table.caption = f"and {len(peers) - _MAX_ROWS} more"
    return Group(*lines, table if peers else "No peer is heard.")


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count)


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _plain(text: str) -> str:
    """An error may quote what it was sent."""
    return text if text.isprintable() else repr(text)
