"""From a data set and a detector to a recording."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hero_v2x.arrays import BOX_FIELDS
from hero_v2x.datasets.base import EGO, UNKNOWN, Dataset, Sample
from hero_v2x.errors import InputError
from hero_v2x.geometry.poses import Pose
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.schema import recording_from_columns

MOST_AGENTS = 5
"""The ego included, as in the published protocol."""

Columns = Mapping[str, Any]


def perfect_detections(sample: Sample) -> Columns:
    """An agent's own labels, each with a score of 1."""
    boxes = sample.labels().boxes
    return dict(zip(BOX_FIELDS, boxes.T, strict=True), score=np.ones(len(boxes)))


def to_recording(
    dataset: Dataset,
    detect: Callable[[Sample], Columns | None] = perfect_detections,
    detector: Callable[[Sample], str] = lambda sample: "labels",
    *,
    link_range: float | None = None,
    most_agents: int = MOST_AGENTS,
    on_progress: Progress = unwatched,
) -> Recording:
    """Poses, truth, and a message from each agent in range. The ego is renamed "ego".

    Args:
        detect: Gives a sample's boxes in its own frame, as columns of the `detections` table, the
            same ones each time. None means that the agent sends nothing; its labels still count.
        detector: Names what made a sample's boxes, which is its key in a calibration.
        link_range: Agents farther from the ego give neither boxes nor truth. By default, the
            range that published results on the data set assume.
        on_progress: Gets the frames done and to do in all.
    """
    messages, detections, truth = [], [], []
    accuracy = 0.0 if dataset.exact_poses else np.nan
    sent: set[tuple[str, str, float]] = set()
    for done, whole in enumerate(dataset, 1):
        frame = whole.within(dataset.link_range if link_range is None else link_range, most_agents)
        # DAIR-V2X's sides scan up to 28 ms apart, and the protocol fuses the pair whichever is first.
        arrival = max(sample.time for sample in frame.samples)
        for sample in frame.samples:
            # DAIR-V2X can pair one roadside scan with two of the vehicle's. It is sent once.
            identity = sample.sequence, sample.agent, sample.time
            if identity in sent or (boxes := detect(sample)) is None:
                continue
            sent.add(identity)
            moment = {"sequence": sample.sequence, "frame": sample.frame}
            key = moment | {"agent": EGO if sample is frame.ego else sample.agent}
            pose = Pose.from_matrix(sample.world_from_agent())._asdict()
            header = {"time": sample.time, "arrival": arrival, "xy_std": accuracy, "yaw_std": accuracy}
            messages.append(_repeated(key | pose | header | {"detector": detector(sample)}, 1))
            detections.append(_repeated(key, len(boxes["x"])) | dict(boxes))
            if sample is frame.ego:
                labels = frame.truth()
                ids = np.where(labels.ids == UNKNOWN, "", labels.ids.astype(str))
                columns = dict(zip(BOX_FIELDS, labels.boxes.T, strict=True), id=ids)
                truth.append(_repeated(moment, len(labels)) | columns)
        on_progress(done, len(dataset))
    if not truth:
        raise InputError("the ego gave no message in any frame, so there is nothing to record")
    return recording_from_columns(_joined(messages), _joined(detections), _joined(truth))


def _repeated(row: Columns, count: int) -> dict[str, Any]:
    return {name: np.full(count, value) for name, value in row.items()}


def _joined(parts: list[dict[str, Any]]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
