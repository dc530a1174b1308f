"""`hero sweep`."""

from dataclasses import field, make_dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter, validators

from hero_v2x import __version__
from hero_v2x.cli.console import print_json, print_report_table, progress, then_report
from hero_v2x.cli.flags import SEVERAL, Json, Output
from hero_v2x.cli.options import WorkerFlags, read_tables
from hero_v2x.cli.score import note_unlabelled
from hero_v2x.errors import InputError
from hero_v2x.evaluation.scoring import ScoreSettings
from hero_v2x.evaluation.sweep import OPTIONS, Sweep
from hero_v2x.evaluation.variants import flatten
from hero_v2x.fusion.calibration import Calibration
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording
from hero_v2x.report.folder import check_folder
from hero_v2x.report.provenance import title_of
from hero_v2x.report.sweep import sweep_report, sweep_table

_FIELDS = {name.replace(".", "__"): name for name in OPTIONS}
_PLURALS = {"method": ["--methods"], "condition": ["--conditions"]}
_GROUPS = {
    "disturbance": Group("Disturbance", help="Each takes several values: `--sigma 0 0.5 1`."),
    "fusion": Group(
        "Fusion",
        help="Each takes several values: `--tracking true false`. With no --method all four run,"
        " and the baselines keep their own steps.",
    ),
    "sender": Group(
        "Sender", help="Each takes several values; `default` leaves one unset: `--max-bytes 256 default`."
    ),
}


def _flag(name: str) -> Any:
    """An option's usual flag, but with any number of values, which the sweep parses."""
    table, description = OPTIONS[name]
    names = [f"--{name.replace('_', '-')}", *_PLURALS.get(name, ())]
    return Annotated[list[str] | None, SEVERAL, Parameter(name=names, help=description, group=_GROUPS[table])]


_Values = make_dataclass(
    "Values",
    [(key, _flag(name), field(default=None)) for key, name in _FIELDS.items()],
    kw_only=True,
    namespace={"__module__": __name__},  # cyclopts would take it for a type of the standard library
)


def sweep(
    recording: Path,
    /,
    *,
    output: Output = Path("hero-sweep"),
    settings: Path | None = None,
    calibration: Path | None = None,
    ego: str = "ego",
    seeds: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    values: Annotated[_Values | None, Parameter(name="*")] = None,  # type: ignore[valid-type]
    scoring: Annotated[ScoreSettings | None, Parameter(name="*", group="Scoring")] = None,
    workers: WorkerFlags = None,
    json: Json = False,
) -> None:
    """Score every combination of methods, options and disturbances.

    Parameters
    ----------
    recording
        A recording with truth.
    output
        The folder for the results, the report, its tables and its plots.
    settings
        A TOML file with the tables disturbance, fusion and sender, where any value may be a list. Flags override it.
    calibration
        A file from `hero calibrate`. Without one, a built-in mapping is used.
    ego
        The agent that fuses.
    seeds
        How many seeds to run, counting from 0. By default `seeds` at the top of the file, or 5.
    """
    from_file, file_seeds = _read(settings)
    flags = {
        name: given for key, name in _FIELDS.items() if (given := getattr(values, key, None)) is not None
    }
    base = Pipeline(calibration=Calibration.load(calibration) if calibration else None, ego=ego)
    plan = Sweep(from_file | flags, range(seeds or file_seeds), scoring or ScoreSettings(), base)
    check_folder(output)
    source = read_recording(recording)
    note_unlabelled(source)
    with progress("Sweeping") as tell:
        points = plan.run(source, workers, tell)
    name = title_of(recording)
    report = sweep_report(plan, points, name)
    with then_report(report, output):
        if json:
            print_json({"hero_v2x": __version__, **report.results})
        else:
            print_report_table(sweep_table(plan, points, name))


def _read(path: Path | None) -> tuple[dict[str, list[Any]], int]:
    """The values and the number of seeds in a settings file."""
    tables = dict(read_tables(path, ("disturbance", "fusion", "sender"), ("seeds",)))
    seeds, values = tables.pop("seeds", 5), {}
    if type(seeds) is not int or seeds < 1:
        raise InputError(f"{path}: seeds must be a whole number of at least 1, not {seeds!r}")
    for table, options in tables.items():
        for name, value in flatten(options).items():
            if name not in OPTIONS or OPTIONS[name].table != table:
                home = f"; it belongs under [{OPTIONS[name].table}]" if name in OPTIONS else ""
                raise InputError(f"{path}: [{table}] has no option {name!r}{home}")
            values[name] = value if isinstance(value, list) else [value]
    return values, seeds
