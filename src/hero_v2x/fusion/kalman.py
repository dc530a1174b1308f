"""The Kalman update of a four-value state by a measurement in the plane."""

from typing import TypeAlias

from hero_v2x.arrays import Floats
from hero_v2x.compiled import inlined
from hero_v2x.geometry.covariance import invert

Row: TypeAlias = tuple[float, float, float, float]
"""How one coordinate of a measurement depends on the state: a row of H."""


@inlined
def _times(cov: Floats, h: Row) -> Row:
    return (
        cov[0, 0] * h[0] + cov[0, 1] * h[1] + cov[0, 2] * h[2] + cov[0, 3] * h[3],
        cov[1, 0] * h[0] + cov[1, 1] * h[1] + cov[1, 2] * h[2] + cov[1, 3] * h[3],
        cov[2, 0] * h[0] + cov[2, 1] * h[1] + cov[2, 2] * h[2] + cov[2, 3] * h[3],
        cov[3, 0] * h[0] + cov[3, 1] * h[1] + cov[3, 2] * h[2] + cov[3, 3] * h[3],
    )


@inlined
def _dot(a: Row, b: Row) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@inlined
def project(cov: Floats, hx: Row, hy: Row) -> tuple[float, float, float]:
    """H P H^T."""
    px, py = _times(cov, hx), _times(cov, hy)
    return _dot(hx, px), _dot(hy, py), _dot(hx, py)


@inlined
def update(
    state: Floats, cov: Floats, hx: Row, hy: Row, dx: float, dy: float, xx: float, yy: float, xy: float
) -> None:
    """Take in a measurement that missed its prediction by (dx, dy), and has the noise (xx, yy, xy)."""
    px, py = _times(cov, hx), _times(cov, hy)
    a, b, ab = invert(_dot(hx, px) + xx, _dot(hy, py) + yy, _dot(hx, py) + xy)
    for i in range(4):
        gain_x, gain_y = px[i] * a + py[i] * ab, px[i] * ab + py[i] * b
        state[i] += gain_x * dx + gain_y * dy
        for j in range(i + 1):
            cov[i, j] = cov[j, i] = cov[i, j] - gain_x * px[j] - gain_y * py[j]
