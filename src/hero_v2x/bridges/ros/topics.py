"""Which topics are agents, and what they are called."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from hero_v2x.bridges.ros.bags import Bag
from hero_v2x.bridges.ros.definitions import DETECTION_LAYOUTS
from hero_v2x.errors import InputError, listed

FUSED_TOPIC = "/hero/objects"
_AUTOWARE_STAGES = "/perception/object_recognition/"
_AUTOWARE_RESULT = _AUTOWARE_STAGES + "detection/objects"


class Choice(NamedTuple):
    """A topic that stands for an agent."""

    name: str
    bag: Bag
    topic: str
    is_named: bool = False
    """Whether the user gave the name, and so vouches that this is an agent of its own."""
    is_ego: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """What the user may call it. The last is its name in the recording."""
        return (self.name, "ego") if self.is_ego else (self.name,)


def choose_topics(bags: list[Bag], requests: Sequence[str]) -> list[Choice]:
    """The `requests` of `BagSettings.topic`, or else every topic of detections that no other one sums up."""
    bag_names = dict(zip(bags, _distinct([(*bag.path.parent.parts, bag.name) for bag in bags]), strict=True))
    offered = [
        Choice("", bag, name)
        for bag in bags
        for name, kind, _ in sorted(bag.topics.values())
        if kind in DETECTION_LAYOUTS
    ]
    if not offered:
        kinds = listed(sorted({topic.kind for bag in bags for topic in bag.topics.values()}))
        raise InputError(
            f"{', '.join(str(bag.path) for bag in bags)}: no messages of Detection3DArray or DetectedObjects,"
            f" only of these types: {kinds}"
        )
    places = {c: f"{bag_names[c.bag]}:{c.topic}" if len(bags) > 1 else c.topic for c in offered}
    chosen = [] if requests else [choice for choice in offered if not _is_derived(choice, offered)]
    for request in requests:
        name, _, place = request.rpartition("=")
        found = [c for c in offered if place in (places[c], c.topic, c.topic.lstrip("/"))]
        if not found:
            raise InputError(f"--topic {request}: no such detections; there are {listed(places.values())}")
        chosen += [choice._replace(name=name, is_named=bool(name)) for choice in found]

    by_bag = len(bags) > 1 and len({choice.bag for choice in chosen}) == len(chosen)
    names = [bag_names[c.bag] for c in chosen] if by_bag else _distinct([parts(c.topic) for c in chosen])
    named = [choice._replace(name=choice.name or name) for choice, name in zip(chosen, names, strict=True)]
    if max(Counter(c.name for c in named).values()) > 1 or len({c[1:3] for c in named}) < len(named):
        raise InputError(
            f"each agent needs one name and one topic: give --topic AGENT=TOPIC for each,"
            f" from {listed(places.values())}"
        )
    return named


def mark_ego(choices: list[Choice], request: str | None) -> list[Choice]:
    """The ego is the agent that `BagSettings.ego` names, the only one, or the only one with "ego" in its name."""
    names = [choice.name for choice in choices]
    if request is None:
        found = [c for c in choices if c.name == "ego"] or [
            c for c in choices if len(choices) == 1 or "ego" in re.split(r"[\W_]", c.name.casefold())
        ]
    else:
        found = [choice for choice in choices if request in (choice.name, choice.topic)]
        if len(found) != 1:
            raise InputError(f"--ego {request}: choose one of {listed(names)}")
        if found[0].name != "ego" and "ego" in names:
            raise InputError(
                f"--ego {request}: another agent is named ego; rename it with --topic AGENT=TOPIC"
            )
    return [choice._replace(is_ego=found == [choice]) for choice in choices]


def parts(name: str) -> list[str]:
    """The namespaces of a topic or frame, then its own name."""
    return name.strip("/").split("/")


def shared_parts(names: Sequence[Sequence[str]]) -> int:
    """How many leading parts all have in common."""
    return sum(takewhile(bool, (len(set(column)) == 1 for column in zip(*names, strict=False))))


def _is_derived(choice: Choice, offered: list[Choice]) -> bool:
    """Fusing these as well would count the same evidence twice."""
    others = [other.topic for other in offered if other.bag is choice.bag and other is not choice]
    namespace, stage, _ = choice.topic.partition(_AUTOWARE_STAGES)
    return namespace + _AUTOWARE_RESULT in others if stage else choice.topic == FUSED_TOPIC and bool(others)


def _distinct(paths: Sequence[Sequence[str]]) -> list[str]:
    """The first part in which the paths differ, or as many from there as tell them apart."""
    start = min(shared_parts(paths), *(len(path) - 1 for path in paths)) if len(paths) > 1 else 0
    for end in range(start + 1, max(map(len, paths)) + 1):
        names = ["/".join(path[start:end]) for path in paths]
        if len(set(names)) == len(names):
            break
    return names
