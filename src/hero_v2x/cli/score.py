"""`hero score`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hero_v2x import __version__
from hero_v2x.cli.console import figure, note, print_json, print_table
from hero_v2x.cli.flags import Json
from hero_v2x.errors import InputError
from hero_v2x.evaluation.precision import THRESHOLDS
from hero_v2x.evaluation.scoring import Scorer, ScoreSettings
from hero_v2x.recordings.formats import stored_details
from hero_v2x.recordings.fused import read_detections
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.storage import read_recording


def score(
    fused: Path,
    recording: Path,
    /,
    *,
    ego: str | None = None,
    scoring: Annotated[ScoreSettings | None, Parameter(name="*")] = None,
    json: Json = False,
) -> None:
    """Average precision of a fused table.

    Parameters
    ----------
    fused
        Boxes and scores in the ego's frame, from any method: .parquet or .csv.
    recording
        The recording with the truth.
    ego
        The agent whose frames these are: by default the one that fused them, or else the one named ego.
    """
    source = read_recording(recording)
    stored = stored_details(fused).get("ego")
    if ego and stored and ego != stored:
        raise InputError(f"{fused} is in the frames of {stored!r}, not of {ego!r}")
    ego = str(ego or stored or "ego")
    note_unlabelled(source)
    scorer = Scorer(source, ego, scoring)
    result = scorer.report(read_detections(fused, source, ego))
    if json:
        print_json({**result, "hero_v2x": __version__})
        return
    groups = [
        ("all", result),
        ("without the ego vehicle", result["without_ego"]),
        *result["by_distance"].items(),
    ]
    if [*result["by_class"]] != ["unknown"]:
        groups += result["by_class"].items()
    rows = [[name, *(figure(group[key]) for key in THRESHOLDS)] for name, group in groups]
    print_table(str(scorer.settings), ["", "AP30", "AP50", "AP70"], rows)
    print(
        f"{result['frames']} frames, {result['truth']} true boxes, {result['boxes_per_frame']:.1f} boxes a frame;"
        f" calibration error {figure(result['calibration_error'])}; 95% ellipses hold {figure(result['coverage'])}"
    )


def note_unlabelled(recording: Recording) -> None:
    """Say which sequences do not count."""
    if names := recording.unlabelled():
        note(f"Left out {len(names)} sequence(s) with no truth at all, such as {names[0]!r}.")
