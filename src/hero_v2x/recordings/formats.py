"""Tables as Parquet and CSV files."""

import csv
import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as pv
import pyarrow.parquet as pq

from hero_v2x import __version__
from hero_v2x.errors import InputError
from hero_v2x.recordings.table import Table, column_name
from hero_v2x.recordings.text_tables import find_header, inert, text_pieces

FORMAT_VERSION = 1
"""Of recordings and fused tables. Files that state none, as other programs write them, are version 1."""
SUFFIXES = (".parquet", ".csv")

BATCH_ROWS = 2**16

_METADATA_KEY = b"hero_v2x"


def table_format(path: Path) -> str:
    """The file's suffix, one of `SUFFIXES`."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a table's name must end in .parquet or .csv")
    return path.suffix.lower()


def read_batches(
    path: Path, known: Collection[str], only: Sequence[str] = (), rows: float = BATCH_ROWS
) -> Iterator[Table]:
    """The `known` columns of a CSV file, a Parquet file or a folder of Parquet parts: all, or `only` those.

    They come about so many `rows` at a time, in at least one table.
    """
    with _reading(path):
        if not path.is_dir() and table_format(path) == ".csv":
            skipped, delimiter, headers = find_header(path, known)
            pieces = text_pieces(path, headers, delimiter, skipped + 1)
            yield from _batches(path, pieces, known, rows, decimal_comma=delimiter != ",")
            return
        parts = [path]
        if path.is_dir():
            parts = [path / name for name in only] or sorted(path.glob("[!._]*.parquet"))
        if not parts:
            raise InputError(f"{path} holds no Parquet files")
        tables = chain.from_iterable(_parquet_pieces(part, known) for part in parts)
        yield from _batches(path, ((table, None) for table in tables), known, rows)


def read_table(path: Path, known: Collection[str], only: Sequence[str] = ()) -> Table:
    """The same, whole."""
    (table,) = read_batches(path, known, only, math.inf)
    return table


def read_headless(path: Path, headers: Sequence[str], delimiter: str) -> Table:
    """A text table with no header row. Columns whose header is empty are ignored."""
    with _reading(path):
        pieces = text_pieces(path, list(headers), delimiter, 0)
        (table,) = _batches(path, pieces, [*filter(None, headers)], math.inf)
        return table


def _batches(
    path: Path,
    pieces: Iterable[tuple[Any, Any]],
    known: Collection[str],
    rows: float,
    decimal_comma: bool = False,
) -> Iterator[Table]:
    """Gather Arrow tables, each with the lines of its rows or with None."""
    held: list[tuple[Any, Any]] = []
    first = end = 0

    def batch() -> Table:
        tables, lines = zip(*held, strict=True)
        # Text has one schema, whose unknown names may repeat; parts may differ.
        whole = pa.concat_tables(tables, promote_options="permissive" if lines[0] is None else "none")
        numbers = None if lines[0] is None else np.concatenate(lines)
        return Table.from_arrow(
            str(path), whole, known, first=first, lines=numbers, decimal_comma=decimal_comma
        )

    for piece in pieces:
        if end - first >= rows:
            yield batch()
            held, first = [], end
        held.append(piece)
        end += len(piece[0])
    yield batch()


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


@contextmanager
def table_writer(path: Path, details: Mapping[str, Any] | None = None) -> Iterator[Callable[[Any], None]]:
    """Yield what appends an Arrow table to a new file. Parquet keeps the format version and `details` inside."""
    writer, as_text = None, table_format(path) == ".csv"

    def write(table: Any) -> None:
        nonlocal writer
        if as_text:
            table = pa.table([inert(column) for column in table.columns], table.column_names)
            writer = writer or stack.enter_context(pv.CSVWriter(path, table.schema))
        elif writer is None:
            text = [field.name for field in table.schema if pa.types.is_string(field.type)]
            schema = table.schema.with_metadata({_METADATA_KEY: provenance(details)})
            writer = stack.enter_context(
                pq.ParquetWriter(path, schema, compression="zstd", use_dictionary=text)
            )
        writer.write_table(table)

    with ExitStack() as stack:
        yield write


def write_table(table: Any, path: Path, details: Mapping[str, Any] | None = None) -> None:
    """Write one Arrow table as a file."""
    with table_writer(path, details) as write:
        write(table)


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


def _parquet_pieces(path: Path, known: Collection[str]) -> Iterator[Any]:
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            schema = file.schema_arrow
            version = json.loads((schema.metadata or {}).get(_METADATA_KEY, "{}")).get("format_version", 1)
            if version == FORMAT_VERSION:
                names = [name for name in schema.names if column_name(name) in known]
                batches = file.iter_batches(BATCH_ROWS, columns=names or None, use_threads=False)
                yield from (pa.table(batch) for batch in batches) if file.metadata.num_rows else [file.read()]
                return
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} is truncated or is not a Parquet file: {error}") from error
    raise InputError(f"{path} has format version {version}; upgrade hero-v2x to read it")
