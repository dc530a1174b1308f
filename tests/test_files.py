import pytest

from hero_v2x import Calibration, InputError
from hero_v2x.stored import read_changes


@pytest.mark.parametrize("read", [Calibration.load, read_changes])
@pytest.mark.parametrize(
    ("content", "cause"),
    [(b" " * 10_000_001, "over 10,000,000 characters"), ("a = 1".encode("utf-16"), "not UTF-8")],
    ids=["huge", "utf-16"],
)
def test_the_wrong_file_is_refused_by_name(tmp_path, read, content, cause):
    (tmp_path / "chosen").write_bytes(content)
    with pytest.raises(InputError, match=f"chosen .*{cause}"):
        read(tmp_path / "chosen")


@pytest.mark.parametrize(
    ("version", "cause"), [("2", "upgrade"), ('"1"', "format_version: Input should be 1")]
)
def test_only_a_later_version_asks_for_an_upgrade(tmp_path, version, cause):
    (tmp_path / "calibration.json").write_text(f'{{"format_version": {version}, "detectors": {{}}}}')
    with pytest.raises(InputError, match=cause):
        Calibration.load(tmp_path / "calibration.json")
