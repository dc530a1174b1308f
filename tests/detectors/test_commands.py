import json
import shutil
from typing import get_args

import numpy as np
import pyarrow.parquet as pq
import pytest

from hero_v2x.cli.app import main
from hero_v2x.datasets import open_dataset
from hero_v2x.datasets.clouds import write_cloud
from hero_v2x.detectors import training
from hero_v2x.detectors.examples import read_example
from hero_v2x.detectors.model import Detector
from hero_v2x.detectors.presets import Kind
from hero_v2x.detectors.weights import load_detector, save_detector
from hero_v2x.recordings.storage import read_recording

# Untrained heads say 0.01 everywhere.
EVERYTHING = ["--min-probability", "0.001", "--device", "cpu"]


def hero(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def weights(tiny, tmp_path_factory):
    paths = {kind: tmp_path_factory.mktemp(kind) / "detector.safetensors" for kind in get_args(Kind)}
    for kind, path in paths.items():
        save_detector(Detector(tiny(kind).detector), path)
    return paths


def test_train_lays_flags_over_the_file_over_the_preset(scenes, tmp_path, capsys):
    changes = tmp_path / "changes.toml"
    changes.write_text(
        "[detector]\nreach = [12.8, 6.4]\n[training]\nsteps = 50\nevidence_steps = 1\nbatch_size = 1\n"
    )
    options = ["--settings", changes, "--steps", 2, "--agent", "roadside", "--validation-split", "train"]
    assert hero("train", scenes, "-o", tmp_path / "run", "--device", "cpu", "--json", *options) == 0
    result = json.loads(capsys.readouterr().out)
    assert [figures["samples"] for figures in result["validation"].values()] == [2, 2]
    assert load_detector(result["weights"]).settings.reach == (12.8, 6.4)
    run = json.loads((tmp_path / "run" / "run.json").read_text())
    assert (run["training"]["steps"], run["training"]["evidence_steps"], run["samples"]["count"]) == (2, 1, 2)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ("[training", "changes.toml: not readable TOML"),
        ("[training]\nstep = 1", "training.step"),
        ("[training.augmentation]\nturn = 45", "is 45 in degrees?"),
        ("[detector]\nname = ''", "detector.name"),
        ("[detector]\nreach = [50, 50]", "multiple of 1.6 m"),
        ("[detector.encoder]\ncell = 0.3", "multiple of the encoder's 0.3 m"),
        ("[detector.encoder]\nbeams = 16", "none of the 6 samples has the 16-beam cloud"),
    ],
)
def test_train_refuses_bad_settings_before_writing(changes, cause, scenes, tmp_path, capsys):
    (tmp_path / "changes.toml").write_text(changes)
    assert hero("train", scenes, "-o", tmp_path / "run", "--settings", tmp_path / "changes.toml") == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_train_counts_missing_files_and_follows_an_assignment(scenes, tmp_path, capsys, monkeypatch):
    shutil.copytree(scenes, tmp_path / "data")
    samples = open_dataset(tmp_path / "data").samples()
    lost = samples[1].index.folder / f"{samples[1].stamp}.yaml"
    lost.unlink()
    types = {sample.sequence: {} for sample in samples}
    for sample in samples:
        types[sample.sequence][sample.agent] = "m1" if sample.roadside else "m2"
    (tmp_path / "types.json").write_text(json.dumps(types))
    trained = []
    monkeypatch.setattr(training, "train", lambda recipe, samples, *_, **__: trained.extend(samples))
    options = ["--agent", "m1", "--assignment", tmp_path / "types.json"]
    assert hero("train", tmp_path / "data", "-o", tmp_path / "run", *options) == 0
    assert [sample.agent for sample in trained] == ["-1", "-1"]
    assert str(lost) in capsys.readouterr().err


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_only_the_first_of_several_processes_prints(options, scenes, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("lightning.pytorch.utilities.rank_zero_only.rank", 1)
    monkeypatch.setattr(training, "train", lambda *_, **__: tmp_path / "detector.safetensors")
    assert hero("train", scenes, "-o", tmp_path, *options) == 0
    assert capsys.readouterr() == ("", "")


def test_a_failed_download_leaves_the_folder_free_for_other_settings(scenes, tmp_path, capsys, monkeypatch):
    def offline(*_, **__):
        raise FileNotFoundError("no connection")

    monkeypatch.setattr("timm.create_model", offline)
    assert hero("train", scenes, "--detector", "ce", "-o", tmp_path / "run") == 1
    assert "set pretrained and freeze_image_backbone to false" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_camera_sample_with_neither_depth_nor_cloud_is_taught_no_depth(scenes, tiny, tmp_path):
    shutil.copytree(scenes, tmp_path / "data", ignore=shutil.ignore_patterns("*.pcd", "*_depth*"))
    example = read_example(open_dataset(tmp_path / "data").samples()[0], tiny("ce").detector)
    assert len(example.boxes)
    assert not example.depths.metres.any()


def test_detect_deals_the_detectors_in_turn_and_writes_evidence(scenes, weights, tmp_path, capsys):
    team = [weights[kind] for kind in ("lp", "ce", "ls", "cr")]
    assert hero("detect", scenes, *team, "-o", tmp_path, "--link-range", 1000, "--json", *EVERYTHING) == 0
    frames, boxes = (
        pq.read_table(tmp_path / f"{name}.parquet").to_pydict() for name in ("frames", "detections")
    )
    assert sorted(frames["detector"]) == sorted(["lp-small", "ce-small", "ls-small"] * 2)
    assert {d for agent, d in zip(frames["agent"], frames["detector"], strict=True) if agent == "ego"} == {
        "lp-small"
    }
    assert min(boxes["alpha_pos"] + boxes["alpha_neg"]) >= 1
    assert min(boxes["nu"] + boxes["var_x"] + boxes["var_y"]) > 0
    assert len(read_recording(tmp_path).truth) > 0
    counts = {"messages": 6, "detections": len(boxes["x"]), "dropped_points": 0}
    assert counts.items() <= json.loads(capsys.readouterr().out).items()


def test_detect_refuses_a_folder_of_the_users_before_any_work(scenes, tmp_path, capsys):
    (tmp_path / "truth.csv").write_text("mine")
    assert hero("detect", scenes, tmp_path / "never opened", "-o", tmp_path) == 1
    assert "truth.csv" in capsys.readouterr().err


def test_detect_survives_empty_nan_and_missing_clouds(scenes, weights, tmp_path, capsys, caplog):
    shutil.copytree(scenes, tmp_path / "data")
    others = open_dataset(tmp_path / "data").frames[0].samples[1:]
    empty, missing = (sample.index.folder / f"{sample.stamp}.pcd" for sample in others)
    write_cloud(empty, np.array([[np.nan, 0, 0, 0]] * 3, np.float32))
    missing.unlink()
    options = ["-o", tmp_path / "out", "--link-range", 1000, *EVERYTHING]
    assert hero("detect", tmp_path / "data", weights["lp"], *options) == 0
    assert "Dropped 3 points" in capsys.readouterr().err
    assert "left out 1 of 6 samples" in caplog.text
    frames, boxes = (pq.read_table(tmp_path / "out" / f"{name}.parquet") for name in ("frames", "detections"))
    assert (len(frames), len(boxes.group_by(["sequence", "agent"]).aggregate([]))) == (5, 4)


def test_detect_gives_each_side_of_dair_its_own_detector(data_dir, weights, tmp_path):
    assert (
        hero("detect", data_dir / "dair-v2x-c", weights["lp"], weights["cr"], "-o", tmp_path, *EVERYTHING)
        == 0
    )
    frames = pq.read_table(tmp_path / "frames.parquet").to_pydict()
    assert set(zip(frames["agent"], frames["detector"], strict=True)) == {
        ("ego", "lp-small"),
        ("roadside", "cr-small"),
    }
