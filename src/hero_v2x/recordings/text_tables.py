"""Delimited text, as people and spreadsheets save it, read a piece at a time."""

import csv
import re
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
_PIECE_BYTES, _LONGEST_CELL = 2**21, 1000  # the second in lines
_UNEVEN = re.compile(r"Row #(\d+): Expected (\d+) columns, got (\d+)")
# A spreadsheet runs a cell that starts like a formula, so such text is written behind an apostrophe.
# Plain numbers ("-1" is a roadside unit's name) are harmless and stay as they are.
_FORMULA = r"'*[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def find_header(path: Path, known: Collection[str]) -> tuple[int, str, list[str]]:
    """The lines above the header, the delimiter and the headers: the reading that names most `known` columns."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        readings = [
            (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for number, line in enumerate(
                islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _TITLE_LINES)
            )
            for delimiter in ",;\t|"
        ]
    matches = [sum(column_name(header) in known for header in headers) for _, _, headers in readings]
    if not any(matches):
        raise InputError(f"{path} has no header row; expected columns such as {', '.join(islice(known, 6))}")
    return readings[matches.index(max(matches))]


def text_pieces(path: Path, headers: list[str], delimiter: str, skipped: int) -> Iterator[tuple[Any, Ints]]:
    """Arrow tables of the cells that follow the `skipped` lines, with the line of each row. There is at least one."""
    types, line = [(header, pa.string()) for header in headers], skipped + 1
    yield pa.schema(types).empty_table(), np.empty(0, np.int64)
    swallowed_row = rf"[\r\n]([^\r\n]*[{delimiter}]){{{np.clip(len(headers) - 1, 3, 1000)}}}"
    for piece, lines in _whole_rows(path, delimiter, skipped):
        try:
            table = pv.read_csv(
                piece,
                pv.ReadOptions(column_names=headers, use_threads=False),
                pv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
                pv.ConvertOptions(column_types=dict(types)),
            )
        except pa.ArrowInvalid as error:
            if not (uneven := _UNEVEN.search(str(error))):
                raise
            row, expected, found = map(int, uneven.groups())
            raise InputError(
                f"{path}, line {line + row - 1}: {found} values instead of {expected}; the file may be truncated"
            ) from error
        for column in table.columns if len(table) < lines else ():
            if (row := pc.index(pc.match_substring_regex(column, swallowed_row), True).as_py()) >= 0:
                raise InputError(
                    f"{path}, line {line + row}: a quote is not closed, and takes in the next rows"
                )
        table = pa.table([_cells(column) for column in table.columns], headers)
        filled = np.any([column.is_valid().to_numpy() for column in table.columns], axis=0)
        yield table.filter(filled), line + np.flatnonzero(filled)
        line += lines


def _whole_rows(path: Path, delimiter: str, skipped: int) -> Iterator[tuple[Any, int]]:
    """Pieces that end outside quotes, and their numbers of lines.

    Empty rows lose their delimiters, of which they may have too few. Arrow's own streaming reader would need a
    Python callback for those, and any Python object that Arrow's threads still hold at exit aborts the process.
    """
    blank = f" \t{delimiter}"
    with path.open(encoding="utf-8-sig", newline="") as file:
        for _ in range(skipped):
            file.readline()
        while lines := file.readlines(_PIECE_BYTES):
            quotes = "".join(lines).count('"')
            for line in islice(file, _LONGEST_CELL if quotes % 2 else 0):
                lines.append(line)
                if line.count('"') % 2:
                    break
            rows = (rest if (rest := line.lstrip(blank)) in "\r\n" else line for line in lines)
            piece = pa.BufferOutputStream()
            piece.write(("".join(rows).removesuffix("\n") + "\n").encode())
            yield piece.getvalue(), len(lines)


def inert(column: Any) -> Any:
    """An Arrow column with no text that a spreadsheet would run."""
    if not pa.types.is_string(column.type):
        return column
    guarded = pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, _PLAIN_NUMBER), column, guarded)


def _cells(column: Any) -> Any:
    """Cells without padding or our apostrophe, and null where empty."""
    column = pc.utf8_trim_whitespace(column)
    if pc.any(pc.starts_with(column, "'")).as_py():
        column = pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1")
    return pc.if_else(pc.equal(column, ""), None, column)
