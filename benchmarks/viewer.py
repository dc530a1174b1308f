"""The replay's size, and how long it takes to write, to open and to draw. It needs Playwright, and chromium on PATH.

    python benchmarks/viewer.py v2v4real-test opv2v-mixed-test

After the given recordings come 2,000 frames of 5 agents with 50 boxes each.
"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import cyclopts
import numpy as np
from playwright.sync_api import Browser, sync_playwright
from workload import traffic

from hero_v2x.arrays import BOX_FIELDS
from hero_v2x.evaluation.disturbance import CONDITIONS, disturb
from hero_v2x.fusion.settings import FusionSettings
from hero_v2x.geometry.poses import Pose, transform_boxes
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.schema import recording_from_columns
from hero_v2x.recordings.storage import read_recording
from hero_v2x.report.viewer.page import write_replay

# Reading a pixel back makes the browser finish the drawing that it would otherwise put off.
_DRAW = """async () => {
  const [{ seek }, { flush }, { frameCount }] = await Promise.all(
    ["playback", "state", "replay"].map((name) => import(`viewer/${name}.js`)));
  const times = [];
  for (let k = 0; k < 200; k++) {
    await new Promise(requestAnimationFrame);
    const start = performance.now();
    seek(Math.floor((k * frameCount) / 200));
    flush();
    for (const canvas of document.querySelectorAll("figure > canvas")) canvas.getContext("2d").getImageData(0, 0, 1, 1);
    document.body.getBoundingClientRect();
    times.push(performance.now() - start);
  }
  return times;
}"""


def main(*recordings: Path) -> None:
    """Each is disturbed by drift+delay, and shown with nms and hero-plus in a window of 1440x900."""
    print("recording | frames | MB | writing, s | opening, s | a frame, ms: median | 95th percentile")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for path in recordings:
            print(path.name, _measure(read_recording(path), Path(folder) / "replay.html", browser), sep=" | ")
        print("5 agents x 50 boxes", _measure(_crowd(), Path(folder) / "replay.html", browser), sep=" | ")


def _measure(recording: Recording, path: Path, browser: Browser) -> str:
    pipelines = {method: Pipeline(FusionSettings(method=method)) for method in ("nms", "hero-plus")}
    recording = disturb(recording, CONDITIONS["drift+delay"])
    # Compiling, and loading what was compiled, are not timed.
    write_replay(
        path, recording.keep_frames(recording.frames["time"] < recording.frames["time"][9]), pipelines
    )
    start = time.perf_counter()
    write_replay(path, recording, pipelines)
    writing = time.perf_counter() - start
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        page.goto(path.as_uri(), timeout=0)
        page.wait_for_selector("figure > canvas", timeout=0)
        opening = page.evaluate("performance.now()") / 1000
        times = page.evaluate(_DRAW)
    return (
        f"{len(recording.ego_rows('ego'))} | {path.stat().st_size / 1e6:.1f} | {writing:.1f} | {opening:.1f}"
        f" | {statistics.median(times):.1f} | {np.quantile(times, 0.95):.1f}"
    )


def _crowd(agents: int = 5, boxes: int = 50, frames: int = 2000) -> Recording:
    messages, detections, truth = [], [], []
    for frame, (sent, seen) in enumerate(traffic(agents, boxes, frames)):
        for agent, message in enumerate(sent):
            messages.append((frame, agent, message.time, *message.pose, message.xy_std, message.yaw_std))
            columns = [message.proposals[name] for name in (*BOX_FIELDS, "score")]
            detections.append(
                np.column_stack((np.full((len(message.proposals), 2), (frame, agent)), *columns))
            )
        truth.append(
            np.column_stack((np.full(len(seen), frame), transform_boxes(sent[0].pose.matrix(), seen)))
        )
    names = np.array(["ego", *(f"car-{k}" for k in range(1, agents))])

    def table(rows: list, *columns: str) -> dict[str, object]:
        values = dict(zip(columns, np.vstack(rows).T, strict=True))
        text = {"agent": names[values["agent"].astype(int)]} if "agent" in values else {}
        return {"sequence": ["crowd"] * len(values["frame"]), **values, **text}

    return recording_from_columns(
        table(messages, "frame", "agent", "time", *Pose._fields, "xy_std", "yaw_std"),
        table(detections, "frame", "agent", *BOX_FIELDS, "score"),
        table(truth, "frame", *BOX_FIELDS),
    )


if __name__ == "__main__":
    cyclopts.run(main)
