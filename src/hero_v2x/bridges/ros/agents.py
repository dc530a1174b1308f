"""Where each agent is: its tree of frames, its own frame, and the world that all share."""

import re
from dataclasses import dataclass

from hero_v2x.bridges.ros.contents import Contents
from hero_v2x.bridges.ros.definitions import DETECTION_LAYOUTS
from hero_v2x.bridges.ros.detections import Stream
from hero_v2x.bridges.ros.settings import BagSettings
from hero_v2x.bridges.ros.topics import Choice, listed, parts, shared_parts
from hero_v2x.bridges.ros.transforms import Link, Tree
from hero_v2x.errors import InputError

# The names are those of REP 105, with any prefix.
BASE = re.compile(r"(^|[/_])base_(link|footprint)$")
_FIXED = re.compile(r"(^|[/_])(map|world|odom|utm|earth)$")
_UNSHARED = re.compile(r"odom|earth$")
_WORLDS = ("map", "world")
_AUTOWARE_ODOMETRY = "/localization/kinematic_state"


@dataclass(eq=False)
class Agent:
    """A topic of detections, with all that places it in the world."""

    choice: Choice
    contents: Contents
    tree: Tree
    body: str | None = None
    """Its own frame. None if it gives boxes in the world, and nothing says from where."""

    @property
    def stream(self) -> Stream:
        """Its detections."""
        return self.contents.streams[self.choice.topic]

    def links(self, world: str) -> list[Link]:
        """The chain from its own frame to the world."""
        return [] if self.body is None else [link for _, link in self.tree.path(self.body, world)]

    def shares_mount(self, other: "Agent", body: str | None, world: str) -> bool:
        """Whether `body` in this agent's tree is the other's own frame, and not just a namesake."""
        links = [link for _, link in self.tree.path(body, world)] if body and body == other.body else []
        return bool(links) and links == other.links(world)

    def owns(self, frame: str) -> bool:
        """Whether the frame is named after this agent."""
        names = (*self.choice.names, parts(self.choice.topic)[0])
        return any(re.search(rf"(^|/){re.escape(name)}($|[/_])", frame) for name in names)


def locate(choices: list[Choice], bags: list[Contents], settings: BagSettings) -> tuple[list[Agent], str]:
    """The agents and the world frame. Raises where the bag can be read in more than one way."""
    offered = {link.topic for bag in bags for link in bag.links.values() if link.is_odometry}
    if unknown := set(settings.odometry) - offered:
        raise InputError(f"--odometry {min(unknown)}: no such odometry; there is {listed(sorted(offered))}")
    if unknown := settings.frames.keys() - {name for choice in choices for name in choice.names}:
        raise InputError(f"--frame: {min(unknown)!r} is not among {listed(c.name for c in choices)}")
    agents, rivals = [], []
    for choice in choices:
        (own,) = (bag for bag in bags if bag.bag is choice.bag)
        ranks = _ranked_links(choice, [own, *(bag for bag in bags if not bag.streams)], settings)
        agents.append(Agent(choice, own, Tree(sorted(ranks, key=ranks.__getitem__))))
        rivals.append(ranks)

    world = settings.world.lstrip("/") if settings.world else _world(agents)
    for agent in agents:
        given = max(settings.frames.get(name, "").lstrip("/") for name in agent.choice.names)
        for frame in (agent.stream.frame, given or world):
            if frame not in agent.tree.routes(world):
                raise _unjoined(agent, frame, repr(world))
        agent.body = given or _carrier(agent, world)
    for agent in agents:
        agent.body = agent.body or _named_frame(agent, world)
    unplaced = [agent for agent in agents if agent.body is None]
    for agent in unplaced:
        agent.body = _spare_vehicle(agent, agents, world)

    for agent, ranks in zip(agents, rivals, strict=True):
        _refuse_rival_odometry(agent.links(world), ranks)
        twins = [other for other in agents if agent.shares_mount(other, agent.body, world)]
        if len(twins) > 1 and not all(twin.choice.is_named and twin not in unplaced for twin in twins):
            raise InputError(
                f"{listed(twin.choice.topic for twin in twins)} all seem to come from the agent at {agent.body!r}."
                " Choose one with --topic TOPIC; or, if they are independent, name each with --topic AGENT=TOPIC"
                " and give its own frame with --frame AGENT=FRAME"
            )
    return agents, world


def _ranked_links(choice: Choice, bags: list[Contents], settings: BagSettings) -> dict[Link, tuple[int, ...]]:
    """The links that may be this agent's, each with a rank. Robots in namespaces use the same frame names."""
    ranks: dict[Link, tuple[int, ...]] = {}
    everyone = [name for name, kind, _ in choice.bag.topics.values() if kind in DETECTION_LAYOUTS]
    for link in (link for bag in bags for link in bag.links.values()):
        nearness = {topic: shared_parts([parts(topic), parts(link.topic)]) for topic in everyone}
        asked = link.topic in settings.odometry
        # A lone agent has no namesake, so what the user asks for is its own, in whatever namespace.
        if nearness[choice.topic] == max(nearness.values()) or (asked and len(bags[0].streams) == 1):
            usual = link.topic.endswith(_AUTOWARE_ODOMETRY)
            ranks[link] = (not asked, link.is_odometry, -nearness[choice.topic], not usual, link.is_static)
    return ranks


def _refuse_rival_odometry(used: list[Link], ranks: dict[Link, tuple[int, ...]]) -> None:
    for link in used:
        alike = [
            o.topic for o in ranks if (ranks[o], o.parent, o.child) == (ranks[link], link.parent, link.child)
        ]
        if link.is_odometry and len(alike) > 1:
            raise InputError(
                f"{listed(alike)} all give the pose of {link.child!r}; choose with --odometry TOPIC"
            )


def _world(agents: list[Agent]) -> str:
    reached = [agent.tree.routes(agent.stream.frame) for agent in agents]
    for name in _WORLDS:
        if all(name in frames for frames in reached):
            return name
    roots = []
    for agent, frames in zip(agents, reached, strict=True):
        children = {link.child for link in agent.tree.links}
        roots.append(next((frame for frame in frames if frame not in children), agent.stream.frame))
        poses = [link.parent for link in agent.tree.links if _FIXED.search(link.parent)]
        if poses and not any(map(_FIXED.search, frames)):
            raise _unjoined(agent, agent.stream.frame, repr(poses[0]))
    root = roots[0]
    # Each vehicle's odom starts where it was switched on, and namesakes in two bags need not be one frame.
    is_shared = len(set(roots)) == len({agent.contents for agent in agents}) == 1 and not (
        _UNSHARED.search(root) or BASE.search(root) or not all(agent.tree.links for agent in agents)
    )
    if len(agents) == 1 or is_shared:
        return root
    ends = "; ".join(
        f"{agent.choice.name!r} reaches {end!r}" for agent, end in zip(agents, roots, strict=True)
    )
    raise InputError(
        f"the agents share no frame named map or world: {ends}. Each vehicle has an odom and a base_link of its"
        " own. Record the transforms to a common map, or, if one frame really is common, give --world FRAME"
    )


def _unjoined(agent: Agent, frame: str, world: str) -> InputError:
    return InputError(
        f"{agent.choice.bag.path}: for {agent.choice.topic!r}, neither TF nor odometry joins the frame {frame!r}"
        f" to {world}, only to {listed(list(agent.tree.routes(frame))[1:])}. Were /tf and /tf_static recorded?"
        " --world FRAME names another world"
    )


def _carrier(agent: Agent, world: str) -> str | None:
    """The vehicle that carries the frame of the detections, or that frame itself if it stands alone."""
    frame = agent.stream.frame
    if BASE.search(frame):
        return frame
    if frame == world or _FIXED.search(frame):
        return None
    path = agent.tree.path(frame, world)
    bases = [name for name, _ in path if BASE.search(name)]
    moving = [name for name, link in path if link.moves and not _FIXED.search(name)]
    return [*bases, *moving, frame][0]


def _named_frame(agent: Agent, world: str) -> str | None:
    frames = [frame for frame in agent.tree.routes(world) if agent.owns(frame) and not _FIXED.search(frame)]
    return min(frames, key=lambda frame: not frame.endswith("base_link"), default=None)


def _spare_vehicle(agent: Agent, agents: list[Agent], world: str) -> str | None:
    """The one vehicle in the tree that no other agent's detections or name have claimed."""
    joined = [frame for frame in agent.tree.routes(world) if frame != world and not _FIXED.search(frame)]
    vehicles = [frame for frame in joined if frame.endswith("base_link")] or [
        link.child for link in agent.tree.links if link.child in joined and link.moves
    ]
    claimants = [other for other in agents if _carrier(other, world) or _named_frame(other, world)]
    spare = [v for v in vehicles if not any(agent.shares_mount(other, v, world) for other in claimants)]
    if len(spare) > 1:
        raise InputError(
            f"{agent.choice.topic!r} gives its boxes in {agent.stream.frame!r}; say from where, with"
            f" --frame {agent.choice.name!r}=FRAME and one of {listed(spare)}"
        )
    return spare[0] if spare else None
