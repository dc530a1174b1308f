"""The paper's experiments, and the figures that it gives for them, as a third party's summary has them."""

from typing import Literal, NamedTuple

from hero_v2x.detectors.presets import Kind
from hero_v2x.fusion.settings import FusionSettings

Condition = Literal["clean", "white+delay"]
Evidence = Literal["heads", "scores", "variances"]
"""What proposals keep of their own: everything; only box and score; or the NIG's variances and nu too."""

KINDS: tuple[Kind, ...] = ("lp", "ce", "ls", "cr")
"""In the order in which agents are added."""
IN_ORDER = {" + ".join(KINDS[:size]).upper(): KINDS[:size] for size in (2, 3, 4)}
PAIRS: dict[str, tuple[Kind, ...]] = {f"LP + {kind.upper()}": ("lp", kind) for kind in ("ls", "ce", "cr")}
ROADSIDE_PAIRS = {name.replace("+", "+ roadside"): kinds for name, kinds in PAIRS.items()}
EVERYONE = "all agents"
"""The team of Tables 3 and 4. The paper's clean figures for it are not those of any team in Table 1."""


class Cell(NamedTuple):
    """One result."""

    team: str
    variant: str
    condition: Condition = "clean"
    evidence: Evidence = "heads"


METHODS = ("ego", "nms", "hero", "hero-plus")
VARIANTS = {
    **{method: FusionSettings.model_validate({"method": method}) for method in METHODS},
    "neither": FusionSettings(method="hero", alignment="none", delay_handling=False),
    "refinement only": FusionSettings(method="hero", delay_handling=False),
    "delay handling only": FusionSettings(method="hero", alignment="none"),
    "mean-box": FusionSettings(method="hero", geometry="mean-box"),
    "product-of-experts": FusionSettings(method="hero", geometry="product-of-experts"),
    "max-score": FusionSettings(method="hero", geometry="max-score"),
    "beta-sum, no reliability": FusionSettings(method="hero", reliability=False),
    "score-mean": FusionSettings(method="hero", semantics="score-mean"),
    "score-mean, no reliability": FusionSettings(method="hero", semantics="score-mean", reliability=False),
}
STEP_VARIANTS = ("neither", "refinement only", "delay handling only")
GEOMETRY_VARIANTS = ("mean-box", "product-of-experts", "max-score")
SEMANTIC_VARIANTS = ("beta-sum, no reliability", "score-mean", "score-mean, no reliability")

RIVAL = "HEAL"
"""The feature-level method that the paper's own is closest to. We do not run it."""
LOG2_BYTES = {"hero": 11.0, RIVAL: 21.0}
CONFLICT_PERCENT = {"LP + roadside CE": 72.6}

_TABLE_1 = {
    "hero": ((0.881, 0.788), (0.922, 0.840), (0.922, 0.841)),
    RIVAL: ((0.875, 0.782), (0.922, 0.853), (0.923, 0.855)),
}
_TABLE_2 = {
    "hero": (0.823, 0.744, 0.753, 0.933, 0.881, 0.880),
    RIVAL: (0.770, 0.659, 0.682, 0.942, 0.875, 0.862),
}
_DISTURBED = {
    "hero": (0.831, 0.737),
    "neither": (0.737, 0.661),
    "refinement only": (0.816, 0.710),
    "delay handling only": (0.825, 0.736),
    "mean-box": (0.824, 0.661),
    "product-of-experts": (0.828, 0.737),
    "max-score": (0.626, 0.496),
    "beta-sum, no reliability": (0.832, 0.732),
    "score-mean": (0.768, 0.673),
    "score-mean, no reliability": (0.746, 0.648),
}
_CLEAN = {
    "hero": (0.902, 0.810),
    "mean-box": (0.890, 0.783),
    "product-of-experts": (0.891, 0.784),
    "max-score": (0.906, 0.826),
    "beta-sum, no reliability": (0.887, 0.804),
    "score-mean": (0.854, 0.755),
    "score-mean, no reliability": (0.846, 0.752),
}
_FIGURES: dict[Cell, tuple[float, ...]] = {
    **{
        Cell(team, method): (ap50,)
        for method, row in _TABLE_2.items()
        for team, ap50 in zip([*ROADSIDE_PAIRS, *PAIRS], row, strict=True)
    },
    **{
        Cell(team, method): figures
        for method, row in _TABLE_1.items()
        for team, figures in zip(IN_ORDER, row, strict=True)
    },
    **{Cell(EVERYONE, variant): figures for variant, figures in _CLEAN.items()},
    **{Cell(EVERYONE, variant, "white+delay"): figures for variant, figures in _DISTURBED.items()},
}


def published(cell: Cell, metric: str) -> float | None:
    """The paper's `ap50` or `ap70`, if it gives one."""
    return dict(zip(("ap50", "ap70"), _FIGURES.get(cell, ()), strict=False)).get(metric)


def data_set_of(team: str) -> str:
    """What the paper measured this team on."""
    return "DAIR-V2X" if team in ROADSIDE_PAIRS else "OPV2V-H"
