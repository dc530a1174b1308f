"""Every accuracy table in docs/benchmarks.md, as Markdown, for one pair of recordings.

python benchmarks/accuracy.py TEST_RECORDING CALIBRATION.json [--tables results robustness ...]
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from cyclopts import Parameter, run

from hero_v2x import Calibration, FusionSettings, SenderSettings
from hero_v2x.evaluation.benchmark import run_benchmark
from hero_v2x.evaluation.disturbance import CONDITIONS, Disturbance
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording

Table = Literal["results", "robustness", "uncalibrated", "ablation", "faults", "wire"]
TROUBLES = {
    "no collaborators": Disturbance(loss=1),
    "no error, no accuracy declared": Disturbance(accuracy="absent"),
    "drift 5": Disturbance(sigma=5),
    "drift 5, not declared": Disturbance(sigma=5, accuracy="absent"),
    "white 5": Disturbance(sigma=5, noise="white"),
    "delay 0.9 s": Disturbance(delay=0.9),
    "delay 1 s": Disturbance(delay=1),
    "loss 90%": Disturbance(loss=0.9),
    "drift 5, delay 0.9 s, loss 90%": Disturbance(sigma=5, delay=0.9, loss=0.9),
    "drift 2, declared exact": Disturbance(sigma=2, accuracy="unchanged"),
    "a clock 300 ms ahead": Disturbance(clock_error=0.3),
    "a clock 300 ms behind": Disturbance(clock_error=-0.3),
}
ABLATIONS = {
    "hero-plus": {},
    "no alignment": {"alignment": "none"},
    "the paper's refinement": {"alignment": "translation"},
    "the paper's decay, for tracking": {"tracking": False, "delay_handling": True},
    "no distrust": {"distrust": False},
    "max-evidence geometry": {"geometry": "max-evidence"},
    "Beta-sum confidence": {"semantics": "beta-sum", "delay_handling": True},
}
FAULTS = {
    fault: Disturbance(fault=fault) for fault in ("silent", "random", "shifted", "boastful", "phantoms")
}


def main(
    recording: Path,
    calibration: Path,
    *,
    tables: Annotated[tuple[Table, ...], Parameter(consume_multiple=True)] = get_args(Table),
    seeds: int = 5,
) -> None:
    """Cells are AP50 / AP70 in global order, as means over the seeds."""
    source, fitted = read_recording(recording), Calibration.load(calibration)

    def pipeline(method: str, **changes: Any) -> Pipeline:
        return Pipeline(FusionSettings(method=method, **changes), calibration=fitted)

    def some(*names: str) -> dict[str, Disturbance]:
        return {name: CONDITIONS[name] for name in names}

    methods = {method: pipeline(method) for method in ("ego", "nms", "hero", "hero-plus")}
    ours = {name: methods[name] for name in ("hero", "hero-plus")}
    budgets = {f"hero-plus, {size} B": SenderSettings(max_bytes=size) for size in (512, 256)}
    plans = {
        "results": (methods, CONDITIONS),
        "robustness": ({"hero-plus": methods["hero-plus"]}, TROUBLES),
        "uncalibrated": ({name: replace(p, calibration=None) for name, p in ours.items()}, CONDITIONS),
        "ablation": (
            {name: pipeline("hero-plus", **c) for name, c in ABLATIONS.items()},
            some("clean", "drift+delay", "severe"),
        ),
        "faults": (ours | {"hero-plus, no distrust": pipeline("hero-plus", distrust=False)}, FAULTS),
        "wire": (
            ours
            | {f"{name}, no wire": replace(p, wire=False) for name, p in ours.items()}
            | {name: replace(ours["hero-plus"], sender=sender) for name, sender in budgets.items()},
            some("clean", "drift+delay"),
        ),
    }
    for table in tables:
        print(f"\n{table}, {recording.name}\n")
        print("| Method | Condition | AP50 / AP70 | sd | Without the ego | ECE | Coverage | Boxes | Bytes |")
        print("|---" * 9 + "|")
        for row in run_benchmark(source, *plans[table], range(seeds)):
            print(
                "| {method} | {condition} | {ap50:.4f} / {ap70:.4f} | {ap50_std:.3f} / {ap70_std:.3f} |"
                " {ap50_without_ego:.3f} / {ap70_without_ego:.3f} | {calibration_error:.3f} | {coverage:.3f} |"
                " {boxes_per_frame:.1f} | {bytes_per_message:.0f} |".format(**row),
                flush=True,
            )


if __name__ == "__main__":
    run(main)
