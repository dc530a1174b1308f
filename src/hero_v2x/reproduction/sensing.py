"""From a data set to a recording for each of the paper's four detectors. Only this part needs torch."""

import logging
from collections.abc import Sequence
from pathlib import Path

from hero_v2x.datasets import Dataset, open_dataset
from hero_v2x.datasets.dair import find_dair
from hero_v2x.datasets.origin import origin_of
from hero_v2x.detectors import training
from hero_v2x.detectors.hardware import Machine
from hero_v2x.detectors.predictor import Predictor
from hero_v2x.detectors.presets import Kind, Size, preset
from hero_v2x.detectors.readings import usable_samples
from hero_v2x.detectors.settings import DetectorSettings, LiftSplatSettings, Recipe
from hero_v2x.detectors.team import Team
from hero_v2x.detectors.weights import FORMAT, load_detector
from hero_v2x.errors import InputError
from hero_v2x.recordings.storage import write_recording
from hero_v2x.reproduction.paper import KINDS
from hero_v2x.reproduction.protocol import IN_ORDER_RANGE
from hero_v2x.reproduction.sensor_files import detection_inputs, training_inputs
from hero_v2x.reproduction.settings import SensingSettings
from hero_v2x.reproduction.stages import Stages, digest_code
from hero_v2x.stored import Changes, read_changes

Folders = dict[Kind, Path]


def record(root: Path, settings: SensingSettings, stages: Stages) -> tuple[Folders, Folders]:
    """Each detector's recording of the test split, and of the fit split if there is one."""
    dair = find_dair(root) is not None
    test_split = settings.split or ("val" if dair else "test")
    fit_split = (settings.fit_split or (None if dair else "validate")) if settings.calibrate else None
    given = _by_kind(settings.weights)
    train_split = settings.train_split if len(given) < len(KINDS) else None
    if test_split in (fit_split, train_split):
        raise InputError(f"the split {test_split!r} is tested on, so nothing may be trained or fitted on it")
    # Whatever can be refused is refused now, and not after days of training.
    splits = {name: open_dataset(root, name) for name in (test_split, fit_split, train_split) if name}
    size = settings.preset or ("small" if origin_of(splits[test_split]) == "simulated" else "full")
    changes = read_changes(settings.settings)
    recipes = {kind: _recipe(kind, size, dair, changes) for kind in KINDS if kind not in given}
    detectors = {kind: recipe.detector for kind, recipe in recipes.items()} | {
        kind: _for_dair(found) if dair else found for kind, (_, found) in given.items()
    }
    for name, dataset in splits.items():
        for kind in recipes if name == train_split and name != fit_split else KINDS:
            usable_samples(dataset.samples(), detectors[kind])

    weights = {kind: path for kind, (path, _) in given.items()}
    for kind, recipe in recipes.items():
        weights[kind] = _train(recipe, splits[settings.train_split], settings, stages)
    link_range = splits[test_split].link_range if dair else IN_ORDER_RANGE

    def detect(split: str) -> Folders:
        return {
            kind: _detect(kind, weights[kind], detectors[kind], splits[split], link_range, settings, stages)
            for kind in KINDS
        }

    return detect(test_split), detect(fit_split) if fit_split else {}


def _by_kind(paths: Sequence[Path]) -> dict[Kind, tuple[Path, DetectorSettings]]:
    found: dict[Kind, tuple[Path, DetectorSettings]] = {}
    for path in paths:
        settings = load_detector(path).settings
        encoder = settings.encoder
        kind: Kind = "lp" if encoder.kind == "pillars" else "ls"
        if isinstance(encoder, LiftSplatSettings):
            kind = "ce" if encoder.backbone.startswith("efficientnet") else "cr"
        if kind in found:
            raise InputError(f"{found[kind][0]} and {path} are both {kind} detectors; give one of each type")
        found[kind] = path, settings
    return found


def _recipe(kind: Kind, size: Size, dair: bool, changes: Changes) -> Recipe:
    shared = {key: value for key, value in changes.items() if key not in KINDS}
    own = changes.get(kind, {})
    if not isinstance(own, dict):
        raise InputError(f"in the settings, {kind} must be a table, as in [{kind}.training]")
    recipe = preset(kind, "full-dair" if dair and size == "full" else size, shared, own)
    return recipe.model_copy(update={"detector": _for_dair(recipe.detector)}) if dair else recipe


def _for_dair(settings: DetectorSettings) -> DetectorSettings:
    """DAIR-V2X has one cloud a frame, which SECOND reads in place of OPV2V-H's 32-beam one."""
    if isinstance(settings.encoder, LiftSplatSettings):
        return settings
    return settings.model_copy(update={"encoder": settings.encoder.model_copy(update={"beams": "stock"})})


def _train(recipe: Recipe, dataset: Dataset, settings: SensingSettings, stages: Stages) -> Path:
    # Neither the code nor the hardware counts here: an upgrade, or a move to another GPU, must not cost days.
    inputs = [FORMAT, recipe.model_dump(mode="json"), training_inputs(dataset, recipe.detector, stages)]
    entry = stages.entry("train", recipe.detector.encoder.kind, inputs)
    if not entry.exists():
        logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
        samples = usable_samples(dataset.samples(), recipe.detector)
        with (
            stages.making("train", entry) as folder,
            stages.watch(f"Training {recipe.detector.name}") as report,
        ):
            training.train(recipe, samples, folder, hardware=settings, report=report)
    return entry / "detector.safetensors"


def _detect(
    kind: Kind,
    weights: Path,
    detector: DetectorSettings,
    dataset: Dataset,
    link_range: float,
    settings: SensingSettings,
    stages: Stages,
) -> Path:
    machine = Machine.of(settings)
    details = {
        "origin": origin_of(dataset),
        "link_range": link_range,
        "precision": str(machine.dtype),
        "detectors": [detector.model_dump(mode="json")],
        "weights": stages.digest_files([weights]),
    }
    code = digest_code("detectors", "datasets", "geometry")
    entry = stages.entry("detect", kind, [details, code, detection_inputs(dataset, detector, stages)])
    if not entry.exists():
        predictor = Predictor(load_detector(weights), machine)
        predictor.settings = detector
        with stages.making("detect", entry) as folder, stages.watch(f"Running {kind}") as report:
            write_recording(Team([predictor]).record(dataset, link_range, report), folder, details)
    return entry
