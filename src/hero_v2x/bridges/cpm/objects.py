"""Proposals to and from `PerceivedObject`s, whose axes are east, north and up at the reference position."""

import math
from typing import Any

import numpy as np

from hero_v2x.arrays import Bools, Floats, Records, as_matrix, record_type
from hero_v2x.bridges.cpm.asn1 import Value
from hero_v2x.bridges.cpm.classes import read_class, write_class
from hero_v2x.bridges.cpm.management import NO_ANGLE, SIGMAS_95
from hero_v2x.compiled import kernel
from hero_v2x.fusion.sightings import move
from hero_v2x.geometry.poses import level_turn, wrap_angle
from hero_v2x.messages.evidence import probability, strength

LISTED = record_type(
    floats=(
        *("x", "y", "z", "length", "width", "height", "yaw", "vx", "vy", "std_x", "std_y"),
        *("correlation", "probability", "quality", "delay", "id", "label"),
    )
)
"""An object as a CPM lists it, in SI units, with NaN for whatever is absent, unavailable or out of range.
`delay` is `measurementDeltaTime`."""

STRENGTHS = np.geomspace(4.0, 40.0, 15)
"""The evidence S that each `objectPerceptionQuality` from 1 to 15 stands for: our own convention."""

# The codes at the ends of ranges, which mean "out of range" or "unavailable".
_FAR, _FAST, _NO_BOUND, _NO_SIZE, _NO_PERCENT = 131_071, 16_382, 4096, 256, 101
_NO_SPEED_BOUND = _NO_ANGLE_BOUND = 127
_NO_SIZE_BOUND = 32
_X_AND_Y = (b"\xc0\x00", 13)
_SLIGHT_CORRELATION = 10  # percent: less is not worth four bytes
_SIZES = ("objectDimensionX", "objectDimensionY", "objectDimensionZ")


def moved(proposals: Records, matrix: Floats) -> Records:
    """A copy in another frame."""
    copy = proposals.copy()
    _move_all(copy, matrix)
    return copy


@kernel
def _move_all(proposals: Records, matrix: Floats) -> None:
    turn = level_turn(matrix)
    for p in proposals:
        move(p, matrix, turn)


def fits_cpm(proposals: Records) -> Bools:
    """Which centres are within the 1.3 km that a CPM carries."""
    return np.asarray((np.abs(as_matrix(proposals)[:, :3]) * 100 < _FAR - 1).all(axis=1))


def write_objects(proposals: Records, first_id: int) -> list[Value]:
    """Objects for proposals that fit. Values round to the nearest step, and bounds round up."""
    p = proposals
    stds, total = np.sqrt([p["var_x"], p["var_y"]]), strength(p["alpha_pos"], p["alpha_neg"])
    velocity = np.round(np.array([p["vx"], p["vy"]]) * 100)
    codes = np.vstack(
        (
            np.round(as_matrix(p)[:, :3].T * 100),
            np.ceil(stds * SIGMAS_95 * 100 - 1e-6).clip(1, _NO_BOUND - 1),
            np.round(np.degrees(p["yaw"]) * 10) % 3600,
            np.round(as_matrix(p)[:, 3:6].T * 10).clip(1, _NO_SIZE - 1),
            np.where((np.abs(velocity) < _FAST).all(axis=0), velocity, _FAST),
            np.round(p["cov_xy"] / stds.prod(axis=0) * 100).clip(-99, 99),
            np.round(probability(p["alpha_pos"], p["alpha_neg"]) * 100).clip(1, 100),
            np.round(np.interp(np.log(total), np.log(STRENGTHS), np.arange(1, 16))),
            p["label"],
        )
    )
    return [_write(first_id + i, row) for i, row in enumerate(codes.T.astype(np.int64).tolist())]


def _write(number: int, codes: list[int]) -> Value:
    x, y, z, x_bound, y_bound, yaw, *sizes, vx, vy, correlation, percent, quality, label = codes
    listed = {
        "objectId": number % 2**16,
        "measurementDeltaTime": 0,
        "position": {
            "xCoordinate": {"value": x, "confidence": x_bound},
            "yCoordinate": {"value": y, "confidence": y_bound},
            "zCoordinate": {"value": z, "confidence": _NO_BOUND},
        },
        "angles": {"zAngle": {"value": yaw, "confidence": _NO_ANGLE_BOUND}},
        **{name: {"value": n, "confidence": _NO_SIZE_BOUND} for name, n in zip(_SIZES, sizes, strict=True)},
        "objectPerceptionQuality": quality,
        "classification": [{"objectClass": write_class(label), "confidence": percent}],
    }
    if vx != _FAST:
        listed["velocity"] = (
            "cartesianVelocity",
            {
                "xVelocity": {"value": vx, "confidence": _NO_SPEED_BOUND},
                "yVelocity": {"value": vy, "confidence": _NO_SPEED_BOUND},
            },
        )
    if abs(correlation) >= _SLIGHT_CORRELATION:
        matrix = {"componentsIncludedIntheMatrix": _X_AND_Y, "matrix": [[correlation]]}
        listed["lowerTriangularCorrelationMatrices"] = [matrix]
    return listed


def read_objects(objects: list[Value]) -> Records:
    """`LISTED` records."""
    return np.array([_read(listed) for listed in objects], LISTED)


def _read(listed: Value) -> tuple[float, ...]:
    position, classes = listed["position"], listed.get("classification", ())
    x, y = position["xCoordinate"], position["yCoordinate"]
    percents = [entry["confidence"] for entry in classes if entry["confidence"] < _NO_PERCENT]
    likeliest = max(classes, key=lambda entry: entry["confidence"] % _NO_PERCENT, default=None)
    return (
        *(_value(axis, _FAR) / 100 for axis in (x, y, position.get("zCoordinate"))),
        *(_value(listed.get(name), _NO_SIZE) / 10 for name in _SIZES),
        wrap_angle(math.radians(_value(listed.get("angles", {}).get("zAngle"), NO_ANGLE) / 10)),
        *_velocity(*listed.get("velocity", (None, None))),
        *(_value(axis, _NO_BOUND, "confidence") / 100 / SIGMAS_95 for axis in (x, y)),
        _correlation(listed.get("lowerTriangularCorrelationMatrices", ())),
        # An object that is half likely a car and half a van is surely something.
        sum(percents) / 100 or math.nan,
        listed.get("objectPerceptionQuality") or math.nan,
        listed["measurementDeltaTime"] / 1000,
        listed.get("objectId", math.nan),
        read_class(likeliest["objectClass"]) if likeliest else math.nan,
    )


def _value(field: Value | None, limit: int, name: str = "value") -> float:
    return field[name] if field and abs(field[name]) < limit else math.nan


def _velocity(kind: str | None, fields: Value) -> tuple[float, float]:
    vx = vy = math.nan
    if kind == "cartesianVelocity":
        vx, vy = _value(fields["xVelocity"], _FAST), _value(fields["yVelocity"], _FAST)
    elif kind == "polarVelocity":
        speed = _value(fields["velocityMagnitude"], _FAST, "speedValue")
        direction = math.radians(_value(fields["velocityDirection"], NO_ANGLE) / 10) if speed else 0.0
        vx, vy = speed * math.cos(direction), speed * math.sin(direction)
    return (math.nan, math.nan) if math.isnan(vx + vy) else (vx / 100, vy / 100)


def _correlation(matrices: list[Any]) -> float:
    """x and y are the first two components, so a matrix that has both starts with their correlation."""
    for matrix in matrices:
        included, columns = matrix["componentsIncludedIntheMatrix"][0], matrix["matrix"]
        if included[:1] >= _X_AND_Y[0][:1] and columns and columns[0] and columns[0][0] < _NO_PERCENT:
            return float(min(max(columns[0][0], -99), 99)) / 100
    return 0.0
