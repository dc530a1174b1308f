"""What the `Hardware` settings come to on this machine."""

from typing import NamedTuple

import torch

from hero_v2x.detectors.settings import Hardware
from hero_v2x.errors import InputError


class Machine(NamedTuple):
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def of(cls, hardware: Hardware) -> "Machine":
        gpu = hardware.device != "cpu" and torch.cuda.is_available()
        if hardware.device == "cuda" and not gpu:
            raise InputError("device is 'cuda', but PyTorch finds no GPU")
        precision = hardware.precision or ("bfloat16" if gpu else "float32")
        return cls(torch.device("cuda" if gpu else "cpu"), getattr(torch, precision))

    def autocast(self) -> torch.autocast:
        # A CUDA graph cannot keep autocast's cached copies of the weights.
        mixed = self.dtype != torch.float32
        return torch.autocast(self.device.type, torch.bfloat16, enabled=mixed, cache_enabled=False)
