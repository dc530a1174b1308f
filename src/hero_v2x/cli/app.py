"""The entry point. Commands are imported only when run, which keeps `hero --help` quick."""

import atexit
import gc
import logging
import os
import sys

from cyclopts import App, CycloptsError

from hero_v2x import __version__
from hero_v2x.errors import HeroError

app = App(
    name="hero",
    help="Fuse 3D boxes from cars and roadside units, despite pose error and delay.",
    version=__version__,
    result_action="return_value",
)
importers = App(name="import", help="Turn other people's files into a recording.", sort_key=1)
exporters = App(name="export", help="Write a recording in the field's formats.", sort_key=2)
app.command(importers)
app.command(exporters)

_COMMANDS = (
    (app, "demo:demo", "Fuse a simulated scene and compare the methods."),
    (importers, "import_logs:dmstrack", "V2V4Real's detections and labels, as DMSTrack publishes them."),
    (importers, "import_datasets:opv2v", "Poses and labels of OPV2V, OPV2V-H or V2XSet."),
    (importers, "import_datasets:dair", "Poses and labels of DAIR-V2X-C."),
    (importers, "import_cpm:cpm", "ETSI Collective Perception Messages, from a capture or raw UPER."),
    (importers, "import_rosbag:rosbag", "Detections and poses in a ROS 2 bag."),
    (exporters, "export_cpm:cpm", "A recording's messages as ETSI Collective Perception Messages."),
    (exporters, "export_rosbag:rosbag", "Fused objects, TF and markers as a ROS 2 bag."),
    (app, "calibrate:calibrate", "Fit what turns scores into evidence, from a recording with truth."),
    (app, "fuse:fuse", "Fuse a recording into a table of objects."),
    (app, "disturb:disturb", "Add pose error, delay and loss to a recording."),
    (app, "score:score", "Average precision of a fused table."),
    (app, "benchmark:benchmark", "Compare methods under pose error, delay and loss."),
    (app, "sweep:sweep", "Score every combination of methods, options and disturbances."),
    (app, "view:view", "Replay a recording and its fusion in a browser."),
    (app, "reproduce:reproduce", "Rebuild the paper's four tables."),
    (app, "node:node", "Share and fuse live, over Zenoh."),
    (app, "replay:replay", "Play one agent of a recording into the network, in real time."),
    (app, "simulate:simulate", "Render LiDAR and camera data of generated traffic."),
    (app, "train:train", "Train an evidential detector."),
    (app, "detect:detect", "Run detectors over a data set, and write a recording."),
)
for _place, (_parent, _path, _summary) in enumerate(_COMMANDS):
    _parent.command(f"hero_v2x.cli.{_path}", name=_path.split(":")[1], help=_summary, sort_key=_place)

_EXTRAS = {
    **dict.fromkeys(("PIL", "pypcd4", "yaml"), "data"),
    "embreex": "sim",
    **dict.fromkeys(("lightning", "safetensors", "timm", "torch", "torchvision"), "train"),
    **dict.fromkeys(("asn1tools", "dpkt", "pymap3d", "rosbags", "ruamel", "zenoh"), "v2x"),
    **dict.fromkeys(("dask", "distributed"), "cluster"),
}
_BEYOND_DATA = {"simulate": "sim", "train": "train", "detect": "train", "reproduce": "train"}
"""Commands for which the `data` extra, though it is the first to be missed, is not enough."""


def main(arguments: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    # Searching the libraries' many objects for garbage, during the work and at exit, costs up to a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hero_v2x").setLevel(logging.INFO)
    try:
        app(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        return _fail(_explain(error), status=2)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (HeroError, OSError) as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("the input does not fit in memory; split it by sequence")
    except ImportError as error:
        # cyclopts wraps the error of a command that it cannot import.
        missing = getattr(error.__cause__, "name", None) or error.name or ""
        extra = _EXTRAS.get(missing.partition(".")[0])
        if extra is None:
            raise
        if extra == "data":
            extra = _BEYOND_DATA.get((arguments or sys.argv[1:])[0], extra)
        return _fail(f'this command needs {missing}; in the project folder, run: pip install ".[{extra}]"')
    return 0


def _explain(error: CycloptsError) -> str:
    """cyclopts passes on pydantic's whole report, with its links and type names."""
    from pydantic import ValidationError

    from hero_v2x.stored import explain

    cause = error.__cause__ or error.__context__
    return explain(cause) if isinstance(cause, ValidationError) else str(error)


def _fail(cause: str, status: int = 1) -> int:
    print(f"hero: error: {cause}", file=sys.stderr)
    return status
