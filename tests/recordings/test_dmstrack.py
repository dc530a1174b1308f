import pytest

from hero_v2x import InputError
from hero_v2x.arrays import boxes_of
from hero_v2x.recordings.dmstrack import import_dmstrack

SINGLE = "AB3DMOT/data/v2v4real/detection/multi_sensor_differentiable_kalman_filter_Car_train"
LABELS = "AB3DMOT/scripts/KITTI/v2v4real_train_label"


@pytest.fixture
def checkout(tmp_path):
    files = {
        f"{SINGLE}/ego": "0,2,0,0,0,0,0.5,1.5,2,4,10,-1,3,0.25,0\n",
        f"{SINGLE}/1": "",
        LABELS: "2 7 Car 0 0 0 0 0 0 0 1.6 2.1 4.1 11 -1.1 3.1 0.3",
    }
    for folder, text in files.items():
        (tmp_path / folder).mkdir(parents=True)
        for sequence in ("0000", "0001"):
            (tmp_path / folder / f"{sequence}.txt").write_text(text)
    return tmp_path


def test_columns_empty_frames_and_the_duplicate_sequence(checkout):
    notes = []
    recording = import_dmstrack(checkout, "train", note=notes.append)
    assert recording.sequences == ["0001"]
    assert "0000" in notes[0]
    assert boxes_of(recording.detections).tolist() == [[10, 3, -1, 4, 2, 1.5, 0.25]]
    assert boxes_of(recording.truth).tolist() == [[11, 3.1, -1.1, 4.1, 2.1, 1.6, 0.3]]
    assert (len(recording.frames), recording.detectors, recording.truth_ids) == (6, ["pointpillars"], ["7"])
    assert not recording.frames["xy_std"].any()


def test_faults_are_named(checkout):
    with pytest.raises(InputError, match="not a DMSTrack checkout"):
        import_dmstrack(checkout, "test")
    (checkout / SINGLE / "1/0001.txt").write_text("0,2,0,0,0,0,0.5,1.5,2,4,10,-1,3,0.25,0\n1,2,0,0")
    with pytest.raises(InputError, match=r"0001\.txt, line 2: 4 values instead of 15"):
        import_dmstrack(checkout, "train")
    (checkout / SINGLE / "1/0001.txt").unlink()
    with pytest.raises(InputError, match=r"0001\.txt does not exist"):
        import_dmstrack(checkout, "train")
