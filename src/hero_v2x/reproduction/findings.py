"""What the tables show: whether each claim held, and whether the heads' evidence beats calibrated scores."""

from typing import get_args

from hero_v2x.report.content import Column, Table
from hero_v2x.reproduction.claims import CLAIMS, NEGLIGIBLE, difference
from hero_v2x.reproduction.experiment import EVIDENCE_METHODS, Outcome
from hero_v2x.reproduction.paper import EVERYONE, Cell, Evidence, data_set_of, published
from hero_v2x.reproduction.tables import CONDITION_NAMES, METRICS, Row, disturbed_note, footnote, labelled

_FORMS: dict[Evidence, str] = {"scores": "Calibrated scores", "variances": "Calibrated Beta only"}
_INTERVAL = (
    "The margin is half of a 95% interval (Student's t over the scenes) from the scenes' standard error, by"
    " leaving out one at a time, and the seeds'. It does not count the luck of training."
)


def findings(outcome: Outcome) -> list[Table]:
    """The claims that the source can test, and the comparison of evidence if it was run."""
    compared = Cell(EVERYONE, "hero", evidence="scores") in outcome.figures
    return [_claims(outcome), *([_evidence(outcome)] if compared else [])]


def _claims(outcome: Outcome) -> Table:
    ours, theirs = f"Ours, on {outcome.scenes.name}", "The paper's"
    columns = [
        Column("Claim"),
        Column("In"),
        *(Column(name, digits=3, group=ours) for name in ("Gain", "Seed sd", "Scene se", "Margin")),
        Column("Held", group=ours),
        Column("Gain", digits=3, group=theirs),
        Column("Data", group=theirs),
    ]
    rows: list[Row] = []
    for text, metric, better, worse in CLAIMS:
        if better in outcome.figures and worse in outcome.figures:
            found = difference(outcome.figures[better], outcome.figures[worse], metric)
            high, low = published(better, metric), published(worse, metric)
            stated = (None, None) if high is None or low is None else (high - low, data_set_of(better.team))
            rows.append([text, METRICS[metric], *found, found.verdict, *stated])
    note = (
        f'{_INTERVAL} "No effect" means that all of the interval is within {NEGLIGIBLE} of zero.'
        f" A claim with no figure of the paper's is one that it implies. {disturbed_note(outcome)}"
    )
    return labelled(outcome, "claims", "The paper's claims", columns, rows, note)


def _evidence(outcome: Outcome) -> Table:
    columns = [Column("Method"), Column("Condition"), Column("In")]
    columns.append(Column("Heads' evidence", digits=3, group=f"Ours, on {outcome.scenes.name}"))
    for form in _FORMS.values():
        columns += [Column(name, digits=3, group=form) for name in ("AP", "Gain", "Margin")]
    rows: list[Row] = []
    for method in EVIDENCE_METHODS:
        for condition, shown in CONDITION_NAMES.items():
            for metric in METRICS:
                own = outcome.figures[Cell(EVERYONE, method, condition)]
                row: Row = [method, shown, METRICS[metric], own[metric]]
                for evidence in _FORMS:
                    other = outcome.figures[Cell(EVERYONE, method, condition, evidence)]
                    found = difference(other, own, metric)
                    row += [other[metric], found.mean, found.margin]
                rows.append(row)
    note = (
        "The team of Tables 3 and 4. The same boxes lose all of their evidence, or only the Beta's, and a calibration"
        " on the fit scenes supplies it from their scores; boxes that lose their variances also lose their bias."
        f" A gain is over the heads' own evidence. {_INTERVAL}"
        f" {footnote(outcome, [EVERYONE], get_args(Evidence))}"
    )
    return labelled(outcome, "evidence", "The heads' evidence against calibrated scores", columns, rows, note)
