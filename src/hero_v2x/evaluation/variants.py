"""The built-in methods, and variants of them under names that say what was changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from hero_v2x.fusion.settings import FusionSettings, Method
from hero_v2x.recordings.replay import Pipeline

FOR_ALL = {"nms_iou", "max_age", "mark_ego"}
"""The fusion options that a fair comparison gives to every method."""


def line_up(pipeline: Pipeline, methods: Sequence[Method] | None = None) -> dict[str, Pipeline]:
    """The built-in `methods`, and then `pipeline` if it is a variant of one.

    Without `methods` that is all four, or the baselines and an unchanged method that `pipeline` asks for.
    """
    fusion, name = pipeline.fusion, name_of(pipeline.fusion)
    if not methods:
        chosen = "method" in fusion.model_fields_set and name == fusion.method
        methods = ("ego", "nms", fusion.method) if chosen else get_args(Method)
    pipelines = {str(method): replace(pipeline, fusion=built_in(fusion, method)) for method in methods}
    return pipelines if name == fusion.method else pipelines | {name: pipeline}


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
    flat = {}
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
