"""Sizes and bodies of vehicles."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from hero_v2x.arrays import Floats
from hero_v2x.simulation.mesh import Material, Mesh, block, caps, lathe, rings, skin

AGENT_SIZE = (4.9, 2.13, 1.51)
"""Of the saloon that carries the sensors in OPV2V."""


class _Style(NamedTuple):
    share: float
    smallest: tuple[float, float, float]
    largest: tuple[float, float, float]
    belt: float
    """Where the windows start, as a fraction of the height."""
    stations: tuple[float, ...]
    """Ten cross-sections from tail to nose, in percent of the length. The rear window lies
    between the third and fourth, the windscreen between the sixth and seventh."""
    tops: tuple[float, ...]
    """Their heights, in percent."""
    first_window: int = 2


# The cars span the sizes in OPV2V's labels (3.6 to 5.4 by 1.8 to 2.25 by 1.3 to 1.9 m), with room.
# fmt: off
_STYLES = {
    "saloon": _Style(0.27, (4.3, 1.85, 1.35), (5.45, 2.2, 1.68), 0.66,
        (0, 2, 15, 32, 45, 56, 72, 90, 97, 100), (50, 66, 71, 97, 100, 98, 68, 61, 52, 40)),
    "hatchback": _Style(0.28, (3.5, 1.72, 1.38), (4.55, 2.05, 1.66), 0.62,
        (0, 2, 4, 17, 38, 56, 76, 91, 98, 100), (45, 61, 68, 97, 100, 97, 66, 58, 48, 38)),
    "coupe": _Style(0.14, (4.0, 1.8, 1.25), (5.0, 2.18, 1.55), 0.70,
        (0, 3, 10, 36, 45, 54, 69, 90, 98, 100), (55, 72, 75, 98, 100, 97, 72, 64, 52, 40)),
    "off-roader": _Style(0.2, (3.7, 1.85, 1.6), (5.1, 2.26, 1.95), 0.61,
        (0, 2, 4, 9, 35, 60, 71, 92, 98, 100), (42, 58, 64, 98, 100, 98, 65, 61, 54, 36)),
    "van": _Style(0.04, (4.4, 1.9, 1.95), (6.1, 2.2, 2.65), 0.55,
        (0, 1, 1.5, 4, 40, 76, 89, 96, 99, 100), (40, 55, 60, 98, 100, 98, 58, 50, 42, 30)),
    "pickup": _Style(0.03, (5.1, 1.95, 1.7), (6.2, 2.35, 2.1), 0.62,
        (0, 1, 36, 39, 50, 62, 74, 94, 99, 100), (50, 62, 63, 98, 100, 98, 66, 61, 54, 36)),
    "lorry": _Style(0.025, (6.3, 2.3, 2.7), (9.0, 2.6, 3.7), 0.48,
        (0, 1, 72, 72.5, 80, 92, 97, 98.5, 99.5, 100), (99, 100, 100, 76, 76, 75, 50, 45, 35, 25),
        first_window=4),
    "bus": _Style(0.015, (9.0, 2.45, 2.9), (12.2, 2.6, 3.4), 0.45,
        (0, 0.3, 0.6, 1.5, 50, 98, 99.4, 99.7, 99.9, 100), (45, 48, 52, 99, 100, 99, 50, 45, 40, 30)),
}
# fmt: on
_SHARES = np.array([style.share for style in _STYLES.values()])
_SMALLEST = np.array([style.smallest for style in _STYLES.values()])
_LARGEST = np.array([style.largest for style in _STYLES.values()])

_WHEEL = lathe([(-0.5, 1), (0.5, 1)], sides=10)[..., [0, 2, 1]]
_HUB = caps(rings([(-0.52, 0.6), (0.52, 0.6)], sides=7))[..., [0, 2, 1]]
_RUBBER, _STEEL, _GLASS = (0.04, 0.04, 0.04), (0.6, 0.6, 0.62), (0.05, 0.07, 0.09)
# The faces round a cross-section, from the left sill over the roof to the floor.
_SIDE_WINDOWS, _ROOF, _FLOOR = [2, 6], 4, 9
_WINDSCREEN, _REAR_WINDOW = 5, 2


def draw_sizes(count: int, rng: Generator) -> Floats:
    """(count, 3) length, width and height of a mixed fleet."""
    styles = rng.choice(len(_SHARES), count, p=_SHARES)
    return rng.uniform(_SMALLEST[styles], _LARGEST[styles])


def vehicle_mesh(size: Floats, rng: Generator) -> Mesh:
    """A body that just fits a box of this size at the origin, in a style that suits the size."""
    misfit = np.linalg.norm(size - np.clip(size, _SMALLEST, _LARGEST), axis=1)
    # Several styles suit most sizes, and the jitter picks among them.
    style = list(_STYLES.values())[np.argmin(misfit + rng.uniform(0, 0.02, len(misfit)))]
    length, width, height = size
    # A label includes the mirrors and bumpers, which CARLA's LiDAR mostly misses.
    body_width = width * rng.uniform(0.86, 1)
    length *= rng.uniform(0.96, 1)
    paint = _draw_paint(rng)

    radius = np.clip(0.22 * height, 0.3, 0.5)
    axles = rng.uniform(0.29, 0.33) * length
    track = body_width / 2 - 0.11
    wheels = np.array([(x, y, radius) for x in (-axles, axles) for y in (-track, track)])
    wheel_size = (radius, 0.24, radius)
    nose, tail = 0.01 * height * np.array([style.tops[-1], min(style.tops[0], 50)]) - 0.03
    sides = np.array([-1, 1])[:, None, None, None] * [0, 1, 0]
    mirror = ((style.stations[6] / 100 - 0.54) * length, 0, style.belt * height + 0.06)
    lamp, apart = (0.06, 0.3, 0.12), sides * 0.25 * body_width

    mesh = Mesh.join(
        [
            _body(style, np.array([length, body_width, height]), paint, rng),
            Mesh.of(_WHEEL * wheel_size + wheels[:, None, None], _RUBBER),
            Mesh.of(_HUB * wheel_size + wheels[:, None, None], _STEEL),
            Mesh.of(block((0.1, 0.2, 0.12), mirror) + sides * (width / 2 - 0.1), paint),
            Mesh.of(block(lamp, (length / 2 - 0.028, 0, nose)) + apart, 0.9, Material.LAMP),
            Mesh.of(block(lamp, (0.028 - length / 2, 0, tail)) + apart, (0.6, 0, 0), Material.LAMP),
        ]
    )
    mesh.triangles[..., 2] -= height / 2
    return mesh


def _body(style: _Style, size: Floats, paint: Floats, rng: Generator) -> Mesh:
    length, width, height = size
    x = np.array(style.stations) / 100
    x = (x + rng.uniform(-0.2, 0.15) * x * (1 - x) - 0.5) * length
    top = np.array(style.tops) / 100
    top = (top + rng.uniform(-0.1, 0.22) * (1 - top)) * height
    # Seen from above, the corners are rounded over the last half metre or so.
    corner = np.clip(1 - (length / 2 - np.abs(x)) / rng.uniform(0.4, 0.9), 0, 1) ** 2
    boxy = height > 2.2
    half = width / 2 * (1 - corner * rng.uniform(0.1, 0.15 if boxy else 0.35))
    floor = rng.uniform(0.15, 0.28) + 0.08 * corner
    belt = np.minimum(style.belt * height, top - 0.08)
    lean = (top - belt) / (height - style.belt * height) * rng.uniform(0.1, 0.36) * (not boxy)

    y = half * np.array([np.full(10, 0.92), np.ones(10), np.full(10, 0.98), 0.94 - lean, 0.8 - lean])
    z = np.array([floor, floor + 0.4 * (belt - floor), belt, top - 0.06, top])
    outline = np.concatenate([y, -y[::-1]]), np.concatenate([z, z[::-1]])
    sections = np.stack(np.broadcast_arrays(x, *outline), axis=-1).swapaxes(0, 1)

    faces = skin(sections)
    colours = np.full((*faces.shape[:3], 3), paint)
    materials = np.full(faces.shape[:3], Material.PAINT)
    screens = [_WINDSCREEN, _REAR_WINDOW] if style.first_window == _REAR_WINDOW else [_WINDSCREEN]
    for window in (np.s_[style.first_window : _WINDSCREEN + 1, _SIDE_WINDOWS], (screens, _ROOF)):
        colours[window], materials[window] = _GLASS, Material.GLASS
    colours[:, _FLOOR], materials[:, _FLOOR] = _RUBBER, Material.MATTE
    shell = Mesh.of(faces, colours.reshape(-1, 3), materials.ravel())
    return Mesh.join([shell, Mesh.of(caps(sections), paint * rng.uniform(0.4, 1), Material.PAINT)])


def _draw_paint(rng: Generator) -> Floats:
    """Half of all cars are black, grey or white."""
    if rng.random() < 0.5:
        return np.full(3, rng.uniform(0.2, 0.97) ** 2)
    return rng.uniform(0.15, 0.95, 3) ** 2
