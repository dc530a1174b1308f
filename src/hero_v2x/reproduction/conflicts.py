"""Source-selection conflicts. The paper gives their rate but no exact definition, so this one is a guess."""

import numpy as np

from hero_v2x.arrays import groups_of
from hero_v2x.fusion.objects import FusedObjects

DEFINITION = "an object of two or more agents whose box hero does not take from its highest-scoring proposal"


def count_conflicts(objects: FusedObjects) -> dict[str, float]:
    """How many of a frame's objects have several proposals, and of those how many are conflicts."""
    sightings, offsets = objects.clusters
    records = objects.records[np.diff(offsets)[objects.records["cluster"]] > 1]
    if not len(records):
        return {"contested": 0, "conflicts": 0}
    clusters, winners = groups_of(offsets), np.full(len(offsets) - 1, -1)
    winners[records["cluster"]] = records["source"]
    # A cluster has at most one proposal of each agent. A tie for the best score is no conflict.
    chosen = sightings["agent"] == winners[clusters]
    best = np.maximum.reduceat(sightings["score"], offsets[:-1])[clusters]
    return {"contested": len(records), "conflicts": int((chosen & (sightings["score"] < best)).sum())}
