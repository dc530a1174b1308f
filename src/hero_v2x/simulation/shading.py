"""The colour of a ray: sun, sky, haze, road paint and a little texture.

The numbers here were chosen by eye. Nothing is physically based.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from hero_v2x.arrays import Floats
from hero_v2x.compiled import kernel
from hero_v2x.simulation.lanes import Lanes, shifted
from hero_v2x.simulation.mesh import Material
from hero_v2x.simulation.rays import NOTHING, Hits

_Triple = tuple[float, float, float]
_MAP_MARGIN = 10
_PENUMBRA = 0.2
_VERGES = ((0.2, 0.33, 0.12), (0.42, 0.36, 0.25), (0.5, 0.49, 0.46))


class Look(NamedTuple):
    """A scene's light, and the paint on its ground."""

    sun: _Triple
    sunlight: float
    ambient: float
    zenith: _Triple
    horizon: _Triple
    visibility: float
    """The distance at which haze hides half."""
    asphalt: _Triple
    verge: _Triple
    line: float
    """How bright the road paint is, from 0 (worn away) to 1."""
    lane_width: float
    lane_points: Floats
    """(n, 5): x, y, the cosine and sine of the heading, and whether it is marked."""
    map_origin: tuple[float, float]
    nearest_lane: NDArray[np.int32]
    """A row of `lane_points` for each square metre."""


class Shadows(NamedTuple):
    """The dark patches under one moment's vehicles. As triangles, the LiDAR would see them."""

    footprints: Floats
    """(n, 6): x, y, the cosine and sine of the heading, half the length and half the width."""
    owner: NDArray[np.int32]
    """For each cell of `Look.nearest_lane`, one more than a row of `footprints`, or 0."""


def draw_look(lanes: Lanes, rng: Generator) -> Look:
    xy, heading = lanes.points[:, :2], lanes.points[:, 2]
    origin = xy.min(axis=0) - _MAP_MARGIN
    cells = (xy - origin).astype(np.int64)
    rows = np.full(cells.max(axis=0) + _MAP_MARGIN, NOTHING, np.int32)
    # In reverse, so that a lane wins a cell from the bays that were added after it.
    rows[tuple(cells[::-1].T)] = np.arange(len(cells))[::-1]
    nearest = distance_transform_edt(rows == NOTHING, return_distances=False, return_indices=True)

    bearing, height, cloud = rng.uniform(0, 2 * np.pi), rng.uniform(0.3, 1.3), rng.random() ** 2
    level = np.cos(height)
    return Look(
        sun=_triple(np.array([level * np.cos(bearing), level * np.sin(bearing), np.sin(height)])),
        sunlight=0.7 - 0.5 * cloud,
        ambient=rng.uniform(0.4, 0.65) + 0.15 * cloud,
        zenith=_triple((1 - cloud) * np.array([0.3, 0.47, 0.72]) + cloud * 0.6),
        horizon=_triple(rng.uniform(0.72, 0.85) + rng.uniform(-0.04, 0.04, 3)),
        visibility=rng.uniform(300, 1200),
        asphalt=_triple(rng.uniform(0.2, 0.48) + rng.uniform(-0.012, 0.012, 3)),
        verge=_triple(rng.choice(_VERGES) * rng.uniform(0.75, 1.2)),
        line=max(rng.uniform(-0.2, 1), 0.0),
        lane_width=float(lanes.width),
        lane_points=np.column_stack([xy, np.cos(heading), np.sin(heading), lanes.marked]),
        map_origin=(float(origin[0]), float(origin[1])),
        nearest_lane=rows[tuple(nearest)],
    )


def cast_shadows(vehicles: NDArray[np.void], look: Look) -> Shadows:
    """From rows of `VEHICLE`."""
    poses, half = vehicles["pose"][:, [0, 1, 5]], vehicles["size"][:, :2] / 2
    # Points under a metre apart on the longest bus, out to the shadow's soft edge.
    ahead, left = np.meshgrid(np.linspace(-1, 1, 29), np.linspace(-1, 1, 7))
    reach = half[:, :, None] + _PENUMBRA
    covered = shifted(poses[:, None], reach[:, 0] * ahead.ravel(), reach[:, 1] * left.ravel())
    cells = (covered[..., :2] - look.map_origin).astype(np.int64)
    owner = np.zeros(look.nearest_lane.shape, np.int32)
    cells = cells.clip(0, np.subtract(owner.shape, 1))
    owner[cells[..., 0], cells[..., 1]] = np.arange(1, len(poses) + 1)[:, None]
    return Shadows(np.column_stack([poses[:, :2], np.cos(poses[:, 2]), np.sin(poses[:, 2]), half]), owner)


def _triple(values: Floats) -> _Triple:
    return float(values[0]), float(values[1]), float(values[2])


@kernel
def shade(
    origin: Floats,
    directions: NDArray[np.float32],
    hits: Hits,
    colours: NDArray[np.float32],
    materials: NDArray[np.uint8],
    look: Look,
    shadows: Shadows,
) -> NDArray[np.uint8]:
    """(n, 3) RGB for n rays."""
    image = np.empty((len(directions), 3), np.uint8)
    # Taken out of their tuples here: in the loop, Numba would count references for every pixel.
    triangles, distances, normals = hits
    footprints, owner = shadows
    lane_points, nearest_lane = look.lane_points, look.nearest_lane
    for i, triangle in enumerate(triangles):
        ray = (float(directions[i, 0]), float(directions[i, 1]), float(directions[i, 2]))
        view = _unit(ray)
        if triangle == NOTHING:
            colour = _mix(look.horizon, look.zenith, min(max(2 * view[2], 0.0), 1.0))
        else:
            depth, material = float(distances[i]), materials[triangle]
            x, y = origin[0] + depth * ray[0], origin[1] + depth * ray[1]
            z = origin[2] + depth * ray[2]
            normal = _unit((float(normals[i, 0]), float(normals[i, 1]), float(normals[i, 2])))
            facing = -_dot(normal, view)
            normal, facing = _scaled(normal, np.copysign(1.0, facing)), abs(facing)

            if material == Material.GROUND:
                column = min(max(int(x - look.map_origin[0]), 0), nearest_lane.shape[0] - 1)
                row = min(max(int(y - look.map_origin[1]), 0), nearest_lane.shape[1] - 1)
                k = nearest_lane[column, row]
                lane = (lane_points[k, 0], lane_points[k, 1], lane_points[k, 2], lane_points[k, 3])
                line = look.line * lane_points[k, 4]
                colour = _ground(x, y, lane, look.lane_width, line, look.asphalt, look.verge)
                above = owner[column, row] - 1
                if above >= 0:
                    colour = _scaled(colour, _light_beside(x, y, footprints[above]))
            else:
                red, green, blue = colours[triangle, 0], colours[triangle, 1], colours[triangle, 2]
                colour = (float(red), float(green), float(blue))
            colour = _textured(colour, material, (x, y, z), normal)

            if material != Material.LAMP:
                direct = look.sunlight * max(_dot(normal, look.sun), 0.0)
                colour = _scaled(colour, look.ambient * (0.85 + 0.15 * normal[2]) + direct)
            if material == Material.PAINT or material == Material.GLASS:
                upward = view[2] + 2 * facing * normal[2]
                mirrored = look.zenith if upward > 0.1 else _scaled(look.asphalt, 0.6)
                colour = _mix(colour, mirrored, 0.08 + 0.5 * (1 - facing) ** 3)
            colour = _mix(colour, look.horizon, depth / (depth + look.visibility))
        for channel in range(3):
            image[i, channel] = min(colour[channel], 1.0) * 255
    return image


@kernel
def _ground(
    x: float,
    y: float,
    lane: tuple[float, float, float, float],
    width: float,
    line: float,
    asphalt: _Triple,
    verge: _Triple,
) -> _Triple:
    dx, dy, cos, sin = x - lane[0], y - lane[1], lane[2], lane[3]
    if dx**2 + dy**2 > (width / 2 + 2) ** 2:
        return verge
    left = cos * dy - sin * dx
    # By the world's position and either heading, so that two lanes agree on the line they share.
    dash = int(abs(cos * x + sin * y) / 3) % 3 == 0
    if dash and abs(abs(left) - width / 2) < 0.08:
        return _mix(asphalt, (0.9, 0.9, 0.88), line)
    return asphalt


@kernel
def _light_beside(x: float, y: float, footprint: Floats) -> float:
    """A quarter under a vehicle, rising to 1 across the edge of its footprint."""
    dx, dy, cos, sin = x - footprint[0], y - footprint[1], footprint[2], footprint[3]
    outside = max(abs(cos * dx + sin * dy) - footprint[4], abs(cos * dy - sin * dx) - footprint[5])
    return float(0.625 + 0.375 * min(max(outside / _PENUMBRA, -1.0), 1.0))


@kernel
def _textured(colour: _Triple, material: int, point: _Triple, normal: _Triple) -> _Triple:
    if material == Material.GROUND:
        return _scaled(colour, 0.96 + 0.08 * _noise((point[0], point[1], 0.0), 1.5))
    if material == Material.FOLIAGE:
        return _scaled(colour, 0.6 + 0.8 * _noise(point, 3.0))
    if material == Material.FACADE and abs(normal[2]) < 0.5:
        across, up = (normal[0] * point[1] - normal[1] * point[0]) / 2.8, point[2] / 3.2
        if across - np.floor(across) < 0.55 and 0.35 < up - np.floor(up) < 0.8:
            return _mix(colour, (0.08, 0.11, 0.15), 0.8)
    return colour


@kernel
def _noise(point: _Triple, cells_per_metre: float) -> float:
    """From 0 to 1, and constant within a cell of the world, so that it holds still over time."""
    x, y, z = _scaled(point, cells_per_metre)
    key = int(np.floor(x)) * 73856093 ^ int(np.floor(y)) * 19349663 ^ int(np.floor(z)) * 83492791
    return ((key * 2654435761 >> 16) & 255) / 255


@kernel
def _dot(a: _Triple, b: _Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _scaled(a: _Triple, factor: float) -> _Triple:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def _unit(a: _Triple) -> _Triple:
    return _scaled(a, 1 / np.sqrt(_dot(a, a) + 1e-30))


@kernel
def _mix(a: _Triple, b: _Triple, share: float) -> _Triple:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])
