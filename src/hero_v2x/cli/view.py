"""`hero view`."""

import sys
import webbrowser
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter

from hero_v2x.cli.console import print_json, progress
from hero_v2x.cli.flags import Json, Output, protect
from hero_v2x.cli.options import PipelineOptions
from hero_v2x.errors import InputError
from hero_v2x.evaluation.disturbance import CONDITIONS, ConditionName, disturb
from hero_v2x.evaluation.scoring import ScoreSettings
from hero_v2x.fusion.settings import Method
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.storage import read_recording
from hero_v2x.report.viewer.page import write_replay

_SEVERAL = Parameter(consume_multiple=True, negative="")


def view(
    recording: Path,
    /,
    *,
    output: Output = Path("replay.html"),
    methods: Annotated[list[Method] | None, _SEVERAL] = None,
    condition: ConditionName | None = None,
    seed: int = 0,
    sequences: Annotated[list[str] | None, _SEVERAL] = None,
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
        A panel for each: by default nms, and then --method.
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
    pipeline = options.pipeline()
    pipelines = {
        m: replace(pipeline, fusion=pipeline.fusion.model_copy(update={"method": m}))
        for m in methods or ["nms", pipeline.fusion.method]
    }
    source = read_recording(recording)
    if sequences:
        source = _only(source, sequences)
    if condition:
        source = disturb(source, CONDITIONS[condition], seed, options.ego)
    with progress("Fusing") as report:
        precisions = write_replay(
            *(output, source, pipelines),
            title=recording.resolve().name,
            note=f"{condition}, seed {seed}" if condition else "",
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


def _only(recording: Recording, sequences: list[str]) -> Recording:
    for name in sequences:
        if name not in recording.sequences:
            shown = ", ".join(map(repr, recording.sequences[:10])) + ", ..." * (len(recording.sequences) > 10)
            raise InputError(f"{recording.source} has no sequence {name!r}; choose from {shown}")
    wanted = [recording.sequences.index(name) for name in sequences]
    return recording.keep_frames(np.isin(recording.frames["sequence"], wanted))
