"""The node's JSON input, then all that the node does with a frame. An input is a frame a line."""

import json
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


def seed(keep: tuple[str, ...] | None = None, **changes: object) -> bytes:
    frames = [json.loads(own_json(sighting(0, step))) | changes for step in range(2)]
    return "\n".join(json.dumps({key: frame[key] for key in keep or frame}) for frame in frames).encode()


seeds = [
    seed(vx=[1e1, None, -2e0, 0], vy=[0, None, 3e-1, 0]),
    seed(("time", "pose", "boxes", "scores", "labels"), labels=["Car", "tram", None, 64]),
    seed(("time", "pose", "boxes", "scores"), pose={"latitude": 48.1, "longitude": 11.5, "heading": 90}),
]
run(target, seeds, sys.argv[1:])
