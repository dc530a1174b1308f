"""WGS84 positions and headings, to and from poses.

No map projection is involved. A world is the east-north-up frame of one place, and every other place's frame
is moved into it rigidly. So the pose of one agent relative to another is exact anywhere on Earth, whatever the
origin, and the convergence of north and the Earth's curvature show up as a little yaw and tilt.
"""

import math
from typing import NamedTuple

import numpy as np
import pymap3d

from hero_v2x.arrays import Floats
from hero_v2x.errors import MessageError
from hero_v2x.geometry.poses import Pose

_LIMITS = {
    "latitude": (-90, 90),
    "longitude": (-180, 360),
    "altitude": (-20_000, 100_000),
    "heading": (-360, 360),
    "pitch": (-180, 180),
    "roll": (-180, 180),
}


class Fix(NamedTuple):
    """Where an agent is on Earth. Angles are in degrees here, as receivers give them."""

    latitude: float
    longitude: float
    altitude: float = 0.0
    """Metres above the ellipsoid."""
    heading: float = 90.0
    """Of the agent's x axis, clockwise from true north. By default x is east, and y north."""
    pitch: float = 0.0
    """Nose down, as in `Pose` and ISO 8855."""
    roll: float = 0.0
    """Left side up."""

    def check(self) -> None:
        """Raise `MessageError`, naming the cause, unless this is a place near the Earth's surface."""
        for value, (name, (low, high)) in zip(self, _LIMITS.items(), strict=True):
            if not low <= value <= high:
                unit = "metres" if name == "altitude" else "degrees"
                raise MessageError(f"{name} is {value}, and must be from {low} to {high} {unit}")

    def matrix(self) -> Floats:
        """`earth_from_agent`, (4, 4), where the Earth's frame is ECEF."""
        self.check()
        attitude = map(math.radians, (self.roll, self.pitch, 90 - self.heading))
        return _earth_from_enu(*self[:3]) @ Pose(0.0, 0.0, 0.0, *attitude).matrix()


class World:
    """A world frame that is tied to the Earth.

    Tracks move in the world's xy plane, which leans away from the ground by a degree each 111 km. So take an
    origin in the region, such as the first fix.
    """

    def __init__(self, origin: Fix) -> None:
        """The world is the frame of an agent at `origin`, so `Fix(latitude, longitude)` gives east-north-up."""
        self.origin = origin
        self._earth_from_world = origin.matrix()
        self._world_from_earth = np.linalg.inv(self._earth_from_world)

    def pose(self, fix: Fix) -> Pose:
        """The pose in this world of an agent at `fix`."""
        return Pose.from_matrix(self._world_from_earth @ fix.matrix())

    def fix(self, pose: Pose) -> Fix:
        """The inverse of `pose`, with a heading from 0 to 360."""
        earth_from_agent = self._earth_from_world @ pose.matrix()
        latitude, longitude, altitude = map(float, pymap3d.ecef2geodetic(*earth_from_agent[:3, 3]))
        earth_from_agent[:3, :3] = _enu_axes(latitude, longitude).T @ earth_from_agent[:3, :3]
        roll, pitch, yaw = map(math.degrees, Pose.from_matrix(earth_from_agent)[3:])
        return Fix(latitude, longitude, altitude, (90 - yaw) % 360, pitch, roll)

    def to_earth(self, pose: Pose) -> Pose:
        """The same pose in ECEF, which agents can share without agreeing on an origin."""
        return Pose.from_matrix(self._earth_from_world @ pose.matrix())

    def from_earth(self, pose: Pose) -> Pose:
        """The inverse of `to_earth`."""
        return Pose.from_matrix(self._world_from_earth @ pose.matrix())


def _earth_from_enu(latitude: float, longitude: float, altitude: float) -> Floats:
    matrix = np.eye(4)
    matrix[:3, :3] = _enu_axes(latitude, longitude)
    matrix[:3, 3] = pymap3d.geodetic2ecef(latitude, longitude, altitude)
    return matrix


def _enu_axes(latitude: float, longitude: float) -> Floats:
    """East, north and up as columns, in ECEF."""
    return np.array(pymap3d.enu2uvw(*np.eye(3), latitude, longitude))
