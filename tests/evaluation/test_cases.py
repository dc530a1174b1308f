import sys
from dataclasses import replace

import numpy as np
import pytest
from distributed import LocalCluster

from hero_v2x import FusionSettings, InputError, SenderSettings
from hero_v2x.evaluation import workers as workers_module
from hero_v2x.evaluation.cases import Case, run_cases
from hero_v2x.evaluation.disturbance import CONDITIONS, Disturbance
from hero_v2x.evaluation.runs import Stage, run
from hero_v2x.evaluation.scoring import Scorer, ScoreSettings
from hero_v2x.evaluation.sweep import Sweep
from hero_v2x.evaluation.variants import line_up
from hero_v2x.evaluation.workers import Workers
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.synthetic import synthetic_recording
from hero_v2x.report.text import to_json

RECORDING = synthetic_recording(15)
ALONE = Workers(workers=1)
RULES = """
SIGN = 1

def nearest_first(sightings, offsets, objects):
    objects["score"] = 0.5 + SIGN * 0.4 / (1 + abs(objects["x"]))

def broken(sightings, offsets, objects):
    objects["score"] = float("nan")
"""


def case(method, disturbance=CONDITIONS["clean"], **changes):
    return Case(Pipeline(FusionSettings(method=method, **changes)), disturbance)


@pytest.fixture
def lone_rules(tmp_path, monkeypatch):
    """A module that no other process can import, since its file is gone."""
    (tmp_path / "lone_rules.py").write_text(RULES)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    module = __import__("lone_rules")
    (tmp_path / "lone_rules.py").unlink()
    yield module
    del sys.modules["lone_rules"]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "death_timeout": 300}
    # The scheduler serves its health checks even with no dashboard, on every interface unless told otherwise.
    private = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, scheduler_kwargs=private, **options) as local:
        yield Workers(cluster=local.scheduler_address)


def test_cores_and_a_cluster_give_identical_results_with_a_rule_that_only_this_process_has(
    lone_rules, cluster
):
    values = {"method": ["nms", "hero", "hero-plus"], "semantics": [None, "lone_rules:nearest_first"]}
    sweep = Sweep(values | {"condition": ["severe"]}, range(2))
    found = []
    for lone_rules.SIGN in (1, -1):
        here, *others = (
            to_json(sweep.run(RECORDING, workers)) for workers in (ALONE, Workers(workers=2), cluster)
        )
        assert others == [here, here]
        found.append(here)
    assert found[0] != found[1]


def test_a_workers_error_arrives_as_it_was_raised(lone_rules, cluster):
    with pytest.raises(InputError, match=r"lone_rules:broken' gave a box or a score that is not finite"):
        run_cases(RECORDING, {"": case("hero", semantics="lone_rules:broken")}, workers=cluster)
    with pytest.raises(InputError, match="cannot import the rule 'absent:rule'"):
        run_cases(RECORDING, {"": case("hero", semantics="absent:rule")}, workers=cluster)


def test_a_cluster_with_another_version_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(workers_module, "__version__", "99.0")
    with pytest.raises(InputError, match=r"needs hero-v2x 99\.0, and has \d"):
        run_cases(RECORDING, {"": case("nms")}, workers=cluster)


def test_work_is_shared_only_where_running_it_again_would_give_the_same():
    troubles = [CONDITIONS["clean"], Disturbance(sigma=3, delay=0.3, loss=0.5), Disturbance(noise="white")]
    variants = [("ego", {}), ("ego", {"tracking": True}), ("nms", {}), ("hero", {})]
    cases = [case(method, trouble, **changes) for method, changes in variants for trouble in troubles]
    cases += [replace(c, pipeline=replace(c.pipeline, sender=SenderSettings(top_k=1))) for c in cases[::3]]
    totals = set()
    results = run_cases(RECORDING, dict(enumerate(cases)), [3, 4], ALONE, lambda _, total: totals.add(total))
    # The plain ego once; the others clean and with two seeds; and hero with a budget.
    assert totals == {1 + 3 * 3 + 1}
    for asked, result in zip(cases, results.values(), strict=True):
        stage = Stage(asked.pipeline.prepare(RECORDING), Scorer(RECORDING))
        assert [each["seed"] for each in result.figures["runs"]] == [3, 4][: 1 + asked.disturbance.is_random]
        for each in result.figures["runs"]:
            plain = run(asked, each["seed"], stage).figures
            for key in ("ap50", "ap70", "coverage", "calibration_error", "boxes_per_frame", "bytes"):
                assert each[key] == plain[key]


@pytest.mark.parametrize("order", ["global", "frame"])
def test_the_curves_are_those_of_the_figures(order):
    asked = replace(case("hero", CONDITIONS["drift"]), scoring=ScoreSettings(order=order))
    figures, curves = run_cases(RECORDING, {"": asked}, [0])[""]
    for key in ("ap30", "ap50", "ap70"):
        assert np.mean(curves[key]) == pytest.approx(figures[key], abs=1 / 400)
    gaps = np.subtract(curves["confidence"], curves["accuracy"])
    assert np.abs(gaps).mean() == pytest.approx(figures["calibration_error"], abs=0.01)


def test_tallies_are_summed_and_the_jackknife_leaves_out_whole_sequences():
    frames, truth = RECORDING.frames.copy(), RECORDING.truth.copy()
    frames["sequence"], truth["sequence"] = frames["frame"] >= 7, truth["frame"] >= 7
    halves = [replace(RECORDING, frames=frames).keep_frames(frames["sequence"] == i) for i in (0, 1)]
    two = replace(
        RECORDING,
        frames=np.concatenate([half.frames for half in halves]),
        detections=np.concatenate([half.detections for half in halves]),
        offsets=np.append(halves[0].offsets, halves[0].offsets[-1] + halves[1].offsets[1:]),
        truth=truth,
        sequences=["a", "b"],
    )
    asked = replace(case("nms"), tally=lambda objects: {"boxes": len(objects)}, jackknife=True)
    figures = run_cases(two, {"": asked})[""].figures
    assert figures["boxes"] == pytest.approx(15 * figures["boxes_per_frame"])
    rests = [run_cases(two.keep_frames(two.frames["sequence"] != i), {"": asked})[""] for i in (0, 1)]
    assert figures["ap70_leaving_out"] == pytest.approx([rest.figures["ap70"] for rest in rests])


def test_heights_can_spare_the_truth():
    counts = [
        run_cases(RECORDING, {"": replace(case("ego"), scoring=scoring)})[""].figures["truth"]
        for scoring in (ScoreSettings(heights=(5, 6), truth_heights=crop) for crop in (True, False))
    ]
    assert counts == [0, len(RECORDING.truth)]


@pytest.mark.parametrize(
    ("options", "methods", "names"),
    [
        ({"max_age": 0.5}, None, ["ego", "nms", "hero", "hero-plus"]),
        ({"method": "hero", "geometry": "max-evidence"}, None, ["ego", "nms", "hero"]),
        ({"tracking": False}, None, ["ego", "nms", "hero", "hero-plus", "hero-plus, tracking=false"]),
        ({"gate": {"distance": 4}}, ["nms", "hero"], ["nms", "hero", "hero, gate.distance=4"]),
        ({"method": "nms", "tracking": True}, ["hero"], ["hero", "nms, tracking=true"]),
    ],
)
def test_a_changed_method_never_goes_under_a_built_in_name(options, methods, names):
    pipelines = line_up(Pipeline(FusionSettings(**options)), methods)
    assert [*pipelines] == names
    for name in {"nms", "hero"} & {*names}:
        assert pipelines[name].fusion == FusionSettings(method=name, max_age=options.get("max_age", 1))


def test_a_named_method_runs_beside_the_listed_ones():
    assert [*line_up(Pipeline(FusionSettings(method="hero")), ["nms"])] == ["nms", "hero"]
