"""CPM bytes, to and from asn1tools' values, in both dialects."""

from pathlib import Path
from typing import Any, NamedTuple

import asn1tools

from hero_v2x.bridges.cpm.modules import DICTIONARY, PDU, parse_modules
from hero_v2x.errors import InputError, MessageError

Value = dict[str, Any]
"""An ASN.1 SEQUENCE, as asn1tools holds it."""

VEHICLE, ROADSIDE, OBJECTS = 1, 2, 5
MAX_BYTES = 2**16 - 1
"""The most that GeoNetworking carries."""
MAX_OBJECTS = 255
"""The most in one CPM, since a byte counts them."""

_CONTAINERS = {
    VEHICLE: "OriginatingVehicleContainer",
    ROADSIDE: "OriginatingRsuContainer",
    3: "SensorInformationContainer",
    4: "PerceptionRegionContainer",
    OBJECTS: "PerceivedObjectContainer",
}
_MESSAGE = "CollectivePerceptionMessage"
_VERSION, _MESSAGE_ID = 2, 14
# Besides its own errors, asn1tools lets these out when bits make no sense.
_UNDECODABLE = (asn1tools.Error, NotImplementedError, ValueError, LookupError)


class Cpm(NamedTuple):
    """One message. Containers that say nothing of its objects stay as bytes."""

    station: int
    management: Value
    containers: list[tuple[int, Any]]
    """Each one's id and content."""


def station_of(data: bytes) -> int:
    """The sender of a CPM, read from its header alone."""
    if len(data) < 6 or data[1] != _MESSAGE_ID:
        raise MessageError("not a CPM")
    if data[0] != _VERSION:
        raise MessageError(f"the CPM has protocol version {data[0]}; this release reads {_VERSION} (v2.1.1)")
    return int.from_bytes(data[2:6])


class Asn1:
    """The standard's types, compiled from the modules in a folder."""

    def __init__(self, folder: Path | str) -> None:
        modules = parse_modules(Path(folder))
        try:
            # asn1tools cannot work out the union that constrains this, and silently gives it no bits.
            modules[DICTIONARY]["types"]["ObjectClass"]["members"][0] = {
                "name": "vehicleSubClass",
                "type": "INTEGER",
                "restricted-to": [(0, 14)],
            }
            with_bit = asn1tools.compile_dict(modules, "uper")
            # Vanetza and Wireshark leave out the extension bit of this list; asn1tools and ms-van3t write it.
            modules[PDU]["types"]["WrappedCpmContainers"]["size"] = [(1, 8)]
            self._types = asn1tools.compile_dict(modules, "uper")
        except (asn1tools.Error, KeyError) as error:
            raise InputError(f"the ASN.1 modules in {folder} are not those of CPM v2.1.1: {error}") from error
        self._dialects = (self._types, with_bit)

    def encode(self, cpm: Cpm, extension_bit: bool = False) -> bytes:
        """The message's bytes, by default in Vanetza's dialect."""
        containers = [
            {
                "containerId": kind,
                "containerData": content
                if isinstance(content, bytes)
                else self._types.encode(_CONTAINERS[kind], content, check_types=False),
            }
            for kind, content in cpm.containers
        ]
        message = {
            "header": {"protocolVersion": _VERSION, "messageId": _MESSAGE_ID, "stationId": cpm.station},
            "payload": {"managementContainer": cpm.management, "cpmContainers": containers},
        }
        return bytes(self._dialects[extension_bit].encode(_MESSAGE, message, check_types=False))

    def decode(self, data: bytes) -> Cpm:
        """The message in `data`, in either dialect. Any other bytes raise `MessageError`."""
        station = station_of(data)
        if len(data) > MAX_BYTES:
            raise MessageError(f"the CPM has {len(data)} bytes; the most is {MAX_BYTES}")
        readings = [payload for dialect in self._dialects if (payload := _exact_reading(dialect, data))]
        # Containers from outside the standard are passed over, but they are also what a misreading finds.
        readings.sort(key=lambda r: sum(c["containerId"] not in _CONTAINERS for c in r["cpmContainers"]))
        cause = "it is cut short, has bytes left over, or has fields that v2.1.1 lacks"
        for payload in readings:
            try:
                return Cpm(station, payload["managementContainer"], self._open(payload["cpmContainers"]))
            except _UNDECODABLE as error:
                cause = str(error)
        raise MessageError(f"the CPM cannot be decoded: {cause}")

    def _open(self, wrapped: list[Value]) -> list[tuple[int, Any]]:
        containers, count = [], 0
        for container in wrapped:
            kind, content = container["containerId"], bytes(container["containerData"])
            if kind in (VEHICLE, ROADSIDE, OBJECTS):
                opened = self._types.decode(_CONTAINERS[kind], content)
                count += len(opened.get("perceivedObjects", ()))
                if count > MAX_OBJECTS:
                    raise MessageError(f"it lists more than {MAX_OBJECTS} objects")
                containers.append((kind, opened))
            else:
                containers.append((kind, content))
        return containers


def _exact_reading(dialect: Any, data: bytes) -> Value | None:
    """The wrong dialect often decodes without an error, but then it does not give the same bytes back."""
    try:
        message = dialect.decode(_MESSAGE, data)
        return message["payload"] if dialect.encode(_MESSAGE, message, check_types=False) == data else None
    except _UNDECODABLE:
        return None
