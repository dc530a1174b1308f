"""A recording that grows as folders of Parquet parts, and is whole wherever its writer is killed.

A part is named by the first and last batch that it holds. Two files cannot be renamed at once, so the parts of
`frames` decide what counts: each is written after its detections, and hides those whose batches it covers.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import pyarrow as pa

from hero_v2x.errors import InputError
from hero_v2x.files import atomic_write
from hero_v2x.recordings.formats import write_table

MERGE_BATCHES, MERGE_BOXES = 750, 100_000
"""Small parts become one when they reach either count: five minutes of a node's batches, or about 7 MB."""

_TABLES = ("detections", "frames")
_NAME = re.compile(r"batches-(\d+)-(\d+)\.parquet")


def committed(recording: Path) -> list[str]:
    """The names of the parts that count in both tables; none unless a `PartWriter` wrote them all."""
    matches = [_NAME.fullmatch(part.name) for part in (recording / "frames").glob("[!._]*.parquet")]
    spans = [(int(match[1]), -int(match[2]), match[0]) for match in matches if match]
    names, covered = [], -1
    for first, minus_last, name in sorted(spans) if all(matches) else ():
        if first > covered:
            names.append(name)
            covered = -minus_last
    return names


def check_unused(recording: Path) -> None:
    """Raise unless the folder is absent or empty."""
    if recording.exists() and (recording.is_file() or any(recording.iterdir())):
        raise InputError(f"{recording} is there already, and is never replaced; choose a new folder")


class PartWriter:
    """Appends batches of `frames` and `detections`, as Arrow tables, to a new recording."""

    def __init__(self, recording: Path) -> None:
        check_unused(recording)
        # Of two writers that passed the check at once, one fails here.
        (recording / "frames").mkdir(parents=True)
        self._recording = recording
        self._first = 0
        self._unmerged: list[Mapping[str, Any]] = []

    def append(self, batch: Mapping[str, Any], details: Mapping[str, Any], *, last: bool = False) -> None:
        """Add all of the batch, or raise `OSError` having added none of it."""
        batches, number = [*self._unmerged, batch], self._first + len(self._unmerged)
        boxes = sum(len(each["detections"]) for each in batches)
        if not (last or len(batches) >= MERGE_BATCHES or boxes >= MERGE_BOXES):
            self._write(number, [batch], details)
            self._unmerged = batches
            return
        self._write(self._first, batches, details)
        hidden, self._first, self._unmerged = range(self._first, number), number + 1, []
        # They no longer count, so one that stays behind does no harm.
        with suppress(OSError):
            for each, table in product(hidden, reversed(_TABLES)):
                self._path(table, each, each).unlink()

    def _write(self, first: int, batches: list[Mapping[str, Any]], details: Mapping[str, Any]) -> None:
        for table in _TABLES:
            with atomic_write(self._path(table, first, first + len(batches) - 1)) as temporary:
                write_table(pa.concat_tables(batch[table] for batch in batches), temporary, details)

    def _path(self, table: str, first: int, last: int) -> Path:
        return self._recording / table / f"batches-{first:09}-{last:09}.parquet"
