import json
import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hero_v2x.datasets import open_dataset, opv2v_index
from hero_v2x.datasets.clouds import write_cloud
from hero_v2x.datasets.images import write_depth, write_image
from hero_v2x.errors import InputError

CAMERA = {"extrinsic": np.eye(4).tolist(), "intrinsic": [[100, 0, 400], [0, 100, 300], [0, 0, 1]]}


def agents(frame):
    return [sample.agent for sample in frame.samples]


def test_labels_are_right_handed_and_in_the_lidar_frame(split, write_frame):
    # In CARLA the agent faces +y. The car is 10 m ahead, 3 m to its right, and turned 30 degrees right.
    write_frame(1, pose=(100, 50, 1.9, 0, 90, 0), vehicles={7: (97, 60, 120)})
    (frame,) = open_dataset(split)
    labels = frame.ego.labels()
    np.testing.assert_allclose(labels.boxes, [[10, -3, -1.15, 4.5, 2, 1.5, -np.pi / 6]])
    assert labels.ids.tolist() == [7]
    np.testing.assert_allclose(frame.truth().boxes, [[97, -60, 0.75, 4.5, 2, 1.5, -2 * np.pi / 3]])
    assert (frame.ego.frame, frame.ego.time) == (68, pytest.approx(3.4))


def test_a_tilted_pose_is_the_mirror_image_of_carlas(split, write_frame):
    write_frame(1, pose=(1, 2, 3, 10, 40, -25))
    carla = Rotation.from_euler("ZYX", [40, 25, -10], degrees=True).as_matrix()
    mirror = np.diag([1, -1, 1])
    pose = open_dataset(split).samples()[0].world_from_agent()
    np.testing.assert_allclose(pose[:3], np.column_stack([mirror @ carla @ mirror, [1, -2, 3]]))


def test_clouds_are_mirrored_and_lose_only_a_cars_own_body(split, write_frame):
    for agent in (1, -1):
        write_cloud(write_frame(agent).with_suffix(".pcd"), np.float32([[5, 2, 0, 1], [2, 1, -1, 1]]))
    car, unit = open_dataset(split).samples()
    assert car.cloud().points.tolist() == [[5, -2, 0, 1]]
    assert len(unit.cloud().points) == 2


def test_a_point_to_the_left_and_above_projects_there(split, write_frame):
    write_frame(1, camera0=CAMERA)
    (camera,) = open_dataset(split).samples()[0].cameras()
    assert camera.project(np.array([[10.0, 2, 1]])).tolist() == [[380, 290, 10]]
    assert camera.depth() is None


@pytest.mark.parametrize("tree", ["OPV2V_Hetero", "OPV2V"])
def test_beam_variants_and_depth_come_from_either_tree(tmp_path, write_frame, tree):
    write_frame(1, camera0=CAMERA)
    folder = tmp_path / tree / "test/town/1"
    folder.mkdir(parents=True, exist_ok=True)
    write_cloud(folder / "000068_32.pcd", np.float32([[32, 0, 0, 1]]))
    write_depth(folder / "000068_depth0.png", np.float32([[12]]))
    (sample,) = open_dataset(tmp_path, "test").samples()
    assert sample.cloud(32).points[0, 0] == 32
    assert sample.cameras()[0].depth().tolist() == [[12]]
    assert (sample.has_cloud(32), sample.has_cloud(16), sample.has_images()) == (True, False, False)
    with pytest.raises(InputError, match=r"000068_16\.pcd"):
        sample.cloud(16)


def test_the_visibility_map_filters_camera_labels(tmp_path, split, write_frame):
    write_frame(1, vehicles={7: (10, 4, 0), 8: (10, -4, 0), 9: (80, 0, 0)})
    (sample,) = open_dataset(split).samples()
    assert sample.camera_labels().ids.tolist() == [7, 8, 9]
    visible = np.zeros((256, 256), np.uint8)
    visible[127 - 25, 127 + 10] = 255
    folder = tmp_path / "OPV2V/additional/test/town/1"
    folder.mkdir(parents=True)
    write_image(folder / "000068_bev_visibility.png", visible)
    assert sample.camera_labels().ids.tolist() == [7]


def test_agents_sort_as_text_with_roadside_last_and_any_can_be_the_ego(split, write_frame):
    for agent in (650, -1, 1045):
        write_frame(agent)
    write_frame(5, scenario="village")
    data = open_dataset(split)
    assert agents(data.frames[0]) == ["1045", "650", "-1"]
    assert [sample.modality for sample in data.samples()] == ["m1", "m2", "m3", "m1"]
    assert [sample.agent for sample in data.samples("ego")] == ["1045", "5"]
    assert [sample.agent for sample in data.samples("roadside")] == ["-1"]
    for name in ("-1", "roadside", "m3"):
        assert [agents(frame) for frame in data.with_ego(name)] == [["-1", "1045", "650"]]
    with pytest.raises(InputError, match="no agent answers to '77'"):
        data.with_ego("77")


def test_types_follow_an_assignment_file(tmp_path, split, write_frame):
    write_frame(1)
    path = tmp_path / "types.json"
    path.write_text(json.dumps({"town": {"1": "m4"}}, indent=1), "utf-8-sig", newline="\r\n")
    assert open_dataset(split, assignment=path).samples()[0].modality == "m4"
    write_frame(2)
    with pytest.raises(InputError, match="no type for town/2"):
        open_dataset(split, assignment=path)
    path.write_text(json.dumps({"town": {"1": "m9"}}))
    with pytest.raises(InputError, match=r"types\.json: town\.1: "):
        open_dataset(split, assignment=path)


def test_missing_files_are_named_and_the_ego_never_changes(split, write_frame):
    for agent, stamp in [(1, "000002"), (1, "000004"), (2, "000002"), (2, "000006")]:
        write_cloud(write_frame(agent, stamp).with_suffix(".pcd"), np.zeros((1, 4), np.float32))
    (split / "town/1/000002.pcd").unlink()
    (split / "town/1/000002_additional.yaml").write_text("not a frame")
    data = open_dataset(split)
    assert [agents(frame) for frame in data] == [["1", "2"], ["1"]]
    assert [f"{path.parent.name}/{path.name}" for path in data.missing] == [
        "1/000002.pcd",
        "1/000006.pcd",
        "1/000006.yaml",
        "2/000004.pcd",
        "2/000004.yaml",
    ]


def test_any_level_of_the_tree_opens(tmp_path, split, write_frame):
    write_frame(1, scenario="0007")
    for root, name in [
        (tmp_path, None),
        (split.parent, "test"),
        (split, None),
        (split, "test"),
        (split / "0007", None),
    ]:
        assert [sample.sequence for sample in open_dataset(root, name).samples()] == ["0007"]


def test_a_wrong_folder_or_split_says_what_is_there(tmp_path, split, write_frame):
    with pytest.raises(InputError, match="no such folder"):
        open_dataset(split)
    with pytest.raises(InputError, match="found no SPLIT/SCENARIO"):
        open_dataset(tmp_path)
    write_frame(1)
    write_frame(1, scenario="../train/town")
    with pytest.raises(InputError, match="name a split; it has test, train"):
        open_dataset(tmp_path)
    with pytest.raises(InputError, match="no split 'val'; it has test, train"):
        open_dataset(tmp_path, "val")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "empty"),
        (lambda text: text[: text.index("vehicles")], "no 'vehicles'"),
        (lambda text: text.replace("1.9", ".nan"), "lidar_pose should be 6 finite numbers"),
        (lambda text: text.replace("2.25", "0"), "vehicle 7 has no size"),
        (lambda text: text + "x: [1, 2", "flow sequence"),
        (lambda text: text + "x: !!python/object/apply:builtins.len [[1]]", "constructor for the tag"),
    ],
)
def test_a_damaged_frame_is_named_only_once_it_is_read(split, write_frame, damage, cause):
    path = write_frame(1, vehicles={7: (1, 2, 3)})
    path.write_text(damage(path.read_text()))
    (sample,) = open_dataset(split).samples()
    with pytest.raises(InputError, match=rf"000068\.yaml: .*{cause}"):
        sample.labels()


def test_the_cache_is_used_until_a_file_changes(split, write_frame, monkeypatch):
    write_frame(1, "000002", vehicles={7: (1, 2, 3), 8: (9, 9, 9)}, camera0=CAMERA)
    write_frame(1, "000004")
    parsed = [sample.annotation for sample in open_dataset(split).samples()]
    with monkeypatch.context() as patch:
        patch.delattr(opv2v_index, "read_annotation")
        for sample, expected in zip(open_dataset(split).samples(), parsed, strict=True):
            np.testing.assert_equal(vars(sample.annotation), vars(expected))
    write_frame(1, "000004", vehicles={9: (1, 2, 3)})
    assert open_dataset(split).samples()[1].labels().ids.tolist() == [9]


def test_a_damaged_or_unwritable_cache_costs_only_time(split, write_frame, index_cache):
    write_frame(1, vehicles={7: (1, 2, 3)})
    open_dataset(split).samples()[0].labels()
    (archive,) = index_cache.rglob("*.npz")
    for content in (archive.read_bytes()[:500], b"", b"junk"):
        archive.write_bytes(content)
        assert len(open_dataset(split).samples()[0].labels()) == 1
    archive.unlink()
    archive.parent.rmdir()
    archive.parent.write_text("a file where the folder should be")
    assert len(open_dataset(split).samples()[0].labels()) == 1


def test_a_sample_goes_to_another_process_without_its_folders_annotations(split, write_frame):
    write_frame(1, vehicles={number: (number, 0, 0) for number in range(100)})
    (sample,) = open_dataset(split).samples()
    boxes = sample.labels().boxes
    sent = pickle.dumps(sample)
    assert len(sent) < boxes.nbytes / 4
    np.testing.assert_array_equal(pickle.loads(sent).labels().boxes, boxes)


def test_a_gap_in_the_cameras_numbers_is_named(split, write_frame):
    camera = {"extrinsic": np.eye(4).tolist(), "intrinsic": np.eye(3).tolist()}
    write_frame(1, camera0=camera, camera2=camera)
    with pytest.raises(InputError, match="no 'camera1'"):
        open_dataset(split).samples()[0].cameras()


def test_a_name_that_no_agent_answers_to_is_refused(split, write_frame):
    write_frame(641)
    with pytest.raises(InputError, match=r"no agent answers to 'vehicel'.*641"):
        open_dataset(split).samples("vehicel")
