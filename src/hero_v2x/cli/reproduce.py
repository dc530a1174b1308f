"""`hero reproduce`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from hero_v2x.cli.console import note, print_json, print_report_table, progress
from hero_v2x.cli.flags import Json, Output
from hero_v2x.cli.options import WorkerFlags
from hero_v2x.errors import InputError
from hero_v2x.report.content import Table
from hero_v2x.report.folder import check_folder, write_report
from hero_v2x.reproduction.experiment import run_experiment
from hero_v2x.reproduction.page import reproduction_report
from hero_v2x.reproduction.protocol import Protocol
from hero_v2x.reproduction.scenes import open_scenes
from hero_v2x.reproduction.settings import SensingSettings
from hero_v2x.reproduction.stages import Stages

_SENSING = Parameter(name="*", group="From a data set", consume_multiple=True, negative_iterable=())
_Source = Annotated[Path, Parameter(validator=validators.Path(exists=True))]


def reproduce(
    source: _Source,
    /,
    *more: _Source,
    output: Output = Path("hero-reproduce"),
    fit: Path | None = None,
    ego: str = "ego",
    sensing: Annotated[SensingSettings | None, _SENSING] = None,
    protocol: Annotated[Protocol | None, Parameter(name="*", group="Protocol")] = None,
    workers: WorkerFlags = None,
    json: Json = False,
) -> None:
    """Rebuild the paper's four tables. Run it again to resume; only what has changed is redone.

    Parameters
    ----------
    source
        A data set (OPV2V-H, DAIR-V2X-C or the output of `hero simulate`); a folder with a recording for each
        of lp, ls, ce and cr; or one recording, which gives Tables 3 and 4.
    more
        Further sources for the same report, such as DAIR-V2X-C beside OPV2V-H.
    output
        The folder for the report, the tables and each stage's work.
    fit
        Recordings of other scenes, of the same kind as the source, to calibrate on.
    ego
        The agent of the recordings that fuses.
    """
    sensing, protocol = sensing or SensingSettings(), protocol or Protocol()
    if more and (fit or sensing.weights):
        raise InputError("--fit and --weights belong to one source; run each source by itself")
    check_folder(output)
    stages = Stages(output, progress)
    outcomes = [
        run_experiment(open_scenes(path, fit, ego, sensing, stages), protocol, stages, workers)
        for path in (source, *more)
    ]
    report = reproduction_report(outcomes)
    page = write_report(report, output)
    if json:
        print_json(
            {"report": str(page), "made": stages.made, "reused": stages.reused, "sources": report.results}
        )
        return
    for table in report.items:
        if isinstance(table, Table) and "protocol" not in table.name:
            print_report_table(table)
            print()
    counts = (
        f"{stage} {stages.made[stage]} ({stages.reused[stage]})" for stage in stages.made | stages.reused
    )
    note(
        f"Done now (and reused): {', '.join(counts)}. The report, with every guess of the protocol, is {page}"
    )
