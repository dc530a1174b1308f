"""Complete proposals from what a CPM lists. Nearly every field of an object is optional."""

from collections import Counter

import numpy as np

from hero_v2x.arrays import Floats, Records, as_matrix
from hero_v2x.bridges.cpm.classes import USUAL_SIZES
from hero_v2x.bridges.cpm.objects import STRENGTHS
from hero_v2x.messages.detector_model import BUILT_IN
from hero_v2x.messages.proposals import make_proposals

# These are our guesses, meant to let a measured box outweigh an assumed one.
_STD = 0.5  # metres
_SHAPE_VARIANCE = 1.0  # m^2: fusion weighs a box's size and heading by the variance of its centre
_PROBABILITY, _QUALITY = 0.75, 7
# As for a calibrated detector; but a bare "100% a car" speaks of the class, and is no proof of the object.
_MOST_PROBABLE, _MOST_WITHOUT_QUALITY = 0.995, 0.9
_MOVING = 1.0  # m/s, from which an object faces the way that it goes

_ASSUMED = {
    "z": "objects without z",
    "length": "objects without a length",
    "width": "objects without a width",
    "height": "objects without a height",
    "yaw": "objects without a heading",
    "std_x": "objects without a position accuracy",
    "label": "objects without a class",
    "probability": "objects without a confidence",
    "quality": "objects without a perception quality",
}


def complete(listed: Records, sender_yaw: float, assumed: Counter[str]) -> Records:
    """Proposals for `LISTED` records that have an x and a y. What had to be assumed is counted."""
    absent = dict(
        zip(listed.dtype.names or (), np.isnan(as_matrix(listed)).sum(axis=0).tolist(), strict=True)
    )
    assumed.update({text: absent[name] for name, text in _ASSUMED.items() if absent[name]})

    labels = _or(listed["label"], 0).astype(np.int64)
    sizes = _or(as_matrix(listed)[:, 3:6], USUAL_SIZES[labels])
    vx, vy = listed["vx"], listed["vy"]
    yaw = _or(listed["yaw"], np.where(np.hypot(vx, vy) >= _MOVING, np.arctan2(vy, vx), sender_yaw))
    # A reference position is on the ground.
    z = _or(listed["z"], sizes[:, 2] / 2)
    std_x, std_y = _or(listed["std_x"], _STD), _or(listed["std_y"], _STD)
    shapeless = _SHAPE_VARIANCE * np.isnan(listed["length"] + listed["width"] + listed["yaw"])

    by_quality = _or(0.5 + 0.03 * listed["quality"], _PROBABILITY)
    most = np.where(np.isnan(listed["quality"]), _MOST_WITHOUT_QUALITY, _MOST_PROBABLE)
    p = np.minimum(_or(listed["probability"], by_quality), most)
    # Both alphas must reach 1, which takes S >= 1 / min(p, 1 - p).
    total = np.maximum(STRENGTHS[_or(listed["quality"], _QUALITY).astype(int) - 1], 1 / np.minimum(p, 1 - p))
    proposals = make_proposals(
        np.column_stack((listed["x"], listed["y"], z, sizes, yaw)),
        alpha_pos=np.maximum(total * p, 1),
        alpha_neg=np.maximum(total * (1 - p), 1),
        var_x=std_x**2 + shapeless,
        var_y=std_y**2 + shapeless,
        cov_xy=listed["correlation"] * std_x * std_y,
        vx=vx,
        vy=vy,
        label=labels,
    )
    return BUILT_IN.complete(proposals)


def _or(values: Floats, default: Floats | float) -> Floats:
    return np.where(np.isnan(values), default, values)
