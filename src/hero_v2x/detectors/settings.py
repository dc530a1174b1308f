"""What defines a detector, and how it is trained. `presets` gives the values we ship."""

import math
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from hero_v2x.detectors.grid import Grid
from hero_v2x.stored import Stored

MIN_PROBABILITY = 0.02
"""Less likely boxes are not proposed. The field's 0.2 is of a focal score, which overstates faint
boxes: a camera's is right about one time in fifteen there. A calibrated 0.1 would cost it 0.03 of AP50."""

# Four times a LiDAR's range. Memory grows with the square of it.
_MAX_REACH = 500.0

Precision = Literal["float32", "bfloat16"]
Share = Annotated[float, Field(ge=0, le=1)]
Reach = tuple[PositiveFloat, PositiveFloat]
Widths = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]


class _Lidar(Stored):
    beams: Literal["stock", 32, 16] = "stock"
    """The data set's own scan, or one of OPV2V-H's sparser ones."""

    @property
    def variant(self) -> int | None:
        """As `Sample.cloud` takes it."""
        return None if self.beams == "stock" else self.beams


class PillarSettings(_Lidar):
    """PointPillars."""

    kind: Literal["pillars"] = "pillars"
    cell: PositiveFloat = 0.4
    channels: PositiveInt = 64


class SecondSettings(_Lidar):
    """SECOND."""

    kind: Literal["second"] = "second"
    voxel: PositiveFloat = 0.1
    widths: Widths = (16, 32, 64, 64)
    """Channels of each sparse level. Every level after the first halves the resolution."""
    layers: PositiveInt = 2
    """Submanifold convolutions on each level."""
    channels: PositiveInt = 128

    @property
    def cell(self) -> float:
        return self.voxel * (1 << (len(self.widths) - 1))


class LiftSplatSettings(Stored):
    """Lift-Splat."""

    kind: Literal["lift-splat"] = "lift-splat"
    backbone: Literal["efficientnet_b0.ra_in1k", "resnet50.a1_in1k"]
    """The model's name in timm."""
    levels: Literal[1, 2, 3]
    """How many of the backbone's maps to use, of strides 8, 16 and 32."""
    image: tuple[Annotated[int, Field(gt=0, multiple_of=8)], ...] = Field(min_length=2, max_length=2)
    """Height and width that the network sees. Images are scaled to cover it, then cropped."""
    crop_top: Share = 0.5
    """The share of the cropped rows that is taken from the top."""
    neck: PositiveInt = 256
    depths: tuple[PositiveFloat, PositiveFloat] = (2.0, 50.0)
    bins: Annotated[int, Field(ge=2)] = 48
    cell: PositiveFloat = 0.4
    channels: PositiveInt = 128

    @model_validator(mode="after")
    def _check_depths(self) -> Self:
        if self.depths[0] >= self.depths[1]:
            raise ValueError("depths must be the nearest, then the farthest")
        return self


class TrunkSettings(Stored):
    """The bird's-eye network between an encoder and the head."""

    widths: Widths = (64, 128, 256)
    blocks: Widths = (3, 5, 8)
    lateral: PositiveInt = 128
    """Channels of each stage, once brought back to the head's resolution."""
    channels: PositiveInt = 256

    @model_validator(mode="after")
    def _check_stages(self) -> Self:
        if len(self.widths) != len(self.blocks):
            raise ValueError("widths and blocks must have one entry for each stage")
        return self


class DetectorSettings(Stored):
    """Everything needed to rebuild a detector. It is stored with the weights."""

    name: str = Field(min_length=1)
    """What a recording calls this detector."""
    encoder: PillarSettings | SecondSettings | LiftSplatSettings = Field(discriminator="kind")
    trunk: TrunkSettings = TrunkSettings()
    reach: Reach
    """Metres covered each way from the agent, along x and along y."""
    heights: tuple[float, float]
    """The lowest and highest z that is looked at, in the agent's frame."""
    cell: PositiveFloat = 0.8
    """Side of one of the head's cells."""

    @property
    def grid(self) -> Grid:
        return Grid.around(self.reach, self.cell)

    @property
    def sensor(self) -> str:
        """What it reads, in words."""
        if isinstance(self.encoder, LiftSplatSettings):
            return "images"
        return "cloud" if self.encoder.variant is None else f"{self.encoder.beams}-beam cloud"

    @property
    def stride(self) -> int:
        """Encoder cells to one side of a head cell."""
        return round(self.cell / self.encoder.cell)

    def check_reach(self, reach: tuple[float, float]) -> None:
        """Refuse a window that is too large, or that the trunk's coarsest cells do not tile."""
        if max(reach) > _MAX_REACH:
            raise ValueError(f"a reach must be at most {_MAX_REACH:g} m, but is {reach}")
        step = self.cell * 2 ** (len(self.trunk.widths) - 1) / 2
        if not all(0 < side < math.inf and math.isclose(side / step, round(side / step)) for side in reach):
            raise ValueError(f"a reach must be a positive multiple of {step:g} m, but is {reach}")

    @model_validator(mode="after")
    def _check_geometry(self) -> Self:
        self.check_reach(self.reach)
        if self.heights[0] >= self.heights[1]:
            raise ValueError("heights must be the lowest, then the highest")
        if not math.isclose(self.stride * self.encoder.cell, self.cell):
            raise ValueError(f"cell must be a multiple of the encoder's {self.encoder.cell:g} m")
        return self


class AugmentationSettings(Stored):
    """Random changes to a training example. Mirror, turn and scale are the published ones."""

    mirror: bool = True
    turn: NonNegativeFloat = math.pi / 4
    """Radians, either way."""
    scale: Annotated[float, Field(ge=0, lt=1)] = 0.05
    lift: NonNegativeFloat = 0.0
    """Metres, up or down."""
    corrupt: Share = 0.0
    """The most of a cloud that is dropped, or the most that a colour's gain changes."""
    crop: Reach | None = None
    """In stage one, train a LiDAR detector on a window of this reach, mostly near a vehicle."""

    @model_validator(mode="after")
    def _check_turn(self) -> Self:
        if round(self.turn, 1) > round(math.pi, 1):
            raise ValueError(f"turn is in radians, up to pi; is {self.turn:g} in degrees?")
        return self


class TrainingSettings(Stored):
    """The paper names its losses but none of their weights, so every default here is ours."""

    steps: PositiveInt
    """Optimiser steps of stage one: focal and smooth-L1 losses."""
    evidence_steps: PositiveInt
    """Optimiser steps of stage two: Beta and NIG losses."""
    batch_size: PositiveInt
    """Examples in a step, on each device."""
    learning_rate: PositiveFloat = 2e-3
    evidence_learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.01
    kl_weight: NonNegativeFloat = 0.01
    """Reached halfway through stage two, from zero."""
    nig_weight: NonNegativeFloat = 0.01
    """Weight of the NIG regulariser."""
    freeze_backbone: bool = True
    """Stage two trains only the head."""
    held_out: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of sequences kept from stage one for stage two, whose evidence then describes
    errors on unseen scenes. With none, both stages use every sequence."""
    pretrained: bool = True
    """Start an image backbone from timm's ImageNet weights, which are downloaded once."""
    freeze_image_backbone: bool = False
    """Keep those weights as they are, which makes a step on a CPU two to three times cheaper."""
    augmentation: AugmentationSettings = AugmentationSettings()
    seed: NonNegativeInt = 0


class Recipe(Stored):
    """A detector, and how to train it."""

    detector: DetectorSettings
    training: TrainingSettings

    @model_validator(mode="after")
    def _check_crop(self) -> Self:
        crop = self.training.augmentation.crop
        if crop is not None:
            if isinstance(self.detector.encoder, LiftSplatSettings):
                raise ValueError("crop is for LiDAR detectors only")
            self.detector.check_reach(crop)
        return self


class Hardware(Stored):
    """Where and how fast the work is done."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """The processor to use. `auto` is a GPU if there is one."""
    precision: Precision | None = None
    """By default bfloat16 on a GPU and float32 on a CPU. The head's outputs are always float32."""


class RunSettings(Stored):
    """How a training run is carried out and watched."""

    devices: PositiveInt = 1
    """GPUs, or CPU processes, that train together with DDP."""
    workers: NonNegativeInt | None = None
    """Processes that read the data. By default none on a CPU, and up to 12 beside each GPU."""
    cache_gib: NonNegativeFloat = 4.0
    """Memory for decoded examples, in each training process. The rest are read as needed."""
    checkpoint_every: PositiveInt = 500
    """Steps between checkpoints."""
    validate_every: PositiveInt = 2000
    """Steps between validations. Each stage also ends with one."""
    validation_samples: PositiveInt = 200
    """The most samples to validate on, evenly spread over the split."""
