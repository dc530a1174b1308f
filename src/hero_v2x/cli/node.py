"""`hero node`."""

import gc
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hero_v2x.bridges.node.network import NetworkSettings
from hero_v2x.bridges.node.node import Node
from hero_v2x.bridges.node.payloads import PayloadSettings
from hero_v2x.bridges.node.settings import NodeSettings, random_station
from hero_v2x.bridges.node.topics import LOCAL_ADDRESS, PEERS_ADDRESS
from hero_v2x.cli.console import note
from hero_v2x.cli.node_display import status_display
from hero_v2x.cli.options import PipelineOptions
from hero_v2x.errors import HeroError

# Seconds for which another thread may keep the interpreter from the cycle. Python's own 5 ms is all our budget.
_SWITCH_INTERVAL = 0.0002
_SHORT_COLLECTIONS = 700  # new objects between them, which is Python's own default
# A flooding link keeps one of Zenoh's receiving threads waiting. It has two by default, for own frames too.
_ZENOH_RUNTIME = "(rx: (worker_threads: 16))"


def node(
    *,
    station: int | None = None,
    local: str = LOCAL_ADDRESS,
    save: Path | None = None,
    detector: str | None = None,
    network: Annotated[NetworkSettings | None, Parameter(name="*", group="Network", negative="")] = None,
    payload: Annotated[PayloadSettings | None, Parameter(name="*", group="Payload", negative="")] = None,
    options: PipelineOptions | None = None,
    json: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """Share and fuse live, over Zenoh, until a signal stops it.

    Parameters
    ----------
    station
        This agent's id, from 0 to 2^32 - 1. By default a random one.
    local
        The loopback address at which programs give own frames, and read objects and status.
    save
        A new folder, for a recording of own frames and of what peers sent.
    detector
        The own detector's name in the calibration, if that has several.
    json
        Print each status as a line of JSON.
    """
    network = network or NetworkSettings()
    if not network.listen and not network.connect:
        network = network.model_copy(update={"listen": (PEERS_ADDRESS,)})
    station = random_station() if station is None else station
    pipeline = (options or PipelineOptions()).pipeline()
    settings = NodeSettings(station, local, network, payload or PayloadSettings(), pipeline, detector, save)
    os.environ.setdefault("ZENOH_RUNTIME", _ZENOH_RUNTIME)
    with status_display(json) as show, Node(settings) as running:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: running.stop())
        sys.setswitchinterval(_SWITCH_INTERVAL)
        # A full collection would walk all that Numba has loaded, which takes many cycles' budget.
        gc.freeze()
        gc.set_threshold(_SHORT_COLLECTIONS)
        peers = ", ".join((*network.listen, *network.connect))
        security = "mutual TLS" if network.tls_ca else "no TLS"
        note(f"Station {station} is ready: own frames at {local}; peers at {peers}, with {security}.")
        running.run(show)
    if recorder := running.recorder:
        note(f"{recorder.saved} messages saved in {save}")
        if recorder.lost:
            raise HeroError(
                f"{recorder.lost} messages could not be saved: {recorder.error or 'no room in time'}"
            )
