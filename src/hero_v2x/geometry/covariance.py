"""Symmetric 2 x 2 matrices, as three numbers: xx, yy, xy."""

import math

from hero_v2x.arrays import Real
from hero_v2x.compiled import callable_from_kernels, inlined


@inlined
def invert(xx: float, yy: float, xy: float) -> tuple[float, float, float]:
    """The inverse."""
    scale = 1 / (xx * yy - xy * xy)
    return yy * scale, xx * scale, -xy * scale


@callable_from_kernels
def mahalanobis(dx: Real, dy: Real, xx: Real, yy: Real, xy: Real) -> Real:
    """The squared Mahalanobis length of (dx, dy)."""
    return (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (xx * yy - xy * xy)


@inlined
def along_heading(along: float, across: float, yaw: float) -> tuple[float, float, float]:
    """The matrix with these variances along and across a heading."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return along * cos**2 + across * sin**2, along * sin**2 + across * cos**2, (along - across) * cos * sin
