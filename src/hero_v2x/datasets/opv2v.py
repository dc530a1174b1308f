"""OPV2V, V2XSet and OPV2V-H, which share one layout."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from hero_v2x.arrays import Floats, Records
from hero_v2x.datasets.base import UNKNOWN, Camera, Dataset, Frame, Labels, Sample
from hero_v2x.datasets.clouds import Cloud, read_cloud
from hero_v2x.datasets.images import read_image
from hero_v2x.datasets.json_files import read_json
from hero_v2x.datasets.opv2v_index import AgentIndex
from hero_v2x.datasets.opv2v_yaml import TICK, Annotation
from hero_v2x.errors import InputError
from hero_v2x.geometry.poses import Pose

MAIN_TREE = "OPV2V"
STOCK_BEAMS = 64
MODALITIES = ("m1", "m2", "m3", "m4")

# The published protocol, from HEAL's loader and configurations.
LINK_RANGE = 70.0
_OWN_BODY_X, _OWN_BODY_HALF_WIDTH = (-1.95, 2.95), 1.1
_LEFT_OUT = ("2021_08_20_21_10_24", "000265")
_VISIBILITY_CELL, _VISIBILITY_CENTRE = 0.39, 127

_FRAME_FILE = re.compile(r"(\d+)(\.yaml|\.pcd|_\d+\.pcd|_(?:camera|depth)\d\.png)")
_AGENT_FOLDER = re.compile(r"-?\d+")
_ASSIGNMENT = TypeAdapter(dict[str, dict[str, Literal["m1", "m2", "m3", "m4"]]])


def cloud_suffix(beams: int | None) -> str:
    """What follows the stamp in the name of a cloud."""
    return ".pcd" if beams in (None, STOCK_BEAMS) else f"_{beams}.pcd"


def hetero_twin(scenario: Path) -> Path:
    """The folder in OPV2V-H's sibling tree that holds a scenario's extra clouds and depth."""
    split, tree = scenario.parent, scenario.parent.parent
    return tree.parent / f"{tree.name}_Hetero" / split.name / scenario.name


def usual_path(agent: Path, stamp: str, suffix: str) -> Path:
    """Where the layout puts one of the files of the agent with this folder."""
    if suffix.startswith("_depth") or (suffix.endswith(".pcd") and suffix != ".pcd"):
        agent = hetero_twin(agent.parent) / agent.name
    return agent / f"{stamp}{suffix}"


@dataclass(frozen=True)
class Opv2vSample(Sample):
    stamp: str
    index: AgentIndex

    @property
    def annotation(self) -> Annotation:
        return self.index[self.stamp]

    def world_from_agent(self) -> Floats:
        return Pose(*self.annotation.lidar_pose).matrix()

    def labels(self) -> Labels:
        vehicles = self.annotation.vehicles
        return _labels(vehicles[vehicles["hit"]], self.world_from_agent())

    def camera_labels(self) -> Labels:
        labels = _labels(self.annotation.vehicles, self.world_from_agent())
        if (labels.pixels != UNKNOWN).all():
            return labels[labels.pixels > 0]
        split = self.index.folder.parents[1]
        additional = split.parent / "additional" / split.name / self.sequence / self.agent
        for folder in (self.index.folder, additional):
            if (path := folder / f"{self.stamp}_bev_visibility.png").is_file():
                return _on_visibility_map(labels, read_image(path)[..., 0])
        return labels

    def has_cloud(self, beams: int | None = None) -> bool:
        return self._path(cloud_suffix(beams)).is_file()

    def cloud(self, beams: int | None = None) -> Cloud:
        cloud = read_cloud(self._path(cloud_suffix(beams)))
        points = cloud.points
        points[:, 1] *= -1
        if self.roadside:
            return cloud
        (rear, front), x, y = _OWN_BODY_X, points[:, 0], points[:, 1]
        outside = (x < rear) | (x > front) | (np.abs(y) > _OWN_BODY_HALF_WIDTH)
        return Cloud(points.compress(outside, axis=0), cloud.dropped)

    def cameras(self) -> tuple[Camera, ...]:
        return tuple(
            Camera(
                camera["intrinsic"].copy(),
                camera["optical_from_agent"].copy(),
                image_path=self._path(f"_camera{number}.png"),
                depth_path=path if (path := self._path(f"_depth{number}.png")).is_file() else None,
            )
            for number, camera in enumerate(self.annotation.cameras)
        )

    def _path(self, suffix: str) -> Path:
        path = usual_path(self.index.folder, self.stamp, suffix)
        # Some users unpack OPV2V-H over OPV2V.
        merged = self.index.folder / path.name
        return merged if merged != path and merged.is_file() else path


@dataclass(frozen=True)
class Opv2vFrame(Frame):
    samples: tuple[Opv2vSample, ...]

    def vehicles(self) -> Records:
        """Every vehicle that some agent's LiDAR hit, once each, by id."""
        listed = np.concatenate([sample.annotation.vehicles for sample in self.samples])
        listed = listed[listed["hit"]]
        return np.asarray(listed[np.unique(listed["id"], return_index=True)[1]])

    def truth(self) -> Labels:
        vehicles = self.vehicles()
        vehicles["pixels"] = UNKNOWN
        return _labels(vehicles, np.eye(4))


def open_opv2v(root: Path, split: str | None = None, assignment: Path | None = None) -> Dataset:
    """Open a split, or one scenario. Only folders are listed: no frame is read yet.

    Args:
        root: The folder of splits (or the one that holds `OPV2V`), a split, or a scenario.
        split: Needed when `root` holds several.
        assignment: HEAL's JSON of scenario, agent id and type. Without it, types are dealt
            m1, m2, m3, m4, m1... along the agents, as in HEAL's in-order test.
    """
    types = None if assignment is None else read_json(assignment, _ASSIGNMENT)
    listings = {
        scenario: {folder: _list_files(folder) for folder in _agent_folders(scenario)}
        for scenario in _find_scenarios(root, split)
    }
    # A copy without cameras lacks no image; a copy with some images lacks the others.
    expected = {".yaml", ".pcd"}.union(
        *(found for agents in listings.values() for f in agents.values() for found in f.values())
    )
    frames: list[Frame] = []
    missing: list[Path] = []
    for scenario, agents in listings.items():
        stamps = sorted(set().union(*agents.values()), key=int)
        stamps = [stamp for stamp in stamps if (scenario.name, stamp) != _LEFT_OUT]
        samples = []
        for place, (folder, files) in enumerate(agents.items()):
            missing += [
                usual_path(folder, stamp, suffix)
                for stamp in stamps
                for suffix in sorted(expected.difference(files.get(stamp, ())))
            ]
            if types is None:
                modality = MODALITIES[place % len(MODALITIES)]
            elif (modality := types.get(scenario.name, {}).get(folder.name, "")) == "":
                raise InputError(f"{assignment}: no type for {scenario.name}/{folder.name}")
            present = tuple(stamp for stamp in stamps if ".yaml" in files.get(stamp, ()))
            samples.append(_samples(AgentIndex(folder, present), modality))
        frames += [
            Opv2vFrame(tuple(agent[stamp] for agent in samples if stamp in agent)) for stamp in samples[0]
        ]
    if not frames:
        raise InputError(f"{root}: no scenario has a YAML file for its ego")
    return Dataset(tuple(frames), tuple(missing), LINK_RANGE, exact_poses=True)


def _samples(index: AgentIndex, modality: str) -> dict[str, Opv2vSample]:
    sequence, agent = index.folder.parent.name, index.folder.name
    roadside = agent.startswith("-")
    return {
        stamp: Opv2vSample(sequence, int(stamp), agent, int(stamp) * TICK, roadside, modality, stamp, index)
        for stamp in index.stamps
    }


def _find_scenarios(root: Path, split: str | None) -> list[Path]:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    root = Path(os.path.abspath(root))  # noqa: PTH100 (a linked split keeps its own siblings)
    if (root / MAIN_TREE).is_dir():
        root /= MAIN_TREE
    if split is None and _agent_folders(root):
        return [root]
    if split in (None, root.name) and (scenarios := _scenarios(root)):
        return scenarios
    splits = {folder.name: found for folder in _folders(root) if (found := _scenarios(folder))}
    if not splits:
        wanted = split or "SPLIT"
        raise InputError(f"{root}: found no {wanted}/SCENARIO/AGENT/STAMP.yaml, as OPV2V has")
    if split is None and len(splits) == 1:
        (split,) = splits
    if split not in splits:
        problem = "name a split" if split is None else f"no split {split!r}"
        raise InputError(f"{root}: {problem}; it has {', '.join(splits)}")
    return splits[split]


def _folders(parent: Path) -> list[Path]:
    return sorted(p for p in parent.iterdir() if p.is_dir() and not p.name.startswith("."))


def _scenarios(split: Path) -> list[Path]:
    return [folder for folder in _folders(split) if _agent_folders(folder)]


def _agent_folders(scenario: Path) -> list[Path]:
    """In the field's order, which makes the first the ego: as text, with roadside units last."""
    agents = [
        folder
        for folder in _folders(scenario)
        if _AGENT_FOLDER.fullmatch(folder.name)
        # A scenario or a split may have a number for a name too, but holds only folders.
        and next(folder.glob("[0-9]*.*"), None) is not None
    ]
    return sorted(agents, key=lambda folder: (folder.name.startswith("-"), folder.name))


def _list_files(folder: Path) -> dict[str, set[str]]:
    """For each stamp of an agent, how its files' names end."""
    files: dict[str, set[str]] = {}
    for tree in (folder, hetero_twin(folder.parent) / folder.name):
        for name in os.listdir(tree) if tree.is_dir() else ():  # noqa: PTH208 (a third the time)
            if match := _FRAME_FILE.fullmatch(name):
                files.setdefault(match[1], set()).add(match[2])
    return files


def _labels(vehicles: NDArray[np.void], world_from_target: Floats) -> Labels:
    rotation, origin = world_from_target[:3, :3], world_from_target[:3, 3]
    pitch, yaw = vehicles["pose"][:, 4], vehicles["pose"][:, 5]
    # On a hill the heading is not level, so it turns as a vector.
    heading = np.stack([np.cos(yaw), np.sin(yaw), -np.tan(pitch)], axis=1) @ rotation
    centres = (vehicles["pose"][:, :3] - origin) @ rotation
    boxes = np.column_stack([centres, vehicles["size"], np.arctan2(heading[:, 1], heading[:, 0])])
    return Labels(boxes, vehicles["id"].copy(), vehicles["pixels"].copy())


def _on_visibility_map(labels: Labels, visible: NDArray[np.uint8]) -> Labels:
    # Forward is up and left is left, so both count down from the centre.
    cells = _VISIBILITY_CENTRE - np.trunc(labels.boxes[:, :2] / _VISIBILITY_CELL).astype(np.int64)
    keep = np.asarray(((cells >= 0) & (cells < visible.shape)).all(axis=1))
    keep[keep] = visible[cells[keep, 0], cells[keep, 1]] > 0
    return labels[keep]
