"""Object classes. Messages carry a number; names stay outside the wire and the `Fuser`."""

import unicodedata
from collections.abc import Iterable

from hero_v2x.errors import InputError

CLASSES = (
    "unknown",
    "car",
    "van",
    "truck",
    "bus",
    "trailer",
    "motorcycle",
    "bicycle",
    "pedestrian",
    "animal",
    "obstacle",
)
"""The classes whose numbers, their places here, are fixed by the wire format."""

FIRST_CUSTOM = 64
"""Numbers from here on are free for a fleet's own classes."""
CLASS_COUNT = 4096


def class_name(label: str) -> str:
    """One spelling for a label, whatever its letter case and however its accents are composed."""
    return unicodedata.normalize("NFKC", label).casefold() or CLASSES[0]


def number_classes(names: Iterable[str]) -> list[int]:
    """A number for each `class_name`. Other names than ours are numbered in sorted order."""
    folded = [class_name(name) for name in names]
    custom = sorted(set(folded) - set(CLASSES))
    if len(custom) > CLASS_COUNT - FIRST_CUSTOM:
        raise InputError(
            f"{len(custom)} different labels; at most {CLASS_COUNT - FIRST_CUSTOM} are supported"
        )
    numbers = {name: i for i, name in (*enumerate(CLASSES), *enumerate(custom, FIRST_CUSTOM))}
    return [numbers[name] for name in folded]
