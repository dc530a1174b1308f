"""Delimited text, as people and spreadsheets save it, read a piece at a time."""

import csv
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pv

from hero_v2x.arrays import Ints
from hero_v2x.errors import InputError
from hero_v2x.recordings.table import column_name

_TITLE_LINES, _LONGEST_LINE = 50, 2**16
_PIECE_BYTES = 2**20
# A spreadsheet runs a cell that starts like a formula, so such text is written behind an apostrophe.
# Plain numbers ("-1" is a roadside unit's name) are harmless and stay as they are.
_FORMULA = r"'*[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def find_header(path: Path, known: Collection[str]) -> tuple[int, str, list[str]]:
    """The lines above the header, the delimiter and the headers: the reading that names most `known` columns."""
    readings = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in enumerate(_first_lines(path, _TITLE_LINES))
        for delimiter in ",;\t|"
    ]
    matches = [sum(column_name(header) in known for header in headers) for _, _, headers in readings]
    if not any(matches):
        raise InputError(f"{path} has no header row; expected columns such as {', '.join(islice(known, 6))}")
    return readings[matches.index(max(matches))]


def text_pieces(path: Path, headers: list[str], delimiter: str, skipped: int) -> Iterator[tuple[Any, Ints]]:
    """Arrow tables of the cells that follow the `skipped` lines, with the line of each row. There is at least one."""
    types = [(header, pa.string()) for header in headers]
    yield pa.schema(types).empty_table(), np.empty(0, np.int64)
    if len(_first_lines(path, skipped + 1)) <= skipped:
        return  # Arrow refuses a file with no rows.
    uneven: list[Any] = []

    def on_uneven_row(row: Any) -> str:
        uneven.append(row)
        return "error" if row.text.strip(f" \t{delimiter}") else "skip"

    try:
        line, passed = skipped + 1, 0
        for batch in pv.open_csv(
            path,
            pv.ReadOptions(
                skip_rows=skipped, column_names=headers, use_threads=False, block_size=_PIECE_BYTES
            ),
            pv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven_row,
            ),
            pv.ConvertOptions(column_types=dict(types)),
        ):
            blank = [row.number for row in uneven[passed:]]
            lines = np.setdiff1d(np.arange(line, line + len(batch) + len(blank)), blank)[: len(batch)]
            line = int(lines.max(initial=line - 1)) + 1
            passed += int(np.searchsorted(blank, line))
            table = pa.table([_cells(column) for column in batch.columns], headers)
            filled = np.any([column.is_valid().to_numpy() for column in table.columns], axis=0)
            yield table.filter(filled), lines[filled]
    except pa.ArrowInvalid as error:
        if not uneven or "Expected" not in str(error):
            raise
        row = uneven[-1]
        raise InputError(
            f"{path}, line {row.number}: {row.actual_columns} values instead of {row.expected_columns};"
            " the file may be truncated"
        ) from error


def inert(column: Any) -> Any:
    """An Arrow column with no text that a spreadsheet would run."""
    if not pa.types.is_string(column.type):
        return column
    guarded = pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, _PLAIN_NUMBER), column, guarded)


def _first_lines(path: Path, count: int) -> list[str]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(islice(iter(lambda: file.readline(_LONGEST_LINE), ""), count))


def _cells(column: Any) -> Any:
    """Cells without padding or our apostrophe, and null where empty."""
    column = pc.utf8_trim_whitespace(column)
    if pc.any(pc.starts_with(column, "'")).as_py():
        column = pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1")
    return pc.if_else(pc.equal(column, ""), None, column)
