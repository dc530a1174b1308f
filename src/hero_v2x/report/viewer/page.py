"""The replay as one HTML file, which needs no server and no network."""

import base64
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment

from hero_v2x import __version__
from hero_v2x.errors import InputError
from hero_v2x.evaluation.precision import THRESHOLDS
from hero_v2x.evaluation.scoring import Scorer, ScoreSettings
from hero_v2x.files import atomic_write
from hero_v2x.progress import Progress
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.report.viewer.packing import Table, pack
from hero_v2x.report.viewer.runs import Run, truth_table
from hero_v2x.report.viewer.scenes import frame_table, rosters, whereabouts

_ASSETS = files("hero_v2x.report.viewer") / "assets"


def write_replay(
    path: Path | str,
    recording: Recording,
    pipelines: Mapping[str, Pipeline],
    *,
    title: str = "Replay",
    note: str = "",
    scoring: ScoreSettings | None = None,
    progress: Progress = lambda done, total: None,
) -> dict[str, dict[str, float]]:
    """Fuse `recording` with each pipeline, and write the panels side by side. Gives each one's AP, if there is truth."""
    egos = {pipeline.ego for pipeline in pipelines.values()}
    if len(egos) != 1:
        raise InputError("a replay needs one pipeline or more, all with the same ego")
    (ego,), scoring = egos, scoring or ScoreSettings()
    own = recording.frames.take(recording.ego_rows(ego))
    if not len(own):
        raise InputError(f"{ego!r} has no frames in these sequences of {recording.source}")
    scorer = None if recording.truth is None else Scorer(recording, ego, scoring)
    methods, matches, done = [], None, 0

    def counted(objects: Any) -> Any:
        nonlocal done
        progress(done := done + 1, len(own) * len(pipelines))
        return objects

    for name, pipeline in pipelines.items():
        run = Run.collect(map(counted, pipeline.replay(pipeline.prepare(recording))))
        matches = scorer.match(run.fused.detections()) if scorer else None
        places = whereabouts(recording, ego, run.correction_frames, run.corrections["station"])
        methods.append(
            {
                "name": name,
                "settings": pipeline.describe(),
                "ap": matches.average_precisions() if matches and len(matches.truth.boxes) else {},
                "objects": pack(run.object_table(matches)),
                "sightings": pack(run.sighting_table()),
                "agents": pack(_single_precision({**places, **run.correction_table()})),
            }
        )
    labelled = recording.labelled() if scorer else np.zeros(len(recording.sequences), bool)
    sequences = zip(recording.sequences, labelled.tolist(), rosters(recording, ego), strict=True)
    replay = {
        "sequences": [
            {"name": name, "labelled": scored, "agents": agents} for name, scored, agents in sequences
        ],
        # As text, since a frame's number may be a time stamp that JavaScript's numbers cannot hold.
        "frame_numbers": own["frame"].astype(str).tolist(),
        "labels": recording.labels,
        "thresholds": THRESHOLDS,
        "window": scoring.window,
        "frames": pack(frame_table(recording, ego)),
        "truth": pack(truth_table(matches)),
        "methods": methods,
    }
    with atomic_write(Path(path)) as temporary:
        temporary.write_text(_render(replay, title=title, note=note, scoring=str(scoring)), encoding="utf-8")
    return {method["name"]: method["ap"] for method in methods}


def _single_precision(table: Table) -> Table:
    return {name: values.astype(np.float32) for name, values in table.items()}


def _render(replay: Mapping[str, Any], **text: str) -> str:
    """The scripts stay modules: an import map gives each one's source as its address."""
    modules = {
        f"viewer/{file.name}": f"data:text/javascript;base64,{base64.b64encode(file.read_bytes()).decode()}"
        for file in _ASSETS.iterdir()
        if file.name.endswith(".js")
    }
    template = Environment(autoescape=True).from_string((_ASSETS / "page.html").read_text("utf-8"))
    style = (_ASSETS / "style.css").read_text("utf-8")
    return template.render(replay=replay, modules=modules, style=style, version=__version__, **text)
