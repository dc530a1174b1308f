"""Writing files so that a failure never leaves half of one, reading small ones, and where caches go."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from platformdirs import user_cache_path

from hero_v2x.errors import InputError

MAX_SMALL_TEXT = 10_000_000


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place only if the block succeeds."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid4().hex}{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def staging_folder(target: Path) -> Iterator[Path]:
    """Yield an empty folder beside `target`, from which a finished file or folder can be renamed into place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        yield Path(folder)


def read_small_text(path: Path) -> str:
    """A settings or calibration file. One that is far too long is something else, and is not read."""
    with path.open(encoding="utf-8-sig") as file:
        try:
            text = file.read(MAX_SMALL_TEXT + 1)
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text") from error
    if len(text) > MAX_SMALL_TEXT:
        raise InputError(f"{path} has over {MAX_SMALL_TEXT:,} characters; is it the right file?")
    return text


def cache_folder() -> Path:
    """The folder for what can be rebuilt: `HERO_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("HERO_CACHE") or user_cache_path("hero-v2x"))
