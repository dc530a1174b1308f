"""When a message was true, and when it arrived."""

import numpy as np

from hero_v2x.arrays import Floats
from hero_v2x.bridges.ros.agents import Agent
from hero_v2x.bridges.ros.report import Report
from hero_v2x.errors import InputError, listed

_RESET = 2.0  # seconds: stamps that fall back further than this are not merely out of order
_SAME_CLOCK = 1.0  # seconds: the most that the quickest detector takes, from its stamp to the recorder


def stamps_of(agent: Agent, report: Report) -> Floats:
    """The time of each message; NaN for one that cannot be used."""
    messages, topic = agent.stream.messages, agent.choice.topic
    stamps = messages["stamp"].copy()
    if len(stamps) > 1 and not stamps.any():
        report.notes.append(f"{topic!r} has no stamps, so the times at which it was recorded are used.")
        stamps = agent.contents.on_ros_clock(messages["received"])
    # A simulation does start at zero, but nothing is at zero long before or after its neighbours.
    is_start = (np.maximum.accumulate(stamps) == 0) & (stamps[(stamps != 0).argmax()] < _RESET)
    kept = report.keep(
        np.ones(len(stamps), bool), (stamps != 0) | is_start, f"messages of {topic!r} with no stamp"
    )
    jumps = np.flatnonzero(np.diff(stamps[kept]) < -_RESET)
    if len(jumps):
        before, after = stamps[kept][jumps[0] :][:2]
        raise InputError(
            f"{agent.choice.bag.path}: the stamps of {topic!r} fall back from {before:.3f} to {after:.3f} s, as when"
            f" a simulation restarts. Cut the bag at its time {messages['received'][kept][jumps[0] + 1]:.3f}"
        )
    is_first = np.zeros(len(stamps), bool)
    is_first[np.unique(stamps, return_index=True)[1]] = True
    return np.where(report.keep(kept, is_first, f"messages of {topic!r} that repeat a stamp"), stamps, np.nan)


def arrivals_of(agents: list[Agent], stamps: list[Floats], report: Report) -> list[Floats]:
    """When each message was recorded, if every recorder kept the clock of the stamps; or else its stamp."""
    starts, ends = np.array([(np.nanmin(times), np.nanmax(times)) for times in stamps]).T
    meetings = ((starts[:, None] < ends + _RESET) & (starts < ends[:, None] + _RESET)).sum(axis=1)
    for agent, start, end, met in zip(agents, starts, ends, meetings, strict=True):
        if met == 1 < len(agents):
            span = f"from {start:.1f} to {end:.1f} s"
            report.notes.append(
                f"{agent.choice.name!r} speaks {span}, when no other does. Do their clocks agree?"
            )
    received = [agent.contents.on_ros_clock(agent.stream.messages["received"]) for agent in agents]
    lags = [abs(np.nanmedian(late - early)) for late, early in zip(received, stamps, strict=True)]
    in_step = {agent.choice.bag for agent, lag in zip(agents, lags, strict=True) if lag < _SAME_CLOCK}
    if apart := sorted({agent.choice.bag.name for agent in agents if agent.choice.bag not in in_step}):
        report.notes.append(
            f"The recorder of {listed(apart)} did not keep the clock of the stamps, so delays are unknown:"
            " each message arrives at its stamp."
        )
        return stamps
    return received
