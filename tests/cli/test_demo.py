import json
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

from hero_v2x.cli.app import main
from hero_v2x.cli.demo import RECORDING
from hero_v2x.recordings.storage import read_recording

ROOT = Path(__file__).parents[2]


def test_the_demo_prints_and_writes_and_the_commands_that_follow_it_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("Simulated")
    ap50 = {
        (row[0], row[1]): float(row[2]) for row in re.findall(r"^(\S+) +(\S+) +(0\.\d+) ", text, re.MULTILINE)
    }
    assert ap50["clean", "nms"] > ap50["clean", "ego"] > ap50["severe", "nms"]
    assert ap50["severe", "hero-plus"] > ap50["severe", "ego"]
    report, replay = (Path("hero-demo", name).read_text("utf-8") for name in ("report.html", "replay.html"))
    assert "Simulated" in report
    assert re.search(r'href="(\./)?replay.html"', report)
    assert '<p id="note">simulated' in replay

    assert main(shlex.split(text.rpartition("Try next: hero ")[2])) == 0
    capsys.readouterr()
    assert main(["score", "hero-demo/fused.csv", "hero-demo/recording", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["ap50"] == pytest.approx(ap50["clean", "hero-plus"], abs=5e-4)

    commands = re.findall(r"^hero (view .*)", (ROOT / "docs/viewer.md").read_text("utf-8"), re.MULTILINE)
    assert [main(shlex.split(command)) for command in commands] == [0, 0, 0]
    assert '<p id="note">simulated; disturbed by severe' in Path("severe.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["replay.html", "report.html", "recording/truth.parquet"])
def test_the_demo_leaves_a_file_of_yours_alone(tmp_path, capsys, name):
    mine = tmp_path / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    assert main(["demo", "-o", str(tmp_path)]) == 1
    assert "would be lost" in capsys.readouterr().err
    assert {path: path.read_text() for path in tmp_path.rglob("*.*")} == {mine: "mine"}


def test_the_bundled_recording_is_small_and_is_what_the_detectors_gave(tmp_path):
    assert sum(path.stat().st_size for path in RECORDING.iterdir()) < 2e6
    runpy.run_path(str(ROOT / "scripts/demo_recording.py"))["main"](tmp_path)
    bundled, made = read_recording(RECORDING), read_recording(tmp_path)
    for table in ("frames", "detections", "truth"):
        assert getattr(bundled, table).tobytes() == getattr(made, table).tobytes(), (
            "run scripts/demo_recording.py"
        )
    teams = np.unique(bundled.frames[["sequence", "agent", "detector"]].tolist(), axis=0)
    assert np.sort(teams[:, 2].reshape(-1, 4)).tolist() == [[0, 1, 2, 3]] * len(bundled.sequences)
