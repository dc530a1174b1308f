"""Pose error, delay, loss and a faulty sender, added to a recording."""

import math
import zlib
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from hero_v2x.arrays import Floats
from hero_v2x.compiled import kernel
from hero_v2x.evaluation.faults import Fault, corrupt
from hero_v2x.geometry.poses import wrap_angle
from hero_v2x.recordings.recording import Recording
from hero_v2x.stored import Stored

DRIFT_SECONDS = 10.0
"""The time constant of drift, which is about that of a GNSS error."""


class Disturbance(Stored):
    """What goes wrong."""

    sigma: Annotated[float, Field(ge=0, le=45)] = 0.0
    """Pose error of every agent, the ego too: per axis, in metres for x and y and in degrees for yaw."""
    noise: Literal["drift", "white"] = "drift"
    """A Gauss-Markov process like GNSS error, or a fresh draw for each message, as in HEAL."""
    accuracy: Literal["declared", "absent", "unchanged"] = "declared"
    """Whether senders declare the error, declare nothing, or go on declaring what they did."""
    delay: Annotated[float, Field(ge=0, le=10)] = 0.0
    """Seconds by which collaborators' messages arrive late."""
    loss: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of collaborators' messages that never arrive."""
    clock_error: Annotated[float, Field(ge=-10, le=10)] = 0.0
    """Seconds by which the clock of each sequence's first collaborator is ahead."""
    fault: Literal["silent", Fault] | None = None
    """What that collaborator sends: nothing, invented boxes (new or lasting), boxes 10 m off, or enormous evidence."""

    @property
    def is_random(self) -> bool:
        """Whether the seed matters."""
        return self.sigma > 0 or 0 < self.loss < 1 or self.fault in ("random", "phantoms")


ConditionName = Literal["clean", "delay", "drift", "drift+delay", "white+delay", "severe"]
CONDITIONS: dict[str, Disturbance] = {
    "clean": Disturbance(),
    "delay": Disturbance(delay=0.2),
    "drift": Disturbance(sigma=0.6),
    "drift+delay": Disturbance(sigma=0.6, delay=0.2),
    "white+delay": Disturbance(sigma=0.6, noise="white", delay=0.2),
    "severe": Disturbance(sigma=2.0, accuracy="absent", delay=0.5, loss=0.3),
}


def disturb(recording: Recording, disturbance: Disturbance, seed: int = 0, ego: str = "ego") -> Recording:
    """A disturbed copy, which keeps the true poses for scoring.

    Each agent's errors depend only on the seed and on its and its sequence's names, so they stay the same
    when other agents or sequences are added or left out. They are independent of any added earlier.
    """
    frames = recording.frames.copy()
    collaborator = np.ones(len(frames), bool)
    collaborator[recording.ego_rows(ego)] = False
    keep, faulty = np.ones(len(frames), bool), np.zeros(len(frames), bool)
    sigma = {"x": disturbance.sigma, "y": disturbance.sigma, "yaw": math.radians(disturbance.sigma)}
    changes = (np.diff(frames["sequence"]) != 0) | (np.diff(frames["agent"]) != 0)
    has_first = set()
    for start, end in pairwise([0, *np.flatnonzero(changes) + 1, len(frames)]):
        stream = frames[start:end]
        sequence, agent = recording.sequences[stream["sequence"][0]], recording.agents[stream["agent"][0]]
        names = [zlib.crc32(name.encode()) for name in (sequence, agent)]
        # Else one seed would add the same errors twice, and more than the senders then declare.
        if (earlier := stream["x"] - stream["true_x"]).any():
            names.append(zlib.crc32(earlier.tobytes()))
        pose_random, loss_random = np.random.default_rng([seed % 2**64, *names]).spawn(2)
        errors = pose_random.standard_normal((len(stream), 3))
        if disturbance.noise == "drift":
            _correlate(errors, np.exp(-np.diff(stream["time"]) / DRIFT_SECONDS))
        for (name, scale), error in zip(sigma.items(), errors.T, strict=True):
            stream[name] += scale * error
        stream["yaw"] = np.where(np.abs(stream["yaw"]) > math.tau, wrap_angle(stream["yaw"]), stream["yaw"])
        if collaborator[start]:
            stream["arrival"] += disturbance.delay
            keep[start:end] = loss_random.random(len(stream)) >= disturbance.loss
            if sequence not in has_first:
                has_first.add(sequence)
                stream["time"] += disturbance.clock_error
                faulty[start:end] = True
    if disturbance.accuracy == "absent":
        frames["xy_std"] = frames["yaw_std"] = np.nan
    elif disturbance.accuracy == "declared" and disturbance.sigma:
        frames["xy_std"] = np.hypot(np.nan_to_num(frames["xy_std"]), sigma["x"])
        frames["yaw_std"] = np.hypot(np.nan_to_num(frames["yaw_std"]), sigma["yaw"])
    disturbed = replace(recording, frames=frames)
    if disturbance.fault == "silent":
        keep &= ~faulty
    elif disturbance.fault:
        disturbed = corrupt(disturbed, disturbance.fault, faulty, seed)
    return disturbed if keep.all() else disturbed.keep_frames(keep)


@kernel
def _correlate(draws: Floats, memory: Floats) -> None:
    """Turn independent unit draws into a stationary Gauss-Markov process."""
    for i in range(1, len(draws)):
        for axis in range(draws.shape[1]):
            draws[i, axis] = (
                memory[i - 1] * draws[i - 1, axis] + math.sqrt(1 - memory[i - 1] ** 2) * draws[i, axis]
            )
