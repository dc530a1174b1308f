"""How long jobs in the library tell their caller how far they are."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

Progress = Callable[[int, int], None]
"""Called with the work done so far, and the whole."""


def unwatched(done: int, total: int) -> None:
    """The `Progress` of a caller that does not ask for any."""


def reporting(items: Iterable[Item], total: int, report: Progress) -> Iterator[Item]:
    """The `items`, with progress reported as they pass."""
    for done, item in enumerate(items, 1):
        report(done, total)
        yield item
