"""Object-level collaborative perception that holds up under pose error and delay."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from hero_v2x.errors import HeroError, InputError, MessageError
    from hero_v2x.fusion.calibration import Calibration
    from hero_v2x.fusion.fuser import Fuser
    from hero_v2x.fusion.objects import FusedObjects
    from hero_v2x.fusion.settings import FusionSettings
    from hero_v2x.geometry.poses import Pose
    from hero_v2x.messages.classes import CLASSES
    from hero_v2x.messages.message import Message
    from hero_v2x.messages.sender import Sender, SenderSettings
    from hero_v2x.messages.wire import decode, encode

__all__ = [
    "CLASSES",
    "Calibration",
    "FusedObjects",
    "Fuser",
    "FusionSettings",
    "HeroError",
    "InputError",
    "Message",
    "MessageError",
    "Pose",
    "Sender",
    "SenderSettings",
    "decode",
    "encode",
]
_MODULES = (
    *("errors", "messages.classes", "geometry.poses", "messages.message", "messages.wire", "messages.sender"),
    *("fusion.settings", "fusion.objects", "fusion.calibration", "fusion.fuser"),
)


def __getattr__(name: str) -> Any:
    """Import on first use: Numba takes a third of a second, which `hero --help` should not pay."""
    if name in __all__:
        for module in _MODULES:
            if (value := getattr(import_module(f"{__name__}.{module}"), name, None)) is not None:
                globals()[name] = value
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
