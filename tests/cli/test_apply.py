"""`cutline apply`: every column comes out as it went in, or it stops."""

import csv
import json
import subprocess
import sys
import uuid
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import assert_mentions, quiet, written
from typer.testing import CliRunner

from cutline import evaluate
from cutline._cli.cli import app
from cutline._files import decoding, parquet

SCORES, DECISIONS = [0.9, 0.1, 0.7], [1, 0, 1]
WIDE = Decimal("1234567890123456789012345678901234567890.0123456789")
FRAME = pd.DataFrame(
    {
        "s": SCORES,
        "zoned": pd.date_range("2024-01-02 00:00:00.000000001", periods=3, tz="Asia/Tokyo"),
        "month": pd.period_range("2024-01", periods=3, freq="M"),
        "hour": pd.period_range("2024-01-02 05:00", periods=3, freq="h"),
        "waited": pd.to_timedelta([-90, 0, 1.5], "s"),
        "wide": [WIDE, None, Decimal(0)],
        "tier": pd.Categorical(["low", "high", None], ["low", "mid", "high"], ordered=True),
        "count": pd.array([2**60 + 1, None, 3], "Int64"),
        "whole": [1.0, 123456789012.0, 1e300],
    }
)


@pytest.fixture(autouse=True)
def _with_a_decision(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(parquet, "_COPIED_ROWS", 2)
    with quiet():
        evaluate(truth=[0, 1], scores={"s": [0.2, 0.8]}, threshold=0.5).decision.save("d.json")


def apply(source, out, *flags, code=0):
    done = CliRunner().invoke(app, ["apply", "d.json", str(source), "--out", out, *flags])
    assert done.exit_code == code, done.output
    return " ".join(done.output.split())


def cells(path, **dialect):
    with open(path, newline="", encoding="utf-8") as file:
        names, *rows = csv.reader(file, **dialect)
    return {name: [row[k] for row in rows] for k, name in enumerate(names)}


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["a", "b", "c"], name="case"),
        pd.RangeIndex(10, 16, 2, name="case"),
        pd.RangeIndex(5, 8),
        pd.MultiIndex.from_arrays([[1, 1, 2], ["x", "y", "x"]], names=["case", "visit"]),
    ],
)
def test_a_frame_comes_back_from_parquet(index):
    frame = FRAME.set_axis(index)
    frame.to_parquet("in.parquet")

    apply("in.parquet", "out.parquet")

    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame.assign(decision=DECISIONS))


def test_a_frame_can_be_read_back_from_csv():
    FRAME.set_axis(pd.RangeIndex(10, 13, name="case")).to_parquet("in.parquet")

    apply("in.parquet", "out.csv")

    out = cells("out.csv")
    assert out["case"] == ["10", "11", "12"]
    assert [pd.Timestamp(cell).isoformat() for cell in out["zoned"]] == [
        moment.isoformat() for moment in FRAME.zoned
    ]
    assert (out["month"][0], out["hour"][0]) == ("2024-01", "2024-01-02 05:00")
    assert list(pd.to_timedelta(out["waited"])) == list(FRAME.waited)
    assert out["wide"] == [str(WIDE), "", "0"]
    assert (out["tier"], out["count"]) == (["low", "high", ""], [str(2**60 + 1), "", "3"])
    assert out["whole"] == list(map(repr, FRAME.whole))


def test_an_index_that_was_noted_for_other_rows_is_left_out():
    frame = pd.DataFrame({"s": [0.5, *SCORES]}).rename_axis("case")
    pq.write_table(pa.Table.from_pandas(frame).slice(1), "in.parquet")

    apply("in.parquet", "out.csv")

    assert list(cells("out.csv")) == ["s", "decision"]


TABLE = pa.table(
    {
        "s": SCORES,
        "": pa.array(np.float16([0.5, 1, 2])),
        "id": pa.array([uuid.UUID(int=k).bytes for k in range(3)], pa.uuid()),
        "bytes": [b"\xff", b"ok", None],
        "day": [date(1, 1, 1), date(9999, 12, 31), None],
        "time": [time(1, 2, 3), time(1, 2, 3, 500_000), None],
        "none": pa.nulls(3),
        "list": [[1.5, None, -np.inf], [], None],
        "pair": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.int8(), 2)),
        "map": pa.array([[('a"', 1)], [], None], pa.map_(pa.string(), pa.int8())),
        "a.b": [{"x": ["é\n"], "y": True}, {"x": None, "y": None}, None],
    }
)


def test_arrows_types_are_kept_and_other_tools_notes_are_not():
    spark = {"org.apache.spark.sql.parquet.row.metadata": "a schema without the decision"}
    pq.write_table(TABLE.replace_schema_metadata(spark), "in.parquet")

    apply("in.parquet", "out.parquet")

    out = pq.read_table("out.parquet")
    assert out.drop_columns("decision").equals(pq.read_table("in.parquet"))
    assert not out.schema.metadata


def test_arrows_types_as_text():
    pq.write_table(TABLE, "in.parquet")

    apply("in.parquet", "out.tsv")

    out = cells("out.tsv", delimiter="\t")
    assert out["id"] == [str(uuid.UUID(int=k)) for k in range(3)]
    assert (out[""], out["bytes"]) == (["0.5", "1.0", "2.0"], ["\\xff", "ok", ""])
    assert out["day"] == ["0001-01-01", "9999-12-31", ""]
    assert out["time"] == ["01:02:03", "01:02:03.500000", ""]
    for name in ("none", "list", "pair", "a.b"):
        assert [json.loads(cell or "null") for cell in out[name]] == TABLE[name].to_pylist()
    assert out["map"] == ['{"a\\"":1}', "{}", ""]


def test_a_frame_of_polars_comes_back():
    tier = pl.Series(["b", "a", None], dtype=pl.Enum(["c", "b", "a"]))
    frame = pl.DataFrame({"s": SCORES, "tier": tier, "kind": tier.cast(pl.Categorical)})
    frame.write_parquet("in.parquet")

    apply("in.parquet", "out.parquet")

    out = pl.read_parquet("out.parquet").drop("decision")
    assert (out.schema, out.rows()) == (frame.schema, frame.rows())


def test_sparks_last_day_does_not_overflow():
    table = pa.table({"s": [0.9], "until": [datetime(9999, 12, 31)]})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)

    apply("in.parquet", "out.csv")

    assert cells("out.csv")["until"] == ["9999-12-31 00:00:00"]


def test_a_folder_keeps_the_types_that_its_files_share():
    written(FRAME[:2].assign(mixed=[1, 2]).to_parquet(), "f/site=a/0.parquet")
    written(FRAME[2:].assign(mixed="x").to_parquet(), "f/site=b/0.parquet")

    apply("f", "out.parquet")

    expected = FRAME.assign(mixed=["1", "2", "x"], site=["a", "a", "b"], decision=DECISIONS)
    # Each file's decimals are only as wide as its values.
    out = pd.read_parquet("out.parquet").assign(wide=FRAME.wide)
    pd.testing.assert_frame_equal(out, expected)


def test_a_column_that_only_a_later_file_has_stops_it():
    written(FRAME.to_parquet(), "f/0.parquet")
    written(FRAME.assign(late=1).to_parquet(), "f/1.parquet")

    assert_mentions(apply("f", "out.csv", code=2), "0.parquet' has no column 'late'")
    assert not Path("out.csv").exists()


def test_an_id_can_leave_out_an_earlier_decision():
    FRAME.assign(decision=FRAME.month).to_parquet("in.parquet")

    assert_mentions(apply("in.parquet", "out.parquet", code=2), "'decision' already")
    apply("in.parquet", "out.parquet", "--id", "count")

    expected = FRAME[["count"]].assign(decision=DECISIONS)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_no_rows_make_a_file_with_no_rows(name, out):
    written("w,s\n", "in.csv")
    pd.read_csv("in.csv").to_parquet("in.parquet")

    apply(name, out)

    frame = pd.read_csv(out) if out == "out.csv" else pd.read_parquet(out)
    assert (list(frame), len(frame)) == (["w", "s", "decision"], 0)


@pytest.mark.parametrize("header", ["id,city,s", "id,город,s"])
def test_a_guessed_encoding_stops_it_unless_only_ascii_is_copied(header):
    city = "Москва" if header.isascii() else "Moscow"
    path = written(f"{header}\n7,{city},0.9\n".encode("cp1251"))

    assert_mentions(apply(path, "out.csv", code=2), "--encoding")
    assert not Path("out.csv").exists()

    apply(path, "out.csv", "--id", "id")
    assert cells("out.csv") == {"id": ["7"], "decision": ["1"]}

    apply(path, "out.csv", "--encoding", "cp1251")
    assert Path("out.csv").read_text("utf-8") == f"{header},decision\n7,{city},0.9,1\n"


def test_a_key_that_starts_late_is_kept():
    early = json.dumps({"s": 0.1, "note": "x" * 1000}) + "\n"
    path = written(early * 2500 + '{"s": 0.90, "late": true}\n')

    apply(path, "out.csv")

    out = cells("out.csv")
    assert list(out) == ["s", "note", "late", "decision"]
    assert (out["late"], out["s"][-1]) == ([""] * 2500 + ["true"], "0.90")


NOTES = ["a\r\nb", ' "c", \n \nd ', "007"]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx"])
def test_text_is_copied_to_the_letter(kind, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK", 30)
    # XML has no carriage return.
    notes = [note.replace("\r", "") for note in NOTES] if kind == "xlsx" else NOTES
    frame = pd.DataFrame({"note": notes, "s": SCORES})
    frame.to_csv("in.csv", index=False, lineterminator="\r\n")
    frame.to_json("in.jsonl", orient="records", lines=True)
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.to_numpy().tolist()]:
        book.active.append(row)
    book.save("in.xlsx")

    apply(f"in.{kind}", "out.csv")
    apply(f"in.{kind}", "out.parquet")

    assert cells("out.csv")["note"] == list(pd.read_parquet("out.parquet").note) == notes


def test_it_says_how_many_cells_it_marked():
    path = written("@who,s\n=1+1,0.9\n-3,0.1\n +x,0.7\n")

    assert_mentions(apply(path, "out.csv"), "Marked 3 cells")
    assert cells("out.csv")["'@who"] == ["'=1+1", "-3", "' +x"]

    assert "Marked" not in apply(path, "out.parquet")
    assert list(pd.read_parquet("out.parquet")["@who"]) == ["=1+1", "-3", " +x"]


def test_periods_without_pandas_stop_only_what_needs_them():
    FRAME.to_parquet("in.parquet")
    code = """
import sys
class Absent:
    def find_spec(name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
from cutline._cli.cli import main
main()
"""
    command = [sys.executable, "-c", code, "apply", "d.json", "in.parquet", "--out", "out.csv"]

    refused = subprocess.run(command, capture_output=True, text=True)
    assert_mentions(refused.stderr, "'month'.*Install pandas")
    subprocess.run([*command, "--id", "zoned"], check=True)


def test_no_format_imports_pandas():
    """PyArrow does so at the least excuse, and it takes longer than most files do."""
    pq.write_table(TABLE.append_column("at", pa.array(FRAME.zoned)), "in.parquet")
    written(pd.DataFrame({"s": SCORES}).rename_axis("case").to_parquet(), "f/k=1/0.parquet")
    written('w;s\n"=a";0,5\n;;\n b; 7,0\n', "in.csv")
    written('{"s": 1}\n{"s": 0, "w": [1]}\n', "in.jsonl")
    np.savez("in.npz", s=SCORES, w=np.eye(3))
    code = """
import sys, cutline
from cutline._cli.cli import app
for source in "in.parquet", "f", "in.csv", "in.jsonl", "in.npz":
    for out in "out.csv", "out.parquet":
        assert not app(["apply", "d.json", source, "--out", out], standalone_mode=False)
cutline.evaluate("out.parquet", truth="decision", scores="w[0]")
cutline.evaluate("in.parquet", truth="a.b.y", scores="s", by=["at", "day:year"], missing="drop")
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_does_not_grow_with_the_rows():
    code = """
from cutline._cli.cli import app
app(["apply", "d.json", "in.parquet", "--out", "out.parquet"], standalone_mode=False)
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""
    kilobytes = []
    for rows in (1_000_000, 8_000_000):
        table = pa.table({name: np.random.default_rng(0).random(rows) for name in "sw"})
        pq.write_table(table, "in.parquet", row_group_size=rows, use_dictionary=False)
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
        kilobytes.append(int(done.stdout.split()[-1]))

    # The further rows take 112 MB.
    assert kilobytes[1] - kilobytes[0] < 50_000
