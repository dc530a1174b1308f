"""The PointPillars encoder (Lang et al., CVPR 2019)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hero_v2x.detectors.settings import PillarSettings
from hero_v2x.detectors.voxels import Scans, SiteNorm, paint, voxelize


class PillarEncoder(nn.Module):
    """One linear layer over points, and the maximum over each pillar."""

    def __init__(self, settings: PillarSettings, heights: tuple[float, float]) -> None:
        super().__init__()
        self.cell, self.heights = settings.cell, heights
        self.linear = nn.Linear(10, settings.channels, bias=False)
        self.norm = SiteNorm(settings.channels)

    def forward(self, scans: Scans) -> Tensor:
        pillars = voxelize(scans, self.cell, self.heights, layers=1)
        place = pillars.features[:, :3]
        from_mean = place - pillars.means(place).index_select(0, pillars.site)
        points = self.linear(torch.cat([pillars.features, from_mean], dim=1))
        starts = pillars.counts.cumsum(0) - pillars.counts
        # The maximum commutes with a rising normalisation and ReLU, so they can come after it,
        # where there are several times fewer rows.
        pooled = functional.embedding_bag(pillars.site.argsort(), points, starts, mode="max")
        return paint(self.norm(pooled), pillars.sites, len(scans.grids))
