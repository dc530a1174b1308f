"""The readers on real files, judged by what must be true of the world they describe."""

import itertools
import json

import numpy as np
import pytest
import yaml
from scipy.spatial.distance import cdist

from hero_v2x.cli.app import main
from hero_v2x.datasets import open_dataset
from hero_v2x.datasets.opv2v_yaml import read_annotation, write_annotation
from hero_v2x.datasets.support import count_points
from hero_v2x.geometry.poses import transform_boxes
from hero_v2x.recordings.storage import read_recording

CORNERS = np.array(list(itertools.product([-0.5, 0.5], repeat=3)))


def in_world(sample):
    return transform_boxes(sample.world_from_agent(), sample.labels().boxes)


@pytest.mark.parametrize(("name", "labels"), [("v2xset", 58), ("opv2v", 22), ("dair-v2x-c", 424)])
def test_labels_hold_lidar_points(data_dir, name, labels):
    samples = [sample for sample in open_dataset(data_dir / name).samples() if sample.has_cloud()]
    counts = np.concatenate([count_points(s.cloud().points, s.labels().boxes) for s in samples])
    assert len(counts) == labels
    assert (counts > 0).mean() >= 0.95


def test_v2xset_intensity_follows_range(data_dir):
    points = open_dataset(data_dir / "v2xset").frames[0].ego.cloud().points
    np.testing.assert_allclose(
        points[:, 3], np.exp(-0.004 * np.linalg.norm(points[:, :3], axis=1)), atol=0.003
    )


def test_dair_intensity_spans_zero_to_one_on_both_sides(data_dir):
    for sample in open_dataset(data_dir / "dair-v2x-c").frames[0].samples:
        assert 0.9 < sample.cloud().points[:, 3].max() <= 1


def test_each_cooperative_dair_label_is_one_of_a_sides_own(data_dir):
    data = open_dataset(data_dir / "dair-v2x-c", "train")
    assert len(data) == 14
    sides = []
    for frame in data:
        own = [in_world(sample) for sample in frame.samples]
        boxes, truth = np.concatenate(own), frame.truth().boxes
        nearest = cdist(truth[:, :3], boxes[:, :3]).argmin(axis=1)
        np.testing.assert_allclose(truth[:, :6], boxes[nearest, :6], atol=0.02)
        np.testing.assert_allclose(np.cos(truth[:, 6] - boxes[nearest, 6]), 1, atol=1e-4)
        sides += (nearest >= len(own[0])).tolist()
    assert 0.2 < np.mean(sides) < 0.8


@pytest.mark.parametrize("side", ["vehicle", "roadside"])
def test_dair_boxes_project_onto_the_labelled_image_boxes(data_dir, side):
    errors = []
    for sample in open_dataset(data_dir / "dair-v2x-c").samples(side):
        (camera,) = sample.cameras()
        labels = json.loads((sample.folder / sample.entry.label_camera_std_path).read_text())
        drawn = [
            [float(label["2d_box"][key]) for key in ("xmin", "ymin", "xmax", "ymax")] for label in labels
        ]
        for x, y, z, *size, yaw in sample.camera_labels().boxes:
            turn = np.array([[np.cos(yaw), np.sin(yaw), 0], [-np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
            pixels = camera.project((CORNERS * size) @ turn + [x, y, z])[:, :2]
            errors.append(
                np.abs(np.subtract(drawn, [*pixels.min(axis=0), *pixels.max(axis=0)])).mean(axis=1).min()
            )
    assert np.median(errors) < 3


def test_a_rewritten_frame_has_the_original_numbers(data_dir, tmp_path):
    """`cords` is never read, so that it comes out right checks the extrinsic's direction and axes."""
    path = next((data_dir / "v2xset").rglob("0*.yaml"))
    write_annotation(tmp_path / "copy.yaml", read_annotation(path), roadside=False)
    original, copy = (yaml.safe_load(file.read_text()) for file in (path, tmp_path / "copy.yaml"))
    for camera, key in itertools.product(range(4), ("cords", "extrinsic", "intrinsic")):
        np.testing.assert_allclose(copy[f"camera{camera}"][key], original[f"camera{camera}"][key], atol=1e-3)
    for number, vehicle in original["vehicles"].items():
        for key in ("angle", "extent", "speed"):
            np.testing.assert_allclose(copy["vehicles"][number][key], vehicle[key], atol=1e-5)


@pytest.mark.parametrize(
    ("command", "name", "frames"),
    [("opv2v", "opv2v/test_culver_city/2021_09_03_09_32_17", 90), ("dair", "dair-v2x-c", 14)],
)
def test_import(data_dir, tmp_path, command, name, frames):
    assert main(["import", command, str(data_dir / name), "-o", str(tmp_path / "out")]) == 0
    assert len(read_recording(tmp_path / "out").ego_rows("ego")) == frames
