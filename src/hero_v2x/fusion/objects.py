"""What fusion gives back."""

from dataclasses import dataclass

import numpy as np

from hero_v2x.arrays import BOX_FIELDS, Bools, Floats, Ints, Records, boxes_of, record_type
from hero_v2x.compiled import inlined, kernel
from hero_v2x.fusion.sightings import Clusters
from hero_v2x.geometry.boxes import is_own_vehicle
from hero_v2x.geometry.overlap import nms

OBJECT_FLOATS = (
    *BOX_FIELDS,
    "score",
    "alpha_pos",
    "alpha_neg",
    "var_x",
    "var_y",
    "cov_xy",
    "vx",
    "vy",
    "age",
)
OBJECT = record_type(
    floats=OBJECT_FLOATS, ints=("label", "source", "is_ego", "track", "cluster", "vouched", "held")
)
"""A fused object in the ego frame. `source` is the agent whose geometry won, as a place in `stations`.
`vouched` says that some agent's latest message has it as more likely than not, and `held` that the ego
is so sure of it that no other object may suppress it."""


@dataclass(frozen=True, slots=True, eq=False)
class FusedObjects:
    """One frame's objects in the ego frame, most confident first. Each property has one row an object."""

    records: Records
    """Every field, as `OBJECT` records."""
    clusters: Clusters
    """The sightings behind each object, after alignment; `records["cluster"]` says which are whose."""
    corrections: Records
    """A `CORRECTION` for each agent that took part. The first is the ego's, which is never moved."""

    def __len__(self) -> int:
        return len(self.records)

    @property
    def stations(self) -> Ints:
        """The agents that took part: the ego, then the others in rising order."""
        return self.corrections["station"]

    @property
    def boxes(self) -> Floats:
        """(n, 7): x, y, z, length, width, height, yaw."""
        return boxes_of(self.records)

    @property
    def scores(self) -> Floats:
        """The fused confidence."""
        return self.records["score"]

    @property
    def labels(self) -> Ints:
        """Class numbers; see `CLASSES`."""
        return self.records["label"]

    @property
    def evidence(self) -> Floats:
        """(n, 2): the fused alpha+ and alpha-."""
        return self._columns("alpha_pos", "alpha_neg")

    @property
    def covariances(self) -> Floats:
        """(n, 2, 2), of the centre, in square metres."""
        return self._columns("var_x", "cov_xy", "cov_xy", "var_y").reshape(-1, 2, 2)

    @property
    def velocities(self) -> Floats:
        """(n, 2), over the ground along the ego's axes; NaN where unknown."""
        return self._columns("vx", "vy")

    @property
    def ages(self) -> Floats:
        """Seconds since the winning geometry was detected."""
        return self.records["age"]

    @property
    def sources(self) -> Ints:
        """The station whose geometry won."""
        sources: Ints = self.stations[self.records["source"]]
        return sources

    @property
    def is_ego(self) -> Bools:
        """Whether the object is the ego vehicle itself, as others see it. Do not brake for it."""
        return self.records["is_ego"].astype(bool)

    @property
    def track_ids(self) -> Ints:
        """Ids that stay with an object from frame to frame; -1 with a method that does not track."""
        return self.records["track"]

    def sightings(self, index: int) -> Records:
        """The `SIGHTING` records that object `index` was fused from."""
        start, end = self.clusters.offsets[self.records["cluster"][index] :][:2]
        return self.clusters.sightings[start:end]

    def supporters(self, index: int) -> Ints:
        """The stations that saw object `index`."""
        return np.sort(self.stations[self.sightings(index)["agent"]])

    def _columns(self, *names: str) -> Floats:
        return np.column_stack([self.records[name] for name in names])


def draft_objects(clusters: Clusters) -> Records:
    """One object a cluster, copied from its seed, for the rules to overwrite."""
    objects: Records = np.empty(len(clusters.offsets) - 1, OBJECT)
    _draft(clusters.sightings, clusters.offsets, objects)
    return objects


def one_box_each(
    objects: Records, nms_iou: float, min_score: float, mark_ego: bool, any_held: bool
) -> Records:
    """The objects by falling score, without unlikely ones and those that overlap a better or a held one."""
    boxes, scores = boxes_of(objects).copy(), objects["score"]
    order = nms(boxes, scores + objects["held"] if any_held else scores, objects["label"], nms_iou)
    if any_held:
        order = order[(-scores[order]).argsort(kind="stable")]
    kept: Records = np.empty(len(order), OBJECT)
    return kept[: _keep(objects, boxes, order, min_score, mark_ego, kept)]


@inlined
def adopt_geometry(objects: Records, c: int, sightings: Records, i: int) -> None:
    """Give object `c` the box, covariance, velocity, age and agent of sighting `i`."""
    o, s = objects[c], sightings[i]
    o.x, o.y, o.z, o.length, o.width, o.height, o.yaw = s.x, s.y, s.z, s.length, s.width, s.height, s.yaw
    o.var_x, o.var_y, o.cov_xy, o.vx, o.vy = s.var_x, s.var_y, s.cov_xy, s.vx, s.vy
    o.age, o.source = s.age, s.agent


@kernel
def _draft(sightings: Records, offsets: Ints, objects: Records) -> None:
    for c in range(len(objects)):
        o, seed = objects[c], sightings[offsets[c]]
        adopt_geometry(objects, c, sightings, offsets[c])
        o.score, o.alpha_pos, o.alpha_neg = seed.score, seed.alpha_pos, seed.alpha_neg
        o.label, o.is_ego, o.track, o.cluster, o.vouched, o.held = 0, 0, -1, c, 0, 0
        for i in range(offsets[c], offsets[c + 1]):
            s = sightings[i]
            o.label = max(o.label, s.label)
            o.vouched |= s.alpha_pos > s.alpha_neg and not s.misses


@kernel
def _keep(
    objects: Records, boxes: Floats, order: Ints, min_score: float, mark_ego: bool, kept: Records
) -> int:
    count, ego, nearest = 0, -1, np.inf
    for i in order:
        o = objects[i]
        # A low score may only mean that the box is badly placed, which is no reason to hide the object.
        if o.score < min_score and not o.vouched:
            continue
        if mark_ego and o.x**2 + o.y**2 < nearest and is_own_vehicle(boxes, i):
            ego, nearest = count, o.x**2 + o.y**2
        kept[count] = o
        count += 1
    if ego >= 0:
        kept[ego].is_ego = 1
    return count
