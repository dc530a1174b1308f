"""The layouts of the ROS messages that we read and write.

Those that a bag carries are never used: Humble's SQLite bags have none, and rosbags would run them as code.
"""

from functools import cache
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

VISION = "vision_msgs/msg/Detection3DArray"
AUTOWARE = "autoware_perception_msgs/msg/DetectedObjects"
TF = "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"
CLOCK = "rosgraph_msgs/msg/Clock"
MARKERS = "visualization_msgs/msg/MarkerArray"
MARKER_START, MARKER_END = "hero/msg/MarkerStart", "hero/msg/MarkerEnd"
"""In `packed_types`: a Marker's fields before its id, and those after its scale."""

DETECTION_LAYOUTS = {
    VISION: (VISION, "foxy/msg/Detection3DArray"),
    AUTOWARE: (AUTOWARE,),
    "autoware_auto_perception_msgs/msg/DetectedObjects": (AUTOWARE,),
}
"""For each type of detections, the layouts that it has had."""
AUTOWARE_CLASSES = (
    *("unknown", "car", "truck", "bus", "trailer", "motorcycle", "bicycle", "pedestrian"),
    *("animal", "obstacle", "over_drivable", "under_drivable"),
)
"""Our name for each of Autoware's labels. Its HAZARD is our obstacle."""
BOUNDING_BOX, CYLINDER, POLYGON = range(3)
"""Autoware's shapes."""

_FIELDS = {
    VISION: "std_msgs/Header header; Detection3D[] detections",
    "vision_msgs/msg/Detection3D": (
        "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox3D bbox; string id"
    ),
    "vision_msgs/msg/ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose"
    ),
    "vision_msgs/msg/ObjectHypothesis": "string class_id; float64 score",
    "vision_msgs/msg/BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    # vision_msgs 2, whose hypotheses have other names but the same bytes.
    "foxy/msg/Detection3DArray": "std_msgs/Header header; Detection3D[] detections",
    "foxy/msg/Detection3D": (
        "std_msgs/Header header; vision_msgs/ObjectHypothesisWithPose[] results; vision_msgs/BoundingBox3D bbox;"
        " sensor_msgs/PointCloud2 source_cloud; bool is_tracking; string tracking_id"
    ),
    AUTOWARE: "std_msgs/Header header; DetectedObject[] objects",
    "autoware_perception_msgs/msg/DetectedObject": (
        "float32 existence_probability; ObjectClassification[] classification;"
        " DetectedObjectKinematics kinematics; Shape shape"
    ),
    "autoware_perception_msgs/msg/ObjectClassification": "uint8 label; float32 probability",
    "autoware_perception_msgs/msg/DetectedObjectKinematics": (
        "geometry_msgs/PoseWithCovariance pose_with_covariance; bool has_position_covariance;"
        " uint8 orientation_availability; geometry_msgs/TwistWithCovariance twist_with_covariance;"
        " bool has_twist; bool has_twist_covariance"
    ),
    "autoware_perception_msgs/msg/Shape": (
        "uint8 type; geometry_msgs/Polygon footprint; geometry_msgs/Vector3 dimensions"
    ),
}
_FLOAT64 = (Nodetype.BASE, ("float64", 0))


@cache
def standard_types() -> Typestore:
    """The types as ROS has them from Humble on, which is how a bag must describe them."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    fields = {name: text.replace("; ", "\n") for name, text in _FIELDS.items()}
    store.register({name: get_types_from_msg(text, name)[name] for name, text in fields.items()})
    return store


@cache
def packed_types() -> Typestore:
    """The same bytes, with each field that holds nothing but float64 as one array.

    A pose is then x, y, z and a quaternion x, y, z, w, and a covariance or a size follows it. That saves most
    of the Python objects that rosbags would make for each box.
    """
    standard: dict[str, Any] = standard_types().fielddefs
    packed: dict[str, Any] = {}

    def floats(kind: Nodetype, detail: Any) -> int:
        if kind == Nodetype.NAME:
            counts = [floats(*field) for _, field in standard[detail][1]]
            return sum(counts) if all(counts) else 0
        return floats(*detail[0]) * int(detail[1]) if kind == Nodetype.ARRAY else (kind, detail) == _FLOAT64

    def pack(kind: Nodetype, detail: Any) -> tuple[Nodetype, Any]:
        if kind == Nodetype.NAME and (count := floats(kind, detail)):
            return Nodetype.ARRAY, (_FLOAT64, count)
        inner, name = detail[0] if kind == Nodetype.SEQUENCE else (kind, detail)
        if inner == Nodetype.NAME:
            packed[name] = ([], [(field, pack(*layout)) for field, layout in standard[name][1]])
        return kind, detail

    for name in (*DETECTION_LAYOUTS[VISION], AUTOWARE, TF, ODOMETRY, CLOCK, MARKERS):
        pack(Nodetype.NAME, name)
    _, marker = packed["visualization_msgs/msg/Marker"]
    packed |= {MARKER_START: ([], marker[:2]), MARKER_END: ([], marker[7:])}
    store = get_typestore(Stores.EMPTY)
    store.register(packed)
    return store


def decode(data: bytes, kind: str) -> Any:
    """A message of `packed_types`, or None if the bytes fit no layout of this type."""
    for layout in DETECTION_LAYOUTS.get(kind, (kind,)):
        try:
            return packed_types().deserialize_cdr(data, layout)
        except SerdeError:
            continue
    return None


def encode(message: object, kind: str) -> bytes:
    """A message of `packed_types` as little-endian CDR. It may be any object that has the right fields."""
    return bytes(packed_types().serialize_cdr(message, kind, little_endian=True))


def seconds(stamp: Any) -> float:
    """A `builtin_interfaces/Time` as a number."""
    return float(stamp.sec + stamp.nanosec * 1e-9)
