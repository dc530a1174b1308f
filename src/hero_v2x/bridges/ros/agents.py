"""Where each agent is: its tree of frames, its own frame, and the world that all share."""

import re
from dataclasses import dataclass
from itertools import takewhile

from hero_v2x.bridges.ros.contents import Contents
from hero_v2x.bridges.ros.definitions import DETECTION_LAYOUTS
from hero_v2x.bridges.ros.detections import Stream
from hero_v2x.bridges.ros.settings import BagSettings
from hero_v2x.bridges.ros.topics import Choice, parts, shared_parts
from hero_v2x.bridges.ros.transforms import Link, Tree
from hero_v2x.errors import InputError, listed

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
    odometry: Link | None = None
    """What declares the accuracy of its pose, even if TF gives the pose itself."""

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
        agent.body = given or _own_frame(agent, world)
    placed = [agent for agent in agents if agent.body]
    # Beside a topic that is called the ego's, the others are not the recording vehicle's.
    for agent in agents:
        if agent.choice.name == "ego" and not agent.body:
            agent.body = _spare_vehicle(agent, placed, world)
            placed += [agent] if agent.body else []
    for agent in agents:
        agent.body = agent.body or _spare_vehicle(agent, placed, world)

    for agent, ranks in zip(agents, rivals, strict=True):
        _refuse_rival_odometry(agent.links(world), ranks)
        agent.odometry = _declaring(agent, ranks, world)
        twins = [other for other in agents if agent.shares_mount(other, agent.body, world)]
        if len(twins) > 1 and not all(twin.choice.is_named and twin in placed for twin in twins):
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
            ranks[link] = (not asked, -nearness[choice.topic], link.is_odometry, not usual, link.is_static)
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


def _declaring(agent: Agent, ranks: dict[Link, tuple[int, ...]], world: str) -> Link | None:
    """Only odometry in the world itself says how well an agent is placed there. In odom, it grows for ever."""
    frames = {agent.body, *(link.child for link in agent.links(world))}
    links = [o for o in ranks if o.is_odometry and o.parent == world and o.child in frames and len(o.samples)]
    best = [link for link in links if ranks[link] == min(ranks[other] for other in links)]
    return best[0] if len(best) == 1 else None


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
    joined = list(agent.tree.routes(frame))[1:]
    return InputError(
        f"{agent.choice.bag.path}: for {agent.choice.topic!r}, neither TF nor odometry joins the frame {frame!r}"
        f" to {world}, {f'only to {listed(joined)}' if joined else 'or to any other'}."
        " Were /tf and /tf_static recorded? --world FRAME names another world"
    )


def _carrier(agent: Agent, frame: str, world: str) -> str | None:
    """The vehicle that carries a frame, or that frame itself if it stands alone. None for a frame of the world."""
    upward = [
        link for _, link in takewhile(lambda step: step[0] == step[1].child, agent.tree.path(frame, world))
    ]
    # Sensors have such frames too, as Autoware's sensor_kit_base_link. The vehicle's is the last.
    bases = [name for name in (frame, *(link.parent for link in upward)) if BASE.search(name)]
    if bases:
        return max(reversed(bases), key=lambda name: name.endswith("base_link"))
    if frame == world or _FIXED.search(frame):
        return None
    return next((link.child for link in upward if link.moves and not _FIXED.search(link.child)), frame)


def _own_frame(agent: Agent, world: str) -> str | None:
    """What carries the frame of the detections, or else a frame that is named after the agent."""
    if body := _carrier(agent, agent.stream.frame, world):
        return body
    frames = [frame for frame in agent.tree.routes(world) if frame != world and not _FIXED.search(frame)]
    for name in (*agent.choice.names, parts(agent.choice.topic)[0]):
        if named := [frame for frame in frames if re.search(rf"(^|/){re.escape(name)}($|[/_])", frame)]:
            return _carrier(agent, min(named, key=lambda frame: (not BASE.search(frame), len(frame))), world)
    return None


def _spare_vehicle(agent: Agent, placed: list[Agent], world: str) -> str | None:
    """The one vehicle in the tree that is no other agent's."""
    joined = {frame for frame in agent.tree.routes(world) if frame != world and not _FIXED.search(frame)}
    frames = [*filter(BASE.search, joined)] or [
        o.child for o in agent.tree.links if o.child in joined and o.moves
    ]
    bodies = {_carrier(agent, frame, world) or frame for frame in frames}
    # A base_footprint above a base_link is the same vehicle.
    above = {link.parent for body in bodies for _, link in agent.tree.path(body, world)}
    spare = sorted(
        b for b in bodies - above if not any(agent.shares_mount(other, b, world) for other in placed)
    )
    if len(spare) > 1:
        raise InputError(
            f"{agent.choice.topic!r} gives its boxes in {agent.stream.frame!r}; say from where, with"
            f" --frame {agent.choice.name!r}=FRAME and one of {listed(spare)}"
        )
    return spare[0] if spare else None
