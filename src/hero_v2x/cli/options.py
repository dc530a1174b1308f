"""Options that several commands share, from flags and from a TOML file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, TypeVar

from cyclopts import Parameter
from pydantic import ValidationError

from hero_v2x.errors import InputError
from hero_v2x.fusion.calibration import Calibration
from hero_v2x.fusion.settings import FusionSettings
from hero_v2x.messages.sender import SenderSettings
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.stored import Changes, Stored, explain, merge, read_changes

Settings = TypeVar("Settings", bound=Stored)


@Parameter(name="*")
@dataclass(kw_only=True)
class PipelineOptions:
    """How a recording is fused."""

    calibration: Path | None = None
    """A file from `hero calibrate`. Without one, a built-in mapping is used."""
    ego: str = "ego"
    """The agent that fuses."""
    settings: Path | None = None
    """A TOML file with the tables fusion and sender. Flags override it."""
    wire: bool = True
    """Whether collaborators' messages pass through the wire format."""
    fusion: Annotated[FusionSettings, Parameter(name="*", group="Fusion")] = field(
        default_factory=FusionSettings
    )
    sender: Annotated[SenderSettings, Parameter(name="*", group="Sender")] = field(
        default_factory=SenderSettings
    )

    def pipeline(self) -> Pipeline:
        """The flags over the file, over the defaults."""
        tables = self._tables()
        return Pipeline(
            self._merge(self.fusion, tables.get("fusion", {})),
            self._merge(self.sender, tables.get("sender", {})),
            Calibration.load(self.calibration) if self.calibration else None,
            self.ego,
            self.wire,
        )

    def _tables(self) -> Changes:
        tables = read_changes(self.settings)
        for name, table in tables.items():
            if name not in ("fusion", "sender") or not isinstance(table, dict):
                raise InputError(
                    f"{self.settings}: {name!r} is unknown here; put options under [fusion] or [sender]"
                )
        return tables

    def _merge(self, flags: Settings, table: Changes) -> Settings:
        try:
            return flags.model_validate(merge(table, flags.model_dump(exclude_unset=True)))
        except ValidationError as error:
            raise InputError(f"{self.settings}: {explain(error)}") from error
