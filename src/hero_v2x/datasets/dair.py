"""DAIR-V2X-C: pairs of a vehicle's and a roadside unit's frames, from real junctions."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hero_v2x.arrays import Floats
from hero_v2x.datasets import dair_json
from hero_v2x.datasets.base import UNKNOWN, Camera, Dataset, Frame, Labels, Sample
from hero_v2x.datasets.clouds import Cloud, read_cloud
from hero_v2x.errors import InputError, listed

logger = logging.getLogger(__name__)

LINK_RANGE = 100.0
"""From HEAL's configurations."""

PAIRS = Path("cooperative/data_info.json")
_VEHICLE_SIDE, _ROADSIDE = "vehicle-side", "infrastructure-side"
_DOWNLOAD_FOLDER = "cooperative-vehicle-infrastructure"
_SPLIT_FILE = "cooperative-split-data.json"


@dataclass(frozen=True)
class DairSample(Sample):
    folder: Path
    entry: dair_json.SideEntry
    offset: tuple[float, float]
    """The data set's correction to this pair's roadside position, in the world's axes."""

    def world_from_agent(self) -> Floats:
        pose = np.eye(4)
        for path in self.entry.pose_paths():
            pose = dair_json.read_transform(self.folder / path) @ pose
        pose[:2, 3] += self.offset
        return pose

    def labels(self) -> Labels:
        return _anonymous(dair_json.read_side_boxes(self.folder / self.entry.label_lidar_std_path))

    def camera_labels(self) -> Labels:
        return _anonymous(dair_json.read_side_boxes(self.folder / self.entry.label_camera_std_path))

    def has_cloud(self, beams: int | None = None) -> bool:
        return beams is None and (self.folder / self.entry.pointcloud_path).is_file()

    def has_images(self) -> bool:
        return all((self.folder / path).is_file() for path in self.entry.camera_paths())

    def cloud(self, beams: int | None = None) -> Cloud:
        path = self.folder / self.entry.pointcloud_path
        if beams is not None:
            raise InputError(f"{path}: DAIR-V2X has one cloud a frame, and no {beams}-beam variant")
        return read_cloud(path)

    def cameras(self) -> tuple[Camera, ...]:
        intrinsic = dair_json.read_intrinsic(self.folder / self.entry.calib_camera_intrinsic_path)
        extrinsic = dair_json.read_transform(self.folder / self.entry.calib_to_camera_path)
        return (Camera(intrinsic, extrinsic, self.folder / self.entry.image_path),)


@dataclass(frozen=True)
class DairFrame(Frame):
    label_path: Path

    def truth(self) -> Labels:
        return _anonymous(dair_json.read_world_boxes(self.label_path))


def find_dair(root: Path) -> Path | None:
    """The folder with the three parts of DAIR-V2X-C, if that is `root` or just under it."""
    return next((f for f in (root, root / _DOWNLOAD_FOLDER) if (f / PAIRS).is_file()), None)


def open_dair(root: Path, split: str | None = None, split_file: Path | None = None) -> Dataset:
    """Open the pairs of a split, or all of them. Only the three index files are read.

    A pair that lacks a pose or a LiDAR label file is left out. One that lacks only a cloud or
    a camera's files is kept. `Dataset.missing` names the files either way.

    Args:
        root: The folder that holds `cooperative`, `vehicle-side` and `infrastructure-side`.
        split: "train", "val"...
        split_file: The official `cooperative-split-data.json`, or a list of vehicle frame ids as
            HEAL has. By default `SPLIT.json` or the official file, in `root`.
    """
    folder = find_dair(root)
    if folder is None:
        raise InputError(f"{root}: found no {PAIRS}, as DAIR-V2X-C has")
    pairs = dair_json.read_pairs(folder / PAIRS)
    if split is not None or split_file is not None:
        wanted = dair_json.read_split(split_file or _find_split_file(root, folder, split), split)
        pairs = {name: pair for name, pair in pairs.items() if int(name) in wanted}
        if unlisted := sorted(wanted.difference(map(int, pairs))):
            logger.warning(
                "left out %d of the split's %d frames, which %s does not list: %s",
                len(unlisted),
                len(wanted),
                PAIRS,
                listed(unlisted, 5),
            )
    vehicle_side, roadside = folder / _VEHICLE_SIDE, folder / _ROADSIDE
    vehicles = dair_json.read_side(vehicle_side / PAIRS.name)
    units = dair_json.read_side(roadside / PAIRS.name)

    frames = []
    missing: set[Path] = set()
    for name, pair in pairs.items():
        vehicle = vehicles.get(name)
        unit = units.get(Path(pair.infrastructure_pointcloud_path).stem)
        if vehicle is None or unit is None:
            # The side's index, which would name the frame's other files, does not know it.
            cloud = pair.infrastructure_pointcloud_path if vehicle else pair.vehicle_pointcloud_path
            missing.add(folder / cloud)
            continue
        needed, optional = [folder / pair.cooperative_label_path], []
        for side, entry in ((vehicle_side, vehicle), (roadside, unit)):
            needed += [side / path for path in (*entry.pose_paths(), entry.label_lidar_std_path)]
            optional += [side / path for path in (entry.pointcloud_path, *entry.camera_paths())]
        absent = {path for path in needed + optional if not path.is_file()}
        missing |= absent
        if absent.isdisjoint(needed):
            key, offset = (vehicle.batch_id, int(name)), pair.system_error_offset
            samples = (
                DairSample(*key, "vehicle", vehicle.time, False, None, vehicle_side, vehicle, (0, 0)),
                DairSample(*key, "roadside", unit.time, True, None, roadside, unit, offset),
            )
            frames.append(DairFrame(samples, folder / pair.cooperative_label_path))
    if not frames:
        scope = "it" if split is None else f"split {split!r}"
        cause = f"{len(missing)} files are missing, such as {min(missing)}" if missing else ""
        raise InputError(f"{folder}: {scope} has no usable pair ({cause or 'none is listed'})")
    frames.sort(key=lambda frame: (frame.ego.sequence, frame.ego.time))
    # Even with the offset, the two sides place one car about 0.8 m apart.
    return Dataset(tuple(frames), tuple(sorted(missing)), LINK_RANGE, exact_poses=False)


def _find_split_file(root: Path, folder: Path, split: str | None) -> Path:
    for name in (f"{split}.json", _SPLIT_FILE):
        for path in (folder / name, root / name):
            if path.is_file():
                return path
    raise InputError(f"{root}: split {split!r} needs {_SPLIT_FILE} or {split}.json in this folder")


def _anonymous(boxes: Floats) -> Labels:
    return Labels(boxes, ids=np.full(len(boxes), UNKNOWN), pixels=np.full(len(boxes), UNKNOWN))
