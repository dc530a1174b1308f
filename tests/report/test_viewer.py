import base64
import json
import math
import re
import shlex
import sys
import webbrowser
import zlib
from pathlib import Path

import numpy as np
import pytest

from hero_v2x.cli.app import main
from hero_v2x.recordings.schema import recording_from_columns
from hero_v2x.recordings.storage import write_recording
from hero_v2x.recordings.synthetic import synthetic_recording
from hero_v2x.report.viewer.scenes import whereabouts


@pytest.fixture
def hero(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds the recording `scene`; gives its output, or its error."""
    monkeypatch.chdir(tmp_path)
    write_recording(synthetic_recording(12), "scene")

    def run(command, fails=False):
        status = main(shlex.split(command))
        out, err = capsys.readouterr()
        assert (status != 0) == fails, err
        return err if fails else json.loads(out) if "--json" in command else out

    return run


def stored(path="replay.html"):
    return json.loads(re.search(r'"application/json">(.*?)</script>', Path(path).read_text("utf-8"))[1])


def unpack(column):
    planes = np.frombuffer(zlib.decompress(base64.b64decode(column["data"])), np.uint8)
    return planes.reshape(column["width"], -1).T.copy().view(f"<f{column['width']}")[:, 0]


def test_it_shows_what_disturb_fuse_and_score_give(hero):
    shown = hero("view scene --condition severe --seed 3 --ego car-1 --json")
    hero("disturb scene -o noisy --condition severe --seed 3 --ego car-1")
    assert [*shown["methods"]] == ["nms", "hero-plus"]
    for method, precisions in shown["methods"].items():
        hero(f"fuse noisy --method {method} --ego car-1 -o fused.parquet")
        assert precisions.items() <= hero("score fused.parquet noisy --json").items()


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("--method nms", ["ego", "nms"]),
        ("--methods hero", ["hero"]),
        ("--method hero --geometry mean-box", ["hero", "hero, geometry=mean-box"]),
    ],
)
def test_which_methods_are_compared(hero, flags, names):
    hero(f"view scene {flags}")
    assert [method["name"] for method in stored()["methods"]] == names


def test_chosen_sequences_and_an_ellipse_worked_out_by_hand(hero):
    rows = [f"{name},7,ego,10,0,0,4,2,1.5,0,0.6,2.5,2.5,1.5\n" for name in ("007", "b", "c")]
    header = "sequence,frame,agent,x,y,z,length,width,height,yaw,score,var_x,var_y,cov_xy\n"
    Path("boxes.csv").write_text(header + "".join(rows))
    assert hero("view boxes.csv --sequences c 007 --json")["methods"] == {"nms": {}, "hero-plus": {}}
    replay = stored()
    assert unpack(replay["frames"]["sequence"]).tolist() == [0, 2]
    # The variances along the diagonals are 4 and 1.
    ellipse = [unpack(replay["methods"][0]["objects"][name])[0] for name in ("major", "minor", "tilt")]
    assert ellipse == pytest.approx([2 * math.sqrt(-2 * math.log(0.05)), 0.5, math.pi / 4], rel=0.005)


def test_an_agent_is_where_it_sent_its_newest_message_that_has_arrived():
    # The unit's second message is overtaken by its third. The ego faces the world's y.
    frames = {
        "sequence": ["a"] * 6,
        "frame": [0, 1, 2] * 2,
        "agent": ["ego"] * 3 + ["rsu"] * 3,
        "time": [0.1, 0.2, 0.4, 0.0, 0.1, 0.2],
        "arrival": [0.1, 0.2, 0.4, 0.1, 0.35, 0.3],
        **{"x": [0] * 6, "y": [0, 0, 0, 5, 6, 7], "yaw": [math.pi / 2] * 6},
    }
    box = dict.fromkeys(("x", "y", "z", "length", "width", "height", "yaw", "score"), (1.0,))
    recording = recording_from_columns(frames, {"sequence": ["a"], "frame": [0], "agent": ["ego"], **box})
    places = whereabouts(recording, "ego", np.array([0, 1, 2, 2]), np.array([1, 1, 1, 0]))
    assert places["age"] == pytest.approx([0.1, 0.2, 0.2, 0])
    assert places["true_x"] == pytest.approx([5, 5, 7, 0])
    assert not places["disturbed"].any()


def test_it_opens_a_browser_only_from_a_terminal(hero, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    hero("view scene --methods ego")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    hero("view scene --methods ego --no-browser")
    assert not opened
    hero("view scene --methods ego")
    assert opened == [Path("replay.html").resolve().as_uri()]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o mine.html", "mine.html is not a replay that hero wrote"),
        ("-o scene/truth.parquet", "would change the input"),
        ("-o replay.png", "must end in .html"),
        ("--sequences other", "no sequence 'other'; choose from 'simulated'"),
        ("--ego bus", "no agent named 'bus'"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(hero, tmp_path, flags, cause):
    hero("view scene --methods ego")
    Path("mine.html").write_text("<h1>Mine</h1>")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert cause in hero(f"view scene {flags}", fails=True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
