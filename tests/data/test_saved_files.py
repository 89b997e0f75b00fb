"""What other tools save gives the right values, or a message that names the form and a fix."""

import bz2
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import assert_mentions, quiet, refused, written

from cutline import evaluate
from cutline._columns.text import read_label
from cutline._files import decoding, parquet
from cutline._files.opening import open_file

Y, S = [1, 0, 1, 0], [0.9, 0.1 + 0.2, 0.4, 0.5]
FRAME = pd.DataFrame({"y": Y, "s": S})
CSV = FRAME.to_csv(index=False, lineterminator="\n").encode()


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(path, *asked, header=True):
    return open_file(str(path), asked, None, None, header)


def values(file, name, role="numbers"):
    (column,), _ = file.fetch([(file.find(name), role)])
    if role in ("classes", "slices"):
        return [column.values[code] for code in column.codes]
    return (column if role == "ids" else column.values).tolist()


def column(content, name, role="numbers"):
    return values(opened(written(content), name), name, role)


def made(write, *arguments, **options):
    write(out := io.BytesIO(), *arguments, **options)
    return out.getvalue()


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return made(book.save)


@pytest.mark.parametrize(
    ("name", "truth", "score", "header"),
    [
        ("columns.json", "y_true", "y_prob", True),
        ("arrays.npz", "y_true", "y_prob", True),
        ("zipped.csv.zip", "y", "p", True),
        ("savetxt.csv", "y", "p", True),
        ("no-header.csv", "1", "2", False),
    ],
)
def test_saved_scores(saved, name, truth, score, header):
    with quiet():
        found = evaluate(saved / name, truth=truth, scores=score, header=header).to_dict()

    assert found["rows"] == 24
    assert found["models"][score]["metrics"]["roc_auc"]["value"] == pytest.approx(0.8993, abs=5e-5)


@pytest.mark.parametrize(
    ("name", "asked", "role", "patterns"),
    [
        ("no-header.csv", "", "numbers", ["no header", "header=False"]),
        ("no-header.csv", "1", "numbers", ["no header", "'0.161'"]),
        ("no-header-labels.csv", "1", "classes", ["no header"]),
        ("orange.tab", "Forest", "classes", ["Orange", "lines 2 and 3"]),
        ("ratings.csv", "risk", "numbers", ["'low'", "code the levels as numbers"]),
        ("openml.arff", "y", "numbers", ["ARFF", "@data"]),
        ("tensor-cells.csv", "prob", "numbers", [r"wrapped as tensor\(", r"\.item\(\)"]),
        ("repeated-column.csv", "score", "numbers", ["columns 2 and 4", "delete or rename"]),
        ("list-in-cell.csv", "probs", "numbers", [r"'probs\[1\]'"]),
        ("nested.jsonl", "scores", "numbers", ["'scores.POSITIVE'"]),
        ("nested.jsonl", "output", "classes", ["'output.label'"]),
        ("list-three-classes.jsonl", "probs", "classes", ["not one label"]),
    ],
)
def test_saved_forms_are_named(saved, name, asked, role, patterns):
    with refused(*patterns):
        values(opened(saved / name, asked), asked, role)


@pytest.mark.parametrize("name", ["series-truth.csv", "series-scores.csv"])
def test_a_series_has_its_index_as_an_unnamed_column(saved, name):
    assert values(opened(saved / name), "", "ids") == [str(k) for k in range(100, 124)]


ZSTD = pa.compress(CSV, "zstd", asbytes=True)
FORMS = {
    "zstd": ZSTD,
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip from macOS": zipped({"a/": "", "a/p.csv": CSV, "__MACOSX/a/._p.csv": "x"}),
    "savetxt": made(np.savetxt, FRAME, header="y s"),
    "savetxt with commas": made(np.savetxt, FRAME, header="y,s", delimiter=","),
    "npz": made(np.savez_compressed, y=Y, s=np.array(S)[:, None], other=np.array([{}])),
    "json columns": json.dumps({"model": "a", "classes": [0, 1], "y": Y, "s": S}, indent=1),
    **{
        f"json {orient}": FRAME.to_json(orient=orient)
        for orient in ("columns", "index", "split", "table")
    },
    "notes sheet": workbook(
        notes=[[1, 2], [3, 4], [5, 6], ["a", "b"], ["s", "the score"]],
        data=[["y", "s"], *zip(Y, S, strict=True)],
    ),
    "last word": FRAME.assign(w=["a", "b", "c", "mean"])[["w", "y", "s"]].to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_its_values(form):
    file = opened(written(FORMS[form]), "y", "s")

    assert [float(each) for each in values(file, "y", "classes")] == Y
    assert values(file, "s") == pytest.approx(S)


BAD = {
    "limit": ("s\n0.3\n<0.05\n", "line 3", "number below 0.05"),
    "units": ("s\n3 mg\n4 mg\n", "bare numbers"),
    "numpy's list": ("s\n[0.1 0.9]\n", r"'s\[1\]'"),
    "matrix": (made(np.savez, s=np.eye(2)), r"'s\[1\]'"),
    "objects": (made(np.savez, s=np.array([{}])), "pickled"),
    "cut npz": (made(np.savez, s=S)[:-30], "truncated"),
    "cut zstd": (ZSTD[:-5], "truncated"),
    "cut bzip2": (FORMS["bzip2"][:-9], "truncated"),
    "uneven json": (json.dumps({"y": Y, "s": S[1:]}), "4 rows", "has 3"),
    "two tables": (zipped({"a.csv": CSV, "b.csv": CSV}), "'a.csv' and 'b.csv'", "unpack"),
    "stata": (made(FRAME.to_stata), "Stata", "read_stata"),
    "new stata": (made(FRAME.to_stata, version=118), "Stata"),
    "spss": (b"$FL2@(#) IBM SPSS STATISTICS\0\0", "SPSS"),
    "feather": (made(FRAME.to_feather), "Feather", "read_feather"),
    "pickle": (made(FRAME.to_pickle), "pickle"),
    "lz4": (pa.compress(CSV, "lz4", asbytes=True), "LZ4", "unpack"),
    "tar": (made(FRAME.to_csv, compression="tar"), "tar archive"),
    "gzipped parquet": (gzip.compress(FRAME.to_parquet()), "compressed Parquet"),
    "words with no header": ("cat,0.9\ndog,0.2\ncat,0.4\n", "no header"),
    "stray byte": (("s,w\n" + "1,Zürich\n" * 300).encode() + b"2,\xfc\n", "utf-8", "line 302"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_form_that_is_not_read_is_named(kind):
    content, *patterns = BAD[kind]

    with refused(*patterns):
        column(content, "s")


def test_nested_cells_are_json_with_every_digit():
    rows = [{"p": [0.1 + 0.2, 1e-300], "o": {"a": "1", "b": 1}}, {"p": None, "o": None}]

    for content in "\n".join(map(json.dumps, rows)), pd.DataFrame(rows).to_parquet():
        for name in "po":
            first, second = column(content, name, "ids")
            assert (json.loads(first), second) == (rows[0][name], "")
    assert json.loads(column(made(np.savez, p=[S]), "p", "ids")[0]) == S


def test_an_empty_json_object_is_a_row_and_a_blank_line_is_not():
    with refused("missing", "line 3"):
        evaluate(written('{"y": 1, "s": 1}\n\n{}\n{"y": 0, "s": 0}\n'), truth="y", scores="s")


def test_spaces_around_a_quoted_cell_are_not_part_of_it():
    content = 'y,w\n1,  "a, ""b"" " \n0, "c", \n'

    assert column(content, "w", "ids") == ['a, "b" ', "c"]


def test_a_long_id_that_parquet_stores_as_a_float_keeps_its_digits():
    assert column(FRAME.assign(k=123456789012.0).to_parquet(), "k", "ids")[0] == "123456789012.0"


def test_a_wide_decimal_zero_is_the_label_0():
    table = pa.table({"y": pa.array([0, 1]).cast(pa.decimal128(38, 18))})
    content = made(lambda out: pq.write_table(table, out))

    assert [read_label(text) for text in column(content, "y", "classes")] == [0, 1]


def test_a_header_that_could_be_data_is_pointed_out():
    assert_mentions(*opened(written("1,2\n2,2\n0,1\n"), "1", "2").notes, "header=False")


def test_labels_may_be_the_names_of_oranges_roles():
    assert column("y\tp\nkeep\tkeep\nmeta\tmeta\n", "y", "classes") == ["keep", "meta"]


def test_bands_in_brackets_are_labels():
    assert column('y\n"[0,5]"\n"(5,9]"\n', "y", "classes") == ["[0,5]", "(5,9]"]


def test_an_npy_file_is_named_by_its_stem():
    assert values(opened(written(made(np.save, S), "forest.npy")), "forest") == S


@pytest.mark.parametrize(
    "content", ["1;0,9\n0;0,2\n", "\n1 0.9\n0 0.2", workbook(a=[[1, 0.9], [0, 0.2]])], ids=range(3)
)
def test_without_a_header_no_row_is_lost(content):
    assert values(opened(written(content), header=False), "2") == [0.9, 0.2]


@pytest.mark.parametrize("form", ["npz", "json columns"])
def test_a_format_with_names_has_a_header(form):
    with refused("names its own columns", "header=False"):
        opened(written(FORMS[form]), header=False)


def test_numbers_may_be_names_but_a_later_row_is_no_header():
    assert column("0,1\n1,0.9\n0,0.2\n", "1") == [0.9, 0.2]
    for content in "0,0\n1,2\n2,2\n", "1,0\n0,0\n1,1\n":
        with refused("no header"):
            opened(written(content), "1", "2").find("2")


@pytest.mark.parametrize(
    "words", [['"Hi" he said', "b", "c"], ['"a', "b", "c"], ['"a', "b", 'c"'], ['5" x', "b", '"']]
)
def test_a_bare_quote_in_tsv_is_text(words):
    assert column("w\ty\n" + "".join(f"{w}\t1\n" for w in words), "w", "ids") == words


def test_sparks_escaped_quotes():
    content = 'w,y\n"say \\"a, b\\"",1\n"5\\"",0\nc,1\n'

    assert column(content, "w", "ids") == ['say "a, b"', '5"', "c"]
    assert column('w,y\n"C:\\",1\n', "w", "ids") == ["C:\\"]


def test_a_row_of_means_is_still_refused():
    with refused("'mean'", "totals"):
        column("w,y\na,1\nb,0\nmean,0.5\n", "y", "classes")


def test_one_columns_decimal_comma_does_not_make_thousands_in_another():
    with refused("'2.199'", "decimals or thousands"):
        opened(written("a;b\n0,5;2.199\n0,25;3.125\n")).fetch([("a", "numbers"), ("b", "numbers")])


@pytest.mark.filterwarnings("error")
def test_thousands_beside_a_huge_number():
    assert column("y;s\n1;1.234\n0;1,5e308\n", "s") == [1234, 1.5e308]


@pytest.mark.parametrize("unused", [0, 1100])
def test_a_row_of_errors_in_a_workbook_is_missing(unused):
    names = ["y", "s", *(f"x{k}" for k in range(unused))]
    path = written(workbook(a=[names, [1, 0.5], ["#N/A", "#DIV/0!"], [0, 0.2], ["#N/A"] * 2]))

    with refused("missing", "row 3"):
        evaluate(path, truth="y", scores="s")
    with quiet():
        assert evaluate(path, truth="y", scores="s", missing="drop").dropped == 2


@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_a_file_that_shrinks_is_refused(write, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK", 1000)
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 1000)
    frame = pd.DataFrame({"s": range(9000)})
    batches = opened(written(write(frame))).batches([("s", "numbers")])
    next(batches)
    written(write(frame[:5000]))

    with refused("became shorter"):
        list(batches)


@pytest.mark.parametrize(
    "content",
    ["w\nZürich\n".encode() + b"K\xf6ln\n", "w\nМосква\nКазань\n".encode("cp1251")],  # noqa: RUF001
    ids=["stray byte", "cp1251"],
)
def test_a_guessed_encoding_is_named(content):
    file = opened(written(content))
    values(file, "w", "slices")

    assert_mentions(*file.notes, "read as (cp1252|gb18030)", "encoding=")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("word", ["Zürich", "≥65 µg ±°", "ÅÄÖ", "猫"])
def test_unicode_needs_no_warning(word, encoding):
    file = opened(written(f"w,y\n{word},1\n".encode(encoding)))

    assert (values(file, "w", "ids"), list(file.notes)) == ([word], [])


@pytest.mark.parametrize("path", ["t", "t/data", "."])
@pytest.mark.parametrize(
    ("marker", "kind"), [("_delta_log/0.json", "delta"), ("metadata/v1.metadata.json", "iceberg")]
)
def test_a_table_with_a_log_is_refused(marker, kind, path):
    written(FRAME.to_parquet(), "t/data/a.parquet")
    written("{}", f"t/{marker}")

    with refused("deleted", f"format\\('{kind}'\\)"):
        opened(path)


def test_parquet_names_may_differ_only_by_case():
    content = pd.DataFrame({"o": [{"a": [1]}], "score": [1], "Score": [2]}).to_parquet()

    assert (column(content, "score"), column(content, "Score")) == ([1], [2])


def test_ordered_categories_keep_their_names_where_they_are_a_score_too():
    bands = pd.Categorical(["high", "low"], ["low", "high"], ordered=True)
    file = opened(written(pd.DataFrame({"band": bands}).to_parquet()))

    (ranks, slices), _ = file.fetch([("band", "numbers"), ("band", "slices")])

    assert (ranks.values.tolist(), slices.values) == ([1, 0], ("high", "low"))


def test_partition_folders_are_columns():
    for site in "a%20b'", "__HIVE_DEFAULT_PARTITION__":
        written(FRAME[:1].to_parquet(), f"run=1/site={site}/y=7/k=2/a.parquet")
    file = opened("run=1")

    assert file.names == ["y", "s", "site", "k"]
    assert values(file, "site", "slices") == [None, "a b'"]
    assert (values(file, "y"), values(file, "k")) == ([1, 1], [2, 2])


@pytest.mark.parametrize("unit", ["us", "ns"])
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Denver", "+05:30", "-03:30", "UTC"])
def test_a_zoned_timestamp_keeps_its_day(zone, unit):
    days = pd.to_datetime(["2024-01-02"]).as_unit(unit).tz_localize(zone)
    frame = pd.DataFrame({"o": [[1]], "day": days})

    assert column(frame.to_parquet(), "day", "slices") == ["2024-01-02"]
    if ":" not in zone:
        assert column(made(pl.from_pandas(frame).write_parquet), "day", "slices") == ["2024-01-02"]


@pytest.mark.parametrize("unit", ["D", "W", "M", "Q"])
def test_a_period_is_named_as_pandas_names_it(unit):
    periods = pd.PeriodIndex(["1969-08-02", "2024-01-31"], freq=unit)

    found = column(pd.DataFrame({"when": periods}).to_parquet(), "when", "slices")

    assert found == list(map(str, periods))


def test_the_machines_zone_does_not_matter():
    frame = FRAME.assign(day=pd.Timestamp("2024-01-02", tz="UTC"))
    path = written(frame.to_parquet(store_schema=False))
    flags = f"-m cutline evaluate {path} --truth y --score s --by day --json".split()
    run = subprocess.run(
        [sys.executable, *flags], env=os.environ | {"TZ": "America/Denver"}, capture_output=True
    )

    assert b'"2024-01-02"' in run.stdout
