import math

import numpy as np
import pytest
from scenes import cars, nearest, scattered, seen, step

from hero_v2x import Fuser, FusionSettings, Pose
from hero_v2x.fusion.alignment.matches import normal_equations
from hero_v2x.fusion.sightings import SIGHTING

THERE, FAR = Pose(30, 10, yaw=1), Pose(150, 0, yaw=-2)
SHARED, BEYOND = scattered(0, 10), cars((90, 20))


def run(frames, others, own=SHARED, std=0.0, fuser=None, start=0):
    """`others(time)` gives the collaborators' messages."""
    fuser = fuser or Fuser()
    for frame in range(start, start + frames):
        objects = step(fuser, seen(0, own, frame / 10, std=std), *others(frame / 10))
    return objects


def collaborator(error, std, world=None):
    return lambda time: [
        seen(1, np.vstack((SHARED, BEYOND)) if world is None else world, time, THERE, error, std)
    ]


@pytest.mark.parametrize(
    ("error", "std"), [((0.8, -0.5, 0.7), 0.6), ((3, -4, 3), math.nan), ((-9, 7, -8), 5), ((2, 2, 2), 2)]
)
def test_shift_and_turn_are_found_at_once(error, std):
    objects = run(2, collaborator(error, std), std=std)
    correction = objects.corrections[1]
    assert (correction["x"], correction["y"]) == pytest.approx((-error[0], -error[1]), abs=0.05)
    assert math.degrees(correction["yaw"]) == pytest.approx(-error[2], abs=0.08)
    assert correction["estimated"]
    assert correction["matches"] == 10
    assert 0 < correction["covariance"][0, 0] < 0.2**2
    assert len(objects) == 11
    assert nearest(objects, 90, 20)[1] < 0.12


def test_poses_declared_exact_are_left_alone_through_an_ordinary_misalignment():
    correction = run(60, collaborator((0.7, 0.3, 0.2), 0)).corrections[1]
    assert (correction["x"], correction["y"], correction["yaw"], correction["doubted"]) == (0, 0, 0, False)


def test_good_poses_with_no_declaration_stay_good():
    assert nearest(run(20, collaborator((0, 0, 0), math.nan), std=math.nan), 90, 20)[1] < 1e-6


def test_wrong_matches_do_not_drag_the_estimate():
    world = np.vstack((SHARED, BEYOND))
    world[:3, 0] += 1.5
    assert nearest(run(5, collaborator((0.5, 0.5, 0), 0.6, world)), 90, 20)[1] < 0.25


def test_a_row_of_parked_cars_is_not_matched_one_place_along():
    row = cars(*[(6 * i, 5) for i in range(-8, 9)])
    world = np.vstack((row, cars((10, -12, 1.5), (-20, -9, 0.7))))
    assert run(3, collaborator((4, 0, 0), 4, world), world).corrections[1]["x"] == pytest.approx(-4, abs=0.1)


def test_an_ambiguous_row_is_reported_not_guessed():
    row = cars(*[(6 * i, 5) for i in range(-8, 9)])
    correction = run(3, collaborator((3, 0, 0), 4, row[6:11]), row).corrections[1]
    assert not correction["estimated"]
    assert correction["covariance"][0, 0] == pytest.approx(16, rel=0.2)


def test_the_estimate_is_carried_through_frames_with_nothing_shared():
    fuser = Fuser()
    before = run(20, collaborator((1, 0, 0), 1), fuser=fuser).corrections[1]
    objects = run(5, collaborator((1, 0, 0), 1, BEYOND), fuser=fuser, start=20)
    after = objects.corrections[1]
    assert not after["estimated"]
    assert after["x"] == pytest.approx(-1, abs=0.1)
    assert after["covariance"][0, 0] > 3 * before["covariance"][0, 0]


def test_a_collaborator_is_reached_through_another():
    between = scattered(1, 8, 25) + np.array((110, 0, 0, 0, 0, 0, 0))

    def others(time):
        # The far one has the lower station, so it is tried first, and in vain.
        return [
            seen(1, np.vstack((between, cars((190, 0)))), time, FAR, (-3, 2, -2), 2),
            seen(2, np.vstack((SHARED, between)), time, THERE, (2, 2, 2), 2),
        ]

    objects = run(2, others, std=2)
    assert objects.corrections["estimated"].tolist() == [False, True, True]
    assert nearest(objects, 190, 0)[1] < 0.3


def test_what_is_left_of_pose_error_is_in_the_covariance():
    objects = run(1, lambda time: [seen(1, cars((130, 10)), time, THERE, std=1)], cars())
    # 100 m out, a degree is 1.75 m sideways.
    (s,), swing = objects.sightings(0), (100 * math.radians(1)) ** 2
    assert s["var_y"] - s["var_x"] == pytest.approx(swing, rel=0.01)
    assert s["pose_variance"] == pytest.approx(2 + swing, rel=0.01)


@pytest.mark.parametrize("liars", [1, 3])
def test_a_false_declaration_is_noticed_and_later_forgiven(liars):
    def others(error):
        return lambda time: [
            seen(s + 1, np.vstack((SHARED, BEYOND)), time, THERE, error, 0) for s in range(liars)
        ]

    fuser = Fuser()
    objects = run(20, others((4, -2, 1)), fuser=fuser)
    assert objects.corrections["doubted"][1:].all()
    assert nearest(objects, 90, 20)[1] < 0.2
    objects = run(60, others((0, 0, 0)), fuser=fuser, start=20)
    assert not objects.corrections["doubted"].any()
    assert nearest(objects, 90, 20)[1] < 0.1


def test_jitter_that_belies_a_declaration_is_corrected():
    random = np.random.default_rng(0)
    objects = run(40, lambda time: collaborator(random.normal((1.2, 0, 0), 0.3), 0)(time))
    assert objects.corrections[1]["doubted"]
    assert nearest(objects, 90, 20)[1] < 0.25


@pytest.mark.parametrize("offset", [0.3, -0.3])
def test_a_wrong_clock_is_found_from_traffic_that_moves_both_ways(offset):
    fuser, world = Fuser(), scattered(2, 12)
    velocity = 12 * np.column_stack((np.cos(world[:, 6]), np.sin(world[:, 6])))
    for frame in range(30):
        now = world.copy()
        now[:, :2] += velocity * frame / 10
        objects = step(fuser, seen(0, now[:-1], frame / 10), seen(1, now, frame / 10 + offset, THERE))
    assert objects.corrections[1]["clock"] == pytest.approx(offset, abs=0.02)
    assert nearest(objects, *now[-1, :2])[1] < 0.3


def test_alignment_can_be_switched_off():
    fuser = Fuser(FusionSettings(alignment="none"))
    assert nearest(run(5, collaborator((1, 0, 0), 1), fuser=fuser), 91, 20)[1] < 1e-6


def test_the_normal_equations_are_those_of_the_gap_between_two_sightings():
    pair = np.zeros(2, SIGHTING)
    pair["agent"], pair["x"], pair["y"], pair["agent_x"], pair["vx"] = (
        (0, 1),
        (10, 10.3),
        (5, 4.8),
        (0, 30),
        (2, 3),
    )
    pair["var_x"], pair["var_y"], pair["cov_xy"], pair["alpha_pos"] = (
        (0.09, 0.19),
        (0.04, 0.29),
        (0.02, -0.05),
        1,
    )
    information, pull = normal_equations(pair, np.array([0, 2]), np.zeros((2, 4)), math.inf)
    jacobian = np.array([[1, 0, -5, 2, -1, 0, 4.8, -3], [0, 1, 10, 0, 0, -1, 19.7, 0]])
    weight = np.linalg.inv([[0.3, -0.03], [-0.03, 0.35]])
    np.testing.assert_allclose(information, jacobian.T @ weight @ jacobian, atol=1e-9)
    np.testing.assert_allclose(pull, -jacobian.T @ weight @ (-0.3, 0.2), atol=1e-9)
