"""Which sightings are one object: the paper's dual gate and greedy clusters."""

import numpy as np

from hero_v2x.arrays import Ints, Records
from hero_v2x.compiled import kernel
from hero_v2x.fusion.freshness import motion_variance
from hero_v2x.fusion.settings import Freshness, Gate
from hero_v2x.fusion.sightings import Clusters
from hero_v2x.geometry.grid import build_grid, neighbours
from hero_v2x.geometry.overlap import same_class

# Square metres. Smaller objects stand closer together than cars do, so epsilon shrinks with their footprint.
_CAR_AREA = 5.0


def by_evidence(sightings: Records) -> Ints:
    """Indices by falling S. Ties go to the ego, then to the lower station, never by order of arrival."""
    order: Ints = (-sightings["strength"]).argsort(kind="stable")
    return order


def by_precision(sightings: Records) -> Ints:
    """Indices by rising variance, so that the best placed sighting seeds its cluster."""
    order: Ints = (sightings["var_x"] + sightings["var_y"]).argsort()
    return order


def associate(sightings: Records, order: Ints, gate: Gate, freshness: Freshness | None = None) -> Clusters:
    """In `order`, each free sighting seeds a cluster and takes every other agent's closest one in the gate."""
    members, offsets = group(sightings, order, gate, freshness)
    grouped = np.empty(len(members), sightings.dtype)
    _gather(sightings, members, grouped)
    return Clusters(grouped, offsets)


def group(
    sightings: Records, order: Ints, gate: Gate, freshness: Freshness | None = None
) -> tuple[Ints, Ints]:
    """The same clusters, as indices and offsets. `freshness` widens the gate between proposals of unlike age."""
    speed, cap = (freshness.max_speed, freshness.motion_cap) if freshness else (0.0, 0.0)
    return _cluster(sightings, order, gate.mahalanobis, gate.distance, gate.variance_floor, speed, cap)


def separate(sightings: Records) -> Clusters:
    """Each sighting alone, as in classic late fusion, where only the final NMS relates them."""
    return Clusters(sightings, np.arange(len(sightings) + 1))


@kernel
def _gather(sightings: Records, rows: Ints, gathered: Records) -> None:
    """`ndarray.take` spends longer on a record's fields than this does on a small frame."""
    for i in range(len(rows)):
        gathered[i] = sightings[rows[i]]


@kernel
def _cluster(
    sightings: Records,
    order: Ints,
    tau_mah: float,
    tau_abs: float,
    epsilon: float,
    max_speed: float,
    motion_cap: float,
) -> tuple[Ints, Ints]:
    agents = 1
    for s in sightings:
        agents = max(agents, s.agent + 1)
    grid = build_grid(sightings["x"], sightings["y"], tau_abs)
    near, offsets = np.empty(len(order), np.int64), np.empty(len(order) + 1, np.int64)
    members, taken = np.empty(len(order), np.int64), np.zeros(len(order), np.bool_)
    closest, distances = np.full(agents, -1), np.empty(agents)
    clusters = placed = 0
    for i in order:
        if taken[i]:
            continue
        seed = sightings[i]
        offsets[clusters], members[placed], taken[i] = placed, i, True
        clusters, placed = clusters + 1, placed + 1
        count = neighbours(grid, seed.x, seed.y, near)
        for k in range(count):
            j = near[k]
            other = sightings[j]
            if taken[j] or other.agent == seed.agent or not same_class(other.label, seed.label):
                continue
            slack = epsilon * min(max(seed.length * seed.width, other.length * other.width) / _CAR_AREA, 1.0)
            slack += motion_variance(seed.age - other.age, max_speed, motion_cap)
            distance = (seed.x - other.x) ** 2 / (seed.var_x + other.var_x + slack)
            distance += (seed.y - other.y) ** 2 / (seed.var_y + other.var_y + slack)
            if distance <= tau_mah and (closest[other.agent] < 0 or distance < distances[other.agent]):
                closest[other.agent], distances[other.agent] = j, distance
        label = seed.label
        for agent in range(agents):
            j, closest[agent] = closest[agent], -1
            # A seed of unknown class must not bring a car and a pedestrian together.
            if j >= 0 and same_class(label, sightings[j].label):
                members[placed], taken[j], label = j, True, max(label, sightings[j].label)
                placed += 1
    offsets[clusters] = placed
    return members, offsets[: clusters + 1]
