"""Finding bags on disk, and getting their messages out."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pyarrow as pa
from rosbags.rosbag2 import Reader
from ruamel.yaml import YAML

from hero_v2x.bridges.names import by_number
from hero_v2x.errors import InputError

STORAGES = {".mcap": "mcap", ".db3": "sqlite3"}
_METADATA = "metadata.yaml"
_STORAGE_NAME = re.compile(r"(.+)\.(mcap|db3)(\.zstd)?")
_SEAM = 10**9  # nanoseconds: the longest silence between two pieces of one bag
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Topic(NamedTuple):
    """What a bag says that it holds."""

    name: str
    kind: str
    messages: int


class Bag:
    """An open bag.

    Its files are opened one by one. Given their folder, rosbags passes over every message of a topic whose
    quality of service is not the same in the metadata and in the file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name if path.is_dir() else _stem(path)
        self.topics: dict[str, Topic] = {}
        self._readers: dict[Path, Reader] = {}

    def add(self, file: Path, reader: Reader) -> None:
        """Take in its next file."""
        self._readers[file] = reader
        for c in (connection for connection in reader.connections if connection.msgcount):
            before = self.topics[c.topic].messages if c.topic in self.topics else 0
            self.topics[c.topic] = Topic(c.topic, c.msgtype, before + c.msgcount)

    def goes_on_in(self, file: Path, reader: Reader) -> bool:
        """Whether this is the next piece of a split bag. Names alone do not tell: car_0 and car_1 may be agents."""
        last = next(reversed(self._readers))
        stem, _, number = _stem(last).rpartition("_")
        is_next = number.isdecimal() and (file.parent, _stem(file)) == (
            last.parent,
            f"{stem}_{int(number) + 1}",
        )
        return is_next and 0 <= reader.start_time - self._readers[last].end_time < _SEAM

    def messages(self, wanted: Callable[[Topic], bool]) -> Iterator[tuple[Topic, float, bytes]]:
        """The messages of the wanted topics, each with the recorder's time."""
        for file, reader in self._readers.items():
            connections = [c for c in reader.connections if c.msgcount and wanted(self.topics[c.topic])]
            with _explained(file):
                # To rosbags, no connections mean all of them.
                for connection, received, data in reader.messages(connections) if connections else ():
                    if data.startswith(_ZSTD_MAGIC):
                        data = pa.input_stream(pa.py_buffer(data), compression="zstd").read()
                    yield self.topics[connection.topic], received / 10**9, data


def open_bags(sources: Iterable[Path], stack: ExitStack) -> list[Bag]:
    """Each bag among these files and folders, or directly inside them. They close with the `stack`."""
    bags: list[Bag] = []
    for path, files in sorted(_find(sources).items(), key=lambda item: by_number(item[0])):
        for place, file in enumerate(sorted(files, key=by_number)):
            _refuse_journal(file)
            with _explained(file):
                plain = stack.enter_context(_unpacked(file) if file.suffix == ".zstd" else plain_path(file))
                reader = stack.enter_context(Reader(plain))
            if not place and not (bags and bags[-1].goes_on_in(file, reader)):
                bags.append(Bag(path))
            bags[-1].add(file, reader)
    return bags


@contextmanager
def plain_path(path: Path) -> Iterator[Path]:
    """The same place under a name that rosbags can put in an SQLite URI, which it does not escape."""
    if path.suffix == ".mcap" or not re.search("[?#%]", str(path)):
        yield path
        return
    with TemporaryDirectory() as folder:
        link = Path(folder, "bag.db3")
        link.symlink_to(path.resolve())
        yield link


def _find(sources: Iterable[Path]) -> dict[Path, set[Path]]:
    bags: dict[Path, set[Path]] = {}
    for source in sources:
        if not source.exists():
            raise InputError(f"{source} does not exist")
        source = source.parent if source.name == _METADATA else source
        inside = source.is_dir() and not (source / _METADATA).exists()
        found = [file for path in (sorted(source.iterdir()) if inside else [source]) for file in _files(path)]
        if not found:
            raise InputError(
                f"{source} is not a ROS 2 bag (its folder, or an .mcap or .db3 file), and holds none"
                + "; convert a ROS 1 bag with rosbags-convert" * (source.suffix == ".bag")
            )
        for bag, file in found:
            bags.setdefault(bag, set()).add(file)
    return bags


def _files(path: Path) -> list[tuple[Path, Path]]:
    """The files that a path stands for, each behind the bag that it belongs to."""
    if (path / _METADATA).exists():
        with _explained(path / _METADATA):
            listing = YAML(typ="safe").load(path / _METADATA)["rosbag2_bagfile_information"]
            # Old bags put their folder's name in front, with either kind of slash.
            files = [path.resolve() / PureWindowsPath(name).name for name in listing["relative_file_paths"]]
        if missing := [file.name for file in files if not file.is_file()]:
            raise InputError(f"{path} lacks {missing[0]!r}; to do without, give the other files themselves")
        return [(path.resolve(), file) for file in files]
    files = [file for file in (sorted(path.iterdir()) if path.is_dir() else [path]) if file.is_file()]
    files = [file.parent.resolve() / file.name for file in files if _stem(file)]
    # The recorder names the pieces of a split bag after their folder.
    return [(f.parent if re.fullmatch(rf"{re.escape(f.parent.name)}_\d+", _stem(f)) else f, f) for f in files]


def _stem(file: Path) -> str:
    """Empty for what is not a bag's file, such as the `._` twins that macOS leaves."""
    match = _STORAGE_NAME.fullmatch(file.name)
    return match[1] if match and not file.name.startswith("._") else ""


@contextmanager
def _unpacked(file: Path) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        plain = Path(folder, "bag").with_suffix(Path(file.stem).suffix)
        with pa.input_stream(file, compression="zstd") as packed, plain.open("wb") as output:
            shutil.copyfileobj(packed, output)
        yield plain


def _refuse_journal(file: Path) -> None:
    """rosbags does not look in SQLite's write-ahead log, and would miss the messages there."""
    journal = file.with_name(file.name + "-wal")
    if journal.is_file() and journal.stat().st_size:
        raise InputError(
            f"{journal} holds messages that are not in the bag yet. Once the recorder has stopped, run"
            f" `PRAGMA wal_checkpoint` on {file.name} with sqlite3"
        )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Damage surfaces as the errors of struct, zstd, lz4, SQLite and YAML, besides those of rosbags.
        cause = repr(str(error).rstrip(".") or type(error).__name__)[1:-1]
        raise InputError(
            f"cannot read {path}: {cause}."
            " If the recorder was cut off, `mcap recover` or `ros2 bag reindex` may mend it"
        ) from error
