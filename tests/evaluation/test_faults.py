import numpy as np
import pytest

from hero_v2x.evaluation.disturbance import Disturbance, disturb
from hero_v2x.recordings.replay import message_at
from hero_v2x.recordings.schema import recording_from_columns

BOX = {"y": 0, "z": 0, "length": 4, "width": 2, "height": 1.5, "yaw": 0, "score": 0.5}
RECORDING = recording_from_columns(
    None,
    {"frame": [0, 1] * 3, "agent": ["a", "a", "b", "b", "ego", "ego"], "x": range(6)}
    | {name: [value] * 6 for name, value in BOX.items()},
)


def sent(fault, seed=0):
    recording = disturb(RECORDING, Disturbance(fault=fault), seed)
    return [message_at(recording, row).proposals for row in range(len(recording.frames))]


@pytest.mark.parametrize("fault", ["silent", "random", "phantoms", "shifted", "boastful"])
def test_only_the_first_collaborator_is_faulty(fault):
    rest = np.concatenate(sent(fault)[-4:])
    assert rest[["x", "score"]].tolist() == [(2, 0.5), (3, 0.5), (4, 0.5), (5, 0.5)]
    assert RECORDING.detections["x"].tolist() == [0, 1, 2, 3, 4, 5]


def test_what_each_fault_sends():
    assert len(sent("silent")) == 4
    assert [boxes["x"].item() for boxes in sent("shifted")[:2]] == [10, 11]
    assert sent("boastful")[1][["x", "alpha_pos"]].item() == (1, 1e6)
    for fault, lasts in (("random", False), ("phantoms", True)):
        first, second = sent(fault)[:2]
        assert len(first) == 20
        assert np.array_equal(first["x"], second["x"]) == lasts
        assert not np.array_equal(first["x"], sent(fault, seed=1)[0]["x"])
