"""What our speed is compared with: a user's own checkouts of OpenCOOD and HEAL, or plain shapely."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np
import shapely

from hero_v2x.arrays import Floats
from hero_v2x.geometry.overlap import NMS_IOU
from hero_v2x.geometry.poses import transform_boxes

Agent = tuple[Floats, Floats, Floats]
"""Boxes, scores and `ego_from_agent`."""
Scored = tuple[Floats, Floats, Floats]
"""A frame's boxes, scores and true boxes."""
Job = Callable[[], object]


def late_fusion(opencood: Path | None) -> tuple[str, Callable[[list[Agent]], Job]]:
    """A name, and what prepares one frame's job. Turning boxes into the peer's tensors is not timed."""
    if opencood is None:
        return "plain shapely NMS", lambda agents: lambda: _shapely_nms(agents)
    import torch

    torch.set_num_threads(1)
    boxes = _load(opencood, "box_utils")

    def prepare(agents: list[Agent]) -> Job:
        tensors = [[torch.tensor(array, dtype=torch.float32) for array in agent] for agent in agents]
        parts = [(boxes.boxes_to_corners_3d(b, "lwh"), s, m) for b, s, m in tensors]

        def job() -> object:
            corners = torch.vstack([boxes.project_box3d(corners, matrix) for corners, _, matrix in parts])
            return boxes.nms_rotated(corners, torch.cat([scores for _, scores, _ in parts]), NMS_IOU)

        return job

    return "OpenCOOD late fusion", prepare


def scoring(heal: Path | None, frames: list[Scored]) -> tuple[str, Job]:
    """A name, and a job that gives AP at IoU 0.3, 0.5 and 0.7 (with shapely, only the overlaps that it takes)."""
    if heal is None:
        return "plain shapely overlaps", lambda: [_shapely_iou(boxes, truth) for boxes, _, truth in frames]
    import torch

    evaluation, boxes = _load(heal, "eval_utils"), _corners_3d
    tensors = [(torch.tensor(boxes(b)), torch.tensor(s), torch.tensor(boxes(t))) for b, s, t in frames]

    def job() -> object:
        tally = {iou: {"tp": [], "fp": [], "gt": 0, "score": []} for iou in (0.3, 0.5, 0.7)}
        for frame in tensors:
            for iou in tally:
                evaluation.caluclate_tp_fp(*frame, tally, iou)
        return [evaluation.calculate_ap(tally, iou)[0] for iou in tally]

    return "HEAL scoring", job


def _load(checkout: Path, name: str) -> ModuleType:
    """Both projects call their package `opencood`, so each is forgotten before the next is loaded."""
    for loaded in [module for module in sys.modules if module.partition(".")[0] == "opencood"]:
        del sys.modules[loaded]
    sys.path.insert(0, str(checkout))
    try:
        return importlib.import_module(f"opencood.utils.{name}")
    finally:
        sys.path.pop(0)


def _corners(boxes: Floats) -> Floats:
    local = np.array([(1, -1), (1, 1), (-1, 1), (-1, -1)]) * boxes[:, None, 3:5] / 2
    turned = (local[..., 0] + 1j * local[..., 1]) * np.exp(1j * boxes[:, 6:])
    return np.stack((turned.real, turned.imag), axis=-1) + boxes[:, None, :2]


def _corners_3d(boxes: Floats) -> Floats:
    heights = boxes[:, 2:3] + np.repeat((-0.5, 0.5), 4) * boxes[:, 5:6]
    return np.dstack((np.tile(_corners(boxes), (1, 2, 1)), heights))


def _shapely_iou(a: Floats, b: Floats) -> Floats:
    first, second = shapely.polygons(_corners(a))[:, None], shapely.polygons(_corners(b))
    shared = shapely.area(shapely.intersection(first, second))
    return shared / (shapely.area(first) + shapely.area(second) - shared)


def _shapely_nms(agents: list[Agent]) -> list[int]:
    boxes = np.vstack([transform_boxes(matrix, boxes) for boxes, _, matrix in agents])
    polygons, kept = shapely.polygons(_corners(boxes)), []
    left = np.argsort(-np.concatenate([scores for _, scores, _ in agents]))
    while len(left):
        kept.append(left[0])
        best, others = polygons[left[0]], polygons[left[1:]]
        shared = shapely.area(shapely.intersection(best, others))
        left = left[1:][shared <= NMS_IOU * (best.area + shapely.area(others) - shared)]
    return kept
