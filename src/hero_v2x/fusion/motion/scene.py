"""A tracker for each sender, and their tracks as one scene."""

import numpy as np

from hero_v2x.arrays import Floats, Ints, Records
from hero_v2x.fusion.inbox import MAX_BEHIND
from hero_v2x.fusion.motion.tracker import Tracker, sight
from hero_v2x.fusion.motion.tracks import TRACK
from hero_v2x.fusion.sightings import AGENT, SIGHTING, Heard, Scene
from hero_v2x.messages.message import Message


class Motion:
    """Takes the place of `to_ego_frame` when boxes are tracked."""

    def __init__(self, max_coast: float, unknown_accuracy: float) -> None:
        self._settings = max_coast, unknown_accuracy
        self._trackers: dict[int, Tracker] = {}
        self._scratch: Records = np.empty(1, TRACK)
        self._in_scene: list[Tracker] = []

    def to_present(self, heard: list[Heard]) -> Scene:
        """Every agent's tracks, at the time and in the frame of the first."""
        now = float(heard[0].newest.time)
        self._in_scene = trackers = [self._follow(*messages) for messages in heard]
        if len(self._trackers) > len(trackers):
            self._trackers = {
                station: t for station, t in self._trackers.items() if now - t.time <= MAX_BEHIND
            }
        sightings: Records = np.empty(sum([len(tracker.tracks) for tracker in trackers]), SIGHTING)
        agents: Records = np.empty(len(heard), AGENT)
        poses = np.array([tracker.pose for tracker in trackers])
        first = 0
        for agent, (tracker, (message, unread)) in enumerate(zip(trackers, heard, strict=True)):
            sender = agent, int(message.station), len(unread)
            sight(
                tracker.tracks, tracker.odometry, self._scratch, now, poses, agents, *sender, sightings, first
            )
            first += len(tracker.tracks)
        return Scene(sightings, agents, now, poses[0, 5])

    def remember(self, identities: Ints, scores: Floats) -> None:
        """Tell the track behind each sighting of the latest scene which object it is part of, and its score."""
        first = 0
        for tracker in self._in_scene:
            tracks, end = tracker.tracks, first + len(tracker.tracks)
            tracks["identity"], tracks["ceiling"] = identities[first:end], scores[first:end]
            first = end

    def _follow(self, newest: Message, unread: list[Message]) -> Tracker:
        tracker = self._trackers.get(newest.station)
        messages = unread or [newest]
        if tracker is None or messages[0].time - tracker.time > MAX_BEHIND:
            tracker = self._trackers[newest.station] = Tracker(*self._settings)
        for message in messages:
            if message.time > tracker.time:
                tracker.consume(message)
        return tracker
