import json

import numpy as np
import pytest

from hero_v2x.datasets import open_dataset
from hero_v2x.datasets.recording import to_recording
from hero_v2x.errors import InputError

LEFT_TURN = [[0, -1, 0], [1, 0, 0], [0, 0, 1]]
LEVEL = np.eye(3).tolist()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def transform(rotation, *translation):
    return {"rotation": rotation, "translation": [[value] for value in translation]}


def label(kind, length=4):
    location = {"x": "20.5", "y": -6, "z": -1}
    return {
        "type": kind,
        "3d_location": location,
        "3d_dimensions": {"l": length, "w": 2, "h": 1.5},
        "rotation": "0.5",
    }


def side_entry(folder, name, microseconds, files):
    files |= {
        "calib_camera_intrinsic_path": {"cam_K": [800, 0, 960, 0, 800, 540, 0, 0, 1]},
        "label_lidar_std_path": [label("Van"), label("Pedestrian"), label("Car", length=0)],
        "label_camera_std_path": [],
    }
    for key, content in files.items():
        put(folder / key / f"{name}.json", content)
    return {key: f"{key}/{name}.json" for key in files} | {
        "pointcloud_path": f"velodyne/{name}.pcd",
        "image_path": f"image/{name}.jpg",
        "pointcloud_timestamp": str(1_626_240_238_000_000 + microseconds),
        "batch_id": "3",
    }


@pytest.fixture
def root(tmp_path):
    """Three pairs, out of order and without sensor files. The last two share one roadside frame."""
    vehicle = {
        "calib_lidar_to_novatel_path": {"transform": transform(LEVEL, 1, 0, 0)},
        "calib_novatel_to_world_path": transform(LEFT_TURN, 3000, 2000, 20),
        "calib_lidar_to_camera_path": transform(LEVEL, 0, 0, 0),
    }
    roadside = {
        "calib_virtuallidar_to_world_path": transform(LEFT_TURN, 3030, 2000, 20)
        | {"relative_error": {"delta_x": 0.5, "delta_y": -1}},
        "calib_virtuallidar_to_camera_path": transform((0.9 * np.eye(3)).tolist(), 0, 0, 0),
    }
    for side, files, times in [
        ("vehicle-side", vehicle, {"000010": 0, "000011": 100_000, "000012": 200_000}),
        ("infrastructure-side", roadside, {"000020": 20_000, "000021": 110_000}),
    ]:
        entries = [side_entry(tmp_path / side, name, time, files) for name, time in times.items()]
        put(tmp_path / side / "data_info.json", entries)
    pairs = [
        ("000012", "000021", ""),
        ("000010", "000020", {"delta_x": 0.5, "delta_y": "-1"}),
        ("000011", "000021", {"delta_x": "", "delta_y": ""}),
    ]
    index = [
        {
            "vehicle_pointcloud_path": f"vehicle-side/velodyne/{car}.pcd",
            "infrastructure_pointcloud_path": f"infrastructure-side/velodyne/{unit}.pcd",
            "cooperative_label_path": f"cooperative/label_world/{car}.json",
            "system_error_offset": offset,
        }
        for car, unit, offset in pairs
    ]
    put(tmp_path / "cooperative/data_info.json", index)
    corners = [[x, y, z] for z in (0, 1.5) for x, y in [(9, 22), (11, 22), (11, 18), (9, 18)]]
    for row in index:
        put(
            tmp_path / row["cooperative_label_path"],
            [{"type": "car", "rotation": 3, "world_8_points": corners}],
        )
    return tmp_path


def test_poses_compose_in_order_and_the_offset_applies_once_in_the_worlds_axes(root):
    data = open_dataset(root)
    assert [frame.ego.frame for frame in data] == [10, 11, 12]
    assert data.frames[0].ego.world_from_agent()[:3, 3].tolist() == [3000, 2001, 20]
    places = [sample.world_from_agent()[:2, 3].tolist() for sample in data.samples("roadside")]
    assert places == [[3030.5, 1999], [3030, 2000], [3030, 2000]]


def test_labels_are_vehicles_with_a_size_and_truth_comes_from_corners(root):
    frame = open_dataset(root).frames[0]
    assert frame.ego.labels().boxes.tolist() == [[20.5, -6, -1, 4, 2, 1.5, 0.5]]
    assert frame.ego.camera_labels().boxes.shape == (0, 7)
    np.testing.assert_allclose(frame.truth().boxes, [[10, 20, 0.75, 4, 2, 1.5, np.pi / 2]])


def test_a_camera_matrix_that_is_no_rotation_is_kept(root):
    (camera,) = open_dataset(root).samples("roadside")[0].cameras()
    assert np.diag(camera.optical_from_agent).tolist() == [0.9, 0.9, 0.9, 1]


def test_splits_come_from_the_official_file_or_a_list(root):
    with pytest.raises(InputError, match=r"needs cooperative-split-data\.json"):
        open_dataset(root, "val")
    put(root / "cooperative-split-data.json", {"cooperative_split": {"val": ["000011"], "test": ["9"]}})
    assert [frame.ego.frame for frame in open_dataset(root, "val")] == [11]
    with pytest.raises(InputError, match="no split 'validate'; it has val, test"):
        open_dataset(root, "validate")
    with pytest.raises(InputError, match="'test' has no usable pair"):
        open_dataset(root, "test")
    put(root / "val.json", ["000010", "000012"])
    assert [frame.ego.frame for frame in open_dataset(root, "val")] == [10, 12]


def test_a_pair_without_its_pose_is_left_out_and_one_without_a_cloud_is_kept(root):
    lost = root / "vehicle-side/calib_novatel_to_world_path/000011.json"
    lost.unlink()
    data = open_dataset(root)
    assert [frame.ego.frame for frame in data] == [10, 12]
    assert {lost, root / "vehicle-side/velodyne/000010.pcd"} < set(data.missing)
    assert not data.frames[0].ego.has_cloud()
    assert not data.frames[0].ego.has_images()


@pytest.mark.parametrize(
    ("text", "cause"), [('[{"type": "Car"', "Invalid JSON"), ('[{"type": "Car"}]', "3d_location")]
)
def test_damaged_json_is_named(root, text, cause):
    (root / "vehicle-side/label_lidar_std_path/000010.json").write_text(text)
    with pytest.raises(InputError, match=rf"000010\.json: .*{cause}"):
        open_dataset(root).frames[0].ego.labels()


def test_a_recording_waits_for_the_later_scan_and_sends_a_shared_one_once(root):
    recording = to_recording(open_dataset(root))
    ego, unit = (recording.frames[recording.ego_rows(name)] for name in ("ego", "roadside"))
    assert ego["frame"].tolist() == [10, 11, 12]
    assert unit["frame"].tolist() == [10, 11]
    assert ego["arrival"][0] == unit["time"][0] > ego["time"][0]
    assert np.isnan(recording.frames["xy_std"]).all()


@pytest.mark.parametrize("text", ['\ufeff["000010",\r\n"000012"]\r\n', "[10, 12]", '["10", "12"]'])
def test_a_split_list_is_read_as_people_save_it(root, text):
    (root / "val.json").write_bytes(text.encode())
    assert [frame.ego.frame for frame in open_dataset(root, "val")] == [10, 12]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'{"val": ["000010"]}', 'holds "cooperative_split"'), ("[10]".encode("utf-16"), "not UTF-8")],
)
def test_the_wrong_split_file_is_named(root, content, cause):
    (root / "val.json").write_bytes(content)
    with pytest.raises(InputError, match=rf"val\.json.*{cause}"):
        open_dataset(root, "val")


def test_frames_of_a_split_that_the_index_lacks_are_counted(root, caplog):
    put(root / "val.json", ["000010", "000077"])
    assert len(open_dataset(root, "val")) == 1
    assert "1 of the split's 2 frames" in caplog.text
    assert caplog.text.rstrip().endswith("77")
