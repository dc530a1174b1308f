"""`hero fuse`."""

from pathlib import Path

from hero_v2x.cli.console import note, print_json, progress
from hero_v2x.cli.flags import Json, Output, protect
from hero_v2x.cli.options import PipelineOptions
from hero_v2x.recordings.formats import table_format
from hero_v2x.recordings.replay import Traffic
from hero_v2x.recordings.streaming import fuse_file


def fuse(
    recording: Path, /, *, output: Output, options: PipelineOptions | None = None, json: Json = False
) -> None:
    """Fuse a recording into a table of objects.

    Parameters
    ----------
    recording
        A recording folder, or a lone table of detections that share one frame.
    output
        The table to write: .parquet or .csv.
    """
    options = options or PipelineOptions()
    table_format(output)
    protect(output, recording, options.calibration, options.settings)
    pipeline = options.pipeline()
    with progress("Fusing") as report:
        frames, objects, traffic, details = fuse_file(recording, output, pipeline, report)
    note_unused(traffic)
    if json:
        counts = {"frames": frames, "objects": objects, "messages": traffic.messages}
        unused = {"left_out": traffic.left_out, "rejected": traffic.rejected, "unheard": traffic.unheard}
        print_json({**counts, "bytes_per_message": traffic.bytes_per_message, **unused, **details})
        return
    print(f"{pipeline.fusion.method}: {objects} objects in {frames} frames, written to {output}")


def note_unused(traffic: Traffic) -> None:
    for cause, count in traffic.left_out.items():
        note(f"Senders left out {count} proposals: {cause}. --no-wire fuses them all.")
    for cause, count in traffic.rejected.items():
        note(f"The ego rejected {count} of {traffic.messages} messages: {cause}.")
    for agent, count in traffic.unheard.items():
        note(
            f"In {count} sequence(s), {agent!r} sent nothing before the ego's last frame. Do their clocks agree?"
        )
