"""Our wire decoder, then the `Fuser`. An input is several messages, whose checksums are put right."""

import sys
import zlib
from contextlib import suppress

import atheris
from harness import fuse, run, sighting

from hero_v2x import Message
from hero_v2x.errors import MessageError
from hero_v2x.fusion.inbox import Inbox
from hero_v2x.messages.wire import decode, encode, wire_size

# Numba cannot compile instrumented code, so only what lies round the kernels guides the search.
for function in (decode, Message.check_header, Inbox.put, Inbox.collect):
    atheris.instrument_func(function)


def target(data: bytes) -> None:
    with suppress(MessageError):
        decode(data)
    heard = []
    while data:
        size = wire_size(int.from_bytes(data[3:5], "little"))
        body, data = data[: size - 4], data[size:]
        with suppress(MessageError):
            heard.append(decode(body + zlib.crc32(body).to_bytes(4, "little")))
    fuse(heard)


seeds = [b"".join(encode(sighting(s, step)) for step in range(4) for s in range(1, n)) for n in (2, 3, 5)]
run(target, seeds, sys.argv[1:])
