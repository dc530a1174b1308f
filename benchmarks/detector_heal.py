"""HEAL's stand-alone PointPillars, from your own checkout, for `detectors.py` to time.

HEAL is given the easier job. Its pillars are built beforehand and are already on the device, and
its decoding, NMS and target assignment are left out. Its own imports must be installed.
"""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
import yaml
from numpy.typing import NDArray

from hero_v2x.detectors.hardware import Machine
from hero_v2x.detectors.settings import DetectorSettings

_CONFIGURATION = "opencood/hypes_yaml/opv2v/Single/m1_pointpillar_pretrain.yaml"


class Heal:
    def __init__(self, checkout: Path, like: DetectorSettings, machine: Machine) -> None:
        """HEAL's network over the window of `like`, which must have HEAL's grid."""
        sys.path.insert(0, str(checkout))
        self._configuration = yaml.safe_load((checkout / _CONFIGURATION).read_text())
        (x, y), (bottom, top) = like.reach, like.heights
        self._configuration["cav_lidar_range"][:] = -x, -y, bottom, x, y, top  # Shared by a YAML anchor.
        arguments = self._configuration["model"]["args"]
        self.network = import_module("opencood.models.heter_model_late").HeterModelLate(arguments)
        self.network.to(machine.device)
        self._machine, self._grid = machine, like.grid

    def inference(self, clouds: Sequence[NDArray[np.float32]]) -> Callable[[int], object]:
        inputs = [self._pillars([cloud]) for cloud in clouds]
        self.network.eval()

        def run(index: int) -> object:
            with torch.no_grad(), self._machine.autocast():
                return self.network(inputs[index % len(inputs)])

        return run

    def training(self, clouds: Sequence[NDArray[np.float32]]) -> Callable[[int], object]:
        """A step on one batch. HEAL's loss is dense, so its cost does not depend on the labels."""
        inputs, device = self._pillars(clouds), self._machine.device
        shape = len(clouds), self._grid.rows, self._grid.columns
        positive = (torch.rand(*shape, 2, device=device) < 1e-3).float()
        boxes = torch.randn(*shape, 14, device=device)
        labels = {"pos_equal_one": positive, "neg_equal_one": 1 - positive, "targets": boxes}
        loss = import_module("opencood.loss.point_pillar_loss").PointPillarLoss(
            self._configuration["loss"]["args"]
        )
        optimizer = torch.optim.Adam(
            self.network.train().parameters(), self._configuration["optimizer"]["lr"]
        )

        def run(_: int) -> None:
            optimizer.zero_grad()
            with self._machine.autocast():
                outputs = self.network(inputs)
            loss({name: output.float() for name, output in outputs.items()}, labels).backward()
            optimizer.step()

        return run

    def _pillars(self, clouds: Sequence[NDArray[np.float32]]) -> dict[str, dict[str, torch.Tensor]]:
        """Pillars padded to a fixed number of points, as HEAL's network takes them."""
        options = self._configuration["heter"]["modality_setting"]["m1"]["preprocess"]["args"]
        most, window = options["max_points_per_voxel"], np.array(self._configuration["cav_lidar_range"])
        points = np.concatenate(clouds)
        example = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds])
        inside = ((points[:, :3] >= window[:3]) & (points[:, :3] < window[3:])).all(axis=1)
        cells = ((points[:, :3] - window[:3]) / options["voxel_size"]).astype(np.int32)
        keys = np.column_stack([example, cells[:, ::-1]])[inside]
        coordinates, pillar, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        order = pillar.argsort(kind="stable")
        rank = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
        padded = np.zeros((len(counts), most, 4), np.float32)
        padded[pillar[order][rank < most], rank[rank < most]] = points[inside][order][rank < most]
        arrays = {
            "voxel_features": padded,
            "voxel_coords": coordinates,
            "voxel_num_points": counts.clip(max=most),
        }
        return {
            "inputs_m1": {name: torch.from_numpy(a).to(self._machine.device) for name, a in arrays.items()}
        }
