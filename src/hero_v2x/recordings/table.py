"""A table from a user's file, read strictly: every error names the file, the row and the cause."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hero_v2x.arrays import Bools, Floats, Ints
from hero_v2x.errors import InputError
from hero_v2x.messages.proposals import Limit

_FRAME = Limit(-(2.0**53), 2.0**53, "must be a whole number")


def column_name(header: str) -> str:
    """Our spelling of a header: "XY std " is `xy_std`."""
    return re.sub(r"[\s_-]+", "_", header.strip().casefold())


@dataclass(frozen=True)
class Table:
    """Columns by name, and where each row came from."""

    source: str
    columns: dict[str, Any]
    size: int
    first: int = 0
    """How many rows of its file come before."""
    lines: Ints | None = None
    """The line of each row in a text file."""
    decimal_comma: bool = False
    """Whether a comma in a number can only be a decimal mark."""

    @classmethod
    def from_arrow(cls, source: str, table: Any, known: Collection[str], **origin: Any) -> "Table":
        """Keep the `known` columns of an Arrow table."""
        columns = {}
        for header, column in zip(table.column_names, table.columns, strict=True):
            name = column_name(header)
            if name in columns:
                raise InputError(f"{source}: the column {name!r} appears twice")
            if name in known:
                columns[name] = column
        return cls(source, columns, table.num_rows, **origin)

    @classmethod
    def from_columns(cls, source: str, columns: Mapping[str, Any], known: Collection[str]) -> "Table":
        """The same for arrays or lists in memory."""
        try:
            return cls.from_arrow(source, pa.table(dict(columns)), known)
        except pa.ArrowException as error:
            raise InputError(f"{source}: {error}") from error

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def require(self, *names: str) -> None:
        """Raise unless all these columns are there."""
        if missing := [name for name in names if name not in self]:
            raise InputError(f"{self.source}: missing column{'s' * (len(missing) > 1)} {', '.join(missing)}")

    def fail(self, row: int, cause: str) -> NoReturn:
        """Raise for one row. Rows and lines count from 1."""
        place = f"row {self.first + row + 1}" if self.lines is None else f"line {self.lines[row]}"
        raise InputError(f"{self.source}, {place}: {cause}")

    def refuse(self, bad: Bools, cause: str) -> None:
        """Raise for the first `bad` row, if there is one."""
        if bad.any():
            self.fail(int(bad.argmax()), cause)

    def numbers(self, name: str, limit: Limit, default: float | Floats | None = None) -> Floats:
        """A column within `limit`. Without a `default` for empty cells, it is required."""
        if default is None:
            self.require(name)
        values = self._floats(name) if name in self else np.full(self.size, np.nan)
        bad = ~((values >= limit.low) & (values <= limit.high))
        if default is not None:
            empty = np.isnan(values)
            bad &= ~empty
            values = np.where(empty, default, values)
        if bad.any():
            row = int(bad.argmax())
            value = values[row] if self.columns[name][row].is_valid else "empty"
            self.fail(row, f"{name} is {value}, and {limit.rule}")
        return values

    def integers(self, name: str) -> Ints:
        """A required column of whole numbers."""
        if name in self and pa.types.is_signed_integer(self.columns[name].type):
            values = self.columns[name].to_numpy()
            if values.dtype.kind == "i":
                return np.asarray(values, np.int64)
        values = self.numbers(name, _FRAME)
        self.refuse(values != np.floor(values), f"{name} {_FRAME.rule}")
        return np.asarray(values, np.int64)

    def flags(self, name: str) -> Bools:
        """A column of true and false, or of 1 and 0. Empty is false."""
        return np.asarray(self._cast(name, pa.bool_()).fill_null(False).to_numpy(), bool)

    def text(self, name: str, default: str | None = None) -> tuple[Ints, list[str]]:
        """A column of text, as sorted distinct names and each row's index among them."""
        if default is None:
            self.require(name)
        elif name not in self:
            return np.zeros(self.size, np.int64), [default]
        encoded = pc.dictionary_encode(self._cast(name, pa.string()).combine_chunks(), null_encoding="encode")
        found = [text or default or "" for text in encoded.dictionary.to_pylist()]
        names = sorted(set(found))
        codes = renumber(np.asarray(encoded.indices.to_numpy(), np.int64), found, names)
        if default is None and "" in names:
            self.refuse(codes == 0, f"{name} is empty")
        return codes, names

    def _floats(self, name: str) -> Floats:
        column = self.columns[name]
        if pa.types.is_temporal(column.type):
            raise InputError(
                f"{self.source}: {name} has the type {column.type}; store it as a number of seconds"
            )
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            column = self._with_decimal_points(name) if self.decimal_comma else column
            try:
                return np.asarray(column.cast(pa.float64()).to_numpy(), np.float64)
            except pa.ArrowInvalid:
                row = _first_that_is_no_number(column)
                self.fail(row, f"{name} is {self.columns[name][row].as_py()!r}, which is not a number")
        return np.asarray(self._cast(name, pa.float64()).to_numpy(), np.float64)

    def _cast(self, name: str, kind: Any) -> Any:
        try:
            return self.columns[name].cast(kind)
        except pa.ArrowException as error:
            raise InputError(f"{self.source}: cannot read {name}: {error}") from error

    def _with_decimal_points(self, name: str) -> Any:
        column = self.columns[name]
        if pc.any(pc.match_substring(column, ",")).as_py():
            points = pc.match_substring(column, ".").fill_null(False).to_numpy()
            self.refuse(points, f"{name} mixes decimal commas and points; save it without digit grouping")
        return pc.replace_substring(column, ",", ".")


def renumber(codes: Ints, names: list[str], target: list[str]) -> Ints:
    """Indices into `names`, as indices into `target`; -1 where it lacks the name."""
    places = {name: i for i, name in enumerate(target)}
    return np.array([places.get(name, -1) for name in names], np.int64)[codes]


def _first_that_is_no_number(column: Any) -> int:
    """Bisect, since Arrow names the value that it cannot parse but not its row."""
    low, high = 0, len(column)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            column[low:middle].cast(pa.float64())
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
