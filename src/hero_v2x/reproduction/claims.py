"""Each claim of the paper as a difference between two cells, and whether ours stands clear of chance."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from hero_v2x.reproduction.paper import EVERYONE, Cell, Condition

NEGLIGIBLE = 0.005
"""A difference in AP that would be lost by rounding to two places."""


class Claim(NamedTuple):
    """That `better` scores above `worse`."""

    text: str
    metric: str
    better: Cell
    worse: Cell


class Difference(NamedTuple):
    """In AP, between two cells that were scored on the same scenes and with the same noise."""

    mean: float
    seed_sd: float
    """Its standard deviation over the seeds; NaN where nothing is random."""
    scene_se: float
    """Its standard error over the scenes, by leaving out one at a time; NaN with only one."""
    margin: float
    """Half of its 95% interval, from both."""

    @property
    def verdict(self) -> Literal["yes", "reversed", "no effect", "unclear"]:
        """Whether the interval lies above zero, below it, all but on it, or on both sides."""
        if abs(self.mean) + self.margin < NEGLIGIBLE:
            return "no effect"
        return "yes" if self.mean > self.margin else "reversed" if self.mean < -self.margin else "unclear"


def difference(better: Mapping[str, Any], worse: Mapping[str, Any], metric: str) -> Difference:
    """From the figures of two cells. One that has a single run stands for every seed."""
    by_seed, by_scene = (
        np.subtract([run[key] for run in better["runs"]], [run[key] for run in worse["runs"]])
        for key in (metric, f"{metric}_leaving_out")
    )
    seeds, scenes = by_scene.shape
    seed_sd = float(by_seed.std(ddof=1)) if seeds > 1 else np.nan
    scene_se = float(by_scene.mean(axis=0).std() * np.sqrt(scenes - 1)) if scenes > 1 else np.nan
    margin = stdtrit(scenes - 1, 0.975) * np.hypot(scene_se, np.nan_to_num(seed_sd) / np.sqrt(seeds))
    return Difference(float(by_seed.mean()), seed_sd, scene_se, float(margin))


def _variants(text: str, metric: str, condition: Condition, better: str, worse: str) -> Claim:
    where = "clean" if condition == "clean" else "disturbed"
    return Claim(
        f"{text}, {where}", metric, Cell(EVERYONE, better, condition), Cell(EVERYONE, worse, condition)
    )


def _teams(text: str, metric: str, better: str, worse: str) -> Claim:
    return Claim(text, metric, Cell(better, "hero"), Cell(worse, "hero"))


def _helps(team: str) -> Claim:
    return Claim(f"{team} beats the ego alone", "ap50", Cell(team, "hero"), Cell(team, "ego"))


_NOISY: Condition = "white+delay"
CLAIMS = (
    _helps("LP + CE"),
    _teams("Adding LS helps", "ap50", "LP + CE + LS", "LP + CE"),
    _teams("Adding CR helps, if only a little", "ap70", "LP + CE + LS + CR", "LP + CE + LS"),
    _teams("A LiDAR partner beats a camera", "ap50", "LP + LS", "LP + CE"),
    _helps("LP + roadside LS"),
    _helps("LP + roadside CE"),
    _teams("A roadside LiDAR beats a roadside camera", "ap50", "LP + roadside LS", "LP + roadside CE"),
    _variants("hero beats late fusion", "ap50", "clean", "hero", "nms"),
    _variants("hero beats late fusion", "ap50", _NOISY, "hero", "nms"),
    _variants("hero beats the ego alone", "ap50", _NOISY, "hero", "ego"),
    _variants("Pose refinement helps", "ap50", _NOISY, "refinement only", "neither"),
    _variants("Delay handling helps", "ap70", _NOISY, "delay handling only", "neither"),
    _variants("Both beat refinement only", "ap50", _NOISY, "hero", "refinement only"),
    _variants("Both beat delay handling only", "ap50", _NOISY, "hero", "delay handling only"),
    _variants("Max-evidence beats mean-box", "ap70", "clean", "hero", "mean-box"),
    _variants("Max-evidence beats mean-box", "ap70", _NOISY, "hero", "mean-box"),
    _variants("Max-evidence beats product-of-experts", "ap70", "clean", "hero", "product-of-experts"),
    _variants("Max-evidence beats product-of-experts", "ap50", _NOISY, "hero", "product-of-experts"),
    _variants("Max-score beats max-evidence", "ap70", "clean", "max-score", "hero"),
    _variants("Max-evidence beats max-score", "ap70", _NOISY, "hero", "max-score"),
    _variants("Beta-sum beats score-mean", "ap50", "clean", "hero", "score-mean"),
    _variants("Beta-sum beats score-mean", "ap50", _NOISY, "hero", "score-mean"),
    _variants("Reliability weights help Beta-sum", "ap50", "clean", "hero", "beta-sum, no reliability"),
)
"""Each is tested at the threshold where the paper makes it, or where its gap is larger."""
