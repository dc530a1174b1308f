"""Tables as Parquet and CSV files."""

import csv
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pv
import pyarrow.parquet as pq

from hero_v2x import __version__
from hero_v2x.errors import InputError
from hero_v2x.recordings.table import Table, column_name

FORMAT_VERSION = 1
"""Of recordings and fused tables. Files that state none, as other programs write them, are version 1."""
SUFFIXES = (".parquet", ".csv")

_METADATA_KEY = b"hero_v2x"
_TITLE_LINES = 50
# A spreadsheet runs a cell that starts like a formula, so such text is written behind an apostrophe.
# Plain numbers ("-1" is a roadside unit's name) are harmless and stay as they are.
_FORMULA = r"'*[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def table_format(path: Path) -> str:
    """The file's suffix, one of `SUFFIXES`."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a table's name must end in .parquet or .csv")
    return path.suffix.lower()


def read_table(path: Path, known: Collection[str], only: Sequence[str] = ()) -> Table:
    """The `known` columns of a CSV file, a Parquet file or a folder of Parquet parts: all, or `only` those."""
    with _reading(path):
        if not path.is_dir() and table_format(path) == ".csv":
            skipped, delimiter, headers = _find_header(path, known)
            return _read_text(path, headers, delimiter, skipped + 1, known)
        parts = [path]
        if path.is_dir():
            parts = [path / name for name in only] or sorted(path.glob("[!._]*.parquet"))
        if not parts:
            raise InputError(f"{path} holds no Parquet files")
        whole = pa.concat_tables(map(_read_parquet, parts), promote_options="permissive")
        return Table.from_arrow(str(path), whole, known)


def read_headless(path: Path, headers: Sequence[str], delimiter: str) -> Table:
    """A text table with no header row. Columns whose header is empty are ignored."""
    with _reading(path):
        return _read_text(path, list(headers), delimiter, 0, [*filter(None, headers)])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (pa.ArrowException, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error


def write_table(table: Any, path: Path, details: Mapping[str, Any] | None = None) -> None:
    """Write an Arrow table. Parquet keeps the format version and `details` inside the file."""
    if table_format(path) == ".csv":
        pv.write_csv(pa.table([inert(column) for column in table.columns], table.column_names), path)
    else:
        text = [field.name for field in table.schema if pa.types.is_string(field.type)]
        table = table.replace_schema_metadata({_METADATA_KEY: provenance(details)})
        pq.write_table(table, path, compression="zstd", use_dictionary=text)


def provenance(details: Mapping[str, Any] | None) -> str:
    """What made a file, as JSON."""
    return json.dumps(
        {"format_version": FORMAT_VERSION, "hero_v2x": __version__, **(details or {})}, indent=2
    )


def sidecar(path: Path) -> Path:
    """Where a CSV file's `provenance` goes."""
    return path.with_name(f"{path.name}.json")


def stored_details(path: Path) -> dict[str, Any]:
    """The `provenance` of a table; empty for one that another program wrote, or that cannot be read."""
    try:
        if path.suffix.lower() == ".csv":
            return dict(json.loads(sidecar(path).read_bytes()))
        return dict(json.loads((pq.read_schema(path).metadata or {}).get(_METADATA_KEY, "{}")))
    except (pa.ArrowException, OSError, ValueError, TypeError):
        return {}


def _read_parquet(path: Path) -> Any:
    try:
        with pq.ParquetFile(path) as file:
            table = file.read()
        stored = json.loads((table.schema.metadata or {}).get(_METADATA_KEY, "{}"))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} is truncated or is not a Parquet file: {error}") from error
    if (version := stored.get("format_version", 1)) != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}; upgrade hero-v2x to read it")
    return table


def _read_text(path: Path, headers: list[str], delimiter: str, skipped: int, known: Collection[str]) -> Table:
    uneven = []

    def on_uneven_row(row: Any) -> str:
        uneven.append(row)
        return "error" if row.text.strip(f" \t{delimiter}") else "skip"

    try:
        table = pv.read_csv(
            # Arrow refuses a file with no line, or with a lone unended one.
            pa.BufferReader(path.read_bytes() + b"\n"),
            pv.ReadOptions(skip_rows=skipped, column_names=headers, use_threads=False),
            pv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven_row,
            ),
            pv.ConvertOptions(column_types=dict.fromkeys(headers, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not uneven or "Expected" not in str(error):
            raise
        row = uneven[-1]
        raise InputError(
            f"{path}, line {row.number}: {row.actual_columns} values instead of {row.expected_columns};"
            " the file may be truncated"
        ) from error
    lines = np.arange(table.num_rows + len(uneven)) + skipped + 1
    lines = np.setdiff1d(lines, [row.number for row in uneven], assume_unique=True)
    table = pa.table([_cells(column) for column in table.columns], headers)
    filled = np.any([column.is_valid().to_numpy() for column in table.columns], axis=0)
    return Table.from_arrow(
        str(path), table.filter(filled), known, lines=lines[filled], decimal_comma=delimiter in ";\t|"
    )


def _find_header(path: Path, known: Collection[str]) -> tuple[int, str, list[str]]:
    """The lines above the header, the delimiter and the headers: the reading that names most `known` columns."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        readings = [
            (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for number, line in enumerate(islice(file, _TITLE_LINES))
            for delimiter in ",;\t|"
        ]
    matches = [sum(column_name(header) in known for header in headers) for _, _, headers in readings]
    if not any(matches):
        raise InputError(f"{path} has no header row; expected columns such as {', '.join(islice(known, 6))}")
    return readings[matches.index(max(matches))]


def _cells(column: Any) -> Any:
    """Cells without padding or our apostrophe, and null where empty."""
    column = pc.utf8_trim_whitespace(column)
    if pc.any(pc.starts_with(column, "'")).as_py():
        column = pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1")
    return pc.if_else(pc.equal(column, ""), None, column)


def inert(column: Any) -> Any:
    """An Arrow column with no text that a spreadsheet would run."""
    if not pa.types.is_string(column.type):
        return column
    guarded = pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, _PLAIN_NUMBER), column, guarded)
