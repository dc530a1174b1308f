"""Names for the kinds of array that move between modules."""

from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[Any]
"""A flat structured array: `records["x"]` is a column, and inside a kernel `records[i].x` is a value."""
Record: TypeAlias = Any
"""One element of `Records`."""
Real = TypeVar("Real", float, Floats)
"""A number or an array of them."""

BOX_FIELDS = ("x", "y", "z", "length", "width", "height", "yaw")


def record_type(*, floats: tuple[str, ...], ints: tuple[str, ...] = ()) -> np.dtype[Any]:
    """A record whose fields all take 8 bytes, so that an array of them is also a matrix."""
    return np.dtype((np.record, [(name, "f8") for name in floats] + [(name, "i8") for name in ints]))


def as_matrix(records: Records) -> Floats:
    """The same memory as (n, fields). Copying it is several times faster than copying records."""
    return np.ndarray((len(records), records.itemsize // 8), np.float64, np.ascontiguousarray(records))


def join_records(parts: Iterable[Records], kind: np.dtype[Any]) -> Records:
    """Any number of arrays of one `kind`, as one. `np.concatenate` would compare each part's type field by field."""
    pieces = (np.ndarray(part.nbytes, np.uint8, np.ascontiguousarray(part)) for part in parts)
    joined: Records = np.concatenate([np.empty(0, np.uint8), *pieces]).view(kind)
    return joined


def boxes_of(records: Records) -> Floats:
    """A (n, 7) view of the boxes of contiguous records that start with `BOX_FIELDS`."""
    return as_matrix(records)[:, :7]


def offsets_of(groups: Ints, count: int) -> Ints:
    """Where each of `count` groups starts, and the last one ends, once rows are sorted by group."""
    return np.concatenate(([0], np.cumsum(np.bincount(groups, minlength=count))))


def groups_of(offsets: Ints) -> Ints:
    """The group of each row: the inverse of `offsets_of`."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
