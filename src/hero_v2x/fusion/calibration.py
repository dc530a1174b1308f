"""The calibration file: what `hero calibrate` learned, as versioned JSON."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from hero_v2x import __version__
from hero_v2x.errors import InputError
from hero_v2x.files import atomic_write, read_small_text
from hero_v2x.fusion.receiver_model import ReceiverModel
from hero_v2x.messages.detector_model import DetectorModel
from hero_v2x.stored import Stored, explain


class Calibration(Stored):
    """A model for each detector, which its sender applies, and one for the receiver."""

    format_version: Literal[1] = 1
    hero_v2x: str = __version__
    fitted_on: str = ""
    detectors: dict[str, DetectorModel]
    receiver: ReceiverModel | None = None

    @classmethod
    def load(cls, path: Path | str) -> "Calibration":
        """Read a file, or raise `InputError` naming what is wrong with it."""
        try:
            return cls.model_validate_json(read_small_text(Path(path)))
        except ValidationError as error:
            version = next(
                (fault["input"] for fault in error.errors() if fault["loc"] == ("format_version",)), None
            )
            if isinstance(version, int):
                raise InputError(
                    f"{path} has format version {version}; upgrade hero-v2x to read it"
                ) from error
            raise InputError(f"{path} is not a usable calibration: {explain(error)}") from error

    def describe(self) -> dict[str, str]:
        """Enough to tell this calibration from any other."""
        return {
            "fitted_on": self.fitted_on,
            "sha256": hashlib.sha256(self.model_dump_json().encode()).hexdigest(),
        }

    def save(self, path: Path | str) -> None:
        """Write the file, atomically."""
        with atomic_write(Path(path)) as temporary:
            temporary.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")
