import json
import math
import re
import shlex
import struct
from pathlib import Path

import dpkt
import numpy as np
import pytest
from cpm_samples import NOW, STAMP, foreign, thing
from node_rig import free_address

from hero_v2x import Pose, Sender
from hero_v2x.bridges.cpm.asn1 import OBJECTS, Asn1
from hero_v2x.bridges.cpm.captures import Packet, read_packets, write_packets
from hero_v2x.bridges.cpm.framing import unwrap, wrap
from hero_v2x.bridges.cpm.importer import import_cpm
from hero_v2x.bridges.geodesy import Fix
from hero_v2x.bridges.node.live_fusion import LiveFusion
from hero_v2x.bridges.node.recorder import Recorder
from hero_v2x.cli.app import main
from hero_v2x.errors import InputError, MessageError
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording

CPM = b"\x02\x0e" + bytes(range(200))
FRAME = wrap(CPM, 7, NOW, Fix(48, 11), roadside=False)
GEONET = FRAME[14:]


@pytest.fixture(scope="module")
def asn1(data_dir):
    return Asn1(data_dir / "cpm" / "asn1")


@pytest.fixture(scope="module")
def trace(data_dir):
    return data_dir / "cpm" / "ms-van3t_sample_trace.pcap"


@pytest.fixture(scope="module")
def imported(trace, asn1):
    return import_cpm(trace, asn1)


@pytest.fixture
def hero(data_dir, tmp_path, monkeypatch, capsys):
    """Runs a CPM command; gives its JSON, or None, and what it said besides."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        status = main([*shlex.split(command), "--asn1", str(data_dir / "cpm" / "asn1"), "--json"])
        out, err = capsys.readouterr()
        return None if status else json.loads(out), err

    return run


def capture(path, asn1, timed):
    frames = [(time, wrap(asn1.encode(cpm), cpm.station, NOW, Fix(48, 11), False)) for time, cpm in timed]
    write_packets(path, path.suffix, frames)
    return path


def test_all_of_the_ms_van3t_capture_is_read(imported):
    recording, account = imported
    assert (len(recording.frames), len(recording.detections)) == (account.cpms, account.objects) == (562, 686)
    assert np.count_nonzero(np.diff(recording.offsets) == 0) == 98
    assert account.skipped == {"BTP port 2001 (CAM), not 2009": 367}
    assert account.assumed["objects without a class"] == account.assumed["objects without a height"] == 686
    assert recording.agents == ["ego"] and list(account.ego_stations.values()) == [100]


def test_its_times_and_poses_agree_with_the_layers_below(imported, trace):
    frames, account = imported[0].frames, imported[1]
    with trace.open("rb") as file:
        packets = [(time, data) for time, data in dpkt.pcap.Reader(file) if data[54:56] == b"\x07\xd9"]
    assert frames["time"].tolist() == [time for time, _ in packets]
    # The CPM's latitude and longitude, cut straight from its bits; then metres a degree at 45 degrees north.
    bits = [f"{int.from_bytes(data[58:90]):0256b}" for _, data in packets]
    places = np.array([(int(b[94:125], 2) - 9e8, int(b[125:157], 2) - 18e8) for b in bits]) / 1e7
    (origin,) = account.origins.values()
    north, east = ((places - origin[:2]) * (111_132.1, 78_826.6)).T
    assert frames["x"] == pytest.approx(east, abs=0.01) and frames["y"] == pytest.approx(north, abs=0.01)
    steps = np.diff(east + 1j * north) * np.exp(-1j * frames["yaw"][1:])
    assert np.median(np.abs(np.angle(steps[np.abs(steps) > 0.3]))) < 0.2


def test_one_of_its_objects_worked_out_by_hand(imported):
    recording, _ = imported
    row = np.abs(recording.frames["time"] - 1_726_061_486.392715).argmin()
    (car,) = recording.detections[recording.offsets[row] : recording.offsets[row + 1]]
    # It is listed 11.74 m east and 0.95 m north, at 4.96 and -0.51 m/s; both head 95.9 degrees from north.
    cos, sin = math.cos(math.radians(5.9)), math.sin(math.radians(5.9))
    assert (car["x"], car["y"]) == pytest.approx((11.74 * cos - 0.95 * sin, 11.74 * sin + 0.95 * cos))
    assert (car["length"], car["width"], car["yaw"]) == pytest.approx((4.2, 1.3, 0), abs=1e-9)
    assert (car["vx"], car["vy"]) == pytest.approx((4.99, 0), abs=0.01)


def test_each_of_its_cpms_re_encodes_identically(asn1, trace):
    cpms = [p.data[58:] for p in read_packets(trace.read_bytes()) if p.data[54:56] == b"\x07\xd9"]
    assert len(cpms) == 562
    assert [asn1.encode(asn1.decode(data), extension_bit=True) for data in cpms] == cpms


@pytest.mark.parametrize("suffix", [".pcap", ".pcapng"])
@pytest.mark.parametrize("lost", [1, 30, 95])
def test_a_truncated_capture_keeps_what_came_before(asn1, tmp_path, suffix, lost):
    timed = [(NOW + i, foreign([thing(1, 0, 0)], stamp=STAMP + 1000 * i)) for i in range(4)]
    path = capture(tmp_path / f"drive{suffix}", asn1, timed)
    path.write_bytes(path.read_bytes()[:-lost])
    recording, account = import_cpm(path, asn1)
    assert recording.frames["time"].tolist() == [NOW, NOW + 1, NOW + 2]
    ((cause, place),) = account.first_skipped.items()
    assert "cut short" in cause and place == f"drive{suffix}, after packet 3"


def block(kind, body, order):
    body += bytes(-len(body) % 4)
    size = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + size + body + size


@pytest.mark.parametrize("order", "<>")
def test_each_interface_of_a_pcapng_has_its_own_link_and_clock(order):
    nanoseconds = struct.pack(f"{order}HHB3x4x", 9, 1, 9)
    blocks = [
        (0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1)),
        (1, struct.pack(f"{order}HHI", 1, 0, 0)),
        (1, struct.pack(f"{order}HHI", 127, 0, 0) + nanoseconds),
        (6, struct.pack(f"{order}5I", 1, 0, 2_500_000_000, 3, 3) + b"abc"),
        (6, struct.pack(f"{order}5I", 0, 0, 3_000_000, 1, 1) + b"d"),
        (3, struct.pack(f"{order}I", 4) + b"efgh"),
    ]
    packets = read_packets(b"".join(block(*parts, order) for parts in blocks))
    assert list(packets) == [(2.5, 127, b"abc"), (3.0, 1, b"d"), (None, 1, b"efgh")]


WIFI = b"\x88\x00" + bytes(24) + b"\xaa\xaa\x03\x00\x00\x00\x89\x47" + GEONET + b"FCS!"
SIGNED = b"\x12" + GEONET[1:4] + b"\x03\x81\x00\x40\x03\x80\x81" + bytes([len(GEONET) - 4]) + GEONET[4:]
UDP = dpkt.ip.IP(p=17, data=dpkt.udp.UDP(ulen=8 + len(CPM), data=CPM))
FRAMINGS = {
    "Ethernet, padded": (1, FRAME + bytes(6)),
    "VLAN": (1, FRAME[:12] + b"\x81\x00\x00\x05" + FRAME[12:]),
    "Linux cooked": (113, bytes(14) + FRAME[12:]),
    "Linux cooked 2": (276, FRAME[12:14] + bytes(18) + GEONET),
    "802.11p": (105, WIFI),
    "radiotap": (127, b"\x00\x00\x0c\x00" + bytes(8) + WIFI),
    "area broadcast": (1, FRAME[:19] + b"\x40" + FRAME[20:54] + bytes(16) + FRAME[54:]),
    "signed": (1, FRAME[:14] + SIGNED + b"signature"),
    "UDP": (1, FRAME[:12] + b"\x08\x00" + bytes(UDP)),
}


@pytest.mark.parametrize("name", FRAMINGS)
def test_a_cpm_is_found_under_any_usual_framing(name):
    link, data = FRAMINGS[name]
    assert unwrap(Packet(0, link, data)) == (CPM, name == "signed")
    for length in range(len(data) - 10) if name != "UDP" else ():
        with pytest.raises(MessageError):
            unwrap(Packet(0, link, data[:length]))


def test_raw_files_are_read_in_time_order_and_the_rest_is_named(asn1, tmp_path):
    for number, stamp in ((9, 65_500), (10, 64), (11, 164)):
        (tmp_path / f"{number}.bin").write_bytes(
            asn1.encode(foreign([], stamp=stamp), extension_bit=number > 9)
        )
    (tmp_path / "notes.txt").write_text("Tuesday's drive")
    recording, account = import_cpm(tmp_path, asn1)
    assert np.diff(recording.frames["time"]) == pytest.approx([0.1, 0.1], abs=1e-6)
    assert account.first_skipped == {"not a CPM": "notes.txt"}
    with pytest.raises(InputError, match=r"no CPM that can be read .*not a CPM"):
        import_cpm(tmp_path / "notes.txt", asn1)


def test_the_ego_and_the_clock_can_be_chosen(hero, asn1, tmp_path):
    # Station 8 has forgotten the leap seconds.
    timed = [(NOW + i / 10, foreign([], stamp=STAMP + 100 * i)) for i in range(3)]
    capture(
        tmp_path / "two.pcap",
        asn1,
        [*timed, (NOW, foreign([thing(1, 0, 900)], stamp=STAMP - 5000, station=8))],
    )
    assert "differ by up to 5.0 s" in hero("import cpm two.pcap -o a")[1]
    assert read_recording("a").agents == ["8", "ego"]
    result, said = hero("import cpm two.pcap -o a --clock capture --ego 8 --origin 48.001 11 -20")
    assert "differ" not in said and result["origins"] == {"two.pcap": [48.001, 11, -20]}
    recording = read_recording("a")
    assert recording.agents == ["7", "ego"] and recording.frames["time"].min() == NOW
    assert "choose the ego from 7, 8" in hero("import cpm two.pcap -o a --ego 5")[1]


@pytest.fixture
def drive(tmp_path):
    """Two sequences whose clocks start at zero, in UTM coordinates."""
    folder = tmp_path / "drive"
    folder.mkdir()
    frames, boxes = (
        ["sequence,frame,agent,time,x,y,yaw"],
        ["sequence,frame,agent,x,y,z,length,width,height,yaw,score"],
    )
    for key in ("a,0", "a,1", "b,0"):
        frames += [
            f"{key},ego,0.{key[-1]},690000,5334000,0",
            f"{key},mast,0.{key[-1]},690030,5334010,3.14159265",
        ]
        boxes += [f"{key},mast,10,5,0,4.5,1.9,1.6,0,0.9"]
    (folder / "frames.csv").write_text("\n".join(frames))
    (folder / "detections.csv").write_text("\n".join(boxes))
    return folder


@pytest.mark.parametrize("output", ["sent.pcap", "sent.PCAPNG", "sent"])
def test_an_export_imports_and_fuses(hero, drive, output):
    result, said = hero(f"export cpm drive -o {output} --roadside mast")
    assert result["cpms"] == 6 and result["stations"]["a"] == {"ego": 0, "mast": 1}
    assert "--origin" in said and np.diff(list(result["time_shifts"].values())) >= 10
    assert hero(f"import cpm {output} -o back")[0]["objects"] == 3
    assert main(shlex.split("fuse back -o fused.csv")) == 0
    fused = np.genfromtxt("fused.csv", delimiter=",", usecols=(2, 3), skip_header=1)
    assert fused == pytest.approx(np.tile((20, 5), (3, 1)), abs=0.02)


def test_an_import_exports_to_the_same_place_time_and_station(hero, asn1, data_dir):
    original = data_dir / "cpm" / "cpm_30_objects.uper"
    hero(f"import cpm {original} -o one")
    assert hero("export cpm one -o out --local-nms-iou 1")[1] == ""
    before, after = (asn1.decode(path.read_bytes()) for path in (original, Path("out/000000-4242.uper")))
    before.management["referencePosition"]["altitude"]["altitudeConfidence"] = "unavailable"
    assert after[:2] == before[:2]
    places = [
        sorted(
            [axis["value"] for axis in o["position"].values()]
            for o in cpm.containers[-1][1]["perceivedObjects"]
        )
        for cpm in (before, after)
    ]
    assert before.containers[-1][0] == OBJECTS and places[0] == places[1]


def test_a_nodes_recording_exports_under_its_stations_and_without_unset_clocks(hero):
    fusion = LiveFusion(Pipeline(), recorder := Recorder(Path("saved"), {"station": 55}))
    for station, time in ((4242, NOW), (8, 0.0), (9, 5e9)):
        fusion.hear(Sender(station).message(time, Pose(), []))
    fusion.fuse(Sender(55).message(NOW, Pose(), []))
    recorder.close()
    result, said = hero("export cpm saved -o out")
    assert result["stations"] == {"000000": {"0000004242": 4242, "ego": 55}}
    assert (result["time_shifts"], result["mistimed"]) == ({}, 2) and "Left out 2 messages" in said


def test_two_names_for_one_number_get_two_stations(hero):
    rows = [f"0,{agent},10,0,0,4,2,2,0,0.9" for agent in ("07", "7", "0")]
    Path("boxes.csv").write_text("\n".join(["frame,agent,x,y,z,length,width,height,yaw,score", *rows]))
    assert hero("export cpm boxes.csv -o out")[0]["stations"] == {"0": {"0": 0, "07": 1, "7": 7}}


def test_absent_files_are_named(hero):
    assert "absent.pcap does not exist" in hero("import cpm absent.pcap -o out")[1]
    with pytest.raises(InputError, match=r"absent is not a folder.*vanetza"):
        Asn1("absent")


def test_a_replay_sends_cpms_from_where_they_were_captured(hero, asn1, data_dir, drive, monkeypatch):
    original, sent = data_dir / "cpm" / "cpm_30_objects.uper", []
    hero(f"import cpm {original} -o one")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("hero_v2x.bridges.node.links.publish", lambda *given: sent.append(given[-1]))
    flags = f"--agent ego --payload cpm --listen {free_address()}"
    assert "give --origin" in hero(f"replay drive {flags}")[1]
    result, said = hero(f"replay one {flags}")
    assert result["unheard"] == 1 and "Nobody is listening" in said
    before, after = (
        asn1.decode(data).management["referencePosition"] for data in (original.read_bytes(), *sent)
    )
    assert (after["latitude"], after["longitude"]) == (before["latitude"], before["longitude"])


def test_an_export_replaces_only_its_own_captures(hero, drive, trace):
    assert hero("export cpm drive -o ours.pcap")[0] and hero("export cpm drive -o ours.pcap")[0]
    for name, content in (
        ("theirs.pcap", trace.read_bytes()),
        ("text.pcap", b"notes"),
        ("quiet.pcap", trace.read_bytes()[:24]),
    ):
        Path(name).write_bytes(content)
        assert "not written by hero" in hero(f"export cpm drive -o {name}")[1]
        assert Path(name).read_bytes() == content
    assert "in use" in hero("export cpm drive -o .")[1]


def test_a_failed_export_names_the_message_and_leaves_nothing(hero, drive, tmp_path):
    for output in ("far.pcap", "far"):
        assert (
            "sequence 'a', frame 0, agent 'ego'" in hero(f"export cpm drive -o {output} --origin 48 11 0")[1]
        )
    assert "no agent named 'pole'" in hero("export cpm drive -o far --roadside pole")[1]
    assert list(tmp_path.iterdir()) == [drive]


def test_the_manuals_commands(data_dir, asn1, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "cpm.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    Path("vanetza/asn1").mkdir(parents=True)
    Path("vanetza/asn1/release2").symlink_to(data_dir / "cpm" / "asn1")
    capture(tmp_path / "drive.pcapng", asn1, [(NOW, foreign([thing(1, 900, 0)]))])
    commands = re.findall(r"^hero (.*)", page, re.MULTILINE)
    assert len(commands) == 3
    for command in commands:
        assert main(shlex.split(command)) == 0, command
    (example,) = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    exec(example, names := {})
    assert (
        len(names["fuser"].fuse(names["Sender"](1).message(names["now"], names["pose"], [], [])).records) == 1
    )
