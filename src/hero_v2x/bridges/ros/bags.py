"""Finding bags on disk, and getting their messages out."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from rosbags.rosbag2 import Reader

from hero_v2x.errors import InputError

STORAGES = {".mcap": "mcap", ".db3": "sqlite3"}
_METADATA = "metadata.yaml"


class Topic(NamedTuple):
    """What a bag says that it holds."""

    name: str
    kind: str
    messages: int


class Bag:
    """An open bag: a folder that has its metadata, or the files of one that has not."""

    def __init__(self, path: Path, parts: list[Path], stack: ExitStack) -> None:
        self.path = path
        self._readers = []
        for part in parts:
            _refuse_journals(part)
            with _explained(part):
                self._readers.append(stack.enter_context(Reader(stack.enter_context(plain_path(part)))))
        self.topics: dict[str, Topic] = {}
        for connection in (c for reader in self._readers for c in reader.connections if c.msgcount):
            before = self.topics[connection.topic].messages if connection.topic in self.topics else 0
            self.topics[connection.topic] = Topic(
                connection.topic, connection.msgtype, before + connection.msgcount
            )

    def messages(self, wanted: Callable[[Topic], bool]) -> Iterator[tuple[Topic, float, bytes]]:
        """The messages of the wanted topics, each with the recorder's time."""
        for reader in self._readers:
            connections = [c for c in reader.connections if c.msgcount and wanted(self.topics[c.topic])]
            # To rosbags, no connections mean all of them.
            with _explained(self.path):
                for connection, received, data in reader.messages(connections) if connections else ():
                    yield self.topics[connection.topic], received / 10**9, data


def find_bags(sources: Iterable[Path]) -> dict[Path, list[Path]]:
    """Each bag among these files and folders, or directly inside them, with the parts to open."""
    bags: dict[Path, list[Path]] = {}
    for source in sources:
        if not source.exists():
            raise InputError(f"{source} does not exist")
        source = source.parent if source.name == _METADATA else source
        inside = source.is_dir() and not _is_bag(source)
        parts = list(filter(_is_bag, sorted(source.iterdir()) if inside else [source]))
        if not parts:
            hints = {
                ".bag": "; convert a ROS 1 bag with rosbags-convert",
                ".zstd": f"; give the folder with its {_METADATA}, or unpack the file",
            }
            raise InputError(
                f"{source} is not a ROS 2 bag (a folder with {_METADATA}, or an .mcap or .db3 file),"
                f" and holds none{hints.get(source.suffix, '')}"
            )
        for part in (part.resolve() for part in parts):
            # The recorder names the pieces of a split bag after their folder.
            is_piece = part.is_file() and re.fullmatch(rf"{re.escape(part.parent.name)}_\d+", part.stem)
            bags.setdefault(part.parent if is_piece else part, []).append(part)
    return {
        path: [path] if path in parts else sorted(set(parts), key=_by_number) for path, parts in bags.items()
    }


@contextmanager
def plain_path(path: Path) -> Iterator[Path]:
    """The same place under a name that rosbags can put in an SQLite URI, which it does not escape."""
    if path.suffix == ".mcap" or not re.search("[?#%]", str(path)):
        yield path
        return
    with TemporaryDirectory() as folder:
        link = Path(folder, "bag" if path.is_dir() else "bag.db3")
        link.symlink_to(path.resolve())
        yield link


def _is_bag(path: Path) -> bool:
    return (path / _METADATA).is_file() if path.is_dir() else path.suffix in STORAGES


def _by_number(piece: Path) -> tuple[int, str]:
    return len(piece.name), piece.name


def _refuse_journals(part: Path) -> None:
    """rosbags does not look in SQLite's write-ahead log, and would miss the messages there."""
    for journal in part.glob("*.db3-wal") if part.is_dir() else [part.with_suffix(".db3-wal")]:
        if journal.is_file() and journal.stat().st_size:
            raise InputError(
                f"{journal} holds messages that are not in the bag yet. Once the recorder has stopped, run"
                f" `PRAGMA wal_checkpoint` on {journal.with_suffix('.db3').name} with sqlite3"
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
