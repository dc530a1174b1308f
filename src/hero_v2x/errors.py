"""The errors this package raises on purpose. The command line prints them without a traceback."""

from collections.abc import Iterable


class HeroError(Exception):
    """Base of every error of ours."""


class InputError(HeroError, ValueError):
    """A file, table or option cannot be used. The text names the place and the cause."""


class MessageError(InputError):
    """A message is damaged, holds impossible values, or does not fit the wire format."""


def listed(names: Iterable[str | int], most: int = 20) -> str:
    """The first few names, for an error or a note, safe to print."""
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most] + ["..."] * (len(quoted) > most)) or "none"
