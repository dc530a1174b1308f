"""The errors this package raises on purpose. The command line prints them without a traceback."""


class HeroError(Exception):
    """Base of every error of ours."""


class InputError(HeroError, ValueError):
    """A file, table or option cannot be used. The text names the place and the cause."""


class MessageError(InputError):
    """A message is damaged, holds impossible values, or does not fit the wire format."""
