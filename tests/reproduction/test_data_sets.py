"""`hero reproduce` from sensor data, and what a data set may be called."""

import os
import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

from hero_v2x.datasets import open_dataset
from hero_v2x.datasets.origin import origin_of
from hero_v2x.reproduction.settings import SensingSettings
from hero_v2x.reproduction.stages import Stages
from hero_v2x.simulation.generate import simulate
from hero_v2x.simulation.settings import SimulationSettings

_TINY = """
[detector]
reach = [25.6, 12.8]
trunk = { widths = [16, 16], blocks = [1, 1], lateral = 16, channels = 16 }
[training]
steps = 1
evidence_steps = 1
batch_size = 1
pretrained = false
[lp.training.augmentation]
crop = [12.8, 12.8]
[ls.training.augmentation]
crop = [12.8, 12.8]
[ce.detector]
encoder = { image = [16, 64], neck = 16, bins = 8, channels = 8, levels = 1 }
[cr.detector]
encoder = { image = [16, 64], neck = 16, bins = 8, channels = 8 }
"""


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    for split in ("train", "validate", "test"):
        simulate(
            folder,
            SimulationSettings(split=split, scenes=1, frames=1, agents=2, beams=(64, 32), image_width=64),
        )
    return folder


def test_the_layout_alone_does_not_make_a_data_set_opv2v_h(scenes, tmp_path):
    assert origin_of(open_dataset(scenes, "test")) == "simulated"
    copy = shutil.copytree(scenes, tmp_path / "OPV2V-H", ignore=shutil.ignore_patterns("data_protocol.yaml"))
    dataset = open_dataset(copy, "test")
    assert origin_of(dataset) == "unverified"

    (frame,) = dataset
    sizes = [2] * 6 + [3] * 8 + [4, 5]
    shaped = [
        replace(
            frame, samples=tuple(replace(frame.ego, sequence=str(scene), agent=str(n)) for n in range(size))
        )
        for scene, size in enumerate(sizes)
    ]
    whole = replace(dataset, frames=tuple((shaped * 136)[:2170]))
    assert origin_of(whole) == "opv2v-h"
    assert origin_of(replace(whole, frames=whole.frames[1:])) == "unverified"
    assert origin_of(replace(whole, missing=(Path("000068.pcd"),))) == "unverified"


def test_a_part_of_dair_v2x_is_unverified(data_dir):
    assert origin_of(open_dataset(data_dir / "dair-v2x-c")) == "unverified"


def test_from_sensors_to_tables(scenes, reproduce, table, tmp_path):
    for name in ("torch", "lightning", "timm", "safetensors"):
        pytest.importorskip(name, reason="needs the train extra")
    from hero_v2x.reproduction.sensing import record

    data, tiny = shutil.copytree(scenes, tmp_path / "OPV2V-H"), tmp_path / "tiny.toml"
    tiny.write_text(_TINY)

    def redone(watch=lambda doing: nullcontext(lambda done, total: None), **changes):
        stages = Stages(tmp_path / "out", watch)
        record(data, SensingSettings(settings=tiny, **changes), stages)
        return stages.made

    def interrupt(done, total):
        if done == total:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        redone(lambda doing: nullcontext(interrupt if "ce" in doing else lambda done, total: None))
    (warmed_up,) = (tmp_path / "out").rglob("unfinished-*/warmup.safetensors")
    stamp = warmed_up.stat().st_mtime_ns

    result = reproduce(data, "--settings", tiny)
    assert (result["reused"], result["made"]["train"], result["made"]["detect"]) == ({"train": 1}, 3, 8)
    assert stamp in [path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("warmup.safetensors")]
    assert result["made"]["calibrate"] > 0
    assert (result["sources"][0]["origin"], result["sources"][0]["link_range"]) == ("simulated", 180)
    assert [row["Figures"] for row in table("simulated-table-2-roadside")][:4] == [
        "Ours, on simulated scenes"
    ] * 4

    for path in data.rglob("*.*"):
        os.utime(path)
    assert redone() == {}
    weights = sorted((tmp_path / "out").rglob("detector.safetensors"))
    assert redone(weights=weights) == {}

    first, second, *_ = sorted(data.glob("OPV2V/test/*/*/*_camera0.png"))
    shutil.copy(first, second)
    assert redone() == {"detect": 2}
    first, second, *_ = sorted(data.glob("OPV2V_Hetero/train/*/*/*_32.pcd"))
    shutil.copy(first, second)
    assert redone() == {"train": 1, "detect": 2}

    assert "nothing may be trained or fitted on it" in reproduce(data, "--split", "train")
    assert "give one of each type" in reproduce(data, "--weights", weights[0], weights[0])
