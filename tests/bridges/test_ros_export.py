"""Our bags, as another library reads them, and back through the importer."""

import json
import math
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from hero_v2x.arrays import boxes_of
from hero_v2x.bridges.ros.exporter import export_bag
from hero_v2x.bridges.ros.importer import import_bags
from hero_v2x.bridges.ros.settings import BagSettings
from hero_v2x.cli.app import main
from hero_v2x.errors import InputError
from hero_v2x.evaluation.scoring import Scorer
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.schema import recording_from_columns
from hero_v2x.recordings.storage import read_recording, write_recording
from hero_v2x.recordings.synthetic import synthetic_recording


@pytest.fixture(scope="module")
def recording():
    made = synthetic_recording(frames=6)
    made.detections["label"] = np.where(made.detections["length"] > 4.6, 3, 0)
    made.frames["arrival"] += 0.03 * (made.frames["agent"] != made.agents.index("ego"))
    return replace(made, labels={0: "", 3: "Truck"})


def fused(recording):
    return list(Pipeline().replay(Pipeline().prepare(recording)))


def messages(path):
    topics, times = defaultdict(list), []
    with path.open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        for _, channel, message, decoded in reader.iter_decoded_messages(log_time_order=False):
            topics[channel.topic].append(decoded)
            times.append(message.log_time)
    assert times == sorted(times)
    return topics


def box(pose, size):
    place, turn = pose.position, pose.orientation
    return place.x, place.y, place.z, size.x, size.y, size.z, 2 * math.atan2(turn.z, turn.w)


def seconds(header):
    return header.stamp.sec + header.stamp.nanosec / 1e9


def test_another_library_reads_objects_transforms_and_markers(recording, tmp_path):
    summary = export_bag(recording, tmp_path / "fused.mcap")
    topics, outputs = messages(tmp_path / "fused.mcap"), fused(recording)
    assert sorted(topics) == ["/hero/markers", "/hero/objects", "/tf"]
    assert any(objects.is_ego.any() for objects in outputs)
    assert summary["objects"] == sum((~objects.is_ego).sum() for objects in outputs)
    poses = {(t.child_frame_id, seconds(t.header)): t for m in topics["/tf"] for t in m.transforms}
    assert len(poses) == len(recording.frames)

    rows = recording.frames[recording.ego_rows("ego")]
    for row, objects, array, drawn in zip(
        rows, outputs, topics["/hero/objects"], topics["/hero/markers"], strict=True
    ):
        assert seconds(array.header) == pytest.approx(row["time"] + 1)
        pose = poses[array.header.frame_id, seconds(array.header)]
        assert (pose.header.frame_id, pose.transform.translation.x) == ("map", row["x"])
        expected = objects.records[~objects.is_ego]
        np.testing.assert_allclose(
            [box(d.bbox.center, d.bbox.size) for d in array.detections], boxes_of(expected)
        )
        for detection, record in zip(array.detections, expected, strict=True):
            (result,) = detection.results
            assert (result.hypothesis.score, detection.id) == (record["score"], str(record["track"]))
            assert result.hypothesis.class_id == {0: "unknown", 3: "Truck"}[record["label"]]
            assert [result.pose.covariance[i] for i in (0, 1, 6, 7)] == [
                record[name] for name in ("var_x", "cov_xy", "cov_xy", "var_y")
            ]

        clear, *markers = drawn.markers
        assert (clear.action, clear.ns) == (3, "")
        assert len({(marker.ns, marker.id) for marker in drawn.markers}) == len(drawn.markers)
        assert all(m.color.a > 0 and m.scale.z > 0 and m.header.frame_id == "ego/base_link" for m in markers)
        texts = [marker.text.split()[-1] for marker in markers if marker.type == 9]
        assert texts == [f"{score:.2f}" for score in expected["score"]]
        cubes = [marker for marker in markers if marker.type == 1]
        np.testing.assert_allclose([box(cube.pose, cube.scale) for cube in cubes], objects.boxes)
        for i, cube in enumerate(cubes):
            seen_by = {station == row["agent"] for station in objects.supporters(i)}
            kind = "both" if len(seen_by) == 2 else "ego" if True in seen_by else "others"
            assert cube.ns == ("ego_vehicle" if objects.is_ego[i] else f"seen_by_{kind}")


def test_autowares_twist_is_along_the_object(recording, tmp_path):
    export_bag(recording, tmp_path / "fused.mcap", message_type="autoware", markers=False)
    topics, objects = messages(tmp_path / "fused.mcap"), fused(recording)[-1]
    assert sorted(topics) == ["/hero/objects", "/tf"]
    records = objects.records[~objects.is_ego]
    assert np.isfinite(records["vx"]).any()
    for item, record in zip(topics["/hero/objects"][-1].objects, records, strict=True):
        twist, cos, sin = (
            item.kinematics.twist_with_covariance.twist.linear,
            math.cos(record["yaw"]),
            math.sin(record["yaw"]),
        )
        assert item.kinematics.has_twist == np.isfinite(record["vx"])
        velocity = np.nan_to_num((record["vx"], record["vy"]))
        assert (cos * twist.x - sin * twist.y, sin * twist.x + cos * twist.y) == pytest.approx(velocity)
        assert item.classification[0].label == {0: 0, 3: 2}[record["label"]]
        assert item.existence_probability == pytest.approx(record["score"])


@pytest.mark.parametrize(
    ("name", "options"),
    [("bag", {}), ("a #1?/bag", {"storage": "sqlite3"}), ("bag.db3", {"message_type": "autoware"})],
)
def test_round_trips_keep_the_figures(recording, tmp_path, name, options):
    export_bag(recording, tmp_path / name, inputs=True, **options)
    assert [path.name for path in (tmp_path / name).parent.iterdir()] == [(tmp_path / name).name]
    back, report = import_bags([tmp_path / name])
    assert not report.left_out and not report.notes
    np.testing.assert_allclose(back.frames["arrival"], recording.frames["arrival"] + 1)
    for again, first in zip(fused(back), fused(recording), strict=True):
        np.testing.assert_allclose(again.boxes[:, :6], first.boxes[:, :6], atol=1e-2)
        np.testing.assert_allclose(again.scores, first.scores, atol=1e-3)

    objects, _ = import_bags([tmp_path / name], BagSettings(topic=("/hero/objects",)))
    expected = np.concatenate([np.sort(o.records[~o.is_ego], order="x") for o in fused(recording)])
    for field in ("x", "y", "z", "length", "score", "var_x", "cov_xy", "label"):
        np.testing.assert_allclose(objects.detections[field], expected[field], atol=1e-6)


@pytest.mark.parametrize("name", ["v2v4real-test", "opv2v-mixed-test"])
def test_real_detections_score_the_same_after_a_round_trip(data_dir, tmp_path, name):
    whole = read_recording(data_dir / "recordings" / name)
    first = whole.keep_frames(whole.frames["sequence"] == 0)
    export_bag(first, tmp_path / "bag", inputs=True, markers=False)
    back, _ = import_bags([tmp_path / "bag"])
    before, after = (Scorer(first).summary(FusedTable.collect(fused(r)).detections()) for r in (first, back))
    assert before["ap50"] > 0.5
    assert [after[key] for key in ("ap50", "ap70")] == pytest.approx(
        [before["ap50"], before["ap70"]], abs=1e-3
    )


def silent(agents, sequences=("a",), time=0.0):
    rows = [(sequence, agent) for sequence in sequences for agent in agents]
    frames = dict(zip(("sequence", "agent"), map(list, zip(*rows, strict=True)), strict=True))
    values = {"frame": 0, "time": time, "x": 1.0, "y": 2.0, "roll": 0.1, "pitch": -0.2, "yaw": 3.0}
    names = ("frame", "x", "y", "z", "length", "width", "height", "yaw", "score")
    detections = dict.fromkeys(names, np.empty(0)) | dict.fromkeys(("sequence", "agent"), np.empty(0, str))
    return recording_from_columns(
        frames | {key: [value] * len(rows) for key, value in values.items()}, detections
    )


def test_any_names_give_valid_and_distinct_topics_and_frames(tmp_path):
    agents = [
        "ego",
        "-1",
        "1",
        "a b",
        "a_b",
        "a/b",
        "a_b_2",
        "車",
        "路側",
        "_x__y_",
        "map",
        "hero",
        "z" * 300,
    ]
    summary = export_bag(silent(agents), tmp_path / "bag.mcap", inputs=True)
    topics = messages(tmp_path / "bag.mcap")
    assert len(topics) == 2 * len(agents) + 3 and len(set(summary["agents"].values())) == len(agents)
    assert all(re.fullmatch(r"(/[A-Za-z](_?[A-Za-z0-9])*)+", topic) and len(topic) < 200 for topic in topics)
    back, _ = import_bags([tmp_path / "bag.mcap"])
    assert len(back.agents) == len(agents) and np.isnan(back.frames["xy_std"]).all()
    np.testing.assert_allclose(back.true_poses(), [(1, 2, 0, 0.1, -0.2, 3)] * len(agents), atol=1e-12)


@pytest.mark.parametrize(
    ("time", "stamps"), [(0, [1, 6]), (-7.5, [1.5, 6.5]), (1.7e9, [1.7e9, 1.7e9 + 5]), (3e9, [1, 6])]
)
def test_sequences_follow_one_another_on_a_clock_that_ros_can_hold(tmp_path, time, stamps):
    export_bag(silent(["ego"], "ab", time), tmp_path / "all.mcap")
    assert [seconds(array.header) for array in messages(tmp_path / "all.mcap")["/hero/objects"]] == stamps
    assert export_bag(silent(["ego"], "ab", time), tmp_path / "b", sequence="b")["time_shifts"] == {
        "b": stamps[0] - time
    }


def test_a_peer_with_a_wrong_clock_and_arrivals_on_another_change_no_object(recording, tmp_path):
    frames, wrong = recording.frames.copy(), recording.frames["agent"] == recording.agents.index("car-1")
    frames["time"] += 5e9 * wrong
    frames["arrival"] += 3e9
    summary = export_bag(replace(recording, frames=frames), tmp_path / "wrong.mcap")
    export_bag(recording.keep_frames(~wrong), tmp_path / "right.mcap")
    assert summary["mistimed"] == 6
    first, second = (messages(tmp_path / f"{name}.mcap")["/hero/objects"] for name in ("wrong", "right"))
    assert repr(first) == repr(second)


def test_nothing_is_replaced_and_a_failure_leaves_nothing(recording, tmp_path):
    def interrupt(done, total):
        if done > 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export_bag(recording, tmp_path / "bag", progress=interrupt)
    assert not list(tmp_path.iterdir())
    (tmp_path / "mine.mcap").write_text("kept")
    cases = [
        (tmp_path, {}, "exists already"),
        (tmp_path / "mine.mcap", {}, "exists already"),
        (tmp_path / "new.mcap", {"storage": "sqlite3"}, "change its suffix"),
        (tmp_path / "new", {"sequence": "x"}, "there are 'simulated'"),
    ]
    for path, options, cause in cases:
        with pytest.raises(InputError, match=cause):
            export_bag(recording, path, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_the_command_fuses_as_it_is_told(recording, tmp_path, capsys):
    write_recording(recording, tmp_path / "recording")
    (tmp_path / "bag").mkdir()
    flags = ["-o", str(tmp_path / "bag"), "--ego", "car-1", "--method", "nms", "--json"]
    assert main(["export", "rosbag", str(tmp_path / "recording"), *flags]) == 0
    assert json.loads(capsys.readouterr().out)["frames"] == 6
    array = messages(tmp_path / "bag" / "bag.mcap")["/hero/objects"][0]
    assert (array.header.frame_id, array.detections[0].id) == ("car_1/base_link", "")
    assert '"nms"' in (tmp_path / "bag" / "metadata.yaml").read_text().replace("\\", "")


@pytest.mark.parametrize("table", ["fused.csv", "fused.parquet"])
def test_a_fused_table_in_place_of_its_recording_is_explained(
    recording, table, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    write_recording(recording, "recording")
    assert main(["fuse", "recording", "-o", table]) == 0
    assert main(["export", "rosbag", table, "-o", "bag"]) == 1
    assert "is a fused table" in capsys.readouterr().err


def test_the_manuals_commands(recording, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "ros.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    write_recording(recording, "hero-demo/recording")
    for command in re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines():
        assert main(command.split()[1:]) == 0, command
    assert Path("fused.parquet").exists()
