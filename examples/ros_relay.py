"""Between a ROS 2 system and `hero node`: detections and TF go in, and fused objects come out.

python3 examples/ros_relay.py --ros-args -r detections:=/my/detections -p world:=map -p node:=127.0.0.1:7461

It needs ROS's own Python with eclipse-zenoh, and not this package. The boxes must be in a frame on the vehicle
whose z is up, such as base_link.
"""

import json
import math


def own_frame(array, world_from_agent):
    """A Detection3DArray, and the Transform of its frame at its stamp, as the node's JSON."""
    boxes, scores, labels = [], [], []
    for detection in array.detections:
        centre, size = detection.bbox.center, detection.bbox.size
        best = max((result.hypothesis for result in detection.results), key=lambda h: h.score, default=None)
        # A planar detector gives no height, and the node would refuse the whole frame for one such box.
        place, sizes = centre.position, [max(side, 0.01) for side in (size.x, size.y, size.z)]
        boxes.append([place.x, place.y, place.z, *sizes, angles(centre.orientation)["yaw"]])
        scores.append(best.score if best else 0.5)
        labels.append(best.class_id if best else None)
    place, stamp = world_from_agent.translation, array.header.stamp
    pose = {"x": place.x, "y": place.y, "z": place.z, **angles(world_from_agent.rotation)}
    time = stamp.sec + stamp.nanosec * 1e-9
    return json.dumps({"time": time, "pose": pose, "boxes": boxes, "scores": scores, "labels": labels})


def detection_array(payload, frame_id):
    """The node's JSON as the fields of a Detection3DArray."""
    objects = json.loads(payload)
    sec, microseconds = divmod(round(objects["time"] * 1e6), 10**6)
    header = {"stamp": {"sec": sec, "nanosec": microseconds * 1000}, "frame_id": frame_id}
    detections = []
    for i, (x, y, z, length, width, height, yaw) in enumerate(objects["boxes"]):
        turn = {"z": math.sin(yaw / 2), "w": math.cos(yaw / 2)}
        pose, covariance = {"position": {"x": x, "y": y, "z": z}, "orientation": turn}, [0.0] * 36
        for place, name in ((0, "var_x"), (1, "cov_xy"), (6, "cov_xy"), (7, "var_y")):
            covariance[place] = objects[name][i]
        hypothesis = {"class_id": str(objects["labels"][i]), "score": objects["scores"][i]}
        detections.append(
            {
                "header": header,
                "results": [{"hypothesis": hypothesis, "pose": {"pose": pose, "covariance": covariance}}],
                "bbox": {"center": pose, "size": {"x": length, "y": width, "z": height}},
                "id": str(objects["track_ids"][i]) if objects["track_ids"][i] >= 0 else "",
            }
        )
    return {"header": header, "detections": detections}


def angles(q):
    """Those of Rz(yaw) Ry(pitch) Rx(roll), for a quaternion."""
    return {
        "roll": math.atan2(2 * (q.w * q.x + q.y * q.z), 1 - 2 * (q.x**2 + q.y**2)),
        "pitch": math.asin(max(-1.0, min(1.0, 2 * (q.w * q.y - q.z * q.x)))),
        "yaw": math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2)),
    }


def connect(address):
    """A Zenoh session that reaches the node and looks for nothing else."""
    import zenoh

    off = {"enabled": False}
    settings = {
        "mode": "client",
        "connect": {"endpoints": [f"tcp/{address}"]},
        "scouting": {"multicast": off, "gossip": off},
    }
    return zenoh.open(zenoh.Config.from_json5(json.dumps(settings)))


def main():
    """The only part that needs ROS."""
    import rclpy
    from rclpy.duration import Duration
    from rclpy.qos import qos_profile_sensor_data
    from rclpy.time import Time
    from rosidl_runtime_py import set_message_fields
    from tf2_ros import Buffer, TransformException, TransformListener
    from vision_msgs.msg import Detection3DArray

    rclpy.init()
    node, frames, frame_id = rclpy.create_node("hero_relay"), Buffer(), ""
    world = node.declare_parameter("world", "map").value
    publisher = node.create_publisher(Detection3DArray, "hero/objects", 10)
    # TF gets a thread of its own, so that a detection can wait for its pose.
    listener = TransformListener(frames, rclpy.create_node("hero_relay_tf"), spin_thread=True)

    def share(array):
        nonlocal frame_id
        frame_id, stamp = array.header.frame_id, Time.from_msg(array.header.stamp)
        try:
            pose = frames.lookup_transform(world, frame_id, stamp, Duration(seconds=0.05))
        except TransformException as error:
            node.get_logger().warning(f"left out a frame with no pose: {error}", throttle_duration_sec=1)
        else:
            session.put("hero/v1/own", own_frame(array, pose.transform))

    def publish(sample):
        message = Detection3DArray()
        set_message_fields(message, detection_array(sample.payload.to_bytes(), frame_id))
        publisher.publish(message)

    try:
        with connect(node.declare_parameter("node", "127.0.0.1:7461").value) as session:
            session.declare_subscriber("hero/v1/objects", publish)
            node.create_subscription(Detection3DArray, "detections", share, qos_profile_sensor_data)
            rclpy.spin(node)
    finally:
        listener.executor.shutdown()


if __name__ == "__main__":
    main()
