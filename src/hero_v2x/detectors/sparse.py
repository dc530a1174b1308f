"""Sparse 3D convolution in plain PyTorch, so that it trains on a CPU as well as on a GPU.

A convolution is one gather through a table of neighbours, and one matrix product. Its backward
pass gathers through the inverse table, so it needs no atomic additions and is deterministic.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

_TAPS = 27
# Below any key that is searched for, a step off the first row included.
_NO_KEY = -(2**40)


@dataclass(frozen=True)
class Sites:
    """The occupied voxels of a batch of volumes."""

    keys: Tensor
    """(n,) sorted, distinct flat indices into (batch, rows + 1, columns + 1, layers + 1).

    The spare slot on each axis is never occupied, so a step off one edge finds nothing, where it
    would otherwise wrap round to the opposite edge.
    """
    shape: tuple[int, int, int]
    """Rows, columns and layers."""

    @classmethod
    def of(cls, coordinates: Tensor, shape: tuple[int, int, int]) -> tuple[Self, Tensor]:
        """The distinct sites among (n, 4) batch, row, column, layer; and each row's site."""
        keys, inverse = torch.unique(_flatten(coordinates, shape), return_inverse=True)
        return cls(keys, shape), inverse

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def coordinates(self) -> Tensor:
        """(n, 4) batch, row, column, layer."""
        rest, axes = self.keys, []
        for size in reversed(self.shape):
            axes.append(rest % (size + 1))
            rest = rest // (size + 1)
        return torch.stack([rest, *reversed(axes)], dim=1)

    def halved(self) -> Self:
        """The sites that a convolution of size 3, stride 2 and padding 1 makes non-zero."""
        rows, columns, layers = ((size + 1) // 2 for size in self.shape)
        shape = rows, columns, layers
        # Input i feeds outputs floor(i / 2) and ceil(i / 2), on each axis.
        batch, *axes = self.coordinates.unbind(1)
        keys = batch[:, None]
        for axis, size in zip(axes, shape, strict=True):
            either = torch.stack([axis // 2, ((axis + 1) // 2).clamp_max(size - 1)], dim=1)
            keys = (keys[:, :, None] * (size + 1) + either[:, None, :]).flatten(1)
        return type(self)(torch.unique(keys), shape)


def _flatten(coordinates: Tensor, shape: tuple[int, int, int]) -> Tensor:
    keys, *axes = coordinates.unbind(1)
    for axis, size in zip(axes, shape, strict=True):
        keys = keys * (size + 1) + axis
    return keys


class Neighbours:
    """Which input site lies under each tap of each output site's 3x3x3 kernel."""

    def __init__(self, inputs: Sites, outputs: Sites) -> None:
        """`outputs` is `inputs` itself (a submanifold convolution) or `inputs.halved()`."""
        self._inputs, self._submanifold = len(inputs), outputs is inputs
        centres = inputs.keys
        if not self._submanifold:
            doubled = torch.column_stack([outputs.coordinates[:, 0], outputs.coordinates[:, 1:] * 2])
            centres = _flatten(doubled, inputs.shape)
        _, columns, layers = inputs.shape
        step = torch.arange(-1, 2, device=centres.device)
        stacks = (step[:, None] * (columns + 1) + step).flatten() * (layers + 1)

        # The three voxels of a vertical stack have consecutive keys: one search finds them all.
        wanted = centres[:, None] + stacks - 1
        place = torch.searchsorted(inputs.keys, wanted, out_int32=True)
        keys = functional.pad(inputs.keys, (0, 1), value=_NO_KEY)
        taps = []
        for layer in range(3):
            found = keys.index_select(0, place.flatten()).view_as(wanted) == wanted + layer
            taps.append(torch.where(found, place, len(inputs)))
            place = place + found
        self.table = torch.stack(taps, dim=2).flatten(1)
        """(outputs, 27) input rows. An empty voxel is one past the last row."""

    @cached_property
    def inverse(self) -> Tensor:
        """(inputs, 27) the output row that reads each input through each tap, likewise."""
        if self._submanifold:
            return self.table.flip(1)
        outputs = len(self.table)
        rows = torch.arange(outputs, dtype=self.table.dtype, device=self.table.device)
        inverse = self.table.new_full((self._inputs + 1, _TAPS), outputs)
        return inverse.scatter_(0, self.table.long(), rows[:, None].expand(-1, _TAPS))[:-1]


def _gather(features: Tensor, table: Tensor) -> Tensor:
    """(len(table), 27 channels), with zeros for empty voxels."""
    padded = functional.pad(features, (0, 0, 0, 1))
    return padded.index_select(0, table.flatten()).view(len(table), _TAPS * features.shape[1])


class _Convolve(torch.autograd.Function):
    """Keeps the input for the backward pass, not its 27 times larger gathered copy."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, neighbours: Neighbours) -> Tensor:
        context.save_for_backward(features, weight)
        context.neighbours = neighbours
        return _gather(features, neighbours.table) @ weight.flatten(1).T

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        features, weight = context.saved_tensors
        gathered = _gather(gradients[0], context.neighbours.inverse)
        to_features = gathered @ weight.transpose(0, 1).flatten(0, 1)
        to_weight = (features.T @ gathered).unflatten(1, (_TAPS, -1)).permute(2, 1, 0)
        return to_features, to_weight.contiguous(), None


class SparseConvolution(nn.Module):
    """A 3x3x3 convolution without bias, over (sites, channels) features."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(_TAPS * inputs)  # As torch starts a dense convolution.
        self.weight = nn.Parameter(torch.empty(outputs, _TAPS, inputs).uniform_(-bound, bound))

    def forward(self, features: Tensor, neighbours: Neighbours) -> Tensor:
        result: Tensor = _Convolve.apply(features, self.weight.to(features.dtype), neighbours)
        return result
