"""The model of pose error that the `Aligner` estimates.

Each agent, the ego too, has four unknowns: a shift along the ego's x and y, a turn about its own position,
and an error of its clock. Only their differences from the ego's move a box in the ego frame.
"""

import math

import numpy as np

from hero_v2x.arrays import Floats, Record, Records
from hero_v2x.compiled import inlined, kernel
from hero_v2x.fusion.kalman import Row, project
from hero_v2x.fusion.sightings import move
from hero_v2x.geometry.poses import pose_matrix


@inlined
def sensitivity(s: Record) -> tuple[Row, Row]:
    """How sighting `s` moves with its agent's four unknowns."""
    vx, vy = (0.0, 0.0) if math.isnan(s.vx) else (s.vx, s.vy)
    return (1.0, 0.0, s.agent_y - s.y, vx), (0.0, 1.0, s.x - s.agent_x, vy)


@kernel
def relative_errors(agents: Records, errors: Floats, cov: Floats) -> tuple[Floats, Floats]:
    """Each agent's unknowns as the ego sees them, (n, 4), and their covariance, (n, 4, 4)."""
    relative, spread, through_ego = (
        np.zeros((len(agents), 4)),
        np.zeros((len(agents), 4, 4)),
        np.zeros((4, 4)),
    )
    for i in range(4):
        through_ego[i, i] = 1.0
    cos, sin = math.cos(errors[0, 2]), math.sin(errors[0, 2])
    for a in range(1, len(agents)):
        # The ego's turn swings every collaborator about the ego.
        x, y = agents[a].x + errors[a, 0] - errors[0, 0], agents[a].y + errors[a, 1] - errors[0, 1]
        x, y = cos * x + sin * y, cos * y - sin * x
        through_ego[0, 2], through_ego[1, 2] = -y, x
        relative[a, 0], relative[a, 1] = x - agents[a].x, y - agents[a].y
        relative[a, 2], relative[a, 3] = errors[a, 2] - errors[0, 2], errors[a, 3] - errors[0, 3]
        for i in range(4):
            for j in range(4):
                total = cov[4 * a + i, 4 * a + j]
                for m in range(4):
                    total -= through_ego[i, m] * cov[m, 4 * a + j] + cov[4 * a + i, m] * through_ego[j, m]
                    for n in range(4):
                        total += through_ego[i, m] * cov[m, n] * through_ego[j, n]
                spread[a, i, j] = total
    return relative, spread


@kernel
def correct(sightings: Records, relative: Floats, corrected: Records) -> None:
    """Write `sightings` with their agents' `relative` errors removed."""
    agent, exact, turn, matrix, pose = 0, True, 0.0, np.empty((4, 4)), np.zeros(6)
    for i in range(len(sightings)):
        corrected[i] = sightings[i]
        s = corrected[i]
        if s.agent != agent:
            agent = s.agent
            pose[0], pose[1], pose[5] = (
                s.agent_x + relative[agent, 0],
                s.agent_y + relative[agent, 1],
                relative[agent, 2],
            )
            matrix, turn = pose_matrix(pose), pose[5]
            exact = not (relative[agent, 0] or relative[agent, 1] or relative[agent, 2] or relative[agent, 3])
        if not exact:
            hx, hy = sensitivity(s)
            s.x, s.y = (
                s.x - s.agent_x + hx[3] * relative[agent, 3],
                s.y - s.agent_y + hy[3] * relative[agent, 3],
            )
            move(s, matrix, turn)
            s.agent_x, s.agent_y = pose[0], pose[1]
            s.moved = math.sqrt((s.x - sightings[i].x) ** 2 + (s.y - sightings[i].y) ** 2)


@kernel
def widen(sightings: Records, spread: Floats, floor: float) -> None:
    """Add what is left of pose error, and `floor` square metres, to each collaborator sighting's covariance."""
    for s in sightings:
        if s.agent:
            xx, yy, xy = project(spread[s.agent], *sensitivity(s))
            # A difference of large covariances can round to a slightly impossible one.
            xx, yy = max(xx, 0.0), max(yy, 0.0)
            xy = math.copysign(min(abs(xy), 0.9999 * math.sqrt(xx * yy)), xy)
            s.var_x, s.var_y, s.cov_xy = s.var_x + xx + floor, s.var_y + yy + floor, s.cov_xy + xy
            s.pose_variance, s.yaw_variance = xx + yy, s.yaw_variance + max(spread[s.agent, 2, 2], 0.0)


@kernel
def vagueness(sightings: Records, spread: Floats) -> Floats:
    """For each agent, the least standard deviation that its pose error gives any of its boxes."""
    least = np.full(len(spread), np.inf)
    least[0] = 0.0
    for s in sightings:
        xx, yy, _ = project(spread[s.agent], *sensitivity(s))
        least[s.agent] = min(least[s.agent], math.sqrt(abs(xx + yy) / 2))
    return least
