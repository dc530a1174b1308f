"""`@kernel`: Numba compilation, cached on disk, that never serves stale code.

Numba checks only the file that defines a function, so an edit to a callee or a record layout in
another file goes unnoticed. We key each module's cache on its source and that of every module of
ours that it imports, directly or not.
"""

import hashlib
import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from hero_v2x.files import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parent
_OWN_IMPORT = re.compile(rb"^from hero_v2x\.([\w.]+) import", re.MULTILINE)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the first long pause of a new installation."""

    told = False

    def on_start(self, happening: Any) -> None:
        if not self.told and happening.data["dispatcher"].py_func.__module__.startswith("hero_v2x"):
            self.told = True
            logging.getLogger(__name__).info("Compiling for this machine. Later runs start at once.")

    def on_end(self, happening: Any) -> None:
        """Numba requires it."""


event.register("numba:compile", _CompileNotice())


def kernel(function: Function) -> Function:
    """Compile `function` on its first call. Division by zero gives inf or NaN, as in NumPy."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """A `kernel` for inner loops, where a call would cost more than the work. It cannot allocate arrays.

    It also counts no references to the arrays that it is given, which made scoring five times slower.
    """
    return _compile(function, forceinline=True, _nrt=False)


def callable_from_kernels(function: Function) -> Function:
    """Leave `function` as it is for Python, and let kernels call it too."""
    return cast(Function, register_jitable(function))


def _compile(function: Function, **options: bool) -> Function:
    # Numba reads this setting when a function is decorated; other people's functions keep theirs.
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(
        cache_folder() / "kernels" / fingerprint(Path(function.__code__.co_filename))
    )
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
    finally:
        numba.config.CACHE_DIR = previous


@cache
def fingerprint(file: Path) -> str:
    """A digest of `file` and of the modules of this package that it depends on."""
    source = file.read_bytes()
    digest = hashlib.sha256(source)
    for module in _OWN_IMPORT.findall(source):
        imported = _ROOT.joinpath(*module.decode().split(".")).with_suffix(".py")
        if imported.is_file():
            digest.update(fingerprint(imported).encode())
    return digest.hexdigest()[:16]
