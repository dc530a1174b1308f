"""Lightning's checkpoints, written so that a kill cannot damage one, and read without running code."""

import pickle
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO

from hero_v2x.errors import HeroError, InputError
from hero_v2x.files import atomic_write


class SafeCheckpoints(TorchCheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        check_finite(checkpoint["state_dict"], checkpoint["global_step"])
        with atomic_write(Path(path)) as temporary:
            torch.save(checkpoint, temporary)

    def load_checkpoint(self, path: str | Path, *_: Any, **__: Any) -> dict[str, Any]:
        try:
            checkpoint: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
            raise InputError(
                f"{path}: not a readable checkpoint; delete it to start this stage again ({error})"
            ) from error
        return checkpoint


def check_finite(weights: dict[str, torch.Tensor], step: int) -> None:
    """A diverged run must not replace the last good checkpoint."""
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise HeroError(f"training had diverged by step {step}, and was not saved; try a lower learning rate")
