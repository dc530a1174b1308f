"""DAIR-V2X-C's JSON files: indexes, splits, calibration and labels.

Its numbers are sometimes strings, which pydantic converts.
"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
)

from hero_v2x.arrays import Floats
from hero_v2x.datasets.json_files import read_json
from hero_v2x.errors import InputError

VEHICLE_TYPES = frozenset({"car", "van", "truck", "bus"})
"""The field scores these as one class."""

_UNNAMED = "ids"
_Vector = tuple[float, float, float]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def _blank_as_zero(offset: Any) -> Any:
    """An offset that was never measured is an empty string, as a whole or in each part."""
    if isinstance(offset, dict):
        return offset.get("delta_x") or 0, offset.get("delta_y") or 0
    return offset or (0, 0)


class Pair(_Model):
    """A row of the cooperative index. Its paths start at the data set's root."""

    vehicle_pointcloud_path: str = Field(pattern=r"(^|/)\d+\.pcd$")
    infrastructure_pointcloud_path: str
    cooperative_label_path: str
    # The roadside calibration repeats this as `relative_error`. Only one may be applied.
    system_error_offset: Annotated[tuple[float, float], BeforeValidator(_blank_as_zero)] = (0, 0)


class SideEntry(_Model):
    """A row of one side's index. Its paths start at that side's folder."""

    batch_id: str
    pointcloud_timestamp: int
    pointcloud_path: str
    image_path: str
    label_lidar_std_path: str
    label_camera_std_path: str
    calib_camera_intrinsic_path: str
    calib_to_camera_path: str = Field(
        validation_alias=AliasChoices("calib_lidar_to_camera_path", "calib_virtuallidar_to_camera_path")
    )
    calib_lidar_to_novatel_path: str | None = None
    calib_to_world_path: str = Field(
        validation_alias=AliasChoices("calib_novatel_to_world_path", "calib_virtuallidar_to_world_path")
    )

    @property
    def time(self) -> float:
        return self.pointcloud_timestamp / 1e6

    def pose_paths(self) -> tuple[str, ...]:
        """The transforms from the LiDAR to the world, in the order that they apply."""
        return tuple(filter(None, (self.calib_lidar_to_novatel_path, self.calib_to_world_path)))

    def camera_paths(self) -> tuple[str, ...]:
        calibration = self.calib_camera_intrinsic_path, self.calib_to_camera_path
        return self.image_path, self.label_camera_std_path, *calibration


class _Transform(_Model):
    # Only `lidar_to_novatel` wraps the two in `transform`.
    rotation: tuple[_Vector, _Vector, _Vector] = Field(
        validation_alias=AliasChoices("rotation", AliasPath("transform", "rotation"))
    )
    translation: tuple[tuple[float], tuple[float], tuple[float]] = Field(
        validation_alias=AliasChoices("translation", AliasPath("transform", "translation"))
    )


class _Intrinsic(_Model):
    matrix: list[float] = Field(alias="cam_K", min_length=9, max_length=9)


class _SideLabel(_Model):
    type: str
    x: float = Field(validation_alias=AliasPath("3d_location", "x"))
    y: float = Field(validation_alias=AliasPath("3d_location", "y"))
    z: float = Field(validation_alias=AliasPath("3d_location", "z"))
    length: float = Field(validation_alias=AliasPath("3d_dimensions", "l"))
    width: float = Field(validation_alias=AliasPath("3d_dimensions", "w"))
    height: float = Field(validation_alias=AliasPath("3d_dimensions", "h"))
    rotation: float


class _WorldLabel(_Model):
    type: str = "car"
    world_8_points: list[_Vector] = Field(min_length=8, max_length=8)


def _splits_or_list(content: Any) -> Any:
    """A bare list of ids, as HEAL has, is one split with no name."""
    if isinstance(content, list):
        return {_UNNAMED: content}
    if isinstance(content, dict) and "cooperative_split" in content:
        return content["cooperative_split"]
    raise ValueError('a split file holds "cooperative_split", or is a list of frame ids')


_PAIRS = TypeAdapter(list[Pair])
_SIDE = TypeAdapter(list[SideEntry])
_SPLITS: TypeAdapter[dict[str, set[int]]] = TypeAdapter(
    Annotated[dict[str, set[int]], BeforeValidator(_splits_or_list)]
)
_TRANSFORM = TypeAdapter(_Transform)
_INTRINSIC = TypeAdapter(_Intrinsic)
_SIDE_LABELS = TypeAdapter(list[_SideLabel])
_WORLD_LABELS = TypeAdapter(list[_WorldLabel])


def read_pairs(path: Path) -> dict[str, Pair]:
    """By the id of the vehicle's frame."""
    return {Path(pair.vehicle_pointcloud_path).stem: pair for pair in read_json(path, _PAIRS)}


def read_side(path: Path) -> dict[str, SideEntry]:
    """By frame id."""
    return {Path(entry.pointcloud_path).stem: entry for entry in read_json(path, _SIDE)}


def read_split(path: Path, split: str | None) -> set[int]:
    """The ids of the vehicle's frames in a split, as numbers, so that leading zeros do not matter."""
    splits = read_json(path, _SPLITS)
    if _UNNAMED in splits:
        return splits[_UNNAMED]
    if split is None or split not in splits:
        problem = "name a split" if split is None else f"no split {split!r}"
        raise InputError(f"{path}: {problem}; it has {', '.join(splits)}")
    return splits[split]


def read_transform(path: Path) -> Floats:
    """(4, 4), exactly as stored: the roadside camera's is not a rotation, and must stay so."""
    transform = read_json(path, _TRANSFORM)
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3:] = transform.rotation, transform.translation
    return matrix


def read_intrinsic(path: Path) -> Floats:
    """(3, 3). The labels fit the images without the distortion that the file also gives."""
    return np.reshape(read_json(path, _INTRINSIC).matrix, (3, 3))


def read_side_boxes(path: Path) -> Floats:
    """(n, 7) vehicles in that side's LiDAR frame."""
    rows = [
        (label.x, label.y, label.z, label.length, label.width, label.height, label.rotation)
        for label in read_json(path, _SIDE_LABELS)
        if label.type.lower() in VEHICLE_TYPES
    ]
    return _with_size(np.reshape(rows, (-1, 7)))


def read_world_boxes(path: Path) -> Floats:
    """(n, 7) vehicles, from their corners: `rotation` is absent or in another frame."""
    labels = read_json(path, _WORLD_LABELS)
    rows = [label.world_8_points for label in labels if label.type.lower() in VEHICLE_TYPES]
    corners = np.reshape(rows, (-1, 8, 3))
    edges = corners[:, :1] - corners[:, [3, 1, 4]]  # along the length, the width and the height
    yaw = np.arctan2(edges[:, 0, 1], edges[:, 0, 0])
    return _with_size(np.column_stack([corners.mean(axis=1), np.linalg.norm(edges, axis=2), yaw]))


def _with_size(boxes: Floats) -> Floats:
    """About one vehicle-side label in nine is a placeholder of no size."""
    return boxes[(boxes[:, 3:6] > 0).all(axis=1)]
