"""A cache of parsed YAML files, one NumPy archive per agent folder, kept outside the data set."""

import hashlib
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hero_v2x.datasets.opv2v_yaml import Annotation, read_annotation
from hero_v2x.errors import InputError
from hero_v2x.files import atomic_write, cache_folder

VERSION = 1
"""Raise this whenever the archive's arrays, or the way a file is parsed, change."""


@dataclass(frozen=True)
class AgentIndex:
    """The annotations in one agent's folder. Nothing is read until one is asked for."""

    folder: Path
    stamps: tuple[str, ...]

    def __getitem__(self, stamp: str) -> Annotation:
        return self._annotations[stamp]

    def __getstate__(self) -> dict[str, object]:
        # A worker process reloads the archive faster than it could be sent.
        return {"folder": self.folder, "stamps": self.stamps}

    @cached_property
    def _annotations(self) -> dict[str, Annotation]:
        paths = [self.folder / f"{stamp}.yaml" for stamp in self.stamps]
        name = hashlib.sha256(bytes(self.folder.resolve())).hexdigest()[:32]
        archive = cache_folder() / f"opv2v-index-v{VERSION}" / f"{name}.npz"
        fingerprint = _fingerprint(paths)
        annotations = _load(archive, fingerprint)
        if annotations is None:
            annotations = [read_annotation(path) for path in paths]
            # A full or read-only home folder costs speed, and should cost nothing else.
            with suppress(OSError):
                _save(archive, fingerprint, annotations)
        return dict(zip(self.stamps, annotations, strict=True))


def _fingerprint(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        try:
            status = path.stat()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        digest.update(f"{path.name} {status.st_size} {status.st_mtime_ns}\n".encode())
    return digest.hexdigest()


def _save(archive: Path, fingerprint: str, annotations: list[Annotation]) -> None:
    archive.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(archive) as temporary, temporary.open("wb") as file:
        np.savez(
            file,
            fingerprint=fingerprint,
            lidar_poses=[each.lidar_pose for each in annotations],
            body_poses=[each.body_pose for each in annotations],
            speeds=[each.speed for each in annotations],
            cameras=np.concatenate([each.cameras for each in annotations]),
            camera_ends=np.cumsum([len(each.cameras) for each in annotations]),
            vehicles=np.concatenate([each.vehicles for each in annotations]),
            vehicle_ends=np.cumsum([len(each.vehicles) for each in annotations]),
        )


def _load(archive: Path, fingerprint: str) -> list[Annotation] | None:
    """None if the archive is absent, damaged or older than the files."""
    try:
        with archive.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            if stored["fingerprint"] != fingerprint:
                return None
            columns = (
                stored["lidar_poses"],
                stored["body_poses"],
                stored["speeds"].tolist(),
                np.split(stored["cameras"], stored["camera_ends"][:-1]),
                np.split(stored["vehicles"], stored["vehicle_ends"][:-1]),
            )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
    return [Annotation(*fields) for fields in zip(*columns, strict=True)]
