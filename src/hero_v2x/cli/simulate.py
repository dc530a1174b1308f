"""`hero simulate`."""

from typing import Annotated

from cyclopts import Parameter

from hero_v2x.cli.console import print_json, progress
from hero_v2x.cli.flags import Json, Output
from hero_v2x.simulation import generate
from hero_v2x.simulation.settings import SimulationSettings


def simulate(
    *,
    output: Output,
    settings: Annotated[SimulationSettings | None, Parameter(name="*", consume_multiple=True)] = None,
    json: Json = False,
) -> None:
    """Render LiDAR and camera data of generated or recorded traffic, in OPV2V-H's layout.

    Args:
        output: The data set's folder. Nothing in it is overwritten; run again to carry on.
    """
    with progress("Frames") as report:
        summary = generate.simulate(output, settings or SimulationSettings(), report)
    if json:
        print_json(summary._asdict() | {"folder": str(summary.folder)})
        return
    reused = f" {summary.reused} more were already there." * bool(summary.reused)
    print(f"Wrote {summary.folder}: {summary.scenarios} scenarios, {summary.frames} frames.{reused}")
