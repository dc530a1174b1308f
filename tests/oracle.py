"""The paper's method and AP, written plainly and slowly, to check the compiled engine against."""

import math

import numpy as np
import shapely
from scipy.spatial.transform import Rotation
from shapely import affinity


def footprint(box):
    x, y, _, length, width, _, yaw = box
    rectangle = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
    return affinity.translate(affinity.rotate(rectangle, yaw, (0, 0), use_radians=True), x, y)


def iou(a, b):
    a, b = footprint(a), footprint(b)
    shared = a.intersection(b).area
    return shared / (a.area + b.area - shared)


def nms(boxes, scores, labels, threshold):
    kept = []
    for i in sorted(range(len(boxes)), key=lambda i: -scores[i]):
        if all(labels[i] != labels[j] or iou(boxes[i], boxes[j]) <= threshold for j in kept):
            kept.append(i)
    return kept


def average_precision(frames, threshold, order):
    """`frames` is a list of (boxes, scores, truth)."""
    results = []
    for boxes, scores, truth in frames:
        left = list(truth)
        for i in np.argsort(-scores):
            overlaps = [iou(boxes[i], box) for box in left]
            hit = max(overlaps, default=0) >= threshold
            if hit:
                left.pop(int(np.argmax(overlaps)))
            results.append((scores[i], hit))
    hits = [hit for _, hit in (sorted(results, reverse=True) if order == "global" else results)]
    precision = [sum(hits[: k + 1]) / (k + 1) for k in range(len(hits))]
    return sum(max(precision[k:]) for k in range(len(hits)) if hits[k]) / sum(
        len(truth) for *_, truth in frames
    )


def hero(messages, settings):
    """(box, confidence, alphas, covariance, winner, supporters) of each object, best first."""
    ego, late = messages[0], settings.delay_handling is not False
    fresh, proposals = settings.freshness, []
    rotations = [Rotation.from_euler("ZYX", m.pose[:2:-1]).as_matrix() for m in messages]
    for m, rotation in zip(messages, rotations, strict=True):
        turn, shift = rotations[0].T @ rotation, rotations[0].T @ np.subtract(m.pose[:3], ego.pose[:3])
        age = (ego.time - m.time) * late
        f_geo = 1 / (1 + (fresh.max_speed * age / fresh.reference_length) ** 2)
        for p in m.proposals:
            heading = turn @ (math.cos(p.yaw), math.sin(p.yaw), 0)
            centre = turn @ (p.x, p.y, p.z) + shift
            proposals.append(
                {
                    "box": np.array(
                        [*centre, p.length, p.width, p.height, math.atan2(heading[1], heading[0])]
                    ),
                    "cov": turn[:2, :2] @ [[p.var_x, p.cov_xy], [p.cov_xy, p.var_y]] @ turn[:2, :2].T,
                    "alphas": np.array([p.alpha_pos, p.alpha_neg]),
                    "S": p.alpha_pos + p.alpha_neg,
                    "r": np.clip(1 - 1 / (p.nu + 1), settings.min_reliability, 1),
                    **{"f": f_geo, "age": age, "station": m.station, "label": p.label},
                }
            )

    def distance(a, b, gate):
        motion = min((fresh.max_speed * (a["age"] - b["age"])) ** 2, fresh.motion_cap**2)
        gap = a["box"][:2] - b["box"][:2]
        d2 = sum(gap**2 / (np.diag(a["cov"] + b["cov"]) + gate.variance_floor + motion))
        return (
            d2
            if d2 <= gate.mahalanobis and np.hypot(*gap) <= gate.distance and a["label"] == b["label"]
            else math.inf
        )

    def cluster(gate):
        left, clusters = sorted(proposals, key=lambda p: -p["S"]), []
        while left:
            members = [left.pop(0)]
            for station in sorted({p["station"] for p in left} - {members[0]["station"]}):
                d2, i = min(
                    (distance(members[0], p, gate), i) for i, p in enumerate(left) if p["station"] == station
                )
                if d2 < math.inf:
                    members.append(left.pop(i))
            clusters.append(members)
        return clusters

    if settings.alignment != "none":
        residuals = {}
        for members in cluster(settings.coarse_gate):
            for anchor in (p for p in members if p["station"] == ego.station):
                for p in members:
                    if p is not anchor and anchor["alphas"][0] / anchor["S"] >= settings.anchor_probability:
                        weight = p["S"] * p["r"] * p["f"] / np.trace(p["cov"] + anchor["cov"])
                        residuals.setdefault(p["station"], []).append(
                            (weight, *(anchor["box"] - p["box"])[:2])
                        )
        for p in proposals:
            if p["station"] in residuals:
                rows = np.array(residuals[p["station"]])
                p["box"][:2] += np.average(rows[:, 1:], axis=0, weights=rows[:, 0])

    objects = []
    for members in cluster(settings.gate):
        weights = [(p["r"] if settings.reliability else 1) * math.sqrt(p["f"]) for p in members]
        alphas = 1 + sum(w * (p["alphas"] - 1) for w, p in zip(weights, members, strict=True))
        best = max(members, key=lambda p: p["S"] * p["r"] * p["f"])
        confidence = alphas[0] / alphas.sum() * (1 - 2 / alphas.sum())
        supporters = sorted(p["station"] for p in members)
        objects.append(
            (best["box"], confidence, alphas, best["cov"], best["station"], supporters, best["label"])
        )
    boxes, scores, *_, labels = zip(*objects, strict=True)
    return [objects[i][:-1] for i in nms(boxes, scores, labels, settings.nms_iou)]
