"""Put the evidential head on a bird's-eye backbone of your own, and train both stages by hand.

The scenes here are a toy, so that this runs in seconds: noisy occupancy maps with a few cars.

    python examples/own_backbone.py
"""

import numpy as np
import torch
from torch import Tensor, nn

from hero_v2x.arrays import Floats
from hero_v2x.detectors.grid import Grid
from hero_v2x.detectors.head import EvidentialHead
from hero_v2x.detectors.losses import evidential_losses, warmup_losses
from hero_v2x.detectors.proposals import propose
from hero_v2x.detectors.rescaling import fit_rescaling
from hero_v2x.detectors.targets import assign, cell_centres

STEPS, BATCH = 150, 4

# Your network, and the ground that its output lies on: columns along x, rows along y.
grid = Grid.around(reach=(9.6, 9.6), cell=0.8)
torch.manual_seed(0)
backbone = nn.Sequential(
    *(nn.Conv2d(1, 16, 5, stride=2, padding=2), nn.BatchNorm2d(16), nn.ReLU()),
    *(nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU()),
    *(nn.Conv2d(32, 32, 3, padding=2, dilation=2), nn.BatchNorm2d(32), nn.ReLU()),
)
head = EvidentialHead(channels=32)


def scene(rng: np.random.Generator) -> tuple[Tensor, Floats]:
    """A (1, 48, 48) map of 0.4 m cells, and the two boxes on it."""
    centres = np.array([[-4.5, -4.5], [4.5, 4.5]]) + rng.uniform(-2, 2, (2, 2))
    boxes = np.column_stack([centres, np.tile([-1.0, 4.6, 2.0, 1.5], (2, 1)), rng.uniform(-0.5, 0.5, 2)])
    fine = Grid.around(reach=(9.6, 9.6), cell=0.4)
    cells = cell_centres(torch.arange(fine.size), fine).numpy() @ [1, 1j]
    local = (cells[:, None] - centres @ [1, 1j]) * np.exp(-1j * boxes[:, 6])
    occupied = ((abs(local.real) < 2.3) & (abs(local.imag) < 1.0)).any(axis=1)
    return torch.tensor(occupied + rng.normal(0, 0.3, fine.size)).float().view(1, 48, 48), boxes


def rescale(rng: np.random.Generator) -> None:
    """Make p right for the boxes that survive NMS, before stage two and after it."""
    maps, labels = zip(*(scene(rng) for _ in range(32)), strict=True)
    head.rescale(*fit_rescaling(propose(head, backbone.eval()(torch.stack(maps)), grid), labels))


rng = np.random.default_rng(0)
for stage, parameters in (1, [*backbone.parameters(), *head.parameters()]), (2, [*head.parameters()]):
    backbone.train(stage == 1).requires_grad_(stage == 1)
    optimizer = torch.optim.AdamW(parameters, lr=5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for step in range(STEPS):
        maps, labels = zip(*(scene(rng) for _ in range(BATCH)), strict=True)
        features, targets = backbone(torch.stack(maps)), assign(labels, [grid] * BATCH)
        if stage == 1:
            losses = warmup_losses(head, features, targets)
        else:
            losses = evidential_losses(head, features, targets, kl_weight=0.01 * min(2 * step / STEPS, 1))
        optimizer.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        nn.utils.clip_grad_norm_(parameters, 10)
        optimizer.step()
        schedule.step()
    rescale(rng)

occupancy, truth = scene(rng)
(found,) = propose(head, backbone(occupancy[None]), grid, min_probability=0.5)
for x, y in truth[:, :2]:
    print(f"truth  x {x:+.2f}          y {y:+.2f}")
for (x, y), (x_std, y_std), p in zip(
    found.boxes[:, :2], found.variance[:, :2] ** 0.5, found.probability, strict=True
):
    print(f"found  x {x:+.2f} +- {x_std:.2f}  y {y:+.2f} +- {y_std:.2f}  p {p:.3f}")
# `found.columns()` are the columns of a recording's `detections` table.
