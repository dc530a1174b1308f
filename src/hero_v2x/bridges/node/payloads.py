"""Messages as they go between stations: our wire format or CPM, with poses that the receiver can place."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from hero_v2x.bridges.cpm.asn1 import Asn1, station_of
from hero_v2x.bridges.cpm.decoder import CpmDecoder
from hero_v2x.bridges.cpm.encoder import CpmEncoder
from hero_v2x.bridges.geodesy import Fix, World
from hero_v2x.bridges.node.gate import Packet
from hero_v2x.errors import MessageError
from hero_v2x.geometry.poses import Pose
from hero_v2x.messages.message import Message
from hero_v2x.messages.sender import Sender, SenderSettings
from hero_v2x.messages.wire import decode
from hero_v2x.stored import Stored

RADIO_FRAME = 1400
"""The byte budget of a message, unless another is set."""


class PayloadSettings(Stored):
    """What is sent, and what can be read."""

    payload: Literal["hero", "cpm"] = "hero"
    """What to send, in at most 1400 bytes unless --max-bytes is set: our wire format, or ETSI CPM."""
    asn1: Path | None = None
    """A folder with ETSI's ASN.1 modules, to send or to hear CPM."""
    origin: tuple[float, float, float] | None = None
    """Latitude, longitude and altitude of the world's zero, with x east. WGS84 poses need none."""
    roadside: bool = False
    """Say in a CPM that the sender is a roadside unit."""
    reference: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The position to give in a CPM, in the agent's frame: for a vehicle, the ground under the middle of its front."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.payload == "cpm" and self.asn1 is None:
            raise ValueError("--payload cpm needs ETSI's modules: give their folder as --asn1")
        if self.origin:
            Fix(*self.origin).check()
        return self

    def world(self) -> World | None:
        """The world of `origin`."""
        return World(Fix(*self.origin)) if self.origin else None


class Unplaced(MessageError):
    """A message's pose and ours are in worlds that nothing relates."""


class Payloads:
    """Encodes one station's messages within its budget, and decodes the others'."""

    def __init__(self, settings: PayloadSettings, sender: SenderSettings) -> None:
        self._settings = settings
        self._budget = sender.model_copy(update={"max_bytes": sender.max_bytes or RADIO_FRAME})
        self._asn1 = Asn1(settings.asn1) if settings.asn1 else None
        self.reset()

    def reset(self) -> None:
        """Go back to the world of the settings, with nothing counted."""
        self._sender = Sender(0, settings=self._budget)
        self.move_to(self._settings.world())

    def move_to(self, world: World | None) -> None:
        """From now on, own poses are in `world`, and others' are put there."""
        self.world = world
        self._encoder: CpmEncoder | None = None
        self._decoder: CpmDecoder | None = None
        if world and self._asn1:
            self._decoder = CpmDecoder(self._asn1, world)
            if (settings := self._settings).payload == "cpm":
                self._encoder = CpmEncoder(
                    self._asn1, world, self._budget, roadside=settings.roadside, reference=settings.reference
                )

    @property
    def left_out(self) -> dict[str, int]:
        """Own proposals that were not sent, by cause."""
        encoder = self._encoder or self._sender
        return {"over budget": encoder.over_budget, "out of range": encoder.out_of_range}

    @property
    def assumed(self) -> dict[str, int]:
        """How often a CPM lacked a value, by kind."""
        return dict(self._decoder.assumed) if self._decoder else {}

    def encode(self, message: Message) -> Packet:
        """What to share of an own message."""
        if self._encoder:
            return Packet(message.station, "cpm", self._encoder.encode(message))
        if self._settings.payload == "cpm":
            raise Unplaced("a CPM says where on Earth it is from: give WGS84 poses, or --origin")
        if self.world:
            message = replace(message, pose=self.world.to_earth(message.pose))
        return Packet(message.station, "earth" if self.world else "map", self._sender.encode(message))

    def decode(self, packet: Packet, own_pose: Pose | None) -> list[Message]:
        """The checked messages, in our world, that a packet completes. A bad one raises `MessageError`."""
        if packet.kind == "map":
            if self.world and not self._settings.origin:
                raise Unplaced("its pose is in a map, and ours is WGS84: give the map's --origin")
            messages = [decode(packet.payload)]
        elif self.world is None and own_pose is None:
            raise Unplaced("it came before we had a pose of our own")
        elif self.world is None:
            raise Unplaced("its pose is on the Earth, and ours is not: give WGS84 poses, or --origin")
        elif packet.kind == "earth":
            message = decode(packet.payload)
            messages = [replace(message, pose=self.world.from_earth(message.pose))]
            messages[0].check_header()
        elif self._decoder is None:
            raise MessageError("it is a CPM, which cannot be read without --asn1")
        else:
            _check_station(station_of(packet.payload), packet)
            return self._decoder.decode(packet.payload, time.time(), own_pose)
        _check_station(messages[0].station, packet)
        return messages


def _check_station(station: int, packet: Packet) -> None:
    if station != packet.station:
        raise MessageError(f"it claims to be from station {station}")
