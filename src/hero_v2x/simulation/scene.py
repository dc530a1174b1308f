"""What moves in a scenario, and the ground that it moves on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hero_v2x.arrays import Floats
from hero_v2x.simulation.lanes import Lanes
from hero_v2x.simulation.terrain import Terrain


@dataclass(frozen=True)
class Agent:
    """A carrier of sensors at one moment. Poses are (6,), in `Pose`'s order."""

    id: int
    """That of its vehicle. A roadside unit's is negative, and it has no vehicle."""
    lidar_pose: Floats
    body_pose: Floats
    speed: float


@dataclass(frozen=True)
class Moment:
    stamp: str
    vehicles: NDArray[np.void]
    """Rows of `VEHICLE`, the agents' own among them."""
    agents: tuple[Agent, ...]


@dataclass(frozen=True)
class Scene:
    moments: tuple[Moment, ...]
    lanes: Lanes
    terrain: Terrain
