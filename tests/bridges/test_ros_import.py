"""Bags that another library wrote, with answers worked out by hand."""

import json
import math
import sqlite3
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
from mcap.reader import make_reader
from ros_bags import AUTOWARE_AUTO, FOXY, START, BagFile, covariance, detected, detection, pose, stamp
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from scipy.spatial.transform import Rotation

from hero_v2x.arrays import boxes_of
from hero_v2x.bridges.ros.definitions import AUTOWARE, VISION, standard_types
from hero_v2x.bridges.ros.importer import import_bags
from hero_v2x.bridges.ros.settings import BagSettings
from hero_v2x.cli.app import main
from hero_v2x.errors import InputError
from hero_v2x.geometry.poses import Pose
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording

QUARTER = math.pi / 2
OPTICAL = (-0.5, 0.5, -0.5, 0.5)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "drive.mcap"


def read(*paths, **settings):
    return import_bags(paths, BagSettings(**settings))


def poses(recording, agent="ego", fields=("x", "y", "yaw")):
    rows = recording.frames[recording.ego_rows(agent)]
    return np.column_stack([rows[name] for name in fields])


def labels(recording):
    return [recording.labels[label] for label in recording.detections["label"]]


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def one_message(path, items, kind=VISION, **settings):
    with BagFile(path) as bag:
        bag.tf(0, "map", "base_link")
        bag.boxes("/objects", 0, "base_link", items, kind)
    return read(path, **settings)


def test_the_layouts_are_those_of_upstream():
    """Hashes of the .msg files of vision_msgs 4.1.1 and of autoware_msgs."""
    assert [standard_types().hash_rihs01(kind) for kind in (VISION, AUTOWARE)] == [
        "RIHS01_793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
        "RIHS01_2facd6b15786cbd1f720cdd23d22e6d60d2e7e83b8dff8fd401330e24edb187b",
    ]


@pytest.mark.parametrize("kind", [VISION, FOXY, AUTOWARE, AUTOWARE_AUTO])
def test_a_sensors_boxes_go_through_the_chain_at_their_stamp(path, kind):
    item = detection if kind in (VISION, FOXY) else detected
    with BagFile(path) as bag:
        bag.static("base_link", "/lidar", 1, 0, 2, yaw=QUARTER)
        for time in (0, 1):
            bag.tf(time, "map", "odom", 500_000, 4_000_000, yaw=QUARTER)
            bag.tf(time, "odom", "base_link", 10 * time, yaw=0.4 * time)
        bag.boxes("/objects", 0.25, "lidar", [item(5, 0, -1, yaw=0.1), item(9, -3, -1)], kind, received=0.33)
        bag.boxes("/objects", 0.5, "", [], kind, received=0.58)
    recording, report = read(path)
    assert (recording.agents, recording.sequences, report.world) == (["ego"], ["drive"], "map")
    close(poses(recording), [(500_000, 4_000_002.5, QUARTER + 0.1), (500_000, 4_000_005, QUARTER + 0.2)])
    close(poses(recording, fields=("time", "arrival")) - START, [(0.25, 0.33), (0.5, 0.58)])
    close(
        boxes_of(recording.detections), [(1, 5, 1, 4, 2, 1.5, QUARTER + 0.1), (4, 9, 1, 4, 2, 1.5, QUARTER)]
    )
    assert (recording.offsets.tolist(), labels(recording)) == ([0, 2, 2], ["car", "car"])
    assert not report.left_out and not report.notes


@pytest.mark.parametrize("frame", ["velodyne", "velodyne_base_link", "base_footprint", "odom", "map"])
def test_a_sensor_kit_and_a_footprint_are_not_other_vehicles(path, frame):
    chain = (
        "map",
        "odom",
        "base_footprint",
        "base_link",
        "sensor_kit_base_link",
        "velodyne_base_link",
        "velodyne",
    )
    with BagFile(path) as bag:
        for parent, child in pairwise(chain):
            bag.static(parent, child, 1)
        bag.boxes("/objects", 0, frame, [detection(20 - chain.index(frame))])
    recording, _ = read(path)
    close(recording.frames["x"] + recording.detections["x"], 20)
    assert poses(recording)[0, 0] == (2 if frame == "base_footprint" else 3)


def test_a_heading_is_interpolated_the_short_way_round(path):
    with BagFile(path) as bag:
        bag.tf(0, "map", "base_link", yaw=3.0)
        bag.tf(1, "map", "base_link", yaw=-3.0)
        bag.boxes("/objects", 0.25, "base_link", [])
    close(poses(read(path)[0])[0, 2], 3 + (2 * math.pi - 6) / 4)


def test_boxes_in_the_map_come_into_the_vehicles_frame_with_covariance_and_velocity(path):
    with BagFile(path) as bag:
        spread = covariance(0.04, 0.04, yaw=1e-4)
        bag.tf(0, "map", "base_link", 100, 50, yaw=QUARTER)
        bag.odometry("/wheels", 0, "odom", "base_link", spread=covariance(9, 9))
        bag.odometry("/odom", 0, "map", "base_link", 100, 50, yaw=QUARTER, spread=spread)
        item = detected(100, 60, 1, yaw=math.pi, spread=covariance(1, 4, 0.5), twist=(3, 0))
        bag.boxes("/objects", 0, "map", [item], AUTOWARE)
    recording, _ = read(path)
    close(poses(recording, fields=("x", "y", "xy_std", "yaw_std")), [(100, 50, 0.2, 0.01)])
    close(boxes_of(recording.detections), [(10, 0, 1, 4, 2, 1.5, QUARTER)])
    close(recording.detections[["var_x", "var_y", "cov_xy", "vx", "vy"]].item(), (4, 1, -0.5, 0, 3))
    close(poses(read(path, xy_std=0, yaw_std=0.5)[0], fields=("xy_std", "yaw_std")), [(0, 0.5)])


def test_a_camera_on_a_pole_gives_upright_boxes_in_a_level_frame(path):
    with BagFile(path) as bag:
        bag.static("map", "pole", 20, 0, 6, quaternion=(0, math.sin(math.pi / 12), 0, math.cos(math.pi / 12)))
        bag.static("pole", "camera_optical", quaternion=OPTICAL)
        bag.boxes("/objects", 0, "camera_optical", [detection(1, 0, 10, size=(4, 1.5, 2))])
    recording, _ = read(path)
    close(poses(recording, fields=("x", "y", "z", "roll", "pitch", "yaw")), [(20, 0, 6, 0, 0, 0)])
    close(boxes_of(recording.detections), [(10 * math.cos(math.pi / 6), -1, -5, 4, 2, 1.5, -QUARTER)])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pitch", [0.2, QUARTER])
def test_a_vehicle_keeps_its_roll_and_pitch(path, pitch):
    turn = Rotation.from_euler("z", 2) * Rotation.from_euler("y", pitch) * Rotation.from_euler("x", -0.1)
    with BagFile(path) as bag:
        bag.tf(0, "map", "base_link", quaternion=tuple(turn.as_quat()))
        bag.boxes("/objects", 0, "base_link", [])
    close(Pose(*read(path)[0].true_poses()[0]).matrix()[:3, :3], turn.as_matrix())


@pytest.mark.parametrize("spread", [(0, 0), (-1, 0), (-1, -1), (1, 1, 1), (1e9, 1e9), (math.nan, 1)])
def test_a_covariance_that_says_nothing_is_absent_and_not_exact(path, spread):
    with BagFile(path) as bag:
        bag.odometry("/odom", 0, "map", "", spread=covariance(min(spread[0], 0), spread[1], yaw=-1))
        bag.boxes("/objects", 0, "base_link", [detection(9, spread=covariance(*spread))])
    recording, _ = read(path)
    assert np.isnan(recording.detections[["var_x", "var_y", "cov_xy"]].item()).all()
    assert np.isnan(poses(recording, fields=("xy_std", "yaw_std"))).all()


def test_autowares_shapes_scores_classes_and_flags(path):
    diagonal = [(0, 0), (3, 3), (2, 4), (1, 3), (-1, 1)]
    items = [
        detected(10, size=(0.6, 0, 1.8), shape=1, classes=((6, 0.25), (7, 0.75))),
        detected(
            20, size=(0, 0, 1), shape=2, corners=diagonal, existence=0.0, classes=((0, 1.0),), twist=(2, 0)
        ),
        detected(30, existence=0.0, classes=((9, 0.625),), quaternion=(0, 0, 0, 0)),
        detected(40, classes=((200, 1.0),)),
        detected(50, classes=()),
    ]
    recording, report = one_message(path, items, AUTOWARE)
    boxes = recording.detections
    close(boxes_of(boxes)[:2], [(10, 0, 0, 0.6, 0.6, 1.8, 0), (21, 2, 0, 18**0.5, 2**0.5, 1, math.pi / 4)])
    close(boxes["score"], [0.75, 0.5, 0.625, 0.75, 0.75])
    close(boxes["vx"], [math.nan, 2, math.nan, math.nan, math.nan])
    assert boxes["label"].tolist() == [8, 0, 10, 0, 0]
    assert np.isnan(boxes["var_x"]).all()
    assert report.notes == ["1 boxes of '/objects' have no score, and are given 0.5."]


def test_the_best_hypothesis_wins_and_impossible_boxes_are_counted(path):
    items = [
        detection(10, results=(("car", 0.2), ("Person", 0.7))),
        detection(20, results=(), size=(4, 2, 0)),
        detection(30, results=(("2", 1 + 1e-7),)),
        *(detection(40, size=size) for size in ((0, 0, 0), (4, -2, 1), (math.inf, 2, 1))),
        detection(math.nan),
        detection(40, quaternion=(math.nan, 0, 0, 1)),
        detection(40, results=(("car", -1),)),
    ]
    recording, report = one_message(path, items, label=("2=truck",))
    assert labels(recording) == ["pedestrian", "", "truck"]
    close(recording.detections["score"], [0.7, 0.5, 1])
    assert report.left_out == {"boxes of '/objects' with no size, or an impossible value": 6}


@pytest.mark.parametrize("twist", [(math.inf, 0), (math.nan, 1), (1e308, -1e308), (2e4, 0)])
def test_an_impossible_velocity_is_absent_and_the_box_stays(path, twist):
    recording, _ = one_message(path, [detected(9, yaw=-0.5, twist=twist)], AUTOWARE)
    close(recording.detections[["x", "vx", "vy"]].item(), (9, math.nan, math.nan))


def test_percentages_are_refused(path):
    with pytest.raises(InputError, match=r"'/objects' has scores such as 87.*percentage"):
        one_message(path, [detection(9, results=(("car", 87),))])


def test_headers_and_poses_that_only_the_single_detections_have(path):
    with BagFile(path) as bag:
        bag.tf(3, "map", "base_link")
        bag.static("base_link", "rear", -2, yaw=math.pi)
        items = [detection() | {"header": bag.header(3, frame)} for frame in ("base_link", "rear")]
        for item in items:
            item["results"][0]["pose"]["pose"] = pose(10, 1)
        bag.write("/objects", VISION, 3, {"detections": items})
    recording, _ = read(path)
    close(boxes_of(recording.detections)[:, :2], [(-12, -1), (10, 1)])
    assert recording.frames["time"].tolist() == [START + 3]


def test_messages_with_no_pose_no_stamp_or_a_repeated_one_are_counted(path):
    with BagFile(path) as bag:
        for time, x in ((1, 0), (2, 10), (6, 50), (9, 50)):
            bag.tf(time, "map", "base_link", x)
        bag.tf(1.4, "map", "base_link", math.nan)
        for time in (0.5, 1.5, 1.5, 1.25, 4, 6, 7.5, 9.5):
            bag.boxes("/objects", time, "base_link", [detection(time)])
        bag.boxes("/objects", -START, "base_link", [], received=5)
    recording, report = read(path)
    close(poses(recording)[:, 0], [2.5, 5, 50, 50])
    close(recording.detections["x"], [1.25, 1.5, 6, 7.5])
    assert recording.frames["frame"].tolist() == [0, 1, 2, 3]
    assert {cause.removeprefix("messages of '/objects' "): n for cause, n in report.left_out.items()} == {
        "with no pose at their stamp": 3,
        "that repeat a stamp": 1,
        "with no stamp": 1,
    }


@pytest.mark.parametrize("has_clock", [False, True])
def test_a_simulated_clock_is_not_mixed_with_the_recorders(path, has_clock):
    with BagFile(path, start=0) as bag:
        bag.static("map", "base_link")
        for time in (0, 1, 2):
            bag.boxes("/objects", time, "base_link", [], received=START + 2 * time + 0.2)
        for time in (0, 3) * has_clock:
            bag.clock(START + 2 * time, time)
    recording, report = read(path)
    close(recording.frames["time"], [0, 1, 2])
    close(recording.frames["arrival"] - recording.frames["time"], 0.1 * has_clock)
    assert bool(report.notes) != has_clock


def test_a_topic_with_no_stamps_takes_the_recorders(path):
    with BagFile(path) as bag:
        bag.tf(0, "map", "base_link", 0)
        bag.tf(1, "map", "base_link", 10)
        for time in (0.25, 0.5):
            bag.boxes("/objects", -START, "base_link", [], received=time)
    recording, report = read(path)
    close(poses(recording)[:, 0], [2.5, 5])
    assert "has no stamps" in report.notes[0]


def test_a_restarted_simulation_is_refused(path):
    with BagFile(path, start=0) as bag:
        bag.static("map", "base_link")
        for received, time in enumerate((10, 20, 1)):
            bag.boxes("/objects", time, "base_link", [], received=received)
    with pytest.raises(InputError, match=r"fall back from 20\.000 to 1\.000"):
        read(path)


def two_cars(bag, parent="map", names=("car1", "car2"), label="car"):
    """Nav2's way: the same frame names in each namespace. The second car, ahead, sees the first and its follower."""
    for time in np.arange(5) / 10:
        for name, x in zip(names, (0, 20), strict=True):
            bag.tf(time, parent, "base_link", x, topic=f"/{name}/tf")
        behind = [
            detection(x - 20, 0, 0.75, size=(4.6, 1.9, 1.5), results=((label, 0.9),)) for x in (1.4, -3.8)
        ]
        bag.boxes(f"/{names[0]}/objects", time, "base_link", [detection(21.4)])
        bag.boxes(f"/{names[1]}/objects", time, "base_link", behind)


def test_namespaces_are_agents_and_the_ego_is_never_guessed(path):
    with BagFile(path) as bag:
        two_cars(bag)
    recording, report = read(path)
    assert [poses(recording, name)[0, 0] for name in ("car1", "car2")] == [0, 20]
    assert "--ego" in report.notes[0]
    recording, _ = read(path, ego="car2")
    assert (recording.agents, poses(recording)[0, 0]) == (["car1", "ego"], 20)
    assert read(path, topic=("van=/car2/objects", "ego=car1/objects"))[0].agents == ["ego", "van"]
    assert poses(read(path, topic=("/car2/objects",))[0])[0, 0] == 20


def test_a_namespace_does_not_take_the_pose_of_its_namesake_outside(path):
    with BagFile(path) as bag:
        bag.tf(0, "map", "base_link", 1)
        bag.odometry("/guest/odom", 0, "map", "base_link", 2)
        for topic in ("/objects", "/guest/objects"):
            bag.boxes(topic, 0, "base_link", [])
    recording, _ = read(path, ego="/objects")
    assert (poses(recording)[0, 0], poses(recording, "guest")[0, 0]) == (1, 2)


def test_a_base_link_at_the_rear_axle_still_finds_the_ego_vehicle(path):
    with BagFile(path) as bag:
        two_cars(bag, names=("ego_vehicle", "lead"))
    pipeline = Pipeline()
    *_, objects = pipeline.replay(pipeline.prepare(read(path, xy_std=0, yaw_std=0)[0]))
    found = sorted(zip(objects.boxes[:, 0].round(1).tolist(), objects.is_ego.tolist(), strict=True))
    assert found == [(-3.8, False), (1.4, True), (21.4, False)]


def test_one_agents_numbers_do_not_stand_against_anothers_names(path):
    with BagFile(path) as bag:
        two_cars(bag, label="2")
    recording, report = read(path, ego="car1")
    assert set(labels(recording)) == {"car", ""} and "--label" in report.notes[0]
    assert set(labels(read(path, label=("car2:2=van", "car1:2=bus"))[0])) == {"car", "van"}
    assert set(labels(read(path, topic=("/car2/objects",))[0])) == {"2"}


def test_odom_is_not_a_shared_world_unless_the_user_says_so(path):
    with BagFile(path) as bag:
        two_cars(bag, parent="odom")
    with pytest.raises(InputError, match=r"'car1' reaches 'odom'; 'car2' reaches 'odom'.*--world"):
        read(path)
    assert poses(read(path, world="odom")[0], "car2")[0, 0] == 20
    assert read(path, topic=("/car1/objects",))[1].world == "odom"


def test_a_bag_an_agent_and_none_borrows_anothers_poses(tmp_path):
    for name, x in (("cars/car_0", 1), ("cars/car_1", 2), ("lost", None)):
        with BagFile(tmp_path / f"{name}.mcap") as bag:
            bag.boxes("/objects", 0, "base_link", [detection(5)])
            if x:
                bag.tf(0, "map", "base_link", x)
    recording, _ = read(tmp_path / "cars", ego="car_0")
    assert (poses(recording)[0, 0], poses(recording, "car_1")[0, 0]) == (1, 2)
    with pytest.raises(InputError, match="share no frame"):
        read(tmp_path / "cars" / "car_0.mcap", tmp_path / "lost.mcap")


def test_of_autowares_stages_the_result_is_read_and_its_localization(path):
    with BagFile(path) as bag:
        for x, topic in enumerate(("/localization/kinematic_state", "/localization/other"), 1):
            bag.odometry(topic, 0, "map", "base_link", x)
        for x, stage in enumerate(("objects", "centerpoint/objects", "clustering/objects")):
            bag.boxes(
                f"/perception/object_recognition/detection/{stage}", 0, "base_link", [detected(x)], AUTOWARE
            )
    recording, _ = read(path)
    assert (recording.detections["x"].tolist(), poses(recording)[0, 0]) == ([0], 1)
    assert poses(read(path, odometry=("/localization/other",))[0])[0, 0] == 2


def test_two_topics_of_one_vehicle_and_two_odometries_are_questions(path):
    with BagFile(path) as bag:
        bag.static("base_link", "camera", 1)
        for topic in ("/wheels", "/gnss"):
            bag.odometry(topic, 0, "map", "base_link")
        bag.boxes("/lidar/objects", 0, "base_link", [])
        bag.boxes("/camera/objects", 0, "camera", [])
    with pytest.raises(InputError, match="choose with --odometry"):
        read(path)
    with pytest.raises(
        InputError, match=r"'/camera/objects', '/lidar/objects' all seem to come from.*--topic"
    ):
        read(path, odometry=("/gnss",))
    recording, _ = read(path, odometry=("/gnss",), topic=("a=/lidar/objects", "b=/camera/objects"))
    assert recording.agents == ["a", "b"]


def test_boxes_in_the_map_find_their_agent_by_name_or_stand_on_a_pole(path):
    with BagFile(path) as bag:
        for name, x in (("ego", 1000), ("car_2", 0), ("car", 1010)):
            bag.tf(0, "map", f"{name}/base_link", x)
        bag.boxes("/car_2/objects", 0, "car_2/base_link", [detection(1030)])
        for name in ("ego", "car", "rsu"):
            bag.boxes(f"/{name}/objects", 0, "map", [detection(1030, 2)])
    recording, report = read(path)
    assert recording.agents == ["car", "car_2", "ego", "rsu"]
    close(recording.frames["x"] + recording.detections["x"], 1030)
    close(recording.frames["x"], [1010, 0, 1000, 1030])
    assert "--frame 'rsu'=FRAME" in report.notes[0]
    assert poses(read(path, frame=("rsu=map",))[0], "rsu")[0, 0] == 0


def test_the_one_vehicle_is_the_egos_and_without_an_ego_it_is_a_question(path):
    with BagFile(path) as bag:
        bag.tf(0, "map", "base_link", 1000)
        for name in ("ego", "lidar", "rsu"):
            bag.boxes(f"/{name}/objects", 0, "map", [detection(1030)])
    recording, _ = read(path, topic=("/ego/objects", "/rsu/objects"))
    close(recording.frames["x"], [1000, 1030])
    with pytest.raises(InputError, match="all seem to come from"):
        read(path, topic=("/lidar/objects", "/rsu/objects"), ego="lidar")


def test_boxes_that_share_the_map_need_no_poses(path):
    with BagFile(path) as bag:
        for name in ("ego", "rsu"):
            bag.boxes(f"/{name}/objects", 0, "map", [detection(30)])
    recording, _ = read(path)
    assert (recording.frames["x"].tolist(), recording.detections["x"].tolist()) == ([0, 0], [30, 30])


def test_agents_whose_times_never_meet_are_pointed_out(path):
    with BagFile(path) as bag:
        for name, time in (("ego", 0), ("rsu", 37)):
            bag.boxes(f"/{name}/objects", time, "map", [], received=0)
    assert "Do their clocks agree?" in read(path)[1].notes[0]


@pytest.mark.parametrize(
    ("frame", "time", "settings", "cause"),
    [
        ("lidar", 0, {}, "joins the frame 'lidar' to 'map', or to any other.*tf_static"),
        (
            "base_link",
            50,
            {},
            r"no message of '/objects' has a pose.*'/tf' has 'base_link' from 1700000000\.000",
        ),
        ("map", 0, {}, "--frame 'objects'=FRAME and one of 'base_link', 'other/base_link'"),
        ("base_link", 0, {"world": "utm"}, "to 'utm', only to 'map'"),
        ("base_link", 0, {"topic": ("/x",)}, "there are '/objects'"),
        ("base_link", 0, {"topic": ("a=/objects", "b=/objects")}, "one name and one topic"),
        ("base_link", 0, {"ego": "x"}, "choose one of 'objects'"),
        ("base_link", 0, {"frame": ("x=map",)}, "'x' is not among"),
        ("base_link", 0, {"frame": ("ego=x",)}, "joins the frame 'x'"),
        ("base_link", 0, {"odometry": ("/x",)}, "no such odometry"),
    ],
)
def test_what_cannot_be_placed_names_the_cause(path, frame, time, settings, cause):
    with BagFile(path) as bag:
        bag.tf(0, "map", "base_link")
        bag.tf(0, "map", "other/base_link")
        bag.boxes("/objects", time, frame, [detection(5)])
    with pytest.raises(InputError, match=cause):
        read(path, **settings)


def drive(path, times=(0, 0.1, 0.2), static=True):
    with BagFile(path) as bag:
        if static:
            bag.static("base_link", "lidar", 1)
        for time in times:
            bag.tf(time, "map", "base_link", 10 * time)
            bag.boxes("/objects", time, "lidar", [detection(5)])
    return path


def stored(source, folder, plugin=StoragePlugin.SQLITE3, compression=CompressionMode.NONE, spoil=lambda d: d):
    """The same bytes in a bag folder."""
    writer, connections = Writer(folder, version=8, storage_plugin=plugin), {}
    writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer, source.open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages():
            if channel.topic not in connections:
                connections[channel.topic] = writer.add_connection(
                    channel.topic, schema.name, typestore=standard_types()
                )
            writer.write(connections[channel.topic], message.log_time, spoil(message.data))
    return folder


def is_the_drive(recording):
    return np.allclose(recording.frames["x"], [0, 1, 2], atol=1e-4) and np.allclose(
        recording.detections["x"], 6
    )


@pytest.mark.parametrize("plugin", StoragePlugin)
@pytest.mark.parametrize("compression", [CompressionMode.NONE, CompressionMode.FILE, CompressionMode.MESSAGE])
def test_folders_of_every_storage_and_compression(path, tmp_path, plugin, compression):
    folder = stored(drive(path), tmp_path / "bag", plugin, compression)
    assert is_the_drive(read(folder)[0])
    (folder / "metadata.yaml").rename(folder / "._bag.mcap")
    assert is_the_drive(read(folder)[0])


def test_humbles_sqlite_has_no_definitions_and_any_name(path, tmp_path):
    folder = stored(drive(path), tmp_path / "bag").rename(tmp_path / "run #2, 100%?")
    with closing(sqlite3.connect(folder / "bag.db3")) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    for source in (folder, folder / "bag.db3", folder / "metadata.yaml"):
        assert is_the_drive(read(source)[0])
    (folder / "bag.db3-wal").write_bytes(b"pending")
    with pytest.raises(InputError, match="wal_checkpoint"):
        read(folder)


def test_metadata_may_differ_from_the_files_but_none_may_be_missing(path, tmp_path):
    folder = stored(drive(path), tmp_path / "bag")
    times = ", ".join(
        f"{name}: {{sec: 1, nsec: 0}}" for name in ("deadline", "lifespan", "liveliness_lease_duration")
    )
    profile = f"offered_qos_profiles: '[{{depth: 1, avoid_ros_namespace_conventions: false, {times}}}]'"
    text = (folder / "metadata.yaml").read_text()
    assert "offered_qos_profiles: ''" in text
    (folder / "metadata.yaml").write_text(text.replace("offered_qos_profiles: ''", profile))
    assert is_the_drive(read(folder)[0])
    (folder / "bag.db3").unlink()
    with pytest.raises(InputError, match=r"lacks 'bag\.db3'"):
        read(folder)
    (folder / "metadata.yaml").write_text("[")
    with pytest.raises(InputError, match=r"cannot read .*metadata\.yaml"):
        read(folder)


def test_the_pieces_of_a_split_bag_are_one_agent_even_with_no_metadata(tmp_path):
    pieces = [drive(tmp_path / "run" / f"run_{9 + i}.mcap", (i / 10,), static=not i) for i in range(3)]
    assert is_the_drive(read(tmp_path / "run")[0]) and is_the_drive(read(*pieces[::-1])[0])
    assert is_the_drive(read((tmp_path / "run").rename(tmp_path / "downloads"))[0])


def test_damaged_messages_are_counted_and_an_unknown_layout_is_refused(path, tmp_path):
    second = stamp(START + 0.1)["nanosec"].to_bytes(4, "little")
    folder = stored(drive(path), tmp_path / "a", spoil=lambda d: d[:-40] if d[8:12] == second else d)
    recording, report = read(folder)
    close(recording.frames["x"], [0, 2])
    assert report.left_out == {"messages of '/objects' that are damaged or missing": 1}
    with pytest.raises(InputError, match=r"3 messages of '/objects' are .* that hero does not know"):
        read(stored(path, tmp_path / "b", spoil=lambda data: data + bytes(16)))


@pytest.mark.parametrize("suffix", [".mcap", ".db3"])
def test_damaged_files_give_a_result_or_a_cause(path, tmp_path, suffix):
    drive(path)
    whole = (path if suffix == ".mcap" else stored(path, tmp_path / "bag") / "bag.db3").read_bytes()
    broken, random = tmp_path / f"broken{suffix}", np.random.default_rng(0)
    for length in (0, 7, len(whole) // 2):
        broken.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cannot read .*broken"):
            read(broken)
    for place in random.choice(np.flatnonzero(np.frombuffer(whole, np.uint8)), 40):
        broken.write_bytes(whole[:place] + bytes([whole[place] ^ 0x5A]) + whole[place + 1 :])
        try:
            assert len(read(broken)[0].frames) <= 3
        except InputError as error:
            assert str(error).isprintable()


def test_the_command(path, tmp_path, capsys):
    output = tmp_path / "recording"
    assert (
        main(["import", "rosbag", str(drive(path)), "-o", str(output), "--label", "car=van", "--json"]) == 0
    )
    summary = json.loads(capsys.readouterr().out)["agents"]["ego"]
    assert (summary["frame"], summary["poses"], summary["messages"]) == ("base_link", ["/tf"], 3)
    assert is_the_drive(read_recording(output)) and set(labels(read_recording(output))) == {"van"}

    with BagFile(tmp_path / "poses.mcap") as bag:
        bag.tf(0, "map", "base_link")
    (tmp_path / "old.bag").touch()
    causes = {
        "poses.mcap": "TFMessage",
        "old.bag": "rosbags-convert",
        "recording": "not a ROS 2 bag",
        "x": "not exist",
    }
    for name, cause in causes.items():
        assert main(["import", "rosbag", str(tmp_path / name), "-o", str(tmp_path / "new")]) == 1
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "new").exists()
