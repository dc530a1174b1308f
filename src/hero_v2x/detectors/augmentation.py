"""Random changes to an example that keep its labels true."""

import numpy as np
from numpy.typing import NDArray

from hero_v2x.arrays import Floats
from hero_v2x.compiled import kernel
from hero_v2x.detectors.depth_labels import PatchDepths
from hero_v2x.detectors.examples import Example
from hero_v2x.detectors.grid import Grid
from hero_v2x.detectors.readings import Photos, Scan
from hero_v2x.detectors.settings import AugmentationSettings

# The other crops fall anywhere, so that far and empty ground is learnt too.
_CROPS_NEAR_A_VEHICLE = 0.85


def augment(example: Example, settings: AugmentationSettings, rng: np.random.Generator) -> Example:
    mirror = settings.mirror and rng.random() < 0.5
    turn, stretch, lift = rng.uniform(-1, 1, 3) * (settings.turn, settings.scale, settings.lift)
    cos, sin, side, scale = np.cos(turn), np.sin(turn), -1 if mirror else 1, 1 + stretch
    linear = scale * np.array([[cos, -side * sin, 0], [sin, side * cos, 0], [0, 0, 1]])
    motion = np.column_stack([linear, (0, 0, lift)])

    centres, sizes, yaws = np.split(example.boxes, [3, 6], axis=1)
    boxes = np.hstack([centres @ linear.T + motion[:, 3], scale * sizes, side * yaws + turn])
    grid = example.grid if settings.crop is None else _crop(example.grid, settings.crop, boxes, rng)
    example = example._replace(boxes=boxes, grid=grid)

    if isinstance(example.reading, Scan):
        points = example.reading.points
        kept = rng.random(len(points), np.float32) >= rng.uniform(0, settings.corrupt)
        far = grid.x_min + grid.columns * grid.cell, grid.y_min + grid.rows * grid.cell
        return example._replace(reading=Scan(_move(points, kept, motion, grid.x_min, grid.y_min, *far)))

    images, rays = example.reading
    rays = linear @ rays
    rays[:, :, 3] += motion[:, 3]
    gains = 1 + settings.corrupt * (rng.uniform(-0.7, 0.7) + rng.uniform(-0.3, 0.3, 3))
    tones = np.minimum(gains[:, None] * np.arange(256), 255).astype(np.uint8)
    depths = example.depths
    if mirror:
        # The images flip with the world, or a car seen facing left would be labelled facing right.
        rays[:, :, 2] += images.shape[2] * rays[:, :, 0]
        rays[:, :, 0] *= -1
        if depths is not None:
            depths = PatchDepths(depths.metres[..., ::-1], depths.on_vehicle[..., ::-1])
    return example._replace(reading=Photos(_repaint(images, tones, mirror), rays), depths=depths)


def _crop(whole: Grid, reach: tuple[float, float], boxes: Floats, rng: np.random.Generator) -> Grid:
    slack = np.maximum(-np.array([whole.x_min, whole.y_min]) - reach, 0)
    centre = rng.uniform(-slack, slack)
    if len(boxes) and rng.random() < _CROPS_NEAR_A_VEHICLE:
        centre = (rng.choice(boxes[:, :2]) + rng.uniform(-0.8, 0.8, 2) * reach).clip(-slack, slack)
    return Grid.around(reach, whole.cell, (float(centre[0]), float(centre[1])))


@kernel
def _move(
    points: NDArray[np.float32],
    kept: NDArray[np.bool_],
    motion: Floats,
    x_min: float,
    y_min: float,
    x_max: float,
    y_max: float,
) -> NDArray[np.float32]:
    """The `kept` points after `motion`, less those outside the window, which need not be sent on."""
    moved, count = np.empty_like(points), 0
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for axis in range(3):
            moved[count, axis] = (
                motion[axis, 0] * x + motion[axis, 1] * y + motion[axis, 2] * z + motion[axis, 3]
            )
        moved[count, 3] = points[i, 3]
        count += kept[i] & (x_min <= moved[count, 0] < x_max) & (y_min <= moved[count, 1] < y_max)
    return moved[:count]


@kernel
def _repaint(images: NDArray[np.uint8], tones: NDArray[np.uint8], mirror: bool) -> NDArray[np.uint8]:
    """Each channel through its (3, 256) table of `tones`, and flipped left to right with `mirror`."""
    cameras, height, width, _ = images.shape
    painted = np.empty_like(images)
    for camera in range(cameras):
        for row in range(height):
            for column in range(width):
                source = width - 1 - column if mirror else column
                for channel in range(3):
                    painted[camera, row, column, channel] = tones[
                        channel, images[camera, row, source, channel]
                    ]
    return painted
