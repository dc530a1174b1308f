"""Real processes on loopback."""

import json
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import psutil
from node_rig import (
    DEADLINE,
    Agent,
    assert_equals_offline,
    await_ready,
    free_address,
    process,
    stranger,
    until,
)

from hero_v2x import encode
from hero_v2x.bridges.node.network import open_client, publish
from hero_v2x.bridges.node.own_frames import own_json
from hero_v2x.bridges.node.player import Player
from hero_v2x.bridges.node.topics import shared_topic
from hero_v2x.evaluation.disturbance import CONDITIONS, Disturbance, disturb
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording, write_recording
from hero_v2x.recordings.synthetic import synthetic_recording

ROOT = Path(__file__).parents[2]


def test_five_nodes_each_give_what_offline_fusion_of_their_recordings_does(tmp_path):
    scene = disturb(synthetic_recording(30, 5), Disturbance(sigma=0.5))
    stations = dict(zip(scene.agents, (100, 9, 2**32 - 1, 20, 50), strict=True))
    local, listen = ({name: free_address() for name in stations} for _ in range(2))
    with ExitStack() as stack:
        nodes = {}
        for name, station in stations.items():
            flags = [f"--station={station}", f"--local={local[name]}", f"--listen={listen[name]}"]
            flags += [f"--connect={listen[other]}" for other in stations if other != name]
            log = tmp_path / f"{name}.log"
            nodes[name] = stack.enter_context(process(log, "node", *flags, "--save", tmp_path / name))
            if len(nodes) == 1:  # The others find its kernels in the cache.
                await_ready(nodes[name], log)
        for name, node in nodes.items():
            await_ready(node, tmp_path / f"{name}.log")
        agents = {name: Agent(stack.enter_context(open_client(local[name]))) for name in stations}

        until(lambda: all(len(agent.statuses[-1]["links"]) >= 4 for agent in agents.values()))
        for name, node in nodes.items():
            sockets = psutil.Process(node.pid).net_connections("inet")
            listening = {
                f"{s.laddr.ip}:{s.laddr.port}" for s in sockets if not s.raddr and s.status != "CLOSE"
            }
            assert listening == {local[name], listen[name]}
            assert {s.raddr.ip for s in sockets if s.raddr} == {"127.0.0.1"}

        def drive(name):
            for due, message in Player(scene, name).schedule(start, start):
                time.sleep(max(due - time.time(), 0))
                agents[name].fuse(own_json(message))

        start = time.time() + 0.1
        drivers = [threading.Thread(target=drive, args=(name,)) for name in stations]
        for step in (threading.Thread.start, threading.Thread.join):
            for driver in drivers:
                step(driver)
        until(lambda: all(len(agent.peers()) == 4 for agent in agents.values()))
        for number, node in enumerate(nodes.values()):
            node.send_signal((signal.SIGINT, signal.SIGTERM)[number % 2])
        assert [node.wait(DEADLINE) for node in nodes.values()] == [0] * 5

    for name, agent in agents.items():
        assert len(agent.objects) == 30
        supporters = {s for objects in agent.objects for seen_by in objects["supporters"] for s in seen_by}
        assert supporters == set(stations.values())
        assert_equals_offline(agent.objects, tmp_path / name, stations[name])
        assert len(list((tmp_path / name).glob("*/*"))) == 2
        assert "Traceback" not in (tmp_path / f"{name}.log").read_text()


def test_a_node_keeps_its_cycle_among_bad_peers_and_its_recording_when_killed(tmp_path):
    scene, local, listen = synthetic_recording(100, 4), free_address(), free_address()
    write_recording(scene, tmp_path / "scene")
    prepared, random = Pipeline().prepare(scene), np.random.default_rng(0)
    own, untidy, flooding = (Player(prepared, name) for name in ("ego", "car-2", "car-3"))
    replay = ["replay", tmp_path / "scene", "--agent=car-1", "--station=7", f"--connect={listen}", "--loop"]
    with ExitStack() as stack:
        flags = ["--station=1", f"--local={local}", f"--listen={listen}", "--json"]
        log = tmp_path / "node.log"
        node = stack.enter_context(process(log, "node", *flags, "--save", tmp_path / "saved"))
        await_ready(node, log)
        agent = Agent(stack.enter_context(open_client(local)))
        bad, large = (stack.enter_context(stranger([f"tcp/{listen}"])) for _ in range(2))
        strangers, held = count(1000), []

        def now_of(player, station):
            now = time.time()
            return replace(next(player.schedule(now))[1], station=station, time=now)

        def cycle():
            """One own frame, which must be answered, and a tenth of a second of every bad peer."""
            held.append(encode(now_of(untidy, 2)))
            if len(held) == 3:
                for place in (2, 0, 0, 1, 2):
                    publish(bad, shared_topic(2, "map"), held[place])
                held.clear()
            flood = now_of(flooding, 3)
            for k in range(100):
                publish(bad, shared_topic(3, "map"), encode(replace(flood, time=flood.time + k / 1e4)))
                publish(bad, shared_topic(next(strangers), "map"), random.bytes(1400))
            publish(bad, shared_topic(4, "map"), b"HV\x01" + random.bytes(200))
            publish(bad, shared_topic(5, "map"), bytes(60_000))
            publish(large, shared_topic(6, "map"), bytes(2_000_000))
            agent.fuse(own_json(now_of(own, 1)))

        def takes_part(station):
            return agent.objects and any(station in seen_by for seen_by in agent.objects[-1]["supporters"])

        with process(tmp_path / "peer.log", *replay):
            until(lambda: takes_part(7), cycle, 0.09)
        memory = psutil.Process(node.pid).memory_info().rss
        until(lambda: not takes_part(7), cycle, 0.09)
        with process(tmp_path / "peer.log", *replay) as restarted:
            until(lambda: takes_part(7) and takes_part(2) and len(agent.objects) > 60, cycle, 0.09)
            until(lambda: 7 in agent.peers(), cycle, 0.09)
            status, peers = agent.statuses[-1], agent.peers()
            restarted.terminate()
            assert restarted.wait(DEADLINE) == 0
        assert psutil.Process(node.pid).memory_info().rss < memory + 100e6

        cycle()
        node.kill()

    assert (status["frames"]["refused"], status["frames"]["skipped"], agent.problems()) == (0, 0, {})
    assert len(peers) < 64
    assert status["rejected"]["too many new stations"] > 100
    assert peers[2]["rejected"]["duplicate"] > 0
    assert peers[3]["rejected"]["too frequent"] > 100
    assert peers[4]["rejected"]["invalid"] > 0
    assert peers[5]["rejected"]["too large"] > 0
    assert 6 not in peers
    assert not {"too frequent", "node busy", "too many peers"} & {*peers[7]["rejected"]}
    assert json.loads(log.read_text().splitlines()[1])["station"] == 1

    saved = len(read_recording(tmp_path / "saved").ego_rows("ego"))
    assert saved >= len(agent.objects) - 10
    assert_equals_offline(agent.objects[:saved], tmp_path / "saved", 1)


def test_no_kernel_is_left_to_compile_after_the_warm_up(tmp_path):
    program = """
from numba.core.dispatcher import Dispatcher
from hero_v2x import SenderSettings, encode
from hero_v2x.bridges.node.node import *
from hero_v2x.bridges.node.own_frames import own_json
from hero_v2x.bridges.node.payloads import PayloadSettings
from hero_v2x.recordings.replay import Pipeline, message_at
from hero_v2x.recordings.storage import read_recording
import sys

scene, payloads = read_recording(sys.argv[1]), Payloads(PayloadSettings(), SenderSettings(top_k=20))
warm_up(Pipeline(), payloads)
Dispatcher.compile = lambda kernel, _: sys.exit(f"{kernel} was not warm")
fusion, frames = LiveFusion(Pipeline()), OwnFrames()
for row in scene.frames["arrival"].argsort():
    given = message_at(scene, row)
    message = OwnFrames(Sender(given.station)).read(own_json(given))
    if scene.agents[given.station] == "ego":
        objects_json(fusion.fuse(frames.read(encode(message) if row % 2 else own_json(message))))
    else:
        fusion.hear(*payloads.decode(payloads.encode(message), None))
"""
    write_recording(disturb(synthetic_recording(40, 4, seed=1), CONDITIONS["severe"]), tmp_path / "scene")
    subprocess.run([sys.executable, "-c", program, tmp_path / "scene"], check=True, timeout=DEADLINE)


def test_the_documented_example(tmp_path):
    (command,) = re.findall(r"^python (examples/live.py .*)", (ROOT / "docs/deployment.md").read_text(), re.M)
    script, recording, *flags = shlex.split(command)
    write_recording(synthetic_recording(15, 2), tmp_path / recording)
    result = subprocess.run(
        [sys.executable, ROOT / script, recording, *flags],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=DEADLINE,
    )
    assert result.returncode == 0, result.stderr
    assert re.search(r"^1\d frames fused live: \d\d+ objects", result.stdout, re.M), result.stdout
    assert "Traceback" not in result.stderr
    assert read_recording(tmp_path / flags[-1]).agents[-1] == "ego"
