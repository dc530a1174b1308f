import math

import numpy as np
import pytest

from hero_v2x.arrays import BOX_FIELDS
from hero_v2x.evaluation.disturbance import CONDITIONS, Disturbance, disturb
from hero_v2x.recordings.schema import recording_from_columns
from hero_v2x.recordings.storage import read_recording, write_recording

COUNT = 20_000
QUIET = recording_from_columns(
    {
        "sequence": ["s"] * 2 * COUNT,
        "agent": ["ego"] * COUNT + ["other"] * COUNT,
        "frame": np.tile(np.arange(COUNT), 2),
        "time": np.tile(np.arange(COUNT), 2) * 1.0,
        **dict.fromkeys(("x", "y", "yaw", "xy_std", "yaw_std"), np.zeros(2 * COUNT)),
    },
    {"sequence": ["s"] * COUNT, "agent": ["other"] * COUNT, "frame": np.arange(COUNT)}
    | dict.fromkeys((*BOX_FIELDS, "score"), np.ones(COUNT))
    | {"x": np.arange(COUNT) * 1.0},
)


@pytest.mark.parametrize(("noise", "memory"), [("drift", math.exp(-0.1)), ("white", 0)])
def test_pose_error_has_its_size_and_memory_for_every_agent(noise, memory):
    frames = disturb(QUIET, Disturbance(sigma=0.6, noise=noise)).frames
    errors = np.array([frames["x"], frames["y"], np.degrees(frames["yaw"])]).reshape(6, COUNT)
    np.testing.assert_allclose(errors.std(axis=1), 0.6, rtol=0.06)
    np.testing.assert_allclose([np.corrcoef(e[1:], e[:-1])[0, 1] for e in errors], memory, atol=0.025)
    np.testing.assert_allclose(np.corrcoef(errors), np.eye(6), atol=0.08)
    assert frames[["xy_std", "yaw_std"]][0].item() == pytest.approx((0.6, math.radians(0.6)))


def test_delay_and_loss_spare_the_ego_and_boxes_stay_with_their_messages():
    severe = disturb(QUIET, CONDITIONS["severe"])
    own, other = severe.frames[:COUNT], severe.frames[COUNT:]
    assert (own["arrival"] == own["time"]).all()
    assert (other["arrival"] == other["time"] + 0.5).all()
    assert len(other) / COUNT == pytest.approx(0.7, abs=0.01)
    assert (severe.detections["x"] == other["frame"]).all()
    assert np.isnan(severe.frames["xy_std"]).all()


def test_a_false_declaration_and_a_wrong_clock():
    frames = disturb(QUIET, Disturbance(sigma=2, accuracy="unchanged", clock_error=0.3)).frames
    assert not frames["xy_std"].any()
    np.testing.assert_allclose((frames["time"] - frames["arrival"])[[0, -1]], (0, 0.3))


def test_added_error_is_declared_even_where_nothing_was():
    silent = disturb(QUIET, Disturbance(accuracy="absent"))
    assert np.isnan(disturb(silent, CONDITIONS["delay"]).frames["xy_std"]).all()
    assert (disturb(silent, CONDITIONS["drift"]).frames["xy_std"] == 0.6).all()


def test_seeds_repeat_and_differ():
    a, b, c = (disturb(QUIET, CONDITIONS["drift"], seed).frames["x"] for seed in (1, 1, 2))
    assert (a == b).all()
    assert (a != c).all()


def test_true_poses_survive_two_disturbances_and_a_file(tmp_path):
    write_recording(disturb(disturb(QUIET, CONDITIONS["drift"]), Disturbance(sigma=0.8), 1), tmp_path)
    twice = read_recording(tmp_path)
    assert not twice.true_poses().any()
    assert twice.frames["x"].all()
    assert twice.frames["xy_std"][0] == pytest.approx(1)


def test_a_second_disturbance_with_the_same_seed_adds_only_as_much_as_is_declared():
    noise = Disturbance(sigma=1, noise="white")
    frames = disturb(disturb(QUIET, noise), noise).frames
    assert (frames["x"].std(), frames["xy_std"][0]) == pytest.approx((math.sqrt(2),) * 2, rel=0.02)
