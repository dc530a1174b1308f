"""`hero disturb`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hero_v2x.cli.console import print_json
from hero_v2x.cli.flags import Json, Output, protect
from hero_v2x.errors import InputError
from hero_v2x.evaluation import disturbance as disturbances
from hero_v2x.evaluation.disturbance import CONDITIONS, ConditionName, Disturbance
from hero_v2x.recordings.origin import recorded_details
from hero_v2x.recordings.storage import read_recording, write_recording

_ORIGIN = ("origin", "origins")  # what the scenes are, and where on Earth


def disturb(
    recording: Path,
    /,
    *,
    output: Output,
    condition: ConditionName | None = None,
    changes: Annotated[Disturbance | None, Parameter(name="*")] = None,
    seed: int = 0,
    ego: str = "ego",
    json: Json = False,
) -> None:
    """Add pose error, delay and loss to a recording. The true poses are kept for scoring.

    Parameters
    ----------
    recording
        The recording to disturb.
    output
        The folder of the new recording.
    condition
        One of the benchmark's conditions, which the other flags then change.
    seed
        The same seed gives the same errors.
    ego
        The agent whose own messages are never late or lost.
    """
    if condition is None and changes is None:
        raise InputError("say what to add: --condition, or any of --sigma, --delay and --loss")
    protect(output, recording)
    chosen = CONDITIONS[condition or "clean"].model_copy(
        update=changes.model_dump(exclude_unset=True) if changes else {}
    )
    source = read_recording(recording)
    disturbed = disturbances.disturb(source, chosen, seed, ego)
    details = {"recording": recording.name, "disturbance": chosen.model_dump(), "seed": seed, "ego": ego}
    made_from = {key: value for key, value in recorded_details(recording).items() if key in _ORIGIN}
    write_recording(disturbed, output, made_from | details)
    lost = len(source.frames) - len(disturbed.frames)
    if json:
        print_json({"messages": len(disturbed.frames), "lost": lost, **details})
    else:
        print(f"{len(disturbed.frames)} messages written to {output}, and {lost} lost")
