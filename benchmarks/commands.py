"""Time and peak memory of every command, on an input of the usual size and on ten times that.

python benchmarks/commands.py [--asn1 FOLDER] [--weights lp.safetensors] [--only fuse score]
"""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from cyclopts import Parameter, run
from processes import elsewhere, hero

from hero_v2x.recordings.storage import write_recording
from hero_v2x.recordings.synthetic import synthetic_recording

FRAMES, SCENES, STEPS = 2000, 2, 10
ON_RECORDINGS = (
    "fuse recording -o fused.parquet",
    "fuse recording -o fused.csv",
    "score fused.parquet recording",
    "score fused.csv recording",
    "disturb recording --condition severe -o disturbed",
    "calibrate recording -o calibration.json",
    "benchmark recording --seeds 1",
    "sweep recording --sigma 0 1 --seeds 1",
    "view recording",
    "export rosbag recording -o markers",
    "export rosbag recording -o vision --inputs --no-markers",
    "import rosbag vision -o imported",
    "export rosbag recording -o autoware --inputs --no-markers --message-type autoware --storage sqlite3",
    "import rosbag autoware -o imported",
)
ON_CPMS = (
    "export cpm recording -o sent.pcap --asn1 {asn1} --origin 48 11 0",
    "import cpm sent.pcap -o imported --asn1 {asn1}",
)
ON_SENSORS = (
    "simulate -o scenes --scenes {scenes} --frames 5 --beams 64 --no-cameras",
    "import opv2v scenes --split train -o imported",
    "train scenes --detector lp --steps {steps} --evidence-steps {steps} -o run",
    "detect scenes {weights} --split train -o detected",
)


def main(
    *,
    asn1: Path | None = None,
    weights: Path | None = None,
    only: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = (),
) -> None:
    """CPMs need ETSI's modules, and the sensor commands need trained weights of `lp` and the extras.

    `only` keeps the commands that hold one of these words; name those that make their inputs too.
    """
    commands = [*ON_RECORDINGS, *ON_CPMS * bool(asn1), *ON_SENSORS * bool(weights)]
    paths = {
        name: shlex.quote(str(path.resolve()))
        for name, path in (("asn1", asn1), ("weights", weights))
        if path
    }
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        if not only:
            print(f"--help: {hero('--help', folder=root)}")
            print(f"demo, compiling: {hero('demo', folder=root, HERO_CACHE=str(root / 'cache'))}")
            print(f"demo: {hero('demo', folder=root, HERO_CACHE=str(root / 'cache'))}")
        for scale in (1, 10):
            elsewhere(_write, scale * FRAMES, root / str(scale) / "recording")
        for command in commands:
            if not only or set(only) & set(command.split()):
                lines = {s: command.format(scenes=s * SCENES, steps=s * STEPS, **paths) for s in (1, 10)}
                costs = [hero(*shlex.split(line), folder=root / str(s)) for s, line in lines.items()]
                print(f"| `{command}` | {costs[0]} | {costs[1]} |", flush=True)


def _write(frames: int, path: Path) -> None:
    write_recording(synthetic_recording(frames), path)


if __name__ == "__main__":
    run(main)
