"""Drivers who follow the car ahead, stop at red and take turns through the junction."""

from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Bools, Floats, Ints
from hero_v2x.compiled import kernel
from hero_v2x.simulation.roads import Routes
from hero_v2x.simulation.settings import PERIOD

# The intelligent driver model (Treiber, Hennecke and Helbing, 2000), with our values for a town.
_ACCELERATION, _BRAKING, _HEADWAY = 2.0, 2.5, 1.1
_TURNING_SPEED = 6.0
_LOOKAHEAD = 45
_AXLE = 0.3  # as a fraction of the length, from the centre


class Drivers(NamedTuple):
    """One row a vehicle."""

    route: Ints
    size: Floats
    start: Floats
    """Metres along the route."""
    speed: Floats
    desired_speed: Floats
    standstill_gap: Floats


@kernel
def drive(routes: Routes, drivers: Drivers, green: Ints) -> tuple[Floats, Floats]:
    """Run one step for each entry of `green`, the signal phase that may go.

    Returns:
        (steps, vehicles, 3) x, y and heading, and (steps, vehicles) speeds. Both are NaN once a
        vehicle has driven off the end of its route.
    """
    count = len(drivers.route)
    poses = np.full((len(green), count, 3), np.nan)
    speeds = np.full((len(green), count), np.nan)
    distance, speed = drivers.start.copy(), drivers.speed.copy()
    admitted = distance > routes.stop
    for step in range(len(green)):
        present = [i for i in range(count) if distance[i] < routes.points.shape[1] - 8]
        for i in present:
            path, axle = routes.points[drivers.route[i]], _AXLE * drivers.size[i, 0]
            x0, y0 = _point(path, distance[i] - axle)
            x1, y1 = _point(path, distance[i] + axle)
            poses[step, i] = (x0 + x1) / 2, (y0 + y1) / 2, np.arctan2(y1 - y0, x1 - x0)
            speeds[step, i] = speed[i]
        cos, sin = np.cos(poses[step, :, 2]), np.sin(poses[step, :, 2])
        for i in present:
            route = drivers.route[i]
            to_line = routes.stop - distance[i] - drivers.size[i, 0] / 2
            if not admitted[i] and routes.phase[route] == green[step] and to_line < 3 * speed[i] + 8:
                admitted[i] = _may_enter(i, routes, drivers, distance, admitted)
            gap, leader = _gap_ahead(i, routes, drivers, distance[i], poses[step], cos, sin)
            pace = speeds[step, leader] * max(cos[i] * cos[leader] + sin[i] * sin[leader], 0.0)
            if not admitted[i] and to_line < gap:
                gap, pace = to_line, 0.0
            desired = drivers.desired_speed[i]
            if routes.turning[route] and distance[i] < routes.leave[route]:
                desired = min(desired, np.sqrt(_TURNING_SPEED**2 + _BRAKING * max(to_line, 0.0)))
            change = _acceleration(speed[i], desired, gap, pace, drivers.standstill_gap[i])
            speed[i] = max(speed[i] + change * PERIOD, 0.0)
        distance += speed * PERIOD
    return poses, speeds


@kernel
def _acceleration(speed: float, desired: float, gap: float, pace: float, least_gap: float) -> float:
    closing = speed * (speed - pace) / (2 * np.sqrt(_ACCELERATION * _BRAKING))
    wanted_gap = least_gap + max(speed * _HEADWAY + closing, 0.0)
    return float(_ACCELERATION * (1 - (speed / desired) ** 4 - (wanted_gap / max(gap, 0.1)) ** 2))


@kernel
def _point(path: Floats, distance: float) -> tuple[float, float]:
    i = int(distance)
    share = distance - i
    x = path[i, 0] + share * (path[i + 1, 0] - path[i, 0])
    return x, path[i, 1] + share * (path[i + 1, 1] - path[i, 1])


@kernel
def _may_enter(i: int, routes: Routes, drivers: Drivers, distance: Floats, admitted: Bools) -> bool:
    """First in its lane, and nobody on a conflicting route is in the junction or about to be."""
    mine = drivers.route[i]
    for j, theirs in enumerate(drivers.route):
        if admitted[j]:
            inside = distance[j] - drivers.size[j, 0] / 2 < routes.leave[theirs]
            if inside and routes.conflicts[mine, theirs]:
                return False
        elif routes.entry[theirs] == routes.entry[mine] and distance[j] > distance[i]:
            return False
    return True


@kernel
def _gap_ahead(
    i: int,
    routes: Routes,
    drivers: Drivers,
    distance: float,
    poses: Floats,
    cos: Floats,
    sin: Floats,
) -> tuple[float, int]:
    """Free road before the first vehicle that stands on this one's route, and which that is."""
    path, size = routes.points[drivers.route[i]], drivers.size
    gaps = np.full(len(poses), np.inf)
    for j in range(len(poses)):
        dx, dy = poses[j, 0] - poses[i, 0], poses[j, 1] - poses[i, 1]
        apart = np.sqrt(dx**2 + dy**2)
        # Written so that a vehicle that has left, whose pose is NaN, fails it.
        if not (apart < _LOOKAHEAD and dx * cos[i] + dy * sin[i] > 0):
            continue
        nearest = int(distance + max(apart - size[j, 0] / 2 - 2, 1.0))
        for k in range(nearest, min(int(distance + 1.5 * apart) + 2, len(path))):
            dx, dy = path[k, 0] - poses[j, 0], path[k, 1] - poses[j, 1]
            depth = size[j, 0] / 2 - abs(dx * cos[j] + dy * sin[j])
            if depth > 0 and abs(dy * cos[j] - dx * sin[j]) < (size[i, 1] + size[j, 1]) / 2 + 0.3:
                gaps[j] = k - distance - min(depth, 1.0) - size[i, 0] / 2
                break
    leader = int(gaps.argmin()) if gaps.min() < np.inf else i
    return gaps[leader], leader
