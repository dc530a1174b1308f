"""The ground, as heights on a grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from hero_v2x.arrays import Floats
from hero_v2x.simulation.mesh import Material, Mesh, quads

_CELL = 8.0
# Beyond the LiDAR's reach from anywhere on a road.
_MARGIN = 130.0


@dataclass(frozen=True)
class Terrain:
    grid: Floats
    """(columns, rows, 3) points."""

    @classmethod
    def rolling(cls, around: Floats, rng: Generator) -> Self:
        """Flat, or with long waves whose slope stays under 3%. `around` is (n, 2)."""
        grid = _grid(around)
        for _ in range(rng.choice([0, 2])):
            wavelength, heading = rng.uniform(150, 400), rng.uniform(0, 2 * np.pi)
            phase = grid[..., :2] @ [np.cos(heading), np.sin(heading)] * 2 * np.pi / wavelength
            amplitude = rng.uniform(0, 0.015) * wavelength / (2 * np.pi)
            grid[..., 2] += amplitude * np.sin(phase + rng.uniform(0, 2 * np.pi))
        return cls(grid)

    @classmethod
    def through(cls, points: Floats) -> Self:
        """The surface that (n, 3) points stand on, by inverse distance weighting."""
        # A queue stands in one place for many frames, and must not outvote its neighbours.
        points = points[np.unique(np.round(points[:, :2] / 2), axis=0, return_index=True)[1]]
        grid = _grid(points[:, :2])
        neighbours = range(1, min(12, len(points)) + 1)
        distance, nearest = KDTree(points[:, :2]).query(grid[..., :2], k=list(neighbours))
        grid[..., 2] = np.average(points[nearest, 2], axis=-1, weights=1 / (1 + distance**2))
        return cls(grid)

    def height(self, xy: Floats) -> Floats:
        """(n,) under (n, 2) places."""
        cells = (xy - self.grid[0, 0, :2]) / _CELL
        return np.asarray(map_coordinates(self.grid[..., 2], cells.T, order=1, mode="nearest"))

    def slope(self, xy: Floats, heading: Floats) -> Floats:
        """(n,) rise per metre along `heading`, across about a car's length."""
        step = 2 * np.column_stack([np.cos(heading), np.sin(heading)])
        return (self.height(xy + step) - self.height(xy - step)) / 4

    def mesh(self) -> Mesh:
        return Mesh.of(quads(self.grid), 0, Material.GROUND)


def _grid(around: Floats) -> Floats:
    low, high = around.min(axis=0) - _MARGIN, around.max(axis=0) + _MARGIN + _CELL
    x, y = np.meshgrid(*(np.arange(low[i], high[i], _CELL) for i in range(2)), indexing="ij")
    return np.stack([x, y, np.zeros_like(x)], axis=-1)
