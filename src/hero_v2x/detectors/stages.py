"""The paper's two stages of training, as Lightning modules."""

import math
from collections.abc import Iterator

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor, nn

from hero_v2x.detectors.examples import Batch
from hero_v2x.detectors.lift_splat import LiftSplatEncoder
from hero_v2x.detectors.loading import Batches, prefetch
from hero_v2x.detectors.losses import evidential_losses, warmup_losses
from hero_v2x.detectors.model import Detector
from hero_v2x.detectors.optimizer import Muon
from hero_v2x.detectors.settings import TrainingSettings
from hero_v2x.detectors.targets import Targets

# The share of a stage over which the learning rate rises, before its cosine fall to zero.
_RAMP = 0.05
# OpenPCDet's limit on the gradient's norm.
_MAX_GRADIENT = 10.0
# In stage two a backbone that is not frozen learns this much slower than the head.
_FINE_TUNING = 0.05


class Stage(LightningModule):
    """What the stages share: the data, the optimiser and the logging."""

    name: str
    steps: int
    learns_features = True

    def __init__(
        self, detector: Detector, settings: TrainingSettings, batches: Batches, workers: int
    ) -> None:
        super().__init__()
        self.detector, self.settings, self._batches, self._workers = detector, settings, batches, workers
        detector.requires_grad_(True)
        self._frozen: list[nn.Module] = []
        if isinstance(detector.encoder, LiftSplatEncoder) and settings.freeze_image_backbone:
            self._freeze(detector.encoder.backbone)

    def _freeze(self, *parts: nn.Module) -> None:
        self._frozen += [part.requires_grad_(False) for part in parts]

    def losses(self, features: Tensor, targets: Targets) -> dict[str, Tensor]:
        raise NotImplementedError

    def learning_rates(self) -> tuple[float, float]:
        """Of the head, and of everything before it."""
        raise NotImplementedError

    def on_train_start(self) -> None:
        self.detector.train()
        for part in self._frozen:
            part.eval()

    def train_dataloader(self) -> Iterator[Batch]:
        # A generator, so that this reads the step only once a checkpoint has restored it.
        world = self.trainer.world_size
        numbers = range(self.global_step * world + self.global_rank, self.steps * world, world)
        yield from prefetch(self._batches, numbers, self._workers, pin=self.on_gpu)

    def training_step(self, batch: Batch) -> Tensor:
        features, depth_logits = self.detector(batch.inputs)
        losses = self.losses(features, batch.targets)
        encoder = self.detector.encoder
        if isinstance(encoder, LiftSplatEncoder) and batch.depths is not None and self.learns_features:
            losses["depth"] = encoder.depth_loss(depth_logits, batch.depths)
        total = torch.stack(list(losses.values())).sum()
        self.log_dict({"loss": total, **losses}, batch_size=len(features))
        return total

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        detector = self.detector
        parts = detector.head.parameters(), (*detector.encoder.parameters(), *detector.trunk.parameters())
        dtype = torch.bfloat16 if self.trainer.precision == "bf16-mixed" else torch.float32
        optimizer = Muon(zip(parts, self.learning_rates(), strict=True), self.settings.weight_decay, dtype)
        steps = self.steps
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer,
            lambda step: min((step + 1) / (_RAMP * steps), 1) * (1 + math.cos(math.pi * step / steps)) / 2,
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # Lightning's own clipping refuses a fused optimiser.
        torch.nn.utils.clip_grad_norm_(self.parameters(), _MAX_GRADIENT)


class Warmup(Stage):
    """Stage one: an ordinary detector, from focal and smooth-L1 losses."""

    name = "warmup"

    def __init__(
        self, detector: Detector, settings: TrainingSettings, batches: Batches, workers: int
    ) -> None:
        super().__init__(detector, settings, batches, workers)
        self.steps = settings.steps
        detector.head.uncertainty.requires_grad_(False)

    def losses(self, features: Tensor, targets: Targets) -> dict[str, Tensor]:
        return warmup_losses(self.detector.head, features, targets)

    def learning_rates(self) -> tuple[float, float]:
        return self.settings.learning_rate, self.settings.learning_rate


class Evidential(Stage):
    """Stage two: evidence, from the Beta and NIG losses."""

    name = "evidential"

    def __init__(
        self, detector: Detector, settings: TrainingSettings, batches: Batches, workers: int
    ) -> None:
        super().__init__(detector, settings, batches, workers)
        self.steps, self.learns_features = settings.evidence_steps, not settings.freeze_backbone
        if settings.freeze_backbone:
            self._freeze(detector.encoder, detector.trunk)

    def losses(self, features: Tensor, targets: Targets) -> dict[str, Tensor]:
        kl_weight = self.settings.kl_weight * min(2 * self.global_step / self.steps, 1)
        return evidential_losses(self.detector.head, features, targets, kl_weight, self.settings.nig_weight)

    def learning_rates(self) -> tuple[float, float]:
        return self.settings.evidence_learning_rate, _FINE_TUNING * self.settings.evidence_learning_rate
