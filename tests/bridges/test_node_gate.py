import tracemalloc
from collections import Counter

import pytest

from hero_v2x.bridges.node.gate import BURST, MAX_STATIONS, SILENCE, Gate
from hero_v2x.bridges.node.status import Monitor
from hero_v2x.bridges.node.topics import shared_topic
from hero_v2x.fusion.inbox import MAX_PEERS
from hero_v2x.messages.message import MAX_BOXES
from hero_v2x.messages.wire import wire_size


def offer(gate, station, now, size=1400):
    return gate.offer(shared_topic(station, "map"), bytes(size), now)


def drain(gate):
    return [packet.station for packet in iter(gate.take, None)]


def test_a_flooder_gets_its_allowance_and_costs_others_nothing():
    gate, passed = Gate(), Counter()
    for tick in range(10_000):
        offer(gate, 9, tick / 1000)
        if tick % 100 == 0:
            offer(gate, 2, tick / 1000)
        passed.update(drain(gate))
    assert passed == {2: 100, 9: pytest.approx(1000 + BURST, abs=1)}
    tallies, rejected = gate.review(10)
    assert tallies[2] == (100, {})
    assert tallies[9] == (10_000, rejected) == (10_000, {"too frequent": 10_000 - passed[9]})


def test_stations_take_turns_when_the_node_is_behind():
    gate = Gate()
    for tick in range(1000):
        offer(gate, 9, tick / 100)
    offer(gate, 2, 10)
    assert drain(gate) == [9, 2] + [9] * (BURST - 1)
    assert gate.review(10)[1] == {"node busy": 1000 - BURST}


def test_a_station_that_is_slow_to_decode_gets_a_quarter_of_the_time():
    gate, spent = Gate(), Counter()
    for tick in range(1000):
        for station in (2, 9, 9, 9):
            offer(gate, station, tick / 10)
        for station, *_ in iter(gate.take, None):
            seconds = {2: 0.013, 9: 0.1}[station]
            gate.charge(station, seconds)
            spent[station] += seconds
    assert spent == pytest.approx({2: 13, 9: 25}, rel=0.05)


def test_the_largest_message_passes_ten_times_a_second_and_no_larger_one():
    gate, largest = Gate(), wire_size(MAX_BOXES)
    assert all(offer(gate, 2, tick / 10, largest) for tick in range(100))
    assert sum(offer(gate, 3, tick / 100, largest) for tick in range(1000)) < 105
    assert not offer(gate, 4, 0, largest + 1)
    assert gate.review(1)[0][4].rejected == {"too large": 1}


def test_ever_new_stations_take_no_memory_and_a_newcomer_still_gets_in():
    gate, passed, sizes = Gate(), Counter(), []
    tracemalloc.start()
    for tick in range(60_000):
        now = tick / 1000
        offer(gate, 1000 + tick, now, 1)
        if tick % 100 == 50 and now > 50:
            offer(gate, 2, now)
        if tick % 1000 == 999:
            passed.update(drain(gate))
            assert len(gate.review(now)[0]) < MAX_PEERS
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert passed[2] == 99
    assert max(sizes) < 5e6
    assert sizes[-1] < 1.2 * max(sizes[:40])


def test_stations_keep_their_places_until_they_fall_silent():
    gate = Gate()
    for station in range(2 * MAX_STATIONS):
        offer(gate, station, 0)
        offer(gate, station, 0)
    assert offer(gate, 0, 1)
    assert list(gate.review(1)[0]) == list(range(MAX_STATIONS))
    assert list(gate.review(SILENCE + 0.5)[0]) == [0]
    assert offer(gate, 1000, SILENCE + 0.5)


@pytest.mark.parametrize(
    "end", ["7", "07/map", "-7/map", "4294967296/map", "*/map", "7/json", "7/map/x", "\u0667/map"]
)
def test_other_topics_are_counted(end):
    gate = Gate()
    assert not gate.offer(f"hero/v1/shared/{end}", b"", 0)
    assert gate.review(0) == ({}, {"unknown topic": 1})


@pytest.mark.parametrize(
    ("kept", "loss"), [(range(10), 0.0), ((0, 1, 2, 4, 5, 7, 9), 0.3), ((0, 1, 2, 9), 0.6)]
)
def test_rate_and_loss(kept, loss):
    gate, monitor = Gate(), Monitor(0.0)
    for second in range(10):
        for tenth in reversed(kept):
            offer(gate, 2, second)
            monitor.heard(2, 1.8e9 + second + tenth / 10 + 0.003 * (tenth % 2))
        drain(gate)
        (peer,) = monitor.report(gate.review(second + 1)[0], None, second + 1)["peers"]
    assert peer["rate"] == pytest.approx(len(kept))
    assert peer["loss"] == pytest.approx(loss, abs=0.01)


def test_the_pause_of_a_looping_player_is_no_loss():
    gate, monitor = Gate(), Monitor(0.0)
    offer(gate, 2, 0)
    for tenth in (*range(25), *range(50, 75)):
        monitor.heard(2, tenth / 10)
    assert monitor.report(gate.review(1)[0], None, 1)["peers"][0]["loss"] == 0
