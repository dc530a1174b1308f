"""Check that a detector can learn genuine files, by training on a few and scoring the same few.

    python benchmarks/detector_overfit.py DAIR-V2X-C --detector ls

This shows that readers, labels, calibration and losses agree. It says nothing of unseen data.
"""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cyclopts

from hero_v2x.cli.console import print_json
from hero_v2x.datasets import open_dataset
from hero_v2x.detectors.presets import Kind, Size, preset
from hero_v2x.detectors.readings import usable_samples
from hero_v2x.detectors.run_folder import RunFolder
from hero_v2x.detectors.settings import Hardware, RunSettings
from hero_v2x.detectors.training import train

_NO_AUGMENTATION = {"mirror": False, "turn": 0, "scale": 0, "lift": 0, "corrupt": 0, "crop": None}


def main(
    data: Path,
    *,
    detector: Kind = "lp",
    size: Size = "small",
    steps: int = 600,
    batch_size: int = 2,
    workers: int | None = None,
    hardware: Annotated[Hardware, cyclopts.Parameter(name="*")] = Hardware(),  # noqa: B008 - frozen
) -> None:
    """Print stage one's first and last logged losses, and the final AP, as JSON."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    training = {"steps": steps, "evidence_steps": steps // 10, "batch_size": batch_size, "held_out": 0}
    recipe = preset(
        detector,
        size,
        {"training": {**training, "augmentation": _NO_AUGMENTATION}},
        {"detector": {"encoder": {"beams": "stock"}}} if detector == "ls" else {},
    )
    samples = usable_samples(open_dataset(data).samples(), recipe.detector)
    with TemporaryDirectory() as folder:
        train(recipe, samples, Path(folder), samples, hardware=hardware, run=RunSettings(workers=workers))
        losses = RunFolder(Path(folder)).logged("warmup", "loss")
        final = RunFolder(Path(folder)).logged("evidential", "val_ap50")[-1]
    print_json(
        {
            "detector": recipe.detector.name,
            "training": training,
            "first_losses": losses[0],
            "last_losses": losses[-1],
            **{name: final[f"val_{name}"] for name in ("samples", "objects", "ap50", "ap70")},
        }
    )


if __name__ == "__main__":
    cyclopts.run(main)
