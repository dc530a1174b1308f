"""Own frames in, and objects out."""

import json
import math
import re
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from node_rig import CAR, assert_equals_offline, frame, free_address, node_thread, stranger, until

from hero_v2x import Calibration, InputError, MessageError, Pose, Sender, SenderSettings, decode, encode
from hero_v2x.bridges.geodesy import Fix, World
from hero_v2x.bridges.node.gate import Packet
from hero_v2x.bridges.node.network import NetworkSettings
from hero_v2x.bridges.node.own_frames import OwnFrames, own_json
from hero_v2x.bridges.node.payloads import Payloads, PayloadSettings
from hero_v2x.bridges.node.player import Player
from hero_v2x.bridges.node.settings import NodeSettings
from hero_v2x.bridges.node.topics import LOCAL_ADDRESS, SHARED, shared_topic
from hero_v2x.cli.demo import RECORDING
from hero_v2x.cli.node_display import status_display
from hero_v2x.messages.detector_model import BUILT_IN
from hero_v2x.recordings.formats import stored_details
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording

MUNICH = {"latitude": 48.1, "longitude": 11.5, "altitude": 520, "heading": 0}


def test_json_gives_the_message_that_a_sender_would():
    columns = {"vx": [3.0, None], "vy": [0.5, None], "var_x": [0.2, None], "var_y": [0.1, None]}
    pose = {"x": 5e5, "y": 5e6, "z": 2, "yaw": 1}
    frames = OwnFrames(Sender(7))
    payload = frame(3.5, (10, 0), (30, 5), pose=pose, xy_std=0.2, labels=["Truck", 70], **columns)
    message = frames.read(b"\xef\xbb\xbf" + payload)
    expected = Sender(7).message(
        *(3.5, Pose(**pose), [[10, 0, 0, *CAR], [30, 5, 0, *CAR]], [0.9, 0.9]),
        xy_std=0.2,
        label=[3, 70],
        **{name: np.array(values, float) for name, values in columns.items()},
    )
    assert encode(message) == encode(expected) == encode(frames.read(own_json(message)))
    assert len(frames.read(frame(4.0)).proposals) == 0
    assert frames.read(encode(Sender(9).message(1.0, Pose(), []))).station == 7


def test_an_unknown_label_is_counted_and_its_box_kept():
    frames = OwnFrames()
    assert frames.read(frame(0, (10, 0), labels=["cone"])).proposals["label"].tolist() == [0]
    assert frames.read(frame(0, (10, 0), labels=["Person"])).proposals["label"].tolist() == [8]
    assert frames.assumed == {"own label taken as unknown": 1}


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "Invalid JSON"),
        (b"[" * 10_000, "Invalid JSON"),
        (b"HV\x01", "truncated"),
        (b"{}", "time: Field required"),
        (frame(1.8e12), "not milliseconds"),
        (frame("1"), "time: Input should be a valid number"),
        (frame(0, pose={"x": 0, "y": 0}), "yaw: Field required"),
        (frame(0, pose={"x": math.nan, "y": 0, "yaw": 0}), "x is nan"),
        (frame(0, pose={"x": 0, "y": 0, "yaw": 90}), "not degrees"),
        (frame(0, pose=MUNICH | {"latitude": 91}), "latitude is 91"),
        (frame(0, score=[]), "score: Extra inputs"),
        (frame(0, (10, 0), (20, 0), scores=[0.5]), "scores has 1 entries for 2 boxes"),
        (frame(0, (10, 0), scores=[90]), "not a percentage"),
        (frame(0, (10, 0), scores=None), "score is nan"),
        (frame(0, boxes=[[]], scores=[0.5]), "seven numbers"),
        (frame(0, (10, 0), labels=[2**70]), "labels.0"),
        (frame(0, (10, 0), alpha_pos=[3], alpha_neg=[None]), "must be given together"),
        (frame(0, (10, 0), vx=[3]), "must be given together"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_is_named(payload, cause):
    with pytest.raises(MessageError, match=cause):
        OwnFrames().read(payload)


def test_the_world_follows_fixes_unless_it_was_given():
    frames = OwnFrames()
    frames.read(frame(0, pose={"latitude": 0, "longitude": 0, "heading": 0}))
    assert frames.read(frame(1, pose=MUNICH)).pose == pytest.approx(Pose(yaw=math.pi / 2), abs=1e-6)
    assert frames.read(frame(2, pose=MUNICH | {"latitude": 48.101})).pose.y == pytest.approx(111.2, abs=0.1)
    with pytest.raises(MessageError, match="--origin"):
        frames.read(frame(3))
    fixed = OwnFrames(world=World(Fix(47.1, 11.5)))
    assert fixed.read(frame(0, pose=MUNICH)).pose.y == pytest.approx(111_200, abs=100)
    assert fixed.read(frame(1)).pose == Pose()


def test_poses_in_unrelated_worlds_and_borrowed_topics_are_refused():
    message = Sender(2).message(0.0, Pose(), [])
    in_map, on_earth = (Payloads(PayloadSettings(), SenderSettings()) for _ in range(2))
    on_earth.move_to(World(Fix(48.1, 11.5)))
    for sender, receiver in ((in_map, on_earth), (on_earth, in_map)):
        with pytest.raises(MessageError, match="--origin"):
            receiver.decode(sender.encode(message), Pose())
    with pytest.raises(MessageError, match="before we had a pose"):
        in_map.decode(on_earth.encode(message), None)
    with pytest.raises(MessageError, match="claims to be from station 2"):
        in_map.decode(Packet(3, "map", encode(message)), None)


def test_the_detector_is_chosen_from_the_calibration():
    def model(*names, **settings):
        pipeline = Pipeline(calibration=Calibration(detectors=dict.fromkeys(names, BUILT_IN)))
        return NodeSettings(pipeline=pipeline, **settings).detector_model()

    assert model("second") == model("ego", "second") == model("a", "b", detector="b")
    with pytest.raises(InputError, match="choose --detector from 'a', 'b'"):
        model("a", "b")


def test_the_status_shows_a_peers_age_and_pose_error(capsys):
    places = [(10, 0), (25, 8), (40, -6), (-15, 5), (5, 20), (-30, -9)]
    with node_thread() as agent, stranger([f"tcp/{agent.listen[0]}"]) as peer:

        def both_send():
            now = len(agent.objects) / 10
            seen = Sender(2).message(now - 0.2, Pose(y=1), [[*place, 0, *CAR] for place in places], 0.9)
            for _ in range(2):
                peer.put(shared_topic(2, "map"), encode(seen))
            agent.fuse(frame(now, *places, xy_std=0, yaw_std=0))
            agent.give(frame(now, **{"\x1b[2J[red]": 0}))

        def corrected():
            status = agent.statuses[-1]
            return [status for peer in status["peers"] if peer["heard"] > 20 and peer["correction"]]

        (status,) = until(corrected, both_send, 0.05)
    (row,) = status["peers"]
    assert (row["correction"]["x"], row["correction"]["y"], row["trust"]) == pytest.approx(
        (0, -1, 1), abs=0.1
    )
    assert 0.05 < row["age"] < 1.5
    assert row["rejected"]["duplicate"] > 0
    with status_display(as_json=False) as show:
        show(agent.statuses[0] | {"peers": [], "problems": {}})
        # It is too soon for another table, but a log must have the last.
        show(status | {"problems": agent.problems()})
    shown = capsys.readouterr().err
    assert re.search(r"^ +2 .* (0\.9\d|1\.0\d) .* \d+ duplicate", shown, re.M)
    assert r"Own frame refused: \x1b[2J[red]: Extra" in shown


def test_the_documented_agents_are_in_the_demos_first_sequence():
    page = (Path(__file__).parents[2] / "docs/deployment.md").read_text()
    agents = re.findall(r"^hero replay hero-demo/recording --agent (\S+)", page, re.M)
    assert agents and all(len(Player(read_recording(RECORDING), agent)) for agent in agents)


def test_the_documented_client(capsys):
    (example,) = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/deployment.md").read_text(), re.S
    )
    with node_thread() as agent:
        assert example.count(LOCAL_ADDRESS) == 1
        exec(example.replace(LOCAL_ADDRESS, agent.local), {})
    assert json.loads(capsys.readouterr().out) == [pytest.approx([12, 3.5, -1, *CAR])]


def test_bad_frames_and_a_clock_that_steps_back_are_reported_and_survived(tmp_path):
    with node_thread(save=tmp_path / "saved") as agent:
        agent.fuse(frame(100.0, (20, 0)))
        for payload in (b"\xff", frame(100.0), frame(99.9)):
            agent.give(payload)
        agent.fuse(frame(100.1, (20, 0)))
        agent.fuse(frame(40.0, (30, 0)))
        agent.fuse(encode(Sender(5).message(40.1, Pose(), [[30, 0, 0, *CAR]], [0.9])))
        until(lambda: agent.statuses[-1]["frames"] == {"fused": 4, "refused": 3, "skipped": 0})
    assert [(int(o["sequence"]), o["frame"]) for o in agent.objects] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert set(agent.problems()) == {"own frame refused", "own clock stepped back"}
    assert "60.100 s" in agent.problems()["own clock stepped back"]
    assert_equals_offline(agent.objects, tmp_path / "saved", 1)


def test_it_shares_within_its_budget_and_is_not_its_own_obstacle():
    with node_thread() as agent, stranger([f"tcp/{agent.listen[0]}"]) as peer:
        shared = []
        peer.declare_subscriber(
            SHARED.replace("**", "1/*"), lambda sample: shared.append(bytes(sample.payload))
        )

        def both_send():
            seen = Sender(2).message(
                time.time(), Pose(20), [[-20, 0, 0, *CAR], [-40, 0, 0, *CAR]], [0.9, 0.9]
            )
            peer.put(shared_topic(2, "map"), encode(seen))
            agent.fuse(frame(time.time(), *((10 * k, 30) for k in range(80))))

        until(lambda: shared and [2] in agent.objects[-1]["supporters"] and agent.peers(), both_send)
    assert (len(shared[0]), len(decode(shared[0]).proposals)) == (1391, 55)
    assert agent.statuses[-1]["left_out"]["over budget"] == 25 * agent.statuses[-1]["frames"]["fused"]
    assert [round(x) for x, y, *_ in agent.objects[-1]["boxes"] if y < 20] == [-20]


@pytest.mark.parametrize("payload", ["hero", "cpm"])
def test_nodes_with_wgs84_poses_need_no_common_origin(payload, request, tmp_path):
    asn1 = request.getfixturevalue("data_dir") / "cpm" / "asn1" if payload == "cpm" else None
    payloads, address = PayloadSettings(payload=payload, asn1=asn1), free_address()
    # The other is 50 m to the north, faces east, and has a car 20 m ahead: so 50 m ahead of us, 20 m to the right.
    north = MUNICH | {"latitude": 48.1 + 50 / 111_202, "heading": 90}
    with ExitStack() as stack:
        settings = {"payloads": payloads, "save": tmp_path / "saved"}
        ours = stack.enter_context(node_thread(1, NetworkSettings(listen=(address,)), **settings))
        other = stack.enter_context(node_thread(2, NetworkSettings(connect=(address,)), payloads=payloads))

        def both_drive():
            other.fuse(frame(time.time(), (20, 0), pose=north, labels=["car"]))
            ours.fuse(frame(time.time(), pose=MUNICH))

        until(lambda: sum(bool(objects["boxes"]) for objects in ours.objects) > 3, both_drive, 0.05)
    objects = ours.objects[-1]
    ((x, y, z, *_, yaw),) = objects["boxes"]
    assert (x, y, z, yaw) == pytest.approx((50, -20, 0, -math.pi / 2), abs=0.05)
    assert (objects["labels"], objects["sources"], objects["origin"]) == (["car"], [2], [48.1, 11.5, 520])
    assert_equals_offline(ours.objects, tmp_path / "saved", 1)
    origins = stored_details(max((tmp_path / "saved" / "frames").iterdir()))["origins"]
    assert json.dumps(origins) == json.dumps({objects["sequence"]: objects["origin"]})
