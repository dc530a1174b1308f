"""Muon (Jordan et al., 2024) for hidden layers, and AdamW for the rest, as one optimiser.

`torch.optim.Muon` takes only matrices, and would need a second optimiser beside it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

# Muon's published momentum, and its five steps of a quintic Newton-Schulz iteration.
_MOMENTUM = 0.95
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
# Gives an update the size that AdamW's has, so that they share a learning rate (Liu et al., 2025).
_ADAM_SIZE = 0.2
# Narrower layers are inputs, outputs and depthwise convolutions, which Muon is not meant for.
_WIDE = 32


class Muon(torch.optim.AdamW):
    """A wide layer follows its momentum with all singular values set near 1, so weak directions learn too."""

    def __init__(
        self, parts: Iterable[tuple[Iterable[Tensor], float]], weight_decay: float, dtype: torch.dtype
    ) -> None:
        """`parts` are parameters with their learning rate. `dtype` is that of the iteration."""
        groups: list[dict[str, Any]] = []
        for parameters, rate in parts:
            learning = [parameter for parameter in parameters if parameter.requires_grad]
            layers = [parameter for parameter in learning if parameter.ndim > 1]
            groups += [
                {"params": [layer for layer in layers if _is_wide(layer)], "lr": rate, "orthogonal": True},
                {"params": [layer for layer in layers if not _is_wide(layer)], "lr": rate},
                {"params": [each for each in learning if each.ndim <= 1], "lr": rate, "weight_decay": 0.0},
            ]
        super().__init__(groups, weight_decay=weight_decay, betas=(0.9, 0.99), fused=True)
        self._dtype = dtype

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        for group in self.param_groups:
            if group.get("orthogonal"):
                self._step_orthogonally(group)
        super().step()
        return loss

    @torch.no_grad()
    def _step_orthogonally(self, group: dict[str, Any]) -> None:
        # Layers of one shape go through together, which spares a GPU most of its kernel launches.
        alike = defaultdict(list)
        for weight in group["params"]:
            alike[weight.shape].append(weight)
        for shape, weights in alike.items():
            gradients = torch.stack([weight.grad for weight in weights]).flatten(2)
            state = self.state[weights[0]]
            if not state:
                # AdamW expects a step count in any state that it loads.
                state.update(momentum=torch.zeros_like(gradients), step=torch.zeros(()))
            momentum = state["momentum"]
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            updates = orthogonalise(gradients.lerp_(momentum, _MOMENTUM).to(self._dtype))
            size = _ADAM_SIZE * max(updates.shape[1:]) ** 0.5
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.reshape(shape), alpha=-group["lr"] * size)
                weight.grad = None  # So AdamW passes over it.


def _is_wide(layer: Tensor) -> bool:
    return min(len(layer), layer[0].numel()) >= _WIDE


def orthogonalise(matrices: Tensor) -> Tensor:
    """(n, rows, columns) with the same singular vectors, and singular values of roughly 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    a, b, c = _QUINTIC
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-7)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
