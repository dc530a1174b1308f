"""A live network on this computer: a node for the ego, and a process that replays each agent of a recording.

python examples/live.py hero-demo/recording [--ego AGENT] [--save FOLDER]
"""

import json
import signal
import socket
import subprocess
import sysconfig
from contextlib import ExitStack, suppress
from pathlib import Path

from cyclopts import run

from hero_v2x import HeroError
from hero_v2x.bridges.node.network import open_client
from hero_v2x.bridges.node.topics import OBJECTS
from hero_v2x.recordings.storage import read_recording

HERO = Path(sysconfig.get_path("scripts"), "hero")


def main(path: Path, /, *, ego: str = "ego", save: Path | None = None) -> None:
    """Play the ego's first sequence once. The node shows its peers, and this program reads its objects."""
    recording = read_recording(path, truth=False)
    frames = recording.frames
    sequence = frames["sequence"][recording.ego_rows(ego)[0]]
    agents = {recording.agents[code] for code in frames["agent"][frames["sequence"] == sequence]}
    replay = ["replay", path, f"--sequence={recording.sequences[sequence]}"]
    local, listen = free_addresses()
    counts = []

    def on_objects(sample):
        """This is where a planner would take over."""
        objects = json.loads(sample.payload.to_bytes())
        counts.append((len(objects["boxes"]), sum(0 not in seen_by for seen_by in objects["supporters"])))

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:

        def start(*arguments, **options):
            process = stack.enter_context(subprocess.Popen([HERO, *arguments], **options))
            stack.callback(process.terminate)
            return process

        saving = [f"--save={save}"] if save else []
        node = start("node", "--station=0", f"--local={local}", f"--listen={listen}", *saving)
        for station, agent in enumerate(sorted(agents - {ego}), 1):
            start(*replay, f"--agent={agent}", f"--station={station}", f"--connect={listen}", "--loop")
        with await_node(node, local) as session:
            session.declare_subscriber(OBJECTS, on_objects)
            if start(*replay, f"--agent={ego}", f"--into={local}").wait():
                raise SystemExit(1)
    total, added = sum(count for count, _ in counts), sum(count for _, count in counts)
    print(f"{len(counts)} frames fused live: {total} objects, of which only peers saw {added}")


def free_addresses() -> list[str]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]


def await_node(node: subprocess.Popen, address: str):
    """A session with the node, as soon as it listens."""
    while True:
        with suppress(subprocess.TimeoutExpired):
            raise SystemExit(node.wait(0.2))
        with suppress(HeroError):
            return open_client(address)


if __name__ == "__main__":
    try:
        run(main)
    except HeroError as error:
        raise SystemExit(error) from None
