"""Packets in pcap and pcapng files."""

import io
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import dpkt
from dpkt import pcap, pcapng

from hero_v2x.errors import InputError

_SECTION = b"\n\r\r\n"
_WRITERS = {".pcap": pcap.Writer, ".pcapng": pcapng.Writer}
SUFFIXES = tuple(_WRITERS)
_SNAP_LENGTH = 2**18  # tcpdump's


class Packet(NamedTuple):
    """A frame as it was captured."""

    time: float | None
    """Unix seconds; None if the capture does not say."""
    link: int
    """The link type, such as `pcap.DLT_EN10MB`."""
    data: bytes


class _Exact(io.BytesIO):
    """dpkt takes a short read for a whole packet."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if data and len(data) != size:
            raise dpkt.NeedData
        return data


def is_capture(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a capture, whatever it is called."""
    return start[:4] == _SECTION or int.from_bytes(start[:4]) in pcap.MAGIC_TO_PKT_HDR


def read_packets(capture: bytes) -> Iterator[Packet]:
    """Each packet in turn. Damage raises `InputError` when it is reached."""
    try:
        if capture[:4] == _SECTION:
            yield from _read_blocks(capture)
        else:
            reader = pcap.Reader(_Exact(capture))
            # The link type's upper half tells of checksums, which do no harm.
            yield from (Packet(float(time), reader.datalink() & 0xFFFF, data) for time, data in reader)
    except (dpkt.Error, struct.error, LookupError, ValueError) as error:
        raise InputError("the capture is cut short or damaged") from error


def write_packets(path: Path, suffix: str, frames: Iterable[tuple[float, bytes]]) -> None:
    """Write timed Ethernet frames, in the format that the suffix names."""
    with path.open("wb") as file:
        writer = _WRITERS[suffix.lower()](file, snaplen=_SNAP_LENGTH)
        for time, frame in frames:
            writer.writepkt(frame, round(time, 6))


def _read_blocks(capture: bytes) -> Iterator[Packet]:
    """dpkt's own reader gives every packet the link type and time unit of the first interface."""
    start, order = 0, "<"
    interfaces: list[tuple[int, int, int]] = []
    while start < len(capture):
        if capture[start : start + 4] == _SECTION:
            order, interfaces = "<" if capture[start + 8] == 0x4D else ">", []
        kind, size = struct.unpack_from(f"{order}II", capture, start)
        block = capture[start : start + size]
        if size < 12 or len(block) < size or block[4:8] != block[-4:]:
            raise dpkt.NeedData
        start += size
        if kind == pcapng.PCAPNG_BT_IDB:
            interfaces.append(_interface(block, order))
        elif kind == pcapng.PCAPNG_BT_SPB:
            yield Packet(None, interfaces[0][0], block[12:-4])
        elif kind in (pcapng.PCAPNG_BT_EPB, pcapng.PCAPNG_BT_PB):
            layout = "4I" if kind == pcapng.PCAPNG_BT_EPB else "H2x3I"
            interface, high, low, length = struct.unpack_from(order + layout, block, 8)
            link, ticks, offset = interfaces[interface]
            yield Packet(offset + (high << 32 | low) / ticks, link, block[28:-4][:length])


def _interface(block: bytes, order: str) -> tuple[int, int, int]:
    """Its link type, its clock's ticks a second, and that clock's offset in seconds."""
    parse = pcapng.InterfaceDescriptionBlockLE if order == "<" else pcapng.InterfaceDescriptionBlock
    description = parse(block)
    options = {option.code: option.data for option in description.opts}
    binary, digits = divmod(options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, b"\x06")[0], 128)
    (offset,) = struct.unpack(f"{order}q", options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    return description.linktype, (2 if binary else 10) ** digits, offset
