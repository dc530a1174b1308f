"""`hero reproduce` on ready recordings."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hero_v2x.cli.app import main
from hero_v2x.recordings.origin import recorded_origin
from hero_v2x.recordings.storage import write_recording


def written(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in (folder / "tables").iterdir()}


def test_the_tables_hold_what_each_team_can_see(recordings, reproduce, table, tmp_path):
    reproduce(recordings())

    def row(name, method):
        (found,) = (row for row in table(f"simulated-{name}") if row["Method"] == method)
        return found["Figures"], [float(value) for key, value in found.items() if key.endswith("AP50")]

    # Of ten cars the ego sees four. Each LiDAR adds two, and each camera one; what silent agents see still counts.
    assert row("table-1", "ego") == ("Ours, on simulated scenes", pytest.approx([0.4] * 3))
    for method in ("nms", "hero", "hero-plus"):
        assert row("table-1", method)[1] == pytest.approx([0.5, 0.7, 0.8])
        assert row("table-2-vehicles", method)[1] == pytest.approx([0.6, 0.5, 0.5])
        assert row("table-2-roadside", method)[1] == pytest.approx([0.6, 0.5, 0.5])
    assert row("table-1", "HERO") == ("The paper's, on OPV2V-H", [0.881, 0.922, 0.922])
    assert row("table-2-roadside", "HERO") == ("The paper's, on DAIR-V2X", [0.823, 0.744, 0.753])

    # A message takes 71 bytes, and 24 a box.
    sizes = {
        row["Team"]: float(row["Ours, on simulated scenes Bytes a frame"])
        for row in table("simulated-traffic")
    }
    assert (sizes["LP + CE"], sizes["LP + CE + LS + CR"]) == (71 + 2 * 24, 3 * 71 + 7 * 24)

    for name, count in (("table-3", 4), ("table-4", 8)):
        variants = [row["Variant"] for row in table(f"simulated-{name}")]
        assert variants[count:] == ["ego", "nms", "hero-plus"]
    steps = {
        row["Variant"]: row["Ours, on simulated scenes AP70, disturbed"] for row in table("simulated-table-3")
    }
    assert float(steps["both (hero)"]) > float(steps["neither"])

    files = written(tmp_path / "out")
    for name, text in files.items():
        assert name.startswith("simulated-")
        assert "Ours, on OPV2V" not in text and "Ours, on DAIR" not in text
        assert name.endswith(".csv") or "on simulated scenes" in text
    assert "the simulator's roadside unit" in files["simulated-table-2-roadside.md"].replace("\\", "")
    assert "guess" in files["simulated-table-1.tex"]


def test_a_lone_recording_is_not_named_after_its_folder(street, reproduce, tmp_path):
    write_recording(street("lp"), tmp_path / "OPV2V-H <b>")
    result = reproduce(tmp_path / "OPV2V-H <b>")
    assert result["sources"][0]["origin"] == "unverified"
    stems = {name.rpartition(".")[0] for name in written(tmp_path / "out")}
    assert stems == {f"unverified-{name}" for name in ("table-3", "table-4", "traffic", "claims", "protocol")}
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "on unverified data" in re.search("<title>(.*)</title>", page)[1]
    assert "OPV2V-H <b>" not in page and "Ours, on OPV2V" not in page


def test_a_cut_of_a_published_split_is_unverified(recordings):
    folder = recordings(origin="opv2v-h", kinds=["lp"]) / "lp-small"
    assert (recorded_origin(folder, 2170), recorded_origin(folder, 8)) == ("opv2v-h", "unverified")


def test_only_what_changed_is_redone(street, reproduce, table, tmp_path):
    test, fit = tmp_path / "test", tmp_path / "fit"
    write_recording(street("lp"), test)
    write_recording(street("lp", scenes="c"), fit)
    first = reproduce(test, "--fit", fit)
    cells = first["made"]["score"]
    assert (first["made"]["calibrate"], first["reused"]) == (3, {})
    assert len(table("unverified-evidence")) == 8

    moved = shutil.move(test, tmp_path / "moved")
    again = reproduce(moved, "--fit", fit)
    assert (again["made"], again["reused"]) == ({}, first["made"])
    assert again["sources"][0]["cells"] == first["sources"][0]["cells"]

    assert reproduce(moved, "--fit", fit, "--heights", "-4", "4")["made"] == {"score": cells}
    # Room for one box leaves the baselines, two in two conditions, as they were.
    assert reproduce(moved, "--fit", fit, "--max-bytes", "95")["made"] == {"score": cells - 4}
    assert table("unverified-traffic")[0]["Ours, on unverified data Bytes a message"] == "95"
    write_recording(street("lp", alpha=8.0), moved)
    assert reproduce(moved, "--fit", fit)["made"] == {"score": cells}


_KILLED = """
import os, pathlib, signal, sys
for name in ("torch", "lightning", "safetensors", "PIL", "yaml", "pypcd4"):
    sys.modules[name] = None
from hero_v2x.cli.app import main
replace, kept = pathlib.Path.replace, []
def replace_or_die(path, target):
    kept.extend([path] * path.name.startswith("unfinished"))
    if len(kept) == 6:
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(path, target)
pathlib.Path.replace = replace_or_die
main(sys.argv[1:])
"""


def test_a_killed_run_resumes_and_needs_no_extra(recordings, reproduce, tmp_path):
    source = recordings()
    command = [sys.executable, "-c", _KILLED, "reproduce", source, "-o", tmp_path / "out", "--seeds", "2"]
    assert subprocess.run([*command, "--workers", "1"], timeout=600).returncode == -9
    resumed, whole = reproduce(source), reproduce(source, output="whole")
    assert resumed["reused"] == {"score": 5}
    assert resumed["made"]["score"] == whole["made"]["score"] - 5
    assert written(tmp_path / "out") == written(tmp_path / "whole")
    assert not list((tmp_path / "out").rglob("unfinished*"))

    recordings(kinds=["cr"], alpha=8.0)
    changed = reproduce(source)
    # LP + CE, LP + CE + LS, LP + LS and two of the roadside pairs have no CR.
    assert changed["reused"] == {"score": 5 * 4}


def test_a_fit_scene_may_have_a_test_scenes_name_and_the_output_has_a_default(street, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = street("lp", scenes="a")
    other.truth["x"] += 0.1
    write_recording(other, "fit")
    write_recording(street("lp"), "test")
    assert main(["reproduce", "test", "--fit", "fit", "--seeds", "1", "--workers", "1"]) == 0
    assert (tmp_path / "hero-reproduce" / "report.html").is_file()


def test_bad_input_is_explained(recordings, reproduce, tmp_path):
    source = recordings()
    assert "does not exist" in reproduce(tmp_path / "nothing")
    assert "has no recording for ce, cr" in reproduce(recordings("two", kinds=["lp", "ls"]))
    assert "tested ones ('b')" in reproduce(source, "--fit", recordings("overlap", scenes="bc", alpha=8.0))
    assert "holds the recordings 'mine'" in reproduce(
        shutil.copytree(source / "lp-small", tmp_path / "several" / "mine").parent
    )
    assert "must be a folder of recordings" in reproduce(source, "--fit", source / "lp-small")
    assert "is for a data set" in reproduce(source, "--split", "test")
    assert "minimum of the window" in reproduce(source, "--heights", "1", "0")
    assert main(["disturb", str(source / "lp-small"), "-o", str(tmp_path / "late"), "--delay", "0.1"]) == 0
    assert "is disturbed already" in reproduce(tmp_path / "late")
    shutil.copytree(source / "lp-small", source / "lp-full")
    assert "both lp-full and lp-small" in reproduce(source)
    (tmp_path / "out").mkdir(exist_ok=True)
    (tmp_path / "out" / "report.html").write_text("mine")
    assert "would be lost" in reproduce(source / "lp-small")


def test_the_manuals_first_command(recordings, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "reproducing.md").read_text(encoding="utf-8")
    command = shlex.split(re.search("^hero (reproduce .*)", page, re.MULTILINE)[1])
    recordings(command[1])
    recordings(command[3], scenes="c")
    monkeypatch.chdir(tmp_path)
    assert main([*command, "--seeds", "1"]) == 0
    printed = capsys.readouterr().out
    assert re.findall(r"^Table (\d).*, on simulated scenes$", printed, re.MULTILINE) == [*"12234"]
    assert "Not calibrated" not in printed
