"""Where a training run keeps its work, and the check that resuming continues the same run."""

import csv
import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hero_v2x.datasets import Sample
from hero_v2x.detectors.settings import Recipe
from hero_v2x.errors import InputError
from hero_v2x.files import atomic_write

FORMAT = "hero-v2x run 1"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def curves(self) -> Path:
        return self.path / "curves"

    def logged(self, stage: str, column: str) -> list[dict[str, float]]:
        """The rows of a stage's curves that have this column, by step. Each resumption adds a file."""
        by_step = {}
        for path in sorted(self.curves.glob(f"{stage}/*/metrics.csv"), key=lambda path: path.stat().st_mtime):
            with path.open(newline="") as file:
                for row in csv.DictReader(file):
                    if row.get(column):
                        by_step[int(row["step"])] = {
                            name: float(value) for name, value in row.items() if value
                        }
        return [by_step[step] for step in sorted(by_step)]

    def validation(self) -> dict[str, dict[str, float]]:
        """The last validation figures of each stage that has any."""
        return {
            stage: {
                name.removeprefix("val_"): value for name, value in row.items() if name.startswith("val_")
            }
            for stage in ("warmup", "evidential")
            for row in self.logged(stage, "val_ap50")[-1:]
        }

    def checkpoint(self, stage: str) -> Path:
        return self.path / f"{stage}.ckpt"

    def weights(self, stage: str) -> Path:
        return self.path / ("warmup.safetensors" if stage == "warmup" else "detector.safetensors")

    def has_progress(self) -> bool:
        """Whether a checkpoint or a finished stage is here to carry on from."""
        return any(path.suffix in (".ckpt", ".safetensors") for path in self.path.glob("[!.]*"))

    def claim(self, recipe: Recipe, samples: Sequence[Sample], devices: int, initial: Path | None) -> None:
        """Start a run here, or make sure that the one already here is this one."""
        names = json.dumps([(sample.sequence, sample.frame, sample.agent) for sample in samples])
        wanted = {
            "format": FORMAT,
            **recipe.model_dump(mode="json"),
            "devices": devices,
            "samples": {"count": len(samples), "digest": _digest(names.encode())},
            "initial": initial and _digest(initial.read_bytes()),
        }
        record = self.path / "run.json"
        if not record.exists():
            if self.path.exists() and any(not file.name.startswith(".") for file in self.path.iterdir()):
                raise InputError(f"{self.path} holds other files; name a new or empty folder")
            with atomic_write(record) as temporary:
                temporary.write_text(json.dumps(wanted, indent=2) + "\n")
            return
        try:
            present = json.loads(record.read_bytes())
        except ValueError as error:
            raise InputError(f"{record}: not readable JSON ({error})") from error
        if differences := list(_differences(present, wanted, "")):
            raise InputError(
                f"{self.path} holds another run ({'; '.join(differences[:5])}); name a new folder"
            )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _differences(present: Any, wanted: Any, name: str) -> Iterator[str]:
    if isinstance(present, dict) and isinstance(wanted, dict):
        for key, value in wanted.items():
            yield from _differences(present.get(key), value, f"{name}.{key}" if name else key)
    elif present != wanted:
        yield f"its {name} is {present}, not {wanted}"
