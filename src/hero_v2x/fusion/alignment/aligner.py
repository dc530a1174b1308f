"""Alignment in x, y, yaw and time: one Kalman filter over every agent's pose error.

Its prior is the accuracy that each declares, and its measurements are the objects that any two of them
share, so a collaborator is reached through the others. With exact poses the prior is zero and nothing moves.
"""

import numpy as np

from hero_v2x.arrays import Bools, Floats, Ints, Records
from hero_v2x.compiled import kernel
from hero_v2x.fusion.alignment.belief import CLOCK, POSE, Belief
from hero_v2x.fusion.alignment.consensus import search
from hero_v2x.fusion.alignment.matches import count_fits, normal_equations
from hero_v2x.fusion.alignment.pose_errors import correct, relative_errors, vagueness, widen
from hero_v2x.fusion.association import by_precision, group
from hero_v2x.fusion.settings import Gate
from hero_v2x.fusion.sightings import Scene

# Chosen on the fit recordings.
_SETTLED = 0.7  # metres of doubt below which nearest neighbours can be trusted
_MARGIN = 1.0  # log-likelihood by which a search's answer must beat its best rival
_GATE = Gate(mahalanobis=8.0, distance=4.0, variance_floor=0.3)
_FIRST_SOFTNESS = 4.0  # The first pass is lenient, so that the prediction does not entrench itself.
_AGREEMENT_MEMORY = 10.0  # boxes
_AUDIT_BELOW = 0.55  # agreement
_PLAINLY_WRONG, _MISALIGNMENTS = 0.8, 7.0  # metres, plus so many of the usual misalignment
_LEAST_MATCHES = 3
_AUDIT_PERIOD = 6  # frames between looks at an agent against which there is no evidence yet
_PROBATION = 10  # frames in a row
_AUDIT_COST, _AUDIT_PROOF = 2.0, 20.0  # log-likelihood: what each audit must beat, and the sum that convicts
_UNKNOWNS_OF = {POSE: np.array([1.0, 1.0, 1.0, 0.0]), CLOCK: np.array([0.0, 0.0, 0.0, 1.0])}


class Aligner:
    """Corrects each frame's collaborators, and carries what it learned to the next."""

    def __init__(self, unknown_accuracy: float, misalignment: float) -> None:
        self._belief = Belief(unknown_accuracy)
        self._floor = misalignment**2
        self._plainly_wrong = _PLAINLY_WRONG + _MISALIGNMENTS * misalignment
        self._tolerated = np.diag([1.0, 1.0, 0.0, 0.0]) * (2 * misalignment) ** 2

    def __call__(self, scene: Scene, corrections: Records) -> Records:
        """The scene's sightings, corrected, with the error that remains in their covariances."""
        belief = self._belief
        belief.advance(scene.agents, scene.time, scene.heading)
        if len(scene.agents) == 1:
            return scene.sightings
        corrected = np.empty(len(scene.sightings), scene.sightings.dtype)
        start, settled, doubt = self._settle(scene, corrected)
        measured = _measurements(corrected, scene.agents, settled)
        fits = count_fits(*self._update(corrected, measured, start, doubt))
        relative, spread = self._correct(scene, belief.errors, corrected)
        _acquit(corrected, belief.peers, 0.6 * self._plainly_wrong)
        widen(corrected, spread, self._floor)
        _report(relative, spread, *fits, scene.agents, belief.peers, corrections, corrected)
        return corrected

    def _correct(self, scene: Scene, errors: Floats, corrected: Records) -> tuple[Floats, Floats]:
        relative, spread = relative_errors(scene.agents, errors, self._belief.cov)
        correct(scene.sightings, relative, corrected)
        return relative, spread

    def _settle(self, scene: Scene, corrected: Records) -> tuple[Floats, Bools, Floats]:
        """Errors near enough for nearest neighbours to be right; the agents that have such; and the doubt left."""
        start = self._belief.errors.copy()
        _, spread = self._correct(scene, start, corrected)
        settled = vagueness(corrected, spread) < _SETTLED
        waiting = []
        states = zip(
            scene.agents["fresh"].tolist(),
            settled.tolist(),
            self._belief.peers["agreement"].tolist(),
            strict=True,
        )
        for a, (fresh, sure, agreement) in enumerate(states):
            if (
                a
                and fresh
                and (not sure or (agreement < _AUDIT_BELOW and self._audit(a, corrected, settled, spread[a])))
            ):
                settled[a] = False
                waiting.append(a)
        # Each agent that settles is a landmark for the rest.
        while waiting:
            for a in waiting:
                found = search(corrected, a, settled, spread[a])
                if found.score - found.rival > _MARGIN:
                    start[a] += found.errors
                    settled[a], spread[a] = True, 0.0
                    self._correct(scene, start, corrected)
            if not settled[waiting].any():
                break
            waiting = [a for a in waiting if not settled[a]]
        return start, settled, spread

    def _audit(self, a: int, sightings: Records, settled: Bools, spread: Floats) -> bool:
        """Whether a far larger pose or clock error keeps explaining agent `a` better. If so, widen `spread`."""
        belief, peer = self._belief, self._belief.peers[a]
        peer["audits"] += 1
        kind = int(peer["audits"] % 2)
        if not peer["suspicion"][kind] and peer["audits"] % _AUDIT_PERIOD not in (1, 2):
            return False
        unknown = belief.unknown * _UNKNOWNS_OF[kind]
        wider = np.diag(2 * unknown)  # The fault may be either agent's.
        settled = settled & (belief.peers["agreement"] >= _AUDIT_BELOW)
        settled[0] = True
        found = search(sightings, a, settled, spread + wider)
        gain = -_AUDIT_COST
        if found.distance > self._plainly_wrong and found.matches >= _LEAST_MATCHES:
            gain += found.score - max(
                found.rival, search(sightings, a, settled, spread + self._tolerated).score
            )
        peer["suspicion"][kind] = max(peer["suspicion"][kind] + gain, 0.0)
        if peer["suspicion"][kind] < _AUDIT_PROOF:
            return False
        peer["suspicion"], peer["doubted"][kind], peer["prior"] = 0.0, 1, np.maximum(peer["prior"], unknown)
        belief.cov[4 * a : 4 * a + 4, 4 * a : 4 * a + 4] += wider
        spread += wider
        return True

    def _update(
        self, sightings: Records, measured: Ints, start: Floats, doubt: Floats
    ) -> tuple[Records, Ints, Floats]:
        """The Kalman update, reweighted so that wrong matches fall away. Returns its clusters, and its step."""
        loose = sightings.take(measured)
        widen(loose, doubt, 0.0)
        members, offsets = group(loose, by_precision(loose), _GATE)
        sightings, step = sightings.take(measured[members]), np.zeros(start.shape)
        if self._belief.cov.any():
            step = self._belief.weigh(*normal_equations(sightings, offsets, step, _FIRST_SOFTNESS), start)
            step = self._belief.update(*normal_equations(sightings, offsets, step, 1.0), start)
        return sightings, offsets, step


@kernel
def _measurements(sightings: Records, agents: Records, settled: Bools) -> Ints:
    """Only boxes from new messages are measurements, so that a message that is reused counts once."""
    rows, count = np.empty(len(sightings), np.int64), 0
    for i in range(len(sightings)):
        s = sightings[i]
        if settled[s.agent] and agents[s.agent].fresh and not s.misses:
            rows[count] = i
            count += 1
    return rows[:count]


@kernel
def _acquit(sightings: Records, peers: Records, small: float) -> None:
    """Believe an agent again once its correction has stayed small."""
    moved, counts = np.zeros(len(peers)), np.zeros(len(peers))
    for s in sightings:
        moved[s.agent] += s.moved**2
        counts[s.agent] += 1
    for a in range(len(peers)):
        peer = peers[a]
        doubted = peer.doubted[POSE] or peer.doubted[CLOCK]
        peer.good_frames = peer.good_frames + 1 if doubted and moved[a] < small**2 * counts[a] else 0
        if peer.good_frames >= _PROBATION:
            peer.doubted[POSE] = peer.doubted[CLOCK] = 0


@kernel
def _report(
    relative: Floats,
    spread: Floats,
    matches: Ints,
    fits: Floats,
    chances: Floats,
    agents: Records,
    peers: Records,
    corrections: Records,
    sightings: Records,
) -> None:
    for a in range(len(peers)):
        c, peer = corrections[a], peers[a]
        peer.agreement += (fits[a] - chances[a] * peer.agreement) / (chances[a] + _AGREEMENT_MEMORY)
        c.x, c.y, c.yaw, c.clock = relative[a, 0], relative[a, 1], relative[a, 2], relative[a, 3]
        for i in range(3):
            for j in range(3):
                c.covariance[i, j] = spread[a, i, j]
        c.agreement, c.matches, c.estimated = peer.agreement, matches[a], a > 0 and matches[a] > 0
        c.doubted = agents[a].belied or peer.doubted[POSE] or peer.doubted[CLOCK]
    for s in sightings:
        s.agreement = peers[s.agent].agreement
