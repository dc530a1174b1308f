"""What alignment reports about each agent."""

import numpy as np

from hero_v2x.arrays import Records
from hero_v2x.compiled import kernel

CORRECTION = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "yaw", "clock", "agent_x", "agent_y")),
        ("covariance", "f8", (3, 3)),
        ("agreement", "f8"),
        ("trust", "f8"),
        ("station", "i8"),
        ("matches", "i8"),
        ("estimated", "?"),
        ("doubted", "?"),
    ],
    align=True,
)
"""An agent's boxes were turned by `yaw` about that agent, at `agent_x` and `agent_y`,
 shifted by `x` and `y` in the ego frame, and moved
on by `clock` seconds; `covariance` is that of x, y and yaw. `matches` counts the objects shared in this frame,
and `estimated` is false when there was none, so that the correction is only carried over. `doubted` says that
the declared accuracy was found false. `agreement` is the recent share of overlapping boxes that fitted.
`trust` is the weight that the agent is given, from 1 down to 0, at which it is left out."""


def no_corrections(agents: Records) -> Records:
    """Poses taken as reported."""
    corrections: Records = np.zeros(len(agents), CORRECTION)
    _name_agents(agents, corrections)
    return corrections


@kernel
def _name_agents(agents: Records, corrections: Records) -> None:
    for a in range(len(agents)):
        c, agent = corrections[a], agents[a]
        c.station, c.agent_x, c.agent_y, c.trust = agent.station, agent.x, agent.y, 1.0
