"""The wire format, version 1: 71 bytes, plus 24 a proposal. docs/formats.md specifies it."""

import math
import struct
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hero_v2x.arrays import Floats, Ints, Records, as_matrix
from hero_v2x.compiled import kernel
from hero_v2x.errors import MessageError
from hero_v2x.geometry.poses import Pose, wrap_angle
from hero_v2x.messages.evidence import joint_score
from hero_v2x.messages.message import Message
from hero_v2x.messages.proposals import PROPOSAL, PROPOSAL_FLOATS

VERSION = 1
_MAGIC = b"HV"
# Magic, version, count, station; time, x, y, z; roll, pitch, yaw, xy_std, yaw_std; the tile's three indices.
_HEADER = struct.Struct("<2sBHI4d5f3h")
_CHECKSUM = struct.Struct("<I")
_START = _HEADER.size
OVERHEAD_BYTES = _START + _CHECKSUM.size
PROPOSAL_BYTES = 24
MAX_PROPOSALS = 2**16 - 1

# Centres are sent relative to a tile corner. For a sensor it is the origin; boxes that are already in map
# coordinates lie millions of metres from there.
_TILE = (512.0, 512.0, 32.0)


class _Field(NamedTuple):
    """Codes 0 to 2^bits - 1 stand for `low` to `high`, evenly or evenly in the logarithm."""

    name: str
    bits: int
    low: float
    high: float
    logarithmic: bool = False


FIELDS = (
    _Field("x", 18, -1310.72, 1310.71),
    _Field("y", 18, -1310.72, 1310.71),
    _Field("z", 14, -81.92, 81.91),
    _Field("length", 12, 0.01, 200.0, True),
    _Field("width", 12, 0.01, 200.0, True),
    _Field("height", 10, 0.01, 50.0, True),
    _Field("yaw", 13, -math.pi, math.pi * (1 - 2**-12)),
    _Field("alpha_pos", 13, 1.0, 1e6, True),
    _Field("alpha_neg", 13, 1.0, 1e6, True),
    _Field("nu", 8, 1e-3, 1e4, True),
    _Field("var_x", 9, 1e-4, 1e4, True),
    _Field("var_y", 9, 1e-4, 1e4, True),
    _Field("cov_xy", 7, -63 / 64, 1.0),  # as a correlation
    _Field("vx", 12, -102.35, 102.4),  # the highest code means unknown
    _Field("vy", 12, -102.35, 102.4),
    _Field("label", 12, 0, 4095),
)
_BITS = np.array([field.bits for field in FIELDS])
_LOGARITHMIC = np.array([field.logarithmic for field in FIELDS])
_LOW, _HIGH = np.array([np.log(field[2:4]) if field.logarithmic else field[2:4] for field in FIELDS]).T.copy()
_STEP = (_HIGH - _LOW) / (2**_BITS - 1)
_COLUMN = np.array([(*PROPOSAL_FLOATS, "label").index(field.name) for field in FIELDS])
_YAW, _ALPHA, _NU, _VAR, _VX, _LABEL = (
    [field.name for field in FIELDS].index(name)
    for name in ("yaw", "alpha_pos", "nu", "var_x", "vx", "label")
)
_MAX_ALPHA, _MIN_NU, _MAX_NU, _MIN_VAR = (
    FIELDS[_ALPHA].high,
    FIELDS[_NU].low,
    FIELDS[_NU].high,
    FIELDS[_VAR].low,
)


def wire_size(count: int) -> int:
    """Bytes in a message of `count` proposals."""
    return OVERHEAD_BYTES + PROPOSAL_BYTES * count


def fits_wire(proposals: Records) -> NDArray[np.bool_]:
    """Which of these checked proposals `encode` can carry."""
    fits: NDArray[np.bool_] = _pack(proposals)[2] < 0
    return fits


def encode(message: Message) -> bytes:
    """The message's bytes. A value outside the format's range raises `MessageError`.

    Only certainty is ever cut down to fit: evidence above a million (keeping p), nu, and variances under
    a square centimetre. The detector's raw score is not sent.
    """
    message.check()
    proposals = message.proposals
    if len(proposals) > MAX_PROPOSALS:
        raise MessageError(f"a message holds at most {MAX_PROPOSALS} proposals, not {len(proposals)}")
    payload, tile, faults = _pack(proposals)
    if len(faults) and faults.max() >= 0:
        row = int((faults >= 0).argmax())
        name, _, low, high, _ = FIELDS[faults[row]]
        raise MessageError(
            f"proposal {row}: {name} is {proposals[name][row]}; the wire carries {low:g} to {high:g}"
        )
    angles = (math.remainder(angle, math.tau) for angle in message.pose[3:])
    header = _HEADER.pack(
        *(_MAGIC, VERSION, len(proposals), message.station, message.time),
        *(*message.pose[:3], *angles, message.xy_std, message.yaw_std, *tile),
    )
    body = header + payload.tobytes()
    return body + _CHECKSUM.pack(zlib.crc32(body))


def decode(data: bytes | bytearray | memoryview) -> Message:
    """The checked message in `data`. Any other bytes raise `MessageError`."""
    if not isinstance(data, (bytes, bytearray, memoryview)):
        raise MessageError(f"a message is bytes or a Message, not {type(data).__name__}")
    data = bytes(data)
    if data[:2] != _MAGIC:
        raise MessageError("not a HERO message")
    if len(data) > 2 and data[2] != VERSION:
        raise MessageError(f"the message has wire version {data[2]}; this release reads {VERSION}")
    if len(data) < OVERHEAD_BYTES:
        raise MessageError(f"the message is truncated: {len(data)} bytes")
    _, _, count, station, time, *pose, xy_std, yaw_std, column, row, level = _HEADER.unpack_from(data)
    if len(data) != wire_size(count):
        raise MessageError(
            f"{count} proposals take {wire_size(count)} bytes, but the message has {len(data)}"
        )
    if zlib.crc32(data[:-4]) != _CHECKSUM.unpack_from(data, len(data) - 4)[0]:
        raise MessageError("the message is damaged: its checksum is wrong")
    proposals: Records = np.empty(count, PROPOSAL)
    _unpack(np.frombuffer(data, np.uint8), column, row, level, proposals, as_matrix(proposals))
    message = Message(station, time, Pose(*pose), proposals, xy_std, yaw_std)
    message.check()
    return message


def _pack(proposals: Records) -> tuple[NDArray[np.uint8], list[int], Ints]:
    """The payload, its tile, and for each proposal the field that does not fit, or -1."""
    tile = [0, 0, 0]
    values = as_matrix(proposals).copy()
    if (np.abs(values[:, :3]) > _HIGH[:3]).any():
        tile = (
            np.round(np.median(values[:, :3], axis=0) / _TILE).clip(-(2**15), 2**15 - 1).astype(int).tolist()
        )
    payload, faults = _quantise(np.ndarray(len(values), PROPOSAL, values), values, *tile)
    return payload, tile, faults


@kernel
def _quantise(
    proposals: Records, values: Floats, column: int, row: int, level: int
) -> tuple[NDArray[np.uint8], Ints]:
    """Overwrites `proposals`, of which `values` is a view."""
    payload = np.empty(len(proposals) * PROPOSAL_BYTES, np.uint8)
    faults = np.full(len(proposals), -1)
    cursor = pending = filled = 0
    for i in range(len(proposals)):
        p = proposals[i]
        p.x, p.y, p.z = p.x - column * _TILE[0], p.y - row * _TILE[1], p.z - level * _TILE[2]
        p.yaw = wrap_angle(p.yaw)
        excess = max(p.alpha_pos, p.alpha_neg, _MAX_ALPHA) / _MAX_ALPHA
        p.alpha_pos, p.alpha_neg = max(p.alpha_pos / excess, 1.0), max(p.alpha_neg / excess, 1.0)
        p.nu = min(max(p.nu, _MIN_NU), _MAX_NU)
        p.var_x, p.var_y = max(p.var_x, _MIN_VAR), max(p.var_y, _MIN_VAR)
        p.cov_xy = min(max(p.cov_xy / math.sqrt(p.var_x * p.var_y), -63 / 64), 63 / 64)
        for f in range(len(_BITS)):
            top = (1 << _BITS[f]) - 1
            value = p.label if f == _LABEL else values[i, _COLUMN[f]]
            code = top
            if not math.isnan(value):
                code = math.floor(
                    ((math.log(value) if _LOGARITHMIC[f] else value) - _LOW[f]) / _STEP[f] + 0.5
                )
                if f != _YAW and not 0 <= code <= top - (_VX <= f < _LABEL):
                    faults[i] = f
            pending |= (code & top) << filled
            filled += _BITS[f]
            while filled >= 8:
                payload[cursor] = pending & 255
                cursor, pending, filled = cursor + 1, pending >> 8, filled - 8
    return payload, faults


@kernel
def _unpack(
    data: NDArray[np.uint8], column: int, row: int, level: int, proposals: Records, values: Floats
) -> None:
    cursor, pending, filled = _START, 0, 0
    for i in range(len(proposals)):
        p = proposals[i]
        for f in range(len(_BITS)):
            while filled < _BITS[f]:
                pending |= data[cursor] << filled
                cursor, filled = cursor + 1, filled + 8
            top = (1 << _BITS[f]) - 1
            code = pending & top
            pending, filled = pending >> _BITS[f], filled - _BITS[f]
            value = _LOW[f] + code * _STEP[f]
            if f == _LABEL:
                p.label = code
            elif f >= _VX and code == top:
                values[i, _COLUMN[f]] = np.nan
            else:
                values[i, _COLUMN[f]] = math.exp(value) if _LOGARITHMIC[f] else value
        p.x, p.y, p.z = p.x + column * _TILE[0], p.y + row * _TILE[1], p.z + level * _TILE[2]
        p.cov_xy *= math.sqrt(p.var_x * p.var_y)
        p.score = joint_score(p.alpha_pos, p.alpha_neg)
