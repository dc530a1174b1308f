import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hero_v2x.arrays import boxes_of
from hero_v2x.cli.app import main
from hero_v2x.datasets import open_dataset
from hero_v2x.datasets.recording import perfect_detections, to_recording
from hero_v2x.recordings.storage import read_recording


@pytest.fixture
def scenario(split, write_frame):
    """Agent 3 is beyond the radio's range, and alone sees vehicle 9."""
    write_frame(1, vehicles={2: (30, 5, 90), 7: (10, 0, 0)})
    write_frame(2, pose=(30, 5, 1.9, 0, 90, 0), vehicles={1: (0, 0, 0), 7: (10, 0, 0)})
    write_frame(3, pose=(90, 0, 1.9, 0, 0, 0), vehicles={9: (99, 0, 0)})
    return split


def imported(source, output, *options):
    assert main(["import", "opv2v", str(source), "-o", str(output), *options]) == 0
    return read_recording(output)


def test_import_writes_poses_labels_and_the_truth_of_agents_in_range(scenario, tmp_path, capsys):
    recording = imported(scenario, tmp_path / "out")
    assert recording.agents == ["2", "ego"]
    assert recording.truth_ids == ["1", "2", "7"]
    assert [recording.frames[0][name] for name in ("x", "y", "yaw", "xy_std")] == pytest.approx(
        [30, -5, -np.pi / 2, 0]
    )
    np.testing.assert_allclose(sorted(boxes_of(recording.detections)[:2, 1]), [-30, -20])
    assert (recording.detections["score"] == 1).all()
    assert "Missing files: 3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "agents", "ids"),
    [
        (["--link-range", "100"], ["2", "3", "ego"], ["1", "2", "7", "9"]),
        (["--most-agents", "1"], ["ego"], ["2", "7"]),
        (["--ego", "3"], ["2", "ego"], ["1", "7", "9"]),
    ],
)
def test_each_option_has_its_effect(scenario, tmp_path, options, agents, ids):
    recording = imported(scenario, tmp_path / "out", *options)
    assert (recording.agents, recording.truth_ids) == (agents, ids)


def test_json_gives_the_counts_and_every_missing_file(scenario, tmp_path, capsys):
    imported(scenario, tmp_path / "out", "--json")
    missing = [str(scenario / "town" / agent / "000068.pcd") for agent in "123"]
    assert json.loads(capsys.readouterr().out) == {
        "frames": 1,
        "messages": 2,
        "detections": 4,
        "missing": missing,
    }


def test_import_replaces_a_recording_of_heros_and_nothing_else(scenario, tmp_path, capsys):
    imported(scenario, tmp_path / "out")
    assert len(imported(scenario, tmp_path / "out", "--most-agents", "1").agents) == 1
    theirs = tmp_path / "out" / "truth.parquet"
    pq.write_table(pa.table({"x": [1.0]}), theirs)
    assert main(["import", "opv2v", str(scenario), "-o", str(tmp_path / "out")]) == 1
    assert "truth.parquet was not written by hero" in capsys.readouterr().err
    assert pq.read_table(theirs).to_pydict() == {"x": [1.0]}


def test_a_frame_with_no_vehicles_is_an_empty_message(split, write_frame, tmp_path):
    write_frame(1)
    recording = imported(split, tmp_path / "out")
    assert (len(recording.frames), len(recording.detections), len(recording.truth)) == (1, 0, 0)


def test_a_silent_agent_still_gives_truth(scenario):
    recording = to_recording(
        open_dataset(scenario), lambda s: perfect_detections(s) if s.agent == "1" else None
    )
    assert (recording.agents, recording.truth_ids) == (["ego"], ["1", "2", "7"])


def test_importing_and_help_need_neither_torch_nor_embree():
    check = (
        "import sys; from hero_v2x.cli import detect, import_datasets, train;"
        "print({'torch', 'embreex'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
