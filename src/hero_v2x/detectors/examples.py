"""A reading with its labels, and a batch of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from hero_v2x.arrays import Bools, Floats
from hero_v2x.datasets import Sample
from hero_v2x.datasets.base import UNKNOWN
from hero_v2x.datasets.support import count_points
from hero_v2x.detectors.depth_labels import PatchDepths, label_depths
from hero_v2x.detectors.grid import Grid
from hero_v2x.detectors.lift_splat import Depths, Views
from hero_v2x.detectors.readings import Reading, Scan, read, stack
from hero_v2x.detectors.settings import DetectorSettings
from hero_v2x.detectors.targets import Targets, assign
from hero_v2x.detectors.voxels import Scans

# The least that a vehicle must show of itself, in points or in pixels at 800x600: to be trained on,
# and to be counted as missed. A car seen whole from behind at 50 m covers about 130 pixels.
_TAUGHT_POINTS, _TAUGHT_PIXELS = 1, 20
COUNTED_POINTS, COUNTED_PIXELS = 5, 50


class Example(NamedTuple):
    reading: Reading
    grid: Grid
    boxes: Floats
    """(n, 7) the vehicles that the sensor shows at all."""
    counted: Bools
    """(n,) those that it shows well enough to be scored on."""
    depths: PatchDepths | None = None

    @property
    def nbytes(self) -> int:
        return self.reading[0].nbytes + sum(labels.nbytes for labels in self.depths or ())


class Batch(NamedTuple):
    inputs: Scans | Views
    targets: Targets
    depths: Depths | None


def read_example(sample: Sample, settings: DetectorSettings) -> Example:
    reading = read(sample, settings)
    if isinstance(reading, Scan):
        boxes = sample.labels().boxes
        points = count_points(reading.points, boxes)
        shown = points >= _TAUGHT_POINTS
        return Example(reading, settings.grid, boxes[shown], points[shown] >= COUNTED_POINTS)
    labels = sample.camera_labels()
    labels = labels[(labels.pixels == UNKNOWN) | (labels.pixels >= _TAUGHT_PIXELS)]
    counted = (labels.pixels == UNKNOWN) | (labels.pixels >= COUNTED_PIXELS)
    return Example(reading, settings.grid, labels.boxes, counted, label_depths(sample, reading, labels.boxes))


def collate(examples: Sequence[Example]) -> Batch:
    grids = [example.grid for example in examples]
    labels = [example.depths for example in examples if example.depths is not None]
    depths = (torch.from_numpy(np.concatenate(parts)) for parts in zip(*labels, strict=True))
    return Batch(
        stack([example.reading for example in examples], grids),
        assign([example.boxes for example in examples], grids),
        Depths(*depths) if labels else None,
    )
