"""Vehicles that stand still: along kerbs, in car parks and on driveways."""

import numpy as np
from numpy.random import Generator

from hero_v2x.arrays import Floats
from hero_v2x.simulation.lanes import Lanes, shifted, standing
from hero_v2x.simulation.roads import Roads
from hero_v2x.simulation.vehicles import draw_sizes

_BAY_WIDTH, _LONGEST_IN_A_BAY, _ROW_PITCH = 2.9, 5.5, 11.0


def park(roads: Roads, rng: Generator) -> tuple[Lanes, Floats]:
    """The lanes with the parking places added, and (n, 7) parked boxes."""
    lanes, parked = roads.lanes, [np.empty((0, 7))]
    for kerb, side in zip(roads.kerbs, roads.kerb_sides, strict=True):
        groups = [_driveway(kerb, side, rng) for _ in range(rng.integers(2))]
        if rng.random() < 0.15:
            groups.insert(0, _car_park(kerb, side, rng))
        if rng.random() < 0.3:
            groups.insert(0, _kerbside(kerb, side, roads.routes.stop, rng))
        for places in groups:
            free = places[lanes.clear(places)]
            lanes = lanes.with_bays(free)
            parked.append(free[rng.random(len(free)) < rng.uniform(0.3, 1)])
    return lanes, np.concatenate(parked)


def _kerbside(kerb: Floats, side: float, reach: int, rng: Generator) -> Floats:
    sizes = draw_sizes(reach // 6, rng)
    ahead = 8 + np.cumsum(sizes[:, 0] + rng.uniform(0.7, 2.5, len(sizes))) - sizes[:, 0] / 2
    poses = shifted(kerb, ahead, side * (sizes[:, 1] / 2 + rng.uniform(0.2, 0.5, len(sizes))))
    poses[:, 2] += np.pi * (side > 0) + rng.normal(0, 0.02, len(sizes))
    return standing(poses, sizes)[ahead < reach - 20]


def _car_park(kerb: Floats, side: float, rng: Generator) -> Floats:
    bay, row = np.indices((int(rng.integers(4, 12)), int(rng.integers(1, 3)))).reshape(2, -1)
    angle = rng.choice([np.pi / 2, np.pi / 3, np.pi / 4])
    ahead = rng.uniform(8, 60) + bay * _BAY_WIDTH / np.sin(angle)
    poses = shifted(kerb, ahead, side * (rng.uniform(6, 12) + row * _ROW_PITCH))
    poses[:, 2] += angle + np.pi * rng.integers(2, size=len(bay)) + rng.normal(0, 0.03, len(bay))
    sizes = draw_sizes(len(bay), rng)
    return standing(poses, sizes)[sizes[:, 0] < _LONGEST_IN_A_BAY]


def _driveway(kerb: Floats, side: float, rng: Generator) -> Floats:
    pose = shifted(kerb[None], rng.uniform(6, 80), side * rng.uniform(4, 20))
    pose[:, 2] = rng.uniform(-np.pi, np.pi)
    return standing(pose, draw_sizes(1, rng))
