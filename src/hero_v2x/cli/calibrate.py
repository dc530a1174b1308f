"""`hero calibrate`."""

from pathlib import Path

from hero_v2x.calibration import fit
from hero_v2x.cli.console import figure, note, print_json, print_table, progress
from hero_v2x.cli.flags import Json, Output, protect
from hero_v2x.cli.score import note_unlabelled
from hero_v2x.recordings.storage import read_recording


def calibrate(recording: Path, /, *, output: Output, ego: str = "ego", json: Json = False) -> None:
    """Fit what turns each detector's scores into evidence, and the confidence of hero-plus.

    Parameters
    ----------
    recording
        A recording with truth. Keep another one aside to test on.
    output
        The JSON file to write.
    ego
        The agent whose frames the truth belongs to.
    """
    protect(output, recording)
    source = read_recording(recording)
    note_unlabelled(source)
    with progress("Calibrating") as report:
        calibration, result = fit.calibrate(source, ego, report)
    calibration.save(output)
    detectors, fused = result["detectors"], result["fused"]
    for name in (name for name, row in detectors.items() if not row["fitted"]):
        note(f"{name!r} has too few boxes on true objects to fit, and keeps the built-in mapping.")
    if not fused["fitted"]:
        note(
            "There are too few right and wrong objects to fit the fused confidence, which keeps its default."
        )
    if json:
        print_json(result)
        return
    errors = ("calibration_error_before", "calibration_error_after")
    rows = [
        [name, str(row["boxes"]), *(figure(row[key]) for key in (*errors, "coverage"))]
        for name, row in detectors.items()
    ]
    rows.append(["(fused by hero-plus)", "", *(figure(fused[key]) for key in (*errors, "coverage_after"))])
    print_table(
        f"Written to {output}. On this same recording:",
        ["detector", "boxes", "ECE before", "ECE after", "in 95% ellipse"],
        rows,
    )
