"""The files that a detector reads of a data set, so that a change to any other redoes nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hero_v2x.datasets import Dataset, Sample
from hero_v2x.datasets.dair import DairFrame, DairSample
from hero_v2x.datasets.opv2v import Opv2vSample, cloud_suffix, usual_path
from hero_v2x.detectors.settings import DetectorSettings, LiftSplatSettings
from hero_v2x.reproduction.stages import Stages, digest

_OPV2V_CAMERAS = range(4)


def training_inputs(dataset: Dataset, settings: DetectorSettings, stages: Stages) -> list[str]:
    """Digests of all that training reads. Cameras are taught depth, by depth images or by the cloud."""
    samples = dataset.samples()
    files = [path for sample in samples for path in _files(sample, settings, depth=True)]
    return [_identities(samples), stages.digest_files(files)]


def detection_inputs(dataset: Dataset, settings: DetectorSettings, stages: Stages) -> list[str]:
    """Digests of all that a recording is made from."""
    samples = dataset.samples()
    files = [path for sample in samples for path in _files(sample, settings, depth=False)]
    truth = [frame.label_path for frame in dataset if isinstance(frame, DairFrame)]
    return [_identities(samples), stages.digest_files(files + truth)]


def _identities(samples: Sequence[Sample]) -> str:
    rows: list[Any] = [(sample.sequence, sample.frame, sample.agent, sample.time) for sample in samples]
    return digest(rows + [sample.offset for sample in samples if isinstance(sample, DairSample)])


def _files(sample: Sample, settings: DetectorSettings, *, depth: bool) -> list[Path]:
    encoder = settings.encoder
    camera = isinstance(encoder, LiftSplatSettings)
    if isinstance(sample, DairSample):
        entry = sample.entry
        names = [*entry.pose_paths(), entry.label_lidar_std_path]
        names += entry.camera_paths() if camera else ()
        names += [entry.pointcloud_path] if depth or not camera else ()
        return [sample.folder / name for name in names]
    assert isinstance(sample, Opv2vSample)
    folder, stamp = sample.index.folder, sample.stamp
    if isinstance(encoder, LiftSplatSettings):
        suffixes = [f"_camera{number}.png" for number in _OPV2V_CAMERAS]
        if depth:
            suffixes += [".pcd", "_bev_visibility.png", *(f"_depth{number}.png" for number in _OPV2V_CAMERAS)]
    else:
        suffixes = [cloud_suffix(encoder.variant)]
    split = folder.parents[1]
    trees = folder, split.parent / "additional" / split.name / sample.sequence / sample.agent

    def find(suffix: str) -> Path:
        merged = (path for tree in trees if (path := tree / f"{stamp}{suffix}").is_file())
        return next(merged, None) or usual_path(folder, stamp, suffix)

    return [find(suffix) for suffix in (".yaml", *suffixes)]
