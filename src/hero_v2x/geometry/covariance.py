"""Symmetric 2 x 2 matrices, as three numbers: xx, yy, xy."""

from hero_v2x.compiled import inlined


@inlined
def invert(xx: float, yy: float, xy: float) -> tuple[float, float, float]:
    """The inverse."""
    scale = 1 / (xx * yy - xy * xy)
    return yy * scale, xx * scale, -xy * scale
