"""The figures of a case, as the reports of benchmarks and sweeps show them."""

from collections.abc import Mapping, Sequence
from typing import Any

from hero_v2x.evaluation.scoring import ScoreSettings
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.report.content import Column, Table

FIGURES = {
    "ap50": Column("AP50", best=True),
    "ap50_std": Column("sd50"),
    "ap70": Column("AP70", best=True),
    "ap70_std": Column("sd70"),
    "ap50_without_ego": Column("AP50", group="No ego"),
    "ap70_without_ego": Column("AP70", group="No ego"),
    "calibration_error": Column("ECE"),
    "coverage": Column("Coverage"),
    "boxes_per_frame": Column("Boxes", 1),
    "bytes_per_message": Column("Bytes", 0),
}
FIGURES_NOTE = (
    "Means over the seeds; sd is AP's standard deviation. No ego leaves the ego vehicle out of output and truth."
    " Coverage is the share of true centres within the 95% ellipses. Boxes are a frame, and bytes a message."
)


def facts(
    figures: Mapping[str, Any], pipeline: Pipeline, seeds: Sequence[int], scoring: ScoreSettings
) -> dict[str, str]:
    """What a reader must know to compare a figure with another."""
    calibration = pipeline.calibration
    return {
        "Frames": f"{figures['frames']:,.0f}",
        "True boxes": f"{figures['truth']:,.0f}",
        "Ego": pipeline.ego,
        "Seeds": str(len(seeds)),
        "Scoring": str(scoring),
        "Calibration": "built in"
        if calibration is None
        else f"fitted on {calibration.fitted_on or 'unnamed data'}",
    }


def runs_table(rows: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> Table:
    """A tidy table: a row for each run, with the `keys` that tell its case apart."""
    names = [*rows[0]["runs"][0]]
    cells = [
        [*(row[key] for key in keys), *(run[name] for name in names)] for row in rows for run in row["runs"]
    ]
    return Table("runs", "Every run", [Column(name) for name in (*keys, *names)], cells)
