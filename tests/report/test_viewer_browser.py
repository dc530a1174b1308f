"""The replay as a user works it, in Chromium."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest

from hero_v2x.evaluation.disturbance import CONDITIONS, disturb
from hero_v2x.evaluation.scoring import Scorer, ScoreSettings
from hero_v2x.fusion.settings import FusionSettings
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.schema import recording_from_columns
from hero_v2x.recordings.synthetic import synthetic_recording
from hero_v2x.report.viewer.page import write_replay

PIPELINES = {method: Pipeline(FusionSettings(method=method)) for method in ("nms", "hero")}
SHARED, FAR, UNSEEN, PHANTOM = (10, 0), (20, -8), (-12, 6), (0, 14)
"""Cars in the ego's frame: seen by both, by the unit alone, by nobody, and by the ego though it is not there."""
CAMERA = "#x=0&y=0&span=60"


def crossing(unit="rsu", sequences=("a", "b"), label="car"):
    """Four frames a sequence. The unit faces the ego's left from (15, -15), and reports itself 0.5 m too far ahead."""
    frames, boxes, truth = [], [], []
    for key in ((sequence, frame) for sequence in sequences for frame in range(4)):
        time = key[1] / 10
        frames += [(*key, "ego", time, 0, 0, 0, 0), (*key, unit, time, 15.5, -15, math.pi / 2, 15)]
        boxes += [(*key, "ego", *SHARED, 0, 0.9, 6, 2), (*key, "ego", *PHANTOM, 0, 0.4, 5, 4)]
        boxes += [(*key, unit, y + 15, 15 - x, -math.pi / 2, 0.8, 30, 3) for x, y in (SHARED, FAR)]
        truth += [(*key, *place, 0) for place in (SHARED, FAR, UNSEEN)]

    def table(rows, *names, **constants):
        columns = dict(zip(("sequence", "frame", *names), map(list, zip(*rows, strict=True)), strict=True))
        return columns | {name: [value] * len(rows) for name, value in constants.items()}

    car = {"z": 0, "length": 4, "width": 2, "height": 1.5, "label": label}
    return recording_from_columns(
        table(frames, "agent", "time", "x", "y", "yaw", "true_x"),
        table(boxes, "agent", "x", "y", "yaw", "score", "alpha_pos", "alpha_neg", **car),
        table(truth, "x", "y", "yaw", **car),
    )


class Viewer:
    def __init__(self, page, path):
        self.page, self.path = page, path

    def open(self, recording, pipelines=PIPELINES, address=CAMERA, **options):
        write_replay(self.path, recording, pipelines, **options)
        self.page.goto(self.path.as_uri() + address)
        self.page.wait_for_selector("figure > canvas")

    def state(self, key):
        """Once all that is due has been drawn."""
        script = (
            "async (key) => { const m = await import('viewer/state.js'); m.flush(); return m.state[key]; }"
        )
        return self.page.evaluate(script, key)

    def texts(self, selector):
        self.state("frame")
        return [" ".join(text.split()) for text in self.page.locator(selector).all_inner_texts()]

    def pixel(self, panel, x, y):
        """Where a point of the ego's frame is in the window: forward is up, and left is left."""
        camera, box = self.state("camera"), self.page.locator("figure > canvas").nth(panel).bounding_box()
        scale = min(box["width"], box["height"]) / camera["span"]
        return (
            box["x"] + box["width"] / 2 - (y - camera["y"]) * scale,
            box["y"] + box["height"] / 2 - (x - camera["x"]) * scale,
        )

    def click(self, panel, place):
        self.page.mouse.click(*self.pixel(panel, *place))

    def colours(self, panel, place):
        """The style sheet's names for the colours that are drawn within 20 pixels of a place."""
        script = """([panel, [u, v]]) => {
          const canvas = document.querySelectorAll("figure > canvas")[panel], box = canvas.getBoundingClientRect();
          const { data } = canvas.getContext("2d").getImageData(u - box.x - 20, v - box.y - 20, 40, 40);
          return ["fused", "truth", "miss", "false", "agent-0", "agent-1"].filter((name) => {
            const rgb = getComputedStyle(canvas).getPropertyValue(`--${name}`).match(/\\w\\w/g);
            const isNear = (i) => rgb.every((hex, k) => Math.abs(data[i + k] - parseInt(hex, 16)) < 8);
            return data.some((_, i) => i % 4 === 0 && data[i + 3] > 150 && isNear(i));
          });
        }"""
        return set(self.page.evaluate(script, [panel, self.pixel(panel, *place)]))

    def picture(self):
        self.state("frame")
        return self.page.locator("figure > canvas").last.evaluate("(canvas) => canvas.toDataURL()")


@pytest.fixture
def viewer(page, tmp_path):
    return Viewer(page, tmp_path / "replay.html")


def test_layers_show_what_is_at_each_place(viewer):
    viewer.open(crossing())
    assert viewer.texts(".tally") == ["2 found 1 missed 1 false"] * 2
    assert viewer.colours(0, SHARED) == {"fused", "truth", "agent-0", "agent-1"}
    assert viewer.colours(0, FAR) == {"fused", "truth", "agent-1"}
    assert viewer.colours(0, UNSEEN) == {"miss"}
    assert viewer.colours(0, PHANTOM) == {"false", "agent-0"}

    viewer.page.get_by_role("checkbox", name="rsu").uncheck()
    viewer.page.get_by_role("button", name="Errors").click()
    assert [viewer.colours(1, place) for place in (FAR, UNSEEN, PHANTOM)] == [
        *({"fused", "truth"}, {"truth"}, {"fused", "agent-0"})
    ]
    pictures = {viewer.picture()}
    for key in "34126":
        viewer.page.keyboard.press(key)
        pictures.add(viewer.picture())
    assert len(pictures) == 6
    assert viewer.colours(1, SHARED) == set()

    viewer.page.get_by_label("Least score").fill("0.4")
    assert viewer.texts(".tally")[0] == "2 found 1 missed 1 false"
    viewer.page.get_by_label("Least score").fill("0.41")
    viewer.page.get_by_label("Match at IoU").select_option("0.7")
    assert viewer.texts(".tally")[0] == "2 found 1 missed 0 false"


def test_a_click_tells_who_saw_it_and_whose_geometry_won(viewer):
    viewer.open(crossing())
    viewer.click(0, SHARED)
    # NMS keeps the higher score, and the paper's rule the stronger evidence.
    assert viewer.texts(".geometry") == ["Geometry from ego (max-score)", "Geometry from rsu (max-evidence)"]
    assert [row.split()[:4] for row in viewer.texts("article:last-child .supporter")] == [
        *(["rsu", "0.85", "30", "3.0"], ["ego", "0.90", "6.0", "2.0"])
    ]
    assert [row.split()[0] for row in viewer.texts("article:first-child .unused")] == ["rsu"]
    assert [re.search(r"[\d.]+ m off", text)[0] for text in viewer.texts("article")] == ["0.00 m off"] * 2
    assert viewer.texts("#corrections tr")[1] == "rsu 0.50 0.0° 0.00 1 1.00"

    viewer.page.keyboard.press("ArrowRight")
    assert viewer.texts("article h3") == ["nms found", "hero found"]
    viewer.click(1, UNSEEN)
    assert viewer.texts("article h3") == ["nms missed", "hero missed"]
    viewer.page.touchscreen.tap(*viewer.pixel(1, *PHANTOM))
    assert viewer.texts("article h3") == ["nms false", "hero false"]
    viewer.click(0, (-20, -20))
    assert viewer.texts("article") == []
    viewer.page.keyboard.press("p")
    assert viewer.texts("article h3") == ["nms false", "hero false"]


def test_mouse_touch_and_keys_move_both_panels(viewer):
    viewer.open(crossing())
    page, (u, v) = viewer.page, viewer.pixel(0, *UNSEEN)
    page.mouse.move(u, v)
    page.mouse.down()
    page.mouse.move(u := u + 40, v := v - 90, steps=2)
    page.mouse.up()
    assert viewer.pixel(0, *UNSEEN) == pytest.approx((u, v), abs=1)
    assert viewer.state("spot") is None

    page.mouse.wheel(0, -200)
    page.wait_for_url(re.compile(r"span=36\.4"))
    assert viewer.pixel(0, *UNSEEN) == pytest.approx((u, v), abs=1)
    assert viewer.colours(0, UNSEEN) == viewer.colours(1, UNSEEN) == {"miss"}

    touch = page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 80), ("touchMove", 40), ("touchEnd", None)):
        fingers = [{"x": u + side * apart, "y": v} for side in (-1, 1)] if apart else []
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    page.wait_for_url(re.compile(r"span=72\.8"))
    assert viewer.pixel(0, *UNSEEN) == pytest.approx((u, v), abs=1)

    before = viewer.state("camera")
    for key in "wd+":
        page.keyboard.press(key)
    step = before["span"] / 10
    assert viewer.state("camera") == pytest.approx(
        {"x": before["x"] + step, "y": before["y"] - step, "span": before["span"] / 1.4}
    )


def test_play_scrub_and_return(viewer):
    viewer.open(crossing())
    page = viewer.page
    page.get_by_label("Sequence").select_option("b")
    page.get_by_label("Next frame").click()
    assert viewer.texts("#position") == ["frame 1 · 0.1 s"]
    assert viewer.state("frame") == 5
    track = page.locator("#track").bounding_box()
    page.mouse.click(track["x"] + track["width"] * 2.5 / 8, track["y"] + 10)
    assert (viewer.state("frame"), page.get_by_label("Sequence").input_value()) == (2, "0")

    page.keyboard.press("Space")
    page.wait_for_function("document.getElementById('scrubber').value !== '2'")
    page.keyboard.press("Space")
    frame = viewer.state("frame")
    assert not viewer.state("playing")
    page.wait_for_url(re.compile(f"at={frame}&"))
    page.reload()
    page.wait_for_selector("figure > canvas")
    assert viewer.state("frame") == frame


def test_every_verdict_is_the_scorers(viewer):
    recording = disturb(synthetic_recording(20), CONDITIONS["severe"])
    pipeline, scoring = Pipeline(), ScoreSettings(window=(-40, 40, -8, 8))
    viewer.open(recording, {"hero-plus": pipeline}, scoring=scoring)
    fused = FusedTable.collect(pipeline.replay(pipeline.prepare(recording)))
    script = """async ([threshold, minScore]) => {
      const [{ update }, { verdicts }, { methods, frameNumbers }] = await Promise.all(
        ["state", "verdicts", "replay"].map((name) => import(`viewer/${name}.js`)));
      update({ threshold, minScore });
      return frameNumbers.map((_, f) => verdicts(methods[0], f))
        .map(({ hits, falses, misses }) => [hits.length, falses.length, misses.length]);
    }"""
    for place, threshold, least in ((0, "ap30", 0), (1, "ap50", 0.3), (2, "ap70", 0)):
        detections = fused.detections()
        matches = Scorer(recording, settings=scoring).match(detections.take(detections.scores >= least))
        hit, frames = matches.claims[place] >= 0, matches.detections.frames
        hits, falses, truth = (
            np.bincount(f, minlength=20) for f in (frames[hit], frames[~hit], matches.truth.frames)
        )
        assert min(hits.sum(), falses.sum(), (truth - hits).sum()) > 0
        expected = np.column_stack((hits, falses, truth - hits)).tolist()
        assert viewer.page.evaluate(script, [threshold, least]) == expected
    assert f"AP70 {matches.average_precisions()['ap70']:.3f}" in viewer.texts("figcaption")[0]

    viewer.page.keyboard.press("n")
    (track,) = re.findall(r"track \d+", viewer.texts("article")[0])
    viewer.page.keyboard.press("Shift+ArrowRight")
    assert viewer.state("frame") == 10
    assert re.findall(r"track \d+", viewer.texts("article")[0]) == [track]


def test_names_stay_text(viewer):
    name = "</script><!--<img src=x onerror=alert(1)> {{ 7*7 }} &amp; \"'`${1}` 車"
    viewer.open(crossing(name, [name], name), {name: PIPELINES["hero"]}, title=name, note=name)
    viewer.click(0, FAR)
    places = ("h1", "#note", "figcaption h2", "#sequence option", "#agents li:last-child bdi", ".geometry b")
    for selector in (*places, "#corrections td bdi", "article .aside bdi"):
        assert viewer.texts(selector) == [name], selector
    assert viewer.page.title().startswith(name)


def test_map_coordinates_with_no_truth_and_frames_that_are_empty(viewer):
    recording = crossing()
    boxes = recording.detections.copy()
    boxes["x"], boxes["y"] = boxes["x"] + 500_000.125, boxes["y"] + 5_400_000.125
    offsets = np.minimum(recording.offsets, 2)
    recording = replace(recording, detections=boxes[:2], offsets=offsets, truth=None)
    viewer.open(recording, address="")
    assert viewer.texts(".tally") == ["2 objects"] * 2
    assert not viewer.page.get_by_role("button", name="Errors").is_visible()
    viewer.click(0, (500_010.125, 5_400_000.125))
    assert (viewer.state("spot")["x"], viewer.state("spot")["y"]) == (500_010.125, 5_400_000.125)
    for key in "]0n":
        viewer.page.keyboard.press(key)
    assert viewer.texts(".tally") == ["0 objects"] * 2


def test_the_ego_is_in_view_at_first_though_every_car_is_far_ahead(viewer):
    recording = crossing()
    recording.truth["x"] += 80
    viewer.open(recording, address="")
    (u, v), box = viewer.pixel(0, 0, 0), viewer.page.locator("figure > canvas").first.bounding_box()
    assert 0 < u - box["x"] < box["width"]
    assert 0 < v - box["y"] < box["height"]
