"""What a node saves: it replays to the same objects, and opens whatever happened."""

import errno
import json
import math
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from node_rig import CAR, assert_equals_offline, frame, node_thread, until
from scenes import METHODS

from hero_v2x import FusionSettings, InputError, Pose, Sender
from hero_v2x.bridges.node import recorder as recorders
from hero_v2x.bridges.node.live_fusion import LiveFusion
from hero_v2x.bridges.node.objects_json import objects_json
from hero_v2x.bridges.node.player import Player
from hero_v2x.bridges.node.recorder import Entry, Recorder
from hero_v2x.evaluation.disturbance import Disturbance, disturb
from hero_v2x.recordings import parts
from hero_v2x.recordings.replay import Pipeline, message_at
from hero_v2x.recordings.storage import read_recording
from hero_v2x.recordings.synthetic import synthetic_recording

SCENE = Pipeline().prepare(disturb(synthetic_recording(25, 4), Disturbance(sigma=0.5)))
# As text, these would sort the other way round; the ego's is among them.
STATIONS = (9, 10, 2**32 - 1, 500)


def awkward(message, random):
    """Ties, overlaps, odd classes, angles and clocks, and what the wire cannot carry."""
    proposals = np.concatenate([message.proposals, message.proposals[:3]])
    random.shuffle(proposals)
    proposals["label"] = random.choice([0, 0, 0, 1, 20, 64, 900, 4095], len(proposals))
    if random.random() < 0.3:
        proposals["alpha_pos"], proposals["alpha_neg"], proposals["score"] = 9.0, 1.0, 0.9
    proposals["length"][0] = random.choice([4.0, 5000.0])
    pose = message.pose._replace(yaw=message.pose.yaw + random.choice([0, math.tau]))
    return replace(message, pose=pose, proposals=proposals[: random.choice([0, 99, 99, 99])])


@pytest.mark.parametrize("method", METHODS)
def test_whatever_is_heard_replays_to_the_same_objects(method, tmp_path):
    random, recorder, causes = np.random.default_rng(0), Recorder(tmp_path / "saved", {}), set()
    fusion = LiveFusion(Pipeline(FusionSettings(method=method)), recorder, lambda _, cause: causes.add(cause))
    events, outputs = [], []
    for row in range(len(SCENE.frames)):
        message = message_at(SCENE, row)
        message = replace(message, station=STATIONS[message.station], time=message.time + 1.8e9)
        if message.station == STATIONS[-1]:
            events.append((message.time, awkward(message, random)))
            continue
        for _ in range(random.integers(3)):
            error = random.choice([0, 0, 0, 0, 0.001, 0.7, -2, 5e10])
            sent = awkward(replace(message, time=message.time + error), random)
            events.append((message.time + random.exponential(0.15), sent))
    for _ in range(2):
        for _, message in sorted(events, key=lambda event: event[0]):
            if message.station == STATIONS[-1]:
                outputs.append(json.loads(objects_json(fusion.fuse(message))))
                recorder.flush()
            else:
                fusion.hear(message)
        fusion.restart()
    recorder.close()
    assert causes >= {"duplicate", "overtaken", "too early"}
    assert len(read_recording(tmp_path / "saved").frames) == recorder.saved == 2 * len(events)
    assert_equals_offline(outputs, tmp_path / "saved", STATIONS[-1], "--method", method)


def entry(number):
    message = Sender(1).message(number / 10, Pose(), [[10, 0, 0, *CAR], [20, 0, 0, *CAR]], [0.9, 0.8])
    return Entry("0", number, "ego", "ego", number / 10, message)


def save(recorder, *numbers):
    for number in numbers:
        recorder.add(entry(number))
        until(lambda: not recorder.waiting, recorder.flush, 0.001)


def test_it_opens_after_every_step_of_writing_and_merging(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "MERGE_BATCHES", 3)
    recorder, copies = Recorder(tmp_path / "saved", {}), []
    for name, original in {"replace": Path.replace, "unlink": Path.unlink}.items():

        def copy_first(*arguments, step=original, **options):
            copies.append(shutil.copytree(recorder.path, tmp_path / str(len(copies))))
            return step(*arguments, **options)

        monkeypatch.setattr(Path, name, copy_first)
    save(recorder, *range(6))
    recorder.close()
    counts = []
    for copy in copies:
        recording = read_recording(copy)
        counts.append(len(recording.frames))
        assert recording.offsets.tolist() == list(range(0, 2 * counts[-1] + 1, 2))
    assert counts == sorted(counts)
    assert set(counts) == set(range(7))
    assert len(list(recorder.path.glob("*/*"))) == 6


def test_a_part_that_was_not_copied_is_missed(tmp_path):
    recorder = Recorder(tmp_path / "saved", {})
    save(recorder, 0, 1)
    copy = shutil.copytree(recorder.path, tmp_path / "copy")
    recorder.close()
    max((copy / "detections").iterdir()).unlink()
    with pytest.raises(InputError, match="batches-000000002-000000002"):
        read_recording(copy)


def test_an_earlier_recording_is_never_replaced(tmp_path):
    Recorder(tmp_path, {}).close()
    for path in (tmp_path, next(tmp_path.glob("frames/*"))):
        with pytest.raises(InputError, match="never replaced"):
            Recorder(path, {})


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_is_reported_while_fusion_goes_on_and_saving_resumes(tmp_path, monkeypatch):
    with node_thread(save=tmp_path / "saved") as agent:
        with monkeypatch.context() as patch:
            patch.setattr(parts, "write_table", full_disk)
            until(agent.problems, lambda: agent.fuse(frame(len(agent.objects) / 10, (20, 0))), 0.05)
        assert "No space left on device" in agent.problems()["not saving"]
        agent.fuse(frame(len(agent.objects) / 10, (20, 0)))
    assert_equals_offline(agent.objects, tmp_path / "saved", 1)


def test_a_stalled_disk_holds_up_nothing_and_takes_bounded_memory(tmp_path, monkeypatch):
    recorder, released, write = Recorder(tmp_path, {}), threading.Event(), parts.write_table
    monkeypatch.setattr(recorders, "MAX_BACKLOG", 60)
    monkeypatch.setattr(parts, "write_table", lambda *arguments: released.wait(60) and write(*arguments))
    for number in range(20):
        recorder.add(entry(number))
        recorder.flush()
    assert (recorder.saved, recorder.waiting, recorder.lost) == (0, 5, 15)
    released.set()
    recorder.close()
    assert len(read_recording(tmp_path).frames) == recorder.saved == 5


def test_what_a_full_disk_has_not_taken_by_the_end_is_lost(tmp_path, monkeypatch):
    recorder = Recorder(tmp_path, {})
    save(recorder, 0)
    monkeypatch.setattr(parts, "write_table", full_disk)
    recorder.add(entry(1))
    recorder.close()
    assert (recorder.saved, recorder.lost, len(read_recording(tmp_path).frames)) == (1, 1, 1)


def test_players_that_start_at_different_moments_agree_on_the_scene():
    player = Player(disturb(SCENE, Disturbance(delay=0.3)), "car-1")
    early, late = (list(player.schedule(now)) for now in (1000.0, 1001.25))
    assert len(early) == len(late) == 25
    assert [due - message.time for due, message in late] == pytest.approx([0.3] * 25)
    assert [(due, m.pose) for due, m in early[10:]] == [(due, m.pose) for due, m in late[:15]]
    assert (late[15][1].time, late[15][1].pose) == (early[0][1].time + 5, early[0][1].pose)
    assert [m.time for _, m in player.schedule(52.55, start=50.0)] == pytest.approx([52.3, 52.4])
    with pytest.raises(InputError, match="nothing is left to play"):
        next(player.play(start=5.0))
    with pytest.raises(InputError, match="choose --agent from 'car-1'"):
        Player(SCENE, "bus")
    with pytest.raises(InputError, match="choose --sequence from 'simulated'"):
        Player(SCENE, "ego", "0007")
