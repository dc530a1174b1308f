"""Evidence for a detector that gives only boxes and scores."""

import numpy as np
from pydantic import field_validator

from hero_v2x.arrays import Floats, Records
from hero_v2x.messages.evidence import joint_score
from hero_v2x.messages.network import Network, sigmoid
from hero_v2x.stored import Stored

INPUTS = ("logit_score", "log_range", "log_length", "log_width", "log_height", "end_on", "side_on")
BOX_ERRORS = ("along", "across", "log_length", "log_width")
"""Along and across the box's axis, both counted away from the sensor; then the logarithms of size ratios."""

# The Beta likelihood depends on p alone, so S cannot be fitted from outcomes. Ours grows with the chance
# that the box is both real and well placed. These four values were chosen on the fit recordings.
_BASE_STRENGTH, _STRENGTH_GAIN = 4.0, 20.0
_WELL_PLACED = 0.5  # metres
_NU_TIMES_VARIANCE = 0.3
# Nearer boxes are all alike, so that no model can learn to favour a box for being where the ego is.
_NEAREST = 10.0
_PROBABILITY_RANGE = (0.02, 0.995)


class DetectorModel(Stored):
    """What one detector's boxes are worth, as functions of `INPUTS`."""

    existence: Network
    """Log-odds that the box overlaps an object at IoU 0.5."""
    bias: Network
    """The mean of each of `BOX_ERRORS`."""
    spread: Network
    """Log-variance of what is left along and across."""

    @field_validator("existence")
    @classmethod
    def _check_existence(cls, network: Network) -> Network:
        return network.require(INPUTS, 1)

    @field_validator("bias")
    @classmethod
    def _check_bias(cls, network: Network) -> Network:
        return network.require(INPUTS, len(BOX_ERRORS))

    @field_validator("spread")
    @classmethod
    def _check_spread(cls, network: Network) -> Network:
        return network.require(INPUTS, 2)

    def complete(self, proposals: Records) -> Records:
        """A copy with every NaN in the evidence filled. What a proposal brings along passes through.

        Boxes that bring no covariance also lose their bias.
        """
        p = proposals.copy()
        _fill(p, "score", joint_score(p["alpha_pos"], p["alpha_neg"]))
        inputs = describe(p)
        bare = np.isnan(p["var_x"])
        along, across = np.exp(self.spread(inputs)).T
        cos, sin = np.cos(p["yaw"]), np.sin(p["yaw"])
        _fill(p, "var_x", along * cos**2 + across * sin**2)
        _fill(p, "var_y", along * sin**2 + across * cos**2)
        p["cov_xy"] = np.where(bare, (along - across) * cos * sin, np.nan_to_num(p["cov_xy"]))
        variance = (p["var_x"] + p["var_y"]) / 2
        _fill(p, "nu", _NU_TIMES_VARIANCE / variance)

        real = sigmoid(self.existence(inputs)[:, 0]).clip(*_PROBABILITY_RANGE)
        well_placed = -np.expm1(-(_WELL_PLACED**2) / (2 * variance))
        # Both alphas must reach 1, which takes S >= 1 / min(p, 1 - p).
        total = np.maximum(
            _BASE_STRENGTH + _STRENGTH_GAIN * real * well_placed, 1 / np.minimum(real, 1 - real)
        )
        _fill(p, "alpha_pos", np.maximum(total * real, 1))
        _fill(p, "alpha_neg", np.maximum(total * (1 - real), 1))

        # A bad value stays in its own field, so that the check which follows names the right one.
        bias = np.nan_to_num(self.bias(inputs), posinf=0, neginf=0) * bare[:, None]
        shift = np.einsum("nk,nkd->nd", bias[:, :2], np.nan_to_num(outward_axes(p)))
        p["x"] += shift[:, 0]
        p["y"] += shift[:, 1]
        p["length"] *= np.exp(bias[:, 2])
        p["width"] *= np.exp(bias[:, 3])
        return p


def describe(proposals: Records) -> Floats:
    """`INPUTS` for each proposal."""
    score = proposals["score"].clip(1e-4, 1 - 1e-4)
    aspect = np.arctan2(proposals["y"], proposals["x"]) - proposals["yaw"]
    return np.column_stack(
        (
            np.log(score / (1 - score)),
            np.log(np.maximum(np.hypot(proposals["x"], proposals["y"]), _NEAREST)),
            *(np.log(proposals[name]) for name in ("length", "width", "height")),
            np.abs(np.cos(aspect)),
            np.abs(np.sin(aspect)),
        )
    )


def outward_axes(proposals: Records) -> Floats:
    """Unit vectors (n, 2, 2) along and across each box, each pointing away from the sensor."""
    cos, sin = np.cos(proposals["yaw"]), np.sin(proposals["yaw"])
    axes = np.stack((cos, sin, -sin, cos), axis=1).reshape(-1, 2, 2)
    outward = axes[:, :, 0] * proposals["x"][:, None] + axes[:, :, 1] * proposals["y"][:, None]
    return np.where(outward[:, :, None] < 0, -axes, axes)


def _fill(proposals: Records, name: str, values: Floats) -> None:
    np.copyto(proposals[name], values, where=np.isnan(proposals[name]))


def _linear(*rows: tuple[float, float, float, float]) -> Network:
    """Each row is a bias, and weights for the score's log-odds and the logarithms of length and width."""
    return Network(
        inputs=INPUTS,
        # Sizes count only from a person's up to a small car's.
        low=(-5.0, 0.0, -0.7, -0.7, 0.0, 0.0, 0.0),
        high=(5.0, 0.0, 1.2, 0.5, 0.0, 0.0, 0.0),
        output=tuple((bias, score, 0.0, length, width, 0.0, 0.0, 0.0) for bias, score, length, width in rows),
    )


BUILT_IN = DetectorModel(
    existence=_linear((1.0, 1.6, 0.0, 0.0)),
    bias=_linear(*[(0.0, 0.0, 0.0, 0.0)] * len(BOX_ERRORS)),
    spread=_linear((-4.1, -0.6, 1.5, 0.0), (-4.15, -0.6, 0.0, 1.5)),
)
"""For a detector with no calibration: a compromise among the four LiDAR detectors of the fit recordings. At a
score of 0.5 a car is placed to 0.32 m along and 0.18 m across; that a person is placed to 0.09 m is our guess."""
