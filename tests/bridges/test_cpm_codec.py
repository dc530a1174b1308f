import math
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from cpm_samples import NOW, STAMP, WORLD, coded, foreign, thing, velocity

from hero_v2x import Fuser, Pose, Sender, SenderSettings
from hero_v2x.bridges.cpm.asn1 import OBJECTS, ROADSIDE, VEHICLE, Asn1, station_of
from hero_v2x.bridges.cpm.decoder import MAX_STATIONS, CpmDecoder
from hero_v2x.bridges.cpm.encoder import CpmEncoder
from hero_v2x.bridges.cpm.management import its_time, unix_time
from hero_v2x.bridges.cpm.objects import moved
from hero_v2x.bridges.geodesy import Fix, World
from hero_v2x.errors import InputError, MessageError
from hero_v2x.geometry.poses import relative_matrix, wrap_angle
from hero_v2x.messages.classes import CLASSES
from hero_v2x.messages.evidence import joint_score

CAR = [4.5, 1.9, 1.6]


@pytest.fixture(scope="module")
def asn1(data_dir):
    return Asn1(data_dir / "cpm" / "asn1")


@pytest.fixture
def decoder(asn1):
    return CpmDecoder(asn1, WORLD)


@pytest.fixture
def hear(asn1, decoder):
    return lambda *objects, arrival=NOW, **fields: decoder.decode(
        asn1.encode(foreign(*objects, **fields)), arrival
    )


def scene(count, pose=Pose(30, -40, 2, yaw=2.0), **columns):  # noqa: B008
    random = np.random.default_rng(count)
    places = np.column_stack((*np.divmod(np.arange(count), 16), np.zeros(count))) * 8 + random.random(
        (count, 3)
    )
    boxes = np.column_stack((places, random.uniform(0.5, 5, (count, 3)), random.uniform(-3, 3, count)))
    scores = random.uniform(0.2, 0.8, count)
    return Sender(9).message(NOW + 0.123, pose, boxes, scores, xy_std=0.3, yaw_std=0.01, **columns)


def test_the_30_object_message_re_encodes_identically(asn1, data_dir):
    data = (data_dir / "cpm" / "cpm_30_objects.uper").read_bytes()
    cpm = asn1.decode(data)
    assert len(dict(cpm.containers)[OBJECTS]["perceivedObjects"]) == 30
    assert asn1.encode(cpm) == data
    assert station_of(data) == 4242


@pytest.mark.parametrize("count", [0, 1, 2, 5, 9, 40])
def test_both_dialects_are_read_and_vanetzas_is_sent(asn1, count):
    data = CpmEncoder(asn1, WORLD).encode(scene(count))
    cpm = asn1.decode(data)
    # The list of containers starts at bit 217: its length less one in three bits, then the first id less one.
    assert f"{int.from_bytes(data):0{8 * len(data)}b}"[217:224] == "0010000"
    other = asn1.encode(cpm, extension_bit=True)
    assert other != data and asn1.decode(other) == cpm


def test_its_time_counts_leap_seconds():
    # The first is the dictionary's own example.
    assert its_time(datetime(2007, 1, 1, tzinfo=UTC).timestamp()) == 94_694_401_000
    assert its_time(NOW) == STAMP == (NOW - 1_072_915_200 + 5) * 1000
    for time in (1_483_228_799.5, 1_483_228_800.0, 1_230_768_000.001):
        assert unix_time(its_time(time)) == time


def test_what_is_sent_is_in_the_standards_units_and_axes(asn1):
    evidence = {"alpha_pos": 32, "alpha_neg": 8, "var_x": 0.04, "var_y": 0.01, "cov_xy": 0.01}
    northward = Pose(0, 0, 1.9, yaw=math.pi / 2)
    message = Sender(9).message(
        NOW, northward, [[20, 3, -1, *CAR, 0.1]], xy_std=1, yaw_std=0.01, label=1, vx=10, vy=0, **evidence
    )
    cpm = asn1.decode(CpmEncoder(asn1, WORLD).encode(message))
    position = cpm.management["referencePosition"]
    assert (cpm.station, cpm.management["referenceTime"]) == (9, STAMP)
    assert (position["latitude"], position["longitude"]) == (480_000_000, 110_000_000)
    assert position["altitude"]["altitudeValue"] == 50_190
    assert position["positionConfidenceEllipse"]["semiMajorConfidence"] == 245
    assert dict(cpm.containers)[VEHICLE] == {"orientationAngle": coded(0, 12)}
    (sent,) = dict(cpm.containers)[OBJECTS]["perceivedObjects"]
    assert list(sent["position"].values()) == [coded(-300, 20), coded(2000, 40), coded(-100, 4096)]
    assert sent["angles"]["zAngle"]["value"] == 957
    assert [sent[f"objectDimension{axis}"]["value"] for axis in "XYZ"] == [45, 19, 16]
    assert sent["velocity"] == velocity(0, 1000)
    assert sent["lowerTriangularCorrelationMatrices"][0]["matrix"] == [[-50]]
    assert sent["classification"] == [{"objectClass": ("vehicleSubClass", 5), "confidence": 80}]
    assert sent["objectPerceptionQuality"] == 15


@pytest.mark.parametrize("options", [{}, {"roadside": True}, {"reference": (2.3, 0, -1.9)}], ids=str)
@pytest.mark.parametrize(
    "fix", [Fix(48.001, 11.002, 480, 200), Fix(-16.8, 180, 3, 10, 1, -1)], ids=["near", "far"]
)
def test_objects_come_back_where_they_were(asn1, decoder, options, fix):
    sent = scene(22, WORLD.pose(fix), label=np.arange(22) % len(CLASSES), vx=3.0, vy=-20.0)
    data = CpmEncoder(asn1, WORLD, **options).encode(sent)
    assert (ROADSIDE in dict(asn1.decode(data).containers)) == ("roadside" in options)
    (heard,) = decoder.decode(data, NOW)
    assert (heard.station, heard.time, heard.xy_std) == (9, sent.time, pytest.approx(0.3, abs=0.005))
    a, b = sent.proposals, moved(heard.proposals, relative_matrix(np.array(sent.pose), np.array(heard.pose)))
    steps = {"x": 0.008, "y": 0.008, "z": 0.008, "length": 0.05, "width": 0.05, "height": 0.05, "label": 0}
    for name, step in (steps | {"vx": 0.02, "vy": 0.02}).items():
        assert b[name] == pytest.approx(a[name], abs=step), name
    assert b["score"] == pytest.approx(joint_score(a["alpha_pos"], a["alpha_neg"]), abs=0.03)
    assert np.abs(wrap_angle(a["yaw"] - b["yaw"])).max() < 0.002
    assert np.sqrt(b["var_x"]) == pytest.approx(np.sqrt(a["var_x"]), rel=0.06, abs=0.01)


@pytest.mark.parametrize("std", [0.0, math.nan])
def test_an_exact_pose_stays_exact_and_an_unknown_accuracy_unknown(asn1, decoder, std):
    (heard,) = decoder.decode(CpmEncoder(asn1, WORLD).encode(replace(scene(0), xy_std=std, yaw_std=std)), NOW)
    assert (heard.xy_std, heard.yaw_std) == pytest.approx((std, std), nan_ok=True)


def test_the_reference_point_moves_the_position_sent(asn1, decoder):
    (heard,) = decoder.decode(CpmEncoder(asn1, WORLD, reference=(2, 0, -1.5)).encode(scene(0, Pose())), NOW)
    assert heard.pose[:3] == pytest.approx((2, 0, -1.5), abs=0.01)
    with pytest.raises(InputError, match="on the vehicle"):
        CpmEncoder(asn1, WORLD, reference=(math.nan, 0, 0))


@pytest.mark.parametrize("budget", [71, 100, 256, 777, 1400])
@pytest.mark.parametrize("columns", [{}, {"vx": 1.0, "vy": 2.0, "label": 8}], ids=["bare", "moving"])
def test_the_best_objects_that_fit_are_sent(asn1, budget, columns):
    message = scene(60, **columns)
    encoder = CpmEncoder(asn1, WORLD, SenderSettings(max_bytes=budget))
    data = encoder.encode(replace(message, proposals=message.proposals[::-1]))
    count = 60 - encoder.over_budget
    fitting, one_more = (
        CpmEncoder(asn1, WORLD, SenderSettings(top_k=k)).encode(message) for k in (count, count + 1)
    )
    assert data == fitting and len(data) <= budget < len(one_more)


def test_what_a_cpm_cannot_carry_is_counted_or_named(asn1):
    encoder, message = CpmEncoder(asn1, WORLD), scene(300)
    message.proposals["x"][0] = 2000
    assert len(dict(asn1.decode(encoder.encode(message)).containers)[OBJECTS]["perceivedObjects"]) == 200
    assert (encoder.out_of_range, encoder.over_budget) == (1, 99)
    with pytest.raises(MessageError, match="Unix seconds"):
        encoder.encode(replace(message, time=12.3))
    with pytest.raises(MessageError, match="origin"):
        encoder.encode(replace(message, pose=Pose(500_000, 5_300_000)))


def test_a_bare_object_gets_counted_defaults_and_yields_to_a_measured_box(hear, decoder):
    (message,) = hear([thing(1, 50, 2000)], heading=0)
    (p,) = message.proposals
    assert p.item()[:7] == pytest.approx((20, -0.5, 0.8, *CAR, 0), abs=1e-6)
    assert math.isnan(message.xy_std) and math.isnan(p["vx"])
    assert decoder.assumed["objects without a height"] == decoder.assumed["objects without a class"] == 1

    fuser = Fuser()
    assert fuser.receive(message)
    own = Sender(1).message(NOW, Pose(10, 20), [[-9.4, 0, 1, 5.5, 2.1, 2.2, 1.3]], [0.7], label=2)
    (fused,) = fuser.fuse(own).records
    assert (fused["length"], fused["yaw"]) == pytest.approx((5.5, 1.3), abs=0.1)


def test_unavailable_is_as_good_as_absent(hear):
    unavailable = {
        "angles": {"zAngle": coded(3601)},
        "velocity": velocity(16383, 0),
        "objectDimensionX": coded(256, 32),
        "objectPerceptionQuality": 0,
        "classification": [{"objectClass": ("vehicleSubClass", 0), "confidence": 101}],
    }
    (message,) = hear([thing(1, 5, 5), thing(2, 5, 5, **unavailable), thing(3, 131_071, 0)], heading=3601)
    first, second = (p.item() for p in message.proposals)
    assert second == pytest.approx(first, nan_ok=True)


def test_classes_give_sizes_and_velocities_give_headings(hear):
    classes = [
        {"objectClass": ("vruSubClass", ("pedestrian", 1)), "confidence": 20},
        {"objectClass": ("vruSubClass", ("bicyclistAndLightVruVehicle", 5)), "confidence": 50},
    ]
    polar = {
        "velocityMagnitude": {"speedValue": 500, "speedConfidence": 127},
        "velocityDirection": coded(900),
    }
    (message,) = hear([thing(1, 0, 0, classification=classes, velocity=("polarVelocity", polar))])
    (p,) = message.proposals
    assert CLASSES[p["label"]] == "bicycle"
    assert (p["length"], p["yaw"], p["vx"], p["vy"]) == pytest.approx((1.8, math.pi / 2, 0, 5))
    assert p["alpha_pos"] / (p["alpha_pos"] + p["alpha_neg"]) == pytest.approx(0.7)


def test_a_sure_class_alone_is_no_overwhelming_evidence(hear):
    (message,) = hear(
        [thing(1, 0, 0, classification=[{"objectClass": ("vehicleSubClass", 5), "confidence": 100}])]
    )
    assert message.proposals["alpha_pos"] < 12


def test_objects_are_brought_to_the_messages_time(hear):
    late = [
        thing(n, 0, 0, measurementDeltaTime=delta, velocity=velocity(1000, 0))
        for n, delta in enumerate((-200, 0, 50))
    ]
    (message,) = hear(late)
    assert message.proposals["x"] == pytest.approx([2, 0, -0.5])
    assert message.proposals["var_x"].argmin() == 1


def test_a_sender_without_an_altitude_is_level_with_the_ego(asn1, decoder):
    (message,) = decoder.decode(asn1.encode(foreign([], altitude=800_001)), NOW, Pose(10, 0, 35))
    assert message.pose.z == pytest.approx(35, abs=0.001)


def test_segments_are_joined_in_any_order_and_a_lost_one_costs_only_its_objects(hear, decoder):
    a, b = thing(1, 100, 0), thing(2, 900, 0)
    assert hear([b], segment=(2, 2), total=2) == hear([b], segment=(2, 2), total=2) == []
    (whole,) = hear([a], segment=(1, 2), total=2)
    assert whole.proposals["x"] == pytest.approx([1, 9])
    assert hear([thing(1, 200, 0)], segment=(1, 2), total=2, stamp=STAMP + 100) == []
    partial, following = hear([], stamp=STAMP + 200)
    assert (partial.time, following.time) == pytest.approx((NOW + 0.1, NOW + 0.2), abs=1e-6)
    assert partial.proposals["x"] == pytest.approx([2, 9])
    assert (
        decoder.assumed["messages that lacked a segment"] == decoder.assumed["repeated CPMs, left out"] == 1
    )


def test_objects_that_a_sender_perceives_but_does_not_list_are_carried_over(hear):
    hear([thing(1, 1000, 0, velocity=velocity(500, 0)), thing(2, 0, 800)])
    # The sender has turned to the north meanwhile.
    (message,) = hear([thing(2, 0, 900)], total=2, stamp=STAMP + 400, heading=0)
    assert message.proposals[["x", "y"]].tolist() == [
        pytest.approx(xy, abs=1e-6) for xy in ((9, 0), (0, -12))
    ]
    counts = [len(hear(None, stamp=STAMP + after)[0].proposals) for after in (500, 1300, 1700)]
    assert counts == [2, 1, 0]


def test_a_complete_list_is_taken_at_its_word(hear):
    hear([thing(1, 0, 0), thing(2, 900, 0)])
    assert len(hear([thing(2, 900, 0)], stamp=STAMP + 100)[0].proposals) == 1
    assert len(hear(None, stamp=STAMP + 200)[0].proposals) == 0


def test_a_wrapped_time_gives_way_to_the_arrival_but_an_old_one_does_not(hear):
    assert hear([], stamp=26_235, arrival=NOW + 9)[0].time == NOW + 9
    assert hear([], arrival=NOW + 9)[0].time == NOW


@pytest.mark.parametrize(("stamp", "angle"), [(STAMP, 100), (0, 100), (0, 800)])
def test_only_a_sender_with_wrapped_time_may_count_headings_from_north(hear, stamp, angle):
    driving = thing(1, 0, 0, velocity=velocity(985, 174), angles={"zAngle": coded(angle)})
    for step in range(10):
        (message,) = hear([driving], stamp=stamp + 100 * step, arrival=NOW + step / 10)
    assert message.proposals["yaw"] == pytest.approx(math.radians(10))


def test_a_private_container_is_passed_over(asn1, decoder):
    cpm = foreign([thing(1, 0, 0)])
    cpm.containers.insert(1, (12, b"ours alone"))
    assert len(decoder.decode(asn1.encode(cpm), NOW)[0].proposals) == 1


def test_few_senders_are_remembered(hear, decoder):
    for station in range(MAX_STATIONS + 3):
        hear([], station=station, segment=(1, 2))
    assert len(decoder.flush()) == MAX_STATIONS
    assert decoder.assumed["messages that lacked a segment, left out"] == 3


def test_anything_else_is_refused_by_name(asn1, decoder):
    good, crowded = asn1.encode(foreign([thing(1, 0, 0)])), foreign([thing(1, 0, 0)] * 200)
    crowded.containers.append(crowded.containers[-1])
    causes = {
        "not a CPM": b"\x02\x02" + good[2:],
        "protocol version 1": b"\x01" + good[1:],
        "left over": good + b"\x00",
        "the most is": good + bytes(70_000),
        "is bytes": "text",
        "position is unavailable": asn1.encode(foreign([], latitude=900_000_001)),
        "segment 3 of 2": asn1.encode(foreign([], segment=(3, 2))),
        "more than 255": asn1.encode(crowded),
    }
    for cause, data in causes.items():
        with pytest.raises(MessageError, match=cause):
            decoder.decode(data, NOW)
    for length in range(len(good)):
        with pytest.raises(MessageError):
            decoder.decode(good[:length], NOW)


def test_two_worlds_agree_on_an_object_across_the_antimeridian(asn1):
    theirs, ours = World(Fix(-16.8, 179.9995)), World(Fix(-16.8, -179.9995))
    message = Sender(2).message(NOW, Pose(), [[150, 0, 0, *CAR, 0]], [0.9], xy_std=0, yaw_std=0)
    fuser = Fuser()
    fuser.receive(*CpmDecoder(asn1, ours).decode(CpmEncoder(asn1, theirs).encode(message), NOW))
    (fused,) = fuser.fuse(Sender(1).message(NOW, Pose(), [], [])).records
    # A thousandth of a degree of longitude is 106.598 m there.
    assert (fused["x"], fused["y"]) == pytest.approx((150 - 106.598, 0), abs=0.01)


def test_modules_are_found_by_content_and_a_damaged_cache_is_replaced(data_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("HERO_CACHE", str(tmp_path / "cache"))
    with pytest.raises(InputError, match=r"lacks ETSI.*ETSI-ITS-CDD"):
        Asn1(tmp_path)
    (tmp_path / "deep").mkdir()
    for number, file in enumerate((data_dir / "cpm" / "asn1").glob("*.asn")):
        shutil.copyfile(file, tmp_path / "deep" / f"{number}.asn")
    (tmp_path / "other.asn").write_text("Other DEFINITIONS /* never closed")
    data = Asn1(tmp_path).encode(foreign([]))
    (cached,) = (tmp_path / "cache" / "asn1").iterdir()
    cached.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert Asn1(tmp_path).encode(foreign([])) == data
    assert not (tmp_path / "ran").exists() and cached.stat().st_size > 10_000
