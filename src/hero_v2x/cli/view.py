"""`hero view`."""

import sys
import webbrowser
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter

from hero_v2x.cli.console import print_json, progress
from hero_v2x.cli.flags import SEVERAL, Json, Output, protect
from hero_v2x.cli.options import PipelineOptions
from hero_v2x.errors import InputError, listed
from hero_v2x.evaluation.disturbance import CONDITIONS, ConditionName, disturb
from hero_v2x.evaluation.scoring import ScoreSettings
from hero_v2x.evaluation.variants import line_up, name_of
from hero_v2x.fusion.settings import Method
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording
from hero_v2x.report.provenance import remarks_on
from hero_v2x.report.viewer.page import write_replay


def view(
    recording: Path,
    /,
    *,
    output: Output = Path("replay.html"),
    methods: Annotated[list[Method] | None, SEVERAL] = None,
    condition: ConditionName | None = None,
    seed: int = 0,
    sequences: Annotated[list[str] | None, SEVERAL] = None,
    browser: bool = True,
    scoring: Annotated[ScoreSettings | None, Parameter(name="*", group="Scoring")] = None,
    options: PipelineOptions | None = None,
    json: Json = False,
) -> None:
    """Replay a recording and its fusion in a browser.

    Parameters
    ----------
    recording
        A recording folder, or a lone table of detections. With truth, misses and false positives are marked.
    output
        The HTML file to write. It needs no server and no network.
    methods
        A panel for each: by default nms and --method. With a step changed, --method is shown with and without.
    condition
        One of the benchmark's conditions, to disturb the recording with first.
    seed
        The same seed gives the same errors, as in `hero disturb`.
    sequences
        By default all.
    browser
        Whether to open the file, when run from a terminal.
    """
    options = options or PipelineOptions()
    protect(output, recording, options.calibration, options.settings)
    pipelines = _panels(options.pipeline(), methods)
    source = read_recording(recording)
    if sequences:
        source = _only(source, sequences)
    if condition:
        source = disturb(source, CONDITIONS[condition], seed, options.ego)
    notes = remarks_on(recording) + [f"disturbed by {condition}, seed {seed}"] * bool(condition)
    with progress("Fusing") as report:
        precisions = write_replay(
            output,
            source,
            pipelines,
            title=recording.resolve().name,
            note="; ".join(notes),
            scoring=scoring,
            progress=report,
        )
    frames = len(source.ego_rows(options.ego))
    if json:
        print_json({"replay": str(output), "frames": frames, "methods": precisions})
        return
    print(f"{' and '.join(pipelines)} in {frames} frames, written to {output}")
    if browser and sys.stdout.isatty():
        webbrowser.open(output.resolve().as_uri())


def _panels(pipeline: Pipeline, methods: list[Method] | None) -> dict[str, Pipeline]:
    method = pipeline.fusion.method
    baseline: Method = "ego" if method == "nms" else "nms"
    # `line_up` adds a changed method by itself, after the unchanged one.
    usual = [baseline, method] if name_of(pipeline.fusion) == method else [method]
    return line_up(pipeline, methods or usual)


def _only(recording: Recording, sequences: list[str]) -> Recording:
    for name in sequences:
        if name not in recording.sequences:
            raise InputError(
                f"{recording.source} has no sequence {name!r}; choose from {listed(recording.sequences)}"
            )
    wanted = [recording.sequences.index(name) for name in sequences]
    return recording.keep_frames(np.isin(recording.frames["sequence"], wanted))
