"""`hero demo`."""

import shlex
from dataclasses import replace
from pathlib import Path

from hero_v2x import recordings
from hero_v2x.cli.benchmark import print_results
from hero_v2x.cli.console import print_json, progress
from hero_v2x.cli.flags import Json, Output
from hero_v2x.evaluation.benchmark import Benchmark
from hero_v2x.evaluation.disturbance import CONDITIONS, disturb
from hero_v2x.evaluation.variants import line_up
from hero_v2x.evaluation.workers import Workers
from hero_v2x.recordings.origin import recorded_details
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import check_destination, read_recording, write_recording
from hero_v2x.report.benchmark import benchmark_report
from hero_v2x.report.folder import check_folder, write_report
from hero_v2x.report.viewer.page import check_replaceable, write_replay

RECORDING = Path(recordings.__file__).with_name("demo")
"""`scripts/demo_recording.py` makes it."""

_ABOUT = (
    "Simulated traffic and sensors. Four agents each run a different trained detector: two LiDAR, two camera."
)
_CONDITIONS = ("clean", "drift+delay", "severe")
_REPLAYED = "drift+delay"


def demo(*, output: Output = Path("hero-demo"), json: Json = False) -> None:
    """Fuse simulated scenes and compare the methods.

    Parameters
    ----------
    output
        The folder that gets the report, the replay, and the recording to try the other commands on.
    """
    copy, replay = output / "recording", output / "replay.html"
    check_folder(output)
    check_destination(copy)
    check_replaceable(replay)
    recording, pipelines = read_recording(RECORDING), line_up(Pipeline())
    benchmark = Benchmark(pipelines, {name: CONDITIONS[name] for name in _CONDITIONS}, range(2))
    with progress("Fusing") as tell:
        # Workers would each compile for themselves, and take longer to start than these runs do.
        outcome = benchmark.run(recording, Workers(workers=1), tell)
    if not json:
        print_results(_ABOUT, outcome.rows)

    write_recording(recording, copy, recorded_details(RECORDING))
    write_replay(
        replay,
        disturb(recording, CONDITIONS[_REPLAYED]),
        {name: pipelines[name] for name in ("nms", "hero-plus")},
        title="Demo",
        note=f"simulated; disturbed by {_REPLAYED}, seed 0",
    )
    content = benchmark_report(outcome, "the demo's simulated scenes", _ABOUT)
    report = write_report(replace(content, links={"Replay": replay.name}), output)
    if json:
        files = {"recording": str(copy), "report": str(report), "replay": str(replay)}
        print_json({"simulated": True, **files, "results": outcome.rows})
        return
    print(f"\nReport: {report.resolve().as_uri()}\nReplay: {replay.resolve().as_uri()}")
    print("Try next:", shlex.join(["hero", "fuse", str(copy), "-o", str(output / "fused.csv")]))
