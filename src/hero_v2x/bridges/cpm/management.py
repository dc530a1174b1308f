"""When and where a CPM was sent: its management container and the sender's orientation."""

import math
from bisect import bisect_right
from typing import NamedTuple

from hero_v2x.bridges.cpm.asn1 import VEHICLE, Cpm, Value
from hero_v2x.bridges.geodesy import Fix
from hero_v2x.errors import MessageError

EPOCH = 1_072_915_200
"""The start of 2004, where ITS time begins, in Unix seconds."""
WRAP = 65.536
"""Seconds. Some senders count their time modulo this, as a CAM does."""
SIGMAS_95 = 1.96
"""A confidence is a 95% bound, which is this many standard deviations of one value."""
NO_ANGLE = 3601

# The Unix times after each leap second since the epoch: 2006, 2009, mid-2012, mid-2015 and 2017.
_LEAPS = (1_136_073_600, 1_230_768_000, 1_341_100_800, 1_435_708_800, 1_483_228_800)
_ITS_LEAPS = tuple(leap - EPOCH + count for count, leap in enumerate(_LEAPS, 1))
_ELLIPSE_95 = math.sqrt(-2 * math.log(0.05))
# The codes for "unavailable".
_NO_AXIS, _NO_ALTITUDE, _NO_ANGLE_BOUND = 4095, 800_001, 127
_LOWEST_ALTITUDE = -100_000


class Management(NamedTuple):
    """What a CPM says of its sender. What it does not say is NaN."""

    stamp: int
    """`referenceTime`, in milliseconds."""
    reference: Fix
    xy_std: float
    yaw_std: float
    segment: int
    segments: int

    @property
    def wraps(self) -> bool:
        """Whether the stamp is too small to be ITS time."""
        return self.stamp < WRAP * 1000


def its_time(unix: float) -> int:
    """Milliseconds since the epoch, leap seconds included."""
    stamp = round((unix - EPOCH + bisect_right(_LEAPS, unix)) * 1000)
    # A pcap file's clock ends in 2106, before ITS time does.
    if stamp < WRAP * 1000 or unix >= 2**32:
        raise MessageError(f"time is {unix}, and a CPM needs Unix seconds from 2004 to 2105")
    return stamp


def unix_time(stamp: int) -> float:
    """The inverse of `its_time`."""
    return (stamp + 1000 * (EPOCH - bisect_right(_ITS_LEAPS, stamp / 1000))) / 1000


def read_management(cpm: Cpm) -> Management:
    """Raises `MessageError` for a CPM whose objects cannot be placed."""
    position, segment = cpm.management["referencePosition"], cpm.management.get("segmentationInfo", {})
    if position["latitude"] > 900_000_000 or position["longitude"] > 1_800_000_000:
        raise MessageError("the CPM's reference position is unavailable")
    number, total = segment.get("thisMsgNo", 1), segment.get("totalMsgNo", 1)
    if number > total:
        raise MessageError(f"the CPM claims to be segment {number} of {total}")
    altitude, ellipse = position["altitude"]["altitudeValue"], position["positionConfidenceEllipse"]
    axes = [a for a in (ellipse["semiMajorConfidence"], ellipse["semiMinorConfidence"]) if 0 < a < _NO_AXIS]
    heading = yaw_std = math.nan
    for kind, content in cpm.containers:
        if kind == VEHICLE and (angle := content["orientationAngle"])["value"] < NO_ANGLE:
            heading = angle["value"] / 10
            if angle["confidence"] < _NO_ANGLE_BOUND:
                yaw_std = math.radians(_steps(angle["confidence"]) / 10) / SIGMAS_95
    reference = Fix(
        position["latitude"] / 1e7,
        position["longitude"] / 1e7,
        altitude / 100 if _LOWEST_ALTITUDE < altitude < _NO_ALTITUDE - 1 else math.nan,
        heading,
    )
    xy_std = math.hypot(*map(_steps, axes)) / math.sqrt(len(axes)) / 100 / _ELLIPSE_95 if axes else math.nan
    return Management(cpm.management["referenceTime"], reference, xy_std, yaw_std, number, total)


def write_management(time: float, reference: Fix, xy_std: float) -> tuple[Value, Fix]:
    """The container, and the east-north-up frame at the position as it is rounded there."""
    if not _LOWEST_ALTITUDE + 1 <= reference.altitude * 100 <= _NO_ALTITUDE - 2:
        raise MessageError(
            f"the pose is at an altitude of {reference.altitude:.0f} m, and a CPM carries -1000 to 8000;"
            " is the world's origin right?"
        )
    latitude, longitude = round(reference.latitude * 1e7), round(reference.longitude * 1e7)
    altitude = round(reference.altitude * 100)
    axis = _bound(xy_std * _ELLIPSE_95 * 100, _NO_AXIS)
    position = {
        "latitude": latitude,
        "longitude": abs(longitude) if longitude == -1_800_000_000 else longitude,
        "positionConfidenceEllipse": {
            "semiMajorConfidence": axis,
            "semiMinorConfidence": axis,
            "semiMajorOrientation": NO_ANGLE if axis == _NO_AXIS else 0,
        },
        "altitude": {"altitudeValue": altitude, "altitudeConfidence": "unavailable"},
    }
    rounded = Fix(latitude / 1e7, longitude / 1e7, altitude / 100)
    return {"referenceTime": its_time(time), "referencePosition": position}, rounded


def write_vehicle(heading: float, yaw_std: float) -> Value:
    """The container that tells a vehicle's orientation."""
    confidence = _bound(math.degrees(yaw_std) * SIGMAS_95 * 10, _NO_ANGLE_BOUND)
    return {"orientationAngle": {"value": round(heading * 10) % 3600, "confidence": confidence}}


def _steps(bound: int) -> int:
    """There is no code for zero, so the lowest must stand for it, or an exact pose would not stay exact."""
    return bound if bound > 1 else 0


def _bound(steps: float, unavailable: int) -> int:
    """Bounds round up, though not for a float's last digits. The code below `unavailable` means "or more"."""
    return unavailable if math.isnan(steps) else min(max(math.ceil(steps - 1e-6), 1), unavailable - 1)
