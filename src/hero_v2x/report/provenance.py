"""What a reader of any figure must know about the recording behind it."""

from pathlib import Path

from hero_v2x.evaluation.disturbance import Disturbance
from hero_v2x.evaluation.variants import spell
from hero_v2x.recordings.origin import recorded_details


def remarks_on(recording: Path) -> list[str]:
    """That it is simulated, or was disturbed before it was stored, if its files say so."""
    details, usual = recorded_details(recording), Disturbance().model_dump()
    remarks = ["simulated"] * (details.get("origin") == "simulated")
    if isinstance(stored := details.get("disturbance"), dict):
        changes = [f"{name}={spell(value)}" for name, value in stored.items() if value != usual.get(name)]
        remarks += [f"already disturbed: {', '.join(changes)}"] * bool(changes)
    return remarks


def title_of(recording: Path) -> str:
    """Its name, with those remarks: the name alone could pass for a real data set's."""
    name, remarks = recording.resolve().name, remarks_on(recording)
    return f"{name} ({'; '.join(remarks)})" if remarks else name
