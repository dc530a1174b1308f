"""A topic of detections as arrays, and its boxes in another frame."""

from array import array
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from hero_v2x.arrays import Floats, Records
from hero_v2x.bridges.ros.definitions import AUTOWARE_CLASSES, CYLINDER, POLYGON, seconds
from hero_v2x.bridges.ros.transforms import Transforms, turned
from hero_v2x.geometry.poses import wrap_axis
from hero_v2x.messages.proposals import LIMITS, make_proposals

MESSAGE = np.dtype([(name, "f8") for name in ("stamp", "received", "frame", "boxes")])
BOX = np.dtype(
    [
        ("pose", "f8", 7),
        ("size", "f8", 3),
        ("covariance", "f8", (3, 3)),
        ("twist", "f8", 3),
        ("outline", "f8", 3),
        *((name, "f8") for name in ("score", "label", "frame")),
    ]
)
"""A box as ROS gave it. `twist` is along the axes of `pose`, and `outline` is the x, y and yaw of the box
there. `label` and `frame` are places in `Stream.names`. What was not given is NaN."""

_POSITION_BLOCK = 7 + (6 * np.arange(3)[:, None] + np.arange(3)).ravel()
_NO_POSE = np.zeros(43)
_THINNEST = 0.01  # metres: the least that the wire format carries
_VAGUEST = 1e4  # square metres: the most that it carries, and how some drivers say "unknown"


@dataclass(eq=False)
class Stream:
    """The messages of one topic, in the order in which they were received."""

    topic: str
    names: dict[str, int] = field(default_factory=dict)
    _messages: "array[float]" = field(default_factory=lambda: array("d"))
    _boxes: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, message: Any, received: float) -> None:
        """Note a Detection3DArray or DetectedObjects."""
        is_vision = hasattr(message, "detections")
        items = message.detections if is_vision else message.objects
        stamp, frame = seconds(message.header.stamp), message.header.frame_id
        if items and is_vision:
            # Some detectors fill in only the headers of the single detections.
            stamp, frame = stamp or seconds(items[0].header.stamp), frame or items[0].header.frame_id
        if items:
            self._boxes.frombytes((self._vision if is_vision else self._autoware)(items, frame).tobytes())
        self._messages.extend((stamp, received, self._frame_code(frame), len(items)))

    @cached_property
    def messages(self) -> Records:
        """`MESSAGE` records."""
        return np.frombuffer(self._messages, MESSAGE)

    @cached_property
    def boxes(self) -> Records:
        """`BOX` records."""
        return np.frombuffer(self._boxes, BOX)

    @cached_property
    def frame(self) -> str:
        """The frame of most messages. Empty ones often name none."""
        codes = self.messages["frame"].astype(int)
        weights = np.where(codes == self.names.get(""), 1e-9, 1.0)
        return list(self.names)[np.bincount(codes, weights).argmax()]

    def _code(self, name: str) -> int:
        return self.names.setdefault(name, len(self.names))

    def _frame_code(self, frame: str) -> int:
        return self._code(frame.lstrip("/"))

    def _vision(self, detections: list[Any], frame: str) -> Floats:
        rows = np.zeros((len(detections), BOX.itemsize // 8))
        poses, rest = [], []
        for detection in detections:
            results, pose, score, label = detection.results, _NO_POSE, np.nan, ""
            if results:
                best = results[0] if len(results) == 1 else max(results, key=lambda r: r.hypothesis.score)
                pose, score, label = best.pose, best.hypothesis.score, best.hypothesis.class_id
            poses.append(pose)
            rest.append((score, self._code(label), self._frame_code(detection.header.frame_id or frame)))
        stacked = np.array(poses)
        rows[:, :10] = [detection.bbox for detection in detections]
        rows[:, 10:19], rows[:, 19:22], rows[:, 25:] = stacked[:, _POSITION_BLOCK], np.nan, rest
        if not rows[:, :3].any():
            # Some detectors give the size in the box, and the pose only in the hypothesis.
            rows[:, :7] = np.where(stacked[:, :3].any(axis=1, keepdims=True), stacked[:, :7], rows[:, :7])
        return rows

    def _autoware(self, objects: list[Any], frame: str) -> Floats:
        rows = np.zeros((len(objects), BOX.itemsize // 8))
        motions = [item.kinematics for item in objects]
        poses = np.array([motion.pose_with_covariance for motion in motions])
        given = np.array([(motion.has_position_covariance, motion.has_twist) for motion in motions])
        twists = np.array([motion.twist_with_covariance for motion in motions])[:, :3]
        rows[:, :7], rows[:, 7:10] = poses[:, :7], [item.shape.dimensions for item in objects]
        rows[:, 10:19] = np.where(given[:, :1], poses[:, _POSITION_BLOCK], np.nan)
        rows[:, 19:22] = np.where(given[:, 1:], twists, np.nan)
        rows[:, 25:27], rows[:, 27] = [self._class_of(item) for item in objects], self._frame_code(frame)
        for i, shape in enumerate(item.shape for item in objects):
            if shape.type == CYLINDER:
                rows[i, 8] = rows[i, 7]
            elif shape.type == POLYGON and shape.footprint.points:
                rows[i, [7, 8, 22, 23, 24]] = _rectangle(
                    np.array([(p.x, p.y) for p in shape.footprint.points])
                )
        return rows

    def _class_of(self, item: Any) -> tuple[float, int]:
        chance, label = max([(c.probability, c.label) for c in item.classification], default=(0.0, 0))
        # Clustering leaves the existence at 0. A class probability of 1 is a placeholder, and no score.
        score = item.existence_probability or (chance if 0 < chance < 1 else np.nan)
        return score, self._code(AUTOWARE_CLASSES[label] if label < len(AUTOWARE_CLASSES) else "")


def upright(boxes: Records, agent_from_frame: Transforms) -> Records:
    """`BOX` records as proposals in the agent's frame. One that is no box at all has NaN in it."""
    quaternions = boxes["pose"][:, 3:].copy()
    lengths = np.linalg.norm(quaternions, axis=1)
    quaternions[~(np.isfinite(lengths) & (lengths > 1e-6))] = 0, 0, 0, 1
    turn = agent_from_frame.rotations
    axes = turn @ Rotation.from_quat(quaternions).as_matrix()
    centres = turned(turn, boxes["pose"][:, :3]) + agent_from_frame.shifts
    centres += turned(axes[:, :, :2], boxes["outline"][:, :2])

    # In a camera's optical frame, the height of a box need not be along its z.
    rows, up = np.arange(len(boxes)), np.abs(axes[:, 2]).argmax(axis=1)
    order = np.array([(1, 2, 0), (0, 2, 1), (0, 1, 2)])[up]
    ahead = axes[rows, :, order[:, 0]]
    yaws = np.arctan2(ahead[:, 1], ahead[:, 0]) + boxes["outline"][:, 2] * np.sign(axes[:, 2, 2])
    yaws[~np.isfinite(lengths)] = np.nan
    sizes = np.take_along_axis(boxes["size"], order, axis=1)
    has_size = (sizes.min(axis=1) >= 0) & (sizes.max(axis=1) > 0)
    sizes = np.where(has_size[:, None], np.maximum(sizes, _THINNEST), np.nan)

    given = boxes["covariance"].copy()
    given[~(given[:, 2, 2] > 0) | (given[:, 2, 2] >= _VAGUEST), 2, 2] = 0
    c = turn[:, :2] @ given @ turn[:, :2].swapaxes(1, 2)
    xx, yy, xy = c[:, 0, 0], c[:, 1, 1], c[:, 0, 1]
    usable = (np.minimum(xx, yy) > 1e-12) & (np.maximum(xx, yy) < _VAGUEST) & (xy**2 < (1 - 1e-9) * xx * yy)
    xx, yy, xy = np.where(usable, (xx, yy, xy), np.nan)
    velocities = turned(axes, boxes["twist"])[:, :2].T
    vx, vy = np.where(np.hypot(*velocities) <= LIMITS["vx"].high, velocities, np.nan)
    return make_proposals(
        np.column_stack((centres, sizes, yaws)),
        score=boxes["score"],
        var_x=xx,
        var_y=yy,
        cov_xy=xy,
        vx=vx,
        vy=vy,
    )


def _rectangle(corners: Floats) -> tuple[float, ...]:
    """The length, width, x, y and yaw of the least rectangle round a polygon that lies along one of its sides."""
    points = corners[:, 0] + 1j * corners[:, 1]
    headings = np.exp(1j * np.angle(points - np.roll(points, 1)))
    seen = (points / headings[:, None]).view(np.float64).reshape(len(points), -1, 2)
    low, high = seen.min(axis=1), seen.max(axis=1)
    best = (high - low).prod(axis=1).argmin()
    (along, across), centre = high[best] - low[best], complex(*(low[best] + high[best]) / 2) * headings[best]
    yaw = wrap_axis(float(np.angle(headings[best])) + (np.pi / 2 if across > along else 0))
    return max(along, across), min(along, across), centre.real, centre.imag, yaw
