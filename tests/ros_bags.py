"""Bags written by mcap and mcap-ros2-support, which share no code with the library that the product uses."""

import math
from functools import cache

from mcap_ros2.writer import Writer

from hero_v2x.bridges.ros.definitions import AUTOWARE, CLOCK, ODOMETRY, TF, VISION, standard_types

START = 1_700_000_000
FOXY = "foxy"
AUTOWARE_AUTO = AUTOWARE.replace("autoware_", "autoware_auto_")


@cache
def definition(kind):
    if kind == AUTOWARE_AUTO:
        return definition(AUTOWARE).replace("autoware_", "autoware_auto_")
    if kind == FOXY:
        cloud = "=" * 80 + "\nMSG: sensor_msgs/PointCloud2\n" + definition("sensor_msgs/msg/PointCloud2")
        fields = "sensor_msgs/PointCloud2 source_cloud\nbool is_tracking\nstring tracking_id\n"
        return definition(VISION).replace("string id\n", fields) + cloud
    return standard_types().generate_msgdef(kind, ros_version=2)[0]


def stamp(time):
    return dict(zip(("sec", "nanosec"), divmod(round(time * 1e6) * 1000, 10**9), strict=True))


def xyz(x=0.0, y=0.0, z=0.0):
    return {"x": float(x), "y": float(y), "z": float(z)}


def pose(x=0, y=0, z=0, yaw=0, quaternion=None):
    turn = quaternion or (0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
    return {"position": xyz(x, y, z), "orientation": dict(zip("xyzw", map(float, turn), strict=True))}


def covariance(xx=0.0, yy=0.0, xy=0.0, zz=0.0, yaw=0.0):
    return [float({0: xx, 1: xy, 6: xy, 7: yy, 14: zz, 35: yaw}.get(i, 0)) for i in range(36)]


def detection(*place, size=(4, 2, 1.5), results=(("car", 0.9),), spread=None, **turn):
    doubt = {"covariance": spread or covariance()}
    return {
        "bbox": {"center": pose(*place, **turn), "size": xyz(*size)},
        "results": [
            {"hypothesis": {"class_id": name, "score": float(p)}, "pose": doubt} for name, p in results
        ],
    }


def detected(*place, size=(4, 2, 1.5), existence=0.75, classes=((1, 1.0),), shape=0, corners=(), **more):
    spread, twist = more.pop("spread", None), more.pop("twist", None)
    return {
        "existence_probability": existence,
        "classification": [{"label": label, "probability": p} for label, p in classes],
        "kinematics": {
            "pose_with_covariance": {"pose": pose(*place, **more), "covariance": spread or covariance(9, 9)},
            "has_position_covariance": spread is not None,
            "twist_with_covariance": {"twist": {"linear": xyz(*twist or (7, 7))}},
            "has_twist": twist is not None,
        },
        "shape": {
            "type": shape,
            "dimensions": xyz(*size),
            "footprint": {"points": [xyz(*c) for c in corners]},
        },
    }


class BagFile:
    """Times count from `start`. A message is recorded at its stamp, unless `received` says otherwise."""

    def __init__(self, path, start=START):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.start, self.schemas = path, start, {}
        self.file = path.open("wb")
        self.writer = Writer(self.file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.writer.finish()
        self.file.close()

    def header(self, time, frame):
        return {"stamp": stamp(self.start + time), "frame_id": frame}

    def write(self, topic, kind, time, message):
        if kind not in self.schemas:
            self.schemas[kind] = self.writer.register_msgdef(
                VISION if kind == FOXY else kind, definition(kind)
            )
        self.writer.write_message(topic, self.schemas[kind], message, round((self.start + time) * 1e6) * 1000)

    def boxes(self, topic, time, frame, items, kind=VISION, received=None):
        message = {
            "header": self.header(time, frame),
            "detections" if kind in (VISION, FOXY) else "objects": items,
        }
        self.write(topic, kind, time if received is None else received, message)

    def tf(self, time, parent, child, *place, topic="/tf", **turn):
        where = pose(*place, **turn)
        transform = {"translation": where["position"], "rotation": where["orientation"]}
        item = {"header": self.header(time, parent), "child_frame_id": child, "transform": transform}
        self.write(topic, TF, time, {"transforms": [item]})

    def static(self, parent, child, *place, **turn):
        self.tf(0, parent, child, *place, topic="/tf_static", **turn)

    def odometry(self, topic, time, parent, child, *place, spread=None, **turn):
        where = {"pose": pose(*place, **turn), "covariance": spread or covariance()}
        self.write(
            topic,
            ODOMETRY,
            time,
            {"header": self.header(time, parent), "child_frame_id": child, "pose": where},
        )

    def clock(self, received, time):
        self.write("/clock", CLOCK, received, {"clock": stamp(self.start + time)})
