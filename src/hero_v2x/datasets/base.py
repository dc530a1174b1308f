"""The one interface to every sensor data set.

Everything is in metres, radians and seconds, and right-handed: x forward, y left, z up. An
agent's frame is its LiDAR's. A sample names its files and reads them only when asked, so it is
cheap to hold and to send to another process.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hero_v2x.arrays import Bools, Floats, Ints
from hero_v2x.datasets.clouds import Cloud
from hero_v2x.datasets.images import read_depth, read_image
from hero_v2x.errors import InputError, listed

UNKNOWN = -1
"""Stands for an id or a count that the data set does not give."""

EGO = "ego"
"""What a recording calls the ego. Accepted wherever an agent is asked for by name."""


@dataclass(frozen=True)
class Labels:
    """Vehicles, as one class."""

    boxes: Floats
    """(n, 7): centre x, y, z, full length, width, height, yaw."""
    ids: Ints
    """(n,): the same for every agent and frame of a sequence, or `UNKNOWN`."""
    pixels: Ints
    """(n,): pixels covered in the agent's cameras together, at 800x600, or `UNKNOWN`."""

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Bools | Ints) -> Self:
        return type(self)(self.boxes[rows], self.ids[rows], self.pixels[rows])


@dataclass(frozen=True)
class Camera:
    """A pinhole camera. Its optical frame is x right, y down, z forward."""

    intrinsic: Floats
    """(3, 3), for the image as stored. Pixel (0, 0) spans 0 to 1 on both axes."""
    optical_from_agent: Floats
    """(4, 4). Not always rigid (DAIR-V2X's roadside): invert it with `np.linalg.inv`."""
    image_path: Path
    depth_path: Path | None = None

    def image(self) -> NDArray[np.uint8]:
        """(height, width, 3) RGB."""
        return read_image(self.image_path)

    def depth(self) -> NDArray[np.float32] | None:
        """(height, width) metres along the optical axis, or None if the data set has none."""
        return None if self.depth_path is None else read_depth(self.depth_path)

    def project(self, points: Floats) -> Floats:
        """(n, 3) points in the agent's frame to (n, 3) column, row and depth.

        Column and row mean nothing where the depth is not positive.
        """
        optical = points @ self.optical_from_agent[:3, :3].T + self.optical_from_agent[:3, 3]
        pixels: Floats = optical @ self.intrinsic.T
        with np.errstate(divide="ignore", invalid="ignore"):
            pixels[:, :2] /= pixels[:, 2:]
        return pixels


@dataclass(frozen=True)
class Sample(ABC):
    """What one agent sensed at one moment."""

    sequence: str
    frame: int
    agent: str
    time: float
    roadside: bool
    modality: str | None
    """The agent's type in OPV2V-H ("m1" to "m4"). Other layouts have none."""

    def answers_to(self, name: str) -> bool:
        """Whether `name` is this agent's id, its type, or "vehicle" or "roadside" as it is."""
        return name in (self.agent, self.modality, "roadside" if self.roadside else "vehicle")

    @abstractmethod
    def has_cloud(self, beams: int | None = None) -> bool:
        """Whether the file behind `cloud(beams)` exists."""

    def has_images(self) -> bool:
        """Whether there are cameras, and every one's image exists."""
        cameras = self.cameras()
        return bool(cameras) and all(camera.image_path.is_file() for camera in cameras)

    @abstractmethod
    def world_from_agent(self) -> Floats:
        """(4, 4) pose of the LiDAR."""

    @abstractmethod
    def labels(self) -> Labels:
        """The vehicles that this agent's LiDAR hit, in its frame. Never the agent itself."""

    @abstractmethod
    def camera_labels(self) -> Labels:
        """The vehicles that this agent's cameras show, as nearly as the data set tells."""

    @abstractmethod
    def cloud(self, beams: int | None = None) -> Cloud:
        """The scan, less the agent's own body: the stock one, or that of a LiDAR with `beams`."""

    @abstractmethod
    def cameras(self) -> tuple[Camera, ...]:
        """The calibrated cameras. No image is read until it is asked for."""


@dataclass(frozen=True)
class Frame(ABC):
    """All agents at one moment."""

    samples: tuple[Sample, ...]
    """The ego comes first."""

    @property
    def ego(self) -> Sample:
        return self.samples[0]

    @abstractmethod
    def truth(self) -> Labels:
        """The cooperative ground truth, in the world."""

    def within(self, link_range: float, most: int | None = None) -> Self:
        """The frame with only the first `most` agents that are this near the ego, over the ground."""
        origin = self.ego.world_from_agent()[:2, 3]
        near = [
            sample
            for sample in self.samples
            if np.linalg.norm(sample.world_from_agent()[:2, 3] - origin) <= link_range
        ]
        return replace(self, samples=tuple(near[:most]))


@dataclass(frozen=True)
class Dataset:
    """The frames of one split, in order of sequence and then time."""

    frames: tuple[Frame, ...]
    missing: tuple[Path, ...]
    """Files that the layout or the index calls for and that are absent."""
    link_range: float
    """The radio range that published results on this data set assume."""
    exact_poses: bool

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.frames)

    def samples(self, agent: str | None = None) -> list[Sample]:
        """Every agent's samples, or those of "ego" or of the agents that answer to a name."""
        if agent == EGO:
            return [frame.ego for frame in self.frames]
        everyone = [sample for frame in self.frames for sample in frame.samples]
        if agent is None:
            return everyone
        if named := [sample for sample in everyone if sample.answers_to(agent)]:
            return named
        known = listed(sorted({sample.agent for sample in everyone}), 10)
        raise InputError(f"no agent answers to {agent!r}; the ids are {known}")

    def with_ego(self, name: str) -> Self:
        """Make each sequence's first agent that answers to `name` its ego.

        Frames without that agent are left out.
        """
        if name == EGO:
            return self
        egos = {sample.sequence: sample.agent for sample in reversed(self.samples(name))}
        kept = []
        for frame in self.frames:
            ego = egos.get(frame.ego.sequence)
            samples = sorted(frame.samples, key=lambda sample: sample.agent != ego)
            if samples[0].agent == ego:
                kept.append(replace(frame, samples=tuple(samples)))
        return replace(self, frames=tuple(kept))
