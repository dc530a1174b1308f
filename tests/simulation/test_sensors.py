"""The sensors in worlds simple enough to work out by hand."""

import numpy as np
import pytest
from numpy.random import default_rng

from hero_v2x.datasets.opv2v_yaml import VEHICLE
from hero_v2x.geometry.poses import Pose
from hero_v2x.simulation.cameras import photograph, rig
from hero_v2x.simulation.lanes import Lanes
from hero_v2x.simulation.lidar import scan
from hero_v2x.simulation.mesh import Mesh, block
from hero_v2x.simulation.rays import World
from hero_v2x.simulation.shading import cast_shadows, draw_look
from hero_v2x.simulation.terrain import Terrain

GROUND = Terrain.through(np.zeros((1, 3))).mesh()
LIDAR = Pose(z=2).matrix()


@pytest.mark.parametrize(("beams", "rays"), [(64, 1015 * 0.9), (32, 1562 * 0.8), (16, 1562 * 0.8)])
def test_a_scan_inside_a_room_has_every_beam(beams, rays):
    points = scan(World(Mesh.of(block(100), 1), []), LIDAR, beams, default_rng(0)).points
    elevation = np.degrees(np.arcsin(points[:, 2] / np.linalg.norm(points[:, :3], axis=1)))
    assert len(points) == pytest.approx(beams * rays, rel=0.01)
    np.testing.assert_allclose(np.unique(elevation.round(1)), np.linspace(-25, 2, beams), atol=0.06)


def test_flat_ground_gives_the_stated_noise_reach_and_intensity():
    points = scan(World(GROUND, []), LIDAR, 64, default_rng(0)).points
    measured = np.linalg.norm(points[:, :3], axis=1)
    true = measured * -2 / points[:, 2]
    assert np.std(measured - true) == pytest.approx(0.02, rel=0.05)
    assert 100 < true.max() < 120
    np.testing.assert_allclose(points[:, 3], np.exp(-0.004 * true), atol=1e-4)


def test_a_wall_hides_what_is_behind_it():
    cars = [Mesh.of(block((4, 2, 1.5), (x, 0, 0.75)), 1) for x in (20, -20)]
    wall = Mesh.of(block((0.3, 10, 3), (10, 0, 1.5)), 1)
    hidden, seen = scan(World(Mesh.join([GROUND, wall]), cars), LIDAR, 64, default_rng(0)).hits
    assert hidden == 0
    assert seen > 100


def test_a_cube_ahead_and_to_the_left_covers_the_pixels_that_it_should():
    look = draw_look(Lanes(np.zeros((1, 3)), np.ones(1, bool), 3.5), default_rng(0))
    world = World(GROUND, [Mesh.of(block(2, (14, 1, 1.1)), (1, 0, 0))])
    pose = LIDAR @ np.linalg.inv(rig(800)[0]["optical_from_agent"])
    photo = photograph(world, look, cast_shadows(np.empty(0, VEHICLE), look), pose, 800)
    # The near face is 10 m from the camera, so each metre of it is 33.6 pixels.
    rows, columns = np.nonzero(photo.image[..., 0] > 2.0 * photo.image[..., 1])
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == (333, 399, 266, 333)
    np.testing.assert_allclose(photo.depth[rows, columns], 10, atol=1e-3)
    assert photo.hits.tolist() == [len(rows)]
