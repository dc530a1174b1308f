"""The example relay with a real node, on messages that another library encodes. Its use of rclpy is not tested."""

import runpy
from pathlib import Path
from queue import SimpleQueue

import numpy as np
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from node_rig import DEADLINE, node_thread
from ros_bags import START, BagFile, detection
from scipy.spatial.transform import Rotation

from hero_v2x.arrays import boxes_of
from hero_v2x.bridges.node import topics
from hero_v2x.bridges.node.own_frames import OwnFrames
from hero_v2x.bridges.ros.definitions import VISION
from hero_v2x.bridges.ros.importer import import_bags

EXAMPLE = Path(__file__).parents[2] / "examples" / "ros_relay.py"


def test_detections_go_to_a_node_and_come_back_fused(tmp_path):
    relay = runpy.run_path(str(EXAMPLE))
    with BagFile(tmp_path / "in.mcap") as bag:
        bag.tf(
            0,
            "map",
            "base_link",
            7,
            8,
            9,
            quaternion=tuple(Rotation.from_euler("xyz", (0.02, -0.01, 2)).as_quat()),
        )
        items = [
            detection(10, 1, yaw=0.5, results=(("car", 0.1), ("bus", 0.9))),
            detection(30, size=(4, 2, 0), results=()),
        ]
        bag.boxes("/detections", 0.25, "base_link", items)
    with bag.path.open("rb") as file:
        tf, array = (
            m[3] for m in make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages()
        )
    payload = relay["own_frame"](array, tf.transforms[0].transform)
    np.testing.assert_allclose(OwnFrames().read(payload.encode()).pose, (7, 8, 9, 0.02, -0.01, 2))

    answers = SimpleQueue()
    with node_thread() as agent, relay["connect"](agent.local) as session:
        session.declare_subscriber(topics.OBJECTS, lambda sample: answers.put(sample.payload.to_bytes()))
        # One client's declaration and message reach the node in that order.
        session.put(topics.OWN, payload)
        answer = answers.get(timeout=DEADLINE)
    assert all(
        f'"{name}"' in EXAMPLE.read_text() for name in (topics.OWN, topics.OBJECTS, topics.LOCAL_ADDRESS)
    )

    with BagFile(tmp_path / "out.mcap") as bag:
        bag.write("/hero/objects", VISION, 0.25, relay["detection_array"](answer, "base_link"))
    recording, _ = import_bags([bag.path])
    assert recording.frames["time"].tolist() == [START + 0.25]
    expected = [(10, 1, 0, 4, 2, 1.5, 0.5), (30, 0, 0, 4, 2, 0.01, 0)]
    np.testing.assert_allclose(boxes_of(recording.detections), expected, atol=0.05)
    assert [recording.labels[label] for label in recording.detections["label"]] == ["bus", "unknown"]
    assert (recording.detections["var_x"] > 0).all()
