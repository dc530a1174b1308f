"""A spinning LiDAR like OPV2V's. As in CARLA, a scan is instantaneous."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hero_v2x.arrays import Floats, Ints
from hero_v2x.simulation.rays import NOTHING, World

# From OPV2V's `data_protocol.yaml`; the attenuation is fitted to its clouds.
RANGE = 120.0
_TOP, _BOTTOM = np.radians(2), np.radians(-25)
_RANGE_NOISE = 0.02
_ATTENUATION = 0.004

# Rays a turn and the share lost. Measured on OPV2V's 64-beam clouds and V2XSet's 32-beam ones.
# We have seen no genuine 16-beam cloud, and give it the 32-beam figures.
_SWEEPS = {64: (1015, 0.1), 32: (1562, 0.2), 16: (1562, 0.2)}


class Scan(NamedTuple):
    points: NDArray[np.float32]
    """(n, 4) x, y, z and intensity, in the LiDAR's frame."""
    hits: Ints
    """Points on each of the world's vehicles."""


def scan(world: World, world_from_lidar: Floats, beams: int, rng: Generator) -> Scan:
    rays = _rays(beams)
    rays = rays.compress(rng.random(len(rays), np.float32) >= _SWEEPS[beams][1], axis=0)
    rotation = world_from_lidar[:3, :3].astype(np.float32)
    hits = world.cast(world_from_lidar[:3, 3], rays @ rotation.T, RANGE)
    returned = hits.triangle != NOTHING
    ranges = hits.distance[returned]
    noisy = ranges + _RANGE_NOISE * rng.standard_normal(len(ranges), np.float32)
    positions = rays.compress(returned, axis=0) * noisy[:, None]
    points = np.column_stack([positions, np.exp(-_ATTENUATION * ranges)])
    return Scan(points, world.hits_per_vehicle(hits.triangle))


@cache
def _rays(beams: int) -> NDArray[np.float32]:
    elevation = np.linspace(_TOP, _BOTTOM, beams)[:, None]
    azimuth = np.linspace(np.pi, -np.pi, _SWEEPS[beams][0], endpoint=False)
    level = np.cos(elevation)
    axes = np.broadcast_arrays(level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation))
    return np.stack(axes, axis=-1).reshape(-1, 3).astype(np.float32)
