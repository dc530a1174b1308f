import numpy as np
import pytest
from numpy.random import default_rng

from hero_v2x.geometry.overlap import iou_matrix
from hero_v2x.geometry.poses import wrap_angle
from hero_v2x.simulation.driving import Drivers, drive
from hero_v2x.simulation.mesh import Material
from hero_v2x.simulation.roads import draw_roads
from hero_v2x.simulation.scenery import draw_scenery
from hero_v2x.simulation.settings import SimulationSettings
from hero_v2x.simulation.traffic import draw_scene
from hero_v2x.simulation.vehicles import draw_sizes, vehicle_mesh


@pytest.fixture(scope="module")
def scenes():
    return [draw_scene(SimulationSettings(frames=12, stride=10), default_rng(seed)) for seed in range(20)]


def boxes(moment):
    pose = moment.vehicles["pose"]
    return np.column_stack([pose[:, :3], moment.vehicles["size"], pose[:, 5]])


def tracked(earlier, later):
    _, i, j = np.intersect1d(earlier.vehicles["id"], later.vehicles["id"], return_indices=True)
    return earlier.vehicles[i], later.vehicles[j]


def test_vehicles_never_touch(scenes):
    for scene in scenes:
        for moment in scene.moments:
            assert not np.triu(iou_matrix(boxes(moment), boxes(moment)), 1).any()


def test_traffic_turns_both_ways_stands_and_has_large_vehicles(scenes):
    pairs = [tracked(scene.moments[0], scene.moments[-1]) for scene in scenes]
    first, last = (np.concatenate(side) for side in zip(*pairs, strict=True))
    turn = wrap_angle(last["pose"][:, 5] - first["pose"][:, 5])
    assert (turn > 1).sum() > 5
    assert (turn < -1).sum() > 5
    assert 0.05 < (first["pose"] == last["pose"]).all(axis=1).mean() < 0.6
    assert 0.01 < (first["size"][:, 0] > 6.3).mean() < 0.1


def test_scenes_keep_two_to_five_cars_and_a_roadside_unit(scenes):
    assert {len(scene.moments[0].agents) for scene in scenes} == {3, 4, 5, 6}
    for scene in scenes:
        for moment in scene.moments:
            *cars, unit = (agent.id for agent in moment.agents)
            assert unit == -1
            assert np.isin(cars, moment.vehicles["id"]).all()


def test_vehicles_move_forward_at_their_stated_speed():
    before, after = tracked(*draw_scene(SimulationSettings(frames=2), default_rng(1)).moments)
    yaw = after["pose"][:, 5]
    velocity = after["speed"][:, None] * np.column_stack([np.cos(yaw), np.sin(yaw)])
    assert after["speed"].max() > 5
    np.testing.assert_allclose((after["pose"] - before["pose"])[:, :2] / 0.1, velocity, atol=0.6)


@pytest.mark.parametrize("seed", range(8))
def test_queues_wait_at_red_and_all_clear_without_gridlock(seed):
    routes = draw_roads(150, default_rng(seed)).routes
    route = np.tile(np.arange(len(routes.entry)), 2)
    place = np.tril(routes.entry[route][:, None] == routes.entry[route]).sum(axis=1)
    ones = np.ones(len(route))
    drivers = Drivers(
        route, np.outer(ones, [4.5, 2, 1.5]), routes.stop - 10.0 * place, 0 * ones, 12 * ones, 2 * ones
    )
    all_red, cycle = np.full(200, -1), np.arange(2000) // 200 % 2
    poses, speeds = drive(routes, drivers, np.concatenate([all_red, cycle]))
    to_line = np.linalg.norm(poses[199, :, :2] - routes.points[route, routes.stop], axis=1)
    np.testing.assert_allclose(to_line[place == 1], 2.25 + 2, atol=0.3)
    assert speeds[199].max() < 0.1
    assert np.isnan(speeds[-1]).all()


def test_no_scenery_stands_where_a_vehicle_goes(scenes):
    for scene in scenes[:4]:
        scenery = draw_scenery(scene.lanes, scene.terrain, default_rng(0))
        corners = np.unique(scenery[scenery.materials != Material.GROUND].triangles.reshape(-1, 3), axis=0)
        specks = np.column_stack([corners, np.full((len(corners), 4), 0.01)])
        assert len(specks) > 1000
        assert not iou_matrix(boxes(scene.moments[-1]), specks).any()


def test_every_body_just_fits_its_label():
    rng = default_rng(0)
    for size in draw_sizes(200, rng):
        corners = vehicle_mesh(size, rng).triangles.reshape(-1, 3)
        assert (np.abs(corners) <= size / 2 + 0.02).all()
        assert (np.ptp(corners, axis=0) > 0.95 * size).all()
