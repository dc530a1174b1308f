"""What to simulate."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hero_v2x.stored import Stored

PERIOD = 0.1
"""Seconds between OPV2V's frames."""

# Roads are built long enough that no agent drives off them, so their cost grows with this.
_LONGEST_SCENE = 60.0
# The command line gives text, which a `Literal` alone would refuse.
_Beams = Annotated[Literal[64, 32, 16], BeforeValidator(int)]


class SimulationSettings(Stored):
    """Every choice but `workers` is recorded in each scenario's `data_protocol.yaml`."""

    split: str = Field(default="train", pattern=r"^\w[\w.-]*$")
    """The split's folder. It is part of the seed, so two splits never share a scene."""
    scenes: int | None = Field(default=None, ge=1)
    """How many scenarios. By default 4, or all of those in `traffic_from`."""
    frames: int | None = Field(default=None, ge=1)
    """Frames a scenario. By default 20, or all of those in `traffic_from`."""
    stride: int = Field(default=1, ge=1)
    """Keep every nth frame of the 10 Hz traffic. Frames far apart make better training data."""
    seed: int = Field(default=0, ge=0)
    """The same settings and seed give the same files."""
    agents: int | None = Field(default=None, ge=1, le=5)
    """Connected vehicles in a generated scene. By default 2 to 5, at random."""
    roadside: bool = True
    """Add a roadside unit to each generated scene."""
    beams: tuple[_Beams, ...] = (64, 32, 16)
    """The LiDARs whose clouds are written. Labels follow the 64-beam one in any case."""
    cameras: bool = True
    """Render four cameras with depth. They take most of the time."""
    image_width: int = Field(default=800, ge=16, le=3200, multiple_of=4)
    """In pixels. Images are 4:3 and 100 degrees wide at any size."""
    traffic_from: Path | None = None
    """An OPV2V split or scenario, whose recorded traffic is rendered in place of our own."""
    workers: int = Field(default=1, ge=1)
    """Processes to render with. The files do not depend on it."""

    @property
    def scene_count(self) -> int:
        """Of generated traffic."""
        return self.scenes or 4

    @property
    def frame_count(self) -> int:
        """Of generated traffic."""
        return self.frames or 20

    @property
    def duration(self) -> float:
        """Seconds from the first frame of generated traffic to the last."""
        return (self.frame_count - 1) * self.stride * PERIOD

    @model_validator(mode="after")
    def _check_traffic(self) -> Self:
        if self.traffic_from is None and self.duration > _LONGEST_SCENE:
            raise ValueError(
                f"frames and stride make a scene of {self.duration:.0f} s, and the most is "
                f"{_LONGEST_SCENE:.0f} s: ask for more scenes instead"
            )
        if self.traffic_from is not None and self.agents is not None:
            raise ValueError("recorded traffic brings its own agents: leave `agents` out")
        return self
