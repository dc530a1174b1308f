"""A trained detector as one safetensors file, which also holds the settings that made it."""

from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from hero_v2x import __version__
from hero_v2x.detectors.model import Detector
from hero_v2x.detectors.settings import DetectorSettings, TrainingSettings
from hero_v2x.errors import InputError
from hero_v2x.files import atomic_write

FORMAT = "hero-v2x detector 1"


def save_detector(detector: Detector, path: Path, training: TrainingSettings | None = None) -> None:
    """`training` is kept as a record, and is not needed to load the file."""
    metadata = {"format": FORMAT, "version": __version__, "detector": detector.settings.model_dump_json()}
    if training is not None:
        metadata["training"] = training.model_dump_json()
    tensors = {name: tensor.cpu().contiguous() for name, tensor in detector.state_dict().items()}
    with atomic_write(path) as temporary:
        temporary.write_bytes(save(tensors, metadata))


def load_detector(path: Path) -> Detector:
    """On the CPU, in evaluation mode. Nothing is downloaded, and nothing in the file is executed."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: not a readable weights file ({error})") from error
    if metadata.get("format") != FORMAT:
        raise InputError(
            f"{path}: its format is {metadata.get('format')!r}, but this version reads {FORMAT!r}"
        )
    try:
        detector = Detector(DetectorSettings.model_validate_json(metadata.get("detector", "")))
        detector.load_state_dict(tensors)
    except (ValidationError, RuntimeError) as error:
        raise InputError(f"{path}: its weights and settings do not make a detector ({error})") from error
    if broken := [name for name, tensor in tensors.items() if not tensor.isfinite().all()]:
        raise InputError(f"{path}: {broken[0]} holds NaN or infinite values")
    return detector.eval()
