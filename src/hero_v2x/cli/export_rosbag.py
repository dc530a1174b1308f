"""`hero export rosbag`."""

from pathlib import Path

from hero_v2x.bridges.ros.exporter import MessageType, export_bag
from hero_v2x.bridges.ros.writing import Storage
from hero_v2x.cli.console import note, print_json, progress
from hero_v2x.cli.flags import Json, Output, protect
from hero_v2x.cli.fuse import note_unused
from hero_v2x.cli.options import PipelineOptions
from hero_v2x.errors import InputError
from hero_v2x.recordings.formats import stored_details
from hero_v2x.recordings.replay import Traffic
from hero_v2x.recordings.storage import read_recording


def rosbag(
    recording: Path,
    /,
    *,
    output: Output,
    sequence: str | None = None,
    message_type: MessageType = "vision",
    storage: Storage | None = None,
    inputs: bool = False,
    markers: bool = True,
    options: PipelineOptions | None = None,
    json: Json = False,
) -> None:
    """Fuse a recording, and write its objects, TF and markers as a ROS 2 bag.

    Parameters
    ----------
    recording
        A recording folder, or a lone table of detections that share one frame.
    output
        The new bag: a folder, or one file that ends in .mcap or .db3.
    sequence
        Only this sequence. By default all, one after another.
    message_type
        Detection3DArray of vision_msgs, or Autoware's DetectedObjects.
    storage
        How a folder is stored; by default mcap. Humble reads sqlite3 with no plugin.
    inputs
        Also write each agent's own detections and odometry.
    markers
        Whether to write markers for RViz and Foxglove.
    """
    options, traffic = options or PipelineOptions(), Traffic()
    protect(output, recording)
    if stored_details(recording).keys() >= {"recording", "fusion"}:
        raise InputError(
            f"{recording} is a fused table, which has no poses; give the recording, to fuse it here"
        )
    with progress("Fusing and writing") as report:
        summary = export_bag(
            read_recording(recording, truth=False),
            output,
            options.pipeline(),
            sequence=sequence,
            message_type=message_type,
            storage=storage,
            inputs=inputs,
            markers=markers,
            traffic=traffic,
            progress=report,
        )
    note_unused(traffic)
    if summary["mistimed"]:
        note(f"Left out {summary['mistimed']} messages whose clock is a day or more from the ego's.")
    if json:
        print_json(summary)
        return
    if moved := sum(map(bool, summary["time_shifts"].values())):
        note(
            f"{moved} sequence(s) moved in time by whole seconds, to fit the bag's clock; --json says how far."
        )
    print(f"{summary['objects']} objects in {summary['frames']} frames, written to {output}")
    print(f"To follow the ego in a viewer, choose the frame {summary['agents'][options.ego]}")
