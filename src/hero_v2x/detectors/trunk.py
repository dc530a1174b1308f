"""The bird's-eye network that all four detectors share."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from hero_v2x.detectors.settings import TrunkSettings


class Normed(nn.Sequential):
    """A convolution, batch normalisation and, unless it is `linear`, a ReLU."""

    def __init__(self, convolution: nn.Conv2d | nn.ConvTranspose2d, linear: bool = False) -> None:
        activation = nn.Identity() if linear else nn.ReLU(inplace=True)
        super().__init__(convolution, nn.BatchNorm2d(convolution.out_channels), activation)

    def fold(self) -> None:
        """Merge the normalisation into the convolution, for inference only."""
        convolution, norm, _ = self
        assert isinstance(convolution, nn.Conv2d | nn.ConvTranspose2d)
        assert isinstance(norm, nn.BatchNorm2d)
        self[0] = fuse_conv_bn_eval(convolution, norm, transpose=convolution.transposed)
        self[1] = nn.Identity()


def convolve(inputs: int, outputs: int, size: int = 3, stride: int = 1, linear: bool = False) -> Normed:
    return Normed(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), linear)


class Residual(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            convolve(inputs, outputs, stride=stride), convolve(outputs, outputs, linear=True)
        )
        same = inputs == outputs and stride == 1
        # The usual strided 1x1 skips most cells of a sparse map. With few channels, its backward pass
        # also crashes oneDNN in bfloat16 (torch 2.14).
        self.shortcut = (
            nn.Identity()
            if same
            else Normed(nn.Conv2d(inputs, outputs, stride, stride, bias=False), linear=True)
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu_(self.branch(features).add_(self.shortcut(features)))


class Trunk(nn.Module):
    """Residual stages of falling resolution, each brought back to the first's and merged."""

    def __init__(self, inputs: int, stride: int, settings: TrunkSettings) -> None:
        super().__init__()
        self.stages, self.laterals = nn.ModuleList(), nn.ModuleList()
        for level, (width, blocks) in enumerate(zip(settings.widths, settings.blocks, strict=True)):
            first = Residual(inputs, width, 2 if level else stride)
            rest = (Residual(width, width) for _ in range(blocks - 1))
            self.stages.append(nn.Sequential(first, *rest))
            up = nn.ConvTranspose2d(width, settings.lateral, 2**level, 2**level, bias=False)
            self.laterals.append(Normed(up) if level else convolve(width, settings.lateral, 1))
            inputs = width
        self.merge = nn.Sequential(
            convolve(settings.lateral * len(self.stages), settings.channels, 1),
            convolve(settings.channels, settings.channels),
        )

    def forward(self, features: Tensor) -> Tensor:
        levels = []
        for stage, lateral in zip(self.stages, self.laterals, strict=True):
            features = stage(features)
            levels.append(lateral(features))
        merged: Tensor = self.merge(torch.cat(levels, dim=1))
        return merged
