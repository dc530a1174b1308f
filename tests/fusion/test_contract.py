"""What every method promises."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import METHODS, cars, crowd, fuse, message, step

from hero_v2x import Fuser, FusionSettings, InputError, MessageError, Pose, Sender, encode
from hero_v2x.arrays import as_matrix
from hero_v2x.fusion.objects import OBJECT_FLOATS
from hero_v2x.geometry.overlap import iou_matrix

COLLABORATIVE = METHODS[1:]


def drive(method, change=lambda messages: messages, seed=0):
    """The last of six frames of a standing crowd, whose messages are changed on the way."""
    fuser = Fuser(FusionSettings(method=method))
    for frame in range(6):
        objects = step(fuser, *change(crowd(seed, time=1 + frame / 10)))
    assert len(objects) > 10
    return objects


def assert_same(a, b, tolerance=0.0):
    floats = len(OBJECT_FLOATS)
    np.testing.assert_allclose(
        as_matrix(a.records)[:, :floats], as_matrix(b.records)[:, :floats], atol=tolerance, rtol=tolerance
    )
    assert a.sources.tolist() == b.sources.tolist()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_moving_the_world_to_utm_and_unix_time_changes_nothing(method, seed):
    world = Pose(500_000, 5_400_000, 300, yaw=2.1 + seed).matrix()

    def moved(messages):
        return [
            replace(m, pose=Pose.from_matrix(world @ m.pose.matrix()), time=m.time + 1.7e9) for m in messages
        ]

    assert_same(drive(method, seed=seed), drive(method, moved, seed), 1e-4)


@pytest.mark.parametrize("method", METHODS)
@given(order=st.permutations([1, 2, 3, 1, 3]))
@settings(max_examples=10)
def test_the_order_of_messages_and_duplicates_change_nothing(method, order):
    assert_same(drive(method), drive(method, lambda messages: [messages[i] for i in (0, *order)]))


@pytest.mark.parametrize("method", COLLABORATIVE)
def test_ties_do_not_depend_on_arrival(method):
    own, a, b = message(9, cars()), message(1, cars((10, 0))), message(2, cars((10.2, 0)))
    assert_same(fuse(own, a, b, method=method), fuse(own, b, a, method=method))


@pytest.mark.parametrize("method", METHODS)
def test_fusing_a_frame_again_changes_nothing(method):
    fuser, messages = Fuser(FusionSettings(method=method)), crowd(0)
    first, second = step(fuser, *messages), step(fuser, *messages)
    assert_same(first, second, 1e-9)
    assert first.track_ids.tolist() == second.track_ids.tolist()
    assert fuser.rejected == {"duplicate": 3}


@pytest.mark.parametrize("method", METHODS)
def test_one_box_an_object(method):
    objects = drive(method)
    overlaps = iou_matrix(objects.boxes.copy(), objects.boxes.copy()) * (
        objects.labels[:, None] == objects.labels
    )
    assert np.triu(overlaps, 1).max() <= 0.15
    assert (np.diff(objects.scores) <= 0).all()


@pytest.mark.parametrize("method", METHODS)
def test_empty_agents_and_frames_are_normal(method):
    fuser = Fuser(FusionSettings(method=method))
    assert step(fuser, message(0, cars(), 0.0)).boxes.shape == (0, 7)
    assert step(fuser, message(0, cars(), 0.1, std=1), message(1, cars(), 0.1, std=1)).covariances.shape == (
        0,
        2,
        2,
    )
    assert len(step(fuser, message(0, cars((9, 0)), 0.2), message(1, cars(), 0.2))) == 1


@pytest.mark.parametrize("method", COLLABORATIVE)
def test_a_bus_seen_twice_comes_out_once_and_a_car_uphill_is_kept(method):
    own, other = cars((20, 0), (60, 10)), cars((24, 0))
    own[0, 3] = other[0, 3] = 12
    own[1, 2] = 8
    objects = fuse(message(0, own), message(1, other), method=method)
    np.testing.assert_allclose(sorted(objects.records[["length", "z"]].tolist()), [(4, 8), (12, -1)])


@pytest.mark.parametrize("method", COLLABORATIVE)
def test_box_1001_is_kept(method):
    boxes = cars(*[(10 + 10 * (i % 40), 10 * (i // 40)) for i in range(1200)])
    assert len(fuse(message(0, cars()), encode(message(1, boxes)), method=method)) == 1200


@pytest.mark.parametrize("method", ["hero", "hero-plus"])
def test_classes_stay_apart_and_unknown_joins_either(method):
    own = message(0, cars((10, 0)), alpha_pos=30, var_x=0.01, var_y=0.01)
    objects = fuse(own, *(message(label, cars((10, 0)), label=label) for label in (1, 8)), method=method)
    assert {label: objects.supporters(i).tolist() for i, label in enumerate(objects.labels)} == {
        1: [0, 1],
        8: [8],
    }


@pytest.mark.parametrize("method", COLLABORATIVE)
def test_a_sighting_of_the_ego_is_marked_but_not_moved(method):
    other = message(1, cars((0.6, 0.2), (5.5, 0)), alpha_pos=[20, 9])
    objects = fuse(message(0, cars()), other, method=method)
    assert dict(zip(objects.boxes[:, 0].round(6), objects.is_ego, strict=True)) == {0.6: True, 5.5: False}
    assert not fuse(message(0, cars()), other, method=method, mark_ego=False).is_ego.any()


@pytest.mark.parametrize("method", COLLABORATIVE)
@pytest.mark.parametrize("std", [math.nan, 5])
def test_what_only_a_collaborator_sees_is_kept_though_its_pose_cannot_be_checked(method, std):
    fuser = Fuser(FusionSettings(method=method))
    for frame in range(30):
        objects = step(
            fuser, message(0, cars(), frame / 10, std=std), message(1, cars((40, 3)), frame / 10, std=std)
        )
        assert objects.boxes[:, 0] == pytest.approx([40])


@pytest.mark.parametrize("method", COLLABORATIVE)
def test_people_a_step_apart_stay_two_and_neither_is_the_ego(method):
    fuser = Fuser(FusionSettings(method=method))
    for frame in range(20):
        people = [
            Sender(k).message(
                frame / 10, Pose(), [[0.3, 0.9 * k, -1, 0.6, 0.6, 1.7, 0]], 0.7, xy_std=0, yaw_std=0
            )
            for k in range(2)
        ]
        objects = step(fuser, *people)
        assert sorted(objects.boxes[:, 1]) == pytest.approx([0, 0.9])
    assert not objects.is_ego.any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pose", [Pose(5, 6, 7, 0.2, 0.6, 2), Pose(roll=math.pi, yaw=1)])
def test_a_tilted_ego_gets_its_own_box_back(method, pose):
    box = cars((20, 3, 0.5))
    np.testing.assert_allclose(fuse(message(0, box, pose=pose), method=method).boxes, box, atol=1e-9)


BAD = [
    message(1, cars((math.nan, 0))),
    message(1, cars((10, 0)), score=math.nan),
    message(1, cars((10, 0)), alpha_pos=0.5),
    message(1, cars((10, 0)) * (1, 1, 1, 0, 1, 1, 1)),
    message(1, cars((10, 0)), pose=Pose(yaw=math.nan)),
    message(1, cars((10, 0)), pose=(0, 0)),
    message(1, cars((10, 0)), time=math.inf),
    message(1, cars((10, 0)), time=None),
    message(-1, cars((10, 0))),
    message("car", cars((10, 0))),
    replace(message(1, cars()), proposals=np.zeros((1, 7))),
]


@pytest.mark.parametrize(
    "bad",
    [*BAD, b"", b"garbage", encode(message(1, cars((10, 0))))[:-1], "text", None],
    ids=lambda bad: type(bad).__name__,
)
def test_a_bad_collaborator_is_counted_and_the_rest_still_fuse(bad):
    fuser = Fuser()
    assert not fuser.receive(bad)
    assert step(fuser, message(0, cars((20, 0))), message(2, cars((20, 0)))).supporters(0).tolist() == [0, 2]
    assert fuser.rejected == {"invalid": 1}
    assert isinstance(fuser.last_error, MessageError)


@pytest.mark.parametrize("bad", [*BAD, b"bytes"])
def test_a_bad_ego_raises_and_loses_nothing(bad):
    fuser = Fuser()
    fuser.receive(message(2, cars((20, 0))))
    with pytest.raises(MessageError):
        fuser.fuse(bad)
    assert len(fuser.fuse(message(0, cars()))) == 1


def test_time_cannot_run_backward():
    fuser = Fuser()
    fuser.fuse(message(0, cars(), 5))
    with pytest.raises(MessageError, match="new Fuser"):
        fuser.fuse(message(0, cars(), 0))


@pytest.mark.parametrize(
    ("time", "used", "rejected"),
    [
        (9.01, True, {}),
        (9, False, {}),
        (10.4, True, {}),
        (10.6, False, {"too early": 1}),
        (8.4, False, {"too old": 1}),
    ],
)
def test_which_ages_count(time, used, rejected):
    fuser = Fuser(FusionSettings(method="hero"))
    objects = step(fuser, message(0, cars(), 10), message(1, cars((20, 0)), time))
    assert objects.ages.tolist() == pytest.approx([10 - time] * used)
    assert fuser.rejected == rejected


def test_only_the_newest_message_counts_and_an_echo_never():
    fuser, own = Fuser(FusionSettings(method="hero")), message(0, cars(), 1.0)
    step(
        fuser,
        own,
        message(1, cars((20, 0)), 0.9),
        message(1, cars((30, 0)), 0.8),
        message(0, cars((9, 9)), 0.9),
    )
    assert step(fuser, replace(own, time=1.1), message(1, cars((40, 0)), 0.85)).boxes[:, 0].tolist() == [20]
    assert fuser.rejected == {"own station": 1, "overtaken": 1}


def test_a_caller_may_reuse_its_array():
    fuser, other = Fuser(), message(1, cars((20, 0)))
    fuser.receive(other)
    other.proposals["x"] = math.nan
    assert fuser.fuse(message(0, cars())).boxes[0, 0] == pytest.approx(20)


def extremes(*values):
    return st.sampled_from(values)


EXTREME = st.fixed_dictionaries(
    {
        "time": extremes(0.0, 1e-12, -0.9, 0.45),
        "pose": st.builds(
            Pose,
            extremes(0, 1e8),
            extremes(0, -1e8),
            extremes(0, 1e8),
            extremes(0, 3),
            extremes(0, math.pi / 2),
            extremes(0, 12),
        ),
        "std": extremes(0, 1e-20, 0.5, 360, math.nan),
        "alpha_pos": extremes(1, 1e30),
        "alpha_neg": extremes(1, 1e30),
        "nu": extremes(1e-30, 1e30),
        "var_x": extremes(1e-30, 0.1, 1e30),
        "var_y": extremes(1e-30, 0.1, 1e30),
        "vx": extremes(0, 1e4),
        "vy": extremes(0, -1e4),
    }
)


@pytest.mark.parametrize(
    "options",
    [{"method": "hero"}, {"method": "hero", "geometry": "product-of-experts"}, {}, {"tracking": False}],
    ids=str,
)
@given(claims=st.lists(EXTREME, min_size=1, max_size=5), size=extremes(1e-6, 4, 1e4))
def test_extreme_but_valid_claims_never_poison_the_output(options, claims, size):
    fuser, boxes = Fuser(FusionSettings(**options)), cars((20, 0), (0, 0), (30, 9, 1))
    boxes[:, 3:5] = size
    for frame, claim in enumerate(claims):
        other = message(1, boxes, **claim | {"time": claim["time"] + frame // 2 / 10})
        objects = step(fuser, message(0, cars((20, 0), (30, 9, 1), (-60, -60)), frame / 10, std=0.5), other)
        assert np.isfinite(as_matrix(objects.records)[:, :13]).all()
        assert ((objects.scores >= 0) & (objects.scores <= 1)).all()
    assert "invalid" not in fuser.rejected


def leftmost(sightings, offsets, objects):
    objects["y"] = np.maximum.reduceat(sightings["y"], offsets[:-1])


def broken(sightings, offsets, objects):
    objects["score"] = np.nan


def test_a_rule_of_ones_own_in_plain_numpy():
    own, other = message(0, cars((10, 0))), message(1, cars((10, 0.5)))
    assert fuse(own, other, geometry=f"{__name__}:leftmost", alignment="none").boxes[0, 1] == 0.5
    assert len(fuse(message(0, cars()), geometry=f"{__name__}:leftmost")) == 0
    with pytest.raises(InputError, match="not finite"):
        fuse(own, semantics=f"{__name__}:broken")
    with pytest.raises(InputError, match="cannot import the rule 'no_such:rule'"):
        fuse(own, semantics="no_such:rule")
