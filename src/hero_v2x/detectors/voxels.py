"""Points into voxels, and voxel features onto the bird's-eye map: what LiDAR encoders share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hero_v2x.detectors.grid import Grid
from hero_v2x.detectors.sparse import Sites

# Brings x and y to order one, like a point's other features.
_RANGE_UNIT = 50.0


class Scans(NamedTuple):
    """A batch of clouds, laid end to end."""

    points: Tensor
    """(n, 4) x, y, z, intensity, in the agent's frame."""
    example: Tensor
    """(n,) which cloud each point is from."""
    grids: tuple[Grid, ...]
    """The ground that each cloud is seen over. All have one shape."""


class Voxels(NamedTuple):
    sites: Sites
    site: Tensor
    """(points,) the site of each point in range."""
    counts: Tensor
    """(sites,) points in each."""
    features: Tensor
    """(points, 7) place in the voxel from -1 to 1 on each axis; then x, y, z and intensity."""

    def means(self, values: Tensor) -> Tensor:
        """(sites, k) the mean of (points, k) `values` over each site."""
        sums = values.new_zeros(len(self.sites), values.shape[1]).index_add_(0, self.site, values)
        return sums / self.counts[:, None]


def voxelize(scans: Scans, cell: float, heights: tuple[float, float], layers: int) -> Voxels:
    """Every point in range is kept: there is no cap on voxels, or on the points in one."""
    rows, columns = scans.grids[0].shape_at(cell)
    size, limit, unit, *corners = scans.points.new_tensor(
        [
            (cell, cell, (heights[1] - heights[0]) / layers),
            (columns, rows, layers),
            (_RANGE_UNIT, _RANGE_UNIT, 1.0),
            *((grid.x_min, grid.y_min, heights[0]) for grid in scans.grids),
        ]
    )
    place = (scans.points[:, :3] - torch.stack(corners).index_select(0, scans.example)) / size
    kept = ((place >= 0) & (place < limit)).all(dim=1).nonzero()[:, 0]
    points, example, place = (values.index_select(0, kept) for values in (scans.points, scans.example, place))
    column, row, layer = place.long().unbind(1)
    coordinates = torch.stack([example.long(), row, column, layer], dim=1)
    sites, site = Sites.of(coordinates, (rows, columns, layers))
    counts = site.new_zeros(len(sites)).index_add_(0, site, torch.ones_like(site))
    features = torch.cat([2 * place.frac() - 1, points[:, :3] / unit, points[:, 3:]], dim=1)
    return Voxels(sites, site, counts, features)


def paint(features: Tensor, sites: Sites, examples: int) -> Tensor:
    """(examples, channels, rows, columns), channels last, from the features of one-layer sites."""
    rows, columns, _ = sites.shape
    example, row, column, _ = sites.coordinates.unbind(1)
    canvas = features.new_zeros(examples * rows * columns, features.shape[1])
    canvas.index_copy_(0, (example * rows + row) * columns + column, features)
    return canvas.view(examples, rows, columns, -1).permute(0, 3, 1, 2)


class SiteNorm(nn.BatchNorm1d):
    """Batch normalisation and ReLU over sites, of which a batch may hold one or none."""

    def forward(self, features: Tensor) -> Tensor:
        learning = self.training and len(features) > 1
        return functional.batch_norm(
            features, self.running_mean, self.running_var, self.weight, self.bias, learning
        ).relu_()
