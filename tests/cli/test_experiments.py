"""`hero benchmark` and `hero sweep`, with their reports."""

import csv
import json
import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from hero_v2x.cli.app import main
from hero_v2x.recordings.storage import write_recording
from hero_v2x.recordings.synthetic import synthetic_recording

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/experiments.md").read_text(encoding="utf-8")


@pytest.fixture
def hero(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds `hero-demo/recording`, for which SCENE stands."""
    monkeypatch.chdir(tmp_path)
    write_recording(synthetic_recording(12), "hero-demo/recording")

    def run(command, fails=False):
        capsys.readouterr()
        status = main(shlex.split(command.replace("SCENE", "hero-demo/recording")))
        out, err = capsys.readouterr()
        assert (status != 0) == fails, err
        return err if fails else json.loads(out) if "--json" in command else out

    return run


def read(path):
    return [*csv.DictReader(Path(path).read_text().splitlines())]


def test_the_example_rule_has_its_own_row_and_its_report_has_every_plot(hero, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["own_rule.py", "hero-demo/recording"])
    runpy.run_path(str(ROOT / "examples/own_rule.py"), run_name="__main__")
    Path("hero-benchmark").rename("example")
    monkeypatch.syspath_prepend(ROOT / "examples")
    table = {row["Method"]: float(row["clean AP70"]) for row in read("example/tables/benchmark.csv")}
    assert [*table] == ["ego", "nms", "hero", "hero-plus", "noisy-or"]
    assert table["noisy-or"] != table["hero"]
    plots = {"noise", "delay", "bytes", "precision-recall-ap50", "precision-recall-ap70", "reliability"}
    assert {path.stem for path in Path("example/plots").glob("*.svg")} == plots

    trends = json.loads(Path("example/results.json").read_text())["trends"]
    for axis, worst, best in (("sigma", -1, 0), ("delay", -1, 0), ("max_bytes", 0, -1)):
        line = [row for row in trends[axis] if row["method"] == "hero"]
        assert line[worst]["ap70"] < line[best]["ap70"] == table["hero"]
    assert all(row["bytes_per_message"] <= row["max_bytes"] for row in line[:-1])

    rule = "--method hero --semantics own_rule:noisy_or"
    *_, last = hero(f"benchmark SCENE {rule} --conditions clean --no-report --json")["results"]
    assert (last["method"], last["ap70"]) == ("hero, semantics=own_rule:noisy_or", table["noisy-or"])
    assert not Path("hero-benchmark").exists()


def test_the_manuals_sweep_is_tidy_and_agrees_with_the_benchmark(hero):
    Path("sweep.toml").write_text(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1])
    command = re.search(r"^hero (sweep .*sweep\.toml.*)", MANUAL, re.MULTILINE)[1]
    result = hero(f"{command} --json")
    assert result == {
        k: v for k, v in json.loads(Path("hero-sweep/results.json").read_text()).items() if k in result
    }
    assert (result["seeds"], result["disturbance"]["delay"]) == ([0, 1], 0.1)
    runs = read("hero-sweep/tables/runs.csv")
    assert [*runs[0]][:6] == ["method", "sigma", "geometry", "max_bytes", "seed", "ap30"]
    assert len(runs) == 2 * 2 * (1 + 2)
    point = {"sigma": "0.5", "geometry": "mean-box", "max_bytes": "256", "seed": "1"}
    (run,) = [run for run in runs if point.items() <= run.items()]
    same = "--methods hero --geometry mean-box --gate.distance 4 --max-bytes 256 --sigma 0.5 --delay 0.1"
    *_, row = hero(f"benchmark SCENE {same} --seeds 2 --no-report --json")["results"]
    assert float(run["ap50"]) == row["runs"][1]["ap50"] != row["runs"][0]["ap50"]
    assert {"sigma.pdf", "max_bytes.svg"} <= {path.name for path in Path("hero-sweep/plots").iterdir()}


def test_the_manuals_python_runs(hero, capsys):
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], {})
    assert capsys.readouterr().out.splitlines()[-1].startswith("{'method': 'hero-plus', 'delay': 0.3} 0.")


def test_a_sweeps_table_and_summary_name_the_options_that_are_held(hero):
    title = hero("sweep SCENE --method nms --condition severe --loss 0.1 --seeds 1").splitlines()[0]
    assert "with condition=severe, loss=0.1, on recording;" in title
    assert "of method, with condition=severe, loss=0.1." in Path("hero-sweep/report.html").read_text("utf-8")


def test_a_sweep_leaves_the_baselines_as_they_are(hero):
    lines = hero("sweep SCENE --tracking true false").splitlines()
    rows = {(row["method"], row["tracking"]): row["ap50"] for row in read("hero-sweep/tables/runs.csv")}
    ours = {(method, tracking) for method in ("hero", "hero-plus") for tracking in ("true", "false")}
    assert {*rows} == {("ego", ""), ("nms", "")} | ours
    assert len({*rows.values()}) == 6
    assert lines[4].split()[:3] == ["-", "nms", f"{float(rows['nms', '']):.3f}"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("sweep SCENE --sigma 0 -1", "sigma: Input should be greater"),
        ("sweep SCENE --max-bytes any", "`default` leaves an option unset"),
        ("sweep SCENE --condition fog", "condition must be one of clean"),
        ("sweep SCENE --settings misplaced.toml", "it belongs under [disturbance]"),
        ("sweep SCENE --settings empty.toml", "sigma needs a list of at least one value"),
        ("sweep SCENE --workers 2 --cluster tcp://127.0.0.1:1", "not both"),
        ("sweep SCENE --semantics absent:rule", "cannot import the rule"),
        ("sweep SCENE -o empty.toml", "is a file"),
        ("benchmark SCENE --max-bytes 256 --no-wire", "do nothing with --no-wire"),
        ("benchmark SCENE -o .", "report.html was not written by hero"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(hero, command, cause):
    Path("misplaced.toml").write_text("[fusion]\nsigma = [0, 1]\n")
    Path("empty.toml").write_text("[disturbance]\nsigma = []\n")
    Path("report.html").write_text("mine")
    before = {*Path().rglob("*")}
    assert cause in hero(command, fails=True)
    assert {*Path().rglob("*")} == before


def test_results_say_that_a_recording_is_simulated_or_already_disturbed(hero):
    write_recording(synthetic_recording(12), "made", {"origin": "simulated"})
    hero("disturb made -o OPV2V-H --sigma 1 --delay 0.2")
    remarks = "simulated; already disturbed: sigma=1, delay=0.2"
    for command, table in (("benchmark --conditions clean --seeds 1", "benchmark"), ("sweep", "sweep")):
        assert f"OPV2V-H ({remarks})" in hero(f"{command} --methods nms -o out -- OPV2V-H").splitlines()[0]
        for name in ("report.html", "results.json", f"tables/{table}.md"):
            assert remarks in Path("out", name).read_text("utf-8")
    hero("view OPV2V-H")
    assert f'<p id="note">{remarks}<' in Path("replay.html").read_text("utf-8")


@pytest.mark.parametrize(
    "command", ["demo -o new", "benchmark SCENE", "sweep SCENE", "view SCENE", "reproduce SCENE"]
)
def test_a_read_only_folder_is_named_before_the_work(hero, monkeypatch, command):
    # Root may write anywhere, whatever a folder's mode.
    monkeypatch.setattr(os, "access", lambda path, mode: not (mode & os.W_OK and Path(path) == Path.cwd()))
    assert f"cannot write in {Path.cwd()};" in hero(command, fails=True)
