"""CPMs as other vendors might write them, built from the standard's own fields."""

from hero_v2x.bridges.cpm.asn1 import OBJECTS, ROADSIDE, VEHICLE, Cpm
from hero_v2x.bridges.geodesy import Fix, World

WORLD = World(Fix(48.0, 11.0, 500.0))
STAMP, NOW = 700_000_000_000, 1_772_915_195.0


def coded(value, confidence=127):
    return {"value": value, "confidence": confidence}


def velocity(vx, vy):
    return "cartesianVelocity", {"xVelocity": coded(vx), "yVelocity": coded(vy)}


def thing(number, x, y, **fields):
    """An object with nothing but what is mandatory, in centimetres east and north."""
    position = {"xCoordinate": coded(x, 4096), "yCoordinate": coded(y, 4096)}
    return {"objectId": number, "measurementDeltaTime": 0, "position": position} | fields


def foreign(
    objects,
    *,
    stamp=STAMP,
    total=None,
    heading=900,
    segment=None,
    station=7,
    altitude=50_000,
    latitude=480_000_000,
):
    """From the world's origin; `objects=None` leaves their container out, and `heading=None` is a roadside unit."""
    ellipse = {"semiMajorConfidence": 4095, "semiMinorConfidence": 4095, "semiMajorOrientation": 3601}
    position = {
        "latitude": latitude,
        "longitude": 110_000_000,
        "positionConfidenceEllipse": ellipse,
        "altitude": {"altitudeValue": altitude, "altitudeConfidence": "unavailable"},
    }
    management = {"referenceTime": stamp, "referencePosition": position}
    if segment:
        management["segmentationInfo"] = {"thisMsgNo": segment[0], "totalMsgNo": segment[1]}
    containers = [(ROADSIDE, {}) if heading is None else (VEHICLE, {"orientationAngle": coded(heading)})]
    if objects is not None:
        listing = {"numberOfPerceivedObjects": total or len(objects), "perceivedObjects": objects}
        containers.append((OBJECTS, listing))
    return Cpm(station, management, containers)
