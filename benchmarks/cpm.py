"""The tables in docs/cpm.md: the AP lost when collaborators speak CPM, and the codec's size and time.

python benchmarks/cpm.py accuracy ASN1_FOLDER TEST_RECORDING CALIBRATION.json [--seeds 5]
python benchmarks/cpm.py speed ASN1_FOLDER
"""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from cyclopts import App

from hero_v2x import Calibration, FusionSettings, Pose, Sender
from hero_v2x.bridges.cpm.asn1 import Asn1
from hero_v2x.bridges.cpm.decoder import CpmDecoder
from hero_v2x.bridges.cpm.encoder import CpmEncoder
from hero_v2x.bridges.geodesy import Fix, World
from hero_v2x.evaluation.disturbance import CONDITIONS, disturb
from hero_v2x.evaluation.scoring import Scorer
from hero_v2x.messages import wire
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline, Traffic, message_at
from hero_v2x.recordings.storage import read_recording

app = App()
WORLD, START = World(Fix(48.0, 11.0, 500.0)), 1_800_000_000


def through_cpm(prepared: Recording, asn1: Asn1) -> tuple[Recording, float]:
    """The recording with collaborators' messages as they come out of a CPM, and the mean bytes of those."""
    frames, parts, sizes = prepared.frames.copy(), [], []
    encoder, ego = CpmEncoder(asn1, WORLD), prepared.agents.index("ego")
    for row, frame in enumerate(frames):
        message = message_at(prepared, row)
        if frame["agent"] != ego:
            sizes.append(len(data := encoder.encode(replace(message, time=message.time + START))))
            (message,) = CpmDecoder(asn1, WORLD).decode(data, frame["arrival"] + START)
            header = (*message.pose, message.time - START, message.xy_std, message.yaw_std)
            for name, value in zip((*Pose._fields, "time", "xy_std", "yaw_std"), header, strict=True):
                frame[name] = value
        parts.append(message.proposals)
    offsets = np.cumsum([0, *map(len, parts)])
    return replace(prepared, frames=frames, detections=np.concatenate(parts), offsets=offsets), np.mean(sizes)


@app.command
def accuracy(asn1: Path, recording: Path, calibration: Path, *, seeds: int = 5) -> None:
    """AP50 / AP70 in global order, as means over the seeds. Both formats carry the same disturbed messages."""
    source, fitted, types = read_recording(recording), Calibration.load(calibration), Asn1(asn1)
    methods = {
        name: Pipeline(FusionSettings(method=name), calibration=fitted) for name in ("hero", "hero-plus")
    }
    scorer, prepared = Scorer(source, "ego"), methods["hero"].prepare(source)

    def score(pipeline: Pipeline, messages: Recording) -> list[float]:
        traffic = Traffic()
        summary = scorer.summary(FusedTable.collect(pipeline.replay(messages, traffic)).detections())
        return [summary["ap50"], summary["ap70"], traffic.bytes_per_message]

    print("| Recording | Method | Condition | Our format | CPM | Change | Bytes, ours / CPM |")
    print("|---" * 7 + "|")
    for condition in ("clean", "drift+delay"):
        runs = {name: [] for name in methods}
        for seed in range(seeds if CONDITIONS[condition].is_random else 1):
            disturbed = disturb(prepared, CONDITIONS[condition], seed)
            relayed, size = through_cpm(disturbed, types)
            for name, pipeline in methods.items():
                after = score(replace(pipeline, wire=False), relayed)[:2]
                runs[name].append([score(pipeline, disturbed), [*after, size]])
        for name, results in runs.items():
            ours, cpm = np.mean(results, axis=0)
            print(
                f"| {recording.name} | `{name}` | {condition} | {ours[0]:.3f} / {ours[1]:.3f} |"
                f" {cpm[0]:.3f} / {cpm[1]:.3f} | {cpm[0] - ours[0]:+.4f} / {cpm[1] - ours[1]:+.4f} |"
                f" {ours[2]:.0f} / {cpm[2]:.0f} |",
                flush=True,
            )


def milliseconds(call: Callable[..., object], *arguments: object, repeats: int = 200) -> float:
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return 1e3 * float(np.median(times))


@app.command
def speed(asn1: Path) -> None:
    """Cars without velocities, at random headings, from a `Message` to bytes and back."""
    types, random = Asn1(asn1), np.random.default_rng(0)
    print(f"Loading the modules, once cached: {milliseconds(Asn1, asn1, repeats=5):.0f} ms\n")
    print("| Objects | Bytes, ours / CPM | Encode, ms | Decode, ms |\n" + "|---" * 4 + "|")
    for count in (1, 10, 30, 50, 200):
        boxes = np.tile([0.0, 0.0, -1.0, 4.5, 1.9, 1.6, 0.0], (count, 1))
        boxes[:, 1], boxes[:, 0] = np.multiply(np.divmod(np.arange(count), 16), 8.0) - 60
        boxes[:, 6] = random.uniform(-np.pi, np.pi, count)
        message = Sender(1).message(
            START, Pose(30, 40, yaw=1), boxes, random.uniform(0.3, 0.9, count), label=1
        )
        encoder = CpmEncoder(types, WORLD)
        data = encoder.encode(message)
        decoding = milliseconds(lambda data: CpmDecoder(types, WORLD).decode(data, START), data)
        print(
            f"| {count} | {len(wire.encode(message))} / {len(data)} |"
            f" {milliseconds(encoder.encode, message):.2f} | {decoding:.2f} |"
        )


if __name__ == "__main__":
    app()
