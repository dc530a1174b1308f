"""`hero import cpm`, from the bytes of a capture to a checked recording."""

import sys
import tempfile
from pathlib import Path

import atheris
from harness import NOW, run, sighting

# The harness has loaded the kernels by now: Numba cannot compile instrumented code.
with atheris.instrument_imports(include=["dpkt", "hero_v2x"], exclude=["hero_v2x.bridges.cpm.objects"]):
    from hero_v2x.bridges.cpm.asn1 import Asn1
    from hero_v2x.bridges.cpm.captures import SUFFIXES, write_packets
    from hero_v2x.bridges.cpm.encoder import CpmEncoder
    from hero_v2x.bridges.cpm.framing import wrap
    from hero_v2x.bridges.cpm.importer import import_cpm
    from hero_v2x.bridges.geodesy import Fix, World

from hero_v2x.errors import InputError

ASN1, WORLD = Asn1(sys.argv[1]), World(Fix(48, 11, 500))
FILE = Path(tempfile.mkdtemp(prefix="hero-fuzz-"), "capture")


def target(data: bytes) -> None:
    FILE.write_bytes(data)
    try:
        import_cpm(FILE, ASN1)
    except InputError as error:
        # One bad packet must never cost the good ones.
        assert "has no CPM that can be read" in str(error)


def seed(suffix: str) -> bytes:
    cpms = [CpmEncoder(ASN1, WORLD).encode(sighting(station, 0)) for station in (1, 2)]
    plain, other = (wrap(cpm, 1, NOW, WORLD.origin, roadside=False) for cpm in cpms)
    signed = other[:14] + b"\x12" + other[15:18] + b"\x03\x81\x00\x40\x03\x80\x81\xff" + other[18:]
    write_packets(FILE, suffix, [(NOW, plain), (NOW + 0.1, signed)])
    return FILE.read_bytes()


run(target, map(seed, SUFFIXES), sys.argv[2:])
