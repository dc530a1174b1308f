"""What alignment reports about each agent."""

import numpy as np

from hero_v2x.arrays import Records

CORRECTION = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "yaw", "clock")),
        ("covariance", "f8", (3, 3)),
        ("agreement", "f8"),
        ("station", "i8"),
        ("matches", "i8"),
        ("estimated", "?"),
        ("doubted", "?"),
    ],
    align=True,
)
"""An agent's boxes were turned by `yaw` about that agent, shifted by `x` and `y` in the ego frame, and moved
on by `clock` seconds; `covariance` is that of x, y and yaw. `matches` counts the objects shared in this frame,
and `estimated` is false when there was none, so that the correction is only carried over. `doubted` says that
the declared accuracy was found false. `agreement` is the recent share of overlapping boxes that fitted."""


def no_corrections(agents: Records) -> Records:
    """Poses taken as reported."""
    corrections: Records = np.zeros(len(agents), CORRECTION)
    corrections["station"] = agents["station"]
    return corrections
