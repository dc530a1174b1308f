"""What the fuzzers share: libFuzzer's limits, and the fusion of whatever a parser accepts."""

import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import atheris
import numpy as np

from hero_v2x import Fuser, FusionSettings, Message, Pose, Sender
from hero_v2x.arrays import boxes_of

NOW = 1_772_915_195.0
_CARS = np.array([[x, y, -1.0, 4.5, 1.9, 1.6, 0.1] for x, y in ((10, 0), (25, 4), (-12, -4), (5, 20))])
_FINITE = ("score", "alpha_pos", "alpha_neg", "var_x", "var_y", "cov_xy", "age")


def sighting(station: int, step: int) -> Message:
    """Four cars that every station sees, for seeds and for the ego."""
    pose = Pose(3.0 * station + step, 0.0)
    boxes = _CARS - [pose.x - step / 2, *[0] * 6]
    return Sender(station).message(NOW + step / 10, pose, boxes, [0.9, 0.7, 0.5, 0.3], xy_std=0.3, label=1)


OWN = [sighting(0, step) for step in range(4)]


def fuse(heard: Sequence[Message], own: Sequence[Message] = OWN) -> None:
    """Spread accepted messages over the ego's frames. Both methods must give finite objects."""
    for method in ("hero", "hero-plus"):
        fuser = Fuser(FusionSettings(method=method))
        for frame, rows in zip(own, np.array_split(np.arange(len(heard)), len(own)), strict=True):
            for row in rows:
                fuser.receive(heard[row])
            objects = fuser.fuse(frame).records
            assert np.isfinite(boxes_of(objects)).all(), (method, objects)
            assert all(np.isfinite(objects[name]).all() for name in _FINITE), (method, objects)
            assert ((objects["score"] >= 0) & (objects["score"] <= 1)).all(), (method, objects)


def run(target: Callable[[bytes], None], seeds: Iterable[bytes], flags: list[str], **options: object) -> None:
    """Fuzz for two minutes, unless `flags` say otherwise. A slow input, or a warning, is a finding too."""
    # Kernels must compile before the clock runs, and some are only called for a sender whose pose is far off.
    fuse(
        [
            replace(sighting(1, step), pose=Pose(9 + step, 5, yaw=0.1), xy_std=5, yaw_std=0.1)
            for step in range(4)
        ]
    )
    corpus = Path(tempfile.mkdtemp(prefix="hero-fuzz-"))
    for number, seed in enumerate(seeds):
        target(seed)
        (corpus / str(number)).write_bytes(seed)
    warnings.simplefilter("error")
    limits = ["-max_total_time=120", "-timeout=5", "-rss_limit_mb=1000", "-print_final_stats=1"]
    # Given a file, libFuzzer runs just that input.
    inputs = [] if any(not flag.startswith("-") for flag in flags) else [str(corpus)]
    atheris.Setup([sys.argv[0], *limits, *flags, *inputs], target, **options)
    atheris.Fuzz()
