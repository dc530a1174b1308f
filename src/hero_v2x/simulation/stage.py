"""A scene with its scenery, bodies and light: what the sensors are pointed at."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator, SeedSequence, default_rng
from numpy.typing import NDArray

from hero_v2x.datasets.base import UNKNOWN
from hero_v2x.datasets.opv2v import STOCK_BEAMS
from hero_v2x.datasets.opv2v_yaml import CAMERA, Annotation
from hero_v2x.geometry.poses import Pose
from hero_v2x.simulation import cameras, lidar
from hero_v2x.simulation.mesh import Mesh
from hero_v2x.simulation.rays import World
from hero_v2x.simulation.scene import Agent, Moment, Scene
from hero_v2x.simulation.scenery import draw_scenery
from hero_v2x.simulation.settings import SimulationSettings
from hero_v2x.simulation.shading import Look, cast_shadows, draw_look
from hero_v2x.simulation.vehicles import vehicle_mesh

_SCENERY, _LOOK, _BODY, _SCAN = range(4)
# What is farther than this from every agent is left out of the moment.
_SCENERY_REACH, _VEHICLE_REACH = 250.0, lidar.RANGE + 10


@dataclass(frozen=True)
class Capture:
    """One agent's sensors and labels at one moment."""

    agent: Agent
    annotation: Annotation
    clouds: dict[int, NDArray[np.float32]]
    photos: list[cameras.Photo]


class Stage:
    """Each random choice has a stream of its own, so moments can be rendered in any order, and
    one sensor's settings do not change what another records."""

    def __init__(self, scene: Scene, seed: SeedSequence) -> None:
        self.scene = scene
        self._seed = seed
        self._scenery = draw_scenery(scene.lanes, scene.terrain, self._rng(_SCENERY))
        self._bodies: dict[tuple[int, ...], Mesh] = {}

    def capture(self, moment: Moment, settings: SimulationSettings) -> Iterator[Capture]:
        world, vehicles = self.world(moment)
        rig = cameras.rig(settings.image_width) if settings.cameras else np.empty(0, CAMERA)
        shadows = cast_shadows(vehicles, self.look) if settings.cameras else None
        for agent in moment.agents:
            pose = Pose(*agent.lidar_pose).matrix()
            scans = {
                beams: lidar.scan(world, pose, beams, self._rng(_SCAN, int(moment.stamp), agent.id, beams))
                for beams in {STOCK_BEAMS, *settings.beams}
            }
            photos = [
                cameras.photograph(world, self.look, shadows, pose @ mount, settings.image_width)
                for mount in np.linalg.inv(rig["optical_from_agent"])
                if shadows is not None
            ]
            seen = vehicles.copy()
            seen["hit"], seen["pixels"] = scans[STOCK_BEAMS].hits > 0, UNKNOWN
            if photos:
                to_stock = (cameras.STOCK_WIDTH / settings.image_width) ** 2
                seen["pixels"] = np.ceil(sum(photo.hits for photo in photos) * to_stock)
            seen = seen[(seen["hit"] | (seen["pixels"] > 0)) & (seen["id"] != agent.id)]
            annotation = Annotation(agent.lidar_pose, agent.body_pose, agent.speed, rig, seen)
            clouds = {int(beams): scans[beams].points for beams in settings.beams}
            yield Capture(agent, annotation, clouds, photos)

    def world(self, moment: Moment) -> tuple[World, NDArray[np.void]]:
        """What lies within sight of the agents, and the rows of the vehicles in it."""
        places = np.array([agent.lidar_pose[:2] for agent in moment.agents])
        low, high = places.min(axis=0) - _SCENERY_REACH, places.max(axis=0) + _SCENERY_REACH
        x, y = self._scenery.triangles[:, 0, :2].T
        scenery = self._scenery[(x > low[0]) & (x < high[0]) & (y > low[1]) & (y < high[1])]
        apart = np.linalg.norm(moment.vehicles["pose"][:, None, :2] - places, axis=2)
        vehicles = moment.vehicles[apart.min(axis=1) < _VEHICLE_REACH]
        bodies = [self._body(row).moved(Pose(*row["pose"]).matrix()) for row in vehicles]
        return World(scenery, bodies), vehicles

    @cached_property
    def look(self) -> Look:
        return draw_look(self.scene.lanes, self._rng(_LOOK))

    def _body(self, vehicle: np.void) -> Mesh:
        key = int(vehicle["id"]), *vehicle["size"]
        if key not in self._bodies:
            self._bodies[key] = vehicle_mesh(vehicle["size"], self._rng(_BODY, key[0]))
        return self._bodies[key]

    def _rng(self, *purpose: int) -> Generator:
        # A roadside unit's id is negative, which a seed may not be.
        key = tuple(part % 2**32 for part in purpose)
        return default_rng(SeedSequence(self._seed.entropy, spawn_key=key))
