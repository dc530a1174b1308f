"""Simulate scenarios and write them in OPV2V-H's layout."""

from collections import Counter
from collections.abc import Generator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, cast

import numpy as np
import yaml
from numpy.random import SeedSequence, default_rng
from threadpoolctl import threadpool_limits

from hero_v2x import __version__
from hero_v2x.datasets.clouds import write_cloud
from hero_v2x.datasets.images import write_depth, write_image
from hero_v2x.datasets.opv2v import (
    MAIN_TREE,
    Opv2vFrame,
    cloud_suffix,
    hetero_twin,
    open_opv2v,
    usual_path,
)
from hero_v2x.datasets.opv2v_yaml import write_annotation
from hero_v2x.datasets.origin import PROTOCOL, is_simulated
from hero_v2x.errors import HeroError, InputError
from hero_v2x.progress import Progress, unwatched
from hero_v2x.simulation.replay import recorded_scene
from hero_v2x.simulation.settings import SimulationSettings
from hero_v2x.simulation.stage import Capture, Stage
from hero_v2x.simulation.traffic import draw_scene

# Few enough to spread one scenario over many processes, and enough to repay building its scenery.
_FRAMES_A_TASK = 8


class Summary(NamedTuple):
    folder: Path
    """The split, for `open_dataset`."""
    scenarios: int
    """Written by this call."""
    reused: int
    """Already there, from an earlier call with the same settings."""
    frames: int
    """Written by this call."""


@dataclass(frozen=True, eq=False)
class _Scenario:
    name: str
    frames: range
    recorded: tuple[Opv2vFrame, ...] = ()


def simulate(
    output: Path,
    settings: SimulationSettings,
    on_progress: Progress = unwatched,
) -> Summary:
    """Write `output/OPV2V/SPLIT` and `output/OPV2V_Hetero/SPLIT`.

    A scenario appears whole or not at all, and none is ever overwritten, so the same call
    carries on after an interruption. `on_progress` gets the frames done and to do in all.
    """
    folder = output / MAIN_TREE / settings.split
    planned = _plan(settings)
    scenarios = [each for each in planned if not _already_written(folder / each.name, settings)]
    if genuine := [path for path in folder.glob("[!.]*/") if not is_simulated(path)]:
        raise InputError(
            f"{min(genuine)} was not simulated, and our scenes would be mixed with it: "
            "choose another output folder or split"
        )
    left = Counter({scenario.name: len(scenario.frames) for scenario in scenarios})
    total = left.total()
    tasks = [
        (scenario, scenario.frames[start : start + _FRAMES_A_TASK])
        for scenario in scenarios
        for start in range(0, len(scenario.frames), _FRAMES_A_TASK)
    ]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        on_progress(0, total)
        with TemporaryDirectory(dir=output, prefix=".unfinished-") as temporary:
            staging = Path(temporary, MAIN_TREE, settings.split)
            with closing(_run(tasks, staging, settings)) as results:
                for name, count in results:
                    left[name] -= count
                    if not left[name]:
                        _publish(staging / name, folder / name, settings)
                    on_progress(total - left.total(), total)
    except OSError as error:
        raise InputError(f"{output}: cannot write the scenes ({error})") from error
    except BrokenProcessPool as error:
        raise HeroError(
            "a worker died, perhaps for lack of memory; finished scenarios are kept, so run again"
        ) from error
    return Summary(folder, len(scenarios), len(planned) - len(scenarios), total)


def _plan(settings: SimulationSettings) -> list[_Scenario]:
    if settings.traffic_from is None:
        names = (f"seed{settings.seed}_{number:05d}" for number in range(settings.scene_count))
        return [_Scenario(name, range(settings.frame_count)) for name in names]
    scenarios = []
    for name, group in groupby(open_opv2v(settings.traffic_from), lambda f: f.ego.sequence):
        frames = cast("tuple[Opv2vFrame, ...]", tuple(group))
        wanted = range(0, len(frames), settings.stride)[: settings.frames]
        scenarios.append(_Scenario(name, wanted, frames))
    return scenarios[: settings.scenes]


def _protocol(settings: SimulationSettings) -> str:
    # How many scenarios there are changes none of them, so a split can be extended later.
    chosen = settings.model_dump(mode="json", exclude={"workers", "scenes"})
    return yaml.safe_dump({"simulator": "hero-v2x", "version": __version__, "settings": chosen})


def _already_written(scenario: Path, settings: SimulationSettings) -> bool:
    protocol = scenario / PROTOCOL
    if protocol.is_file() and protocol.read_bytes() == _protocol(settings).encode():
        return True
    for path in (scenario, hetero_twin(scenario)):
        if path.exists():
            raise InputError(
                f"{path} exists, and is not a finished scenario of these settings and this "
                "version: choose another output folder, split or seed"
            )
    return False


def _publish(staged: Path, scenario: Path, settings: SimulationSettings) -> None:
    (staged / PROTOCOL).write_bytes(_protocol(settings).encode())
    # The main tree goes last, since it is what makes a scenario visible to a reader.
    if hetero_twin(staged).exists():
        hetero_twin(scenario).parent.mkdir(parents=True, exist_ok=True)
        hetero_twin(staged).rename(hetero_twin(scenario))
    staged.rename(scenario)


def _run(
    tasks: list[tuple[_Scenario, range]], staging: Path, settings: SimulationSettings
) -> Generator[tuple[str, int], None, None]:
    render = partial(_render, staging=staging, settings=settings)
    if settings.workers == 1:
        yield from map(render, tasks)
        return
    # Not forked: Embree's thread pool does not survive it.
    with ProcessPoolExecutor(settings.workers, mp_context=get_context("spawn")) as pool:
        yield from pool.map(render, tasks)


def _render(task: tuple[_Scenario, range], staging: Path, settings: SimulationSettings) -> tuple[str, int]:
    scenario, frames = task
    # The matrices are three columns wide, and BLAS threads would only spin against other workers.
    with threadpool_limits(1):
        stage = _stage(scenario, settings)
        for frame in frames:
            moment = stage.scene.moments[frame]
            for capture in stage.capture(moment, settings):
                _write(staging / scenario.name / str(capture.agent.id), moment.stamp, capture)
    return scenario.name, len(frames)


def _stage(scenario: _Scenario, settings: SimulationSettings) -> Stage:
    seed = SeedSequence([settings.seed, *f"{settings.split}/{scenario.name}".encode()])
    if scenario.recorded:
        return Stage(recorded_scene(scenario.recorded), seed)
    return Stage(draw_scene(settings, default_rng(seed)), seed)


def _write(folder: Path, stamp: str, capture: Capture) -> None:
    def path(suffix: str) -> Path:
        file = usual_path(folder, stamp, suffix)
        file.parent.mkdir(parents=True, exist_ok=True)
        return file

    write_annotation(path(".yaml"), capture.annotation, roadside=capture.agent.id < 0)
    for beams, points in capture.clouds.items():
        write_cloud(path(cloud_suffix(beams)), points * np.array([1, -1, 1, 1], np.float32))
    for number, photo in enumerate(capture.photos):
        write_image(path(f"_camera{number}.png"), photo.image)
        write_depth(path(f"_depth{number}.png"), photo.depth)
