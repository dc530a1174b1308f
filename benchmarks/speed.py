"""Time fusion, scoring and the commands, on one thread, beside a peer in the same run.

python benchmarks/speed.py [--opencood CHECKOUT] [--heal CHECKOUT] [--recording RECORDING]
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import peers
from cyclopts import run
from processes import hero
from threadpoolctl import threadpool_limits
from workload import Frame, traffic

from hero_v2x import Fuser, FusionSettings, decode, encode
from hero_v2x.arrays import BOX_FIELDS, boxes_of
from hero_v2x.cli.console import print_table
from hero_v2x.evaluation.scoring import Scorer
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.recordings.schema import recording_from_columns

SIZES = ((2, 20), (5, 50), (16, 50), (32, 100), (64, 100))
METHODS = ("nms", "hero", "hero-plus")
WARM_FRAMES = 20


def main(*, opencood: Path | None = None, heal: Path | None = None, recording: Path | None = None) -> None:
    """Without a checkout, the peer is a plain shapely program. With a recording, whole commands are timed."""
    with threadpool_limits(1):
        time_fusion(opencood)
        time_scoring(heal)
        time_wire()
    if recording:
        time_commands(recording)


def milliseconds(job: peers.Job) -> float:
    start = time.perf_counter()
    job()
    return 1e3 * (time.perf_counter() - start)


def time_fusion(opencood: Path | None) -> None:
    name, prepare = peers.late_fusion(opencood)
    rows = []
    for agents, boxes in SIZES:
        frames = list(traffic(agents, boxes, WARM_FRAMES + (200 if agents < 32 else 40)))
        # OpenCOOD keeps only its 1,000 best boxes, so beyond that it does a smaller job.
        theirs = (
            np.median([milliseconds(prepare(as_peer(frame))) for frame in frames[:15]])
            if agents < 32
            else None
        )
        ours = [frame_times(method, frames) for method in METHODS]
        cells = [f"{np.median(t):.3f}" + (f" ({theirs / np.median(t):.0f}x)" if theirs else "") for t in ours]
        rows.append(
            [
                f"{agents} x {boxes}",
                f"{theirs:.1f}" if theirs else "-",
                *cells,
                f"{np.quantile(ours[-1], 0.99):.3f}",
            ]
        )
    title = "Median ms a frame: every receive of bytes, and fuse"
    print_table(title, ["agents x boxes", name, *METHODS, "hero-plus p99"], rows)


def frame_times(method: str, frames: list[Frame]) -> list[float]:
    fuser, times = Fuser(FusionSettings(method=method)), []
    for own, *others in (frame.messages for frame in frames):
        packets = [encode(message) for message in others]
        start = time.perf_counter()
        for packet in packets:
            fuser.receive(packet)
        fuser.fuse(own)
        times.append(1e3 * (time.perf_counter() - start))
    return times[WARM_FRAMES:]


def as_peer(frame: Frame) -> list[peers.Agent]:
    ego_from_world = np.linalg.inv(frame.messages[0].pose.matrix())
    return [
        (boxes_of(m.proposals).copy(), m.proposals["score"].copy(), ego_from_world @ m.pose.matrix())
        for m in frame.messages
    ]


def time_scoring(heal: Path | None, count: int = 100) -> None:
    frames, fuser, outputs = list(traffic(5, 50, count)), Fuser(FusionSettings(method="nms")), []
    for own, *others in (frame.messages for frame in frames):
        for message in others:
            fuser.receive(message)
        outputs.append(fuser.fuse(own))
    numbers, truth = np.arange(count), np.vstack([frame.truth for frame in frames])
    recording = recording_from_columns(
        {"sequence": ["0"] * count, "agent": ["ego"] * count, "frame": numbers, "time": numbers}
        | dict.fromkeys(("x", "y", "yaw"), np.zeros(count)),
        {name: [] for name in ("sequence", "frame", "agent", *BOX_FIELDS, "score")},
        {"frame": numbers.repeat(len(truth) // count), **dict(zip(BOX_FIELDS, truth.T, strict=True))},
    )
    detections = FusedTable.collect(outputs).detections()
    name, job = peers.scoring(
        heal, [(o.boxes.copy(), o.scores.copy(), f.truth) for o, f in zip(outputs, frames, strict=True)]
    )

    def ours() -> dict[str, float]:
        return Scorer(recording).match(detections).average_precisions()

    results = []
    theirs, mine = (
        milliseconds(lambda: results.append(job())),
        np.median([milliseconds(ours) for _ in range(9)]),
    )
    print(
        f"Scoring, ms a frame at 5 x 50: {name} {theirs / count:.1f}, ours {mine / count:.4f} ({theirs / mine:.0f}x)"
    )
    if heal:
        print(
            f"  AP at 0.3, 0.5, 0.7: HEAL {np.round(results[0], 5)}, ours {np.round([*ours().values()], 5)}"
        )


def time_wire() -> None:
    message = next(traffic(1, 50, 1)).messages[0]
    data = encode(message)
    writing, reading = (
        np.median([milliseconds(job) for _ in range(500)])
        for job in (lambda: encode(message), lambda: decode(data))
    )
    print(
        f"Wire, {len(message.proposals)} proposals in {len(data)} B: encode {writing:.3f} ms, decode {reading:.3f} ms"
    )


def time_commands(recording: Path) -> None:
    commands = {
        "hero fuse --method hero": ["fuse", recording.resolve(), "-o", "fused.parquet", "--method", "hero"],
        "hero fuse": ["fuse", recording.resolve(), "-o", "fused.parquet"],
        "hero score": ["score", "fused.parquet", recording.resolve()],
    }
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            [name, f"{np.median([hero(*arguments, folder=Path(folder)).seconds for _ in range(5)]):.2f}"]
            for name, arguments in commands.items()
        ]
    print_table(f"Whole processes on {recording.name}", ["command", "seconds"], rows)


if __name__ == "__main__":
    run(main)
