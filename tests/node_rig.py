"""Nodes on free loopback ports, in a thread or in a process, and what a test needs around them."""

import json
import socket
import subprocess
import sysconfig
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import zenoh

from hero_v2x.arrays import BOX_FIELDS
from hero_v2x.bridges.node.network import NetworkSettings, open_client
from hero_v2x.bridges.node.node import Node
from hero_v2x.bridges.node.settings import NodeSettings
from hero_v2x.bridges.node.topics import OBJECTS, OWN, STATUS
from hero_v2x.cli.app import main

HERO = Path(sysconfig.get_path("scripts"), "hero")
DEADLINE = 300.0  # A first start compiles.
CAR = [4.5, 1.9, 1.6, 0.0]
_given_out = set()


def free_address():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        if port not in _given_out:
            _given_out.add(port)
            return f"127.0.0.1:{port}"


def until(condition, each=lambda: None, period=0.02):
    """Do `each` until the condition holds, and give its value."""
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        each()
        time.sleep(period)
    return value


def frame(time, *places, **changes):
    """An own frame's JSON, with a car at each (x, y)."""
    boxes = [[x, y, 0.0, *CAR] for x, y in places]
    fields = {"time": time, "pose": {"x": 0, "y": 0, "yaw": 0}, "boxes": boxes, "scores": [0.9] * len(boxes)}
    return json.dumps(fields | changes).encode()


def stranger(connect=(), listen=(), **options):
    """A Zenoh session that keeps none of our rules, except that it stays on loopback."""
    assert all("/127.0.0.1:" in endpoint for endpoint in (*connect, *listen))
    config = {
        "listen": {"endpoints": listen},
        "connect": {"endpoints": connect, "retry": {"period_init_ms": 50, "period_max_ms": 50}},
        "scouting": {"delay": 0, "multicast": {"enabled": False}, "gossip": {"enabled": False}},
        "transport": {"shared_memory": {"enabled": False}, "link": options},
    }
    return zenoh.open(zenoh.Config.from_json5(json.dumps(config)))


class Agent:
    """The programs on a node's own computer: a detector, and a reader of objects and status."""

    def __init__(self, session):
        self.session, self.objects, self.statuses = session, [], []
        for topic, heard in ((OBJECTS, self.objects), (STATUS, self.statuses)):
            session.declare_subscriber(
                topic, lambda s, heard=heard: heard.append(json.loads(bytes(s.payload)))
            )
        until(lambda: self.statuses)

    def give(self, payload):
        self.session.put(OWN, payload, congestion_control=zenoh.CongestionControl.BLOCK)

    def fuse(self, payload):
        count = len(self.objects)
        self.give(payload)
        return until(lambda: self.objects[count:], period=0.002)[0]

    def peers(self):
        return {peer["station"]: peer for peer in self.statuses[-1]["peers"]}

    def problems(self):
        return {kind: detail for status in self.statuses for kind, detail in status["problems"].items()}


@contextmanager
def node_thread(station=1, network=None, **settings):
    """Yield the `Agent` of a node, whose `listen` is where peers connect."""
    network = network or NetworkSettings(listen=(free_address(),))
    with ExitStack() as stack:
        node = stack.enter_context(Node(NodeSettings(station, free_address(), network, **settings)))
        thread = threading.Thread(target=node.run)
        thread.start()
        stack.callback(thread.join)
        stack.callback(node.stop)
        agent = Agent(stack.enter_context(open_client(node.settings.local)))
        agent.listen, agent.local = network.listen, node.settings.local
        yield agent
        assert thread.is_alive()


@contextmanager
def process(log, *arguments):
    """A `hero` command, whose output goes to the file `log`. It is killed if it is still running at the end."""
    with (
        log.open("w") as output,
        subprocess.Popen([HERO, *map(str, arguments)], stdout=output, stderr=output) as running,
    ):
        try:
            yield running
        finally:
            running.kill()


def await_ready(node, log):
    until(lambda: "is ready" in log.read_text() or node.poll() is not None)
    assert node.poll() is None, log.read_text()


def assert_equals_offline(outputs, saved, station, *flags):
    """Every published number and name is the one that `hero fuse` gives for the saved recording."""
    fused = saved.with_suffix(".parquet")
    assert main(["fuse", str(saved), "-o", str(fused), *flags]) == 0
    table = pq.read_table(fused).to_pydict()
    rows = {}
    for row, key in enumerate(zip(table["sequence"], table["frame"], strict=True)):
        if not table["is_ego"][row]:
            rows.setdefault(key, []).append(row)

    def number(agent):
        return station if agent == "ego" else int(agent)

    same = ("alpha_pos", "alpha_neg", "var_x", "var_y", "cov_xy", "vx", "vy", "age")
    offline = {
        **{name: table[name] for name in same},
        "boxes": np.column_stack([table[name] for name in BOX_FIELDS]).tolist(),
        "scores": table["score"],
        "labels": [label or "unknown" for label in table["label"]],
        "track_ids": [-1 if track is None else track for track in table["track_id"]],
        "sources": [number(agent) for agent in table["source"]],
        "supporters": [sorted(map(number, json.loads(agents))) for agents in table["supporters"]],
    }
    assert any(live["boxes"] for live in outputs)
    for live in outputs:
        key = live["sequence"], live["frame"]
        for name, column in offline.items():
            assert live[name] == [column[row] for row in rows.get(key, [])], (key, name)
