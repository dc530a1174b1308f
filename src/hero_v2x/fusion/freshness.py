"""What a proposal is worth. Where an object was goes stale sooner than that it exists."""

import math

from hero_v2x.arrays import Records
from hero_v2x.compiled import inlined, kernel
from hero_v2x.fusion.settings import Freshness
from hero_v2x.messages.evidence import epistemic_uncertainty, strength


def weigh(sightings: Records, min_reliability: float, freshness: Freshness | None) -> None:
    """Set S, r = clip(1 - u_epi, r_min, 1), f_geo = 1 / (1 + (v_max age / d_ref)^2) and f_sem = sqrt(f_geo)."""
    _weigh(sightings, min_reliability, freshness.max_speed / freshness.reference_length if freshness else 0.0)


@kernel
def _weigh(sightings: Records, min_reliability: float, staling: float) -> None:
    for s in sightings:
        s.strength = strength(s.alpha_pos, s.alpha_neg)
        s.reliability = max(1 - epistemic_uncertainty(s.nu), min_reliability)
        s.f_geo = 1 / (1 + (staling * s.age) ** 2)
        s.f_sem = math.sqrt(s.f_geo)


@inlined
def motion_variance(age_gap: float, max_speed: float, cap: float) -> float:
    """sigma_gate^2 = min((v_max dt)^2, sigma_cap^2), between two proposals `age_gap` seconds apart."""
    return min((max_speed * age_gap) ** 2, cap**2)
