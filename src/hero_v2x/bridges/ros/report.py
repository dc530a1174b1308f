"""What an import tells of its work."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from hero_v2x.arrays import Bools


@dataclass
class Report:
    """How bags were read."""

    world: str = ""
    agents: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each, its bag, topic, own frame, topics of poses, and counts of messages and boxes."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Messages and boxes that are not in the recording, by cause."""
    notes: list[str] = field(default_factory=list)
    """What had to be assumed."""

    def keep(self, kept: Bools, good: Bools, cause: str) -> Bools:
        """Those of the `kept` that are `good`. The others are counted."""
        self.left_out += Counter({cause: int((kept & ~good).sum())})
        return kept & good
