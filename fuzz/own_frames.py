"""The node's JSON input, then all that the node does with a frame. An input is a frame a line."""

import json
import random
import re
import sys
from contextlib import suppress

import atheris
from harness import fuse, run, sighting

# The harness has loaded the kernels by now: Numba cannot compile instrumented code.
with atheris.instrument_imports(include=["hero_v2x"]):
    from hero_v2x.bridges.node.own_frames import OwnFrames, own_json

from hero_v2x import Sender
from hero_v2x.errors import MessageError
from hero_v2x.messages.wire import decode

HEARD = [sighting(1, step) for step in range(2)]


def target(data: bytes) -> None:
    frames, own = OwnFrames(), []
    for line in data.splitlines():
        with suppress(MessageError):
            own.append(frames.read(line))
    for message in own:
        decode(Sender(0).encode(message))
    if own:
        fuse(HEARD, sorted(own, key=lambda message: message.time))


def mutate(data: bytes, max_size: int, key: int) -> bytes:
    """Changing bytes seldom leaves JSON whole, so mostly swap a number for an extreme one."""
    choose, numbers = random.Random(key), list(re.finditer(rb"-?\d[\d.e+-]*|null", data))
    if not numbers or choose.random() < 0.3:
        return atheris.Mutate(data, max_size)
    old, power = choose.choice(numbers), choose.choice((-308, -30, -6, -1, 0, 1, 2, 4, 8, 11, 30, 308))
    new = choose.choice([f"1e{power}"] * 6 + [f"-1e{power}", "0", "null", "NaN", "9" * 30])
    return (data[: old.start()] + new.encode() + data[old.end() :])[:max_size]


def seed(keep: tuple[str, ...] | None = None, **changes: object) -> bytes:
    frames = [json.loads(own_json(sighting(0, step))) | changes for step in range(2)]
    return "\n".join(json.dumps({key: frame[key] for key in keep or frame}) for frame in frames).encode()


seeds = [
    seed(vx=[1e1, None, -2e0, 0], vy=[0, None, 3e-1, 0]),
    seed(("time", "pose", "boxes", "scores", "labels"), labels=["Car", "tram", None, 64]),
    seed(("time", "pose", "boxes", "scores"), pose={"latitude": 48.1, "longitude": 11.5, "heading": 90}),
]
run(target, seeds, sys.argv[1:], custom_mutator=mutate)
