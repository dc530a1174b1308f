"""Seeded scenes: moving and parked vehicles, and the agents among them."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hero_v2x.arrays import Floats, Ints
from hero_v2x.datasets.opv2v_yaml import TICK, VEHICLE
from hero_v2x.geometry.poses import Pose, wrap_angle
from hero_v2x.simulation.driving import Drivers, drive
from hero_v2x.simulation.lanes import Lanes, shifted, standing
from hero_v2x.simulation.parking import park
from hero_v2x.simulation.roads import Routes, draw_roads
from hero_v2x.simulation.scene import Agent, Moment, Scene
from hero_v2x.simulation.settings import PERIOD, SimulationSettings
from hero_v2x.simulation.terrain import Terrain
from hero_v2x.simulation.vehicles import AGENT_SIZE, draw_sizes

_TOP_SPEED = 15.0
# An agent starts within about 60 m of the junction, and sees 120 m further.
_VIEW = 180
# From OPV2V's files: the LiDAR is 0.5 m behind the body's origin and 1.93 m above the road.
_BODY_FROM_LIDAR = Pose(-0.5, 0, 1.93, 0, 0, 0).matrix()
_ROADSIDE_ID = -1
_ROADSIDE_HEIGHT = 4.3  # ours: above a bus
_FIRST_ID = 100
# Longer vehicles would sweep across the next lane in a turn.
_LONGEST_TURNING = 6.3
# Of roll and pitch on the springs, in radians: about 0.2 degrees, as in Culver City's labels.
_SWAY = 0.0035


def draw_scene(settings: SimulationSettings, rng: Generator) -> Scene:
    """Roads, traffic and agents, after enough driving for queues to have formed."""
    roads = draw_roads(int(_VIEW + _TOP_SPEED * settings.duration), rng)
    agent_count = settings.agents or int(rng.integers(2, 6))
    chosen = np.empty(0, np.int64)
    # A quiet road now and then has too few cars near the junction.
    while len(chosen) < agent_count:
        sizes, poses, speeds = _draw_motion(roads.routes, settings, rng)
        chosen = _choose_agents(sizes, poses, rng)[:agent_count]
    sizes[chosen] = AGENT_SIZE

    corner = rng.integers(len(roads.kerbs))
    mast = shifted(roads.kerbs[corner], ahead=-1, left=1.5 * roads.kerb_sides[corner])
    mast[2] += np.pi
    lanes, parked = park(roads, rng)
    terrain = Terrain.rolling(lanes.points[:, :2], rng)
    roadside: tuple[Agent, ...] = ()
    if settings.roadside:
        roadside, lanes = (_roadside_unit(mast, terrain),), _around_mast(lanes, mast)

    sizes = np.concatenate([sizes, parked[:, 3:6]])
    tilts = rng.normal(0, _SWAY, (len(sizes), 2))
    moments = []
    for frame, (moving, speed) in enumerate(zip(poses, speeds, strict=True)):
        speed = np.concatenate([speed, np.zeros(len(parked))])
        sway = tilts + rng.normal(0, _SWAY / 2, tilts.shape) * (speed > 0.1)[:, None]
        planar = np.concatenate([moving, parked[:, [0, 1, 6]]])
        vehicles = _on_ground(np.nan_to_num(planar), sizes, speed, sway, terrain)
        agents = tuple(_agent(vehicle) for vehicle in vehicles[chosen]) + roadside
        stamp = round(frame * settings.stride * PERIOD / TICK)
        moments.append(Moment(f"{stamp:06d}", vehicles[np.isfinite(speed)], agents))
    return Scene(tuple(moments), lanes, terrain)


def _draw_motion(
    routes: Routes, settings: SimulationSettings, rng: Generator
) -> tuple[Floats, Floats, Floats]:
    """Sizes, and then poses and speeds at each frame."""
    drivers = _draw_drivers(routes, rng)
    warm_up = int(rng.uniform(3, 14) / PERIOD)
    steps = np.arange(warm_up + (settings.frame_count - 1) * settings.stride + 1)
    green = (steps * PERIOD / rng.uniform(12, 25) + rng.uniform(0, 2)).astype(np.int64) % 2
    poses, speeds = drive(routes, drivers, green)
    kept = np.s_[warm_up :: settings.stride]
    off_centre = rng.uniform(-0.25, 0.25, len(drivers.route))
    return drivers.size, shifted(poses[kept], left=off_centre), speeds[kept]


def _draw_drivers(routes: Routes, rng: Generator) -> Drivers:
    """Fill every lane, in and out, and leave the junction empty."""
    mean_gap = np.exp(rng.uniform(np.log(6), np.log(60)))
    limit = rng.uniform(7, _TOP_SPEED)
    columns = []
    for lanes, inbound in ((routes.entry, True), (routes.exit, False)):
        for lane in np.unique(lanes):
            options = np.flatnonzero(lanes == lane)
            straight = options[~routes.turning[options]]
            sizes = draw_sizes(routes.stop // 6, rng)
            route = rng.choice(np.concatenate([options, straight]), len(sizes))
            long = sizes[:, 0] > _LONGEST_TURNING
            if len(straight):
                route[long] = straight[0]
            else:
                route, sizes = route[~long], sizes[~long]
            gaps = 3 + rng.exponential(mean_gap * rng.uniform(0.6, 1.6), len(sizes))
            from_junction = np.cumsum(gaps + sizes[:, 0]) - sizes[:, 0] / 2
            start = routes.stop - from_junction if inbound else routes.leave[route] + from_junction
            desired = limit * rng.uniform(0.7, 1, len(sizes))
            speed = np.minimum(desired, np.sqrt(2 * (gaps if inbound else np.roll(gaps, -1))))
            keep = (start > 8) & (start < 2 * routes.stop - 10)
            columns.append([column[keep] for column in (route, sizes, start, speed, desired)])
    route, sizes, start, speed, desired = map(np.concatenate, zip(*columns, strict=True))
    return Drivers(route, sizes, start, speed, desired, rng.uniform(1.2, 3.5, len(route)))


def _choose_agents(sizes: Floats, poses: Floats, rng: Generator) -> Ints:
    """Cars that can become the sensor car without touching a neighbour, roughly nearest first."""
    suits = (np.abs(sizes[:, 0] - AGENT_SIZE[0]) < 0.9) & np.isfinite(poses[-1, :, 0])
    candidates = np.flatnonzero(suits)
    distance = np.linalg.norm(poses[len(poses) // 2, candidates, :2], axis=1)
    return candidates[np.argsort(distance + rng.uniform(0, 40, len(candidates)))]


def _on_ground(
    planar: Floats, sizes: Floats, speeds: Floats, sway: Floats, terrain: Terrain
) -> NDArray[np.void]:
    xy, yaw = planar[:, :2], wrap_angle(planar[:, 2])
    roll = terrain.slope(xy, yaw + np.pi / 2) + sway[:, 0]
    pitch = -terrain.slope(xy, yaw) + sway[:, 1]
    vehicles = np.zeros(len(planar), VEHICLE)
    vehicles["id"] = _FIRST_ID + np.arange(len(planar))
    vehicles["pose"] = np.column_stack([xy, terrain.height(xy) + sizes[:, 2] / 2, roll, pitch, yaw])
    vehicles["size"], vehicles["speed"] = sizes, speeds
    return vehicles


def _agent(vehicle: np.void) -> Agent:
    body = vehicle["pose"] - [0, 0, vehicle["size"][2] / 2, 0, 0, 0]
    lidar = Pose.from_matrix(Pose(*body).matrix() @ _BODY_FROM_LIDAR)
    return Agent(int(vehicle["id"]), np.array(lidar), body, float(vehicle["speed"]))


def _roadside_unit(mast: Floats, terrain: Terrain) -> Agent:
    foot = np.array([*mast[:2], terrain.height(mast[None, :2])[0], 0, 0, wrap_angle(mast[2])])
    return Agent(_ROADSIDE_ID, foot + np.array([0, 0, _ROADSIDE_HEIGHT, 0, 0, 0]), foot, 0.0)


def _around_mast(lanes: Lanes, mast: Floats) -> Lanes:
    """Keep trees and walls off the unit's sensors, which reach 3 m from its LiDAR."""
    return lanes.with_bays(standing(mast[None], np.array([[6.0, 1.0, 1.0]])))
