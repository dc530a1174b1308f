"""A report as one HTML file, which has no scripts and loads nothing."""

import base64
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from hero_v2x import __version__
from hero_v2x.evaluation.variants import flatten, spell
from hero_v2x.report.content import Column, Report, Table
from hero_v2x.report.plots import Drawn
from hero_v2x.report.tables import lay_out, to_csv, to_latex, to_markdown
from hero_v2x.report.text import visible


def to_html(report: Report, drawn: Mapping[str, Drawn]) -> str:
    """The page, with its plots and downloads inside it."""
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters |= {"embedded": _embedded}
    environment.globals |= {"lay_out": lay_out, "csv": to_csv, "markdown": to_markdown, "latex": to_latex}
    template, style = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.css")
    )
    return environment.from_string(template).render(
        report=report,
        drawn=drawn,
        settings=_settings(report.settings),
        style=Markup(style),
        version=__version__,
    )


def _embedded(content: str | bytes, media_type: str) -> str:
    data = content.encode() if isinstance(content, str) else content
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _settings(settings: Mapping[str, Any]) -> list[Table]:
    """A table for each group of options. A group of named alternatives, such as methods, has a column for each."""
    groups = {name: group for name, group in settings.items() if isinstance(group, Mapping) and group}
    loose = {name: value for name, value in settings.items() if name not in groups}
    tables = []
    for title, group in [("general", loose)] * bool(loose) + [*groups.items()]:
        alternatives = (
            group if all(isinstance(value, Mapping) for value in group.values()) else {"Value": group}
        )
        columns = {str(name): flatten(options) for name, options in alternatives.items()}
        options = dict.fromkeys(option for column in columns.values() for option in column)
        rows = [
            [option, *(spell(column.get(option, "")) for column in columns.values())] for option in options
        ]
        tables.append(Table("settings", title, [Column(name) for name in ("Option", *columns)], rows))
    return tables
