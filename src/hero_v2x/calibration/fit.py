"""A whole calibration from one recording with truth."""

from pathlib import Path
from typing import Any

from hero_v2x.calibration.detectors import assess, fit_detectors, observe
from hero_v2x.calibration.receiver import Source, excerpt, fit_confidence, fit_misalignment
from hero_v2x.evaluation.scoring import Scorer
from hero_v2x.fusion.calibration import Calibration
from hero_v2x.fusion.receiver_model import shipped
from hero_v2x.messages.detector_model import BUILT_IN
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline


def calibrate(
    recording: Recording, ego: str = "ego", progress: Progress = unwatched
) -> tuple[Calibration, dict[str, Any]]:
    """The calibration, and a report of what it changed on this same recording."""
    outcomes = observe(recording, ego)
    models = fit_detectors(outcomes, recording.detectors)
    report = {
        name: assess(outcomes.take(outcomes.detectors == code), model) | {"fitted": model is not BUILT_IN}
        for code, (name, model) in enumerate(models.items())
    }
    calibration = Calibration(fitted_on=Path(recording.source).name, detectors=models)
    recording = excerpt(recording, ego)
    source = Source(Pipeline(calibration=calibration).prepare(recording), ego)

    # Whole percentages, shared out roughly as the time is.
    misalignment = fit_misalignment(
        source, shipped(), lambda done, total: progress(10 + 25 * done // total, 100)
    )
    start = shipped().model_copy(update={"misalignment": misalignment})
    receiver = fit_confidence([source], start, lambda done, total: progress(35 + 55 * done // total, 100))
    calibration = calibration.model_copy(update={"receiver": receiver})

    fused = {"misalignment": misalignment, "fitted": receiver is not start}
    scorer = Scorer(recording, ego)
    runs = {"before": (None, Pipeline().prepare(recording)), "after": (calibration, source.prepared)}
    for when, (chosen, prepared) in runs.items():
        outputs = Pipeline(calibration=chosen, ego=ego).replay(prepared)
        summary = scorer.summary(FusedTable.collect(outputs).detections())
        fused |= {f"{key}_{when}": summary[key] for key in ("calibration_error", "coverage", "ap50", "ap70")}
    return calibration, {"detectors": report, "fused": fused}
