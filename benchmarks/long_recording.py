"""Time and peak memory of `hero fuse` on a long recording of 3 agents with 20 boxes each.

python benchmarks/long_recording.py [--frames 200000] [--suffix .csv] [--shuffled]
"""

import tempfile
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
from cyclopts import run
from processes import elsewhere, hero
from workload import traffic

from hero_v2x.arrays import BOX_FIELDS
from hero_v2x.recordings.formats import table_writer

_LAP = 1000  # frames of traffic, which are played again and again as one sequence
_AGENTS = np.array(["ego", "a", "b"])


def main(
    *, frames: int = 200_000, suffix: Literal[".parquet", ".csv"] = ".parquet", shuffled: bool = False
) -> None:
    """With `shuffled`, the boxes of a message lie all over the file."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        elsewhere(write, folder, frames // _LAP, suffix, shuffled)
        print(hero("fuse", ".", "-o", f"fused{suffix}", folder=folder))


def write(folder: Path, laps: int, suffix: str, shuffled: bool) -> None:
    messages = [message for frame in traffic(len(_AGENTS), 20, _LAP) for message in frame.messages]
    boxes = np.concatenate([message.proposals for message in messages])
    owners = np.repeat(np.arange(len(messages)), [len(message.proposals) for message in messages])
    poses, random = np.array([message.pose for message in messages]), np.random.default_rng(0)

    def keys(rows: np.ndarray, lap: np.ndarray | int) -> dict[str, np.ndarray]:
        frame = lap * _LAP + rows // len(_AGENTS)
        return {"sequence": np.full(len(rows), "0"), "frame": frame, "agent": _AGENTS[rows % len(_AGENTS)]}

    turns = random.integers(0, laps, len(boxes)) * shuffled
    with (
        table_writer(folder / f"frames{suffix}") as frames,
        table_writer(folder / f"detections{suffix}") as detections,
    ):
        for lap in range(laps):
            columns = keys(np.arange(len(messages)), lap)
            place = {"x": poses[:, 0], "y": poses[:, 1], "z": poses[:, 2], "yaw": poses[:, 5]}
            frames(pa.table(columns | {"time": columns["frame"] / 10} | place))
            values = {name: boxes[name] for name in (*BOX_FIELDS, "score")}
            detections(pa.table(keys(owners, (lap + turns) % laps) | values))


if __name__ == "__main__":
    run(main)
