"""Options of the `Fuser`. The paper gives no hyper-parameters: every number here is ours, from the fit recordings."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from hero_v2x.geometry.overlap import NMS_IOU
from hero_v2x.stored import Stored

Method = Literal["ego", "nms", "hero", "hero-plus"]
Alignment = Literal["none", "translation", "rigid"]
GEOMETRY_RULES = ("refined", "max-evidence", "mean-box", "product-of-experts", "max-score")
SEMANTIC_RULES = ("learned", "beta-sum", "score-mean", "max-score")

Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Gate(Stored):
    """When two proposals may be one object."""

    mahalanobis: Positive = 9.21
    """tau_mah: the largest squared Mahalanobis distance."""
    distance: Positive = 6.0
    """tau_abs: the largest distance between centres, in metres."""
    variance_floor: Positive = 0.3
    """epsilon, in square metres. The paper's gate has no term for pose error, so this stands in for one."""


class CoarseGate(Gate):
    """The gate of the pass that feeds pose refinement: lax about variances, but of shorter reach."""

    distance: Positive = 2.5
    """tau_abs: the largest distance between centres, in metres."""
    variance_floor: Positive = 1.0
    """epsilon, in square metres."""


class TightGate(Gate):
    """The gate of `hero-plus`, whose covariances already count pose error."""

    distance: Positive = 4.5
    """tau_abs: the largest distance between centres, in metres."""
    variance_floor: Positive = 0.05
    """epsilon, in square metres."""


class Freshness(Stored):
    """How fast a late proposal loses its worth."""

    max_speed: Positive = 35.0
    """v_max, in m/s."""
    reference_length: Positive = 2.0
    """d_ref, in metres."""
    motion_cap: Positive = 1.0
    """sigma_cap: the most that a difference in age widens the gate, in metres."""


class Steps(NamedTuple):
    """What a method does at each stage of the one pipeline."""

    collaborate: bool
    tracking: bool
    delay_handling: bool
    alignment: Alignment
    association: Literal["none", "evidence", "precision"]
    """What seeds clusters first."""
    geometry: str
    semantics: str
    min_score: float = 0.0
    distrust: bool = False


_METHODS = {
    "ego": Steps(False, False, False, "none", "none", "max-score", "max-score"),
    "nms": Steps(True, False, False, "none", "none", "max-score", "max-score"),
    "hero": Steps(True, False, True, "translation", "evidence", "max-evidence", "beta-sum"),
    "hero-plus": Steps(True, True, False, "rigid", "precision", "refined", "learned", 0.05, True),
}


class FusionSettings(Stored):
    """A method, and any of its steps changed. A step left unset is the method's own."""

    method: Method = "hero-plus"
    """`ego` and `nms` are the field's baselines, `hero` is the paper's method, and `hero-plus` is ours."""
    tracking: bool | None = None
    """Whether each sender's boxes are tracked, and moved to the present."""
    alignment: Alignment | None = None
    """How collaborators' pose errors are corrected; `translation` is the paper's refinement, `rigid` ours."""
    delay_handling: bool | None = None
    """Whether late proposals are discounted and gated more widely."""
    distrust: bool | None = None
    """Whether claims are capped, the ego's confident boxes held, and senders that contradict others left out."""
    geometry: str | None = None
    """refined, max-evidence, mean-box, product-of-experts, max-score, or your own rule as `module:function`."""
    semantics: str | None = None
    """learned, beta-sum, score-mean, max-score, or your own rule as `module:function`."""
    reliability: bool = True
    """Whether the semantic rule weighs each proposal by its reliability r."""
    min_reliability: Fraction = 0.1
    """r_min."""
    anchor_probability: Fraction = 0.2
    """The least p of an ego proposal that anchors the paper's refinement."""
    max_age: Annotated[float, Field(gt=0, le=1.5)] = 1.0
    """Seconds after which a collaborator's newest message is no longer used."""
    max_coast: Annotated[float, Field(ge=0, le=10)] = 1.0
    """Seconds for which a track is carried after its sender last saw it."""
    unknown_accuracy: Annotated[float, Field(gt=0, le=30)] = 2.0
    """The pose error assumed, in metres and degrees, of a sender that declares none or is found false."""
    min_score: Fraction | None = None
    """Less confident objects are left out, unless an agent is sure of them: 0.05 with `hero-plus`, and otherwise 0."""
    nms_iou: Fraction = NMS_IOU
    """No two output boxes of a class overlap above this."""
    mark_ego: bool = True
    """Whether to set `is_ego`. Turn it off when the ego is not a vehicle."""
    gate: Gate = Gate()
    coarse_gate: CoarseGate = CoarseGate()
    tight_gate: TightGate = TightGate()
    freshness: Freshness = Freshness()

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        for step, built_in in (("geometry", GEOMETRY_RULES), ("semantics", SEMANTIC_RULES)):
            rule = getattr(self, step)
            if rule is not None and rule not in built_in and ":" not in rule:
                raise ValueError(f"{step} must be {', '.join(built_in)} or module:function, not {rule!r}")
        return self

    @property
    def steps(self) -> Steps:
        """The method's steps, with the changes asked for."""
        chosen = {name: getattr(self, name, None) for name in Steps._fields}
        return _METHODS[self.method]._replace(
            **{name: step for name, step in chosen.items() if step is not None}
        )

    @property
    def is_baseline(self) -> bool:
        """Whether this is one of the field's baselines, which take raw boxes and scores and use no wire."""
        return self.method in ("ego", "nms")
