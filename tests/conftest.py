import os
from pathlib import Path

import pytest
from hypothesis import settings

# Seeded, and without a deadline, since a first call may compile.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The third-party test data, which is not part of the project."""
    path = Path(os.environ.get("HERO_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not path.is_dir():
        pytest.skip("third-party test data is absent; set HERO_TEST_DATA to its folder")
    return path
