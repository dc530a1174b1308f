"""Ids for output objects, which last as long as any sender's track of them does."""

import numpy as np

from hero_v2x.arrays import Ints, Records
from hero_v2x.compiled import kernel
from hero_v2x.fusion.sightings import Clusters


class Identities:
    """Remembers which object each sender's track belonged to in the frame before."""

    def __init__(self) -> None:
        self._tracks = self._ids = np.full(1, -1)
        self._next_id = 0

    def assign(self, objects: Records, clusters: Clusters) -> None:
        """Set each object's `track`: the id of its longest-seen track, unless a better object has taken it."""
        tracks = clusters.sightings["track"].copy()
        places = self._tracks.searchsorted(tracks, "right") - 1
        ids = np.where(self._tracks[places] == tracks, self._ids[places], -1)
        self._next_id = _assign(objects, *clusters, ids, np.sort(ids).searchsorted(ids), self._next_id)
        order = tracks.argsort()
        # The first entry matches no track, and gives every search somewhere to land.
        self._tracks, self._ids = (np.concatenate(((-1,), values[order])) for values in (tracks, ids))


@kernel
def _assign(objects: Records, sightings: Records, offsets: Ints, ids: Ints, slots: Ints, next_id: int) -> int:
    """`slots` is equal where `ids` is, and small enough to index with."""
    taken = np.zeros(len(ids), np.bool_)
    for o in objects:
        first, end, eldest = offsets[o.cluster], offsets[o.cluster + 1], -1
        for i in range(first, end):
            if (
                ids[i] >= 0
                and not taken[slots[i]]
                and (eldest < 0 or sightings[i].hits > sightings[eldest].hits)
            ):
                eldest = i
        if eldest >= 0:
            o.track, taken[slots[eldest]] = ids[eldest], True
        else:
            o.track, next_id = next_id, next_id + 1
        for i in range(first, end):
            ids[i] = o.track
    return next_id
