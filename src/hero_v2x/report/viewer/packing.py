"""Columns of numbers as compressed text, which `assets/unpack.js` turns back into typed arrays."""

import base64
import zlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hero_v2x.arrays import Floats

Table: TypeAlias = Mapping[str, NDArray[Any]]
"""Columns by name."""

# Rounding to binary fractions leaves bytes of zeros, which compress. Other columns are kept exactly.
_STEPS = {
    **dict.fromkeys(("x", "y", "length", "width"), 2.0**-8),  # 4 mm
    "yaw": 2.0**-9,  # 0.1 degrees
    "age": 2.0**-11,  # 0.5 ms
    **dict.fromkeys(("vx", "vy"), 2.0**-4),
    **dict.fromkeys(("minor", "tilt"), 2.0**-8),
}
_SIGNIFICANT_BITS = {"alpha_pos": 10, "alpha_neg": 10, "major": 9, "score": 16}


def rounded(table: Table) -> Table:
    """Boxes and evidence to the precision that the viewer shows."""
    return {name: _round(name, values) for name, values in table.items()}


def pack(table: Table) -> dict[str, dict[str, Any]]:
    """Each column as floats, without loss: their first bytes, then their second and so on, deflated, in Base64."""
    return {name: _pack(values.astype("<f8")) for name, values in table.items()}


def _round(name: str, values: NDArray[Any]) -> NDArray[Any]:
    if name in _STEPS:
        return np.asarray(np.round(values / _STEPS[name]) * _STEPS[name])
    if name in _SIGNIFICANT_BITS:
        (mantissa, exponent), bits = np.frexp(values), _SIGNIFICANT_BITS[name]
        return np.asarray(np.ldexp(np.round(np.ldexp(mantissa, bits)), exponent - bits))
    return values


def _pack(values: Floats) -> dict[str, Any]:
    # Map coordinates need all 64 bits.
    narrow = values.astype("<f4")
    floats = narrow if np.array_equal(narrow, values, equal_nan=True) else values
    planes = floats.view(np.uint8).reshape(-1, floats.itemsize).T.tobytes()
    # The planes hold runs but few repeated strings, so a search for those only costs time.
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    data = deflater.compress(planes) + deflater.flush()
    return {"width": floats.itemsize, "data": base64.b64encode(data).decode()}
