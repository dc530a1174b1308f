"""The published figures, on the public recordings. They skip where that data is absent."""

from dataclasses import replace

import pytest

from hero_v2x import FusionSettings
from hero_v2x.calibration.fit import calibrate
from hero_v2x.evaluation.benchmark import run_benchmark
from hero_v2x.evaluation.disturbance import CONDITIONS, Disturbance
from hero_v2x.evaluation.scoring import ScoreSettings
from hero_v2x.recordings.dmstrack import import_dmstrack
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording

# AP50 and AP70 that hero-plus must keep, in the order of CONDITIONS; then hero's under drift+delay.
FLOORS = {
    "v2v4real": (
        [(0.84, 0.52), (0.79, 0.48), (0.70, 0.43), (0.70, 0.43), (0.68, 0.41), (0.65, 0.40)],
        (0.59, 0.35),
    ),
    "opv2v-mixed": (
        [(0.91, 0.835), (0.895, 0.79), (0.895, 0.80), (0.885, 0.765), (0.85, 0.72), (0.82, 0.68)],
        (0.74, 0.60),
    ),
}
TROUBLES = [
    Disturbance(sigma=5),
    Disturbance(delay=0.9),
    Disturbance(loss=0.9),
    Disturbance(sigma=2, accuracy="unchanged"),
    Disturbance(clock_error=0.3),
]


def ap(recording, pipeline, disturbance=CONDITIONS["clean"], **scoring):
    (row,) = run_benchmark(recording, {"": pipeline}, {"": disturbance}, [0], ScoreSettings(**scoring))
    return row["ap50"], row["ap70"]


def assert_at_least(found, floor, slack=0.0):
    assert found[0] >= floor[0] - slack
    assert found[1] >= floor[1] - slack


@pytest.mark.parametrize(
    ("detector", "method", "together", "by_frame"),
    [
        ("pointpillars", "ego", (0.5748, 0.3799), (0.399, 0.220)),
        ("pointpillars", "nms", (0.7804, 0.4284), (0.550, 0.266)),
        ("cobevt", "ego", (0.8059, 0.4948), (0.662, 0.358)),
    ],
)
def test_the_v2v4real_baselines(data_dir, detector, method, together, by_frame):
    recording, pipeline = (
        import_dmstrack(data_dir / "dmstrack", "test", detector),
        Pipeline(FusionSettings(method=method)),
    )
    assert ap(recording, pipeline) == pytest.approx(together, abs=0.001)
    assert ap(recording, pipeline, order="frame") == pytest.approx(by_frame, abs=0.001)


@pytest.mark.parametrize("name", FLOORS)
def test_accuracy_with_a_calibration(data_dir, name):
    calibration, _ = calibrate(read_recording(data_dir / "recordings" / f"{name}-fit"))
    test = read_recording(data_dir / "recordings" / f"{name}-test")
    plus, paper = (
        Pipeline(FusionSettings(method=method), calibration=calibration) for method in ("hero-plus", "hero")
    )
    assert_at_least(ap(test, paper, CONDITIONS["drift+delay"]), FLOORS[name][1])
    for condition, floor in zip(CONDITIONS.values(), FLOORS[name][0], strict=True):
        assert_at_least(ap(test, plus, condition), floor)
    for pipeline in (plus, paper):
        assert_at_least(ap(test, pipeline), ap(test, replace(pipeline, wire=False)), 0.002)
    alone = ap(test, plus, Disturbance(loss=1))
    for trouble in TROUBLES:
        assert_at_least(ap(test, plus, trouble), alone, 0.005)
    dropped = ap(test, plus, Disturbance(fault="silent"))
    for fault in ("random", "shifted", "boastful"):
        assert_at_least(ap(test, plus, Disturbance(fault=fault)), dropped, 0.02)


@pytest.mark.parametrize("name", FLOORS)
def test_accuracy_with_no_calibration(data_dir, name):
    test = read_recording(data_dir / "recordings" / f"{name}-test")
    assert_at_least(ap(test, Pipeline()), ap(test, Pipeline(FusionSettings(method="nms"))))
    for condition in (CONDITIONS["drift+delay"], CONDITIONS["severe"]):
        assert_at_least(
            ap(test, Pipeline(), condition), ap(test, Pipeline(FusionSettings(method="hero")), condition)
        )
