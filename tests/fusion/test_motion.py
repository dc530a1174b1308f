"""Tracks, the geometry that they refine, and the confidence that they support."""

import gc
import math
import tracemalloc

import numpy as np
import pytest
from scenes import cars, message, nearest, scattered, seen, step

from hero_v2x import Fuser, FusionSettings, Pose, encode
from hero_v2x.fusion.kalman import update

NOTHING = cars()


def car_at(time, speed=10):
    return cars((20 + speed * time, 5))


def test_the_kalman_update_against_the_textbook():
    random = np.random.default_rng(0)
    root, h, noise, miss = (
        random.normal(size=(4, 4)),
        random.normal(size=(2, 4)),
        np.array([[2, 0.5], [0.5, 1]]),
        (1.0, -2.0),
    )
    state, cov = np.zeros(4), root @ root.T
    gain = cov @ h.T @ np.linalg.inv(h @ cov @ h.T + noise)
    expected = cov - gain @ h @ cov
    update(state, cov, tuple(h[0]), tuple(h[1]), *miss, 2.0, 1.0, 0.5)
    np.testing.assert_allclose(state, gain @ miss)
    np.testing.assert_allclose(cov, expected)


@pytest.mark.parametrize("speed", [0, 10, -15, 40])
def test_a_late_box_is_moved_to_the_present(speed):
    fuser = Fuser()
    for frame in range(15):
        time = frame / 10
        objects = step(fuser, message(0, NOTHING, time), message(1, car_at(time - 0.4, speed), time - 0.4))
    assert len(objects) == 1
    np.testing.assert_allclose(objects.boxes[0, :2], car_at(time, speed)[0, :2], atol=0.05)
    np.testing.assert_allclose(objects.velocities[0], (speed, 0), atol=0.1)
    assert objects.ages[0] == pytest.approx(0.4)


def test_a_reported_velocity_is_used_from_the_first_message():
    objects = step(Fuser(), message(0, NOTHING, 0.3), message(1, car_at(0), 0, vx=10, vy=0))
    assert objects.boxes[0, 0] == pytest.approx(23, abs=0.02)


def test_zeros_in_place_of_a_velocity_are_not_believed():
    fuser = Fuser()
    for frame in range(10):
        objects = step(
            fuser,
            message(0, NOTHING, frame / 10),
            encode(message(1, car_at(frame / 10, 20), frame / 10, vx=0, vy=0)),
        )
    assert objects.track_ids.tolist() == [0]
    assert objects.velocities[0, 0] == pytest.approx(20, abs=0.2)


def test_without_tracking_a_late_box_stays_where_it_was():
    fuser = Fuser(FusionSettings(tracking=False))
    objects = step(fuser, message(0, NOTHING, 0.3), message(1, car_at(0), 0, vx=10, vy=0))
    assert (objects.boxes[0, 0], objects.track_ids[0]) == (20, -1)


def test_irregular_rates_loss_and_reordering():
    random, fuser, ids = np.random.default_rng(0), Fuser(), set()
    sent = np.cumsum(random.uniform(0.03, 0.2, 60))
    arrivals = np.where(random.random(60) < 0.3, np.inf, sent + random.uniform(0.05, 0.3, 60))
    for time in np.arange(1, 60) / 10:
        due = [sent[i] for i in arrivals.argsort() if time - 0.1 < arrivals[i] <= time]
        objects = step(fuser, message(0, NOTHING, time), *(message(1, car_at(t), t) for t in due))
        if time > 1.5:
            assert nearest(objects, *car_at(time)[0, :2])[1] < 0.1
            ids |= set(objects.track_ids)
    assert len(ids) == 1


def test_a_reused_message_counts_once_and_grows_vaguer():
    fuser, variances, scores = Fuser(), [], []
    for frame in range(18):
        time = frame / 10
        objects = step(fuser, message(0, NOTHING, time), message(1, car_at(min(time, 0.9)), min(time, 0.9)))
        variances.append(objects.covariances[0, 0, 0])
        scores.append(objects.scores[0])
    assert objects.sightings(0)["hits"].tolist() == [10]
    assert (np.diff(variances[9:]) > 0).all()
    assert (np.diff(scores[9:]) <= 0).all()


def test_velocity_is_over_the_ground_along_the_axes_of_a_turning_ego():
    fuser = Fuser()
    for frame in range(20):
        time = frame / 10
        pose = Pose(20 * math.sin(0.5 * time), 20 - 20 * math.cos(0.5 * time), yaw=0.5 * time)
        objects = fuser.fuse(seen(0, np.vstack((car_at(time), cars((0, -20)))), time, pose))
    moving, parked = objects.velocities[np.argsort(-np.hypot(*objects.velocities.T))]
    np.testing.assert_allclose(moving, (10 * math.cos(pose.yaw), -10 * math.sin(pose.yaw)), atol=0.1)
    np.testing.assert_allclose(parked, 0, atol=0.1)


def test_the_egos_own_pose_jitter_does_not_shake_its_boxes():
    random, fuser, world, errors = np.random.default_rng(0), Fuser(), scattered(0, 10), []
    for frame in range(50):
        own = seen(0, world, frame / 10, Pose(frame / 2, 3), random.normal(0, 0.6, 3), 0.6)
        objects = fuser.fuse(own)
        errors.append(np.mean([nearest(objects, p.x, p.y)[1] for p in own.proposals]))
    assert np.mean(errors[10:]) < 0.05
    assert objects.track_ids.max() < 14


def test_an_id_stays_with_an_object_from_one_agent_to_another():
    fuser, ids = Fuser(), set()
    for frame in range(60):
        time = frame / 10
        own, other = (car_at(time) if sees else NOTHING for sees in (frame >= 20, frame < 30))
        objects = step(fuser, message(0, own, time), message(1, np.vstack((other, cars((-30, 0)))), time))
        ids.add(
            (
                objects.track_ids[nearest(objects, 20 + frame, 5)[0]],
                objects.track_ids[nearest(objects, -30, 0)[0]],
            )
        )
    ((moving, parked),) = ids
    assert moving != parked


def test_size_and_heading_settle_along_a_track_despite_reversals():
    random, fuser = np.random.default_rng(0), Fuser()
    for frame in range(60):
        box = car_at(0) + random.normal(0, (0, 0, 0, 0.5, 0.2, 0.1, 0.03))
        box[0, 6] += math.pi * (frame % 4 == 0)
        objects = fuser.fuse(message(0, box, frame / 10))
    np.testing.assert_allclose(objects.boxes[0, 3:], (4, 2, 1.5, 0), atol=0.2)


def test_a_heading_lines_up_with_parallel_neighbours_but_not_with_crossing_or_distant_ones():
    boxes = cars((10, 4, 0.12), (18, 4, 0), (26, 4, math.pi), (20, -8, 1.0), (200, 4, 0.12))
    objects = Fuser().fuse(message(0, boxes))
    tilted, crossing, distant = (objects.boxes[nearest(objects, *boxes[i, :2])[0], 6] for i in (0, 3, 4))
    assert 0 < tilted < 0.11
    assert (crossing, distant) == pytest.approx((1.0, 0.12))


def test_the_ego_keeps_the_centre_when_a_surer_collaborator_has_a_vague_pose():
    other = seen(1, cars((20.8, 5)), pose=Pose(40, 0), std=1, alpha_pos=100, var_x=0.01, var_y=0.01)
    objects = step(Fuser(), message(0, car_at(0)), other)
    assert objects.supporters(0).tolist() == [0, 1]
    assert objects.boxes[0, 0] == pytest.approx(20, abs=0.05)


def confidence(frames, agents, alpha_pos=4):
    fuser = Fuser()
    for frame in range(frames):
        messages = [
            seen(
                a,
                car_at(0) if a < agents else NOTHING,
                frame / 10,
                Pose(40 * a),
                alpha_pos=alpha_pos,
                alpha_neg=4,
            )
            for a in range(2)
        ]
        objects = step(fuser, *messages)
    return objects.scores[0]


def test_persistence_corroboration_and_evidence_each_raise_confidence():
    assert confidence(1, 1) < confidence(10, 1) < confidence(10, 2) < confidence(10, 2, alpha_pos=30)


def test_a_track_bridges_a_missed_frame_and_lets_go_of_a_vanished_object():
    fuser, scores = Fuser(), []
    for frame in range(50):
        objects = fuser.fuse(message(0, car_at(frame / 10, 3) if frame < 30 else NOTHING, frame / 10))
        scores.append(objects.scores.sum())
    assert scores[29] > scores[30] > 0.4
    assert scores[38] < scores[30] / 2
    assert scores[40:] == [0] * 10


def test_a_ghost_of_one_frame_is_gone_within_three():
    fuser = Fuser()
    counts = [
        len(fuser.fuse(message(0, car_at(0) if frame == 0 else NOTHING, frame / 10))) for frame in range(4)
    ]
    assert (counts[0], counts[3]) == (1, 0)


def test_memory_stays_flat_as_agents_come_and_go():
    fuser, world = Fuser(), scattered(0, 3)

    def drive(frames):
        for frame in frames:
            others = (encode(message(1 + frame // 5 + k, world, frame / 10, std=0.5)) for k in range(2))
            step(fuser, message(0, world, frame / 10), *others)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    drive(range(50))
    tracemalloc.start()
    try:
        early, late = drive(range(50, 550)), drive(range(550, 2050))
    finally:
        tracemalloc.stop()
    assert late - early < 5000
