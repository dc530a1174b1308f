"""The base of settings and calibrations, which users write or keep."""

from pydantic import BaseModel, ConfigDict, ValidationError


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
