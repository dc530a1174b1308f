"""What a late proposal is still worth: where an object was goes stale sooner than that it exists."""

import math

from hero_v2x.arrays import Records
from hero_v2x.compiled import inlined, kernel
from hero_v2x.fusion.settings import Freshness


def discount(sightings: Records, freshness: Freshness) -> None:
    """Set f_geo = 1 / (1 + (v_max age / d_ref)^2) and f_sem = sqrt(f_geo)."""
    _discount(sightings, freshness.max_speed / freshness.reference_length)


@kernel
def _discount(sightings: Records, rate: float) -> None:
    for s in sightings:
        s.f_geo = 1 / (1 + (rate * s.age) ** 2)
        s.f_sem = math.sqrt(s.f_geo)


@inlined
def motion_variance(age_gap: float, max_speed: float, cap: float) -> float:
    """sigma_gate^2 = min((v_max dt)^2, sigma_cap^2), between two proposals `age_gap` seconds apart."""
    return min((max_speed * age_gap) ** 2, cap**2)
