"""Taking a researcher's own rule along to workers, which may lack its file or hold an older copy."""

import pickle
import pkgutil
import sys
from dataclasses import dataclass
from types import ModuleType

import cloudpickle

from hero_v2x.errors import InputError
from hero_v2x.fusion.fuser import Fuser
from hero_v2x.fusion.settings import FusionSettings


@dataclass(frozen=True)
class OwnRules:
    """The code of the rules that live in a lone file, script or notebook. Packages are imported instead."""

    pickles: dict[str, bytes]
    """By step."""

    @classmethod
    def pack(cls, settings: FusionSettings) -> "OwnRules":
        """The rules as they are in this process now."""
        Fuser(settings)  # imports them, or says why it cannot
        paths = {"geometry": settings.steps.geometry, "semantics": settings.steps.semantics}
        return cls({step: _pickled(path) for step, path in paths.items() if _is_lone(path)})

    def install(self, settings: FusionSettings) -> FusionSettings:
        """In a worker: the settings, naming the copies that came along. The worker's own modules stay."""
        paths = {}
        for step, code in self.pickles.items():
            module, _, name = f"sent.{getattr(settings, step)}".partition(":")
            name = name.replace(".", "_")
            setattr(sys.modules.setdefault(module, ModuleType(module)), name, pickle.loads(code))
            paths[step] = f"{module}:{name}"
        return settings.model_copy(update=paths)


def _is_lone(path: str) -> bool:
    module, colon, _ = path.partition(":")
    return bool(colon) and (module == "__main__" or not sys.modules[module].__package__)


def _pickled(path: str) -> bytes:
    module = sys.modules[path.partition(":")[0]]
    cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(pkgutil.resolve_name(path)))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"cannot send the rule {path!r} to workers ({error}); put it in a package, or use --workers 1"
        ) from error
    finally:
        cloudpickle.unregister_pickle_by_value(module)
