"""How far each collaborator is believed, from how often it contradicts the others or itself.

Only two things count against a sender: a box in space that is known to hold something else, and a box that
its own next message takes back. A box that nobody else sees counts for nothing, since it may be hidden from them.
A sender whose boxes keep just missing the ego's is believed, but placed more vaguely than it claims.
"""

import math

import numpy as np

from hero_v2x.arrays import Floats, Record, Records
from hero_v2x.compiled import inlined, kernel
from hero_v2x.geometry.grid import build_grid, neighbours
from hero_v2x.messages.evidence import probability

_CONFIRMED, _CONTRADICTED, _KEPT, _WITHDRAWN, _COMPARED, _MISFIT, _TRUST = range(7)
_NEWCOMER = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)

# Chosen on the fit recordings, where under 1% of honest messages lose any trust.
_MEMORY = 10.0  # messages
_CONTRADICTED_SHARES, _WITHDRAWN_SHARES = (0.4, 0.65), (0.25, 0.45)  # where trust starts to fall, and is gone
# Boxes a message that are counted in a sender's favour. One lasting dispute may be the other side's mistake.
_CONFIRMED_CREDIT, _KEPT_CREDIT, _COMPARED_CREDIT = 1.5, 0.5, 0.1
_NEXT_MESSAGE = 0.55  # seconds; after a longer gap an honest box may not be recognised again
_USUAL_MISFIT, _MISFIT_GAIN = 0.6, 3.0  # The first is in m^2: real cars disagree by up to a metre.
_VEHICLE_LENGTH = 2.0  # metres
_REACH = 4.0  # metres between the centres of boxes that are compared
_ALONG, _ACROSS, _ASKEW = 0.4, 0.75, 0.5  # of a box's length and width, and the sine of an angle


class Ledger:
    """Each collaborator's recent record. It is forgotten when that sender stops taking part."""

    def __init__(self) -> None:
        self._stations: list[int] = []
        self._accounts: Floats = np.empty((0, len(_NEWCOMER)))

    def __call__(self, sightings: Records, agents: Records, corrections: Records) -> Records:
        """The aligned `sightings`, weighed by their agents' trust, without those of agents that have none."""
        stations = agents["station"].tolist()
        if stations != self._stations:
            known = dict(zip(self._stations, self._accounts, strict=True))
            self._accounts = np.array([known.get(station, _NEWCOMER) for station in stations])
            self._stations = stations
        if len(stations) == 1 or _settle(sightings, agents, self._accounts, corrections):
            return sightings
        believed: Records = sightings[self._accounts[sightings["agent"], _TRUST] > 0]
        trust = believed["trust"] = self._accounts[believed["agent"], _TRUST]
        believed["f_geo"] *= trust
        believed["f_sem"] *= trust
        return believed


@kernel
def _settle(sightings: Records, agents: Records, accounts: Floats, corrections: Records) -> bool:
    """Enter the new messages in the accounts, widen misfits, and say whether everyone is trusted in full."""
    entries, everyone = _entries(sightings, agents, accounts), True
    for a in range(1, len(agents)):
        account = accounts[a]
        if agents[a].fresh:
            for k in range(_TRUST):
                account[k] += (entries[a, k] - account[k]) / _MEMORY
        account[_TRUST] = min(
            _trust(account[_CONTRADICTED], account[_CONFIRMED] + _CONFIRMED_CREDIT, *_CONTRADICTED_SHARES),
            _trust(account[_WITHDRAWN], account[_KEPT] + _KEPT_CREDIT, *_WITHDRAWN_SHARES),
        )
        corrections[a].trust = account[_TRUST]
        everyone &= account[_TRUST] == 1
    for s in sightings:
        account = accounts[s.agent]
        misfit = account[_MISFIT] / (account[_COMPARED] + _COMPARED_CREDIT)
        lacking = _MISFIT_GAIN * max(misfit - _USUAL_MISFIT, 0.0)
        s.var_x, s.var_y = s.var_x + lacking, s.var_y + lacking
    return everyone


@inlined
def _trust(bad: float, good: float, doubtful: float, hopeless: float) -> float:
    return min(max((hopeless - bad / (bad + good)) / (hopeless - doubtful), 0.0), 1.0)


@kernel
def _entries(sightings: Records, agents: Records, accounts: Floats) -> Floats:
    """What became of each agent's boxes. Each counts p^2, so that owning up to a doubt costs little."""
    entries, witnesses = np.zeros((len(agents), _TRUST)), np.full(len(sightings), -1)
    grid, near = build_grid(sightings["x"], sightings["y"], _REACH), np.empty(len(sightings), np.int64)
    for i in range(len(sightings)):
        s = sightings[i]
        if s.agent and not s.misses:
            for k in range(neighbours(grid, s.x, s.y, near)):
                r = sightings[near[k]]
                # Any trusted witness will do, but the ego is the best.
                wanted = r.agent != s.agent and (witnesses[i] < 0 or r.agent == 0)
                if wanted and accounts[r.agent, _TRUST] > 0 and _alike(s, r):
                    witnesses[i] = near[k]
                    if r.agent == 0:
                        break
    for i in range(len(sightings)):
        s = sightings[i]
        if s.agent == 0:
            continue
        weight = probability(s.alpha_pos, s.alpha_neg) ** 2
        if s.misses:
            if s.hits == 1 and s.misses == 1 and s.age - agents[s.agent].age <= _NEXT_MESSAGE:
                entries[s.agent, _WITHDRAWN] += weight
            continue
        if s.hits > 1:
            # Among enough invented boxes, one lands near each track; but it lies any way round.
            entries[s.agent, _WITHDRAWN if _has_axis(s) and s.swerved else _KEPT] += weight
        if witnesses[i] >= 0:
            entries[s.agent, _CONFIRMED] += weight
            r = sightings[witnesses[i]]
            if r.agent == 0 and not r.misses:
                weight = probability(r.alpha_pos, r.alpha_neg) ** 2
                entries[s.agent, _COMPARED] += weight
                entries[s.agent, _MISFIT] += weight * _misfit(s, r)
            continue
        # One collaborator's word alone does not count against another, or a liar could discredit anyone.
        for k in range(neighbours(grid, s.x, s.y, near)):
            r = sightings[near[k]]
            known = witnesses[near[k]] >= 0 or (r.agent == 0 and not r.misses)
            if known and r.agent != s.agent and r.alpha_pos > r.alpha_neg and _collide(s, r):
                entries[s.agent, _CONTRADICTED] += weight
                break
    return entries


@inlined
def _misfit(s: Record, r: Record) -> float:
    """The squared distance between two sightings on one axis, beyond twice what their variances explain."""
    stated = (s.var_x + s.var_y + r.var_x + r.var_y) / 2
    return float(max(((s.x - r.x) ** 2 + (s.y - r.y) ** 2) / 2 - 2 * stated, 0.0))


@inlined
def _offset(s: Record, r: Record) -> tuple[float, float]:
    """How far `s` is from `r`, along and across `r`."""
    cos, sin = math.cos(r.yaw), math.sin(r.yaw)
    return abs(cos * (s.x - r.x) + sin * (s.y - r.y)), abs(cos * (s.y - r.y) - sin * (s.x - r.x))


@inlined
def _has_axis(s: Record) -> bool:
    """A detector cannot tell which way a person or a squat box lies."""
    return bool(s.length > max(_VEHICLE_LENGTH, 1.5 * s.width))


@inlined
def _alike(s: Record, r: Record) -> bool:
    """Whether two sightings can be one object. It is lax: no claimed precision narrows it."""
    along, across = _offset(s, r)
    slack = math.sqrt(s.pose_variance + r.pose_variance)
    return bool(
        along <= _ALONG * max(s.length, r.length) + slack
        and across <= _ACROSS * max(s.width, r.width) + slack
        and not (_has_axis(r) and abs(math.sin(s.yaw - r.yaw)) > _ASKEW)
    )


@inlined
def _collide(s: Record, r: Record) -> bool:
    """Whether two vehicles take up the same space. People and riders do stand that close to things."""
    along, across = _offset(s, r)
    return bool(
        min(s.length, r.length) > _VEHICLE_LENGTH
        and along < (r.length + s.length * abs(math.cos(s.yaw - r.yaw))) / 2
        and across < (r.width + s.width) / 2
        and abs(s.z - r.z) < (r.height + s.height) / 2
    )
