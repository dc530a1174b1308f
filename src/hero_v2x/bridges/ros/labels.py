"""Class ids, which vision_msgs leaves to each detector, as names that agents share."""

from collections.abc import Mapping

import numpy as np

from hero_v2x.bridges.names import SYNONYMS
from hero_v2x.bridges.ros.agents import Agent
from hero_v2x.bridges.ros.report import Report
from hero_v2x.errors import listed


def class_names(agents: list[Agent], given: Mapping[str, str], report: Report) -> list[list[str]]:
    """For each agent, the label that each of its stream's `names` stands for."""
    tables, used = [], []
    for agent in agents:
        keys = [*(f"{name}:" for name in agent.choice.names), ""]
        table = [
            next(
                (given[key + name] for key in keys if key + name in given),
                SYNONYMS.get(name.casefold(), name),
            )
            for name in agent.stream.names
        ]
        tables.append(table)
        used.append({table[int(code)] for code in np.unique(agent.stream.boxes["label"])} - {"", "unknown"})
    numbers = {label for labels in used for label in labels if label.isdecimal()}
    if not numbers:
        return tables
    # Boxes of different classes are never fused, so one agent's "2" would stand beside another's "car".
    is_mixed = any(labels and not labels & numbers for labels in used)
    outcome = (
        "count as unknown, which goes with any class"
        if is_mixed
        else "are taken to mean the same to all agents"
    )
    report.notes.append(f"The class ids {listed(sorted(numbers))} {outcome}. Name them with --label ID=NAME.")
    return [["" if is_mixed and label in numbers else label for label in table] for table in tables]
