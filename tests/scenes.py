"""Small scenes for tests."""

import math
from dataclasses import replace

import numpy as np

from hero_v2x import Fuser, FusionSettings, Message, Pose
from hero_v2x.geometry.poses import transform_boxes
from hero_v2x.messages.evidence import joint_score
from hero_v2x.messages.proposals import make_proposals

ORIGIN = Pose()
METHODS = ["ego", "nms", "hero", "hero-plus"]


def cars(*places):
    """Boxes of 4 x 2 x 1.5 m at (x, y) or (x, y, yaw)."""
    return np.array([(x, y, -1, 4, 2, 1.5, *(yaw or [0])) for x, y, *yaw in places], float).reshape(-1, 7)


def message(station, boxes, time=0.0, pose=ORIGIN, std=0.0, **columns):
    """A message whose boxes are given in its own frame. `std` is in metres and degrees."""
    columns = {"alpha_pos": 9, "alpha_neg": 1, "nu": 3, "var_x": 0.04, "var_y": 0.04, "cov_xy": 0} | columns
    proposals = make_proposals(boxes, **columns)
    if "score" not in columns:
        proposals["score"] = joint_score(proposals["alpha_pos"], proposals["alpha_neg"])
    return Message(station, time, pose, proposals, std, math.radians(std))


def seen(station, world, time=0.0, pose=ORIGIN, error=(0, 0, 0), std=0.0, **columns):
    """A message of `world` boxes seen from `pose`, which is reported with an error in x, y and degrees."""
    boxes = transform_boxes(np.linalg.inv(pose.matrix()), world)
    reported = pose._replace(x=pose.x + error[0], y=pose.y + error[1], yaw=pose.yaw + math.radians(error[2]))
    return replace(message(station, boxes, time, pose, std, **columns), pose=reported)


def fuse(own, *others, method="hero", **settings):
    return step(Fuser(FusionSettings(method=method, **settings)), own, *others)


def step(fuser, own, *others):
    for other in others:
        fuser.receive(other)
    return fuser.fuse(own)


def scattered(seed, count, reach=50):
    """Cars in no pattern, none within 7 m of another or of the origin."""
    random, places = np.random.default_rng(seed), [np.zeros(3)]
    while len(places) <= count:
        place = random.uniform((-reach, -reach, -3), (reach, reach, 3))
        if min(math.dist(place[:2], other[:2]) for other in places) > 7:
            places.append(place)
    return cars(*places[1:])


def crowd(seed, agents=4, count=25, time=1.0, tilt=0.0):
    """Messages that differ in everything, of objects close enough to be confused."""
    random = np.random.default_rng(seed)
    world = cars(*random.uniform((-25, -25, -3), (25, 25, 3), (count, 3)))
    labels, messages = random.integers(1, 3, count), []
    for station in range(agents):
        rows = np.flatnonzero(random.random(count) < 0.7)
        pose = Pose(
            *random.uniform(-20, 20, 2),
            random.uniform(0, 2),
            *random.normal(0, tilt, 2),
            random.uniform(-3, 3),
        )
        var_x, var_y, nu, alpha_pos, alpha_neg = random.uniform(
            (0.02, 0.02, 0.02, 1, 1), (0.5, 0.5, 5, 20, 8), (len(rows), 5)
        ).T
        messages.append(
            seen(
                station,
                world[rows] + random.normal(0, (0.4, 0.4, 0.1, 0.2, 0.1, 0.1, 0.05), (len(rows), 7)),
                time - (station > 0) * random.uniform(0, 0.08),
                pose,
                random.normal(0, 0.4, 3),
                0.4,
                **{"var_x": var_x, "var_y": var_y, "nu": nu, "alpha_pos": alpha_pos, "alpha_neg": alpha_neg},
                cov_xy=random.uniform(-0.6, 0.6, len(rows)) * np.sqrt(var_x * var_y),
                label=labels[rows],
            )
        )
    return messages


def nearest(objects, x, y):
    """The index of the object nearest to (x, y), and its distance."""
    distances = np.hypot(objects.boxes[:, 0] - x, objects.boxes[:, 1] - y)
    return distances.argmin(), distances.min()
