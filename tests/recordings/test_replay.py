from dataclasses import replace

import numpy as np
import pytest
from scenes import METHODS

from hero_v2x import Calibration, FusionSettings, InputError, SenderSettings
from hero_v2x.evaluation.disturbance import CONDITIONS, Disturbance, disturb
from hero_v2x.messages.detector_model import BUILT_IN
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.recordings.replay import Pipeline, Traffic
from hero_v2x.recordings.synthetic import synthetic_recording

RECORDING = synthetic_recording(30)


def outputs(recording, traffic=None, method="hero-plus", **options):
    pipeline = Pipeline(FusionSettings(method=method), **options)
    return list(pipeline.replay(pipeline.prepare(recording), traffic))


@pytest.mark.parametrize("method", METHODS)
def test_a_frame_does_not_depend_on_later_messages_or_on_the_truth(method):
    whole = disturb(RECORDING, CONDITIONS["severe"])
    past = replace(whole.keep_frames(whole.frames["arrival"] < 1.95), truth=None)
    for name in ("true_x", "true_y", "true_yaw"):
        past.frames[name] = np.nan
    a, b = (FusedTable.collect(outputs(recording, method=method)[:20]) for recording in (whole, past))
    assert len(a.records) > 300
    assert a.records.tobytes() == b.records.tobytes()


def test_a_message_counts_from_the_frame_at_which_it_has_arrived():
    objects = outputs(disturb(RECORDING, Disturbance(delay=0.3)), method="hero")
    assert [len(o.stations) for o in objects[:5]] == [1, 1, 1, 3, 3]
    assert all(o.ages.max() == pytest.approx(0.3) for o in objects[3:])


def test_only_collaborators_of_our_methods_pass_through_the_wire_and_its_budget():
    traffic = Traffic()
    last = outputs(RECORDING, traffic, "hero", sender=SenderSettings(top_k=3))[-1]
    own, *others = np.bincount(last.clusters.sightings["agent"])
    assert own > 10
    assert others == [3, 3]
    assert (traffic.messages, traffic.bytes_per_message) == (60, 71 + 3 * 24)
    assert traffic.left_out["over budget"] > 600
    outputs(RECORDING, traffic := Traffic(), "nms")
    assert traffic.bytes == 0


def test_an_agent_on_another_clock_is_reported():
    frames, traffic = RECORDING.frames.copy(), Traffic()
    for name in ("time", "arrival"):
        frames[name] += 18 * (frames["agent"] == 0)
    outputs(replace(RECORDING, frames=frames), traffic, "hero")
    assert traffic.unheard == {"car-1": 1}


def test_any_agent_can_be_the_ego():
    assert outputs(RECORDING, ego="car-2")[0].stations.tolist() == [1, 0, 2]
    with pytest.raises(InputError, match=r"no agent named 'bus'.*'car-1', 'car-2', 'ego'"):
        outputs(RECORDING, ego="bus")


def test_a_calibration_for_other_detectors_is_refused_unless_none_is_needed():
    other = Calibration(detectors={"second": BUILT_IN})
    with pytest.raises(InputError, match=r"no detector 'car-1'.*it is for 'second'"):
        outputs(RECORDING, calibration=other)
    assert len(outputs(Pipeline().prepare(RECORDING), calibration=other)) == 30
