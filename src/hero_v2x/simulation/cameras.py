"""OPV2V's four cameras."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hero_v2x.arrays import Floats, Ints
from hero_v2x.datasets.images import FARTHEST
from hero_v2x.datasets.opv2v_yaml import CAMERA, OPTICAL_FROM_MOUNT
from hero_v2x.geometry.poses import Pose
from hero_v2x.simulation.rays import World
from hero_v2x.simulation.shading import Look, Shadows, shade

STOCK_WIDTH = 800
# From OPV2V's files, in the LiDAR's frame: front, right, left and rear.
_FIELD_OF_VIEW = np.radians(100)
_MOUNTS = (
    Pose(3.0, 0.0, -0.9, 0, 0, 0),
    Pose(0.5, -0.3, -0.1, 0, 0, np.radians(-100)),
    Pose(0.5, 0.3, -0.1, 0, 0, np.radians(100)),
    Pose(-1.5, 0.0, -0.4, 0, 0, np.pi),
)


class Photo(NamedTuple):
    image: NDArray[np.uint8]
    depth: NDArray[np.float32]
    """Metres along the optical axis."""
    hits: Ints
    """Pixels on each of the world's vehicles."""


def rig(width: int) -> NDArray[np.void]:
    """Rows of `CAMERA`, for 4:3 images of this width."""
    mounts = [OPTICAL_FROM_MOUNT @ np.linalg.inv(mount.matrix()) for mount in _MOUNTS]
    return np.array([(_intrinsic(width), mount) for mount in mounts], CAMERA)


def photograph(world: World, look: Look, shadows: Shadows, world_from_optical: Floats, width: int) -> Photo:
    origin = world_from_optical[:3, 3].copy()
    directions = _rays(width) @ world_from_optical[:3, :3].T.astype(np.float32)
    hits = world.cast(origin, directions, FARTHEST)
    image = shade(origin, directions, hits, world.mesh.colours, world.mesh.materials, look, shadows)
    depth = hits.distance.reshape(-1, width)
    return Photo(image.reshape(-1, width, 3), depth, world.hits_per_vehicle(hits.triangle))


def _intrinsic(width: int) -> Floats:
    focal = width / 2 / np.tan(_FIELD_OF_VIEW / 2)
    return np.array([[focal, 0, width / 2], [0, focal, width * 3 / 8], [0, 0, 1]])


@cache
def _rays(width: int) -> NDArray[np.float32]:
    """Through each pixel's centre, with a z of 1, so that distance along a ray is depth."""
    rows, columns = np.indices((width * 3 // 4, width)).reshape(2, -1) + 0.5
    pixels = np.column_stack([columns, rows, np.ones_like(rows)])
    return np.asarray(pixels @ np.linalg.inv(_intrinsic(width)).T, np.float32)
