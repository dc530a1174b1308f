"""From the names in `FusionSettings` to the callables that a `Fuser` runs."""

import pkgutil
from functools import partial

import numpy as np

from hero_v2x.arrays import Ints, Records, boxes_of
from hero_v2x.errors import InputError
from hero_v2x.fusion import rules
from hero_v2x.fusion.receiver_model import ReceiverModel
from hero_v2x.fusion.rules import Rule
from hero_v2x.fusion.settings import FusionSettings


def geometry_rule(settings: FusionSettings, model: ReceiverModel) -> Rule:
    """The rule that gives each cluster its box."""
    built_in: dict[str, Rule] = {
        "refined": model.geometry,
        "max-evidence": rules.max_evidence,
        "mean-box": rules.mean_box,
        "product-of-experts": rules.product_of_experts,
        "max-score": rules.max_score,
    }
    return built_in.get(settings.steps.geometry) or _imported(settings.steps.geometry)


def semantic_rule(settings: FusionSettings, model: ReceiverModel) -> Rule:
    """The rule that gives each cluster its confidence."""
    built_in: dict[str, Rule] = {
        "learned": partial(model.semantics, reliability=settings.reliability),
        "beta-sum": partial(rules.beta_sum, reliability=settings.reliability),
        "score-mean": partial(rules.score_mean, reliability=settings.reliability),
        "max-score": rules.best_score,
    }
    return built_in.get(settings.steps.semantics) or _imported(settings.steps.semantics)


def _imported(path: str) -> Rule:
    try:
        rule = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"cannot import the rule {path!r} (is its folder on PYTHONPATH?): {error}"
        ) from error
    if not callable(rule):
        raise InputError(f"the rule {path!r} is not a function")

    def checked(sightings: Records, offsets: Ints, objects: Records) -> None:
        if rule(sightings, offsets, objects) is not None:
            raise InputError(f"the rule {path!r} returned a value; it must write into `objects` instead")
        if not (np.isfinite(boxes_of(objects)).all() and np.isfinite(objects["score"]).all()):
            raise InputError(f"the rule {path!r} gave a box or a score that is not finite")

    return checked
