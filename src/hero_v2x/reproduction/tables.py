"""The paper's four tables, with its figures beside ours. Every name, title and figure says what data it is of."""

from collections.abc import Sequence
from itertools import product
from math import log2

from hero_v2x.report.content import Column, Table
from hero_v2x.reproduction import conflicts, paper
from hero_v2x.reproduction.experiment import Outcome
from hero_v2x.reproduction.paper import (
    EVERYONE,
    IN_ORDER,
    METHODS,
    PAIRS,
    ROADSIDE_PAIRS,
    Cell,
    Condition,
    Evidence,
)
from hero_v2x.reproduction.teams import agents_by_sequence

METRICS = {"ap50": "AP50", "ap70": "AP70"}
CONDITION_NAMES: dict[Condition, str] = {"clean": "clean", "white+delay": "disturbed"}
_OTHER_METHODS = ("ego", "nms", "hero-plus")
_PAPERS_NAMES = {"hero": "HERO", paper.RIVAL: f"{paper.RIVAL} (shares features)"}

Row = list[str | float | None]


def paper_tables(outcome: Outcome) -> list[Table]:
    """Those of the four that the source allows, and one of bytes and conflicts."""
    teams, tables = outcome.scenes.test, []
    if IN_ORDER.keys() <= teams.keys():
        tables.append(_teams(outcome, "table-1", "Table 1, agents added in order", [*IN_ORDER], [*METRICS]))
        tables.append(
            _teams(outcome, "table-2-vehicles", "Table 2, the first two agents", [*PAIRS], ["ap50"])
        )
    if ROADSIDE_PAIRS.keys() <= teams.keys():
        unit = "the simulator's" if outcome.scenes.origin == "simulated" else "a"
        title = f"Table 2, a vehicle and {unit} roadside unit"
        tables.append(_teams(outcome, "table-2-roadside", title, [*ROADSIDE_PAIRS], ["ap50"]))
    if EVERYONE in teams:
        steps = {"Steps of hero": {**{name: name for name in paper.STEP_VARIANTS}, "both (hero)": "hero"}}
        rules = {
            "Geometry": {"max-evidence (hero)": "hero", **{name: name for name in paper.GEOMETRY_VARIANTS}},
            "Semantics": {"beta-sum (hero)": "hero", **{name: name for name in paper.SEMANTIC_VARIANTS}},
        }
        tables.append(
            _ablation(outcome, "table-3", "Table 3, refinement and delay handling", steps, ["white+delay"])
        )
        tables.append(_ablation(outcome, "table-4", "Table 4, fusion rules", rules, [*CONDITION_NAMES]))
    return [*tables, _traffic(outcome)]


def labelled(
    outcome: Outcome,
    name: str,
    title: str,
    columns: list[Column],
    rows: list[Row],
    note: str,
    blocks: bool = False,
) -> Table:
    """A table whose file name and title carry the data's origin."""
    scenes = outcome.scenes
    return Table(
        name=f"{scenes.origin}-{name}",
        title=f"{title}, on {scenes.title}",
        columns=columns,
        rows=rows,
        note=note,
        blocks=blocks,
    )


def footnote(outcome: Outcome, teams: Sequence[str], forms: tuple[Evidence, ...] = ("heads",)) -> str:
    """The data's size and detectors, the protocol in brief, and whatever could not be calibrated."""
    scenes, recording = outcome.scenes, outcome.scenes.test[teams[-1]]
    frames = outcome.figures[Cell(teams[-1], "ego")]["frames"]
    detectors = sorted({name for team in teams for name in scenes.test[team].detectors})
    size = f"{frames:.0f} frames of {recording.labelled().sum()} scene(s), with {', '.join(detectors)}."
    caveats = {f"{text}.": None for key in product(teams, forms) for text in outcome.caveats[key]}
    parts = [size, outcome.protocol.in_brief(teams[-1]), *caveats]
    if teams[-1] in ROADSIDE_PAIRS and len(recording.agents) > 2:
        parts.append("The truth also holds what the scenes' other agents saw.")
    return " ".join(parts)


def disturbed_note(outcome: Outcome) -> str:
    """What "disturbed" means."""
    return (
        "Disturbed: pose noise of 0.6 m and 0.6 degrees (white, on the ego too: a guess) and a delay of 200 ms"
        f" (constant: a guess), as the mean of {outcome.protocol.seeds} seed(s)."
    )


def _other_data(outcome: Outcome) -> str:
    unlike = outcome.scenes.origin in ("simulated", "unverified")
    return " The paper's figures are of other data: compare differences, not levels." * unlike


def _teams(outcome: Outcome, name: str, title: str, teams: list[str], metrics: list[str]) -> Table:
    cells = [(team, metric) for team in teams for metric in metrics]
    with_bytes = teams == [*IN_ORDER]
    columns = [Column("Figures"), Column("Method"), *[Column("log2 bytes a frame", digits=1)] * with_bytes]
    columns += [Column(METRICS[metric], digits=3, group=team, best=True) for team, metric in cells]
    rows: list[Row] = [
        [
            f"Ours, on {outcome.scenes.name}",
            method,
            *[_log2(_bytes_a_frame(outcome, Cell(teams[-1], method)))] * with_bytes,
            *(outcome.figures[Cell(team, method)][metric] for team, metric in cells),
        ]
        for method in METHODS
    ]
    rows += [
        [
            f"The paper's, on {paper.data_set_of(teams[0])}",
            shown,
            *[paper.LOG2_BYTES[method]] * with_bytes,
            *(paper.published(Cell(team, method), metric) for team, metric in cells),
        ]
        for method, shown in _PAPERS_NAMES.items()
    ]
    note = footnote(outcome, teams) + _other_data(outcome)
    if with_bytes:
        sizes = agents_by_sequence(outcome.scenes.test[teams[-1]])
        note += f" A third agent is in {(sizes >= 3).sum()} scene(s), and a fourth in {(sizes >= 4).sum()}."
        note += " Our bytes are those of the largest team; nms uses no wire."
    return labelled(outcome, name, title, columns, rows, note, blocks=True)


def _ablation(
    outcome: Outcome, name: str, title: str, blocks: dict[str, dict[str, str]], conditions: list[Condition]
) -> Table:
    cells = [(condition, metric) for condition in conditions for metric in METRICS]
    columns = [Column("Changing"), Column("Variant")] + [
        Column(f"{METRICS[metric]}, {CONDITION_NAMES[condition]}", digits=3, group=group, best=True)
        for group in (f"Ours, on {outcome.scenes.name}", "The paper's, on OPV2V-H")
        for condition, metric in cells
    ]
    rows: list[Row] = [
        [
            block,
            shown,
            *(outcome.figures[Cell(EVERYONE, variant, condition)][metric] for condition, metric in cells),
            *(paper.published(Cell(EVERYONE, variant, condition), metric) for condition, metric in cells),
        ]
        for block, variants in (blocks | {"Method": {name: name for name in _OTHER_METHODS}}).items()
        for shown, variant in variants.items()
    ]
    note = f"{footnote(outcome, [EVERYONE])}{_other_data(outcome)} {disturbed_note(outcome)}"
    return labelled(outcome, name, title, columns, rows, note, blocks=True)


def _traffic(outcome: Outcome) -> Table:
    teams = [team for team in outcome.scenes.test if team != EVERYONE] or [EVERYONE]
    ours, theirs = f"Ours, on {outcome.scenes.name}", "The paper's"
    columns = [
        Column("Team"),
        Column("Bytes a message", digits=0, group=ours),
        Column("Bytes a frame", digits=0, group=ours),
        Column("log2", digits=1, group=ours),
        Column("Conflicts, %", digits=1, group=ours),
        Column("Data", group=theirs),
        Column("log2", digits=1, group=theirs),
        Column("Conflicts, %", digits=1, group=theirs),
    ]
    rows: list[Row] = []
    for team in teams:
        figures, size = outcome.figures[Cell(team, "hero")], _bytes_a_frame(outcome, Cell(team, "hero"))
        rate = 100 * figures["conflicts"] / figures["contested"] if figures["contested"] else None
        stated = paper.data_set_of(team), paper.LOG2_BYTES["hero"], paper.CONFLICT_PERCENT.get(team)
        rows.append([team, figures["bytes_per_message"], size, _log2(size), rate, *stated])
    note = (
        "Of hero, clean; hero-plus uses the same messages. Bytes a frame are all that the ego receives (a guess)."
        f" A conflict, by our guess at the paper's meaning: {conflicts.DEFINITION}."
    )
    return labelled(outcome, "traffic", "Bytes and source-selection conflicts", columns, rows, note)


def _bytes_a_frame(outcome: Outcome, cell: Cell) -> float:
    frames = len(outcome.scenes.test[cell.team].ego_rows(outcome.scenes.ego))
    return float(outcome.figures[cell]["bytes"] / frames)


def _log2(size: float) -> float | None:
    return log2(size) if size else None
