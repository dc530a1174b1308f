"""The last word on an object: what the ego is sure of stays, and what only doubted senders see is doubted."""

import math

from hero_v2x.arrays import Ints, Record, Records
from hero_v2x.compiled import inlined, kernel
from hero_v2x.geometry.poses import wrap_angle, wrap_axis
from hero_v2x.messages.evidence import probability

CONFIDENT = 0.8
"""The least p of an ego detection that collaborators can neither erase nor displace."""

# How far collaborators may still change such a detection. Chosen on the fit recordings.
_MOST_DOUBT = 0.3  # of its probability
_MOST_SHIFT = 0.2  # of its width or height, unless the ego's own error is larger
_MOST_GROWTH = 1.15
_MOST_TURN = 0.15  # radians
_MOST_SPEED = 3.0  # m/s


@kernel
def guard(sightings: Records, offsets: Ints, objects: Records) -> None:
    """Scale each score by its most trusted supporter's trust, and hold confident ego detections in place."""
    for c in range(len(objects)):
        o, trust = objects[c], 0.0
        for i in range(offsets[c], offsets[c + 1]):
            s = sightings[i]
            trust = max(trust, s.trust)
            if s.agent == 0 and not s.misses and probability(s.alpha_pos, s.alpha_neg) >= CONFIDENT:
                _hold(o, s)
        o.score *= trust


@inlined
def _hold(o: Record, own: Record) -> None:
    o.held = 1
    o.score = max(o.score, probability(own.alpha_pos, own.alpha_neg) - _MOST_DOUBT)
    reach = max(_MOST_SHIFT * own.width, math.sqrt(own.var_x + own.var_y))
    o.x, o.y = _within(o.x, o.y, own.x, own.y, reach)
    o.z = min(max(o.z, own.z - _MOST_SHIFT * own.height), own.z + _MOST_SHIFT * own.height)
    o.length, o.width = _sized(o.length, own.length), _sized(o.width, own.width)
    o.height = _sized(o.height, own.height)
    turn = wrap_axis(o.yaw - own.yaw)
    o.yaw = wrap_angle(o.yaw - turn + min(max(turn, -_MOST_TURN), _MOST_TURN))
    if own.hits >= 3:  # Before that, a collaborator may well know the velocity better.
        o.vx, o.vy = _within(o.vx, o.vy, own.vx, own.vy, _MOST_SPEED)


@inlined
def _within(x: float, y: float, own_x: float, own_y: float, reach: float) -> tuple[float, float]:
    apart = math.sqrt((x - own_x) ** 2 + (y - own_y) ** 2)
    if not apart > reach:
        return x, y
    return own_x + (x - own_x) * reach / apart, own_y + (y - own_y) * reach / apart


@inlined
def _sized(size: float, own: float) -> float:
    return min(max(size, own / _MOST_GROWTH), own * _MOST_GROWTH)
