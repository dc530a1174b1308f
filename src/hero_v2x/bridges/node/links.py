"""The two ways in which a player's messages reach a node: as its own frames, or from a peer."""

import math
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import zenoh

from hero_v2x.bridges.names import station_named
from hero_v2x.bridges.node.network import NetworkSettings, open_client, open_peers, publish
from hero_v2x.bridges.node.own_frames import own_json
from hero_v2x.bridges.node.payloads import Payloads
from hero_v2x.bridges.node.topics import OWN, shared_topic
from hero_v2x.messages.message import Message

Send = Callable[[Message], bool]
"""Sends a message, and says whether anybody was listening."""

_LINK_SECONDS = 1.0


def station_for(agent: str) -> int:
    """The same id in every process: the name itself if that is a number."""
    station = station_named(agent)
    return zlib.crc32(agent.encode()) if station is None else station


@contextmanager
def feeding(address: str) -> Iterator[Send]:
    """Send own frames to the node at this local address, once it is ready."""
    with open_client(address) as session:
        publisher = session.declare_publisher(OWN)
        _await_listener(publisher, math.inf)

        def send(message: Message) -> bool:
            publish(session, OWN, own_json(message))
            return _is_heard(publisher)

        yield send


@contextmanager
def sharing(network: NetworkSettings, station: int, payloads: Payloads) -> Iterator[Send]:
    """Send complete messages as a station that hears nobody."""
    with open_peers(network, station) as session:
        publisher = session.declare_publisher(shared_topic(station, "map"))
        _await_listener(publisher, _LINK_SECONDS)

        def send(message: Message) -> bool:
            _, kind, payload = payloads.encode(replace(message, station=station))
            publish(session, shared_topic(station, kind), payload)
            return _is_heard(publisher)

        yield send


def _is_heard(publisher: zenoh.Publisher) -> bool:
    return bool(publisher.matching_status.matching)  # type: ignore[attr-defined]  # Zenoh's stub has it as a bool


def _await_listener(publisher: zenoh.Publisher, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not _is_heard(publisher) and time.monotonic() < deadline:
        time.sleep(0.02)
