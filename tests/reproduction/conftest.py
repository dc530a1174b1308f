import csv
import json

import pytest

from hero_v2x.cli.app import main
from hero_v2x.recordings.schema import recording_from_columns
from hero_v2x.recordings.storage import write_recording

# Ten cars stand in the window, and an eleventh beyond it. As text, "10" comes before "9".
SEEN = {"ego": [0, 1, 2, 3], "10": [0, 4, 5], "9": [0, 6, 7], "-1": [0, 8, 9, 10]}
PLACES = {"ego": 0.0, "10": 20.0, "9": -15.0, "-1": 40.0}


def _columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def _car(number):
    return {"x": 120.0 if number == 10 else 9.0 * number - 40, "y": 6.0, "z": -1.0, "yaw": 0.0} | {
        "length": 4.5,
        "width": 2.0,
        "height": 1.5,
    }


@pytest.fixture(scope="session")
def street():
    """Makes one detector's recording. Boxes are exact, and a camera finds only an agent's first two cars."""

    def make(kind, scenes=("a", "b"), alpha=9.0, shift=0.0, no_unit_in=()):
        frames, boxes, truth = [], [], []
        evidence = {"alpha_pos": alpha, "alpha_neg": 1.5, "nu": 2.0, "var_x": 0.04, "var_y": 0.04}
        for scene, frame in ((scene, frame) for scene in scenes for frame in range(4)):
            moment = {"sequence": scene, "frame": frame}
            truth += [moment | _car(number) for number in range(11)]
            for agent, cars in SEEN.items():
                if agent == "-1" and scene in no_unit_in:
                    continue
                key, x = moment | {"agent": agent}, PLACES[agent] + shift
                pose = {"x": x, "y": 0.0, "yaw": 0.0, "xy_std": 0.0, "yaw_std": 0.0}
                frames.append(key | pose | {"time": frame / 10, "detector": kind})
                for number in cars[:2] if kind[0] == "c" else cars:
                    boxes.append(key | _car(number) | {"x": _car(number)["x"] - x} | evidence)
        return recording_from_columns(*map(_columns, (frames, boxes, truth)))

    return make


@pytest.fixture
def recordings(street, tmp_path):
    """Writes a folder with a recording for each detector."""

    def write(name="recordings", origin="simulated", kinds=("lp", "ls", "ce", "cr"), **changes):
        for kind in kinds:
            details = {"origin": origin, "link_range": 180.0} if origin else {}
            write_recording(street(kind, **changes), tmp_path / name / f"{kind}-small", details)
        return tmp_path / name

    return write


@pytest.fixture
def reproduce(tmp_path, capsys):
    """Runs the command into tmp_path/out, and gives its JSON."""

    def run(*arguments, output="out"):
        flags = ["-o", tmp_path / output, "--seeds", "2", "--workers", "1", "--json"]
        status = main(["reproduce", *map(str, [*arguments, *flags])])
        printed = capsys.readouterr()
        return json.loads(printed.out) if status == 0 else printed.err

    return run


@pytest.fixture
def table(tmp_path):
    def read(name):
        with (tmp_path / "out" / "tables" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return read
