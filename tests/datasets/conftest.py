import pytest
import yaml

from hero_v2x.datasets import opv2v_index


@pytest.fixture(autouse=True)
def index_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(opv2v_index, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def split(tmp_path):
    return tmp_path / "OPV2V" / "test"


@pytest.fixture
def write_frame(split):
    """Writes a frame in CARLA's conventions. `vehicles` maps an id to x, y and yaw in degrees."""

    def write(agent, stamp="000068", pose=(0, 0, 1.9, 0, 0, 0), vehicles=None, scenario="town", **more):
        entries = {
            number: {
                "location": [x, y, 0],
                "center": [0, 0, 0.75],
                "extent": [2.25, 1, 0.75],
                "angle": [0, yaw, 0],
                "speed": 36,
            }
            for number, (x, y, yaw) in (vehicles or {}).items()
        }
        path = split / scenario / str(agent) / f"{stamp}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            yaml.dump({"lidar_pose": [*pose], "true_ego_pos": [*pose], "vehicles": entries} | more)
        )
        return path

    return write
