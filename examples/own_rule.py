"""A fusion rule of your own, in plain NumPy, benchmarked beside the built-in methods.

python examples/own_rule.py RECORDING

From the command line, the same is:
PYTHONPATH=examples hero benchmark RECORDING --method hero --semantics own_rule:noisy_or
"""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from hero_v2x import FusionSettings
from hero_v2x.evaluation.benchmark import Benchmark
from hero_v2x.evaluation.disturbance import CONDITIONS
from hero_v2x.evaluation.variants import line_up
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording
from hero_v2x.report.benchmark import benchmark_report
from hero_v2x.report.folder import write_report
from hero_v2x.report.provenance import title_of


def noisy_or(sightings, offsets, objects):
    """An object is there unless every agent that saw it is wrong.

    The paper's Beta-sum averages, so a weak second sighting lowers a strong first one. Here it can only help.
    Object c was seen in `sightings[offsets[c]:offsets[c + 1]]`, and `f_sem` falls as a sighting ages.
    """
    p = sightings["alpha_pos"] / sightings["strength"] * sightings["f_sem"]
    objects["score"] = 1 - np.multiply.reduceat(1 - p, offsets[:-1])


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, help="a recording with truth, such as hero-demo/recording")
    recording = parser.parse_args().recording
    mine = Pipeline(FusionSettings(method="hero", semantics="__main__:noisy_or"))
    pipelines = line_up(Pipeline()) | {"noisy-or": mine}
    conditions = {name: CONDITIONS[name] for name in ("clean", "drift+delay")}
    outcome = Benchmark(pipelines, conditions, seeds=range(2)).run(read_recording(recording))
    for row in outcome.rows:
        print("{method:10} {condition:12} AP50 {ap50:.3f}  AP70 {ap70:.3f}".format(**row))
    print(write_report(benchmark_report(outcome, title_of(recording)), "hero-benchmark"))
