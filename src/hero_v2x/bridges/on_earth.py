"""What a recording from `hero import cpm` or `hero node` says of its place on the road."""

from pathlib import Path
from typing import NamedTuple

from hero_v2x.bridges.geodesy import Fix
from hero_v2x.recordings.formats import stored_details


class OnEarth(NamedTuple):
    """By sequence. Any other recording has neither."""

    origins: dict[str, Fix]
    ego_stations: dict[str, int]


def on_earth(recording: Path, sequences: list[str]) -> OnEarth:
    """Read them from the recording's details, which a node keeps up to date in its last part."""
    details = stored_details(max(recording.glob("frames/*.parquet"), default=recording / "frames.parquet"))
    origins = {name: Fix(*place) for name, place in details.get("origins", {}).items()}
    if "station" in details:
        return OnEarth(origins, dict.fromkeys(sequences, details["station"]))
    return OnEarth(origins, details.get("ego_stations", {}))
