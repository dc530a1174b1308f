"""Intersection over union of rotated boxes, and non-maximum suppression.

A box is seven values: centre x, y, z; full length, width, height; yaw.
"""

import math

import numpy as np

from hero_v2x.arrays import Floats, Ints
from hero_v2x.compiled import inlined, kernel
from hero_v2x.geometry.grid import build_grid, neighbours

NMS_IOU = 0.15
"""The overlap above which two boxes are one object, in OpenCOOD, HEAL and V2V4Real alike."""


@inlined
def same_class(a: int, b: int) -> bool:
    """Whether two labels can name one object. Label 0, unknown, goes with any."""
    return a == b or a == 0 or b == 0


@inlined
def iou(a: Floats, i: int, b: Floats, j: int, three_d: bool = False) -> float:
    """IoU of boxes `a[i]` and `b[j]`: of their footprints, or with `three_d` of their volumes."""
    dx, dy = b[j, 0] - a[i, 0], b[j, 1] - a[i, 1]
    if 2 * (dx * dx + dy * dy) > a[i, 3] ** 2 + a[i, 4] ** 2 + b[j, 3] ** 2 + b[j, 4] ** 2:
        return 0.0
    shared = _shared_area(dx, dy, a[i, 3], a[i, 4], a[i, 6], b[j, 3], b[j, 4], b[j, 6])
    size_a, size_b = a[i, 3] * a[i, 4], b[j, 3] * b[j, 4]
    if three_d:
        reach = (a[i, 5] + b[j, 5]) / 2 - abs(a[i, 2] - b[j, 2])
        shared *= max(0.0, min(reach, a[i, 5], b[j, 5]))
        size_a, size_b = size_a * a[i, 5], size_b * b[j, 5]
    return float(min(shared / (size_a + size_b - shared), 1.0)) if shared > 0 else 0.0


@kernel
def iou_matrix(a: Floats, b: Floats, three_d: bool = False) -> Floats:
    """IoU of every box in `a` (n, 7) with every box in `b` (m, 7)."""
    result = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            result[i, j] = iou(a, i, b, j, three_d)
    return result


def nms(boxes: Floats, scores: Floats, labels: Ints, threshold: float = NMS_IOU) -> Ints:
    """Indices of the boxes that no better box of their class overlaps above `threshold`, best first.

    Of equal scores, the earlier box wins.
    """
    # One memory layout for all callers means one compilation.
    boxes, labels = np.ascontiguousarray(boxes, np.float64), np.ascontiguousarray(labels, np.int64)
    return _suppress(boxes, labels, (-scores).argsort(kind="stable"), threshold)


@kernel
def _suppress(boxes: Floats, labels: Ints, order: Ints, threshold: float) -> Ints:
    longest = 1.0
    for i in range(len(boxes)):
        longest = max(longest, boxes[i, 3] ** 2 + boxes[i, 4] ** 2)
    grid = build_grid(boxes[:, 0], boxes[:, 1], math.sqrt(longest))
    near, kept = np.empty(len(boxes), np.int64), np.empty(len(boxes), np.int64)
    settled = np.zeros(len(boxes), np.bool_)
    count = 0
    for i in order:
        if settled[i]:
            continue
        settled[i], kept[count] = True, i
        count += 1
        for k in range(neighbours(grid, boxes[i, 0], boxes[i, 1], near)):
            j = near[k]
            if not settled[j] and same_class(labels[i], labels[j]):
                settled[j] = iou(boxes, i, boxes, j, False) > threshold
    return kept[:count]


@kernel
def _shared_area(
    dx: float,
    dy: float,
    length_a: float,
    width_a: float,
    yaw_a: float,
    length_b: float,
    width_b: float,
    yaw_b: float,
) -> float:
    """Area common to two rectangles whose centres are (dx, dy) apart.

    In the first one's frame this is Green's integral of y dx round the second, with x and y clamped
    to the first. It builds no polygon, and coincident edges need no special case.
    """
    cos, sin = math.cos(yaw_a), math.sin(yaw_a)
    x, y = cos * dx + sin * dy, cos * dy - sin * dx
    cos, sin = math.cos(yaw_b - yaw_a) / 2, math.sin(yaw_b - yaw_a) / 2
    front_x, front_y, left_x, left_y = length_b * cos, length_b * sin, -width_b * sin, width_b * cos
    x0, y0 = x + front_x - left_x, y + front_y - left_y
    area = 0.0
    for front, left in ((-1.0, -1.0), (-1.0, 1.0), (1.0, 1.0), (1.0, -1.0)):
        x1, y1 = x + front * front_x + left * left_x, y + front * front_y + left * left_y
        start, end = _clamp(x0, length_a / 2), _clamp(x1, length_a / 2)
        if start != end:
            slope = (y1 - y0) / (x1 - x0)
            area += (end - start) * _mean_clamped(
                y0 + slope * (start - x0), y0 + slope * (end - x0), width_a / 2
            )
        x0, y0 = x1, y1
    return area if area > 1e-12 else 0.0


@inlined
def _clamp(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def _mean_clamped(start: float, end: float, limit: float) -> float:
    """Mean of a value that runs evenly from `start` to `end`, clamped to +-`limit`."""
    a, b = _clamp(start, limit), _clamp(end, limit)
    if a == b:
        return a
    return (a * (a - start) + (a + b) / 2 * (b - a) + b * (end - b)) / (end - start)
