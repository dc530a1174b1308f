"""`hero replay`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hero_v2x.bridges.node.links import feeding, sharing, station_for
from hero_v2x.bridges.node.network import NetworkSettings
from hero_v2x.bridges.node.payloads import Payloads, PayloadSettings
from hero_v2x.bridges.node.player import Player
from hero_v2x.bridges.node.topics import PEERS_ADDRESS
from hero_v2x.bridges.on_earth import on_earth
from hero_v2x.cli.console import note, print_json, progress
from hero_v2x.cli.flags import Json
from hero_v2x.errors import InputError
from hero_v2x.fusion.calibration import Calibration
from hero_v2x.messages.sender import SenderSettings
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording


def replay(
    recording: Path,
    /,
    *,
    agent: str,
    into: str | None = None,
    sequence: str | None = None,
    start: float | None = None,
    loop: Annotated[bool, Parameter(negative="")] = False,
    station: int | None = None,
    calibration: Path | None = None,
    network: Annotated[NetworkSettings | None, Parameter(name="*", group="Network", negative="")] = None,
    payload: Annotated[PayloadSettings | None, Parameter(name="*", group="Payload", negative="")] = None,
    sender: Annotated[SenderSettings | None, Parameter(name="*", group="Sender")] = None,
    json: Json = False,
) -> None:
    """Play one agent of a recording into the network, in real time.

    Parameters
    ----------
    recording
        A recording folder, or a lone table of detections.
    agent
        The agent to play.
    into
        A node's --local address. The agent's frames then become that node's own. Without this, the agent
        is a peer, which dials 127.0.0.1:7460 unless --connect or --listen is given.
    sequence
        By default the recording's first.
    start
        The Unix time at which the sequence begins. Without it, the clock picks the place to start from, so
        that players which are started at different moments agree on the scene.
    loop
        Go on until stopped, with a pause of two or three seconds after each lap.
    station
        The id to send under. By default the agent's name if that is a number, and otherwise made from it.
    calibration
        A file from `hero calibrate`. Without one, a built-in mapping is used.
    """
    if into and (network or payload or sender or calibration or station is not None):
        raise InputError("with --into it is the node that calibrates and shares: give those options to it")
    source = read_recording(recording, truth=False)
    if into:
        player, link = Player(source, agent, sequence), feeding(into)
    else:
        network = network or NetworkSettings()
        if not network.listen and not network.connect:
            network = network.model_copy(update={"connect": (PEERS_ADDRESS,)})
        pipeline = Pipeline(
            sender=sender or SenderSettings(),
            calibration=Calibration.load(calibration) if calibration else None,
        )
        player = Player(source, agent, sequence, pipeline)
        station = station_for(agent) if station is None else station
        payload = payload or PayloadSettings()
        stored = on_earth(recording, source.sequences).origins.get(player.sequence)
        if payload.payload == "cpm" and payload.origin is None:
            if stored is None:
                raise InputError(
                    f"a CPM says where on Earth it is from, and {recording} does not: give --origin"
                )
            payload = payload.model_copy(update={"origin": stored[:3]})
        link = sharing(network, station, Payloads(payload, pipeline.sender))
    sent = unheard = 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), link as send, progress("Playing") as report:
        note(f"Playing {agent!r} " + (f"into the node at {into}." if into else f"as station {station}."))
        for message in player.play(start, loop):
            if not send(message):
                if not unheard:
                    note("Nobody is listening yet. If that lasts, check the address, and any certificates.")
                unheard += 1
            sent += 1
            report((sent - 1) % len(player) + 1, len(player))
    if json:
        print_json({"agent": agent, "station": station, "messages": sent, "unheard": unheard})
    else:
        print(f"{sent} messages played" + f", {unheard} of them with nobody listening" * bool(unheard))
