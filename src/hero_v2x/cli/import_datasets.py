"""`hero import opv2v` and `hero import dair`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from hero_v2x.cli.console import note, print_json, progress
from hero_v2x.cli.flags import Json, Output
from hero_v2x.datasets.base import EGO, Dataset
from hero_v2x.datasets.dair import open_dair
from hero_v2x.datasets.opv2v import open_opv2v
from hero_v2x.datasets.origin import origin_of
from hero_v2x.datasets.recording import MOST_AGENTS, to_recording
from hero_v2x.recordings.storage import check_destination, write_recording

_Metres = Annotated[float | None, Parameter(validator=validators.Number(gte=0))]
_Flag = Annotated[bool, Parameter(negative=())]
_NAMED_BY_DEFAULT = 5


def opv2v(
    source: Path,
    /,
    *,
    output: Output,
    split: str | None = None,
    ego: str = EGO,
    assignment: Path | None = None,
    link_range: _Metres = None,
    most_agents: Annotated[int, Parameter(validator=validators.Number(gte=1))] = MOST_AGENTS,
    list_missing: _Flag = False,
    json: Json = False,
) -> None:
    """Write poses and truth, with each agent's own labels as perfect detections.

    Args:
        source: The folder of splits, one split, or one scenario.
        output: The recording's folder.
        split: Needed when the source holds several.
        ego: An agent id, a type (m1 to m4), "vehicle" or "roadside". By default the data set's ego.
        assignment: HEAL's JSON of agents' types. By default they are dealt in order.
        link_range: Metres beyond which an agent gives neither boxes nor truth. By default 70.
        most_agents: In a frame, the ego included.
        list_missing: Name every missing file, not only the first few.
    """
    dataset = open_opv2v(source, split, assignment)
    _import(dataset, source, output, json, list_missing, split, ego, link_range, most_agents)


def dair(
    source: Path,
    /,
    *,
    output: Output,
    split: str | None = None,
    split_file: Path | None = None,
    ego: str = EGO,
    link_range: _Metres = None,
    list_missing: _Flag = False,
    json: Json = False,
) -> None:
    """Write poses and cooperative truth, with each side's own labels as perfect detections.

    Args:
        source: The folder that holds cooperative, vehicle-side and infrastructure-side.
        output: The recording's folder.
        split: Such as train or val. By default every pair.
        split_file: cooperative-split-data.json or a list of ids, if it is not in the source folder.
        ego: "vehicle", as by default, or "roadside".
        link_range: Metres beyond which the other side sends nothing. By default 100.
        list_missing: Name every missing file, not only the first few.
    """
    dataset = open_dair(source, split, split_file)
    _import(dataset, source, output, json, list_missing, split, ego, link_range, MOST_AGENTS)


def note_missing(dataset: Dataset, list_missing: bool = False) -> None:
    """Count the data set's missing files, and name the first few or all."""
    if dataset.missing:
        named = dataset.missing if list_missing else dataset.missing[:_NAMED_BY_DEFAULT]
        rest = " (`hero import` names them all with --list-missing)" * (len(named) < len(dataset.missing))
        note(f"Missing files: {len(dataset.missing)}{rest}. Frames without a pose or labels are left out.")
        note("\n".join(f"  {path}" for path in named))


def _import(
    dataset: Dataset,
    source: Path,
    output: Path,
    json: bool,
    list_missing: bool,
    split: str | None,
    ego: str,
    link_range: float | None,
    most_agents: int,
) -> None:
    check_destination(output)
    note_missing(dataset, list_missing)
    link_range = dataset.link_range if link_range is None else link_range
    with progress("Frames") as report:
        recording = to_recording(
            dataset.with_ego(ego), link_range=link_range, most_agents=most_agents, on_progress=report
        )
    options = {"split": split, "ego": ego, "link_range": link_range, "most_agents": most_agents}
    write_recording(recording, output, {"source": str(source), "origin": origin_of(dataset), **options})
    counts = {
        "frames": len(recording.ego_rows(EGO)),
        "messages": len(recording.frames),
        "detections": len(recording.detections),
    }
    if json:
        print_json(counts | {"missing": [str(path) for path in dataset.missing]})
    else:
        print(f"Wrote {output}: {', '.join(f'{count} {name}' for name, count in counts.items())}.")
