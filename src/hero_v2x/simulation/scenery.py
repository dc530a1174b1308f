"""What stands beside the lanes: pavements, buildings, boundaries, trees and street clutter."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from hero_v2x.arrays import Floats
from hero_v2x.simulation.lanes import Lanes, shifted, standing
from hero_v2x.simulation.mesh import Material, Mesh, block, lathe
from hero_v2x.simulation.terrain import Terrain

_Range = tuple[float, float]
_Triple = tuple[float, float, float]


class _Prop(NamedTuple):
    solid: Mesh
    """Fills the unit cube at the origin."""
    smallest: _Triple
    largest: _Triple
    setback: _Range
    """From the kerb to its near side."""
    colours: tuple[_Triple, _Triple]
    per_100_m: float = 0.0
    """Of kerb, in an average scene."""
    aligned: bool = True


def _solid(material: Material, *parts: Floats) -> Mesh:
    return Mesh.of(np.concatenate(parts), 1, material)


def _tree(crown: list[_Range]) -> Mesh:
    trunk = Mesh.of(lathe([(-0.5, 0.06), (0, 0.04)], 5), (1.3, 0.6, 0.7))
    return Mesh.join([trunk, _solid(Material.FOLIAGE, lathe(crown, 7))])


_DOME = lathe([(-0.5, 0.4), (-0.1, 0.5), (0.3, 0.38), (0.5, 0.12)], 7)
_BOX = _solid(Material.MATTE, block())
_COLUMN = _solid(Material.MATTE, lathe([(-0.5, 0.5), (0.5, 0.5)], 8))
_BUSH, _ROCK = _solid(Material.FOLIAGE, _DOME), _solid(Material.MATTE, _DOME)
_BUILDING, _HEDGE = _solid(Material.FACADE, block()), _solid(Material.FOLIAGE, block())
_BROADLEAF = _tree([(-0.22, 0.15), (-0.05, 0.5), (0.3, 0.42), (0.5, 0.1)])
_CONIFER = _tree([(-0.38, 0.5), (0.5, 0.01)])
_POSTS = [block((0.015, 1, 1), (x, 0, 0)) for x in (-0.25, 0.25)]
_FENCE = _solid(Material.MATTE, *_POSTS, *(block((1, 0.5, 0.14), (0, 0, z)) for z in (-0.2, 0.1, 0.4)))
_RAIL = _solid(Material.PAINT, *_POSTS, block((1, 1, 0.45), (0, 0, 0.275)))
_SIGN = _solid(Material.PAINT, block((1, 0.1, 1)), block((1, 1, 0.25), (0, 0, 0.375)))
_SHELTER = _solid(
    Material.PAINT,
    block((1, 0.05, 1), (0, 0.475, 0)),
    block((1, 1, 0.05), (0, 0, 0.475)),
    block((0.02, 1, 1), (0.49, 0, 0)),
    block((0.7, 0.3, 0.04), (0, 0.3, -0.3)),
)

_GREEN = ((0.08, 0.2, 0.05), (0.3, 0.45, 0.18))
_STONE = ((0.3, 0.22, 0.18), (0.8, 0.76, 0.7))
_METAL = ((0.15, 0.15, 0.16), (0.6, 0.6, 0.62))
_ANY = ((0.05, 0.05, 0.05), (0.8, 0.8, 0.8))

# fmt: off
_SCATTERED = {
    "building": _Prop(_BUILDING, (8, 8, 3.5), (35, 22, 25), (3, 14), _STONE, 2.2),
    "far building": _Prop(_BUILDING, (12, 12, 5), (45, 35, 40), (25, 80), _STONE, 1.0),
    "broadleaf": _Prop(_BROADLEAF, (3, 3, 5), (7, 7, 12), (0, 25), _GREEN, 3.0, aligned=False),
    "conifer": _Prop(_CONIFER, (2, 2, 4), (5, 5, 14), (1, 35), _GREEN, 1.5, aligned=False),
    "bush": _Prop(_BUSH, (0.8, 0.8, 0.6), (4.5, 2.5, 2.2), (0.5, 20), _GREEN, 2.5, aligned=False),
    "rock": _Prop(_ROCK, (1, 1, 0.5), (5, 3, 2), (2, 30), _STONE, 0.5, aligned=False),
    "pole": _Prop(_COLUMN, (0.12, 0.12, 3), (0.35, 0.35, 9), (0.3, 1.2), _METAL, 3.0),
    "pillar": _Prop(_COLUMN, (0.8, 0.8, 5), (3, 3, 9), (1, 15), _STONE, 0.3),
    "sign": _Prop(_SIGN, (0.06, 0.6, 2.2), (0.1, 1.2, 3.2), (0.2, 1.5), _ANY, 0.8),
    "bin or bollard": _Prop(_COLUMN, (0.25, 0.25, 0.6), (0.7, 0.7, 1.8), (0.3, 4), _ANY, 2.0),
    "cabinet or bench": _Prop(_BOX, (0.6, 0.4, 0.45), (2.4, 1.2, 1.6), (0.5, 8), _ANY, 1.5),
    # As large as a car, so that a detector must learn more than size.
    "skip or kiosk": _Prop(_BOX, (2, 1.4, 1), (6, 2.6, 2.8), (1.5, 18), _ANY, 0.5),
    "shelter": _Prop(_SHELTER, (3, 1.3, 2.2), (5, 1.9, 2.7), (0.6, 2), _METAL, 0.25),
}
_PIECE = 6.0
_BOUNDARIES = {
    "wall": _Prop(_BOX, (_PIECE, 0.2, 0.5), (_PIECE, 0.5, 3.2), (1.5, 6), _STONE),
    "fence": _Prop(_FENCE, (_PIECE, 0.06, 0.9), (_PIECE, 0.12, 2.2), (0.5, 6), _METAL),
    "hedge": _Prop(_HEDGE, (_PIECE, 0.6, 0.7), (_PIECE, 1.6, 2.2), (1.5, 6), _GREEN),
    "guard rail": _Prop(_RAIL, (_PIECE, 0.1, 0.7), (_PIECE, 0.2, 1), (0.2, 1), _METAL),
}
# fmt: on
_PLOT = 45.0  # a boundary keeps its look over about this many metres


def draw_scenery(lanes: Lanes, terrain: Terrain, rng: Generator) -> Mesh:
    """The ground and everything fixed to it. Nothing stands on a lane."""
    kerbs = _kerbs(lanes)
    parts = [terrain.mesh()]
    groups = (_pavements(kerbs, rng), *_boundaries(kerbs, rng), *_scattered(kerbs, rng))
    for solid, boxes, tints in groups:
        clear = lanes.clear(boxes)
        placed = solid.copies(boxes[clear], tints[clear])
        corners = placed.triangles.reshape(-1, 3)
        corners[:, 2] += terrain.height(corners[:, :2])
        parts.append(placed)
    return Mesh.join(parts)


def _kerbs(lanes: Lanes) -> Floats:
    """(n, 3) poses on the road's outer edges, under a piece apart, with the road on the right."""
    both_ways = np.concatenate([lanes.points, lanes.points + np.array([0, 0, np.pi])])
    edges = shifted(both_ways, left=lanes.width / 2 + 0.3)
    probes = standing(shifted(edges, left=0.5), np.full((len(edges), 3), 1.0))
    edges = edges[lanes.clear(probes)]
    cells = np.floor(edges[:, :2] / (_PIECE / 2)) @ [1, 1j]
    return edges[np.unique(cells, return_index=True)[1]]


def _beside(kerbs: Floats, setbacks: Floats | float, sizes: Floats) -> Floats:
    return standing(shifted(kerbs, left=setbacks + sizes[:, 1] / 2), sizes)


def _pavements(kerbs: Floats, rng: Generator) -> tuple[Mesh, Floats, Floats]:
    sizes = np.tile((_PIECE, rng.uniform(1.5, 4), rng.uniform(0.08, 0.2)), (len(kerbs), 1))
    return _BOX, _beside(kerbs, 0.0, sizes), _tints(_STONE, 1, rng).repeat(len(kerbs), axis=0)


def _boundaries(kerbs: Floats, rng: Generator) -> Iterator[tuple[Mesh, Floats, Floats]]:
    facing = np.round(kerbs[:, 2] / (np.pi / 2)) % 4
    keys = np.column_stack([np.floor(kerbs[:, :2] / _PLOT), facing])
    plots, plot = np.unique(keys, axis=0, return_inverse=True)
    count = len(plots)
    enclosed = rng.random(count) < rng.uniform(0.1, 0.7)
    kinds = rng.integers(len(_BOUNDARIES), size=count)
    for kind, prop in enumerate(_BOUNDARIES.values()):
        rows = (enclosed & (kinds == kind))[plot]
        sizes = rng.uniform(prop.smallest, prop.largest, (count, 3))[plot[rows]]
        setbacks = rng.uniform(*prop.setback, count)[plot[rows]]
        tints = _tints(prop.colours, count, rng)[plot[rows]]
        yield prop.solid, _beside(kerbs[rows], setbacks, sizes), tints


def _scattered(kerbs: Floats, rng: Generator) -> Iterator[tuple[Mesh, Floats, Floats]]:
    kerb_length = len(kerbs) * _PIECE / 2
    for prop in _SCATTERED.values():
        # Each kind has its own abundance, so one scene is a downtown and the next a wood.
        count = rng.poisson(prop.per_100_m * kerb_length / 100 * rng.gamma(2, 0.5))
        sizes = rng.uniform(prop.smallest, prop.largest, (count, 3))
        places = kerbs[rng.integers(len(kerbs), size=count)]
        boxes = _beside(places, rng.uniform(*prop.setback, count), sizes)
        if not prop.aligned:
            boxes[:, 6] = rng.uniform(-np.pi, np.pi, count)
        yield prop.solid, boxes, _tints(prop.colours, count, rng)


def _tints(colours: tuple[_Triple, _Triple], count: int, rng: Generator) -> Floats:
    dark, light = np.array(colours)
    if colours == _ANY:
        return rng.uniform(dark, light, (count, 3))
    return np.asarray((dark + rng.random((count, 1)) * (light - dark)) * rng.uniform(0.92, 1.08, (count, 3)))
