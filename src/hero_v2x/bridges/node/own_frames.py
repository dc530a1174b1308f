"""The own agent's frames, as its detector hands them to the node: JSON, or our wire format."""

import math
from collections import Counter
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError
from pydantic_core import to_json

from hero_v2x.arrays import boxes_of
from hero_v2x.bridges.geodesy import Fix, World
from hero_v2x.bridges.names import SYNONYMS
from hero_v2x.errors import MessageError
from hero_v2x.geometry.poses import Pose
from hero_v2x.messages.classes import CLASS_COUNT, CLASSES
from hero_v2x.messages.message import Message
from hero_v2x.messages.proposals import EVIDENCE_FIELDS, GROUPS
from hero_v2x.messages.sender import Sender
from hero_v2x.messages.wire import decode
from hero_v2x.stored import explain

_COLUMNS = (*EVIDENCE_FIELDS, "vx", "vy")
_NUMBERS = {name: CLASSES.index(SYNONYMS.get(name, name)) for name in (*CLASSES, *SYNONYMS)}
# Metres. That far from its origin, a world's plane leans from the ground by half a degree.
_WORLD_RADIUS = 50_000.0

_Column = list[float | None] | None


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _MapPose(_Strict):
    x: float
    y: float
    z: float = 0.0
    roll: float = 0.0
    pitch: float = 0.0
    yaw: float


class _EarthPose(_Strict):
    latitude: float
    longitude: float
    altitude: float = 0.0
    heading: float
    pitch: float = 0.0
    roll: float = 0.0


def _pose_kind(pose: Any) -> str:
    return "wgs84" if isinstance(pose, dict) and "latitude" in pose else "map"


class _Frame(_Strict):
    time: float
    pose: Annotated[
        Annotated[_MapPose, Tag("map")] | Annotated[_EarthPose, Tag("wgs84")], Discriminator(_pose_kind)
    ]
    xy_std: float | None = None
    yaw_std: float | None = None
    boxes: list[list[float]]
    scores: _Column = None
    labels: list[str | Annotated[int, Field(ge=0, lt=CLASS_COUNT)] | None] | None = None
    alpha_pos: _Column = None
    alpha_neg: _Column = None
    nu: _Column = None
    var_x: _Column = None
    var_y: _Column = None
    cov_xy: _Column = None
    vx: _Column = None
    vy: _Column = None


class OwnFrames:
    """Turns payloads into the own agent's messages, and keeps the world that their poses are in."""

    def __init__(self, sender: Sender | None = None, world: World | None = None) -> None:
        """Without a `world`, WGS84 poses get one at the first fix, and a new one whenever that is far away."""
        self._sender = sender or Sender(0)
        self._follows_fixes = world is None
        self.world = world
        self.assumed: Counter[str] = Counter()
        """How often a value had to be made up, by kind."""

    def read(self, payload: bytes) -> Message:
        """The checked message in `payload`, with its evidence complete. Anything else raises `MessageError`."""
        if payload.startswith(b"HV"):
            self._allow_map_pose()
            return replace(decode(payload), station=self._sender.station)
        try:
            frame = _Frame.model_validate_json(payload.removeprefix(b"\xef\xbb\xbf"))
        except ValidationError as error:
            raise MessageError(explain(error)) from error
        pose, world = self._place(frame.pose)
        message = self._sender.message(
            frame.time,
            pose,
            frame.boxes,
            xy_std=math.nan if frame.xy_std is None else frame.xy_std,
            yaw_std=math.nan if frame.yaw_std is None else frame.yaw_std,
            **self._columns(frame),
        )
        self.world = world
        return message

    def _place(self, given: _MapPose | _EarthPose) -> tuple[Pose, World | None]:
        if isinstance(given, _MapPose):
            self._allow_map_pose()
            return Pose(**vars(given)), self.world
        fix = Fix(**vars(given))
        if self.world:
            pose = self.world.pose(fix)
            if not self._follows_fixes or math.hypot(*pose[:3]) < _WORLD_RADIUS:
                return pose, self.world
        world = World(Fix(fix.latitude, fix.longitude, fix.altitude))
        return world.pose(fix), world

    def _allow_map_pose(self) -> None:
        if self.world and self._follows_fixes:
            raise MessageError("a pose in x and y cannot follow WGS84 poses unless the node has an --origin")

    def _columns(self, frame: _Frame) -> dict[str, Any]:
        given = {name: getattr(frame, name) for name in ("scores", "labels", *_COLUMNS)}
        for name, values in given.items():
            if values is not None and len(values) != len(frame.boxes):
                raise MessageError(f"{name} has {len(values)} entries for {len(frame.boxes)} boxes")
        if any(len(box) != 7 for box in frame.boxes):
            raise MessageError("each box must be seven numbers: x, y, z, length, width, height, yaw")
        labels = given.pop("labels")
        columns = {name: np.array(values, float) for name, values in given.items() if values is not None}
        for a, b in GROUPS:
            if a in columns and b in columns and (np.isnan(columns[a]) != np.isnan(columns[b])).any():
                raise MessageError(f"{a} and {b} must be given together")
        if labels:
            columns["label"] = np.array([self._number(label) for label in labels])
        return columns

    def _number(self, label: str | int | None) -> int:
        if not isinstance(label, str):
            return label or 0
        number = _NUMBERS.get(label.casefold())
        if number is None:
            self.assumed["own label taken as unknown"] += 1
        return number or 0


def own_json(message: Message) -> bytes:
    """The JSON of a frame, whose proposals may have NaN wherever the detector gave no value."""
    proposals = message.proposals
    return to_json(
        {
            "time": message.time,
            "pose": message.pose._asdict(),
            "xy_std": message.xy_std,
            "yaw_std": message.yaw_std,
            "boxes": boxes_of(proposals).tolist(),
            "scores": proposals["score"].tolist(),
            "labels": proposals["label"].tolist(),
            **{name: proposals[name].tolist() for name in _COLUMNS if not np.isnan(proposals[name]).all()},
        },
        inf_nan_mode="null",
    )
