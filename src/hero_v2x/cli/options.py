"""Options that several commands share, from flags and from a TOML file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, TypeVar

from cyclopts import Parameter
from pydantic import ValidationError

from hero_v2x.errors import InputError
from hero_v2x.evaluation.workers import Workers
from hero_v2x.fusion.calibration import Calibration
from hero_v2x.fusion.settings import FusionSettings
from hero_v2x.messages.sender import SenderSettings
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.stored import Changes, Stored, explain, merge, read_changes

Settings = TypeVar("Settings", bound=Stored)
WorkerFlags = Annotated[Workers | None, Parameter(name="*", group="Workers")]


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
        tables = read_tables(self.settings, ("fusion", "sender"))
        sender = self._merge(self.sender, tables.get("sender", {}))
        if not self.wire and sender.capacity < SenderSettings().capacity:
            raise InputError(
                "--max-bytes and --top-k limit what goes on the wire, and do nothing with --no-wire"
            )
        return Pipeline(
            self._merge(self.fusion, tables.get("fusion", {})),
            sender,
            Calibration.load(self.calibration) if self.calibration else None,
            self.ego,
            self.wire,
        )

    def _merge(self, flags: Settings, table: Changes) -> Settings:
        try:
            return flags.model_validate(merge(table, flags.model_dump(exclude_unset=True)))
        except ValidationError as error:
            raise InputError(f"{self.settings}: {explain(error)}") from error


def read_tables(path: Path | None, tables: Sequence[str], keys: Sequence[str] = ()) -> Changes:
    """A settings file that holds only these tables, and these keys at its top."""
    changes = read_changes(path)
    for name, table in changes.items():
        if name not in keys and (name not in tables or not isinstance(table, dict)):
            places = " or ".join(f"[{table}]" for table in tables)
            raise InputError(f"{path}: {name!r} is unknown here; put options under {places}")
    return changes
