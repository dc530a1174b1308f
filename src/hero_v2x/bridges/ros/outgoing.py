"""Boxes and poses as encoded messages."""

from collections.abc import Mapping
from types import SimpleNamespace as Struct

import numpy as np

from hero_v2x.arrays import Floats, Records, boxes_of
from hero_v2x.bridges.ros.definitions import (
    AUTOWARE,
    AUTOWARE_CLASSES,
    BOUNDING_BOX,
    ODOMETRY,
    TF,
    VISION,
    encode,
)
from hero_v2x.bridges.ros.transforms import EXACT

_AUTOWARE_LABELS = {name: label for label, name in enumerate(AUTOWARE_CLASSES)} | {"van": 1}
_SIGN_UNKNOWN = 1  # Autoware's way to say that front and back may be swapped


def header(nanoseconds: int, frame: str) -> Struct:
    """A `std_msgs/Header`."""
    sec, nanosec = divmod(nanoseconds, 10**9)
    return Struct(stamp=Struct(sec=sec, nanosec=nanosec), frame_id=frame)


def transform(head: Struct, child: str, pose: Floats) -> bytes:
    """A TFMessage with one position and quaternion."""
    return encode(Struct(transforms=[Struct(header=head, child_frame_id=child, transform=pose)]), TF)


def odometry(head: Struct, child: str, pose: Floats, xy_std: float, yaw_std: float) -> bytes:
    """The same pose with its accuracy, for which TF has no place. The twist is not known."""
    values = np.append(pose, np.zeros(36))
    values[[7, 14, 42]] = np.nan_to_num(np.maximum(np.square((xy_std, xy_std, yaw_std)), EXACT))
    return encode(Struct(header=head, child_frame_id=child, pose=values, twist=np.zeros(42)), ODOMETRY)


def placed(records: Records) -> Floats:
    """The position, quaternion and size of each box, (n, 10)."""
    boxes, rows = boxes_of(records), np.zeros((len(records), 10))
    rows[:, :3], rows[:, 7:] = boxes[:, :3], boxes[:, 3:6]
    rows[:, 5], rows[:, 6] = np.sin(boxes[:, 6] / 2), np.cos(boxes[:, 6] / 2)
    return rows


def class_ids(records: Records, labels: Mapping[int, str]) -> list[str]:
    """The name of each box's class."""
    return [labels.get(label) or "unknown" for label in records["label"].tolist()]


def detection_array(head: Struct, records: Records, labels: Mapping[int, str]) -> bytes:
    """Proposals or fused objects as a Detection3DArray."""
    boxes = placed(records)
    tracks = records["track"].tolist() if "track" in (records.dtype.names or ()) else [-1] * len(records)
    rows = zip(
        boxes,
        _with_covariance(boxes, records),
        class_ids(records, labels),
        records["score"].tolist(),
        tracks,
        strict=True,
    )
    detections = [
        Struct(
            header=head,
            results=[Struct(hypothesis=Struct(class_id=label, score=score), pose=pose)],
            bbox=box,
            id=str(track) if track >= 0 else "",
        )
        for box, pose, label, score, track in rows
    ]
    return encode(Struct(header=head, detections=detections), VISION)


def detected_objects(head: Struct, records: Records, labels: Mapping[int, str]) -> bytes:
    """The same as Autoware's DetectedObjects, whose twist is along each object's own axes."""
    boxes, twists = placed(records), np.zeros((len(records), 42))
    along = (records["vx"] + 1j * records["vy"]) * np.exp(-1j * records["yaw"])
    moves = ~np.isnan(along)
    twists[moves, 0], twists[moves, 1] = along[moves].real, along[moves].imag
    classes = {
        name: [Struct(label=_AUTOWARE_LABELS.get(name.casefold(), 0), probability=1.0)]
        for name in set(class_ids(records, labels))
    }
    # An existence of exactly zero would be read as "not given".
    scores = records["score"].clip(min=1e-30).tolist()
    flags = np.column_stack((~np.isnan(records["var_x"]), moves)).tolist()
    rows = zip(
        boxes[:, 7:],
        _with_covariance(boxes, records),
        twists,
        class_ids(records, labels),
        scores,
        flags,
        strict=True,
    )
    footprint = Struct(points=[])
    objects = [
        Struct(
            existence_probability=score,
            classification=classes[label],
            kinematics=Struct(
                pose_with_covariance=pose,
                has_position_covariance=has_covariance,
                orientation_availability=_SIGN_UNKNOWN,
                twist_with_covariance=twist,
                has_twist=has_twist,
                has_twist_covariance=False,
            ),
            shape=Struct(type=BOUNDING_BOX, footprint=footprint, dimensions=size),
        )
        for size, pose, twist, label, score, (has_covariance, has_twist) in rows
    ]
    return encode(Struct(header=head, objects=objects), AUTOWARE)


def _with_covariance(boxes: Floats, records: Records) -> Floats:
    """PoseWithCovariance, (n, 43). Only the block of x and y is known."""
    poses = np.zeros((len(records), 43))
    poses[:, :7] = boxes[:, :7]
    for place, name in ((7, "var_x"), (8, "cov_xy"), (13, "cov_xy"), (14, "var_y")):
        poses[:, place] = records[name]
    poses[np.isnan(poses)] = 0
    return poses
