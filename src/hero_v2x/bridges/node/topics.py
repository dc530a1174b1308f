"""The names and default addresses that programs around a node rely on. docs/deployment.md describes them."""

import re

from hero_v2x.messages.message import STATION_COUNT

PEERS_ADDRESS = "127.0.0.1:7460"
LOCAL_ADDRESS = "127.0.0.1:7461"
"""Neither is Zenoh's own 7447, which the router of a ROS 2 system may hold."""

OWN = "hero/v1/own"
OBJECTS = "hero/v1/objects"
STATUS = "hero/v1/status"
SHARED = "hero/v1/shared/**"

_SHARED = re.compile(r"hero/v1/shared/(0|[1-9][0-9]{0,9})/(map|earth|cpm)")


def shared_topic(station: int, kind: str = "*") -> str:
    """Where a station shares: our format with a pose in the `map` or on the `earth`, or a `cpm`."""
    return f"hero/v1/shared/{station}/{kind}"


def read_topic(topic: str) -> tuple[int, str] | None:
    """The station and kind of a `shared_topic`; None for any other text."""
    match = _SHARED.fullmatch(topic)
    return (int(match[1]), match[2]) if match and int(match[1]) < STATION_COUNT else None
