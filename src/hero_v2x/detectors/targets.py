"""Which cells answer for which labelled box."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hero_v2x.arrays import Floats, Ints
from hero_v2x.compiled import kernel
from hero_v2x.detectors.grid import Grid

# Semi-axes of two ellipses about a box's centre, as shares of its length and width. A copy of a
# box slid by a third of a side overlaps it at IoU 0.5, and slid by 0.54 of one at IoU 0.3.
_CORE, _RIM = 0.35, 0.55


class Targets(NamedTuple):
    """The cells of a batch that regress a box. All others are background."""

    cells: Tensor
    """(n,) indices, flat over batch, rows and columns."""
    centres: Tensor
    """(n, 2) the middle of each cell."""
    boxes: Tensor
    """(n, 7) its labelled box."""
    core: Tensor
    """(n,) whether the cell should also fire. The rest learn the box in case they do."""
    labels: Sequence[Floats]
    """Each example's boxes, as given."""
    grids: Sequence[Grid]


def cell_centres(cells: Tensor, grid: Grid) -> Tensor:
    """(n, 2) x and y of the middles of `cells`, flat indices into a batch of such grids."""
    column, row = cells % grid.columns, cells // grid.columns % grid.rows
    x, y = grid.x_min + (column + 0.5) * grid.cell, grid.y_min + (row + 0.5) * grid.cell
    return torch.stack([x, y], dim=1)


def assign(boxes: Sequence[Floats], grids: Sequence[Grid]) -> Targets:
    """Targets for a batch, from each example's (n, 7) boxes and its grid. Grids share a shape."""
    cells, centres, owners, cores = [], [], [], []
    for example, (labelled, grid) in enumerate(zip(boxes, grids, strict=True)):
        owner, distance = _nearest_boxes(labelled, grid.x_min, grid.y_min, grid.cell, grid.rows, grid.columns)
        taken = np.flatnonzero(owner >= 0)
        cells.append(taken + example * grid.size)
        centres.append(cell_centres(torch.from_numpy(taken), grid))
        owners.append(labelled[owner[taken]])
        cores.append(distance[taken] <= _CORE)
    return Targets(
        torch.from_numpy(np.concatenate(cells)),
        torch.cat(centres),
        torch.from_numpy(np.concatenate(owners)).float(),
        torch.from_numpy(np.concatenate(cores)),
        boxes,
        grids,
    )


@kernel
def _nearest_boxes(
    boxes: Floats, x_min: float, y_min: float, cell: float, rows: int, columns: int
) -> tuple[Ints, Floats]:
    """For each cell, the nearest box within the rim (or -1), and how far it is in box sides."""
    owner = np.full(rows * columns, -1, np.int64)
    nearest = np.full(rows * columns, _RIM)
    for index in range(len(boxes)):
        x, y, _, length, width, _, yaw = boxes[index]
        cos, sin = math.cos(yaw), math.sin(yaw)
        home_row, home_column = math.floor((y - y_min) / cell), math.floor((x - x_min) / cell)
        span = math.ceil(_RIM * max(length, width) / cell)
        for row in range(max(home_row - span, 0), min(home_row + span + 1, rows)):
            for column in range(max(home_column - span, 0), min(home_column + span + 1, columns)):
                dx, dy = x_min + (column + 0.5) * cell - x, y_min + (row + 0.5) * cell - y
                distance = math.hypot((dx * cos + dy * sin) / length, (dy * cos - dx * sin) / width)
                if row == home_row and column == home_column:
                    distance = 0.0  # A box narrower than a cell still gets one.
                if distance < nearest[row * columns + column]:
                    nearest[row * columns + column] = distance
                    owner[row * columns + column] = index
    return owner, nearest
