"""The SECOND encoder (Yan et al., Sensors 2018)."""

import math

from torch import Tensor, nn

from hero_v2x.detectors.settings import SecondSettings
from hero_v2x.detectors.sparse import Neighbours, Sites, SparseConvolution
from hero_v2x.detectors.voxels import Scans, SiteNorm, paint, voxelize


class _Layer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.convolution, self.norm = SparseConvolution(inputs, outputs), SiteNorm(outputs)

    def forward(self, features: Tensor, neighbours: Neighbours) -> Tensor:
        normed: Tensor = self.norm(self.convolution(features, neighbours))
        return normed


class SecondEncoder(nn.Module):
    """Voxel means, sparse 3D convolutions of falling resolution, then height into channels."""

    def __init__(self, settings: SecondSettings, heights: tuple[float, float]) -> None:
        super().__init__()
        self.voxel, self.heights = settings.voxel, heights
        self.layers = max(round((heights[1] - heights[0]) / settings.voxel), 1)
        widths = settings.widths
        self.embed = nn.Sequential(nn.Linear(7, widths[0], bias=False), SiteNorm(widths[0]))
        self.levels = nn.ModuleList(
            nn.ModuleList(_Layer(width, width) for _ in range(settings.layers)) for width in widths
        )
        self.descents = nn.ModuleList(map(_Layer, widths[:-1], widths[1:]))
        stack = widths[-1] * math.ceil(self.layers / 2 ** len(self.descents))
        self.flatten = nn.Sequential(
            nn.Linear(stack, settings.channels, bias=False), SiteNorm(settings.channels)
        )

    def forward(self, scans: Scans) -> Tensor:
        voxels = voxelize(scans, self.voxel, self.heights, self.layers)
        sites, features = voxels.sites, self.embed(voxels.means(voxels.features))
        for index, level in enumerate(self.levels):
            if index:
                finer, sites = sites, sites.halved()
                features = self.descents[index - 1](features, Neighbours(finer, sites))
            neighbours = Neighbours(sites, sites)
            for layer in level.children():
                features = layer(features, neighbours)

        rows, columns, layers = sites.shape
        on_ground = sites.coordinates.clone()
        on_ground[:, 3] = 0
        ground, stack = Sites.of(on_ground, (rows, columns, 1))
        stacks = features.new_zeros(len(ground), layers, features.shape[1])
        stacks[stack, sites.coordinates[:, 3]] = features
        return paint(self.flatten(stacks.flatten(1)), ground, len(scans.grids))
