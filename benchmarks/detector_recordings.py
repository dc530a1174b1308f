"""Run one detector on every agent of some fixed generated scenes, and write a compact recording.

    python benchmarks/detector_recordings.py scenes runs/lp/detector.safetensors recordings/lp-small
    python benchmarks/detector_recordings.py scenes runs/lp/detector.safetensors recordings-fit/lp-small --split fit

The scenes are generated under the first folder, unless they are already there.
"""

import os
from pathlib import Path
from typing import Annotated, Literal

import cyclopts
import numpy as np

from hero_v2x.arrays import BOX_FIELDS
from hero_v2x.cli.console import progress
from hero_v2x.datasets import open_dataset
from hero_v2x.datasets.origin import origin_of
from hero_v2x.detectors.hardware import Machine
from hero_v2x.detectors.predictor import Predictor
from hero_v2x.detectors.settings import Hardware
from hero_v2x.detectors.team import Team
from hero_v2x.detectors.weights import load_detector
from hero_v2x.recordings.storage import write_recording
from hero_v2x.simulation.generate import simulate
from hero_v2x.simulation.settings import SimulationSettings

SCENES = {
    split: SimulationSettings(split=split, scenes=scenes, frames=frames, beams=(64, 32), image_width=640)
    for split, scenes, frames in (("test", 6, 25), ("fit", 7, 15))
}
# The radio range of HEAL's test that adds agents in order.
LINK_RANGE = 180.0
# Rounding to binary fractions leaves few distinct values, which compress. Errors are 0.3 m or more.
_BOX_STEPS = dict.fromkeys(BOX_FIELDS, 2.0**-5) | {"x": 2.0**-6, "y": 2.0**-6, "yaw": 2.0**-7}
_EVIDENCE_BITS = {"score": 11, "alpha_pos": 7, "alpha_neg": 7, "nu": 5, "var_x": 5, "var_y": 5}


def main(
    scenes: Path,
    weights: Path,
    output: Path,
    *,
    split: Literal["test", "fit"] = "test",
    hardware: Annotated[Hardware, cyclopts.Parameter(name="*")] = Hardware(),  # noqa: B008 - frozen
) -> None:
    """As `hero detect` with one detector, but rounded so that it can be kept in git."""
    predictor = Predictor(load_detector(weights), Machine.of(hardware))
    folder = simulate(scenes, SCENES[split].model_copy(update={"workers": os.cpu_count() or 1})).folder
    dataset = open_dataset(folder)
    with progress("Frames") as report:
        recording = Team([predictor]).record(dataset, LINK_RANGE, report)
    assert recording.truth is not None
    for table in (recording.detections, recording.truth):
        for field, step in _BOX_STEPS.items():
            table[field] = np.round(table[field] / step) * step
    for field, bits in _EVIDENCE_BITS.items():
        mantissa, exponent = np.frexp(recording.detections[field])
        recording.detections[field] = np.ldexp(np.round(np.ldexp(mantissa, bits)), exponent - bits)
    details = {
        "scenes": SCENES[split].model_dump(mode="json", exclude={"workers"}),
        "origin": origin_of(dataset),
        "min_probability": predictor.min_probability,
        "link_range": LINK_RANGE,
        "precision": str(predictor.machine.dtype),
        "detectors": [predictor.settings.model_dump(mode="json")],
    }
    write_recording(recording, output, details)


if __name__ == "__main__":
    cyclopts.run(main)
