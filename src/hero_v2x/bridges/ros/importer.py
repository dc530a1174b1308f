"""Bags to a recording."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hero_v2x.arrays import BOX_FIELDS, Floats
from hero_v2x.bridges.ros.agents import Agent, locate
from hero_v2x.bridges.ros.bags import open_bags
from hero_v2x.bridges.ros.clocks import arrivals_of, stamps_of
from hero_v2x.bridges.ros.contents import Contents
from hero_v2x.bridges.ros.labels import class_names
from hero_v2x.bridges.ros.placement import place_boxes, poses_of
from hero_v2x.bridges.ros.report import Report
from hero_v2x.bridges.ros.settings import BagSettings
from hero_v2x.bridges.ros.topics import choose_topics, mark_ego
from hero_v2x.errors import listed
from hero_v2x.geometry.poses import Pose
from hero_v2x.messages.message import HEADER_LIMITS
from hero_v2x.progress import Progress, unwatched
from hero_v2x.recordings.recording import Recording
from hero_v2x.recordings.schema import recording_from_columns
from hero_v2x.recordings.storage import text_column

_BOX_COLUMNS = (*BOX_FIELDS, "score", "var_x", "var_y", "cov_xy", "vx", "vy")


# A NaN or an infinity in a message is found and counted where it ends up.
@np.errstate(all="ignore")
def import_bags(
    sources: Iterable[Path | str], settings: BagSettings | None = None, progress: Progress = unwatched
) -> tuple[Recording, Report]:
    """One sequence, with an agent for each topic of detections. Any source may be a folder of bags."""
    settings, report = settings or BagSettings(), Report()
    with ExitStack() as stack:
        bags = open_bags(map(Path, sources), stack)
        choices = mark_ego(choose_topics(bags, settings.topic), settings.ego)
        contents = [Contents(bag, [c.topic for c in choices if c.bag is bag]) for bag in bags]
        _read(contents, report, progress)
    agents, report.world = locate(choices, contents, settings)
    stamps = [stamps_of(agent, report) for agent in agents]
    arrivals, labels = arrivals_of(agents, stamps, report), class_names(agents, settings.labels, report)

    sequence = bags[0].name if len(bags) == 1 else bags[0].path.parent.name or "bags"
    frames, detections = [], []
    for agent, times, arrival, names in zip(agents, stamps, arrivals, labels, strict=True):
        poses = poses_of(agent, times, not any(other.body for other in agents), report)
        kept, owners, proposals = place_boxes(agent, times, poses, report)
        numbers = np.where(kept, times, np.inf).argsort().argsort()
        places = map(Pose.from_matrix, np.dstack((poses.rotations, poses.shifts))[kept])
        messages = {
            "frame": numbers[kept],
            "time": times[kept],
            "arrival": arrival[kept],
            **dict(zip(Pose._fields, np.array([*places]).T, strict=True)),
            **_accuracy(agent, times[kept], settings),
        }
        boxes = {name: proposals[name] for name in _BOX_COLUMNS}
        boxes |= {"frame": numbers[owners], "label": text_column(proposals["label"], names)}
        frames.append(_table(sequence, agent, messages))
        detections.append(_table(sequence, agent, boxes))
        report.agents[agent.choice.names[-1]] = {
            "bag": agent.choice.bag.name,
            "topic": agent.choice.topic,
            "frame": agent.body,
            "poses": sorted({link.topic for link in agent.links(report.world)}),
            "messages": int(kept.sum()),
            "boxes": len(proposals),
        }
    if "ego" not in report.agents:
        report.notes.append(
            f"Say which of {listed(report.agents)} is the ego with --ego, here or when fusing."
        )
    return recording_from_columns(_columns(frames), _columns(detections)), report


def _read(contents: list[Contents], report: Report, progress: Progress) -> None:
    total = sum(topic.messages for c in contents for topic in filter(c.wants, c.bag.topics.values()))
    done = count(1)
    for content in contents:
        content.read(lambda: progress(next(done), total))
        for topic, lost in content.lost.items():
            report.left_out += Counter({f"messages of {topic!r} that are damaged or missing": lost})


def _accuracy(agent: Agent, times: Floats, settings: BagSettings) -> dict[str, Floats]:
    declared = agent.odometry.accuracy(times) if agent.odometry else np.full((len(times), 2), np.nan)
    given = {"xy_std": settings.xy_std, "yaw_std": settings.yaw_std}
    return {
        name: np.where(std <= HEADER_LIMITS[name].high, std, np.nan)
        if value is None
        else np.full(len(std), value)
        for (name, value), std in zip(given.items(), declared.T, strict=True)
    }


def _table(sequence: str, agent: Agent, columns: dict[str, Any]) -> Any:
    names = {"sequence": sequence, "agent": agent.choice.names[-1]}
    return pa.table({key: pa.repeat(name, len(columns["frame"])) for key, name in names.items()} | columns)


def _columns(tables: list[Any]) -> dict[str, Any]:
    whole = pa.concat_tables(tables)
    return dict(zip(whole.column_names, whole.columns, strict=True))
