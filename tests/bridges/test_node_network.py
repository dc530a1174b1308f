"""Safe by default. Addresses beyond loopback are only ever shown to a stand-in for Zenoh."""

import datetime
import json
import socket
import time
from contextlib import ExitStack
from ipaddress import ip_address

import pytest
import zenoh
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from node_rig import CAR, frame, free_address, node_thread, stranger, until

from hero_v2x import InputError, Pose, Sender, encode
from hero_v2x.bridges.node.network import NetworkSettings, open_client, open_peers, publish
from hero_v2x.bridges.node.topics import OWN, SHARED, shared_topic
from hero_v2x.cli.app import main
from hero_v2x.recordings.storage import write_recording
from hero_v2x.recordings.synthetic import synthetic_recording


class Stopped(Exception):
    pass


@pytest.fixture
def configs(monkeypatch):
    """The configurations that Zenoh would have been opened with. A command is stopped at its peers' session."""
    seen = []

    def pretend(config):
        seen.append(json.loads(str(config)))
        if seen[-1]["access_control"]["enabled"]:
            raise Stopped
        return ExitStack()

    monkeypatch.setattr(zenoh, "open", pretend)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return seen


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "recording"
    write_recording(synthetic_recording(3), path)
    return ["replay", str(path), "--agent", "ego"]


class Authority:
    def __init__(self, folder, name):
        self.folder, self.name, self.key = folder, name, ec.generate_private_key(ec.SECP256R1())
        self.path = self._sign(name, self.key, x509.BasicConstraints(True, None))

    def issue(self, name, host="127.0.0.1"):
        key, key_path = ec.generate_private_key(ec.SECP256R1()), self.folder / f"{self.name}-{name}.key"
        pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        key_path.write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
        path = self._sign(str(name), key, x509.SubjectAlternativeName([x509.IPAddress(ip_address(host))]))
        return {"tls_ca": self.path, "tls_certificate": path, "tls_key": key_path}

    def _sign(self, name, key, extension):
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (self.name, name))
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        certificate = builder.add_extension(extension, False).sign(self.key, hashes.SHA256())
        path = self.folder / f"{self.name}-{name}.pem"
        path.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
        return path


def share(session, station):
    message = Sender(station).message(time.time(), Pose(), [[10, 0, 0, *CAR]], [0.9])
    publish(session, shared_topic(station, "map"), encode(message))


@pytest.mark.parametrize("flag", ["--listen", "--connect"])
@pytest.mark.parametrize(
    "address", ["0.0.0.0:7460", "[::]:7460", "192.0.2.1:7460", "127.0.0.1.invalid:7460", "0:7460"]
)
def test_other_addresses_than_loopback_are_refused(flag, address, replay, configs, capsys):
    for command in (["node"], replay):
        assert main([*command, flag, "127.0.0.1:7460", flag, address]) != 0
        assert "needs mutual TLS" in capsys.readouterr().err
    assert not configs


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--listen 127.0.0.1:7460#enable_mtls=false", "is not HOST:PORT"),
        ("--listen udp/224.0.0.224:7446", "is not HOST:PORT"),
        ("--listen 127.0.0.1:99999", "is not HOST:PORT"),
        ("--local 0.0.0.0:7461 --insecure-no-tls", "stay on this computer"),
        ("--listen 0.0.0.0:7460 --tls-ca ca.pem", "needs all of"),
        ("--tls-ca a --tls-certificate b --tls-key c --insecure-no-tls", "either"),
        ("--roster 7", "needs mutual TLS"),
    ],
)
def test_half_measures_are_refused(flags, cause, configs, capsys):
    assert main(["node", *flags.split()]) != 0
    assert cause in capsys.readouterr().err
    assert not configs


def test_own_frames_are_not_played_to_another_computer(replay, configs, capsys):
    assert main([*replay, "--into", "192.0.2.1:7461"]) == 1
    assert "stay on this computer" in capsys.readouterr().err
    assert not configs


def test_the_defaults_are_loopback_without_scouting(replay, configs):
    for command in (["node"], replay):
        with pytest.raises(Stopped):
            main(command)
    assert [(c["listen"]["endpoints"], c["connect"]["endpoints"]) for c in configs] == [
        (["tcp/127.0.0.1:7461"], []),
        (["tcp/127.0.0.1:7460"], []),
        ([], ["tcp/127.0.0.1:7460"]),
    ]
    assert {c["scouting"][kind]["enabled"] for c in configs for kind in ("multicast", "gossip")} == {False}
    assert {c["qos"]["network"][0]["overwrite"]["congestion_control"] for c in configs} == {"drop"}


def test_tls_or_the_insecure_flag_allow_other_addresses_for_peers_alone(tmp_path, configs):
    files = Authority(tmp_path, "fleet").issue(1)
    tls = [f"--{name.replace('_', '-')}={path}" for name, path in files.items()]
    for flags, protocol in ((tls, "tls"), (["--insecure-no-tls"], "tcp")):
        with pytest.raises(Stopped):
            main(["node", "--listen", "0.0.0.0:7460", *flags])
        local, peers = configs[-2:]
        assert local["listen"]["endpoints"] == ["tcp/127.0.0.1:7461"]
        assert peers["listen"]["endpoints"] == [f"{protocol}/0.0.0.0:7460"]
        assert peers["transport"]["link"]["protocols"] == [protocol]


def test_unusable_tls_files_are_named(tmp_path, configs):
    fleet = Authority(tmp_path, "fleet")
    for change in ({"tls_key": fleet.issue(2)["tls_key"]}, {"tls_ca": tmp_path / "absent.pem"}):
        with pytest.raises(InputError, match=f"cannot use .*{next(iter(change.values())).name}"):
            open_peers(NetworkSettings(**fleet.issue(1) | change), 1)


def test_a_port_in_use_and_an_absent_node_are_named():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(InputError, match=f"cannot listen on {address}.*in use.*--local.*--connect"):
            open_peers(NetworkSettings(listen=(address,)), 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no node answers"):
            open_client(f"127.0.0.1:{deaf.getsockname()[1]}")


def test_only_peers_with_the_fleets_certificates_hear_and_are_heard(tmp_path):
    fleet, other = Authority(tmp_path, "fleet"), Authority(tmp_path, "other")
    listen, *dialled = (free_address() for _ in range(5))
    trusting = {"tls_ca": fleet.path}
    with ExitStack() as stack:

        def peer(station, files, **addresses):
            return open_peers(NetworkSettings(**files, **addresses), station)

        sessions = {
            2: peer(2, fleet.issue(2), connect=(listen,)),
            3: peer(3, fleet.issue(3), listen=dialled[:1]),
            4: peer(4, other.issue(4) | trusting, connect=(listen,)),
            5: peer(5, other.issue(5) | trusting, listen=dialled[1:2]),
            6: peer(6, fleet.issue(6, "127.0.0.2"), listen=dialled[2:3]),
            7: stranger([f"tls/{listen}"], tls={"root_ca_certificate": str(fleet.path)}),
            8: stranger([f"tcp/{listen}"], [f"tcp/{dialled[3]}"]),
        }
        hearing = set()
        for station, session in sessions.items():
            stack.enter_context(session)
            session.declare_subscriber(
                SHARED, lambda _, station=station: hearing.add(station), allowed_origin=zenoh.Locality.REMOTE
            )
        network = NetworkSettings(listen=(listen,), connect=dialled, **fleet.issue(1))
        agent = stack.enter_context(node_thread(1, network))

        def everybody_sends():
            agent.fuse(frame(time.time(), (20, 0)))
            for station, session in sessions.items():
                share(session, station)

        until(
            lambda: all(agent.peers().get(s, {}).get("heard", 0) > 20 for s in (2, 3)), everybody_sends, 0.05
        )
        assert set(agent.peers()) == hearing == {2, 3}
        assert len(agent.statuses[-1]["links"]) == 2
        assert [1, 2, 3] not in agent.objects[-1]["supporters"]
        assert [2, 3] in agent.objects[-1]["supporters"]


def test_a_roster_ties_stations_to_certificates(tmp_path):
    fleet, listen = Authority(tmp_path, "fleet"), free_address()
    with ExitStack() as stack:
        network = NetworkSettings(listen=(listen,), roster=(2, 3), **fleet.issue(1))
        agent = stack.enter_context(node_thread(1, network))
        # The certificate of 2 is also tried for 3, which is on the roster; 4 has its own, and is not.
        files = {2: fleet.issue(2), 4: fleet.issue(4)}
        sessions = {
            station: stack.enter_context(
                open_peers(NetworkSettings(connect=(listen,), **files[name]), station)
            )
            for station, name in {2: 2, 3: 2, 4: 4}.items()
        }
        until(lambda: all(session.info.peers_zid() for session in sessions.values()))
        until(
            lambda: agent.peers().get(2, {}).get("heard", 0) > 20,
            lambda: [share(session, station) for station, session in sessions.items()],
        )
        assert set(agent.peers()) == {2}


def test_a_peer_can_neither_give_own_frames_nor_read_objects():
    with node_thread() as agent, stranger([f"tcp/{agent.listen[0]}"]) as peer:
        topics = set()
        peer.declare_subscriber(
            "**", lambda s: topics.add(str(s.key_expr)), allowed_origin=zenoh.Locality.REMOTE
        )

        def everybody_sends():
            for topic in (OWN, "hero/v1/*", "**"):
                peer.put(topic, frame(time.time(), (-30, 0)))
            share(peer, 2)
            agent.fuse(frame(time.time(), (20, 0)))

        until(lambda: topics and agent.peers().get(2, {}).get("heard", 0) > 10, everybody_sends)
        assert topics == {shared_topic(1, "map")}
        assert min(box[0] for objects in agent.objects for box in objects["boxes"]) > 0
        assert agent.statuses[-1]["frames"]["refused"] == 0
