"""The paper's detection-level pose refinement: one translation a collaborator, anchored on the ego."""

import numpy as np

from hero_v2x.arrays import Ints, Records
from hero_v2x.compiled import kernel
from hero_v2x.fusion.sightings import Clusters
from hero_v2x.messages.evidence import probability


def refine_poses(
    sightings: Records, coarse: Clusters, anchor_probability: float, corrections: Records
) -> None:
    """Shift each collaborator's `sightings` by sum(w r) / sum(w), where r = ego's centre - its centre.

    Our weight is w = S r f_geo / (the pair's summed variance). With no shared object there is no shift.
    """
    _refine(sightings, coarse.sightings, coarse.offsets, anchor_probability, corrections)


@kernel
def _refine(
    sightings: Records, grouped: Records, offsets: Ints, anchor_probability: float, corrections: Records
) -> None:
    totals = np.zeros(len(corrections))
    for c in range(len(offsets) - 1):
        for i in range(offsets[c], offsets[c + 1]):
            ego = grouped[i]
            if ego.agent != 0 or probability(ego.alpha_pos, ego.alpha_neg) < anchor_probability:
                continue
            for j in range(offsets[c], offsets[c + 1]):
                if j != i:
                    s = grouped[j]
                    weight = (
                        s.strength * s.reliability * s.f_geo / (s.var_x + s.var_y + ego.var_x + ego.var_y)
                    )
                    totals[s.agent] += weight
                    share, correction = weight / totals[s.agent], corrections[s.agent]
                    correction.x += share * (ego.x - s.x - correction.x)
                    correction.y += share * (ego.y - s.y - correction.y)
                    correction.matches, correction.estimated = correction.matches + 1, True
    for s in sightings:
        s.x += corrections[s.agent].x
        s.y += corrections[s.agent].y
