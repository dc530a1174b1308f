"""JSON files, checked against the shape that they should have."""

from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from hero_v2x.errors import InputError

T = TypeVar("T")


def read_json(path: Path, shape: TypeAdapter[T]) -> T:
    try:
        return shape.validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = "/".join(map(str, first["loc"])) or "the top level"
        raise InputError(f"{path}: at {place}: {first['msg']}") from error
