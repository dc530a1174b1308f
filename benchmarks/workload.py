"""Moving traffic for timing: 1.5 n cars on lanes; each agent reports n boxes, a tenth of them false."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hero_v2x import Message, Pose, Sender
from hero_v2x.arrays import Floats
from hero_v2x.geometry.poses import transform_boxes

POSE_NOISE = 0.2
"""Metres and degrees, drawn afresh for each message, and declared."""
_LANES, _SPACING = 6, 12.0


class Frame(NamedTuple):
    """One message an agent, the ego's first, and the truth in the ego's frame."""

    messages: list[Message]
    truth: Floats


def traffic(agents: int, boxes: int, frames: int, seed: int = 0) -> Iterator[Frame]:
    """Each agent keeps seeing mostly the same cars, as a real one does, and misses a few in each frame."""
    random = np.random.default_rng(seed)
    cars, false = round(1.5 * boxes), boxes // 10
    lane, length = np.arange(cars) % _LANES, _SPACING * math.ceil(cars / _LANES)
    world = np.zeros((cars, 7))
    world[:, 0] = np.arange(cars) // _LANES * _SPACING + random.uniform(-2, 2, cars)
    world[:, 1], world[:, 2], world[:, 3:6] = 3.7 * lane, 0.8, random.normal((4.5, 1.9, 1.6), 0.1, (cars, 3))
    places, blindness = random.uniform(0, length, agents), random.random((agents, cars))
    senders = [Sender(station) for station in range(agents)]
    accuracy = {"xy_std": POSE_NOISE, "yaw_std": math.radians(POSE_NOISE)}
    for frame in range(frames):
        time, messages = frame / 10, []
        now = world.copy()
        now[:, 0] += 12 * time + 3 * np.sin(0.3 * time + lane)
        for agent, sender in enumerate(senders):
            pose = Pose(places[agent] + 12 * time, -3.7, 1.9)
            seen = now[np.argsort(blindness[agent] + random.normal(0, 0.05, cars))[: boxes - false]]
            ghosts = random.normal((0, 0, 0.8, 4.5, 1.9, 1.6, 0), (0, 0, 0, 0.2, 0.1, 0.1, 1), (false, 7))
            ghosts[:, :2] = random.uniform((12 * time, 24), (12 * time + length, 70), (false, 2))
            noisy = np.vstack((random.normal(seen, (0.15, 0.1, 0.05, 0.1, 0.05, 0.05, 0.02)), ghosts))
            scores = np.append(random.uniform(0.4, 0.9, len(seen)), random.uniform(0.2, 0.4, false))
            agent_from_world = np.linalg.inv(pose.matrix())
            if agent == 0:
                truth = transform_boxes(agent_from_world, now)
            dx, dy, turn = random.normal(0, POSE_NOISE, 3)
            reported = Pose(pose.x + dx, pose.y + dy, pose.z, yaw=math.radians(turn))
            messages.append(
                sender.message(time, reported, transform_boxes(agent_from_world, noisy), scores, **accuracy)
            )
        yield Frame(messages, truth)
