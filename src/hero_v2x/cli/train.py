"""`hero train`."""

import logging
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hero_v2x.cli.console import note, print_json, progress
from hero_v2x.cli.flags import Json, Output
from hero_v2x.cli.import_datasets import note_missing
from hero_v2x.datasets import Sample, open_dataset
from hero_v2x.detectors.presets import Kind, Size, preset
from hero_v2x.detectors.settings import Hardware, RunSettings
from hero_v2x.stored import read_changes


def train(
    data: Path,
    /,
    *,
    output: Output,
    detector: Kind = "lp",
    size: Annotated[Size, Parameter(name="--preset")] = "small",
    split: str = "train",
    validation_split: str | None = None,
    agent: str | None = None,
    assignment: Path | None = None,
    settings: Path | None = None,
    steps: int | None = None,
    evidence_steps: int | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    initial: Path | None = None,
    json: Json = False,
    hardware: Annotated[Hardware, Parameter(name="*")] = Hardware(),  # noqa: B008 - frozen
    run: Annotated[RunSettings, Parameter(name="*")] = RunSettings(),  # noqa: B008 - frozen
) -> None:
    """Train an evidential detector, in the paper's two stages. Run it again to resume.

    Args:
        data: A data set: OPV2V, OPV2V-H, V2XSet, DAIR-V2X-C, or the output of `hero simulate`.
        output: The run's folder. The result is `detector.safetensors` in it.
        detector: PointPillars, SECOND, or Lift-Splat on EfficientNet or on ResNet.
        size: `small` trains on a CPU. The others are at the published scale, for a GPU.
        split: The split to train on.
        validation_split: The split whose AP is logged during training.
        agent: Train on "ego", "vehicle", "roadside", a type (m1 to m4) or an id. By default, on all agents.
        assignment: HEAL's JSON of agents' types. By default they are dealt in order.
        settings: A TOML file of changes to the preset, in tables [detector] and [training].
        steps: Steps of stage one, in place of the preset's.
        evidence_steps: Steps of stage two, in place of the preset's.
        batch_size: Examples in a step on each device, in place of the preset's.
        seed: Fixes the starting weights, the order of examples and their augmentation.
        initial: Weights to start from.
    """
    flags = {"steps": steps, "evidence_steps": evidence_steps, "batch_size": batch_size, "seed": seed}
    given = {name: value for name, value in flags.items() if value is not None}
    recipe = preset(detector, size, read_changes(settings), {"training": given})

    from lightning.pytorch.utilities import rank_zero_only

    from hero_v2x.detectors import training
    from hero_v2x.detectors.readings import usable_samples
    from hero_v2x.detectors.run_folder import RunFolder

    for part in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(part).setLevel(logging.WARNING)

    def samples_of(name: str) -> list[Sample]:
        dataset = open_dataset(data, name, assignment)
        rank_zero_only(note_missing)(dataset)
        return usable_samples(dataset.samples(agent), recipe.detector)

    samples, validation = samples_of(split), samples_of(validation_split) if validation_split else []
    if not validation:
        rank_zero_only(note)("no --validation-split was named, so no AP will be logged")
    with progress("training") as report:
        weights = training.train(
            recipe, samples, output, validation, initial=initial, hardware=hardware, run=run, report=report
        )
    # With several devices, each further process runs this command too.
    if json:
        figures = RunFolder(output).validation()
        rank_zero_only(print_json)({"weights": str(weights), "samples": len(samples), "validation": figures})
    else:
        rank_zero_only(print)(weights)
