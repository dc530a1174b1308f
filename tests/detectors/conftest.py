from importlib.util import find_spec

import pytest

from hero_v2x.detectors.presets import preset

_MISSING = [name for name in ("torch", "lightning", "timm", "safetensors") if find_spec(name) is None]


class _NeedsTorch(pytest.Module):
    def collect(self):
        pytest.skip(f"needs the train extra, and {_MISSING[0]} is not installed")


def pytest_pycollect_makemodule(module_path, parent):
    return _NeedsTorch.from_parent(parent, path=module_path) if _MISSING else None


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Tensors this small gain nothing from more, which only spin against other test processes."""
    import torch

    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Two generated scenes of one frame: two cars and a roadside unit, with every sensor."""
    from hero_v2x.simulation.generate import simulate
    from hero_v2x.simulation.settings import SimulationSettings

    folder = tmp_path_factory.mktemp("scenes")
    simulate(folder, SimulationSettings(scenes=2, frames=1, agents=2, beams=(64, 32), image_width=160))
    return folder


@pytest.fixture(scope="session")
def samples(scenes):
    from hero_v2x.datasets import open_dataset

    return open_dataset(scenes).samples()


@pytest.fixture(scope="session")
def tiny():
    """A `small` recipe cut down until a step takes a few hundredths of a second."""

    def make(kind, image=(32, 64), **training):
        trunk = {"widths": (16, 16), "blocks": (1, 1), "lateral": 16, "channels": 32}
        camera = {"image": image, "neck": 16, "bins": 16, "channels": 8}
        encoder = {"lp": {"channels": 16}, "ls": {"widths": (8, 8, 8), "channels": 16}}.get(kind, camera)
        schedule = {"steps": 2, "evidence_steps": 2, "batch_size": 2, "pretrained": False}
        return preset(
            kind,
            "small",
            {
                "detector": {"reach": (25.6, 12.8), "trunk": trunk, "encoder": encoder},
                "training": {
                    **schedule,
                    "augmentation": {"crop": None if encoder is camera else (12.8, 12.8)},
                },
            },
            {"training": training},
        )

    return make
