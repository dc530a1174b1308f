"""The layers round a CPM: the link, GeoNetworking (EN 302 636-4-1), its security envelope, and BTP."""

import struct
from typing import NamedTuple

from hero_v2x.bridges.cpm.captures import Packet
from hero_v2x.bridges.cpm.management import its_time
from hero_v2x.bridges.geodesy import Fix
from hero_v2x.errors import MessageError

OWN_ADDRESS = b"\x02H"
"""How the locally administered MAC addresses of our frames begin; the station follows."""

_PORT = 2009
_GEONETWORKING, _IPV4, _VLAN = b"\x89\x47", b"\x08\x00", b"\x81\x00"
# By link type, where the EtherType is and where the payload starts: Ethernet, and Linux's two cooked headers.
_LINKS = {1: (12, 14), 113: (14, 16), 276: (0, 20)}
_WIFI, _RADIOTAP = 105, 127
_SNAP = b"\xaa\xaa\x03\x00\x00\x00"
_LONGEST_WIFI_HEADER = 36
# By header type: unicast, anycast, broadcast to an area, and broadcast by hops.
_EXTENDED_HEADERS = {2: 48, 3: 44, 4: 44, 5: 28}
_CPM_START = b"\x02\x0e"
_VEHICLE_TYPE, _ROADSIDE_TYPE = 0, 15  # a vehicle's kind is unknown to us


class Payload(NamedTuple):
    """A CPM's bytes, and whether they came with a signature, which is not checked."""

    data: bytes
    signed: bool = False


def unwrap(packet: Packet) -> Payload:
    """The CPM in a packet. `MessageError` says what the packet holds instead."""
    kind, data = _above_link(packet)
    try:
        if kind == _GEONETWORKING:
            return _above_geonetworking(data)
        if kind == _IPV4 and data[9] == 17:
            udp = data[4 * (data[0] & 15) :]
            if (payload := udp[8 : int.from_bytes(udp[4:6])]).startswith(_CPM_START):
                return Payload(payload)
    except (IndexError, struct.error) as error:
        raise MessageError("the packet is cut short") from error
    raise MessageError("neither GeoNetworking nor a CPM in UDP")


def wrap(cpm: bytes, station: int, time: float, fix: Fix, roadside: bool) -> bytes:
    """An Ethernet frame with an unsigned single-hop broadcast, and BTP-B."""
    address = OWN_ADDRESS + station.to_bytes(4)
    ethernet = b"\xff" * 6 + address + _GEONETWORKING
    basic = bytes((0x11, 0, 0x05, 1))  # version 1, unsecured; it lives one second, and one hop
    common = struct.pack(">4BH2B", 0x20, 0x50, 2, 0 if roadside else 0x80, 4 + len(cpm), 1, 0)
    sender = struct.pack(
        ">H6sIiiHH4x",
        (_ROADSIDE_TYPE if roadside else _VEHICLE_TYPE) << 10,
        address,
        its_time(time) % 2**32,
        round(fix.latitude * 1e7),
        round(fix.longitude * 1e7),
        0,
        round(fix.heading * 10) % 3600,
    )
    return ethernet + basic + common + sender + struct.pack(">HH", _PORT, 0) + cpm


def _above_link(packet: Packet) -> tuple[bytes, bytes]:
    """The EtherType and the payload."""
    data = packet.data
    if packet.link in (_WIFI, _RADIOTAP):
        header = int.from_bytes(data[2:4], "little") if packet.link == _RADIOTAP else 0
        at = data.find(_SNAP, header, header + _LONGEST_WIFI_HEADER + len(_SNAP)) + len(_SNAP)
        return (data[at : at + 2], data[at + 2 :]) if at >= len(_SNAP) else (b"", b"")
    if packet.link not in _LINKS:
        raise MessageError(f"link type {packet.link}, which is not read")
    at, start = _LINKS[packet.link]
    if data[at : at + 2] == _VLAN:
        at, start = start + 2, start + 4
    return data[at : at + 2], data[start:]


def _above_geonetworking(data: bytes) -> Payload:
    signed = False
    if data[0] & 15 == 2:
        data, signed = _open_envelope(data[4:])
    else:
        data = data[4:]
    transport, header, length = struct.unpack_from(">BB2xH", data)
    if transport >> 4 not in (1, 2) or header >> 4 not in _EXTENDED_HEADERS:
        raise MessageError("GeoNetworking without BTP, such as a beacon")
    btp = data[8 + _EXTENDED_HEADERS[header >> 4] :][:length]
    (port,) = struct.unpack_from(">H", btp)
    if port != _PORT:
        name = {2001: " (CAM)", 2002: " (DENM)", 2003: " (MAPEM)", 2004: " (SPATEM)"}.get(port, "")
        raise MessageError(f"BTP port {port}{name}, not {_PORT}")
    if len(btp) < length:
        raise MessageError("the packet is cut short")
    return Payload(btp[4:], signed)


def _open_envelope(data: bytes) -> Payload:
    """IEEE 1609.2 data, in OER. Signed data holds its hash's type, a byte of flags, and then plain data."""
    signed = data[:2] == b"\x03\x81"
    plain = data[4:] if signed else data
    if plain[:2] != b"\x03\x80":
        raise MessageError("encrypted, or secured in a way that is not read")
    # A length is one byte, or that byte counts those that it takes.
    return Payload(plain[3 + (plain[2] - 128 if plain[2] > 127 else 0) :], signed)
