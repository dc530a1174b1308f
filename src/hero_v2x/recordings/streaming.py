"""Fusing a recording of any length from file to file."""

from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

from hero_v2x.progress import Progress, reporting, unwatched
from hero_v2x.recordings.fused import write_fused
from hero_v2x.recordings.replay import Pipeline, Traffic
from hero_v2x.recordings.spill import SpilledRecording
from hero_v2x.recordings.storage import open_recording

_IN_MEMORY = 2**26  # bytes of boxes


class Fused(NamedTuple):
    """What `fuse_file` did."""

    frames: int
    objects: int
    traffic: Traffic
    details: dict[str, Any]
    """The options, as they are stored with the table."""


def fuse_file(recording: Path, output: Path, pipeline: Pipeline, progress: Progress = unwatched) -> Fused:
    """Write the fused table of a recording. Only its `frames` table is held in memory; its truth is not opened."""
    messages, detections = open_recording(recording)
    frames, traffic = len(messages.ego_rows(pipeline.ego)), Traffic()

    # Beside the output, since the system's temporary folder is often memory itself.
    folder = next(parent for parent in output.resolve().parents if parent.is_dir())
    with SpooledTemporaryFile(_IN_MEMORY, dir=str(folder)) as scratch:
        source = SpilledRecording(messages, detections, scratch)
        outputs = reporting(
            pipeline.replay(source.messages, traffic, source.reader(pipeline.prepare)), frames, progress
        )
        details = {"recording": recording.name, **pipeline.describe()}
        objects = write_fused(output, outputs, source.messages, pipeline.ego, details)
        return Fused(frames, objects, traffic, details)
