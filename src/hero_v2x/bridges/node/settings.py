"""Everything that a node is started with."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

from hero_v2x.bridges.node.network import NetworkSettings
from hero_v2x.bridges.node.payloads import PayloadSettings
from hero_v2x.bridges.node.recorder import is_peer_name
from hero_v2x.bridges.node.topics import LOCAL_ADDRESS
from hero_v2x.errors import InputError
from hero_v2x.messages.detector_model import BUILT_IN, DetectorModel
from hero_v2x.messages.message import STATION_COUNT
from hero_v2x.recordings.replay import Pipeline


def random_station() -> int:
    """A station id that no neighbour is likely to have."""
    return secrets.randbelow(STATION_COUNT)


@dataclass(frozen=True)
class NodeSettings:
    """The flags of `hero node`, as docs/deployment.md describes them."""

    station: int = field(default_factory=random_station)
    local: str = LOCAL_ADDRESS
    network: NetworkSettings = field(default_factory=NetworkSettings)
    payloads: PayloadSettings = field(default_factory=PayloadSettings)
    pipeline: Pipeline = field(default_factory=Pipeline)
    detector: str | None = None
    """The own detector's name in the calibration; by default its only one, or the ego's name."""
    save: Path | None = None

    def __post_init__(self) -> None:
        if self.save and (not self.pipeline.ego or is_peer_name(self.pipeline.ego)):
            raise InputError(f"--ego {self.pipeline.ego!r} is empty, or is how a recording names a peer")

    def detector_model(self) -> DetectorModel:
        """What turns own scores into evidence."""
        if self.pipeline.calibration is None:
            if self.detector:
                raise InputError("--detector names one of a calibration's, so it needs --calibration")
            return BUILT_IN
        models = self.pipeline.calibration.detectors
        name = self.detector or (next(iter(models)) if len(models) == 1 else self.pipeline.ego)
        if name not in models:
            known = ", ".join(map(repr, models)) or "none"
            raise InputError(f"the calibration has no detector {name!r}; choose --detector from {known}")
        return models[name]
