"""`hero demo`."""

from pathlib import Path
from typing import get_args

from hero_v2x.cli.benchmark import print_results
from hero_v2x.cli.console import print_json, progress
from hero_v2x.cli.flags import Json, Output
from hero_v2x.evaluation.benchmark import run_benchmark
from hero_v2x.evaluation.disturbance import CONDITIONS
from hero_v2x.fusion.settings import FusionSettings, Method
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import write_recording
from hero_v2x.recordings.synthetic import synthetic_recording


def demo(*, output: Output = Path("hero-demo"), json: Json = False) -> None:
    """Fuse a simulated scene and compare the methods.

    Parameters
    ----------
    output
        The folder that gets the scene, as a recording to try the other commands on.
    """
    recording = synthetic_recording()
    write_recording(recording, output / "recording", {"simulated": True})
    pipelines = {method: Pipeline(FusionSettings(method=method)) for method in get_args(Method)}
    conditions = {name: CONDITIONS[name] for name in ("clean", "drift+delay", "severe")}
    with progress("Fusing") as report:
        rows = run_benchmark(recording, pipelines, conditions, range(3), progress=report)
    if json:
        print_json({"simulated": True, "results": rows})
        return
    print_results("A simulated scene: three cars share noisy boxes. No sensor or detector made them.", rows)
    print(f"Try next: hero fuse {output / 'recording'} -o {output / 'fused.csv'}")
