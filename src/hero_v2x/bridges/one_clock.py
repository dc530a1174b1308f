"""A recording whose times fit one clock, as a capture's and a bag's must."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from hero_v2x.arrays import offsets_of
from hero_v2x.recordings.recording import Recording

_OTHER_CLOCK = 86_400.0  # seconds: no delay is this long


def on_one_clock(recording: Recording, ego: str) -> Recording:
    """The recording without others' messages that are a day or more off, and with arrivals on the ego's clock.

    A node saves what it hears from a peer whose clock was never set, and its arrivals are Unix times even in
    a simulation. Where the ego has no part, most messages are taken to be right.
    """
    frames = recording.frames.copy()
    own = np.array([agent == ego for agent in recording.agents], bool)[frames["agent"]]
    lags, kept = frames["arrival"] - frames["time"], own.copy()
    for start, end in pairwise(np.unique(offsets_of(frames["sequence"], len(recording.sequences)))):
        rows = slice(start, end)
        usual = np.quantile(lags[rows][own[rows] | ~own[rows].any()], 0.5, method="lower")
        kept[rows] |= np.abs(lags[rows] - usual) < _OTHER_CLOCK
        if abs(usual) >= _OTHER_CLOCK:
            # Whole seconds, so that no rounding changes what had arrived by when.
            frames["arrival"][rows] -= np.round(usual)
    return replace(recording, frames=frames).keep_frames(kept)
