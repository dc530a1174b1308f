"""What alignment reports about each agent."""

import numpy as np

from hero_v2x.arrays import Records, record_type

CORRECTION = record_type(floats=("x", "y", "yaw"), ints=("station", "matches", "estimated"))
"""An agent's boxes were turned by `yaw` about that agent, then shifted by `x` and `y`, in the ego frame.
`matches` counts the objects that this rests on; `estimated` is 0 if the pose could not be checked."""


def no_corrections(agents: int) -> Records:
    """Poses taken as reported."""
    return np.zeros(agents, CORRECTION)
