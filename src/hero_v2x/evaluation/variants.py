"""The built-in methods, and variants of them under names that say what was changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from hero_v2x.fusion.settings import FusionSettings, Method
from hero_v2x.recordings.replay import Pipeline

FOR_ALL = {"nms_iou", "max_age", "mark_ego"}
"""The fusion options that a fair comparison gives to every method."""


def line_up(pipeline: Pipeline, methods: Sequence[Method] | None = None) -> dict[str, Pipeline]:
    """The built-in `methods`, and then that of `pipeline` if it names one or changes any step or option.

    The variant is of the method that `pipeline` names, or else of each of `methods` that is no baseline.
    Without `methods` all four run, or the baselines and an unchanged method that `pipeline` names.
    """
    fusion = pipeline.fusion
    named = "method" in fusion.model_fields_set
    varied = [] if named else [fusion.model_copy(update={"method": method}) for method in methods or ()]
    varied = [variant for variant in varied if not variant.is_baseline] or [fusion]
    if named and name_of(fusion) == fusion.method:
        methods = (*(methods or ("ego", "nms")), fusion.method)
    methods = methods or get_args(Method)
    chosen = [built_in(fusion, method) for method in methods]
    chosen += [variant for variant in varied if name_of(variant) != variant.method]
    return {name_of(settings): replace(pipeline, fusion=settings) for settings in chosen}


def built_in(fusion: FusionSettings, method: Method) -> FusionSettings:
    """A method as it comes, but for the options `FOR_ALL`."""
    return FusionSettings(method=method, **fusion.model_dump(include=FOR_ALL))


def name_of(fusion: FusionSettings) -> str:
    """The method, and each option that differs from its own: `hero, geometry=mean-box`."""
    asked, usual = (
        flatten(settings.model_dump() | settings.steps._asdict())
        for settings in (fusion, built_in(fusion, fusion.method))
    )
    changes = [f"{name}={spell(value)}" for name, value in asked.items() if value != usual[name]]
    return ", ".join([fusion.method, *changes])


def flatten(options: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested options under dotted names, such as `gate.distance`."""
    flat: dict[str, Any] = {}
    for name, value in options.items():
        flat |= (
            flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
        )
    return flat


def spell(value: Any) -> str:
    """An option's value as one would type it."""
    if isinstance(value, (list, tuple)):
        return " ".join(map(spell, value))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)
