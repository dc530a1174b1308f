"""What one agent sensed, in the form its detector takes, and how such readings make a batch."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from hero_v2x.arrays import Floats
from hero_v2x.datasets import Camera, Cloud, Sample
from hero_v2x.detectors.grid import Grid
from hero_v2x.detectors.lift_splat import Views
from hero_v2x.detectors.settings import DetectorSettings, LiftSplatSettings
from hero_v2x.detectors.voxels import Scans
from hero_v2x.errors import InputError

logger = logging.getLogger(__name__)


class Scan(NamedTuple):
    points: NDArray[np.float32]
    """(n, 4) x, y, z, intensity, all finite."""
    dropped: int = 0
    """Points left out for not being finite."""

    @classmethod
    def of(cls, points: NDArray[np.floating]) -> "Scan":
        """From anyone's (n, 4) points. One NaN would otherwise spread over most of the map."""
        if points.ndim != 2 or points.shape[1] != 4:
            raise InputError(f"points must be (n, 4): x, y, z and intensity; these are {points.shape}")
        cloud = Cloud.finite(np.ascontiguousarray(points, np.float32))
        if (brightest := cloud.points[:, 3].max(initial=0)) > 1:
            raise InputError(
                f"intensity must run from 0 to 1, but reaches {brightest:g}; divide by its full scale"
            )
        return cls(cloud.points, cloud.dropped)


class Photos(NamedTuple):
    images: NDArray[np.uint8]
    """(cameras, height, width, 3), at the network's size."""
    rays: Floats
    """(cameras, 3, 4), as in `Views`."""


Reading = Scan | Photos


def read(sample: Sample, settings: DetectorSettings) -> Reading:
    """Only the sensor that the detector uses is read, and never a label."""
    if not isinstance(settings.encoder, LiftSplatSettings):
        cloud = sample.cloud(settings.encoder.variant)
        return Scan(cloud.points, cloud.dropped)
    cameras = sample.cameras()
    if not cameras:
        raise InputError(
            f"{settings.name} needs images, but agent {sample.agent} has no camera in frame {sample.frame} "
            f"of {sample.sequence}"
        )
    images, rays = zip(*(_fit(camera, settings.encoder) for camera in cameras), strict=True)
    return Photos(np.stack(images), np.stack(rays))


def _fit(camera: Camera, settings: LiftSplatSettings) -> tuple[NDArray[np.uint8], Floats]:
    """The image scaled to cover the network's size and cropped to it, and the rays of its pixels."""
    image = Image.fromarray(camera.image())
    height, width = settings.image
    step = min(image.width / width, image.height / height)
    left = max(image.width - width * step, 0) / 2
    top = max(image.height - height * step, 0) * settings.crop_top
    box = left, top, min(left + width * step, image.width), min(top + height * step, image.height)
    stored_from_fitted = np.array([[step, 0, left], [0, step, top], [0, 0, 1]])
    rays = np.asarray(np.linalg.inv(camera.optical_from_agent)[:3], np.float64)
    rays[:, :3] = rays[:, :3] @ np.linalg.inv(camera.intrinsic) @ stored_from_fitted
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, box)), rays


def stack(
    readings: Sequence[Reading], grids: Sequence[Grid], device: torch.device | None = None
) -> Scans | Views:
    """One batch, from readings of one kind."""
    parts = [reading[0] for reading in readings]
    owners = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part) for part in parts])
    data, example = (torch.as_tensor(values, device=device) for values in (np.concatenate(parts), owners))
    if rays := [reading.rays for reading in readings if isinstance(reading, Photos)]:
        return Views(
            data,
            torch.as_tensor(np.concatenate(rays), dtype=torch.float32, device=device),
            example,
            tuple(grids),
        )
    return Scans(data, example, tuple(grids))


def has_sensor(sample: Sample, settings: DetectorSettings) -> bool:
    """Whether the files that this detector reads are on disk."""
    encoder = settings.encoder
    return (
        sample.has_images() if isinstance(encoder, LiftSplatSettings) else sample.has_cloud(encoder.variant)
    )


def usable_samples(samples: Sequence[Sample], settings: DetectorSettings) -> list[Sample]:
    """Those that `has_sensor`. The others are counted in a warning. Having none is an error."""
    usable = [sample for sample in samples if has_sensor(sample, settings)]
    if not usable:
        raise InputError(
            f"none of the {len(samples)} samples has the {settings.sensor} that {settings.name} reads"
        )
    if len(usable) < len(samples):
        logger.warning(
            "left out %d of %d samples that lack their %s",
            len(samples) - len(usable),
            len(samples),
            settings.sensor,
        )
    return usable
