"""What is believed of every agent's pose error, and how that ages from one frame to the next."""

import math

import numpy as np
from scipy.linalg.lapack import dgesv

from hero_v2x.arrays import Floats, Records
from hero_v2x.compiled import kernel

POSE, CLOCK = 0, 1
PEER = np.dtype(
    [
        ("prior", "f8", 4),
        ("agreement", "f8"),
        ("suspicion", "f8", 2),
        ("doubted", "i8", 2),
        ("audits", "i8"),
        ("good_frames", "i8"),
    ]
)
"""The variances that an agent's unknowns return to; its recent agreement with the others; and, for its `POSE`
and its `CLOCK`, the evidence so far that it is not what it declares, and whether that was proved."""

CLOCK_ERROR = 0.3
"""Seconds: the standard deviation of a clock that is known to be wrong."""
_DRIFT_SECONDS, _CLOCK_SECONDS = (
    5.0,
    1000.0,
)  # how long an error lasts; the first chosen on the fit recordings
_FIRST_AGREEMENT = 0.7


class Belief:
    """A Gaussian over the four unknowns of each agent that is taking part."""

    def __init__(self, unknown_accuracy: float) -> None:
        self.errors: Floats = np.zeros((0, 4))
        self.cov: Floats = np.zeros((0, 0))
        self.peers: Records = np.zeros(0, PEER)
        self.unknown = np.square(
            [unknown_accuracy, unknown_accuracy, math.radians(unknown_accuracy), CLOCK_ERROR]
        )
        """The prior variances of an agent whose accuracy is not declared, or not believed."""
        self._stations: list[int] = []
        self._time = self._heading = 0.0

    def advance(self, agents: Records, time: float, heading: float) -> None:
        """Move on to a new frame, whose agents may be others."""
        stations = agents["station"].tolist()
        if stations != self._stations:
            self._enrol(stations)
        _predict(
            self.errors,
            self.cov,
            self.peers,
            agents,
            time - self._time,
            heading - self._heading,
            self.unknown,
        )
        self._time, self._heading = time, heading

    def weigh(self, information: Floats, pull: Floats, start: Floats) -> Floats:
        """The step from `start` that best meets both this belief and some normal equations."""
        return _solve(*self._system(information, pull, start)).reshape(-1, 4)

    def update(self, information: Floats, pull: Floats, start: Floats) -> Floats:
        """The same step, and take it."""
        system, target = self._system(information, pull, start)
        solution = _solve(system, np.concatenate((target, self.cov), axis=1))
        step, cov = solution[:, 0].reshape(-1, 4).copy(), solution[:, 1:]
        self.errors, self.cov = start + step, (cov + cov.T) / 2
        return step

    def _system(self, information: Floats, pull: Floats, start: Floats) -> tuple[Floats, Floats]:
        # (P^-1 + H)^-1 is written (I + P H)^-1 P, which also holds where a pose is exact and P singular.
        system = self.cov @ information
        system.ravel()[:: len(system) + 1] += 1
        return system, ((self.errors - start).ravel() + self.cov @ pull)[:, None]

    def _enrol(self, stations: list[int]) -> None:
        places = {station: i for i, station in enumerate(self._stations)}
        rows = np.array([places.get(station, -1) for station in stations])
        cells = (4 * rows[:, None] + np.arange(4)).ravel()
        # Newcomers take the extra place at the end, which is blank.
        errors, cov = np.zeros((len(places) + 1, 4)), np.zeros((len(self.cov) + 4,) * 2)
        peers: Records = np.zeros(len(places) + 1, PEER)
        errors[:-1], cov[:-4, :-4], peers[:-1] = self.errors, self.cov, self.peers
        peers["agreement"][-1] = _FIRST_AGREEMENT
        self.errors, self.cov, self.peers = errors[rows], cov.take(cells, 0).take(cells, 1), peers.take(rows)
        self._stations = stations


def _solve(system: Floats, targets: Floats) -> Floats:
    """LAPACK directly: at this size, NumPy's checks round it take as long as it does."""
    solution: Floats = dgesv(system, targets)[2]
    return solution


@kernel
def _predict(
    errors: Floats, cov: Floats, peers: Records, agents: Records, dt: float, turn: float, unknown: Floats
) -> None:
    """Each error fades toward zero while its variance returns to the prior: a Gauss-Markov process."""
    cos, sin = math.cos(turn), math.sin(turn)
    for a in range(len(agents)):
        agent, peer, x, y = agents[a], peers[a], 4 * a, 4 * a + 1
        # Shifts are kept along the ego's axes, which have turned.
        errors[a, 0], errors[a, 1] = (
            cos * errors[a, 0] + sin * errors[a, 1],
            cos * errors[a, 1] - sin * errors[a, 0],
        )
        for j in range(len(cov)):
            cov[x, j], cov[y, j] = cos * cov[x, j] + sin * cov[y, j], cos * cov[y, j] - sin * cov[x, j]
        for j in range(len(cov)):
            cov[j, x], cov[j, y] = cos * cov[j, x] + sin * cov[j, y], cos * cov[j, y] - sin * cov[j, x]
        for i in range(4):
            if i == 3:
                prior, jitter, lasts = peer.doubted[CLOCK] * unknown[i], 0.0, _CLOCK_SECONDS
            else:
                prior, jitter = (
                    (agent.yaw_variance, agent.yaw_jitter) if i == 2 else (agent.xy_variance, agent.xy_jitter)
                )
                if math.isnan(prior) or (peer.doubted[POSE] and prior < unknown[i]):
                    prior = unknown[i]
                lasts = _DRIFT_SECONDS
            renewal = 1.0
            if prior > 0 and peer.prior[i] > 0:
                renewal = min(-math.expm1(-2 * dt / lasts) + agent.fresh * jitter / prior, 1.0)
            keep, added = math.sqrt(1 - renewal), renewal * prior
            # When the declared accuracy changes sharply, as in a tunnel or after one, so does the error.
            if prior > 2 * peer.prior[i]:
                added = max(added, prior - peer.prior[i])
            elif prior < peer.prior[i] / 2:
                keep *= math.sqrt(prior / peer.prior[i])
            row, peer.prior[i] = 4 * a + i, prior
            errors[a, i] *= keep
            for j in range(len(cov)):
                cov[row, j] *= keep
                cov[j, row] *= keep
            cov[row, row] += added
