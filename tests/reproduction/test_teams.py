import numpy as np
import pytest

from hero_v2x.errors import InputError
from hero_v2x.reproduction.teams import agents_by_sequence, in_order, with_roadside


def senders(team):
    rows = team.frames
    return {
        (team.sequences[s], team.agents[a], team.detectors[d], int(count))
        for s, a, d, count in zip(
            rows["sequence"], rows["agent"], rows["detector"], np.diff(team.offsets), strict=True
        )
    }


def test_agents_join_by_id_as_text_and_roadside_units_last(street):
    recordings = [street(kind, scenes="a") for kind in ("lp", "ce", "ls", "cr")]
    everyone = [("a", "ego", "lp", 4), ("a", "10", "ce", 2), ("a", "9", "ls", 3), ("a", "-1", "cr", 2)]
    for size in (2, 3, 4):
        team = in_order(recordings[:size])
        assert senders(team) == set(everyone[:size])
        assert agents_by_sequence(team).tolist() == [size]
        assert np.array_equal(team.truth, recordings[0].truth)


def test_an_agent_without_its_sensor_is_silent_and_keeps_its_place(street):
    lp, ce, ls = (street(kind, scenes="a") for kind in ("lp", "ce", "ls"))
    blind = ce.keep_frames(ce.frames["agent"] != ce.agents.index("10"))
    assert senders(in_order([lp, blind, ls])) == {("a", "ego", "lp", 4), ("a", "9", "ls", 3)}


def test_a_roadside_pair_has_only_the_scenes_with_a_unit(street):
    pair = with_roadside(*(street(kind, no_unit_in="a") for kind in ("lp", "ce")))
    assert senders(pair) == {("b", "ego", "lp", 4), ("b", "-1", "ce", 2)}
    assert pair.sequences == ["b"]
    assert pair.truth["sequence"].tolist() == [0] * 44


@pytest.mark.parametrize("other", [{"shift": 1.0}, {"scenes": ("a", "c")}])
def test_recordings_of_other_scenes_are_refused(street, other):
    with pytest.raises(InputError, match="not recordings of the same scenes"):
        in_order([street("lp"), street("ce", **other)])
