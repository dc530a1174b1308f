import csv
import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from hero_v2x.cli.app import main
from hero_v2x.recordings.storage import write_recording
from hero_v2x.recordings.synthetic import synthetic_recording


@pytest.fixture
def hero(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds the recording `scene`; gives its output, or its error."""
    monkeypatch.chdir(tmp_path)
    write_recording(synthetic_recording(25), "scene")

    def run(command, fails=False):
        status = main(command.split())
        out, err = capsys.readouterr()
        assert (status != 0) == fails, err
        return err if fails else json.loads(out) if "--json" in command else out

    return run


def test_disturb_fuse_and_score_agree_with_the_benchmark(hero):
    hero("calibrate scene -o calibration.json")
    hero("disturb scene -o noisy --condition severe --delay 0.2")
    same = "--sigma 2 --accuracy absent --delay 0.2 --loss 0.3"
    rows = hero(f"benchmark scene --calibration calibration.json {same} --seeds 1 --no-report --json")
    assert [row["method"] for row in rows["results"]] == ["ego", "nms", "hero", "hero-plus"]
    for row, suffix in zip(rows["results"], ("csv", "parquet") * 2, strict=True):
        hero(f"fuse noisy --calibration calibration.json --method {row['method']} -o fused.{suffix}")
        scored = hero(f"score fused.{suffix} noisy --json")
        for key in ("ap30", "ap50", "ap70", "coverage", "boxes_per_frame"):
            assert scored[key] == pytest.approx(row[key])
    assert rows["results"][-1]["ap50"] > rows["results"][0]["ap50"] + 0.05


def test_the_fused_table_says_what_made_it_and_who_saw_what(hero, tmp_path):
    (tmp_path / "options.toml").write_text(
        "[fusion]\nmethod = 'hero'\ngate = {distance = 3, mahalanobis = 5}\n"
    )
    hero("fuse scene -o fused.parquet --settings options.toml --gate.distance 4")
    table = pq.read_table("fused.parquet")
    made = json.loads(table.schema.metadata[b"hero_v2x"])
    assert (made["fusion"]["method"], made["format_version"]) == ("hero", 1)
    assert made["fusion"]["gate"] == {"distance": 4, "mahalanobis": 5, "variance_floor": 0.3}
    assert table.column_names[:10] == [
        "sequence",
        "frame",
        "x",
        "y",
        "z",
        "length",
        "width",
        "height",
        "yaw",
        "score",
    ]
    assert all(row["source"] in json.loads(row["supporters"]) for row in table.to_pylist())
    hero("fuse scene -o fused.csv")
    assert json.loads((tmp_path / "fused.csv.json").read_text())["fusion"]["method"] == "hero-plus"


@pytest.mark.parametrize("name", ["fused.csv", "fused.parquet"])
def test_score_uses_the_ego_that_fused(hero, name):
    hero(f"fuse scene --ego car-1 -o {name}")
    assert hero(f"score {name} scene --json")["ap50"] > 0.8
    assert "frames of 'car-1', not of 'ego'" in hero(f"score {name} scene --ego ego", fails=True)


CHANGES = {
    "hero": [
        *("--alignment none", "--no-delay-handling", "--geometry mean-box"),
        *("--geometry product-of-experts", "--geometry max-score", "--semantics score-mean"),
        *("--semantics max-score", "--no-reliability", "--min-reliability 0.95"),
        *("--anchor-probability 0.95", "--max-age 0.1", "--gate.variance-floor 5"),
        *("--coarse-gate.distance 0.5", "--freshness.max-speed 5", "--freshness.motion-cap 0.1"),
        *("--tracking", "--top-k 4", "--max-bytes 200"),
        *("--no-wire", "--no-mark-ego"),
    ],
    "hero-plus": [
        *("--no-tracking", "--alignment none", "--alignment translation"),
        *("--delay-handling", "--geometry max-evidence", "--semantics beta-sum"),
        *("--max-coast 0.1", "--unknown-accuracy 0.2", "--min-score 0.5"),
        *("--tight-gate.distance 0.2", "--ego car-1"),
    ],
}


@pytest.mark.parametrize("method", CHANGES)
def test_every_option_has_an_effect_of_its_own(hero, tmp_path, method):
    hero("disturb scene -o noisy --sigma 0.6 --delay 0.2 --accuracy absent")
    results = {}
    for change in ["", *CHANGES[method]]:
        hero(f"fuse noisy -o fused.csv --method {method} {change}")
        assert results.setdefault((tmp_path / "fused.csv").read_text(), change) == change


def test_a_lone_table_with_names_that_a_spreadsheet_would_run(hero, tmp_path):
    (tmp_path / "boxes.csv").write_text(
        "frame,agent,x,y,z,length,width,height,yaw,score,label\n"
        "0,ego,10,0,0,4,2,1.5,0,0.6,=car\n0,@rsu,10.1,0,0,4,2,1.5,0,0.9,=car\n"
    )
    hero("fuse boxes.csv -o fused.csv --method nms")
    (row,) = csv.DictReader((tmp_path / "fused.csv").read_text().splitlines())
    assert (row["x"], row["label"], row["source"], row["supporters"]) == (
        "10.1",
        "'=car",
        "'@rsu",
        '["@rsu"]',
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fuse missing -o fused.csv", "missing does not exist"),
        ("fuse scene -o fused.csv --ego bus", "no agent named 'bus'"),
        ("fuse scene -o fused.csv --calibration none.json", "none.json"),
        ("fuse scene -o fused.csv --top-k -1", "top_k: Input should be greater"),
        ("fuse scene -o fused.csv --geometry best", "geometry must be refined"),
        ("fuse scene -o fused.csv --settings typo.toml", "typo.toml: metod: Extra inputs"),
        ("fuse scene -o fused.txt", "must end in .parquet or .csv"),
        ("fuse scene -o scene/truth.parquet", "would change the input"),
        ("fuse fused.csv -o fused.csv", "would change the input"),
        ("disturb scene -o scene --sigma 1", "would change the input"),
        ("disturb scene -o noisy --delay 200", "delay: Input should be less"),
        ("disturb scene -o noisy", "say what to add"),
        ("score fused.csv scene", "fused.csv, line 2: 'ego' has no frame 99"),
    ],
)
def test_bad_input_is_named_and_earlier_output_stays_whole(hero, tmp_path, command, cause):
    (tmp_path / "typo.toml").write_text("[fusion]\nmetod = 'hero'\n")
    (tmp_path / "fused.csv").write_text("frame,x,y,z,length,width,height,yaw,score\n99,0,0,0,4,2,1,0,1\n")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert cause in hero(command, fails=True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_help_loads_nothing_heavy_and_fusing_needs_no_torch():
    check = (
        "import sys; from hero_v2x.cli.app import main; main(['--help']);"
        "assert not {'numpy', 'numba', 'pydantic'} & set(sys.modules);"
        "main(['fuse', '--help']); assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, check=False).returncode == 0
