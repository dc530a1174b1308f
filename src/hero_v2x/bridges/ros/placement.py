"""An agent's poses in the world, and its boxes in its own frame."""

import numpy as np

from hero_v2x.arrays import BOX_FIELDS, Bools, Floats, Ints, Records
from hero_v2x.bridges.ros.agents import BASE, Agent
from hero_v2x.bridges.ros.detections import upright
from hero_v2x.bridges.ros.report import Report
from hero_v2x.bridges.ros.transforms import Transforms
from hero_v2x.errors import InputError, listed
from hero_v2x.messages.proposals import COORDINATE, LIMITS, PROPOSAL

_NO_SCORE = 0.5
_SCORE_SLACK = 1e-6  # what float32 sums may add to a probability
_POLE = 5.0  # metres: so high that no box passing under it is taken for the agent itself
_BLOCK = 2**15  # boxes at a time, which bounds the memory for their matrices


def poses_of(agent: Agent, times: Floats, is_alone: bool, report: Report) -> Transforms:
    """`world_from_agent` for each message. `is_alone` says that no agent has a frame of its own."""
    if agent.body is None and not is_alone:
        return _among_its_boxes(agent, times, report)
    if agent.body in (None, report.world):
        report.notes.append(
            f"{agent.choice.topic!r} has no poses, and stands at the origin of {report.world!r}."
        )
    poses = agent.tree.lookup(report.world, agent.body or report.world, np.nan_to_num(times))
    return poses if BASE.search(agent.body or "") else _levelled(poses)


def place_boxes(
    agent: Agent, times: Floats, poses: Transforms, report: Report
) -> tuple[Bools, Ints, Records]:
    """Which messages can be used, the message of each box that can, and those boxes as proposals."""
    boxes, topic = agent.stream.boxes, agent.choice.topic
    owners = np.repeat(np.arange(len(times)), agent.stream.messages["boxes"].astype(int))
    proposals, known, names = np.empty(len(boxes), PROPOSAL), poses.known.copy(), list(agent.stream.names)
    for code in np.unique(boxes["frame"]):
        world_from_frame = agent.tree.lookup(report.world, names[int(code)], np.nan_to_num(times))
        agent_from_frame = poses.inverse().after(world_from_frame)
        rows = np.flatnonzero(boxes["frame"] == code)
        known[owners[rows]] &= world_from_frame.known[owners[rows]]
        for block in np.array_split(rows, 1 + len(rows) // _BLOCK):
            proposals[block] = upright(
                boxes[block], Transforms._make(a[owners[block]] for a in agent_from_frame)
            )
    proposals["label"] = boxes["label"]

    kept = report.keep(~np.isnan(times), known, f"messages of {topic!r} with no pose at their stamp")
    if not kept.any():
        raise _never_placed(agent, times, report.world)
    possible = _scored(proposals["score"], topic, report)
    for name in BOX_FIELDS:
        possible &= (proposals[name] >= LIMITS[name].low) & (proposals[name] <= LIMITS[name].high)
    used = report.keep(kept[owners], possible, f"boxes of {topic!r} with no size, or an impossible value")
    return kept, owners[used], proposals[used]


def _scored(scores: Floats, topic: str, report: Report) -> Bools:
    """Fill in the missing `scores`, and say which are probabilities."""
    missing = np.isnan(scores) | (not np.nansum(np.abs(scores)))
    if missing.any():
        report.notes.append(f"{missing.sum()} boxes of {topic!r} have no score, and are given {_NO_SCORE}.")
    scores[missing] = _NO_SCORE
    possible = (scores >= 0) & (scores <= 1 + _SCORE_SLACK)
    if 2 * possible.sum() < len(scores):
        raise InputError(
            f"{topic!r} has scores such as {scores[~possible][0]:g}, and each {LIMITS['score'].rule}"
        )
    scores[possible] = scores[possible].clip(max=1)
    return possible


def _levelled(poses: Transforms) -> Transforms:
    """Boxes are upright in their agent's frame, so a sensor that is tilted or optical cannot be that frame."""
    axes = poses.rotations
    ahead = np.where(np.abs(axes[:, 2, 1:2]) > np.abs(axes[:, 2, 2:]), axes[:, :, 2], axes[:, :, 0])
    yaws = np.arctan2(ahead[:, 1], ahead[:, 0])
    level = Transforms.identity(len(yaws)).rotations
    level[:, :2, :2] = np.column_stack((np.cos(yaws), -np.sin(yaws), np.sin(yaws), np.cos(yaws))).reshape(
        -1, 2, 2
    )
    return poses._replace(rotations=level)


def _among_its_boxes(agent: Agent, times: Floats, report: Report) -> Transforms:
    """From a map's origin, kilometres away, the least doubt of a heading would move every box by metres."""
    places = agent.stream.boxes["pose"][:, :3]
    places = places[(np.abs(places) < COORDINATE.high).all(axis=1)]
    poses = Transforms.identity(len(times))
    poses.shifts[:] = np.median(places, axis=0) + np.array((0, 0, _POLE)) if len(places) else 0
    report.notes.append(
        f"{agent.choice.topic!r} has no frame of its own, so it stands on a pole among its boxes."
        f" If it has one, give --frame {agent.choice.name!r}=FRAME."
    )
    return agent.tree.lookup(report.world, agent.stream.frame, np.nan_to_num(times)).after(poses)


def _never_placed(agent: Agent, times: Floats, world: str) -> InputError:
    links = [*agent.links(world), *(link for _, link in agent.tree.path(agent.stream.frame, world))]
    spans = {
        f"{link.topic!r} has {link.child!r} from {link.samples[0, 0]:.3f} to {link.samples[-1, 0]:.3f} s"
        for link in links
        if not link.is_static
    }
    names = list(agent.stream.names)
    frames = listed(names[int(code)] for code in np.unique(agent.stream.boxes["frame"]))
    return InputError(
        f"{agent.choice.bag.path}: no message of {agent.choice.topic!r} has a pose. Its boxes are in {frames}, from"
        f" {np.nanmin(times):.3f} to {np.nanmax(times):.3f} s;"
        f" {'; '.join(sorted(spans)) or 'all transforms are static'}"
    )
