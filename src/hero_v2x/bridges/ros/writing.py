"""A new bag, which appears whole or not at all."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from rosbags.interfaces import Connection
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from hero_v2x.bridges.ros.bags import STORAGES, plain_path
from hero_v2x.bridges.ros.definitions import standard_types
from hero_v2x.errors import InputError
from hero_v2x.files import staging_folder

Storage = Literal["mcap", "sqlite3"]
Write = Callable[[str, str, int, bytes], None]
"""Takes a topic, its type, the time in nanoseconds, and the encoded message."""

# Humble cannot read version 9, which gives the quality of service as a list and not as text.
_METADATA_VERSION: Literal[8] = 8
_LONGEST_NAME = 60


@contextmanager
def new_bag(path: Path, storage: Storage | None, provenance: str) -> Iterator[Write]:
    """A bag folder; or one file, if the name ends in .mcap or .db3. Like ROS, it never replaces anything."""
    implied = STORAGES.get(path.suffix)
    if storage and implied and storage != implied:
        raise InputError(f"{path} cannot be stored as {storage}; change its suffix")
    if path.exists() and (implied or not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists already; remove it, or choose another name")
    plugin, target = StoragePlugin[(storage or implied or "mcap").upper()], path.resolve()
    with staging_folder(target) as staging, plain_path(staging) as plain:
        (name,) = ros_names([target.stem])
        writer = Writer(plain / name, version=_METADATA_VERSION, storage_plugin=plugin)
        if plugin == StoragePlugin.MCAP:
            writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        writer.set_custom_data("hero_v2x", provenance)
        connections: dict[str, Connection] = {}

        def write(topic: str, kind: str, nanoseconds: int, data: bytes) -> None:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=standard_types())
            writer.write(connections[topic], nanoseconds, data)

        with writer:
            yield write
        folder = Path(staging, name)
        for file in folder.iterdir():
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        (folder / f"{name}{path.suffix}" if implied else folder).rename(target)


def ros_names(names: Iterable[str]) -> list[str]:
    """Distinct words that are valid in topics and frames: ASCII, with no leading digit or doubled underscore."""
    taken: list[str] = []
    for name in names:
        word = "_".join(re.findall("[A-Za-z0-9]+", name[:_LONGEST_NAME]))
        word = word if word[:1].isalpha() else f"agent_{word}".rstrip("_")
        options = (f"{word}_{number}" if number > 1 else word for number in range(1, len(taken) + 2))
        taken.append(next(option for option in options if option not in taken))
    return taken
