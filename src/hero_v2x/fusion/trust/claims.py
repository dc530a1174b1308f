"""The most certainty that a collaborator is credited with, whatever it claims."""

import math

from hero_v2x.arrays import Records
from hero_v2x.compiled import kernel
from hero_v2x.messages.evidence import joint_score

# The most that any calibrated detector of the fit recordings earns, or for the last two its 99th percentile.
MAX_STRENGTH = 200.0
"""S. Since both alphas are at least 1, p is then at most 0.995."""
MAX_NU = 50.0
MIN_VARIANCE = 0.05**2
"""Square metres, in any direction."""


@kernel
def cap_claims(proposals: Records) -> None:
    """Cut evidence and precision down to the limits, in place. p stays as it is, where the limit allows."""
    for p in proposals:
        excess = (p.alpha_pos + p.alpha_neg) / MAX_STRENGTH
        if excess > 1:
            p.alpha_pos = min(max(p.alpha_pos / excess, 1.0), MAX_STRENGTH - 1)
            p.alpha_neg = MAX_STRENGTH - p.alpha_pos
            p.score = min(p.score, joint_score(p.alpha_pos, p.alpha_neg))
        p.nu = min(p.nu, MAX_NU)
        narrowest = (p.var_x + p.var_y) / 2 - math.sqrt((p.var_x - p.var_y) ** 2 / 4 + p.cov_xy**2)
        lacking = max(MIN_VARIANCE - narrowest, 0.0)
        p.var_x, p.var_y = p.var_x + lacking, p.var_y + lacking
