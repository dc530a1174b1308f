import math
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import cars, crowd, message

from hero_v2x import MessageError, Pose, Sender, decode, encode
from hero_v2x.arrays import boxes_of
from hero_v2x.geometry.poses import wrap_angle
from hero_v2x.messages.wire import FIELDS

# Written by wire version 1. It must decode, to these values, in every later release.
VERSION_1 = bytes.fromhex(
    "48560101000700000000001040fc54d9410000000080841e4100000000d01253410000000000003e400ad7233c0ad7a3"
    "bc000040400000003f35fa0e3c000000000000d20426f7c7f9b5e6236ac9282f0a00f83365eaf789eb47001737bab7"
)
SAMPLE = message(
    7,
    cars((12.34, -5.67, 0.5)),
    1_700_000_000.25,
    Pose(5e5, 5e6, 30, 0.01, -0.02, 3),
    0.5,
    vx=8,
    vy=-1,
    label=4,
)


def sealed(body):
    return body + struct.pack("<I", zlib.crc32(body))


def test_sizes():
    assert sum(field.bits for field in FIELDS) == 24 * 8
    assert len(encode(message(1, cars()))) == 71
    assert len(encode(message(1, cars(*[(i, 0) for i in range(50)])))) == 1271


def test_version_1_is_written_and_read_as_ever():
    assert encode(SAMPLE) == VERSION_1
    decoded = decode(VERSION_1)
    assert (decoded.station, decoded.time, decoded.pose[:3], decoded.xy_std) == (
        7,
        SAMPLE.time,
        (5e5, 5e6, 30),
        0.5,
    )
    assert decoded.proposals[["x", "y", "vx", "vy", "label"]].item() == pytest.approx(
        (12.34, -5.67, 8, -1, 4)
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_round_trip_is_within_half_a_step(seed):
    sent = crowd(seed, agents=1, count=200, tilt=0.1)[0]
    got = decode(encode(sent))
    a, b = sent.proposals, got.proposals
    np.testing.assert_allclose(got.pose, sent.pose, atol=1e-6)
    np.testing.assert_allclose(boxes_of(b)[:, :3], boxes_of(a)[:, :3], atol=0.00501)
    assert np.abs(wrap_angle(b["yaw"] - a["yaw"])).max() < 0.0004
    tolerances = {
        "length": 0.0013,
        "width": 0.0013,
        "height": 0.0042,
        "alpha_pos": 0.001,
        "nu": 0.033,
        "var_x": 0.019,
    }
    for name, tolerance in tolerances.items():
        np.testing.assert_allclose(b[name], a[name], rtol=tolerance)
    np.testing.assert_allclose(b["cov_xy"], a["cov_xy"], atol=0.01)
    assert (b["label"] == a["label"]).all()
    assert np.isnan(b["vx"]).all()
    assert encode(got) == encode(sent)


def test_an_unknown_accuracy_stays_unknown():
    assert math.isnan(decode(encode(message(1, cars(), std=math.nan))).xy_std)


def test_boxes_in_map_coordinates_keep_their_centimetres():
    boxes = cars((500_123.45, 5_400_987.65), (500_200, 5_400_900))
    boxes[:, 2] = 2345.67
    np.testing.assert_allclose(
        boxes_of(decode(encode(message(1, boxes))).proposals)[:, :3], boxes[:, :3], atol=0.005
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x", 4000),
        ("y", -4000),
        ("z", 82),
        ("length", 201),
        ("width", 0.001),
        ("height", 60),
        ("var_x", 2e4),
        ("vx", 102.4),
    ],
)
def test_a_value_out_of_range_is_refused_not_wrapped(name, value):
    sent = message(1, cars((0, 0), (10, 0), (20, 0)), vx=0, vy=0)
    sent.proposals[name][1] = value
    with pytest.raises(MessageError, match=f"proposal 1: {name} is"):
        encode(sent)


def test_excess_certainty_is_cut_down_but_the_probability_stays():
    sent = message(1, cars((10, 0)), alpha_pos=9e12, alpha_neg=1e12, nu=1e9, var_x=1e-12, var_y=1e-12)
    (p,) = decode(encode(sent)).proposals
    assert p["alpha_pos"] / (p["alpha_pos"] + p["alpha_neg"]) == pytest.approx(0.9, abs=0.001)
    assert (p["alpha_pos"], p["nu"], p["var_x"]) == pytest.approx((1e6, 1e4, 1e-4))


def test_every_flipped_bit_and_every_truncation_is_noticed():
    for bit in range(8 * len(VERSION_1)):
        damaged = bytearray(VERSION_1)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(MessageError):
            decode(damaged)
    for size in range(len(VERSION_1)):
        with pytest.raises(MessageError):
            decode(VERSION_1[:size])


def test_a_later_version_is_named():
    with pytest.raises(MessageError, match="wire version 2"):
        decode(sealed(b"HV\x02" + VERSION_1[3:-4]))


@given(
    st.binary(max_size=200)
    | st.binary(min_size=24, max_size=24).map(lambda payload: sealed(VERSION_1[:67] + payload))
    | st.binary(min_size=86, max_size=86).map(lambda rest: sealed(VERSION_1[:5] + rest))
)
def test_any_bytes_give_a_message_or_our_own_error(data):
    try:
        decoded = decode(data)
    except MessageError:
        return
    assert np.isfinite(boxes_of(decoded.proposals)).all()
    assert (boxes_of(decoded.proposals)[:, 3:6] > 0).all()
    assert np.isfinite([decoded.time, *decoded.pose]).all()


def test_a_sender_leaves_out_boxes_that_no_one_tile_holds():
    sender, places = Sender(1), [(x, 10 * i) for i, x in enumerate((-3000, -3000, -1200, 0))]
    sent = decode(sender.encode(message(1, cars(*places))))
    assert sent.proposals["x"] == pytest.approx([-3000, -3000], abs=0.01)
    assert sender.out_of_range == 2
