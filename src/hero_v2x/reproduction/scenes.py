"""A source of any kind as the teams that the tables compare, with what is known of where it came from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import repack_fields

from hero_v2x.arrays import Records
from hero_v2x.detectors.presets import Kind
from hero_v2x.errors import InputError, listed
from hero_v2x.recordings.origin import Origin, recorded_details, recorded_origin
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.storage import read_recording
from hero_v2x.reproduction.paper import EVERYONE, IN_ORDER, KINDS, PAIRS, ROADSIDE_PAIRS
from hero_v2x.reproduction.settings import SensingSettings
from hero_v2x.reproduction.stages import Stages
from hero_v2x.reproduction.teams import in_order, is_roadside, with_roadside

_NAMES = {"simulated": "simulated scenes", "opv2v-h": "OPV2V-H", "dair-v2x-c": "DAIR-V2X-C"}
_OF_A_KIND = re.compile(rf"({'|'.join(KINDS)})([-_. ].*)?", re.IGNORECASE)

Folders = Mapping[Kind, Path] | Path
"""A recording for each type of detector, or a lone one."""


@dataclass(frozen=True)
class Scenes:
    """The teams that a source allows, on its test scenes and on any others to calibrate on."""

    folder: str
    origin: Origin
    link_range: float | None
    ego: str
    test: dict[str, Recording]
    fit: dict[str, Recording]

    @property
    def name(self) -> str:
        """What every table calls the data."""
        return _NAMES.get(self.origin, "unverified data")

    @property
    def title(self) -> str:
        """The name, with the folder's where nothing better is known."""
        return f'{self.name} (in "{self.folder}")' if self.origin == "unverified" else self.name


def open_scenes(source: Path, fit: Path | None, ego: str, sensing: SensingSettings, stages: Stages) -> Scenes:
    """Read ready recordings, or make them from a data set."""
    tested: Folders | None = _find_recordings(source)
    fitted: Folders | None
    if tested is None:
        if fit or ego != "ego":
            raise InputError(f"--fit and --ego are for recordings, and {source} holds none; see --fit-split")
        from hero_v2x.reproduction.sensing import record

        tested, fitted = record(source, sensing, stages)
    else:
        if changed := sensing.model_dump(exclude_defaults=True):
            flag = next(iter(changed)).replace("_", "-")
            raise InputError(f"{source} holds recordings, and the option {flag} is for a data set")
        fitted = fit and _find_recordings(fit)
        if fit and (fitted is None or isinstance(fitted, Path) != isinstance(tested, Path)):
            kind = (
                "a recording" if isinstance(tested, Path) else "a folder of recordings, one for each detector"
            )
            raise InputError(f"{fit} must be {kind}, as {source} is")
    test, fit_teams = _teams(tested, ego), _teams(fitted, ego) if fitted else {}
    for team in sorted(test.keys() & fit_teams.keys()):
        if shared := _shared_scenes(test[team], fit_teams[team]):
            raise InputError(
                f"the scenes to calibrate on include tested ones ({listed(shared)}); fit on others"
            )
    folders = [tested] if isinstance(tested, Path) else list(tested.values())
    frames = max(len(team.ego_rows(ego)) for team in test.values())
    origins = {recorded_origin(folder, frames) for folder in folders}
    origin: Origin = (
        "simulated" if "simulated" in origins else "unverified" if len(origins) > 1 else origins.pop()
    )
    link_range = recorded_details(folders[0]).get("link_range")
    return Scenes(source.resolve().name, origin, link_range, ego, test, fit_teams)


def _find_recordings(path: Path) -> Folders | None:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_file() or _is_recording(path):
        return path
    found: dict[str, Path] = {}
    for entry in sorted(path.iterdir()):
        match = _OF_A_KIND.fullmatch(entry.name) if entry.is_dir() else None
        if match and (other := found.setdefault(match[1].lower(), entry)) != entry:
            raise InputError(f"{path} holds both {other.name} and {entry.name}; keep one of each type")
    if not found and (inside := [entry.name for entry in sorted(path.iterdir()) if _is_recording(entry)]):
        raise InputError(
            f"{path} holds the recordings {listed(inside)}; give one of them, or four named {', '.join(KINDS)}"
        )
    if found and (absent := [kind for kind in KINDS if kind not in found]):
        raise InputError(
            f"{path} has no recording for {', '.join(absent)}; name them as in {absent[0]}-small"
        )
    return {kind: found[kind] for kind in KINDS} if found else None


def _is_recording(path: Path) -> bool:
    return any(entry.stem.lower() == "detections" for entry in path.glob("*"))


def _teams(folders: Folders, ego: str) -> dict[str, Recording]:
    if isinstance(folders, Path):
        return {EVERYONE: _read(folders, ego)}
    recordings = {kind: _read(folder, ego) for kind, folder in folders.items()}
    roadside = is_roadside([agent for agent in recordings["lp"].agents if agent != ego])
    teams = {}
    if not roadside.all():
        for name, kinds in {**IN_ORDER, **PAIRS, EVERYONE: KINDS}.items():
            teams[name] = in_order([recordings[kind] for kind in kinds], ego)
    if roadside.any():
        for name, (own, unit) in ROADSIDE_PAIRS.items():
            teams[name] = with_roadside(recordings[own], recordings[unit], ego)
    return teams


def _shared_scenes(test: Recording, fit: Recording) -> list[str]:
    """Those with one name and mostly the same truth. A name is not enough: V2V4Real's splits both count from 0000."""

    def places(recording: Recording, name: str) -> Records:
        truth = recording.require_truth()
        own = truth[truth["sequence"] == recording.sequences.index(name)]
        return np.asarray(repack_fields(own[["frame", "x", "y"]]))

    def is_shared(name: str) -> bool:
        ours, theirs = places(test, name), places(fit, name)
        return 2 * len(np.intersect1d(ours, theirs)) > min(len(ours), len(theirs))

    return [name for name in test.sequences if name in fit.sequences and is_shared(name)]


def _read(path: Path, ego: str) -> Recording:
    if "disturbance" in recorded_details(path):
        raise InputError(f"{path} is disturbed already, so no figure of it would be clean; give the original")
    recording = read_recording(path)
    if len(recording.ego_rows(ego)) == len(recording.frames):
        raise InputError(f"{recording.source} has no agent but the ego, so there is nothing to fuse")
    if recording.truth is None:
        raise InputError(f"{path} has no truth table, so nothing can be scored")
    return recording
