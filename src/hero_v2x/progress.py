"""How long jobs in the library tell their caller how far they are."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the work done so far, and the whole."""
