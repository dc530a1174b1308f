"""Time the detectors, beside HEAL's PointPillars if you have a checkout of it.

    hero simulate -o scenes --scenes 8 --frames 1
    python benchmarks/detectors.py scenes --heal ~/HEAL --training lp

Inference is one reading at a time, from memory to boxes after NMS. Training is stage one of a real
run, loader included. Presets have untrained weights and so propose nothing: add `--weights` to time
trained ones too.
"""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any, get_args

import cyclopts
import torch
from detector_heal import Heal

from hero_v2x.cli.console import note, print_json
from hero_v2x.datasets import Sample, open_dataset
from hero_v2x.detectors.hardware import Machine
from hero_v2x.detectors.model import Detector
from hero_v2x.detectors.predictor import Predictor
from hero_v2x.detectors.presets import Kind, preset
from hero_v2x.detectors.readings import read
from hero_v2x.detectors.run_folder import RunFolder
from hero_v2x.detectors.settings import Hardware, Precision, Recipe
from hero_v2x.detectors.training import train
from hero_v2x.detectors.weights import load_detector

_READINGS, _WARM_UP = 8, 3


def main(
    data: Path,
    *,
    split: str | None = None,
    heal: Path | None = None,
    weights: Annotated[tuple[Path, ...], cyclopts.Parameter(consume_multiple=True)] = (),
    training: Annotated[tuple[Kind, ...], cyclopts.Parameter(consume_multiple=True)] = (),
    repeats: int = 20,
    steps: Annotated[int, cyclopts.Parameter(validator=cyclopts.validators.Number(gte=40))] = 100,
    batch_size: int | None = None,
) -> None:
    """Print medians as JSON. `training` names the `full` presets to train for `steps` steps.

    The first 20 steps are not timed. `batch_size` replaces the presets', and HEAL's with them.
    """
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    samples = open_dataset(data, split).samples("vehicle")
    machines = {precision: Machine.of(Hardware(precision=precision)) for precision in get_args(Precision)}
    full_lp, device = preset("lp", "full"), machines["float32"].device
    batch = batch_size or full_lp.training.batch_size
    clouds = [sample.cloud().points for sample in samples[: max(batch, _READINGS)]]
    torch.backends.cudnn.benchmark = True  # For HEAL as for us.
    result: dict[str, Any] = {
        "device": torch.cuda.get_device_name()
        if device.type == "cuda"
        else f"{torch.get_num_threads()} CPU threads",
        "torch": torch.__version__,
        "points": median(map(len, clouds)),
        "parameters": {},
        "inference_ms": {},
        "training_samples_per_second": {},
    }

    def record(table: str, name: str, column: str, value: float) -> None:
        note(f"{table}, {name}, {column}: {value:.2f}")
        result[table].setdefault(name, {})[column] = round(value, 2)

    recipes = [preset(kind, size) for size in ("full", "small") for kind in get_args(Kind)]
    detectors = {recipe.detector.name: Detector(recipe.detector) for recipe in recipes}
    detectors |= {f"{trained.settings.name}, trained": trained for trained in map(load_detector, weights)}
    for name, detector in detectors.items():
        result["parameters"][name] = sum(parameter.numel() for parameter in detector.parameters())
        for precision, machine in machines.items():
            record(
                "inference_ms", name, precision, 1e3 * _inference_seconds(detector, machine, samples, repeats)
            )

    for precision, machine in machines.items() if heal else ():
        assert heal is not None
        theirs = Heal(heal, full_lp.detector, machine)
        result["parameters"]["heal"] = sum(parameter.numel() for parameter in theirs.network.parameters())
        record(
            "inference_ms", "heal", precision, 1e3 * _seconds(theirs.inference(clouds[:_READINGS]), repeats)
        )
        if training:
            rate = len(clouds[:batch]) / _seconds(theirs.training(clouds[:batch]), repeats)
            record("training_samples_per_second", "heal", precision, rate)
    schedule = {"steps": steps, "evidence_steps": 1, "pretrained": False}
    if batch_size:
        schedule["batch_size"] = batch_size
    for kind in training:
        recipe = preset(kind, "full", {"training": schedule})
        record(
            "training_samples_per_second", recipe.detector.name, "default", _training_rate(recipe, samples)
        )
    print_json(result)


def _inference_seconds(
    detector: Detector, machine: Machine, samples: Sequence[Sample], repeats: int
) -> float:
    predictor = Predictor(detector, machine)
    readings = [read(sample, detector.settings) for sample in samples[:_READINGS]]
    return _seconds(lambda index: predictor(readings[index % len(readings)]), repeats)


def _seconds(run: Callable[[int], object], repeats: int) -> float:
    times = []
    for index in range(_WARM_UP + repeats):
        start = time.perf_counter()
        run(index)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return median(times[_WARM_UP:])


def _training_rate(recipe: Recipe, samples: Sequence[Sample]) -> float:
    with TemporaryDirectory() as folder:
        train(recipe, samples, Path(folder))
        rows = RunFolder(Path(folder)).logged("warmup", "samples_per_second")
    return median(row["samples_per_second"] for row in rows[1:])


if __name__ == "__main__":
    cyclopts.run(main)
