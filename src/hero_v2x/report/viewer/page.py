"""The replay as one HTML file, which needs no server and no network."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment

from hero_v2x import __version__
from hero_v2x.errors import InputError
from hero_v2x.evaluation.precision import THRESHOLDS
from hero_v2x.evaluation.scoring import Matches, Scorer, ScoreSettings
from hero_v2x.files import atomic_write
from hero_v2x.fusion.objects import FusedObjects
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.report.folder import check_writable
from hero_v2x.report.viewer.packing import pack
from hero_v2x.report.viewer.runs import Run, truth_table
from hero_v2x.report.viewer.scenes import frame_table, sequence_list, whereabouts

_ASSETS = files("hero_v2x.report.viewer") / "assets"
_GENERATOR = "hero-v2x replay"
_HEAD_BYTES = 256


def write_replay(
    path: Path | str,
    recording: Recording,
    pipelines: Mapping[str, Pipeline],
    *,
    title: str = "Replay",
    note: str = "",
    scoring: ScoreSettings | None = None,
    progress: Progress = unwatched,
) -> dict[str, dict[str, float]]:
    """Fuse `recording` with each pipeline, and write a panel for each. Gives their AP, where there is truth."""
    check_replaceable(Path(path))
    egos = {pipeline.ego for pipeline in pipelines.values()}
    if len(egos) != 1:
        raise InputError("a replay needs one pipeline or more, all with the same ego")
    (ego,), scoring = egos, scoring or ScoreSettings()
    numbers = recording.frames["frame"][recording.ego_rows(ego)]
    if not len(numbers):
        raise InputError(f"{ego!r} has no frames in these sequences of {recording.source}")
    scorer = None if recording.truth is None else Scorer(recording, ego, scoring)
    methods, matches, done = [], None, count(1)

    def counted(outputs: Iterable[FusedObjects]) -> Iterator[FusedObjects]:
        for objects in outputs:
            progress(next(done), len(numbers) * len(pipelines))
            yield objects

    for name, pipeline in pipelines.items():
        run = Run.collect(counted(pipeline.replay(pipeline.prepare(recording))))
        matches = scorer.match(run.fused.detections()) if scorer else None
        methods.append({"name": name, **_panel(recording, pipeline, run, matches)})
    replay = {
        "sequences": sequence_list(recording, ego),
        # As text, since a frame's number may be a time stamp that JavaScript's numbers cannot hold.
        "frame_numbers": numbers.astype(str).tolist(),
        "labels": recording.labels,
        "thresholds": THRESHOLDS,
        "window": scoring.window,
        "frames": pack(frame_table(recording, ego)),
        "truth": pack(truth_table(matches)),
        "methods": methods,
    }
    page = _render(replay, title=title, note=note, scoring=str(scoring))
    with atomic_write(Path(path)) as temporary:
        # A folder's name, and so the title, need not be valid Unicode.
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return {method["name"]: method["ap"] for method in methods}


def check_replaceable(path: Path) -> None:
    """Raise unless `path` is free for an HTML file, or holds an earlier replay."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} must end in .html")
    check_writable(path.parent)
    if path.exists():
        with path.open("rb") as file:
            if f'<meta name="generator" content="{_GENERATOR} '.encode() not in file.read(_HEAD_BYTES):
                raise InputError(
                    f"{path} is not a replay that hero wrote, and would be lost; choose another name"
                )


def _panel(recording: Recording, pipeline: Pipeline, run: Run, matches: Matches | None) -> dict[str, Any]:
    places = whereabouts(recording, pipeline.ego, run.correction_frames, run.corrections["station"])
    agents = {**places, **run.correction_table()}
    return {
        "settings": pipeline.describe(),
        "ap": matches.average_precisions() if matches and len(matches.truth.boxes) else {},
        "objects": pack(run.object_table(matches)),
        "sightings": pack(run.sighting_table()),
        "agents": pack({name: values.astype(np.float32) for name, values in agents.items()}),
    }


def _render(replay: Mapping[str, Any], **text: str) -> str:
    """The scripts stay modules: an import map gives each one's source as its address."""
    modules = {
        f"viewer/{file.name}": f"data:text/javascript;base64,{base64.b64encode(file.read_bytes()).decode()}"
        for file in _ASSETS.iterdir()
        if file.name.endswith(".js")
    }
    template = Environment(autoescape=True).from_string((_ASSETS / "page.html").read_text("utf-8"))
    style = (_ASSETS / "style.css").read_text("utf-8")
    return template.render(
        replay=replay, modules=modules, style=style, generator=_GENERATOR, version=__version__, **text
    )
