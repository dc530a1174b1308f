"""The depth that each patch of an image is taught, from depth images or else from the LiDAR, if there is one.

A patch that shows a vehicle is taught the depth of the vehicle's centre, not of its surface.
Labels give that exactly, where OPV2V-H's depth images hold whole metres; and it gathers all of a
vehicle's features at the cells that must fire.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hero_v2x.arrays import Bools, Floats
from hero_v2x.compiled import kernel
from hero_v2x.datasets import Camera, Sample
from hero_v2x.detectors.lift_splat import STRIDE
from hero_v2x.detectors.readings import Photos

# Depth images are sampled at every second pixel of the network's image: 16 points a patch.
_SAMPLING = 2
# Half a depth image's step, by which a point may miss its vehicle; and a height that clears the road.
_MARGIN, _CLEARANCE = 0.5, 0.2


class PatchDepths(NamedTuple):
    """Each (cameras, rows, columns)."""

    metres: NDArray[np.float32]
    """Zero where unknown."""
    on_vehicle: Bools


def label_depths(sample: Sample, photos: Photos, boxes: Floats) -> PatchDepths:
    cameras = sample.cameras()
    height, width = photos.images.shape[1:3]
    shape = len(cameras), height // STRIDE, width // STRIDE
    labels = PatchDepths(np.zeros(shape, np.float32), np.zeros(shape, np.bool_))
    lidar = None
    for camera, rays, metres, on_vehicle in zip(cameras, photos.rays, *labels, strict=True):
        depth = camera.depth()
        if depth is not None:
            points = _unproject(camera, depth, rays, height, width)
        elif sample.has_cloud():
            points = lidar = sample.cloud().points[:, :3].astype(np.float64) if lidar is None else lidar
        else:
            continue
        fitted_from_agent = np.linalg.inv(np.vstack([rays, [0, 0, 0, 1]]))
        _label(points, boxes, fitted_from_agent, metres, on_vehicle)
    return labels


def _unproject(camera: Camera, depth: NDArray[np.float32], rays: Floats, height: int, width: int) -> Floats:
    """(n, 3) the surface behind a lattice of the network's pixels."""
    v, u = np.mgrid[_SAMPLING / 2 : height : _SAMPLING, _SAMPLING / 2 : width : _SAMPLING].reshape(2, -1)
    directions = np.column_stack([u, v, np.ones_like(u)]) @ rays[:, :3].T
    column, row = camera.project(directions + rays[:, 3])[:, :2].astype(np.int64).T
    metres = depth[row.clip(0, depth.shape[0] - 1), column.clip(0, depth.shape[1] - 1)]
    points: Floats = directions * metres[:, None] + rays[:, 3]
    return points


@kernel
def _label(
    points: Floats, boxes: Floats, projection: Floats, metres: NDArray[np.float32], on_vehicle: Bools
) -> None:
    """Give each patch its nearest vehicle's depth or, with no vehicle in it, its nearest point's."""
    cos, sin = np.cos(boxes[:, 6]), np.sin(boxes[:, 6])
    for x, y, z in points:
        depth = _apply(projection, 2, x, y, z)
        if depth <= 0:
            continue
        column = math.floor(_apply(projection, 0, x, y, z) / depth / STRIDE)
        row = math.floor(_apply(projection, 1, x, y, z) / depth / STRIDE)
        if not (0 <= row < metres.shape[0] and 0 <= column < metres.shape[1]):
            continue
        vehicle = False
        for i in range(len(boxes)):
            dx, dy, above_floor = x - boxes[i, 0], y - boxes[i, 1], z - boxes[i, 2] + boxes[i, 5] / 2
            if (
                abs(cos[i] * dy - sin[i] * dx) <= boxes[i, 4] / 2 + _MARGIN
                and abs(cos[i] * dx + sin[i] * dy) <= boxes[i, 3] / 2 + _MARGIN
                and _CLEARANCE <= above_floor <= boxes[i, 5] + _CLEARANCE
            ):
                vehicle, depth = True, _apply(projection, 2, boxes[i, 0], boxes[i, 1], boxes[i, 2])
                break
        nearer = metres[row, column] == 0 or depth < metres[row, column]
        if depth > 0 and (nearer if vehicle == on_vehicle[row, column] else vehicle):
            metres[row, column], on_vehicle[row, column] = depth, vehicle


@kernel
def _apply(matrix: Floats, row: int, x: float, y: float, z: float) -> float:
    return float(matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z + matrix[row, 3])
