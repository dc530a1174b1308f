"""Coloured triangles, and the few solids that everything is built from."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hero_v2x.arrays import Bools, Floats


class Material(IntEnum):
    """How the cameras shade a surface. To the LiDAR, as in CARLA, all are alike and opaque."""

    MATTE = 0
    PAINT = 1
    GLASS = 2
    LAMP = 3
    FOLIAGE = 4
    FACADE = 5
    GROUND = 6


@dataclass(frozen=True)
class Mesh:
    triangles: Floats
    """(n, 3 corners, 3)."""
    colours: NDArray[np.float32]
    """(n, 3) RGB, from 0 to 1."""
    materials: NDArray[np.uint8]
    """(n,)."""

    @classmethod
    def of(cls, triangles: Floats, colour: ArrayLike, material: ArrayLike = Material.MATTE) -> Self:
        """`colour` and `material` are one for all triangles, or one each."""
        triangles = triangles.reshape(-1, 3, 3)
        colours = np.empty((len(triangles), 3), np.float32)
        materials = np.empty(len(triangles), np.uint8)
        colours[:], materials[:] = colour, material
        return cls(triangles, colours, materials)

    @classmethod
    def join(cls, meshes: Iterable["Mesh"]) -> Self:
        parts = [(mesh.triangles, mesh.colours, mesh.materials) for mesh in meshes]
        triangles, colours, materials = zip(*parts, strict=True)
        return cls(np.concatenate(triangles), np.concatenate(colours), np.concatenate(materials))

    def __len__(self) -> int:
        return len(self.triangles)

    def __getitem__(self, keep: Bools) -> Self:
        return type(self)(self.triangles[keep], self.colours[keep], self.materials[keep])

    def moved(self, matrix: Floats) -> Self:
        corners = self.triangles.reshape(-1, 3) @ matrix[:3, :3].T + matrix[:3, 3]
        return type(self)(corners.reshape(-1, 3, 3), self.colours, self.materials)

    def copies(self, boxes: Floats, tints: ArrayLike = 1.0) -> Self:
        """This unit solid stretched to fill each of (n, 7) boxes, with its colours tinted."""
        x, y, z = np.moveaxis(self.triangles * boxes[:, None, None, 3:6], -1, 0)
        cos, sin = np.cos(boxes[:, 6, None, None]), np.sin(boxes[:, 6, None, None])
        corners = np.stack([cos * x - sin * y, sin * x + cos * y, z], axis=-1)
        colours = self.colours * np.broadcast_to(tints, (len(boxes), 3))[:, None]
        return type(self)(
            (corners + boxes[:, None, None, :3]).reshape(-1, 3, 3),
            colours.reshape(-1, 3).astype(np.float32),
            np.tile(self.materials, len(boxes)),
        )


def quads(grid: Floats) -> Floats:
    """(a, b, 3) points to (a - 1, b - 1, 2, 3, 3): two triangles for each cell."""
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.stack([np.stack([a, b, c], axis=2), np.stack([a, c, d], axis=2)], axis=2)


def skin(outlines: Floats) -> Floats:
    """The surface over a stack of closed (n, points, 3) outlines, as `quads` gives it."""
    return quads(np.concatenate([outlines, outlines[:, :1]], axis=1))


def caps(outlines: Floats) -> Floats:
    """Triangles that close both ends of `skin`. The end outlines must be convex."""
    ends = outlines[[0, -1]]
    hubs = np.broadcast_to(ends[:, :1], ends[:, 2:].shape)
    return np.stack([hubs, ends[:, 1:-1], ends[:, 2:]], axis=2).reshape(-1, 3, 3)


def rings(profile: ArrayLike, sides: int) -> Floats:
    """Outlines round the z axis, from rows of height and radius."""
    height, radius = np.asarray(profile, np.float64).T[:, :, None]
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    x, y, z = np.broadcast_arrays(radius * np.cos(angles), radius * np.sin(angles), height)
    return np.stack([x, y, z], axis=-1)


def lathe(profile: ArrayLike, sides: int) -> Floats:
    """The closed solid over those `rings`."""
    outlines = rings(profile, sides)
    return np.concatenate([skin(outlines).reshape(-1, 3, 3), caps(outlines)])


def block(size: ArrayLike = 1.0, centre: ArrayLike = 0.0) -> Floats:
    return _CUBE * np.asarray(size, np.float64) + np.asarray(centre, np.float64)


_CUBE = lathe([(-0.5, np.sqrt(0.5)), (0.5, np.sqrt(0.5))], sides=4)
