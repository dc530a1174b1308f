"""The figures in docs/simulator.md and docs/datasets.md.

    python benchmarks/sensors.py [DATA]

DATA holds the genuine `opv2v`, `v2xset` and `dair-v2x-c` samples that the tests use. Times are CPU
time of the whole process.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from hero_v2x.datasets import open_dataset
from hero_v2x.datasets.support import count_points
from hero_v2x.simulation.generate import simulate
from hero_v2x.simulation.settings import SimulationSettings

RUNS: dict[str, dict[str, Any]] = {
    "64 beams": {"cameras": False, "beams": (64,)},
    "64 beams, one agent a scene": {"cameras": False, "beams": (64,), "agents": 1, "roadside": False},
    "64, 32 and 16 beams": {"cameras": False},
    "those and cameras at 400x300": {"image_width": 400},
    "those and cameras at 800x600": {},
}


def milliseconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def time_simulator(scratch: Path) -> None:
    simulate(scratch / "compile", SimulationSettings(scenes=1, frames=1, image_width=16))
    for name, choices in RUNS.items():
        with TemporaryDirectory(dir=scratch) as output:
            settings = SimulationSettings(scenes=4, frames=8, **choices)
            spent = milliseconds(partial(simulate, Path(output), settings))
            count = len(open_dataset(output).samples())
            size = sum(path.stat().st_size for path in Path(output).rglob("*.*"))
            print(f"{name}: {spent / count:.0f} ms and {size / count / 1e6:.1f} MB an agent a frame")


def time_readers(data: Path, scratch: Path) -> None:
    for state in ("cold", "cached"):
        samples = open_dataset(data / "opv2v").samples()
        spent = sum(milliseconds(sample.labels) for sample in samples)
        print(f"Culver City labels, {state}: {spent / len(samples):.2f} ms a file")
    for name in ("opv2v", "dair-v2x-c"):
        sample = next(sample for sample in open_dataset(data / name).samples() if sample.has_cloud())
        print(f"{name} cloud: {np.median([milliseconds(sample.cloud) for _ in range(9)]):.1f} ms")
    split = scratch / "large"
    for number in range(30_000):
        folder = split / f"scenario{number // 600}" / str(number // 200)
        folder.mkdir(parents=True, exist_ok=True)
        for suffix in (".yaml", ".pcd"):
            (folder / f"{number % 200:06d}{suffix}").touch()
    print(f"opening 30,000 frames' files: {milliseconds(partial(open_dataset, split)):.0f} ms")


def compare_clouds(source: Path, beams: int, scratch: Path) -> None:
    """Points on each labelled car, in the genuine clouds and in our renderings of those frames."""
    settings = SimulationSettings(traffic_from=source, scenes=1, frames=4, cameras=False)
    folder = simulate(scratch / source.name, settings).folder
    rendered = {(sample.frame, sample.agent): sample for sample in open_dataset(folder).samples()}
    genuine, ours = [], []
    for sample in open_dataset(source).samples():
        if sample.has_cloud():
            boxes = sample.labels().boxes
            genuine += count_points(sample.cloud().points, boxes).tolist()
            ours += count_points(rendered[sample.frame, sample.agent].cloud(beams).points, boxes).tolist()
    print(
        f"{source.name}: {np.count_nonzero(genuine)} of {len(genuine)} labels hold points; ours against "
        f"those: rank correlation {spearmanr(genuine, ours).statistic:.2f}, "
        f"median ratio {np.median(np.divide(ours, genuine)):.2f}"
    )


def main() -> None:
    with TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        os.environ["HERO_CACHE"] = str(scratch / "cache")
        time_simulator(scratch)
        for data in map(Path, sys.argv[1:2]):
            time_readers(data, scratch)
            compare_clouds(data / "opv2v", 64, scratch)
            compare_clouds(data / "v2xset", 32, scratch)


if __name__ == "__main__":
    main()
