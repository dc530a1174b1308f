"""The report of a reproduction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hero_v2x.evaluation.disturbance import CONDITIONS
from hero_v2x.report.content import Column, Report, Section, Table
from hero_v2x.reproduction.experiment import Outcome
from hero_v2x.reproduction.findings import findings
from hero_v2x.reproduction.paper import VARIANTS
from hero_v2x.reproduction.protocol import choices
from hero_v2x.reproduction.stages import digest_recording
from hero_v2x.reproduction.tables import CONDITION_NAMES, Row, labelled, paper_tables

_ABOUT = {
    "simulated": "These scenes come from hero-v2x's simulator. No figure of ours here is one for OPV2V-H or DAIR-V2X.",
    "unverified": (
        "Nothing in these files shows them to be the whole test split of a data set that the paper uses, whatever"
        " their folder is called. No figure of ours here is one for OPV2V-H or DAIR-V2X."
    ),
}
_PUBLISHED = "These files have the size and shape of the published test split, and none is missing."


def reproduction_report(outcomes: Sequence[Outcome]) -> Report:
    """A section for each source."""
    sections: list[Section] = []
    seen = Counter[str]()
    for outcome in outcomes:
        scenes = outcome.scenes
        tables = [*paper_tables(outcome), *findings(outcome), _protocol(outcome)]
        seen[scenes.origin] += 1
        if seen[scenes.origin] > 1:
            tables = [replace(table, name=f"{table.name}-of-source-{len(sections) + 1}") for table in tables]
        sections.append(Section(f"On {scenes.title}", [_ABOUT.get(scenes.origin, _PUBLISHED)], list(tables)))
    return Report(
        title=f"The HERO paper's tables, on {' and '.join(outcome.scenes.title for outcome in outcomes)}",
        summary="The paper's figures and method are taken from a third party's summary. Its protocol is not known.",
        sections=sections,
        settings={
            "protocol": outcomes[0].protocol.model_dump(),
            "conditions": {name: CONDITIONS[name].model_dump() for name in CONDITION_NAMES},
            "variants": {name: fusion.model_dump(exclude_unset=True) for name, fusion in VARIANTS.items()},
            "hero": VARIANTS["hero"].model_dump() | VARIANTS["hero"].steps._asdict(),
        },
        results=[_results(outcome) for outcome in outcomes],
    )


def _protocol(outcome: Outcome) -> Table:
    rows: list[Row] = [list(choice) for choice in choices(outcome.protocol, outcome.scenes.link_range)]
    columns = [Column("Choice"), Column("Ours"), Column("Basis")]
    return labelled(outcome, "protocol", "The protocol", columns, rows, "Each table gives its own window.")


def _results(outcome: Outcome) -> dict[str, Any]:
    scenes = outcome.scenes
    return {
        "origin": scenes.origin,
        "data": scenes.title,
        "link_range": scenes.link_range,
        "digests": {
            part: {team: digest_recording(recording) for team, recording in teams.items()}
            for part, teams in (("test", scenes.test), ("fit", scenes.fit))
        },
        "cells": [cell._asdict() | figures for cell, figures in outcome.figures.items()],
    }
