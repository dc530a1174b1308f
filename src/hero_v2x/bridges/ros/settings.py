"""What the user may have to say about a bag."""

from pydantic import Field, field_validator

from hero_v2x.messages.message import HEADER_LIMITS
from hero_v2x.stored import Stored


class BagSettings(Stored):
    """Answers to what a bag leaves open. An ordinary one needs none."""

    topic: tuple[str, ...] = ()
    """A topic of detections, as TOPIC, AGENT=TOPIC or AGENT=BAG:TOPIC. Repeat it for each agent. By default, all."""
    ego: str | None = None
    """The agent, or its topic, that the recording calls ego."""
    world: str | None = None
    """The level frame that all agents share. By default, map or world."""
    frame: tuple[str, ...] = ()
    """An agent's own frame, as AGENT=FRAME. By default, its base_link."""
    odometry: tuple[str, ...] = ()
    """An odometry topic to take poses from, in preference to TF."""
    label: tuple[str, ...] = ()
    """A name for a class id, as ID=NAME, or as AGENT:ID=NAME for one agent."""
    xy_std: float | None = Field(None, ge=0, le=HEADER_LIMITS["xy_std"].high)
    """The accuracy of all poses, in metres. By default, what odometry declares, or else unknown."""
    yaw_std: float | None = Field(None, ge=0, le=HEADER_LIMITS["yaw_std"].high)
    """The same for their headings, in radians."""

    @field_validator("frame", "label")
    @classmethod
    def _check_pairs(cls, pairs: tuple[str, ...]) -> tuple[str, ...]:
        for pair in pairs:
            if not all(pair.rpartition("=")):
                raise ValueError(f"{pair!r} needs a name on each side of an =")
        return pairs

    @property
    def frames(self) -> dict[str, str]:
        """`frame`, by agent."""
        return dict(pair.rpartition("=")[::2] for pair in self.frame)

    @property
    def labels(self) -> dict[str, str]:
        """`label`, by id."""
        return dict(pair.rpartition("=")[::2] for pair in self.label)
