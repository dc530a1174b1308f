"""How every bridge reads the names that come from outside."""

import re

from hero_v2x.messages.message import STATION_COUNT

SYNONYMS = {"person": "pedestrian", "cyclist": "bicycle", "motorbike": "motorcycle"}
"""The names of COCO, KITTI and VOC for classes of ours."""


def station_named(agent: str) -> int | None:
    """The station whose number an agent's name is. A node's recording pads those with zeros."""
    is_number = re.fullmatch("[0-9]{1,10}", agent) and int(agent) < STATION_COUNT
    return int(agent) if is_number else None


def by_number(name: object) -> list[str | int]:
    """A key that sorts file_9 before file_10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", str(name)))]
