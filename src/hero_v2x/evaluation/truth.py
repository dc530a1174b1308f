"""The truth as each agent would have seen it."""

from typing import NamedTuple

import numpy as np

from hero_v2x.arrays import Bools, Floats, Ints, boxes_of, offsets_of
from hero_v2x.compiled import kernel
from hero_v2x.geometry.poses import relative_matrix, transform_boxes
from hero_v2x.recordings.recording import Recording, find_rows


class Truth(NamedTuple):
    """True boxes, sorted by the frame that each belongs to."""

    boxes: Floats
    labels: Ints
    frames: Ints

    def keep(self, rows: Bools) -> "Truth":
        """Only these boxes."""
        return Truth(self.boxes[rows], self.labels[rows], self.frames[rows])


def truth_seen_from(recording: Recording, observers: Ints, ego_rows: Ints) -> Truth:
    """Frame k has the truth of message `ego_rows[k]`, from the undisturbed pose of message `observers[k]`."""
    truth, frames = recording.require_truth(), recording.frames
    keys = [truth["sequence"], truth["frame"]]
    # Truth is sorted by these keys, so a frame's boxes follow its first.
    first = find_rows(keys, [frames["sequence"][ego_rows], frames["frame"][ego_rows]])
    counts = np.append(np.bincount(find_rows(keys, keys), minlength=len(truth)), 0)[first]
    owners = np.repeat(np.arange(len(observers)), counts)
    offsets = offsets_of(owners, len(observers))
    chosen = truth.take(first[owners] + np.arange(len(owners)) - offsets[owners])
    boxes = boxes_of(chosen).copy()
    _from_world(boxes, offsets, recording.true_poses()[observers])
    return Truth(boxes, chosen["label"].copy(), owners)


@kernel
def _from_world(boxes: Floats, offsets: Ints, poses: Floats) -> None:
    world = np.zeros(6)
    for frame in range(len(poses)):
        agent_from_world = relative_matrix(poses[frame], world)
        seen = transform_boxes(agent_from_world, boxes[offsets[frame] : offsets[frame + 1]])
        for i in range(len(seen)):
            for k in range(7):
                boxes[offsets[frame] + i, k] = seen[i, k]
