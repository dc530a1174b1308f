"""`hero detect`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from hero_v2x.cli.console import note, print_json, progress
from hero_v2x.cli.flags import Json, Output
from hero_v2x.cli.import_datasets import note_missing
from hero_v2x.datasets import open_dataset
from hero_v2x.datasets.base import EGO
from hero_v2x.datasets.origin import origin_of
from hero_v2x.detectors.settings import MIN_PROBABILITY, Hardware
from hero_v2x.recordings.storage import check_destination, write_recording


def detect(
    data: Path,
    /,
    *weights: Path,
    output: Output,
    split: str | None = None,
    ego: str = EGO,
    assignment: Path | None = None,
    link_range: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None,
    min_probability: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=1))] = MIN_PROBABILITY,
    reach: tuple[float, float] | None = None,
    json: Json = False,
    hardware: Annotated[Hardware, Parameter(name="*")] = Hardware(),  # noqa: B008 - frozen
) -> None:
    """Run a detector on each agent of a data set, and write a recording with evidence.

    Args:
        data: A data set: OPV2V, OPV2V-H, V2XSet, DAIR-V2X-C, or the output of `hero simulate`.
        weights: One to four `detector.safetensors`, dealt in turn to the agent types m1 to m4 (the
            ego is m1), or on DAIR-V2X to the vehicle and the roadside unit. One serves all agents.
        output: The recording's folder.
        split: Needed when the data set holds several.
        ego: An agent id, a type (m1 to m4), "vehicle" or "roadside". By default the data set's ego.
        assignment: HEAL's JSON of agents' types. By default they are dealt in order.
        link_range: Metres beyond which an agent gives neither boxes nor truth. By default the
            published 70, or 100 on DAIR-V2X.
        min_probability: Less likely boxes are left out.
        reach: Metres covered each way along x and y, in place of each detector's own window.
    """
    check_destination(output)

    from hero_v2x.detectors.hardware import Machine
    from hero_v2x.detectors.predictor import Predictor
    from hero_v2x.detectors.team import Team
    from hero_v2x.detectors.weights import load_detector

    machine = Machine.of(hardware)
    team = Team([Predictor(load_detector(path), machine, min_probability, reach) for path in weights])
    dataset = open_dataset(data, split, assignment).with_ego(ego)
    note_missing(dataset)
    with progress("Frames") as report:
        recording = team.record(dataset, link_range, report)
    if team.dropped_points:
        note(f"Dropped {team.dropped_points} points that were not finite.")
    details = {
        "source": str(data),
        "origin": origin_of(dataset),
        "split": split,
        "ego": ego,
        "link_range": dataset.link_range if link_range is None else link_range,
        "min_probability": min_probability,
        "reach": reach,
        "precision": str(machine.dtype),
        "detectors": [predictor.settings.model_dump(mode="json") for predictor in team.predictors],
    }
    write_recording(recording, output, details)
    messages, boxes = len(recording.frames), len(recording.detections)
    if json:
        missing = [str(path) for path in dataset.missing]
        print_json(
            {
                "messages": messages,
                "detections": boxes,
                "dropped_points": team.dropped_points,
                "missing": missing,
            }
        )
    else:
        print(f"Wrote {output}: {messages} messages, {boxes} boxes.")
