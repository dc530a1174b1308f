"""OPV2V's per-frame YAML files, and the passage between CARLA's axes and ours.

CARLA is left-handed (y points right) and writes a pose as x, y, z, roll, yaw, pitch in degrees,
meaning Rz(yaw) Ry(-pitch) Rx(-roll). Mirroring y turns that into Rz(-yaw) Ry(-pitch) Rx(roll).
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import ArrayLike, NDArray

from hero_v2x.arrays import Floats
from hero_v2x.datasets.base import UNKNOWN
from hero_v2x.errors import InputError
from hero_v2x.geometry.poses import Pose

TICK = 0.05
"""Seconds per unit of a file's stamp."""

VEHICLE = np.dtype(
    [
        ("id", np.int64),
        ("pose", np.float64, 6),  # of the box's centre in the world, in `Pose`'s order
        ("size", np.float64, 3),
        ("speed", np.float64),
        ("hit", np.bool_),  # by the LiDAR; otherwise only a camera saw it
        ("pixels", np.int64),
    ]
)
CAMERA = np.dtype([("intrinsic", np.float64, (3, 3)), ("optical_from_agent", np.float64, (4, 4))])

OPTICAL_FROM_MOUNT = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
"""From a camera's x forward, y left, z up to its x right, y down, z forward."""

_MIRROR = np.diag([1.0, -1.0, 1.0, 1.0])
_SWAP_YAW_AND_PITCH = [0, 1, 2, 3, 5, 4]
_POSE_SCALE = np.array([1, -1, 1, np.pi / 180, -np.pi / 180, -np.pi / 180])
_KMH = 3.6
_CAMERA_KEY = re.compile(r"camera\d+")
# Our simulator's addition. `vehicles` keeps OPV2V's meaning, so other loaders read it unchanged.
_CAMERA_ONLY = "camera_only_vehicles"
_VEHICLE_ENTRY = """\
  {}:
    location: [{:.6f}, {:.6f}, {:.6f}]
    angle: [{:.6f}, {:.6f}, {:.6f}]
    extent: [{:.6f}, {:.6f}, {:.6f}]
    center: [0.0, 0.0, {:.6f}]
    speed: {:.6f}
"""


@dataclass(frozen=True)
class Annotation:
    """One agent's file for one frame, in our axes and units."""

    lidar_pose: Floats
    """(6,), in `Pose`'s order."""
    body_pose: Floats
    """(6,), of the point on the road under the middle of the agent."""
    speed: float
    cameras: NDArray[np.void]
    """Rows of `CAMERA`."""
    vehicles: NDArray[np.void]
    """Rows of `VEHICLE`."""


def read_annotation(path: Path) -> Annotation:
    try:
        document = yaml.load(path.read_bytes(), yaml.CSafeLoader)
        if not isinstance(document, dict):
            raise ValueError("it is empty, or holds no keys")
        return _parse(document)
    except KeyError as error:
        raise InputError(f"{path}: not an OPV2V frame (no {error})") from error
    except (OSError, yaml.YAMLError, ValueError, TypeError, AttributeError, OverflowError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: not an OPV2V frame ({cause})") from error


def write_annotation(path: Path, annotation: Annotation, *, roadside: bool) -> None:
    hit = annotation.vehicles["hit"]
    document = {
        "RSU": roadside,
        "lidar_pose": _to_carla(annotation.lidar_pose),
        "true_ego_pos": _to_carla(annotation.body_pose),
        "predicted_ego_pos": _to_carla(annotation.body_pose),
        "ego_speed": float(annotation.speed * _KMH),
    }
    world_from_agent = Pose(*annotation.lidar_pose).matrix()
    for number, camera in enumerate(annotation.cameras):
        mount_from_agent = OPTICAL_FROM_MOUNT.T @ camera["optical_from_agent"]
        pose = Pose.from_matrix(world_from_agent @ np.linalg.inv(mount_from_agent))
        document[f"camera{number}"] = {
            "cords": _to_carla(pose),
            "extrinsic": (_MIRROR @ mount_from_agent @ _MIRROR).tolist(),
            "intrinsic": camera["intrinsic"].tolist(),
        }
    path.write_text(
        yaml.dump(document, Dumper=yaml.CSafeDumper, default_flow_style=None)
        + _format_vehicles("vehicles", annotation.vehicles[hit])
        + _format_vehicles(_CAMERA_ONLY, annotation.vehicles[~hit])
    )


def _parse(document: dict[str, Any]) -> Annotation:
    if np.shape(document["lidar_pose"]) == (4, 4):
        raise ValueError("its lidar_pose is a matrix, as in V2V4Real, whose files are not read")
    cameras: list[tuple[Floats, Floats]] = []
    # Counted first, so that a gap in the numbers is an error and does not hide the later cameras.
    for number in range(sum(bool(_CAMERA_KEY.fullmatch(str(key))) for key in document)):
        camera = document[f"camera{number}"]
        # `extrinsic` leads from the LiDAR to the camera, whatever OpenCOOD's tutorial says.
        extrinsic = _MIRROR @ _numbers(camera, "extrinsic", (4, 4)) @ _MIRROR
        cameras.append((_numbers(camera, "intrinsic", (3, 3)), OPTICAL_FROM_MOUNT @ extrinsic))
    vehicles = [
        _parse_vehicle(number, entry, hit)
        for hit, entries in ((True, document["vehicles"]), (False, document.get(_CAMERA_ONLY)))
        for number, entry in (entries or {}).items()
    ]
    return Annotation(
        lidar_pose=_from_carla(_numbers(document, "lidar_pose", (6,))),
        body_pose=_from_carla(_numbers(document, "true_ego_pos", (6,))),
        speed=float(document.get("ego_speed", 0)) / _KMH,
        cameras=np.array(cameras, CAMERA),
        vehicles=np.array(vehicles, VEHICLE),
    )


def _parse_vehicle(number: int, entry: dict[str, Any], hit: bool) -> tuple[object, ...]:
    # The official loaders add `center` unrotated. So do we, to score against the same boxes.
    offset = _numbers(entry, "center", (3,)) if "center" in entry else 0
    centre = _numbers(entry, "location", (3,)) + offset
    pose = _from_carla(np.concatenate([centre, _numbers(entry, "angle", (3,))]))
    size = 2 * _numbers(entry, "extent", (3,))
    if size.min() <= 0:
        raise ValueError(f"vehicle {number} has no size")
    speed = float(entry.get("speed", 0)) / _KMH
    return int(number), pose, size, speed, hit, int(entry.get("pixels", UNKNOWN))


def _format_vehicles(key: str, vehicles: NDArray[np.void]) -> str:
    """By a template, since PyYAML would take as long over these as the LiDAR over its scan."""
    pose, extent = np.reshape(_to_carla(vehicles["pose"]), (-1, 6)), vehicles["size"] / 2
    pose[:, 2] -= extent[:, 2]
    rows = np.column_stack([pose, extent, extent[:, 2], vehicles["speed"] * _KMH]).tolist()
    entries = [
        _VEHICLE_ENTRY.format(number, *row) + f"    pixels: {pixels}\n" * (pixels != UNKNOWN)
        for number, row, pixels in zip(
            vehicles["id"].tolist(), rows, vehicles["pixels"].tolist(), strict=True
        )
    ]
    return f"{key}:\n{''.join(entries)}" if entries else f"{key}: {{}}\n"


def _numbers(entry: dict[str, Any], key: str, shape: tuple[int, ...]) -> Floats:
    values = np.array(entry[key], np.float64)
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"{key} should be {'x'.join(map(str, shape))} finite numbers")
    return values


def _from_carla(pose: Floats) -> Floats:
    return np.asarray(pose[_SWAP_YAW_AND_PITCH] * _POSE_SCALE)


def _to_carla(pose: ArrayLike) -> Any:
    """As nested lists, for YAML."""
    return (np.asarray(pose) / _POSE_SCALE)[..., _SWAP_YAW_AND_PITCH].tolist()
