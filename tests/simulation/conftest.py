import pytest

from hero_v2x.datasets import opv2v_index


@pytest.fixture(autouse=True, scope="module")
def index_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opv2v_index, "cache_folder", lambda: folder)
        yield
