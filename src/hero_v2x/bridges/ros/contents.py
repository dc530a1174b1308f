"""One pass over a bag, for its detections, its poses and its clock."""

from array import array
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from hero_v2x.arrays import Floats
from hero_v2x.bridges.ros.bags import Bag, Topic
from hero_v2x.bridges.ros.definitions import CLOCK, ODOMETRY, TF, decode, seconds
from hero_v2x.bridges.ros.detections import Stream
from hero_v2x.bridges.ros.transforms import Link
from hero_v2x.errors import InputError


class Contents:
    """What we use of a bag, given its topics of detections."""

    def __init__(self, bag: Bag, detections: Collection[str]) -> None:
        self.bag = bag
        self.streams = {topic: Stream(topic) for topic in detections}
        self.links: dict[tuple[str, str, str], Link] = {}
        self.lost: Counter[str] = Counter()
        """For each topic, the messages that are listed but missing, or that cannot be decoded."""
        self._clock = array("d")

    def wants(self, topic: Topic) -> bool:
        """Whether this topic is read."""
        return topic.name in self.streams or topic.kind in (TF, ODOMETRY) or topic[:2] == ("/clock", CLOCK)

    def read(self, step: Callable[[], None]) -> None:
        """Go through the bag, calling `step` for each message."""
        found, decoded = Counter[str](), Counter[str]()
        for topic, received, data in self.bag.messages(self.wants):
            step()
            found[topic.name] += 1
            if (message := decode(data, topic.kind)) is not None:
                decoded[topic.name] += 1
                self._add(topic, received, message)
        for name, kind, listed in filter(self.wants, self.bag.topics.values()):
            self.lost += Counter({name: max(listed, found[name]) - decoded[name]})
            # Empty messages fit any layout, so they prove nothing.
            if name in self.streams and self.lost[name] and not len(self.streams[name].boxes):
                raise InputError(
                    f"{self.bag.path}: {self.lost[name]} messages of {name!r} are missing, damaged, or of a"
                    f" version of {kind} that hero does not know, and no others hold a box"
                )

    def on_ros_clock(self, received: Floats) -> Floats:
        """The recorder's times as simulated time, if the bag has /clock."""
        if not self._clock:
            return received
        ticks = np.frombuffer(self._clock).reshape(-1, 2)
        return np.asarray(np.interp(received, ticks[:, 0], ticks[:, 1]))

    def _add(self, topic: Topic, received: float, message: Any) -> None:
        if topic.name in self.streams:
            self.streams[topic.name].add(message, received)
        elif topic.kind == TF:
            for item in message.transforms:
                self._link(topic, item).add(seconds(item.header.stamp), item.transform)
        elif topic.kind == ODOMETRY:
            xx, yy, *_, yaw = message.pose[7::7].tolist()
            xy = (xx + yy) / 2 if min(xx, yy) > 0 else 0.0
            self._link(topic, message).add(seconds(message.header.stamp), message.pose[:7], xy, yaw)
        else:
            self._clock.extend((received, seconds(message.clock)))

    def _link(self, topic: Topic, item: Any) -> Link:
        key = topic.name, item.header.frame_id.lstrip("/"), item.child_frame_id.lstrip("/") or "base_link"
        if key not in self.links:
            self.links[key] = Link(*key, is_odometry=topic.kind == ODOMETRY)
        return self.links[key]
