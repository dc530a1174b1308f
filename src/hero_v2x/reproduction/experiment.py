"""Calibrate, fuse and score every cell of the tables that a source allows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from hero_v2x.calibration.fit import calibrate
from hero_v2x.evaluation.cases import Case, run_cases
from hero_v2x.evaluation.disturbance import CONDITIONS
from hero_v2x.evaluation.workers import Workers
from hero_v2x.fusion.calibration import Calibration
from hero_v2x.messages.sender import SenderSettings
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.reproduction.boxes import has_evidence, select_boxes
from hero_v2x.reproduction.conflicts import count_conflicts
from hero_v2x.reproduction.paper import EVERYONE, METHODS, VARIANTS, Cell, Condition, Evidence
from hero_v2x.reproduction.protocol import Protocol
from hero_v2x.reproduction.scenes import Scenes
from hero_v2x.reproduction.stages import Stages, digest_code, digest_recording, read_json, write_json

Figures = dict[str, Any]
"""As `run_cases` gives them."""

EVIDENCE_METHODS = ("hero", "hero-plus")
_FUSING = ("evaluation", "recordings", "fusion", "messages", "geometry")


@dataclass
class Outcome:
    """All that was measured on one source."""

    scenes: Scenes
    protocol: Protocol
    figures: dict[Cell, Figures] = field(default_factory=dict)
    caveats: dict[tuple[str, Evidence], list[str]] = field(default_factory=dict)
    """What could not be calibrated, for each team and form of evidence."""


def run_experiment(
    scenes: Scenes, protocol: Protocol, stages: Stages, workers: Workers | None = None
) -> Outcome:
    """Each team's cells are scored together, and kept as soon as they are."""
    outcome, sender = Outcome(scenes, protocol), SenderSettings(max_bytes=protocol.max_bytes)
    groups: dict[tuple[str, Evidence], list[Cell]] = defaultdict(list)
    for cell in plan(scenes):
        groups[cell.team, cell.evidence].append(cell)
    for (team, evidence), cells in groups.items():
        recording = select_boxes(scenes.test[team], evidence, protocol.min_score)
        calibration, caveats = None, ["Not calibrated, so the shipped defaults apply"]
        if team in scenes.fit:
            fit = select_boxes(scenes.fit[team], evidence, protocol.min_score)
            calibration, caveats = _calibrate(fit, scenes.ego, stages)
        outcome.caveats[team, evidence] = caveats
        cases = {
            cell: Case(
                Pipeline(VARIANTS[cell.variant], sender, calibration, scenes.ego),
                CONDITIONS[cell.condition],
                protocol.scoring(team),
                tally=count_conflicts if (cell.variant, cell.condition) == ("hero", "clean") else None,
                jackknife=True,
            )
            for cell in cells
        }
        outcome.figures |= _score(recording, cases, range(protocol.seeds), stages, workers)
    return outcome


def plan(scenes: Scenes) -> list[Cell]:
    """The four methods for every team; for the whole team, also every variant and form of evidence."""
    cells = [Cell(team, method) for team in scenes.test for method in METHODS if team != EVERYONE]
    if EVERYONE in scenes.test:
        conditions: tuple[Condition, ...] = get_args(Condition)
        cells += [Cell(EVERYONE, variant, condition) for variant in VARIANTS for condition in conditions]
        if all(EVERYONE in teams and has_evidence(teams[EVERYONE]) for teams in (scenes.test, scenes.fit)):
            cells += [
                Cell(EVERYONE, method, condition, evidence)
                for evidence in ("variances", "scores")
                for method in EVIDENCE_METHODS
                for condition in conditions
            ]
    return cells


def _calibrate(recording: Recording, ego: str, stages: Stages) -> tuple[Calibration, list[str]]:
    inputs = [digest_recording(recording), ego, digest_code("calibration", *_FUSING)]
    entry = stages.entry("calibrate", "calibration", inputs)
    if not entry.exists():
        with stages.making("calibrate", entry) as folder, stages.watch("Calibrating") as report:
            calibration, result = calibrate(recording, ego, report)
            calibration.save(folder / "calibration.json")
            write_json(folder / "report.json", result)
    result = read_json(entry / "report.json")
    caveats = [
        f"Too few boxes to calibrate {name!r}, which keeps the built-in mapping"
        for name, row in result["detectors"].items()
        if not row["fitted"] and not has_evidence(recording)
    ]
    if not result["fused"]["fitted"]:
        caveats.append("Too few objects to fit the confidence of hero-plus, which keeps the shipped one")
    return Calibration.load(entry / "calibration.json"), caveats


def _score(
    recording: Recording,
    cases: dict[Cell, Case],
    seeds: Sequence[int],
    stages: Stages,
    workers: Workers | None,
) -> dict[Cell, Figures]:
    shared = [digest_recording(recording), digest_code("reproduction/conflicts.py", *_FUSING)]
    entries = {
        cell: stages.entry("score", "figures.json", [shared, _inputs(case, seeds)])
        for cell, case in cases.items()
    }
    if due := {entry: cases[cell] for cell, entry in entries.items() if not entry.exists()}:
        with stages.watch(f"Fusing {next(iter(cases)).team}") as report:
            results = run_cases(recording, due, seeds, workers, report)
        for entry, result in results.items():
            with stages.making("score", entry) as file:
                write_json(file, result.figures)
    return {cell: read_json(entry) for cell, entry in entries.items()}


def _inputs(case: Case, seeds: Sequence[int]) -> list[Any]:
    pipeline = case.pipeline
    if pipeline.fusion.is_baseline:
        pipeline = Pipeline(pipeline.fusion, ego=pipeline.ego)
    drawn = list(seeds) if case.disturbance.is_random else None
    return [pipeline.describe(), case.disturbance.model_dump(), case.scoring.model_dump(), drawn]
