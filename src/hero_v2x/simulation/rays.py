"""One moment's triangles, ready for rays."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore import EmbreeDevice
from embreex.rtcore_scene import EmbreeScene
from numpy.typing import NDArray

from hero_v2x.arrays import Floats, Ints
from hero_v2x.simulation.mesh import Mesh

NOTHING = -1


class Hits(NamedTuple):
    """One row a ray."""

    triangle: NDArray[np.int32]
    """`NOTHING` where the ray met none."""
    distance: NDArray[np.float32]
    """In lengths of the ray's direction."""
    normal: NDArray[np.float32]
    """Of any length, on either side of the surface."""


class World:
    """Scenery and vehicles in one bounding volume hierarchy."""

    def __init__(self, scenery: Mesh, vehicles: Sequence[Mesh]) -> None:
        self.mesh = Mesh.join([scenery, *vehicles])
        self._vehicle_count = len(vehicles)
        sizes = [len(part) for part in (scenery, *vehicles)]
        # The last entry is what `NOTHING` indexes.
        self._owners = np.append(np.repeat(np.arange(len(sizes)), sizes), 0)
        self._scene = EmbreeScene(_device())
        TriangleMesh(self._scene, self.mesh.triangles.astype(np.float32))

    def cast(self, origin: Floats, directions: NDArray[np.float32], reach: float) -> Hits:
        origins = np.broadcast_to(origin.astype(np.float32), directions.shape)
        found = self._scene.run(origins, directions, dists=reach, output=True)
        return Hits(found["primID"], found["tfar"], found["Ng"])

    def hits_per_vehicle(self, triangles: NDArray[np.int32]) -> Ints:
        return np.bincount(self._owners[triangles], minlength=self._vehicle_count + 1)[1:]


@cache
def _device() -> EmbreeDevice:
    return EmbreeDevice()
