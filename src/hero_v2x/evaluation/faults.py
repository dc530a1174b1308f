"""Collaborators whose boxes or evidence are false, to test fusion against."""

from dataclasses import replace
from typing import Literal

import numpy as np

from hero_v2x.arrays import Bools, Records, groups_of, offsets_of
from hero_v2x.messages.proposals import make_proposals
from hero_v2x.recordings.recording import Recording

Fault = Literal["random", "phantoms", "shifted", "boastful"]

_INVENTED = 20  # boxes a message
_REACH = (70.0, 40.0)  # metres each way from the sender
_CAR = (-1.1, 4.4, 1.9, 1.6)  # z and size
_CONFIDENT = {"score": 0.97, "alpha_pos": 99, "alpha_neg": 1, "nu": 15, "var_x": 0.02, "var_y": 0.02}
_ENORMOUS = {"score": 1.0, "alpha_pos": 1e6, "alpha_neg": 1, "nu": 1e4, "var_x": 1e-4, "var_y": 1e-4}
_SHIFT = 10.0  # metres


def corrupt(recording: Recording, fault: Fault, faulty: Bools, seed: int = 0) -> Recording:
    """A copy in which the `faulty` messages are false.

    `random` has 20 confident cars in new places in each message, and `phantoms` the same 20 throughout a
    sequence. `shifted` has every box 10 m further forward. `boastful` claims all the certainty that the wire holds.
    """
    detections, owners = recording.detections.copy(), groups_of(recording.offsets)
    theirs = faulty[owners]
    if fault == "shifted":
        detections["x"][theirs] += _SHIFT
    elif fault == "boastful":
        for name, value in (_ENORMOUS | {"cov_xy": 0}).items():
            detections[name][theirs] = value
    else:
        rows = np.flatnonzero(faulty)
        scenes = recording.frames["sequence"][rows] if fault == "phantoms" else np.arange(len(rows))
        invented = _invent(int(scenes.max(initial=0)) + 1, seed)[scenes].ravel()
        owners = np.concatenate((owners[~theirs], rows.repeat(_INVENTED)))
        detections = np.concatenate((detections[~theirs], invented)).astype(detections.dtype)
        detections = detections[owners.argsort(kind="stable")]
    return replace(recording, detections=detections, offsets=offsets_of(owners, len(faulty)))


def _invent(scenes: int, seed: int) -> Records:
    """(scenes, boxes) of proposals."""
    high = np.array([*_REACH, np.pi])
    x, y, yaw = np.random.default_rng(seed % 2**64).uniform(-high, high, (scenes * _INVENTED, 3)).T
    boxes = np.column_stack((x, y, np.tile(_CAR, (len(x), 1)), yaw))
    return make_proposals(boxes, cov_xy=0, **_CONFIDENT).reshape(scenes, _INVENTED)
