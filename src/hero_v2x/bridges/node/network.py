"""Zenoh sessions that open no socket but those asked for, and none beyond loopback without TLS.

A node has two. Nothing is routed between them, so no peer can reach the own agent's topics.
"""

import errno
import json
import re
import ssl
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Self

import zenoh
from pydantic import Field, model_validator

from hero_v2x.bridges.node.topics import SHARED, shared_topic
from hero_v2x.errors import InputError
from hero_v2x.messages.message import STATION_COUNT
from hero_v2x.stored import Stored

Station = Annotated[int, Field(ge=0, lt=STATION_COUNT)]

# Zenoh's own syntax would let an address end in options, such as one that turns client certificates off.
_ADDRESS = re.compile(r"([A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")
# What Zenoh gathers of one message before we see it; its own limit is a gigabyte.
_PEER_BYTES, _LOCAL_BYTES = 2**16, 2**22


class NetworkSettings(Stored):
    """How peers are reached. One link joins two stations, whichever of them dialled."""

    listen: tuple[str, ...] = ()
    """HOST:PORT on which peers may connect. Without this or --connect, a node listens on 127.0.0.1:7460."""
    connect: tuple[str, ...] = ()
    """HOST:PORT of a peer. It is dialled until it answers, and again whenever the link breaks."""
    tls_ca: Path | None = None
    """The certificate of the authority that signs the peers', in PEM. With it, every link is mutual TLS."""
    tls_certificate: Path | None = None
    """This station's certificate, in PEM."""
    tls_key: Path | None = None
    """This station's private key, in PEM, without a password."""
    roster: tuple[Station, ...] = ()
    """Hear only these stations, each only from a certificate whose common name is its number."""
    insecure_no_tls: bool = False
    """Allow addresses beyond loopback without TLS. Anyone who reaches them can read and forge messages."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        files = (self.tls_ca, self.tls_certificate, self.tls_key)
        if any(files) and not all(files):
            raise ValueError("mutual TLS needs all of --tls-ca, --tls-certificate and --tls-key")
        if self.tls_ca and self.insecure_no_tls:
            raise ValueError("give either the TLS files or --insecure-no-tls")
        if self.roster and not self.tls_ca:
            raise ValueError("--roster ties stations to certificates, so it needs mutual TLS")
        for address in (*self.listen, *self.connect):
            if not _is_loopback(address) and not (self.tls_ca or self.insecure_no_tls):
                raise ValueError(
                    f"{address} is not a loopback address, so it needs mutual TLS (--tls-ca,"
                    " --tls-certificate and --tls-key), or --insecure-no-tls"
                )
        return self


def open_peers(settings: NetworkSettings, station: int) -> zenoh.Session:
    """The session in which `station` shares and hears."""
    if not 0 <= station < STATION_COUNT:
        raise InputError(f"--station is {station}, and must be from 0 to 2^32 - 1")
    options = {
        "connect/retry": {"period_init_ms": 200, "period_max_ms": 1000, "period_increase_factor": 2},
        # Closing waits for a dial that is under way, and peers out of range are common.
        "transport/unicast/open_timeout": 3000,
        "open/return_conditions": {"connect_scouted": False, "declares": False},
        "transport/link/rx/max_message_size": _PEER_BYTES,
        "access_control": _access(station, settings.roster),
    }
    if settings.tls_ca:
        options["transport/link/tls"] = _tls(settings)
    return _open("peer", "tls" if settings.tls_ca else "tcp", settings.listen, settings.connect, options)


def open_local(address: str) -> zenoh.Session:
    """A node's session for the programs on its own computer."""
    return _open("peer", "tcp", (_local(address),), (), {"transport/link/rx/max_message_size": _LOCAL_BYTES})


def open_client(address: str) -> zenoh.Session:
    """The session of such a program, with the node that is at `address`."""
    return _open("client", "tcp", (), (_local(address),), {})


def publish(session: zenoh.Session, topic: str, payload: bytes) -> None:
    """Send at once. A reader that has fallen behind loses the message, and never holds up the sender."""
    session.put(topic, payload, congestion_control=zenoh.CongestionControl.DROP, express=True)


def _is_loopback(address: str) -> bool:
    """Decided from the text alone: what a name resolves to may change."""
    match = _ADDRESS.fullmatch(address)
    if not match or not 0 < int(match[2]) < 2**16:
        raise InputError(f"{address!r} is not HOST:PORT, such as 127.0.0.1:7460 or [::1]:7460")
    try:
        return match[1] == "localhost" or ip_address(match[1].strip("[]")).is_loopback
    except ValueError:
        return False


def _local(address: str) -> str:
    if not _is_loopback(address):
        raise InputError(f"{address} is not a loopback address; own frames and objects stay on this computer")
    return address


def _tls(settings: NetworkSettings) -> dict[str, Any]:
    ca, certificate, key = map(str, (settings.tls_ca, settings.tls_certificate, settings.tls_key))
    # Zenoh reads the files only as it dials, and would go on failing without a word.
    context, reading = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ca
    try:
        context.load_verify_locations(ca)
        reading = f"{certificate} with {key}"
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(f"cannot use {reading} for TLS: {error}") from error
    return {
        "root_ca_certificate": ca,
        **dict.fromkeys(("listen_certificate", "connect_certificate"), certificate),
        **dict.fromkeys(("listen_private_key", "connect_private_key"), key),
        **dict.fromkeys(("enable_mtls", "verify_name_on_connect", "close_link_on_expiration"), True),
    }


def _access(station: int, roster: tuple[int, ...]) -> dict[str, Any]:
    """Only shared messages pass, and only our own leave, so that nobody can use a node as a relay."""
    grants: list[tuple[str, list[str], str, dict[str, list[str]]]] = [
        ("declare_subscriber", ["ingress", "egress"], "**", {}),
        ("put", ["egress"], shared_topic(station), {}),
    ]
    for peer in roster:
        grants.append(("put", ["ingress"], shared_topic(peer), {"cert_common_names": [str(peer)]}))
    if not roster:
        grants.append(("put", ["ingress"], SHARED, {}))
    rules, subjects, policies = [], [], []
    for number, (action, flows, topic, who) in enumerate(grants):
        name = str(number)
        rules.append(
            {"id": name, "permission": "allow", "messages": [action], "flows": flows, "key_exprs": [topic]}
        )
        subjects.append({"id": name, **who})
        policies.append({"rules": [name], "subjects": [name]})
    lists = {"rules": rules, "subjects": subjects, "policies": policies}
    return {"enabled": True, "default_permission": "deny", **lists}


def _open(
    mode: str, protocol: str, listen: tuple[str, ...], connect: tuple[str, ...], options: dict[str, Any]
) -> zenoh.Session:
    def endpoints(addresses: tuple[str, ...]) -> list[str]:
        # Without TLS there is no certificate to name `localhost`, and no reason to trust the resolver.
        plain = protocol == "tcp"
        return [f"{protocol}/{re.sub('^localhost:', '127.0.0.1:', a) if plain else a}" for a in addresses]

    config = zenoh.Config()
    for key, value in {
        "mode": mode,
        # Left alone, Zenoh listens everywhere, scouts by multicast, and dials the addresses that peers name.
        "listen/endpoints": endpoints(listen),
        "connect/endpoints": endpoints(connect),
        "scouting/multicast/enabled": False,
        "scouting/gossip/enabled": False,
        "transport/link/protocols": [protocol],
        # Shared memory is a channel that TLS does not cover, and a killed process leaves its files behind.
        "transport/shared_memory/enabled": False,
        # A message that asks to wait for a stalled reader would hold up the thread that brings in own frames.
        "qos/network": [
            {
                "messages": ["put", "delete", "query"],
                "overwrite": {"congestion_control": "drop"},
                "flows": ["ingress"],
            }
        ],
        **options,
    }.items():
        config.insert_json5(key, json.dumps(value))
    try:
        return zenoh.open(config)
    except zenoh.ZError as error:
        if not listen:
            raise InputError(f"no node answers at {', '.join(connect)}") from error
        cause = re.sub(r" at \S+\.rs:\d+\.?", "", str(error))
        if f"(os error {errno.EADDRINUSE})" in cause:
            cause = (
                "the address is in use. A second node on one computer needs a --local of its own, and either"
                " --connect to the first or another --listen"
            )
        raise InputError(f"cannot listen on {', '.join(listen)}: {cause}") from error
