"""A faulty or lying collaborator cannot take over `hero-plus`."""

import numpy as np
import pytest
from scenes import cars, fuse, message, nearest, scattered, step

from hero_v2x import Fuser, FusionSettings, encode

ENORMOUS = {"alpha_pos": 1e6, "nu": 1e4, "var_x": 1e-4, "var_y": 1e-4}
TRAFFIC = scattered(0, 12)
HIDDEN = cars((150, 0))


def drive(*senders, own=TRAFFIC, frames=30, period=0.1, fuser=None, start=0, **claims):
    """The last frame. A sender is a function from the frame's number to its boxes."""
    fuser = fuser or Fuser()
    for frame in range(start, start + frames):
        others = [message(i, boxes(frame), frame * period, **claims) for i, boxes in enumerate(senders, 1)]
        objects = step(fuser, message(0, own, frame * period), *others)
    return objects


def honest(frame):
    return np.vstack((TRAFFIC, HIDDEN))


def inventing(frame):
    return scattered(100 + frame, 20)


def crosswise(frame):
    turned = TRAFFIC.copy()
    turned[:, 6] += 1.5
    return np.vstack((turned, cars((-150, 0))))


def test_claims_are_capped_with_hero_plus_and_not_with_hero():
    own, boast = message(0, cars()), message(1, cars((20, 0)), **ENORMOUS)
    for sent in (boast, encode(boast)):
        objects = fuse(own, sent, method="hero-plus")
        assert objects.sightings(0)[["alpha_pos", "alpha_neg", "nu"]].tolist() == [(199, 1, 50)]
    assert boast.proposals["alpha_pos"] == 1e6
    assert fuse(own, boast, method="hero").evidence[0, 0] > 9e5


def test_a_cap_keeps_p_and_widens_a_needle_of_a_covariance():
    needle = message(1, cars((20, 0)), alpha_pos=3000, alpha_neg=1000, var_x=1, var_y=1, cov_xy=1 - 1e-9)
    objects = fuse(message(0, cars()), needle, method="hero", distrust=True)
    assert objects.sightings(0)[["alpha_pos", "alpha_neg"]].tolist() == [(150, 50)]
    assert np.linalg.eigvalsh(objects.covariances[0])[0] == pytest.approx(0.05**2, rel=1e-3)


@pytest.mark.parametrize("frames", [1, 30])
@pytest.mark.parametrize(
    ("box", "claims"),
    [
        ((20, 0, -1, 4, 2, 1.5, 0), {"alpha_pos": 1, "alpha_neg": 1e6}),
        ((20.9, 0, -1, 4, 2, 1.5, 0), {}),
        ((22.5, 0.5, -1, 4, 2, 1.5, 0), {}),
        ((20, 0, 40, 60, 30, 20, 0), {}),
        ((20, 0, -1, 0.1, 0.1, 0.1, 0), {}),
        ((20, 0, -1, 4, 2, 1.5, 1.2), {}),
        ((25, 0, -1, 14, 2.5, 3, 0), {}),
    ],
)
def test_a_confident_ego_detection_is_neither_erased_nor_displaced(box, claims, frames):
    objects = drive(lambda frame: np.array([box]), own=cars((20, 0)), frames=frames, **ENORMOUS | claims)
    index, distance = nearest(objects, 20, 0)
    assert distance <= 0.4 + 1e-9
    assert objects.boxes[index, 2:] == pytest.approx([-1, 4, 2, 1.5, 0], rel=0.301, abs=0.151)
    assert objects.scores[index] >= 0.6 - 1e-9
    assert 0 in objects.supporters(index)


def test_a_claimed_velocity_does_not_set_a_parked_car_moving():
    objects = drive(lambda frame: cars((20, 0)), own=cars((20, 0)), frames=3, vx=90, vy=0, **ENORMOUS)
    assert np.hypot(*objects.velocities[nearest(objects, 20, 0)[0]]) <= 3 + 1e-6


def test_a_doubtful_ego_detection_is_still_corrected():
    own = message(0, cars((21, 0)), alpha_pos=3, alpha_neg=3, var_x=1, var_y=1)
    assert nearest(fuse(own, message(1, cars((20, 0))), method="hero-plus"), 20, 0)[1] < 0.2


@pytest.mark.parametrize(("liar", "frames"), [(inventing, 2), (inventing, 30), (crosswise, 10)])
def test_a_liar_is_left_out_and_the_honest_are_not(liar, frames):
    objects = drive(honest, liar, frames=frames)
    assert objects.corrections["trust"].tolist() == [1, 1, 0]
    assert len(objects) == len(honest(0))
    assert objects.scores == pytest.approx(drive(honest, frames=frames).scores, abs=0.02)


def test_two_that_agree_outweigh_one_though_the_ego_sees_nothing():
    assert drive(honest, crosswise, honest, own=cars()).corrections["trust"].tolist() == [1, 1, 0, 1]


def test_one_collaborator_cannot_discredit_another():
    assert drive(honest, crosswise, own=cars()).corrections["trust"][1] == 1


def test_trust_falls_by_degrees_and_takes_the_score_with_it():
    fuser = Fuser()
    frames = [drive(crosswise, frames=1, start=frame, fuser=fuser) for frame in range(3)]
    partly = next(objects for objects in frames if 0 < objects.corrections["trust"][1] < 1)
    assert partly.scores[nearest(partly, -150, 0)[0]] < partly.corrections["trust"][1]


def test_a_sender_that_recovers_is_believed_again():
    fuser = Fuser()
    assert drive(inventing, fuser=fuser).corrections["trust"][1] == 0
    objects = drive(honest, fuser=fuser, start=30, frames=20)
    assert objects.corrections["trust"][1] == 1
    assert nearest(objects, 150, 0)[1] < 0.1


def test_seeing_different_objects_is_no_contradiction():
    mine, theirs = np.split(scattered(1, 40), 2)
    objects = drive(lambda frame: theirs, own=mine, frames=100)
    assert objects.corrections["trust"].tolist() == [1, 1]
    assert len(objects) == 40


def test_one_lasting_dispute_costs_no_trust():
    objects = drive(lambda frame: cars((20, 0, 1.5), (60, 0)), own=cars((20, 0)), frames=60)
    assert objects.corrections["trust"][1] == 1


def test_a_liar_is_caught_at_a_low_rate_too():
    assert drive(inventing, own=cars(), period=0.5).corrections["trust"][1] == 0


def test_a_boastful_sender_that_keeps_just_missing_does_not_drag_doubtful_boxes():
    fuser, shifted = Fuser(), TRAFFIC + np.array([1.1, 1.1, 0, 0, 0, 0, 0])
    for frame in range(20):
        own = message(0, TRAFFIC, frame / 10, alpha_pos=7, alpha_neg=3)
        objects = step(fuser, own, message(1, shifted, frame / 10, **ENORMOUS))
    assert len(objects) == len(TRAFFIC)
    assert max(nearest(objects, x, y)[1] for x, y, *_ in TRAFFIC) < 0.1


def test_an_ego_that_sees_nothing_does_not_count_against_what_is_near_it():
    near, far = (drive(lambda frame, x=x: cars((x, 0)), own=cars()).scores[0] for x in (20, 60))
    assert near >= far > 0.5


def test_a_slow_sender_is_not_blamed_for_tracks_that_break():
    assert drive(inventing, own=cars(), period=0.9).corrections["trust"][1] == 1


def test_it_can_be_turned_off():
    objects = drive(inventing, fuser=Fuser(FusionSettings(distrust=False)))
    assert objects.corrections["trust"][1] == 1
    assert len(objects) > 25
