"""Run one detector on every agent of the fixed test scenes, and write a compact recording.

    python benchmarks/detector_recordings.py scenes runs/lp/detector.safetensors lp-small

The scenes are generated under the first folder, unless they are already there.
"""

import os
from pathlib import Path
from typing import Annotated

import cyclopts
import numpy as np

from hero_v2x.arrays import BOX_FIELDS
from hero_v2x.cli.console import progress
from hero_v2x.datasets import open_dataset
from hero_v2x.detectors.hardware import Machine
from hero_v2x.detectors.predictor import Predictor
from hero_v2x.detectors.settings import Hardware
from hero_v2x.detectors.team import Team
from hero_v2x.detectors.weights import load_detector
from hero_v2x.recordings.storage import write_recording
from hero_v2x.simulation.generate import simulate
from hero_v2x.simulation.settings import SimulationSettings

SCENES = SimulationSettings(split="test", scenes=6, frames=25, beams=(64, 32), image_width=640)
# The radio range of HEAL's test that adds agents in order.
LINK_RANGE = 180.0
# Rounding to binary fractions leaves bytes of zeros, which compress. This is 4 mm, or 4 mrad.
_BOX_STEP = 2.0**-8
_EVIDENCE = ("score", "alpha_pos", "alpha_neg", "nu", "var_x", "var_y")
_EVIDENCE_BITS = 11


def main(
    scenes: Path,
    weights: Path,
    output: Path,
    *,
    hardware: Annotated[Hardware, cyclopts.Parameter(name="*")] = Hardware(),  # noqa: B008 - frozen
) -> None:
    """As `hero detect` with one detector, but rounded so that it can be kept in git."""
    predictor = Predictor(load_detector(weights), Machine.of(hardware))
    folder = simulate(scenes, SCENES.model_copy(update={"workers": os.cpu_count() or 1})).folder
    with progress("Frames") as report:
        recording = Team([predictor]).record(open_dataset(folder), LINK_RANGE, report)
    assert recording.truth is not None
    for table in (recording.detections, recording.truth):
        for field in BOX_FIELDS:
            table[field] = np.round(table[field] / _BOX_STEP) * _BOX_STEP
    for field in _EVIDENCE:
        mantissa, exponent = np.frexp(recording.detections[field])
        recording.detections[field] = np.ldexp(
            np.round(np.ldexp(mantissa, _EVIDENCE_BITS)), exponent - _EVIDENCE_BITS
        )
    details = {
        "scenes": SCENES.model_dump(mode="json", exclude={"workers"}),
        "link_range": LINK_RANGE,
        "precision": str(predictor.machine.dtype),
        "detectors": [predictor.settings.model_dump(mode="json")],
    }
    write_recording(recording, output, details)


if __name__ == "__main__":
    cyclopts.run(main)
