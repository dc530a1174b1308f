"""The Lift-Splat encoder (Philion and Fidler, ECCV 2020), on an image backbone from timm."""

from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from hero_v2x.detectors.grid import Grid
from hero_v2x.detectors.settings import LiftSplatSettings
from hero_v2x.detectors.targets import cell_centres
from hero_v2x.detectors.trunk import Residual, convolve

STRIDE = 8
"""Pixels to the side of a patch: the piece of an image that gets one depth and one feature."""

# timm's index of the stride 8 map, in both backbones.
_FIRST_LEVEL = 2
# Vehicles fill a few patches in a hundred, and theirs are the only depths that matter.
_VEHICLE_WEIGHT = 20.0
# The ground at 50 m is 0.04 below the horizon in slope: this makes such steps tell.
_SLOPE_GAIN = 8.0
# Channels that describe a patch's ray, or a cell's place. Eight keeps tensor cores aligned.
_CLUES = 8


class Views(NamedTuple):
    """A batch of images. Each example may have any number of cameras."""

    images: Tensor
    """(cameras, height, width, 3) bytes."""
    rays: Tensor
    """(cameras, 3, 4): pixel (u, v) at depth d is at rays @ (u d, v d, d, 1) for the agent."""
    example: Tensor
    """(cameras,) which example each image is from."""
    grids: tuple[Grid, ...]
    """One for each example, all the same."""


class Depths(NamedTuple):
    """Labels for the patches of a batch of images, each (cameras, rows, columns)."""

    metres: Tensor
    """Zero where unknown."""
    on_vehicle: Tensor


class LiftSplatEncoder(nn.Module):
    """Spreads each patch's feature along its ray, by a predicted distribution over depth."""

    depths: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: LiftSplatSettings, heights: tuple[float, float], pretrained: bool) -> None:
        super().__init__()
        self.cell, self.heights, self.channels = settings.cell, heights, settings.channels
        # The "getter" form drops the layers past the last map that is asked for.
        backbone: Any = timm.create_model(
            settings.backbone,
            pretrained=pretrained,
            features_only=True,
            feature_cls="getter",
            out_indices=range(_FIRST_LEVEL, _FIRST_LEVEL + settings.levels),
        )
        self.backbone = backbone
        widths = backbone.feature_info.channels()
        self.laterals = nn.ModuleList(convolve(width, settings.neck, 1) for width in widths)
        self.neck = nn.Sequential(
            convolve(settings.neck + _CLUES, settings.neck),
            Residual(settings.neck, settings.neck),
            Residual(settings.neck, settings.neck),
        )
        # One bin more than is splatted, for the sky and whatever else is out of range.
        self.depth = nn.Conv2d(settings.neck, settings.bins + 1, 1)
        self.context = nn.Conv2d(settings.neck, settings.channels, 1)
        self.mix = convolve(settings.channels + _CLUES, settings.channels, 1)

        # Bins widen linearly with distance, the last being five times the first.
        steps = torch.linspace(1, 5, settings.bins - 1).cumsum(0)
        near, far = settings.depths
        depths = near + (far - near) * functional.pad(steps / steps[-1], (1, 0))
        self.register_buffer("depths", depths, persistent=False)
        for name, key in (("mean", "mean"), ("deviation", "std")):
            values = 255 * torch.tensor(backbone.pretrained_cfg[key])
            self.register_buffer(name, values, persistent=False)

    def forward(self, views: Views) -> tuple[Tensor, Tensor]:
        """The bird's-eye map, and (cameras, bins + 1, rows, columns) logits of depth."""
        images = ((views.images - self.mean) / self.deviation).permute(0, 3, 1, 2)
        maps = zip(self.laterals, self.backbone(images), strict=True)
        features, *coarser = (lateral(level) for lateral, level in maps)
        for level in coarser:
            features = features + functional.interpolate(level, features.shape[2:]).to(level.dtype)

        directions = _directions(views.rays, *features.shape[2:])
        origins = views.rays[:, None, None, :, 3].expand_as(directions)
        features = self.neck(_with_clues(features, _ray_clues(directions, origins)))
        logits = self.depth(features).float()
        points = origins[..., None, :] + directions[..., None, :] * self.depths[:, None]
        weights = logits.permute(0, 2, 3, 1).softmax(dim=3)[..., :-1]
        ground = self._splat(self.context(features), weights, points, views).to(features.dtype)
        clues = _place_clues(views.grids[0], self.cell, ground.device)
        return self.mix(_with_clues(ground, clues.expand(len(ground), -1, -1, -1))), logits

    def _splat(self, context: Tensor, weights: Tensor, points: Tensor, views: Views) -> Tensor:
        """Each cell's mean of weight x context, over the (patch, depth) points that fall in it.

        A weighted `embedding_bag` sums them without ever holding the product of every depth with
        every channel, which is most of the memory of the usual implementation.
        """
        grid = views.grids[0]
        rows, columns = grid.shape_at(self.cell)
        x, y, z = points.unbind(-1)
        column, row = ((x - grid.x_min) / self.cell).floor(), ((y - grid.y_min) / self.cell).floor()
        inside = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        inside &= (z >= self.heights[0]) & (z < self.heights[1])
        cells = (views.example.view(-1, 1, 1, 1) * rows + row.int()) * columns + column.int()

        kept = inside.flatten().nonzero()[:, 0]
        cells, order = cells.flatten()[kept].sort(stable=True)
        kept = kept[order]
        every_cell = torch.arange(len(views.grids) * rows * columns + 1, device=cells.device)
        bounds = torch.searchsorted(cells, every_cell.to(cells.dtype))
        # Many more rays cross a near cell than a far one. The mean evens that out, and the factor
        # restores the scale that spreading a patch over its bins took away.
        share = len(self.depths) ** 0.5 / bounds.diff()[cells]
        pooled = functional.embedding_bag(
            kept // len(self.depths),
            context.permute(0, 2, 3, 1).flatten(0, 2).float(),
            bounds[:-1],
            mode="sum",
            per_sample_weights=weights.flatten().gather(0, kept) * share,
        )
        return pooled.view(-1, rows, columns, self.channels).permute(0, 3, 1, 2)

    def depth_loss(self, logits: Tensor, labels: Depths) -> Tensor:
        """Cross-entropy against the two bins about each label, shared so as to average to it."""
        bins = len(self.depths)
        lower = (torch.searchsorted(self.depths, labels.metres) - 1).clamp(0, bins - 2)
        upper_share = ((labels.metres - self.depths[lower]) / self.depths.diff()[lower]).clamp(0, 1)
        log_p = logits.log_softmax(dim=1)
        below, above = log_p.gather(1, torch.stack([lower, lower + 1], dim=1)).unbind(1)
        in_range = torch.lerp(below, above, upper_share)
        likelihood = torch.where(labels.metres > self.depths[-1], log_p[:, bins], in_range)
        weight = (labels.metres > 0) * torch.where(labels.on_vehicle, _VEHICLE_WEIGHT, 1.0)
        return -(weight * likelihood).sum() / weight.sum().clamp_min(1)


def _directions(rays: Tensor, rows: int, columns: int) -> Tensor:
    """(cameras, rows, columns, 3) each patch's ray in the agent's frame, per metre of depth."""
    v, u = ((torch.arange(size, device=rays.device) + 0.5) * STRIDE for size in (rows, columns))
    along_u, along_v, corner = rays[:, None, None, :, :3].unbind(-1)
    return along_u * u[:, None] + along_v * v[:, None, None] + corner


def _ray_clues(directions: Tensor, origins: Tensor) -> Tensor:
    """A convolution cannot tell where in an image it is, and that is the best clue to depth."""
    slope = directions[..., 2] * _SLOPE_GAIN
    # Nearly the depth at which the ray meets a level road, up to the camera's height.
    to_road = 1 / (-slope).clamp_min(0.2)
    length = directions[..., :2].norm(dim=-1)
    bearing = directions[..., :2] / length[..., None].clamp_min(1e-6)
    return torch.stack([slope, to_road, length, origins[..., 2], *bearing.unbind(-1)], dim=-1)


def _place_clues(grid: Grid, cell: float, device: torch.device) -> Tensor:
    """(1, rows, columns, 3) bearing and range, which relate a view of a car to its yaw."""
    fine = Grid(grid.x_min, grid.y_min, cell, *grid.shape_at(cell))
    centres = cell_centres(torch.arange(fine.size, device=device), fine)
    distance = centres.norm(dim=1, keepdim=True).clamp_min(cell)
    clues = torch.cat([centres / distance, distance.log()], dim=1)
    return clues.view(1, fine.rows, fine.columns, -1)


def _with_clues(features: Tensor, clues: Tensor) -> Tensor:
    padded = functional.pad(clues.to(features.dtype), (0, _CLUES - clues.shape[-1]))
    return torch.cat([features, padded.permute(0, 3, 1, 2)], dim=1)
