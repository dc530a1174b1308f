"""Refit the receiver model that ships with the package. Run it after any change to a step of `hero-plus`.

    python scripts/fit_default_receiver.py v2v4real-fit opv2v-mixed-fit

Each recording is used twice, with calibrated senders and with the built-in mapping, since a receiver cannot
tell which it is hearing.
"""

from pathlib import Path

from cyclopts import run

import hero_v2x.fusion
from hero_v2x.calibration.detectors import fit_detectors, observe
from hero_v2x.calibration.receiver import Source, fit_confidence
from hero_v2x.files import atomic_write
from hero_v2x.fusion.calibration import Calibration
from hero_v2x.fusion.receiver_model import shipped
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording


def main(*recordings: Path, misalignment: float = 0.2) -> None:
    """`misalignment` lies between the values that `hero calibrate` finds on the two recordings."""
    sources = []
    for recording in map(read_recording, recordings):
        models = fit_detectors(observe(recording, "ego"), recording.detectors)
        for calibration in (Calibration(detectors=models), None):
            sources.append(Source(Pipeline(calibration=calibration).prepare(recording), "ego"))
    model = fit_confidence(sources, shipped().model_copy(update={"misalignment": misalignment}))
    with atomic_write(Path(hero_v2x.fusion.__file__).with_name("default_receiver.json")) as temporary:
        temporary.write_text(model.model_dump_json(indent=1) + "\n")


if __name__ == "__main__":
    run(main)
