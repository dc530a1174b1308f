"""Time a real `hero node` that is saving, from outside: from publishing an own frame to holding its objects.

python benchmarks/node.py [--frames 600] [--agents 5] [--boxes 50]
"""

import gc
import multiprocessing
import os
import queue
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from cyclopts import run
from workload import Frame, traffic

from hero_v2x import Message, encode
from hero_v2x.bridges.node.network import NetworkSettings, open_client, open_peers, publish
from hero_v2x.bridges.node.own_frames import own_json
from hero_v2x.bridges.node.topics import OBJECTS, OWN, shared_topic
from hero_v2x.cli.console import print_table

PERIOD = 0.1
FLOODER = 999
CASES = {
    "JSON frames": {},
    "wire frames": {"wire": True},
    "JSON, peers arriving with the frame": {"lead": 0.0},
    "JSON, a sixth station sending at 1 kHz": {"flood": 1000.0},
}


def main(*, frames: int = 600, agents: int = 5, boxes: int = 50) -> None:
    """Every frame counts, the first too. The times include both crossings of the loopback."""
    scene, rows = list(traffic(agents, boxes, frames)), []
    gc.freeze()  # This process's own pauses would count against the node.
    for name, case in CASES.items():
        times, megabytes = measure(scene, **case)
        rows.append([name, *(f"{t:.2f}" for t in np.percentile(times, (50, 99, 100))), f"{megabytes:.0f}"])
        print(*rows[-1], file=sys.stderr)
    title = f"{agents} agents x {boxes} boxes, {frames} frames at 10 Hz, in milliseconds"
    print_table(title, ("case", "median", "p99", "slowest", "peak MB"), rows)


def measure(
    scene: list[Frame], *, wire: bool = False, lead: float = PERIOD / 2, flood: float = 0.0
) -> tuple[list[float], float]:
    """Each frame's milliseconds, and the node's peak memory. Peers send `lead` seconds before the own frame."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        local, listen = (f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b))
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        flags = ["--station", "0", "--local", local, "--listen", listen, "--save", f"{folder}/saved"]
        hero = Path(sysconfig.get_path("scripts"), "hero")
        node = stack.enter_context(
            subprocess.Popen([hero, "node", *flags], stderr=subprocess.PIPE, text=True)
        )
        stack.callback(node.terminate)
        if not any("is ready" in line for line in node.stderr):
            raise SystemExit("the node did not start")
        client, network = stack.enter_context(open_client(local)), NetworkSettings(connect=(listen,))
        peers = [stack.enter_context(open_peers(network, m.station)) for m in scene[0].messages[1:]]
        answers = queue.SimpleQueue()
        client.declare_subscriber(OBJECTS, lambda _: answers.put(time.perf_counter()))
        start, times = time.time() + 4, []
        if flood:
            arguments = (network, [frame.messages[1] for frame in scene], start, flood)
            flooder = multiprocessing.get_context("spawn").Process(target=send_flood, args=arguments)
            flooder.start()
            stack.callback(flooder.kill)
        for frame in scene:
            own, *others = (replace(message, time=start + message.time) for message in frame.messages)
            payload, shared = encode(own) if wire else own_json(own), [encode(m) for m in others]
            sleep_until(own.time - lead)
            for session, message, data in zip(peers, others, shared, strict=True):
                publish(session, shared_topic(message.station, "map"), data)
            sleep_until(own.time)
            sent = time.perf_counter()
            publish(client, OWN, payload)
            times.append(1e3 * (answers.get(timeout=10) - sent))
        node.terminate()
        return times, os.wait4(node.pid, 0)[2].ru_maxrss / 1024


def send_flood(network: NetworkSettings, messages: list[Message], start: float, rate: float) -> None:
    """Valid messages, each with a time of its own, so that none is a mere duplicate."""
    with open_peers(network, FLOODER) as session:
        for offset in np.arange(0, len(messages) * PERIOD, 1 / rate).tolist():
            sleep_until(start + offset)
            message = replace(messages[int(offset / PERIOD)], station=FLOODER, time=start + offset)
            publish(session, shared_topic(FLOODER, "map"), encode(message))


def sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.time(), 0.0))


if __name__ == "__main__":
    run(main)
