"""The evidential head: Beta objectness for every cell, and a NIG for each value of its box.

It reads any (batch, channels, rows, columns) bird's-eye feature map. It has no anchors, and
every output is in metres or radians, so nothing needs rescaling before it goes on the wire.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

BOX_VALUES = 7

# RetinaNet's starting probability, which keeps the background from swamping the first steps.
_PRIOR = 0.01
# Bounds the evidence near 1e4, so that no one sender can outvote all others for ever.
_MAX_LOGIT = 9.0
# The median vehicle of OPV2V, rounded. Sizes are predicted as log ratios to it.
_TYPICAL_SIZE = (4.6, 2.0, 1.5)
# At least 3 degrees of freedom. As alpha nears 1 the variance diverges, whatever the errors.
_MIN_ALPHA = 1.5
# With nu = 1 and alpha = 2.5, the starting standard deviation is 0.2 m: between a LiDAR's and a
# camera's. Every detector starts there, which is what makes their values of nu comparable.
_START_BETA = 0.03
# Keeps exp() of an output, and products of two of them, well inside float32.
_MAX_LOG = 10.0
# Brings a cell's distance from the agent to order one.
_DISTANCE_UNIT = 50.0


class Objectness(NamedTuple):
    """Beta(alpha+, alpha-) for each cell, flat over batch, rows and columns.

    alpha+- = k (1 + exp(+-logit)), with k >= 1. So p = sigmoid(logit) exactly, and stage two
    starts from stage one's probabilities; and s = (1 - u) p rises with p at any k. With two free
    alphas the KL term drives s to zero at p = 1/2, which ranks a likely box below an unlikely one.
    """

    logit: Tensor
    surplus: Tensor
    """k = 1 + softplus(surplus)."""

    def alphas(self) -> tuple[Tensor, Tensor]:
        logit = self.logit.clamp(-_MAX_LOGIT, _MAX_LOGIT)
        k = 1 + functional.softplus(self.surplus)
        return k * (1 + logit.exp()), k * (1 + (-logit).exp())


class Boxes(NamedTuple):
    """What the head says of the object at some cells."""

    gamma: Tensor
    """(n, 7) the boxes. Yaw is known modulo pi here; `heading` settles the rest."""
    axis: Tensor
    """(n, 2) an estimate of (cos 2 yaw, sin 2 yaw), which has no seam to regress across."""
    heading: Tensor
    """(n, 2) its product with a unit vector is the logit that the object faces that way."""
    nu: Tensor
    """(n, 7), as are `alpha` and `beta`."""
    alpha: Tensor
    beta: Tensor

    def direction_logit(self, yaw: Tensor) -> Tensor:
        return self.heading[:, 0] * yaw.cos() + self.heading[:, 1] * yaw.sin()

    def directed(self) -> Tensor:
        """(n, 7) the boxes, each turned to face its likelier way. Yaw is in [-pi, pi]."""
        yaw = self.gamma[:, 6]
        reverse = torch.where(yaw > 0, yaw - math.pi, yaw + math.pi)
        yaw = torch.where(self.direction_logit(yaw) < 0, reverse, yaw)
        return torch.column_stack([self.gamma[:, :6], yaw])


def _perceptron(inputs: int, hidden: int, bias: list[float]) -> nn.Sequential:
    """Two layers, whose output starts very near `bias`."""
    last = nn.Linear(hidden, len(bias))
    nn.init.normal_(last.weight, std=1e-3)
    last.bias.data.copy_(torch.tensor(bias))
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(inplace=True), last)


class EvidentialHead(nn.Module):
    """Objectness is computed everywhere, but boxes only at the few cells that are asked for."""

    typical_size: Tensor

    def __init__(self, channels: int, hidden: int = 64) -> None:
        super().__init__()
        # A surplus of -3 starts k at 1.05.
        self.presence = _perceptron(channels, hidden, [math.log(_PRIOR / (1 - _PRIOR)), -3.0])
        # Offset, z, log size, axis and heading. atan2 has no gradient at an axis of zero.
        geometry = [0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]
        self.geometry = _perceptron(channels, 2 * hidden, geometry)
        self.uncertainty = _perceptron(channels + len(geometry) + 2, hidden, [0.0] * (3 * BOX_VALUES))
        self.register_buffer("typical_size", torch.tensor(_TYPICAL_SIZE), persistent=False)

    def objectness(self, features: Tensor) -> Objectness:
        hidden = self.presence[:-1](_by_cell(features))
        with torch.autocast(features.device.type, enabled=False):
            return Objectness(*self.presence[-1](hidden.float()).unbind(1))

    @torch.no_grad()
    def rescale(self, gain: float, shift: float) -> None:
        """Make every cell's logit `gain` x logit + `shift`."""
        last = self.presence[-1]
        assert isinstance(last, nn.Linear)
        last.weight[0] *= gain
        last.bias[0] = gain * last.bias[0] + shift

    def boxes(self, features: Tensor, cells: Tensor, centres: Tensor) -> Boxes:
        """The boxes at `cells` (n,), flat indices, whose middles lie at `centres` (n, 2)."""
        with torch.autocast(features.device.type, enabled=False):
            picked = _by_cell(features).index_select(0, cells).float()
            raw = self.geometry(picked)
            offset, z, log_size, axis, heading = torch.split(raw, [2, 1, 3, 2, 2], dim=1)
            size = self.typical_size * _bounded_exp(log_size)
            yaw = torch.atan2(axis[:, 1], axis[:, 0]) / 2
            gamma = torch.column_stack([centres + offset, z, size, yaw])

            # Errors along x and y depend on the box's own size and yaw, and on where it is.
            clues = torch.cat([picked, raw.detach(), centres.abs() / _DISTANCE_UNIT], dim=1)
            nu, alpha, beta = _bounded_exp(self.uncertainty(clues)).chunk(3, dim=1)
            return Boxes(gamma, axis, heading, nu, _MIN_ALPHA + alpha, _START_BETA * beta)


def _by_cell(features: Tensor) -> Tensor:
    """(cells, channels). A view, not a copy, of a channels-last map."""
    return features.permute(0, 2, 3, 1).flatten(0, 2)


def _bounded_exp(values: Tensor) -> Tensor:
    return values.clamp(-_MAX_LOG, _MAX_LOG).exp()
