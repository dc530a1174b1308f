"""Compiling or loading every kernel before the first real frame needs it."""

import math
from dataclasses import replace

from hero_v2x.bridges.geodesy import Fix, World
from hero_v2x.bridges.node.live_fusion import LiveFusion
from hero_v2x.bridges.node.objects_json import objects_json
from hero_v2x.bridges.node.own_frames import OwnFrames, own_json
from hero_v2x.bridges.node.payloads import Payloads
from hero_v2x.recordings.replay import Pipeline, message_at
from hero_v2x.recordings.synthetic import synthetic_recording

_FRAMES = 12
_TIME = 1.7e9  # A CPM cannot carry a time before 2004.


def warm_up(pipeline: Pipeline, payloads: Payloads) -> None:
    """Send a made-up scene the whole way. One peer's pose is far off, so that alignment has to search."""
    scene, fusion, frames = synthetic_recording(_FRAMES), LiveFusion(pipeline), OwnFrames()
    payloads.move_to(World(Fix(0.0, 0.0)))
    for row in scene.frames["time"].argsort(kind="stable").tolist():
        given = message_at(scene, row)
        if given.station == 0:
            pose = given.pose._replace(x=given.pose.x + 3, yaw=given.pose.yaw + 0.03)
            given = replace(given, pose=pose, xy_std=math.nan, yaw_std=math.nan)
        message = replace(frames.read(own_json(given)), station=given.station, time=given.time + _TIME)
        if scene.agents[given.station] == "ego":
            objects_json(fusion.fuse(message))
        else:
            for heard in payloads.decode(payloads.encode(message), None):
                fusion.hear(heard)
    payloads.reset()
