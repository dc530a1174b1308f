"""Time and peak memory of `hero export rosbag` and `hero import rosbag`, beside `hero fuse` on the same frames.

python benchmarks/rosbag.py [--frames 2000 20000]
"""

import os
import sys
import time
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory
from typing import Annotated

from cyclopts import Parameter, run
from joblib.externals.loky import get_reusable_executor

from hero_v2x.recordings.storage import write_recording
from hero_v2x.recordings.synthetic import synthetic_recording

_COMMANDS = (
    "fuse recording -o fused.parquet",
    "export rosbag recording -o plain",
    "export rosbag recording -o bare --no-markers",
    "export rosbag recording -o vision --no-markers --inputs",
    "export rosbag recording -o autoware --no-markers --inputs --message-type autoware --storage sqlite3",
    "import rosbag vision -o again",
    "import rosbag autoware -o again",
)


def main(*, frames: Annotated[tuple[int, ...], Parameter(consume_multiple=True)] = (2000, 20_000)) -> None:
    """Three agents at 10 Hz on a straight road. Each command runs in a process of its own, start included."""
    for count in frames:
        with TemporaryDirectory() as folder:
            # A child's peak memory starts from its parent's, so the recording is made elsewhere.
            boxes = get_reusable_executor(1).submit(_make, count, Path(folder, "recording")).result()
            print(f"{count} frames, {boxes} boxes")
            for command in _COMMANDS:
                start = time.perf_counter()
                _, status, usage = os.wait4(
                    Popen(["hero", *command.split()], cwd=folder, stdout=DEVNULL, stderr=DEVNULL).pid, 0
                )
                if status:
                    sys.exit(f"hero {command} failed")
                wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
                memory = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
                print(f"{wall:6.1f} s, {cpu:6.1f} s of CPU, {memory:5.0f} MiB  {command}")


def _make(frames: int, path: Path) -> int:
    recording = synthetic_recording(frames)
    write_recording(recording, path)
    return len(recording.detections)


if __name__ == "__main__":
    run(main)
