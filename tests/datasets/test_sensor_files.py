import numpy as np
import pytest
from pypcd4 import Encoding, PointCloud

from hero_v2x.datasets.clouds import read_cloud, write_cloud
from hero_v2x.datasets.images import read_depth, read_image, write_depth, write_image
from hero_v2x.datasets.support import count_points
from hero_v2x.errors import InputError

ENCODINGS = [Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED]
POINTS = np.tile(np.float32([[1, 2, 3, 0.5], [4, 5, 6, 1]]), (50, 1))


def text_cloud(path, rows, last_field="rgb", last_type="F"):
    path.write_text(
        f"VERSION 0.7\nFIELDS x y z {last_field}\nSIZE 4 4 4 4\nTYPE F F F {last_type}\nCOUNT 1 1 1 1\n"
        f"WIDTH {len(rows)}\nHEIGHT 1\nPOINTS {len(rows)}\nDATA ascii\n" + "".join(f"{row}\n" for row in rows)
    )
    return path


def test_intensity_is_the_red_byte_of_rgb_even_when_subnormal(tmp_path):
    # 0x00C20000 and 0x00400000 as floats; the second is subnormal.
    as_float = text_cloud(tmp_path / "f.pcd", ["1 2 3 1.781608625e-38", "1 2 3 5.877471754e-39"])
    as_integer = text_cloud(tmp_path / "u.pcd", [f"1 2 3 {0xC20000}", f"1 2 3 {0x400000}"], last_type="U")
    for path in (as_float, as_integer):
        assert read_cloud(path).points[:, 3] == pytest.approx([194 / 255, 64 / 255])


@pytest.mark.parametrize("stored", [np.uint8, np.float32])
def test_byte_intensities_are_scaled(tmp_path, stored):
    columns = [np.zeros(2)] * 3 + [np.array([51, 255])]
    cloud = PointCloud.from_points(columns, ("x", "y", "z", "intensity"), [np.float32] * 3 + [stored])
    cloud.save(tmp_path / "a.pcd")
    assert read_cloud(tmp_path / "a.pcd").points[:, 3] == pytest.approx([0.2, 1])


@pytest.mark.parametrize("value", [1.5, 4000])
def test_an_intensity_of_unknown_scale_is_refused(tmp_path, value):
    with pytest.raises(InputError, match=rf"a\.pcd: its intensity reaches {value}"):
        read_cloud(text_cloud(tmp_path / "a.pcd", [f"1 2 3 {value}"], "intensity"))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("count", [0, 1, 100])
def test_every_encoding_and_an_empty_cloud(tmp_path, encoding, count):
    PointCloud.from_xyzi_points(POINTS[:count]).save(tmp_path / "a.pcd", encoding)
    np.testing.assert_array_equal(read_cloud(tmp_path / "a.pcd").points, POINTS[:count], strict=True)


def test_rows_that_are_not_finite_are_dropped_and_counted(tmp_path):
    cloud = read_cloud(
        text_cloud(tmp_path / "a.pcd", ["nan 0 0 1", "1 2 3 1", "0 0 0 nan", "0 inf 0 1"], "intensity")
    )
    assert cloud.points.tolist() == [[1, 2, 3, 1]]
    assert cloud.dropped == 3


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_cloud_cut_anywhere_is_named(tmp_path, encoding):
    path = tmp_path / "cut.pcd"
    PointCloud.from_xyzi_points(POINTS[:5]).save(path, encoding)
    whole = path.read_bytes()
    # Text cut inside its very last number still parses, and nothing in the format can reveal that.
    end = whole.rindex(b" ") if encoding == Encoding.ASCII else len(whole)
    for length in range(end):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut\.pcd"):
            read_cloud(path)


def test_a_written_cloud_reads_back(tmp_path):
    write_cloud(tmp_path / "a.pcd", POINTS)
    np.testing.assert_allclose(read_cloud(tmp_path / "a.pcd").points, POINTS, atol=0.51 / 255)


def test_depth_is_stored_in_whole_metres(tmp_path):
    write_depth(tmp_path / "a.png", np.float32([[0.4, 7.6, 900]]))
    assert read_depth(tmp_path / "a.png").tolist() == [[0, 8, 255]]


@pytest.mark.parametrize("name", ["cut.png", "cut.jpg"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
def test_a_truncated_image_is_named(tmp_path, name, share):
    path = tmp_path / name
    write_image(path, np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8))
    assert read_image(path).shape == (60, 80, 3)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_image(path)


@pytest.mark.parametrize("read", [read_cloud, read_image])
def test_an_absent_file_is_named(tmp_path, read):
    with pytest.raises(InputError, match="gone: no such"):
        read(tmp_path / "gone")


def test_points_are_counted_in_the_turned_box_and_not_on_the_road():
    box = np.array([[10, 0, 1, 4, 2, 2, np.pi / 2]])
    inside = [[10, 2.05, 1], [10.9, 0, 2.05]]
    outside = [[11.9, 0, 1], [10, 0, 0.02], [10, 0, 2.2]]
    assert count_points(np.float32(inside + outside), box).tolist() == [2]
    assert count_points(np.empty((0, 4), np.float32), box).tolist() == [0]
