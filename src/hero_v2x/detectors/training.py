"""Train one detector through both stages, resuming whatever its folder already holds."""

import logging
import os
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger

from hero_v2x.arrays import Ints
from hero_v2x.datasets import Sample
from hero_v2x.detectors.assessment import assess
from hero_v2x.detectors.checkpoints import SafeCheckpoints, check_finite
from hero_v2x.detectors.hardware import Machine
from hero_v2x.detectors.loading import Batches, Examples
from hero_v2x.detectors.model import Detector
from hero_v2x.detectors.predictor import Predictor
from hero_v2x.detectors.rescaling import fit_rescaling
from hero_v2x.detectors.run_folder import RunFolder
from hero_v2x.detectors.settings import Hardware, Recipe, RunSettings, TrainingSettings
from hero_v2x.detectors.stages import Evidential, Stage, Warmup
from hero_v2x.detectors.weights import load_detector, save_detector
from hero_v2x.errors import InputError
from hero_v2x.progress import Progress, unwatched

logger = logging.getLogger(__name__)

_LOG_EVERY = 20
_GIB = 2**30
# Some thousands of boxes, which is plenty for two numbers.
_RESCALING_SAMPLES = 200
_MAX_WORKERS = 12


def train(
    recipe: Recipe,
    samples: Sequence[Sample],
    folder: Path,
    validation: Sequence[Sample] = (),
    *,
    initial: Path | None = None,
    hardware: Hardware = Hardware(),  # noqa: B008 - frozen
    run: RunSettings = RunSettings(),  # noqa: B008 - frozen
    report: Progress = unwatched,
) -> Path:
    """Train on `samples`, and return the path of the weights.

    Called again with the same arguments, it carries on from the last checkpoint. `initial` names
    weights to start from, and `report` is told how many steps of how many are done. With several
    devices, Lightning runs the calling script again in each further process.
    """
    if not samples:
        raise InputError("there are no samples to train on")
    settings, machine, files = recipe.training, Machine.of(hardware), RunFolder(folder)
    if machine.device.type == "cuda" and run.devices > torch.cuda.device_count():
        raise InputError(
            f"{run.devices} devices were asked for, but PyTorch finds {torch.cuda.device_count()}"
        )
    # Weights that do not fit, or cannot be downloaded, are refused before the folder is claimed with their name.
    detector = _start(recipe, initial, download=settings.pretrained and not files.has_progress())
    files.claim(recipe, samples, run.devices, initial)
    result = files.weights(Evidential.name)
    if result.exists():
        load_detector(result)
        logger.info("%s is already trained", result)
        return result
    if files.weights(Warmup.name).exists():
        detector = load_detector(files.weights(Warmup.name))

    logger.info("training %s on %d samples, on %s", recipe.detector.name, len(samples), machine.device)
    workers = _count_workers(machine, run)
    chosen = _spread(len(validation), run.validation_samples)
    share = run.cache_gib * _GIB / (len(samples) + len(chosen))
    examples, checks = (
        Examples(part, recipe.detector, share * len(part), workers)
        for part in (samples, [validation[index] for index in chosen])
    )
    first, second = split_by_sequence(samples, settings)
    # Stage two sees whole windows, so that its probabilities meet every kind of false alarm.
    uncropped = settings.augmentation.model_copy(update={"crop": None})
    plan = (Warmup, first, settings.augmentation, 0), (Evidential, second, uncropped, settings.steps)
    for kind, pool, augmentation, done in plan:
        if not files.weights(kind.name).exists():
            batches = Batches(examples, pool, settings.batch_size, augmentation, settings.seed)
            stage = kind(detector, settings, batches, workers)
            rescalers = [_Rescaler(stage, examples, pool, machine)] if kind is Evidential else []
            _fit(stage, _Supervisor(stage, files, checks, machine, run, report, done), rescalers)
    return result


def split_by_sequence(samples: Sequence[Sample], settings: TrainingSettings) -> tuple[Ints, Ints]:
    """Indices of each stage's samples. Whole sequences are held out, since their frames are alike."""
    names, sequence = np.unique([sample.sequence for sample in samples], return_inverse=True)
    held = np.random.default_rng(settings.seed).permutation(len(names))[: int(settings.held_out * len(names))]
    second = np.isin(sequence, held)
    return np.flatnonzero(~second), np.flatnonzero(second if len(held) else ~second)


def _spread(count: int, most: int) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def _count_workers(machine: Machine, run: RunSettings) -> int:
    if run.workers is not None:
        return run.workers
    # On a CPU the network already uses every core.
    spare = (os.cpu_count() or 1) // run.devices - 1 if machine.device.type == "cuda" else 0
    return min(max(spare, 0), _MAX_WORKERS)


def _start(recipe: Recipe, initial: Path | None, download: bool) -> Detector:
    torch.manual_seed(recipe.training.seed)
    try:
        detector = Detector(recipe.detector, download and initial is None)
    except OSError as error:
        raise InputError(
            f"{recipe.detector.name} cannot get its ImageNet weights; offline, give initial weights, or set "
            f"pretrained and freeze_image_backbone to false under [training] ({error})"
        ) from error
    try:
        if initial is not None:
            detector.load_state_dict(load_detector(initial).state_dict())
    except RuntimeError as error:
        raise InputError(f"{initial}: these weights do not fit {recipe.detector.name}") from error
    return detector


@dataclass(eq=False)
class _Rescaler(Callback):
    """Rescales the head's logit before a stage's first step and after its last, on unaugmented examples."""

    stage: Stage
    examples: Examples
    pool: Ints
    machine: Machine

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.global_step == 0:
            self._rescale(trainer)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step == self.stage.steps:
            self._rescale(trainer)

    def _rescale(self, trainer: Trainer) -> None:
        predictor = Predictor(self.stage.detector, self.machine._replace(device=self.stage.device))
        chosen = (self.examples[index] for index in self.pool[_spread(len(self.pool), _RESCALING_SAMPLES)])
        founds, truths = zip(*((predictor(each.reading), each.boxes) for each in chosen), strict=True)
        # Devices may round differently, and DDP never brings their weights together again.
        self.stage.detector.head.rescale(*trainer.strategy.broadcast(fit_rescaling(founds, truths)))


@dataclass(eq=False)
class _Supervisor(Callback):
    """Reports, validates and saves while a stage runs."""

    stage: Stage
    files: RunFolder
    validation: Examples
    machine: Machine
    run: RunSettings
    report: Progress
    earlier_steps: int

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._clock = time.perf_counter()
        if trainer.global_step and trainer.is_global_zero:
            logger.info("%s: resuming at step %d", self.stage.name, trainer.global_step)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        step, settings = trainer.global_step, self.stage.settings
        last = step == self.stage.steps
        if trainer.is_global_zero:
            self.report(self.earlier_steps + step, settings.steps + settings.evidence_steps)
            if step % _LOG_EVERY == 0:
                start, self._clock = self._clock, time.perf_counter()
                rate = _LOG_EVERY * settings.batch_size * trainer.world_size / (self._clock - start)
                trainer.loggers[0].log_metrics({"samples_per_second": rate}, step - 1)
            if len(self.validation) and (last or step % self.run.validate_every == 0):
                self._validate(trainer)
        if step % self.run.checkpoint_every == 0 and not last:
            trainer.loggers[0].save()
            trainer.save_checkpoint(self.files.checkpoint(self.stage.name), weights_only=False)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero:
            check_finite(module.state_dict(), trainer.global_step)
            save_detector(self.stage.detector, self.files.weights(self.stage.name), self.stage.settings)
            self.files.checkpoint(self.stage.name).unlink(missing_ok=True)
        trainer.strategy.barrier()

    def _validate(self, trainer: Trainer) -> None:
        predictor = Predictor(self.stage.detector, self.machine._replace(device=self.stage.device))
        figures = assess(predictor, (self.validation[index] for index in range(len(self.validation))))
        trainer.loggers[0].log_metrics(
            {f"val_{name}": value for name, value in figures.items()}, trainer.global_step - 1
        )
        logger.info(
            "%s, step %d: validation AP50 %.3f, AP70 %.3f, calibration error %.3f",
            self.stage.name,
            trainer.global_step,
            *(figures[name] for name in ("ap50", "ap70", "calibration_error")),
        )


def _fit(stage: Stage, supervisor: _Supervisor, before: Sequence[Callback]) -> None:
    machine, devices = supervisor.machine, supervisor.run.devices
    trainer = Trainer(
        accelerator=machine.device.type,
        devices=devices,
        strategy="ddp" if devices > 1 else "auto",
        precision="32-true" if machine.dtype == torch.float32 else "bf16-mixed",
        benchmark=True,
        max_steps=stage.steps,
        logger=CSVLogger(supervisor.files.curves, stage.name),
        log_every_n_steps=min(_LOG_EVERY, stage.steps),
        callbacks=[*before, supervisor],
        plugins=[SafeCheckpoints()],
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    checkpoint = supervisor.files.checkpoint(stage.name)
    with warnings.catch_warnings():
        # Neither applies: batches are numbered, and each stage sets its own modes as it starts.
        warnings.filterwarnings("ignore", ".*resuming from a checkpoint that ended before the epoch ended")
        warnings.filterwarnings("ignore", ".*in eval mode at the start of training")
        warnings.filterwarnings(
            "ignore", ".*LeafSpec"
        )  # Lightning's own use of a name that torch deprecates.
        trainer.fit(stage, ckpt_path=checkpoint if checkpoint.exists() else None)
