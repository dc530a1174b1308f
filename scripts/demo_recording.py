"""Make the recording that `hero demo` runs on. Run it after any change to results/detectors/recordings.

    python scripts/demo_recording.py

It keeps every scene with four agents or more, whatever its results, so that each detector is on one agent.
They go in the paper's order: `lp` on the ego, then `ce`, `ls` and `cr`. A fifth agent sends nothing.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hero_v2x.cli.demo import RECORDING
from hero_v2x.recordings.origin import recorded_details
from hero_v2x.recordings.storage import read_recording, write_recording
from hero_v2x.reproduction.teams import agents_by_sequence, in_order, is_roadside

_FOLDER = Path(__file__).parents[1] / "results" / "detectors" / "recordings"
SOURCES = [_FOLDER / f"{kind}-small" for kind in ("lp", "ce", "ls", "cr")]


def main(output: Path = RECORDING) -> None:
    """The simulator's agents are numbers, which get names that say what they are."""
    team = in_order([read_recording(source) for source in SOURCES])
    assert team.truth is not None
    full = agents_by_sequence(team) == len(SOURCES)
    names = np.where(is_roadside(team.agents), "roadside", [f"car-{name}" for name in team.agents])
    names[team.agents.index("ego")] = "ego"
    team = replace(team, truth=team.truth[full[team.truth["sequence"]]], agents=names.tolist())
    details = {"origin": "simulated", "scenes": recorded_details(SOURCES[0])["scenes"]}
    write_recording(team.keep_frames(full[team.frames["sequence"]]), output, details)


if __name__ == "__main__":
    main()
