"""Ids for output objects, which last as long as any sender's track of them does."""

import numpy as np

from hero_v2x.arrays import Floats, Ints, Records
from hero_v2x.compiled import kernel


@kernel
def identify(
    objects: Records, sightings: Records, offsets: Ints, scene: Records, next_id: int
) -> tuple[Ints, Floats, int]:
    """Give each object the id that its longest-seen track had, unless a more confident object has taken it.

    Returns the id and score of the object of each sighting in the `scene`, and the next unused id.
    """
    identities, given = np.empty(len(scene), np.int64), np.empty(len(objects), np.int64)
    scores = np.empty(len(scene))
    for s in scene:
        identities[s.row], scores[s.row] = s.identity, s.ceiling
    for n in range(len(objects)):
        o, hits = objects[n], 0.0
        first, end = offsets[o.cluster], offsets[o.cluster + 1]
        for i in range(first, end):
            s = sightings[i]
            if s.identity >= 0 and s.hits > hits:
                taken = 0
                for k in range(n):
                    taken += given[k] == s.identity
                if not taken:
                    o.track, hits = s.identity, s.hits
        if not hits:
            o.track, next_id = next_id, next_id + 1
        given[n] = o.track
        for i in range(first, end):
            identities[sightings[i].row], scores[sightings[i].row] = o.track, o.score
    return identities, scores, next_id
