"""Whole runs, read back by the data set reader."""

import json

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.stats import spearmanr

from hero_v2x.cli.app import main
from hero_v2x.datasets import open_dataset
from hero_v2x.datasets.support import count_points
from hero_v2x.errors import InputError
from hero_v2x.simulation import generate
from hero_v2x.simulation.generate import simulate
from hero_v2x.simulation.settings import SimulationSettings

TINY = {"scenes": 1, "frames": 1, "agents": 1, "roadside": False, "cameras": False, "beams": (16,)}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    settings = SimulationSettings(scenes=1, frames=2, stride=5, agents=2, image_width=200)
    return open_dataset(simulate(tmp_path_factory.mktemp("scenes"), settings).folder)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_layout_is_whole(data):
    assert data.missing == ()
    assert [frame.ego.time for frame in data] == [0, 0.5]
    for frame in data:
        assert [sample.roadside for sample in frame.samples] == [False, False, True]
        assert [camera.image().shape for camera in frame.ego.cameras()] == [(150, 200, 3)] * 4
        assert (
            len(frame.ego.cloud().points)
            > len(frame.ego.cloud(32).points)
            > len(frame.ego.cloud(16).points)
            > 10_000
        )


def test_labels_hold_points_and_unlabelled_vehicles_hold_none(data):
    counts = []
    for sample in data.samples():
        points, labels, seen = sample.cloud().points, sample.labels(), sample.camera_labels()
        counts += count_points(points, labels.boxes).tolist()
        assert int(sample.agent) not in {*labels.ids, *seen.ids}
        assert not count_points(points, seen[~np.isin(seen.ids, labels.ids)].boxes).any()
        assert (seen.pixels > 0).all()
    assert len(counts) > 50
    assert np.mean(np.array(counts) > 0) > 0.97


def test_lidar_points_lie_at_the_cameras_depth(data):
    sample = data.frames[0].ego
    for camera in sample.cameras():
        column, row, depth = camera.project(sample.cloud().points[:, :3]).T
        shown = (depth > 1) & (depth < 25) & (column >= 0) & (column < 200) & (row >= 0) & (row < 150)
        stored = camera.depth()[row[shown].astype(int), column[shown].astype(int)]
        assert shown.sum() > 1000
        assert np.median(np.abs(stored - depth[shown])) < 0.5


def test_files_depend_on_the_seed_and_split_but_not_on_workers_or_other_sensors(tmp_path, monkeypatch):
    def clouds(name, **changes):
        simulate(tmp_path / name, SimulationSettings(**TINY | {"frames": 2} | changes))
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*_16.pcd"))]

    first = clouds("a")
    monkeypatch.setattr(generate, "_FRAMES_A_TASK", 1)  # So that each worker gets a frame.
    assert len(set(first)) == 2
    clouds("b", workers=2)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    alone = clouds("c", frames=1)
    assert clouds("d", frames=1, cameras=True, image_width=16, beams=(64, 16)) == alone
    assert clouds("e", frames=1, seed=1) != alone
    assert clouds("f", frames=1, split="test") != alone


def test_an_interrupted_run_leaves_whole_scenarios_and_carries_on(tmp_path, monkeypatch):
    settings = SimulationSettings(**TINY | {"scenes": 2})
    write = generate.write_cloud

    def fail_in_the_second(path, points):
        if "seed0_00001" in path.parts:
            raise OSError("No space left on device")
        write(path, points)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(generate, "write_cloud", fail_in_the_second)
        simulate(tmp_path / "a", settings)
    assert {path.parts[2] for path in contents(tmp_path / "a")} == {"seed0_00000"}
    assert simulate(tmp_path / "a", settings)[1:] == (1, 1, 1)
    simulate(tmp_path / "b", settings)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_the_command_never_overwrites(tmp_path, capsys):
    command = [
        "simulate",
        "-o",
        str(tmp_path),
        "--scenes",
        "1",
        "--frames",
        "1",
        "--agents",
        "1",
        "--no-cameras",
    ]
    assert main([*command, "--beams", "64", "16"]) == 0
    before = contents(tmp_path)
    assert {path.name for path in before} == {
        "000000.yaml",
        "000000.pcd",
        "000000_16.pcd",
        "data_protocol.yaml",
    }
    capsys.readouterr()
    assert main([*command, "--beams", "64", "16", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["reused"] == 1
    assert main([*command, "--beams", "32"]) == 1
    assert "seed0_00000 exists" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "bad",
    [
        {"beams": (8,)},
        {"split": "../up"},
        {"frames": 700},
        {"agents": 2, "traffic_from": "a"},
        {"image_width": 50},
    ],
)
def test_impossible_settings_are_refused(bad):
    with pytest.raises(ValidationError):
        SimulationSettings(**bad)


def test_recorded_traffic_keeps_its_agents_poses_and_vehicles(data, tmp_path):
    source = data.frames[0].ego.index.folder.parent
    again = open_dataset(simulate(tmp_path, SimulationSettings(traffic_from=source, cameras=False)).folder)
    for old, new in zip(data, again, strict=True):
        for a, b in zip(old.samples, new.samples, strict=True):
            assert (a.sequence, a.frame, a.agent) == (b.sequence, b.frame, b.agent)
            np.testing.assert_allclose(a.world_from_agent(), b.world_from_agent(), atol=1e-9)
        _, i, j = np.intersect1d(old.truth().ids, new.truth().ids, return_indices=True)
        assert len(i) > 0.6 * len(old.truth())
        np.testing.assert_allclose(old.truth().boxes[i], new.truth().boxes[j], atol=1e-5)


@pytest.mark.parametrize(("name", "beams"), [("opv2v", 64), ("v2xset", 32)])
def test_rendered_cars_get_as_many_points_as_in_the_genuine_cloud(data_dir, tmp_path, name, beams):
    settings = SimulationSettings(traffic_from=data_dir / name, scenes=1, frames=2, stride=3, cameras=False)
    rendered = {(s.frame, s.agent): s for s in open_dataset(simulate(tmp_path, settings).folder).samples()}
    genuine, ours = [], []
    for sample in open_dataset(data_dir / name).samples():
        if sample.has_cloud():
            boxes = sample.labels().boxes
            genuine += count_points(sample.cloud().points, boxes).tolist()
            ours += count_points(rendered[sample.frame, sample.agent].cloud(beams).points, boxes).tolist()
    assert spearmanr(genuine, ours).statistic > 0.9
    assert np.median(np.divide(ours, genuine)) == pytest.approx(1, abs=0.15)


def test_scenes_are_never_added_to_a_genuine_split(tmp_path, capsys):
    genuine = tmp_path / "OPV2V" / "train" / "2021_08_16_22_26_54"
    genuine.mkdir(parents=True)
    assert main(["simulate", "-o", str(tmp_path)]) == 1
    assert f"{genuine} was not simulated" in capsys.readouterr().err
    assert list(genuine.parent.iterdir()) == [genuine]
