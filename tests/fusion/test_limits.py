"""What one receiver will take, whatever the method."""

import numpy as np
import pytest
from scenes import cars, message, step

from hero_v2x import Fuser, FusionSettings, Sender, decode
from hero_v2x.fusion.inbox import MAX_PEERS
from hero_v2x.messages.message import MAX_BOXES

pytestmark = pytest.mark.parametrize("method", ["nms", "hero", "hero-plus"])


def listener(method):
    refusals = []
    return Fuser(FusionSettings(method=method), on_reject=lambda *refusal: refusals.append(refusal)), refusals


def test_a_crowd_of_newcomers_cannot_push_out_a_known_peer(method):
    fuser, refusals = listener(method)
    step(fuser, message(0, cars()), message(900, cars((20, 0))))
    crowd = [message(station, cars(), 0.1) for station in range(1, MAX_PEERS + 2)]
    objects = step(fuser, message(0, cars(), 0.1), *crowd, message(900, cars((20, 0)), 0.1))
    assert objects.sources.tolist() == [900]
    assert refusals == [(MAX_PEERS, "too many peers"), (MAX_PEERS + 1, "too many peers")]

    fuser.fuse(message(0, cars(), 1.7))
    assert step(fuser, message(0, cars(), 1.8), message(901, cars((20, 0)), 1.8)).sources.tolist() == [901]


def test_a_flood_is_thinned_to_the_highest_rate_and_a_fast_sender_is_not(method):
    fuser, refusals = listener(method)
    flood = [message(1, cars((20, 0)), 1.8e9 + i / 1000) for i in range(51)]
    fast = [message(2, cars((40, 0)), 1.8e9 + i / 100) for i in range(6)]
    objects = step(fuser, message(0, cars(), 1.8e9 + 0.05), *flood, *fast)
    assert refusals == [(1, "too frequent")] * 45
    assert objects.ages == pytest.approx([0, 0], abs=1e-6)


def test_too_many_boxes_are_refused_and_a_sender_never_sends_so_many(method):
    fuser, refusals = listener(method)
    many = message(1, cars(*(10 * np.array(divmod(i, 50)) for i in range(MAX_BOXES + 1))))
    assert not fuser.receive(many)
    assert refusals == [(1, "too many boxes")]
    assert fuser.rejected == {"too many boxes": 1}

    sender = Sender(1)
    assert fuser.receive(decode(sender.encode(many)))
    assert sender.over_budget == 1


@pytest.mark.parametrize(("reach", "length", "taken"), [(1, 0.01, False), (50, 199, False), (16, 0.6, True)])
def test_a_heap_of_boxes_is_refused_but_a_crowd_of_people_is_not(method, reach, length, taken):
    boxes = cars(*np.random.default_rng(0).uniform(-reach, reach, (2000, 2)))
    boxes[:, 3:5] = length, min(length, 0.6)
    fuser, refusals = listener(method)
    assert fuser.receive(message(1, boxes)) == taken
    assert refusals == [(1, "too dense")] * (not taken)


def test_the_largest_messages_are_taken_at_10_hz_but_no_faster(method):
    fuser, refusals = listener(method)
    boxes = cars(*(10 * np.array(divmod(i, 50)) for i in range(MAX_BOXES)))
    step(fuser, message(0, cars(), 0.1), *(message(1, boxes, time) for time in (0, 0.05, 0.1)))
    assert refusals == [(1, "too frequent")]
