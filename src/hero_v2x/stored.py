"""The base of settings and calibrations, which users write or keep."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from hero_v2x.errors import InputError
from hero_v2x.files import read_small_text

Changes = Mapping[str, Any]


class Stored(BaseModel):
    """Immutable, finite, and strict about unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


def explain(error: ValidationError) -> str:
    """The first few faults, on one line."""
    faults = [
        (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, "))
        for fault in error.errors()[:3]
    ]
    return "; ".join(f"{key}: {cause}" if key else cause for key, cause in faults)


def read_changes(path: Path | None) -> Changes:
    """The tables of a TOML settings file; none without a file."""
    try:
        return {} if path is None else tomllib.loads(read_small_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not readable TOML ({error})") from error


def merge(base: Changes, *changes: Changes) -> Changes:
    """`base` with each of `changes` laid over it, table by table."""
    merged = dict(base)
    for change in changes:
        for key, value in change.items():
            nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = merge(merged[key], value) if nested else value
    return merged
