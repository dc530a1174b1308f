"""A simulated recording at the level of objects: no sensor and no detector, only boxes with errors."""

import numpy as np

from hero_v2x.arrays import BOX_FIELDS, Floats
from hero_v2x.geometry.poses import Pose, relative_matrix, transform_boxes
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.schema import recording_from_columns

_PERIOD = 0.1
# The y of each lane, and its speed in m/s. The outer two are rows of parked cars.
_LANES = np.array([(-1.8, 9.0), (-5.4, 6.0), (1.8, -8.0), (5.4, -11.0), (-9.0, 0.0), (9.0, 0.0)])
_SENSOR_HEIGHT, _SENSOR_RANGE = 1.9, 70.0


def synthetic_recording(frames: int = 150, agents: int = 3, seed: int = 0) -> Recording:
    """Traffic on a straight road. Some cars report what they see, less surely when it is far or hidden."""
    random = np.random.default_rng(seed)
    reach = 120 + 25 * agents + 20 * frames * _PERIOD
    per_lane = int(2 * reach / 28)
    lane = np.repeat(np.arange(len(_LANES)), per_lane)
    start = np.tile(np.linspace(-reach, reach, per_lane), len(_LANES)) + random.uniform(-8, 8, len(lane))
    y, speed = _LANES[lane].T
    sizes = random.normal((4.5, 1.95, 1.6), (0.35, 0.08, 0.12), (len(lane), 3))
    sway = random.uniform(0, 2 * np.pi, len(lane))
    observers: list[int] = []
    for k in range(agents):
        distance = np.abs(start - 30 * ((k + 1) // 2) * (-1) ** (k + 1)) + 1e6 * (lane != k % 2)
        distance[observers] = np.inf
        observers.append(int(distance.argmin()))
    names = ["ego", *(f"car-{k}" for k in range(1, agents))]

    messages, detections, truth = [], [], []
    for frame in range(frames):
        time = frame * _PERIOD
        x = start + speed * (time + 0.25 * np.sin(0.5 * time + sway))
        world = np.column_stack((x, y, sizes[:, 2] / 2, sizes, np.where(y > 0, np.pi, 0.0)))
        in_range = np.zeros(len(world), bool)
        for agent, car in enumerate(observers):
            pose = Pose(x[car], y[car], _SENSOR_HEIGHT, yaw=world[car, 6])
            near = (np.hypot(x - pose.x, y - pose.y) < _SENSOR_RANGE) & (np.arange(len(world)) != car)
            in_range |= near
            seen = _detect(transform_boxes(relative_matrix(np.array(pose), np.zeros(6)), world[near]), random)
            messages.append((frame, agent, time, *pose, 0.0, 0.0))
            detections.append(np.column_stack((np.full((len(seen), 2), (frame, agent)), seen)))
        truth.append(
            np.column_stack((np.full(in_range.sum(), frame), np.flatnonzero(in_range), world[in_range]))
        )

    def table(rows: Floats, *columns: str) -> dict[str, object]:
        values = dict(zip(columns, rows.T, strict=True))
        text = {"agent": np.array(names)[values["agent"].astype(int)]} if "agent" in values else {}
        return {"sequence": ["simulated"] * len(rows), **values, **text}

    return recording_from_columns(
        table(np.array(messages), "frame", "agent", "time", *Pose._fields, "xy_std", "yaw_std"),
        table(np.vstack(detections), "frame", "agent", *BOX_FIELDS, "score"),
        table(np.vstack(truth), "frame", "id", *BOX_FIELDS),
    )


def _detect(boxes: Floats, random: np.random.Generator) -> Floats:
    """Noisy boxes with a score, (n, 8): some missed, some reversed, and a few that are not there."""
    distance, bearing = np.hypot(boxes[:, 0], boxes[:, 1]), np.arctan2(boxes[:, 1], boxes[:, 0])
    behind = (distance[:, None] > distance) & (np.cos(bearing[:, None] - bearing) > np.cos(1.2 / distance))
    clarity = (1 - 0.75 * distance / _SENSOR_RANGE) * np.where(behind.any(axis=1), 0.3, 1.0)
    noise = (1.5 - clarity[:, None]) * (0.2, 0.1, 0.05, 0.2, 0.06, 0.06, 0.03)
    seen = np.column_stack(
        (random.normal(boxes, noise), random.normal(0.2 + 0.65 * clarity, 0.07).clip(0, 1))
    )
    seen[:, 6] += np.pi * (random.random(len(seen)) < 0.2)
    seen = seen[random.random(len(seen)) < 2.2 * clarity]
    low, high = (-60, -25, -1.2, 4, 1.8, 1.4, -3, 0.2), (60, 25, -1, 5, 2.1, 1.8, 3, 0.45)
    return np.vstack((seen, random.uniform(low, high, (random.poisson(1.0), 8))))
