"""What a recording was made from, as its own files say. A folder's name proves nothing."""

from pathlib import Path
from typing import Any, Literal, get_args

from hero_v2x.recordings.formats import stored_details

Origin = Literal["simulated", "opv2v-h", "dair-v2x-c", "unverified"]
"""Our simulator's scenes; the whole split that published results are tested on; or anything else."""

TEST_FRAMES: dict[Origin, int] = {"opv2v-h": 2170, "dair-v2x-c": 1783}
"""The size of each published test split."""


def recorded_details(folder: Path) -> dict[str, Any]:
    """How a recording was made, if hero wrote it."""
    return stored_details(folder / "frames.parquet")


def recorded_origin(folder: Path, ego_frames: int) -> Origin:
    """The stored origin. A cut of a published split keeps the details of the whole, and is not believed."""
    stored = recorded_details(folder).get("origin")
    for origin in get_args(Origin):
        if stored == origin and TEST_FRAMES.get(origin, ego_frames) == ego_frames:
            return origin  # type: ignore[no-any-return]
    return "unverified"
