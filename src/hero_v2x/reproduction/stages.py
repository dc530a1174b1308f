"""Work kept on disk under a digest of its inputs, so that it is done once, and never found half done."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hero_v2x.errors import InputError
from hero_v2x.files import atomic_write
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.recording import Recording

Stage = Literal["train", "detect", "calibrate", "score"]
Watch = Callable[[str], AbstractContextManager[Progress]]
"""Given what is about to be done, opens something to tell of its progress."""

FOLDER = "stages-1"
"""The number is the version of what the folder holds."""


class Stages:
    """The results of each stage, in a folder of the output."""

    def __init__(self, output: Path, watch: Watch = lambda doing: nullcontext(unwatched)) -> None:
        self.folder, self.watch = output / FOLDER, watch
        self.made: Counter[Stage] = Counter()
        self.reused: Counter[Stage] = Counter()
        self._own: set[Path] = set()

    def entry(self, stage: Stage, name: str, inputs: Any) -> Path:
        """Where the result of these inputs belongs. They are anything that JSON can hold."""
        path = self.folder / stage / f"{digest(inputs)}-{name}"
        if path.exists() and path not in self._own:
            self.reused[stage] += 1
        self._own.add(path)
        return path

    @contextmanager
    def making(self, stage: Stage, entry: Path) -> Iterator[Path]:
        """Yield the file or folder that becomes `entry`. If the block fails, the next try finds it as it was left."""
        unfinished = entry.with_name(f"unfinished-{entry.name}")
        yield unfinished
        unfinished.replace(entry)
        self.made[stage] += 1

    def digest_files(self, paths: Iterable[Path]) -> str:
        """A digest of the files' contents, in order, so a data set may be moved or copied without retraining.

        A file is read again only when its size or times have changed.
        """
        index = self.folder / "files.json"
        known: dict[str, list[Any]] = read_json(index) if index.exists() else {}
        names = [str(path.absolute()) if path.is_file() else None for path in paths]
        stamps = {name: _stamp(Path(name)) for name in names if name}
        if changed := [name for name, stamp in stamps.items() if known.get(name, [None])[0] != stamp]:
            with ThreadPoolExecutor() as pool:
                for name, content in zip(changed, pool.map(_digest_file, changed), strict=True):
                    known[name] = [stamps[name], content]
            write_json(index, known)
        return digest([name and known[name][1] for name in names])


def digest(inputs: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:20]


@cache
def digest_code(*parts: str) -> str:
    """Of the source and the shipped models in these folders or files of the package."""
    places = [Path(__file__).parents[1] / part for part in parts]
    files = [path for place in places for path in (place, *sorted(place.rglob("*")))]
    return digest([_digest_file(str(path)) for path in files if path.suffix in (".py", ".json")])


def digest_recording(recording: Recording) -> str:
    """Of what a recording holds, wherever and however it was stored."""
    arrays = recording.frames, recording.detections, recording.offsets, recording.truth
    contents = [
        hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()
        for array in arrays
        if array is not None
    ]
    return digest([contents, recording.sequences, recording.agents, recording.detectors, recording.labels])


def read_json(path: Path) -> Any:
    """A kept result."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged; delete it, and it will be made again") from error


def write_json(path: Path, content: Any) -> None:
    """Keep a result."""
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps(content), encoding="utf-8")


def _stamp(path: Path) -> list[int]:
    # Unpacking an archive restores a file's old modification time, but not the time of its last change.
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _digest_file(name: str) -> str:
    with Path(name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]
