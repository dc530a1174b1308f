"""Every combination of some options' values, on one recording."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from hero_v2x.errors import InputError
from hero_v2x.evaluation.cases import Case, Result, run_cases
from hero_v2x.evaluation.disturbance import CONDITIONS, Disturbance
from hero_v2x.evaluation.scoring import ScoreSettings
from hero_v2x.evaluation.variants import FOR_ALL, built_in, flatten
from hero_v2x.evaluation.workers import Workers
from hero_v2x.fusion.settings import FusionSettings, Method
from hero_v2x.messages.sender import SenderSettings
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.stored import explain, merge

_MOST_CASES = 100_000
_MAY_BE_NONE = ("max_bytes", "fault")


class Option(NamedTuple):
    """What can be swept."""

    table: str
    """`fusion`, `sender` or `disturbance`."""
    description: str


def _fields(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, info in model.model_fields.items():
        if isinstance(info.default, BaseModel):
            yield from _fields(type(info.default), f"{prefix}{name}.")
        else:
            yield prefix + name, info


_MODELS: dict[str, type[BaseModel]] = {
    "disturbance": Disturbance,
    "fusion": FusionSettings,
    "sender": SenderSettings,
}
OPTIONS = {
    "condition": Option("disturbance", f"What to start from: {', '.join(CONDITIONS)}. By default clean."),
    **{
        name: Option(table, info.description or "")
        for table, model in _MODELS.items()
        for name, info in _fields(model)
    },
}
"""By dotted name."""


class Point(NamedTuple):
    """One combination."""

    options: dict[str, Any]
    """The method, and the value of each option that varies and applies to it."""
    result: Result


@dataclass(frozen=True)
class Sweep:
    """Values for any of `OPTIONS`. None, or the word `default`, leaves one unset.

    With no `method`, all four run, and the two baselines keep their own steps.
    """

    values: Mapping[str, Sequence[Any]]
    seeds: Sequence[int] = range(5)
    scoring: ScoreSettings = field(default_factory=ScoreSettings)
    base: Pipeline = field(default_factory=Pipeline)
    """The calibration, the ego, and the options that `values` do not name."""

    def __post_init__(self) -> None:
        for name, values in self.values.items():
            if name not in OPTIONS:
                raise InputError(f"{name!r} is no option that can be swept; `hero sweep --help` lists them")
            if isinstance(values, str) or not len(values):
                raise InputError(f"{name} needs a list of at least one value")
        if (count := math.prod(map(len, self.values.values()))) > _MOST_CASES:
            raise InputError(f"{count:,} combinations are too many; a sweep takes up to {_MOST_CASES:,}")

    @property
    def axes(self) -> list[str]:
        """The options besides the method that have several values."""
        return [name for name, values in self.values.items() if len(values) > 1 and name != "method"]

    def cases(self) -> list[tuple[dict[str, Any], Case]]:
        """Each distinct combination's `Point.options` and case. The method changes fastest."""
        others = {name: values for name, values in self.values.items() if name != "method"}
        cases = {}
        for *values, method in product(*others.values(), self.values.get("method", get_args(Method))):
            chosen = dict(zip(others, values, strict=True))
            case = self._case(chosen | {"method": method})
            fusion, axes = case.pipeline.fusion, self.axes
            if fusion.is_baseline:
                axes = [name for name in axes if OPTIONS[name].table != "sender"]
            if fusion.is_baseline and "method" not in self.values:
                case = replace(case, pipeline=replace(case.pipeline, fusion=built_in(fusion, fusion.method)))
                axes = [name for name in axes if OPTIONS[name].table != "fusion" or name in FOR_ALL]
            described = case.pipeline.describe()
            used = flatten({**described["fusion"], **described["sender"], **case.disturbance.model_dump()})
            used["condition"] = _condition(chosen)
            options = {name: used[name] for name in ("method", *axes)}
            cases[tuple(options.items())] = options, case
        return [*cases.values()]

    def run(
        self,
        recording: Recording,
        workers: Workers | None = None,
        progress: Progress = unwatched,
    ) -> list[Point]:
        """The points, in the order of `cases`. They hold no timings, so any workers give the same."""
        options, cases = zip(*self.cases(), strict=True)
        results = run_cases(recording, dict(enumerate(cases)), self.seeds, workers, progress)
        for result in results.values():
            for figures in (result.figures, *result.figures["runs"]):
                del figures["seconds"]
        return [*map(Point, options, results.values())]

    def describe(self) -> dict[str, Any]:
        """The options, to store with a result. `methods` has each one's first case in full."""
        firsts: dict[str, Case] = {}
        for options, case in self.cases():
            firsts.setdefault(options["method"], case)
        return {
            "values": {name: [*values] for name, values in self.values.items()},
            "methods": {name: case.pipeline.describe() for name, case in firsts.items()},
            "disturbance": next(iter(firsts.values())).disturbance.model_dump(),
            "seeds": [*self.seeds],
            "scoring": self.scoring.model_dump(),
        }

    def _case(self, chosen: Mapping[str, Any]) -> Case:
        starts = (CONDITIONS[_condition(chosen)], self.base.fusion, self.base.sender)
        tables: Mapping[str, Any] = {
            table: start.model_dump() for table, start in zip(_MODELS, starts, strict=True)
        }
        for name, value in chosen.items():
            if name != "condition" and value not in (None, "default"):
                value = None if value == "none" and name in _MAY_BE_NONE else value
                for key in reversed([OPTIONS[name].table, *name.split(".")]):
                    value = {key: value}
                tables = merge(tables, value)
        try:
            pipeline = replace(
                self.base,
                fusion=FusionSettings.model_validate(tables["fusion"]),
                sender=SenderSettings.model_validate(tables["sender"]),
            )
            return Case(pipeline, Disturbance.model_validate(tables["disturbance"]), self.scoring)
        except ValidationError as error:
            raise InputError(f"{explain(error)} (`default` leaves an option unset)") from error


def _condition(chosen: Mapping[str, Any]) -> str:
    name = "clean" if chosen.get("condition") in (None, "default") else str(chosen["condition"])
    if name not in CONDITIONS:
        raise InputError(f"condition must be one of {', '.join(CONDITIONS)}, not {name!r}")
    return name
