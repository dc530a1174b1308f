"""The CPM decoder, then the `Fuser`. An input is several CPMs, each behind its length."""

import sys
from contextlib import suppress

import atheris
from harness import NOW, fuse, run, sighting

# The harness has loaded the kernels by now: Numba cannot compile instrumented code.
with atheris.instrument_imports(include=["asn1tools", "hero_v2x"], exclude=["hero_v2x.bridges.cpm.objects"]):
    from hero_v2x.bridges.cpm.asn1 import Asn1
    from hero_v2x.bridges.cpm.decoder import CpmDecoder
    from hero_v2x.bridges.cpm.encoder import CpmEncoder
    from hero_v2x.bridges.geodesy import Fix, World

from hero_v2x.errors import MessageError

ASN1, WORLD = Asn1(sys.argv[1]), World(Fix(48, 11, 500))


def target(data: bytes) -> None:
    decoder, heard = CpmDecoder(ASN1, WORLD), []
    while data:
        end = 2 + int.from_bytes(data[:2])
        with suppress(MessageError):
            heard += decoder.decode(data[2:end], NOW + len(heard) / 10)
        data = data[end:]
    if heard := heard + decoder.flush():
        fuse(heard)


def seed(extension_bit: bool, perceived: int, **management: object) -> bytes:
    cpms = []
    for step in range(3):
        message = sighting(1, step)
        message.proposals["vx"], message.proposals["vy"], message.proposals["label"] = 5, 0, (1, 7, 8, 10)
        cpm = ASN1.decode(CpmEncoder(ASN1, WORLD).encode(message))
        cpm.management.update(management)
        listing = cpm.containers[1][1]
        listing.update(
            numberOfPerceivedObjects=perceived, perceivedObjects=listing["perceivedObjects"][step:]
        )
        cpms.append(ASN1.encode(cpm, extension_bit))
    return b"".join(len(data).to_bytes(2) + data for data in cpms)


segmented = {"segmentationInfo": {"totalMsgNo": 2, "thisMsgNo": 1}}
seeds = [seed(False, 4), seed(True, 2, referenceTime=5), seed(False, 9, **segmented)]
run(target, seeds, sys.argv[2:])
