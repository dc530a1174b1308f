"""Long recordings are fused from file to file, with the result of fusing them in memory."""

import json
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv as pv
import pyarrow.parquet as pq
import pytest

from hero_v2x import InputError
from hero_v2x.evaluation.disturbance import CONDITIONS, disturb
from hero_v2x.recordings import formats, fused, spill, storage, streaming, text_tables
from hero_v2x.recordings.fused import FusedTable
from hero_v2x.recordings.replay import Pipeline
from hero_v2x.recordings.storage import read_recording, write_recording
from hero_v2x.recordings.streaming import fuse_file
from hero_v2x.recordings.synthetic import synthetic_recording

HEADER = "frame,agent,x,y,z,length,width,height,yaw,score\n"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(storage, "read_batches", partial(formats.read_batches, rows=100))
    monkeypatch.setattr(formats, "BATCH_ROWS", 100)
    monkeypatch.setattr(fused, "BATCH_ROWS", 100)
    monkeypatch.setattr(spill, "_STRETCH", 7)
    monkeypatch.setattr(streaming, "_IN_MEMORY", 1000)
    monkeypatch.setattr(text_tables, "_PIECE_BYTES", 2000)


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_shuffled_rows_and_late_labels_fuse_as_in_memory(tmp_path, suffix):
    folder = tmp_path / "in"
    write_recording(disturb(synthetic_recording(20), CONDITIONS["severe"]), folder)
    table = pq.read_table(folder / "detections.parquet")
    table = table.take(np.random.default_rng(0).permutation(len(table)))
    table = table.select([name for name in table.column_names if name != "label"])
    table = table.append_column("label", pa.array(["zebra"] * (len(table) - 50) + ["ant"] * 50))
    (folder / "detections.parquet").unlink()
    (pq.write_table if suffix == ".parquet" else pv.write_csv)(table, folder / f"detections{suffix}")

    pipeline, recording = Pipeline(), read_recording(folder, truth=False)
    outputs = list(pipeline.replay(pipeline.prepare(recording)))
    expected = FusedTable.collect(outputs)
    output = tmp_path / "new" / f"fused{suffix}"
    assert fuse_file(folder, output, pipeline)[:2] == (len(outputs), len(expected.records))

    found = (pq.read_table if suffix == ".parquet" else pv.read_csv)(output).to_pydict()
    assert found["x"] == pytest.approx(expected.records["x"], abs=1e-9)
    assert found["score"] == pytest.approx(expected.records["score"], abs=1e-9)
    assert found["frame"] == recording.frames["frame"][recording.ego_rows("ego")[expected.frames]].tolist()
    assert found["label"] == [{64: "ant", 65: "zebra"}[label] for label in expected.records["label"]]
    assert [*map(json.loads, found["supporters"])] == [
        [recording.agents[station] for station in objects.supporters(i)]
        for objects in outputs
        for i in range(len(objects))
    ]
    assert {path.name for path in tmp_path.iterdir()} == {"in", "new"}


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_a_fault_in_a_late_batch_is_placed_and_leaves_the_old_output(tmp_path, suffix):
    rows = [f"{i},ego,1,1,0,4,2,1.5,0,{50 if i == 456 else 0.5}\n" for i in range(600)]
    source = tmp_path / f"boxes{suffix}"
    if suffix == ".csv":
        source.write_text("A title\n" + HEADER + ",,\n\n".join(rows))
    else:
        pq.write_table(pv.read_csv(pa.BufferReader((HEADER + "".join(rows)).encode())), source)
    (tmp_path / "fused.csv").write_text("old")
    with pytest.raises(InputError, match=("line 1371" if suffix == ".csv" else "row 457") + ": score is 50"):
        fuse_file(source, tmp_path / "fused.csv", Pipeline())
    assert (tmp_path / "fused.csv").read_text() == "old"


def test_a_piece_never_ends_inside_quotes(tmp_path):
    rows = [f'{i},"two\nlines, ""quoted""\nand more",1,1,0,4,2,1.5,0,0.5\n' for i in range(600)]
    (tmp_path / "boxes.csv").write_text(HEADER + "".join(rows))
    recording = read_recording(tmp_path / "boxes.csv")
    assert (len(recording.detections), recording.agents) == (600, ['two\nlines, "quoted"\nand more'])


def test_a_recording_with_no_boxes_gives_a_table_with_no_rows(tmp_path):
    (tmp_path / "frames.csv").write_text("sequence,frame,agent,time,x,y,yaw\ns,0,ego,0,0,0,0")
    (tmp_path / "detections.csv").write_text("sequence," + HEADER)
    assert fuse_file(tmp_path, tmp_path / "fused.parquet", Pipeline())[:2] == (1, 0)
    assert "supporters" in pq.read_table(tmp_path / "fused.parquet").column_names


@pytest.mark.parametrize(
    ("row", "cause"),
    [("0,ego,{0}", "over 10,000 boxes; is the frame column right"), ("{0},car{0},1", "over 65 agents")],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, row, cause):
    monkeypatch.setattr(text_tables, "_PIECE_BYTES", 2**16)
    rows = [row.format(i) + ",1,0,4,2,1.5,0,0.5\n" for i in range(10_001)]
    (tmp_path / "boxes.csv").write_text(HEADER + "".join(rows))
    with pytest.raises(InputError, match=cause):
        read_recording(tmp_path / "boxes.csv")
