"""A scene from the traffic recorded in an OPV2V scenario's YAML files."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hero_v2x.arrays import Floats
from hero_v2x.datasets.base import UNKNOWN
from hero_v2x.datasets.opv2v import Opv2vFrame
from hero_v2x.datasets.opv2v_yaml import VEHICLE
from hero_v2x.simulation.lanes import Lanes, along
from hero_v2x.simulation.scene import Agent, Moment, Scene
from hero_v2x.simulation.terrain import Terrain
from hero_v2x.simulation.vehicles import AGENT_SIZE

_LANE_WIDTH = 3.5
# The files hold no map. We take the road to run on this far from a vehicle that is not turning.
_STRAIGHT_ON = 30.0
_MOST_TURN = np.radians(3)


def recorded_scene(frames: Sequence[Opv2vFrame]) -> Scene:
    """The recorded agents, and every vehicle that one of them lists, on ground fitted to them."""
    moments = tuple(_moment(frame) for frame in frames)
    vehicles = np.concatenate([moment.vehicles for moment in moments])
    bodies = np.array([agent.body_pose for moment in moments for agent in moment.agents])
    feet = vehicles["pose"][:, :3] - vehicles["size"] * [0, 0, 0.5]
    # A scenario with nothing but roadside units has no wheels to go by.
    terrain = Terrain.through(feet if len(feet) else bodies[:, :3])
    return Scene(moments, _lanes(vehicles, bodies[:, [0, 1, 5]]), terrain)


def _moment(frame: Opv2vFrame) -> Moment:
    vehicles = frame.vehicles()
    agents = []
    for sample in frame.samples:
        file = sample.annotation
        agent = Agent(int(sample.agent), file.lidar_pose, file.body_pose, file.speed)
        agents.append(agent)
        if not sample.roadside and agent.id not in vehicles["id"]:
            centre = agent.body_pose + np.array([0, 0, AGENT_SIZE[2] / 2, 0, 0, 0])
            unseen = (agent.id, centre, AGENT_SIZE, agent.speed, False, UNKNOWN)
            vehicles = np.concatenate([vehicles, np.array([unseen], VEHICLE)])
    return Moment(frame.samples[0].stamp, vehicles, tuple(agents))


def _lanes(vehicles: NDArray[np.void], agents: Floats) -> Lanes:
    poses = vehicles["pose"][:, [0, 1, 5]]
    _, first, track = np.unique(vehicles["id"], return_index=True, return_inverse=True)
    turned = np.cos(poses[:, 2] - poses[first[track], 2]) < np.cos(_MOST_TURN)
    straight = _thinned(poses[~np.isin(track, track[turned])])
    marked = _thinned(along(straight, np.full(len(straight), _STRAIGHT_ON)))
    under = along(poses, vehicles["size"][:, 0] / 2)
    others = _thinned(np.concatenate([under, along(agents, np.full(len(agents), 3.0))]))
    points = np.concatenate([marked, others])
    return Lanes(points, np.arange(len(points)) < len(marked), _LANE_WIDTH)


def _thinned(poses: Floats) -> Floats:
    """One for each half-metre cell."""
    cells = np.round(poses[:, :2] * 2) @ [1, 1j]
    return poses[np.unique(cells, return_index=True)[1]]
