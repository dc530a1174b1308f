"""A straight road, a T junction or a crossroads, as the routes through it. Traffic keeps right."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from hero_v2x.arrays import Bools, Floats, Ints
from hero_v2x.simulation.lanes import Lanes, shifted

# Arms are numbered counter-clockwise, so the next one is a right turn.
_LAYOUTS = ((0, 2), (0, 1, 2), (0, 1, 2, 3))
_LAYOUT_SHARES = (0.25, 0.25, 0.5)
_RIGHT, _STRAIGHT, _LEFT = 1, 2, 3
# Under the narrowest lane, so that neighbours pass, and over a bus beside a turning car.
_CONFLICT_DISTANCE = 3.25


class Routes(NamedTuple):
    """Every way through the junction."""

    points: Floats
    """(routes, n, 2), a metre apart, so that an index is a distance."""
    stop: int
    """Where every route meets its stop line."""
    leave: Ints
    """Where each leaves the junction."""
    entry: Ints
    """A number for the lane that each comes in on."""
    exit: Ints
    """A number for the lane that each goes out on."""
    phase: Ints
    """0 or 1: which half of the signal's cycle is green for each."""
    turning: Bools
    conflicts: Bools
    """(routes, routes): which pairs cannot be in the junction together."""


@dataclass(frozen=True)
class Roads:
    routes: Routes
    lanes: Lanes
    kerbs: Floats
    """(n, 3) where each carriageway's outer edge meets the junction, heading outward."""
    kerb_sides: Floats
    """(n,): 1 where the pavement is to the left of that heading, -1 where to the right."""


def draw_roads(reach: int, rng: Generator) -> Roads:
    """Roads that meet at the origin, at any angle to the axes, and run `reach` metres from it."""
    arms = _LAYOUTS[rng.choice(len(_LAYOUTS), p=_LAYOUT_SHARES)]
    width = rng.uniform(3.4, 3.9)
    # A T's stem has nowhere to go straight on, so a third lane would have no route.
    counts = np.tile([rng.integers(1, 4), rng.integers(1, 4 if 3 in arms else 3)], 2)
    medians = np.tile(rng.choice([0.0, 0.0, 0.6, 3.5], 2), 2)
    halves = medians / 2 + counts * width
    skew = rng.uniform(-0.25, 0.25)
    headings = rng.uniform(0, 2 * np.pi) + np.arange(4) * np.pi / 2 + [0, skew, 0, skew]
    # Far enough back to clear the crossing road and leave room to turn.
    setbacks = (np.roll(halves, 1) + halves * abs(np.sin(skew))) / np.cos(skew) + rng.uniform(5, 8)
    if len(arms) == 2:
        setbacks[:] = 2.0
    origins = np.column_stack([np.zeros((4, 2)), headings])
    mouths = shifted(origins, ahead=setbacks)

    paths, rows = [], []
    for arm in arms:
        for turn in (_RIGHT, _STRAIGHT, _LEFT):
            if (target := (arm + turn) % 4) not in arms:
                continue
            pairs = {
                _RIGHT: [(counts[arm] - 1, counts[target] - 1)],
                _STRAIGHT: [(lane, lane) for lane in range(counts[arm])],
                _LEFT: [(0, 0)],
            }
            for lane_in, lane_out in pairs[turn]:
                start = shifted(mouths[arm], left=medians[arm] / 2 + (lane_in + 0.5) * width)
                end = shifted(mouths[target], left=-medians[target] / 2 - (lane_out + 0.5) * width)
                path, leave = _path(start, end, reach)
                paths.append(path)
                rows.append((leave, 3 * arm + lane_in, 3 * target + lane_out, arm % 2, turn))

    points = np.array(paths)
    leave, entry, exit_, phase, turn = np.array(rows, np.int64).T.copy()
    inside = [path[reach : end + 1] for path, end in zip(points, leave, strict=True)]
    near = np.array([[cdist(a, b).min() < _CONFLICT_DISTANCE for b in inside] for a in inside])
    conflicts = near & (entry[:, None] != entry)
    routes = Routes(points, reach, leave, entry, exit_, phase, turn != _STRAIGHT, conflicts)

    sides = np.repeat([1.0, -1.0], len(arms))
    both = list(arms) * 2
    kerbs = shifted(mouths[both], left=sides * halves[both])
    return Roads(routes, _lanes(routes, width, crossing=len(arms) > 2), kerbs, sides)


def _path(start: Floats, end: Floats, reach: int) -> tuple[Floats, int]:
    """In along one arm and out along another. Both poses head away from the junction."""
    # A cubic Bezier curve with handles this long is close to a circle's quadrant.
    handle = 0.39 * float(np.linalg.norm(end[:2] - start[:2]))
    controls = np.array([start, shifted(start, -handle), shifted(end, -handle), end])[:, :2]
    t = np.linspace(0, 1, 32)[:, None]
    curve = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]) @ controls
    line = np.vstack([shifted(start, reach)[:2], curve, shifted(end, reach)[:2]])
    distance = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1))])
    metres = np.arange(2 * reach)
    points = np.column_stack([np.interp(metres, distance, column) for column in line.T])
    return points, int(np.ceil(distance[-2]))


def _lanes(routes: Routes, width: float, *, crossing: bool) -> Lanes:
    step = np.gradient(routes.points, axis=1)
    poses = np.dstack([routes.points, np.arctan2(step[..., 1], step[..., 0])])
    metres = np.arange(routes.points.shape[1])
    before, after = metres < routes.stop, metres > routes.leave[:, None]
    # Routes share their lanes outside the junction, and one copy of each is enough.
    first_in = ~np.triu(routes.entry[:, None] == routes.entry, 1).any(axis=0)
    first_out = ~np.triu(routes.exit[:, None] == routes.exit, 1).any(axis=0)
    keep = (~before | first_in[:, None]) & (~after | first_out[:, None])
    return Lanes(poses[keep], (before | after | (not crossing))[keep], width)
