"""JSON files, checked against the shape that they should have."""

from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from hero_v2x.errors import InputError
from hero_v2x.stored import explain

T = TypeVar("T")


def read_json(path: Path, shape: TypeAdapter[T]) -> T:
    try:
        return shape.validate_json(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from error
