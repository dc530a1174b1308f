"""Recordings as people write and save them."""

import csv
import io
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hero_v2x import InputError
from hero_v2x.arrays import boxes_of
from hero_v2x.recordings import storage
from hero_v2x.recordings.formats import read_table, write_table
from hero_v2x.recordings.storage import read_recording, write_recording
from hero_v2x.recordings.synthetic import synthetic_recording

FRAMES = """sequence,frame,agent,time,x,y,yaw
0007,0,ego,0.0,1.5,2.5,0.1
0007,1,ego,0.1,1.5,2.5,0.1
0007,0,NA,0.0,9.5,2.5,0.1
"""
DETECTIONS = """sequence,frame,agent,x,y,z,length,width,height,yaw,score,label
0007,0,ego,10.5,1.25,-1,4.5,2,1.5,0.1,0.9,Car
0007,0,NA,-3.5,2.25,-1,4.5,2,1.5,0.2,0.8,forklift
0007,0,ego,20.5,1.25,-1,4.5,2,1.5,0.3,0.7,
"""


def folder(path, frames=FRAMES, detections=DETECTIONS, **others):
    path.mkdir(exist_ok=True)
    for name, text in {"frames": frames, "detections": detections, **others}.items():
        if text is not None:
            (path / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def contents(recording):
    arrays = [recording.frames, recording.detections, recording.offsets, recording.truth]
    return (
        [a is not None and a.tobytes() for a in arrays],
        recording.sequences,
        recording.agents,
        recording.labels,
    )


def test_values_defaults_and_text(tmp_path):
    recording = read_recording(folder(tmp_path))
    assert (recording.sequences, recording.agents, recording.detectors) == (
        ["0007"],
        ["NA", "ego"],
        ["NA", "ego"],
    )
    assert recording.offsets.tolist() == [0, 1, 3, 3]
    assert boxes_of(recording.detections)[0].tolist() == [-3.5, 2.25, -1, 4.5, 2, 1.5, 0.2]
    assert [recording.labels[n] for n in recording.detections["label"]] == ["forklift", "Car", ""]
    assert recording.frames["arrival"].tolist() == [0, 0, 0.1]
    assert np.isnan(recording.frames["xy_std"]).all()


def quoted(text):
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows(csv.reader(io.StringIO(text)))
    return buffer.getvalue()


def header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": str.rstrip,
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", ", "),
    "quoted": quoted,
    "upper case": header(str.upper),
    "title": lambda text: "Drive 7, frame by frame\n\n" + text,
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "empty rows": lambda text: text.replace(
        "\n", "\n\n,,\n" + "," * text.partition("\n")[0].count(",") + "\n"
    ),
    "other columns": lambda text: text.replace("\n", ",note,\n"),
    "whole numbers as floats": lambda text: text.replace("0007,0,", "0007,0.0,"),
    "rows reversed": lambda text: "\n".join([text.split()[0], *text.split()[:0:-1]]),
}


@pytest.mark.parametrize("variant", SAVED)
def test_a_csv_as_people_save_it_reads_the_same(tmp_path, variant):
    saved = folder(tmp_path / "saved", SAVED[variant](FRAMES), SAVED[variant](DETECTIONS))
    assert contents(read_recording(saved)) == contents(read_recording(folder(tmp_path / "clean")))


@pytest.mark.parametrize(
    ("table", "old", "new", "cause"),
    [
        ("detections", "-3.5", "nan", r"detections.csv, line 3: x is nan"),
        ("detections", "-3.5", "inf", "line 3: x is inf"),
        ("detections", "-3.5", "", "line 3: x is empty"),
        ("detections", "-3.5", "3 m", "line 3: x is '3 m', which is not a number"),
        ("detections", "\n0007,0,NA,-3.5", "\n\n,\n0007,0,NA,?", "line 5: x is '.'"),
        ("detections", "2.25,-1,4.5", "2.25,-1,0", "line 3: length is 0.0, and must be a size above zero"),
        ("detections", "0.2,0.8", "0.2,80", "line 3: score is 80.0.*percentage"),
        ("detections", "0.2,0.8", "0.2,NaN", "line 3: score is"),
        ("detections", "0.2,0.8", "90,0.8", "line 3: yaw is 90.0.*not degrees"),
        ("detections", "Car", '"Car', "detections.csv, line 2: a quote is not closed"),
        ("detections", "width", "wide", "detections.csv: missing column width"),
        ("detections", "label", "Score", "'score' appears twice"),
        (
            "detections",
            "0007,0,NA",
            "0007,1,NA",
            "line 3: the frames table has no row for sequence '0007', frame 1, agent 'NA'",
        ),
        ("detections", "0007,0,NA", "0007,0.5,NA", "line 3: frame must be a whole number"),
        ("detections", "0007,0,NA", "0007,0,", "line 3: agent is empty"),
        (
            "detections",
            "4.5,2,1.5,0.3,0.7,\n",
            "4.",
            "line 4: 7 values instead of 12; the file may be truncated",
        ),
        ("frames", "9.5", "nan", "frames.csv, line 4: x is nan"),
        ("frames", "1,ego,0.1", "0,ego,0.1", "line 3: repeats a sequence, agent and frame"),
        ("frames", "1,ego,0.1", "1,ego,0.0", "line 3: repeats a sequence, agent and time"),
        ("frames", "1,ego,0.1", "1,ego,1700000000000", "line 3: time is .*not milliseconds"),
        ("frames", "1,ego,0.1", "1,ego,100", "frames.csv: time rises by 100 .*milliseconds"),
        ("frames", "9.5,2.5,0.1", "9.5,2.5,180", "line 4: yaw is 180.0.*not degrees"),
        ("frames", FRAMES, "", "frames.csv has no header row"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, table, old, new, cause):
    texts = {"frames": FRAMES, "detections": DETECTIONS}
    with pytest.raises(InputError, match=cause):
        read_recording(folder(tmp_path, **texts | {table: texts[table].replace(old, new)}))


@pytest.mark.parametrize(
    ("names", "values", "cause"),
    [
        ("alpha_pos", "3", "alpha_pos and alpha_neg must be given together"),
        ("alpha_pos,alpha_neg", "3,0.5", "alpha_neg is 0.5"),
        ("var_x,var_y,cov_xy", "1,1,2", "cov_xy must be smaller"),
        ("cov_xy", "0.1", "cov_xy needs var_x and var_y"),
        ("var_x,var_y", "1,0", "var_y is 0.0"),
    ],
)
def test_impossible_evidence_is_named(tmp_path, names, values, cause):
    text = DETECTIONS.replace("\n", f",{values}\n").replace(f"label,{values}", f"label,{names}")
    with pytest.raises(InputError, match=f"line 2: {cause}"):
        read_recording(folder(tmp_path, detections=text))


def test_ambiguous_or_foreign_text_is_refused(tmp_path):
    grouped = SAVED["decimal commas"](FRAMES).replace("9,5", "1.209")
    with pytest.raises(InputError, match="line 4: x mixes decimal commas and points"):
        read_recording(folder(tmp_path, grouped))
    with pytest.raises(InputError, match="not UTF-8"):
        read_recording(folder(tmp_path, FRAMES.encode("utf-16")))


def test_labels_are_one_class_however_they_were_typed(tmp_path):
    text = DETECTIONS.replace("Car", "Anh\u00e4nger").replace("forklift", "ANHA\u0308NGER")
    assert read_recording(folder(tmp_path, detections=text)).detections["label"].tolist() == [64, 64, 0]


def test_a_lone_detections_file_is_one_sequence_at_10_hz_from_the_origin(tmp_path):
    lines = [line.partition(",")[2] for line in DETECTIONS.replace("0007,0,NA", "0007,3,NA").splitlines()]
    recording = read_recording(folder(tmp_path, None, "\n".join(lines)) / "detections.csv")
    assert recording.frames["time"].tolist() == pytest.approx([0, 0.3, 0, 0.3])
    assert np.diff(recording.offsets).tolist() == [0, 1, 2, 0]
    assert not any(recording.frames[name].any() for name in ("x", "y", "yaw", "xy_std", "yaw_std"))


def test_a_recording_that_lost_its_frames_is_not_fused_from_the_origin(tmp_path):
    with pytest.raises(InputError, match="has no frames"):
        read_recording(folder(tmp_path, None))


def test_a_recording_survives_parquet_and_parts(tmp_path):
    recording = synthetic_recording(5)
    write_recording(recording, tmp_path)
    assert contents(read_recording(tmp_path)) == contents(recording)
    table = pq.read_table(tmp_path / "detections.parquet")
    (tmp_path / "detections.parquet").unlink()
    (tmp_path / "detections").mkdir()
    pq.write_table(table[40:], tmp_path / "detections" / "0.parquet")
    pq.write_table(table[:40], tmp_path / "detections" / "1.parquet")
    (tmp_path / "detections" / ".unfinished.parquet").write_bytes(b"PAR1")
    assert contents(read_recording(tmp_path)) == contents(recording)


def test_a_recording_with_no_detections_survives(tmp_path):
    recording = read_recording(folder(tmp_path / "a", detections=DETECTIONS.split()[0]))
    write_recording(recording, tmp_path / "b")
    assert read_recording(tmp_path / "b").offsets.tolist() == [0, 0, 0, 0]


def test_damaged_or_newer_parquet_is_named(tmp_path):
    write_recording(synthetic_recording(2), tmp_path)
    path = tmp_path / "truth.parquet"
    table = pq.read_table(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"truth\.parquet is truncated"):
        read_recording(tmp_path)
    assert read_recording(tmp_path, truth=False).truth is None
    pq.write_table(table.replace_schema_metadata({"hero_v2x": '{"format_version": 2}'}), path)
    with pytest.raises(InputError, match="format version 2"):
        read_recording(tmp_path)
    pq.write_table(table.set_column(2, "x", pa.array([0.0, math.inf] + [0.0] * (len(table) - 2))), path)
    with pytest.raises(InputError, match=r"truth\.parquet, row 2: x is inf"):
        read_recording(tmp_path)


def test_a_failed_write_leaves_the_earlier_recording_whole(tmp_path, monkeypatch):
    write_recording(synthetic_recording(2), tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def full_disk(table, path, details):
        write_table(table, path, details)
        if "id" in table.column_names:
            raise OSError("no space left")

    monkeypatch.setattr(storage, "write_table", full_disk)
    with pytest.raises(OSError, match="no space"):
        write_recording(synthetic_recording(3), tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_tables_that_we_did_not_write_are_never_replaced(tmp_path):
    with pytest.raises(InputError, match="choose another folder"):
        write_recording(synthetic_recording(2), folder(tmp_path / "text"))
    pq.write_table(pa.table({"x": [1]}), tmp_path / "frames.parquet")
    with pytest.raises(InputError, match="would be lost"):
        write_recording(synthetic_recording(2), tmp_path)


def test_text_is_inert_in_a_spreadsheet_and_comes_back_whole(tmp_path):
    names = ["=1+1", "@cmd", "+x", "-2+3", "'=quoted", "-1", "it's", 'a,"b"\nc', "größe"]
    write_table(pa.table({"agent": names}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        assert [row[0] for row in csv.reader(file)][1:7] == [
            "'=1+1",
            "'@cmd",
            "'+x",
            "'-2+3",
            "''=quoted",
            "-1",
        ]
    assert read_table(tmp_path / "t.csv", ["agent"]).columns["agent"].to_pylist() == names
