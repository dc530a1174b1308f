"""A whole detector: an encoder for its sensor, the trunk, and the evidential head."""

import torch
from torch import Tensor, nn

from hero_v2x.detectors.head import EvidentialHead
from hero_v2x.detectors.lift_splat import LiftSplatEncoder, Views
from hero_v2x.detectors.pillars import PillarEncoder
from hero_v2x.detectors.second import SecondEncoder
from hero_v2x.detectors.settings import DetectorSettings, LiftSplatSettings, PillarSettings, SecondSettings
from hero_v2x.detectors.trunk import Trunk
from hero_v2x.detectors.voxels import Scans


class Detector(nn.Module):
    """Calling it gives the features that `self.head` reads, and a camera's depth logits."""

    encoder: PillarEncoder | SecondEncoder | LiftSplatEncoder

    def __init__(self, settings: DetectorSettings, pretrained: bool = False) -> None:
        """With `pretrained`, an image backbone starts from timm's ImageNet weights."""
        super().__init__()
        self.settings = settings
        match settings.encoder:
            case PillarSettings() as pillars:
                self.encoder = PillarEncoder(pillars, settings.heights)
            case SecondSettings() as second:
                self.encoder = SecondEncoder(second, settings.heights)
            case LiftSplatSettings() as cameras:
                self.encoder = LiftSplatEncoder(cameras, settings.heights, pretrained)
        self.trunk = Trunk(settings.encoder.channels, settings.stride, settings.trunk)
        self.head = EvidentialHead(settings.trunk.channels)
        self.to(memory_format=torch.channels_last)

    def encode(self, inputs: Scans | Views) -> tuple[Tensor, Tensor | None]:
        ground, depth_logits = (
            self.encoder(inputs) if isinstance(inputs, Views) else (self.encoder(inputs), None)
        )
        return ground.contiguous(memory_format=torch.channels_last), depth_logits

    def forward(self, inputs: Scans | Views) -> tuple[Tensor, Tensor | None]:
        ground, depth_logits = self.encode(inputs)
        return self.trunk(ground), depth_logits
