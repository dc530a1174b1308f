"""Accuracy and evidence of a finished run, after each of its two stages.

python benchmarks/detector_accuracy.py runs/lp scenes --split test
"""

import json
from pathlib import Path
from typing import Annotated

import cyclopts

from hero_v2x.cli.console import print_json
from hero_v2x.datasets import open_dataset
from hero_v2x.detectors.assessment import assess
from hero_v2x.detectors.examples import read_example
from hero_v2x.detectors.hardware import Machine
from hero_v2x.detectors.loading import prefetch
from hero_v2x.detectors.predictor import Predictor
from hero_v2x.detectors.readings import usable_samples
from hero_v2x.detectors.run_folder import RunFolder
from hero_v2x.detectors.settings import MIN_PROBABILITY, Hardware
from hero_v2x.detectors.weights import load_detector


def main(
    run: Path,
    data: Path,
    *,
    split: str | None = None,
    agent: str | None = None,
    min_probability: float = MIN_PROBABILITY,
    workers: int = 0,
    hardware: Annotated[Hardware, cyclopts.Parameter(name="*")] = Hardware(),  # noqa: B008 - frozen
) -> None:
    """Print the figures as JSON, with the settings of the run."""
    machine, files = Machine.of(hardware), RunFolder(run)
    detectors = {stage: load_detector(files.weights(stage)) for stage in ("warmup", "evidential")}
    settings = detectors["evidential"].settings
    samples = usable_samples(open_dataset(data, split).samples(agent), settings)
    examples = list(
        prefetch(lambda index: read_example(samples[index], settings), range(len(samples)), workers)
    )
    figures = {
        stage: assess(Predictor(detector, machine, min_probability), examples)
        for stage, detector in detectors.items()
    }
    print_json(
        {
            "evaluated_on": f"{machine.device.type}, {machine.dtype}",
            "min_probability": min_probability,
            "weights_mib": round(files.weights("evidential").stat().st_size / 2**20, 2),
            "stage_one": {
                name: figures["warmup"][name] for name in ("ap30", "ap50", "ap70", "calibration_error")
            },
            "stage_two": figures["evidential"],
            "run": json.loads((run / "run.json").read_text()),
        }
    )


if __name__ == "__main__":
    cyclopts.run(main)
