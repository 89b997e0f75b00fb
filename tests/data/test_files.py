"""Files as people save them give the clean file's result, or an error that says where and why."""

import csv
import gzip
import io
import json
import os
import shlex
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
from helpers import assert_mentions, quiet, refused, warned, written
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from cutline import InputError, evaluate
from cutline._cli.cli import app
from cutline._data.assembly import load
from cutline._data.opening import open_source
from cutline._data.spec import Spec
from cutline._files import decoding

FRAME = pd.DataFrame(
    {
        "id": range(1, 13),
        "y": [1, 0, 1, 1, 0, 0] * 2,
        "score": [1, 0, 0.73, 0.4, 0.45, 0.125, 0.9, 0.2, 0.6, 0.35, 0.07, 0.55],
        "guess": [1, 0, 0, 1] * 3,
        "site": ["Zürich", "Lyon"] * 6,
    }
)
ASKED = {"truth": "y", "scores": "score", "predictions": "guess", "by": "site", "threshold": 0.4}
SCORED = {"truth": "y", "scores": "s"}


def text(frame=FRAME, index=False, **options):
    return frame.to_csv(index=index, lineterminator="\n", **options)


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


CLEAN, ROWS = text(), [list(FRAME), *FRAME.to_numpy().tolist()]
HEAD, BODY = CLEAN.split("\n", 1)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(content, name="data.csv"):
    return written(content, name)


def result(data, **more):
    with quiet():
        return evaluate(data, **ASKED | more).to_dict()


def loaded(paths, **given):
    arguments = Spec(**given)
    return load(open_source(paths, arguments), arguments)


def read(content, **given):
    return loaded(saved(content), **given)


def cli(*words, **options):
    return CliRunner().invoke(app, ["evaluate", *words], **options)


@pytest.fixture(scope="module")
def clean():
    return result(FRAME)


FORMS = {
    "csv": CLEAN,
    "tsv": text(sep="\t"),
    "pipes": text(sep="|"),
    "gzip": gzip.compress(text(sep="\t").encode()),
    "parquet": FRAME.to_parquet(),
    "parquet of text": FRAME.astype(str).to_parquet(),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json array": FRAME.to_json(orient="records", indent=1),
    "xlsx": workbook(only=ROWS),
    "xlsx with a title and notes": workbook(notes=[["Read me"]], data=[["Run 3"], [], *ROWS]),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 4),
    "no last line end": CLEAN.rstrip(),
    "decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "excel's separator line": "sep=;\n" + text(sep=";"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": text(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "rows of separators": CLEAN + ",,,,\n,,,,\n",
    "trailing separators": HEAD + "\n" + BODY.replace("\n", ",\n"),
    "titles": 'The 5" score, by site\nmodel,score\n,,,,\n' + CLEAN,
    "pandas index": text(index=True),
    "r write.csv": text(index=True, quoting=csv.QUOTE_NONNUMERIC),
    "r write.table": text(index=True, index_label=False, sep=" ", quoting=csv.QUOTE_NONNUMERIC),
    "r write.table with commas": text(index=True, index_label=False),
    "percentages": text(FRAME.assign(score=[f"{100 * s:g}%" for s in FRAME.score])),
    "1 and 1.0": text(FRAME.astype({"guess": float})),
    "another case": HEAD.upper() + "\n" + BODY,
    "two unicode forms": CLEAN.replace("ü", "u\u0308", 2),
    "no-break spaces": CLEAN.replace(",", "\u00a0,"),
    "a row that starts with #": HEAD + "\n#" + BODY,
    "a cell of several lines": text(FRAME.assign(note='a,\n\n"b"')),
    "over 1,000 columns": CLEAN.replace("\n", "," * 1000 + "x\n") + "," * 1004,
    "a long cell": text(FRAME.assign(note=["x\n" * 70_000] + [""] * 11)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(form, clean):
    found = result(saved(FORMS[form]))
    if form == "cp1252":
        assert_mentions(found["warnings"].pop(0), "read as cp1252")
        found["findings"] = [f for f in found["findings"] if "read as cp1252" not in f["text"]]

    assert json.dumps(found) == json.dumps(clean)


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet", "xlsx", "json lines"])
def test_standard_input(form, clean):
    flags = "- --truth y --score score --prediction guess --by site --threshold 0.4 --json"

    assert json.loads(cli(*flags.split(), input=FORMS[form]).stdout) == clean


def test_a_parquet_folder_may_mix_types_and_its_columns_win_over_folder_names(clean):
    saved(FRAME[:2].astype({"score": int}).to_parquet(), "parts/y=7/a.parquet")
    saved(FRAME[2:6].astype({"y": float}).to_parquet(), "parts/y=7/b.parquet")
    saved(FRAME[6:].astype(str).iloc[:, ::-1].to_parquet(), "parts/y=8/c.parquet")
    saved("", "parts/_SUCCESS")

    assert result("parts") == clean


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Zürich", "Lyon"]),
        ("cp1252", ["Málaga", "Köln"]),
        ("cp1252", ["São Paulo", "Genève"]),
        ("cp1252", ["négatif", "positif"]),
        ("cp1252", ["Größe", "café"]),
        ("cp1252", ["Köln", "Bonn"]),
        ("cp1252", ["übel", "gut"]),
        ("gb18030", ["北京", "上海"]),
        ("gb18030", ["正常", "异常"]),
        ("gb18030", ["阳性", "阴性"]),
        ("gb18030", ["是", "否"]),
        ("gb18030", ["猫", "狗"]),
    ],
)
def test_a_few_letters_tell_the_encoding(encoding, words):
    content = text(FRAME.assign(site=words * 6)).encode(encoding)

    assert read(content, truth="y", scores="score", by="site").by["site"].values == (
        *sorted(words),
    )


def test_encoding_and_sheet_settle_doubt(clean):
    assert result(saved(CLEAN.encode("cp850")), encoding="cp850") == clean
    assert result(saved(workbook(old=ROWS[:5], new=ROWS)), sheet="New") == clean


@pytest.mark.parametrize(
    ("content", "numbers"),
    [
        ("y,s\n1,0.30000000000000004\n0,5e-324\n", [0.1 + 0.2, 5e-324]),
        ("y,s\n1,9007199254740993\n0,9007199254740992\n", [2**53 + 1, 2**53]),
        ("y,s\n1,1.234\n0,5\n", [1.234, 5]),
        ('y,s\n1,"1,234"\n0,0.5\n', [1234, 0.5]),
        ("y;s\n1;1,234\n0;5\n", [1.234, 5]),
        ("y;s\n1;1.234 \n0;0,5\n", [1234, 0.5]),
        ("y;s\n1;1 234,5\n0;\u22121.234,5\n", [1234.5, -1234.5]),
        ("y,s\n1,7.3%\n0,0\n", [0.073, 0]),
        ('{"y":1,"s":1.234,"w":"0,5"}\n{"y":0,"s":5,"w":"1,5"}', [1.234, 5]),
        (workbook(a=[["y", "s", "w"], [1, 1.234, "0,5"], [0, 5, "1,5"]]), [1.234, 5]),
    ],
    ids=range(10),
)
def test_numbers_are_exact(content, numbers):
    weights = "w" if content[:1] != "y" else None

    assert read(content, **SCORED, weights=weights).outputs["s"].scores.tolist() == numbers


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("TRUE true False", (False, True)),
        ("007 7 07", ("007", "07", "7")),
        ("yes no maybe", ("maybe", "no", "yes")),
        ("b é a", ("a", "b", "é")),
        ("1 1.0 2 10", (1, 2, 10)),
    ],
)
def test_labels_are_read_as_written(cells, labels):
    content = "y,p\n" + "".join(f"{cell},{cell}\n" for cell in cells.split())

    assert repr(read(content, truth="y", predictions="p").labels) == repr(labels)


def test_a_moment_is_one_slice_however_many_zeros_end_it():
    days = ["2024-01-02", "2024-01-02 00:00:00", "2024-01-02T00:00:00.000"]
    days += ["2024-01-02 10:00:00.5", "2024-01-02T10:00:00.500", "2024-01-02 10:00:00.25"]
    frame = FRAME.assign(site=pd.to_datetime(days * 2, format="ISO8601"))
    rows = [list(frame), *frame.to_numpy().tolist()]

    for content in text(FRAME.assign(site=days * 2)), frame.to_parquet(), workbook(a=rows):
        assert result(saved(content)) == result(frame)


@pytest.mark.parametrize(
    ("sites", "warning"),
    [(["Lyon", "lyon"], "differ only by case"), (["2024-01-02", "1/2/2024"], "several ways")],
)
def test_slices_that_may_be_one_are_pointed_out(sites, warning):
    with warned(warning, *sites):
        evaluate(saved(text(FRAME.assign(site=sites * 6))), **ASKED)


BAD_ROWS = {
    "text": ("1,high,x", "column 's'", "'high'", "not a number", "correct"),
    "na score": ("1,NA,x", "column 's'", "'NA'", "missing='drop'"),
    "na label": ("NA,0.5,x", "column 'y'", "'NA'", "missing='drop'"),
    "stray label": ("2,0.5,x", "column 'y'", "rarest is 2", "correct"),
    "short": ("1,0.5", "2 cells", "'1,0.5'", "header has 3", "complete"),
    "long": ("1,0,5,x", "4 cells", "'1,0,5,x'", "quote"),
    "header": ("y,s,note", "column 's'", "repeated header", "delete"),
    "percent": ("1,50%,x", "column 's'", "'50%'", "same way"),
    "comma": ('1,"0,5",x', "column 's'", "'0,5'", "decimal mark", "same way"),
    "underscore": ("1,1_0,x", "column 's'", "'1_0'", "not a number"),
    "open quote": ('1,0.5,"x', "quote", "close"),
}


@pytest.mark.parametrize("block", [decoding.BLOCK, 100])
@pytest.mark.parametrize("kind", BAD_ROWS)
def test_a_bad_row_is_placed_and_shown(kind, block, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK", block)
    row, *patterns = BAD_ROWS[kind]
    above = "Title\n\ny,s,note\n" + '1,0.75,"two\nlines"\n\n0,0.25,x\n' * 12

    with refused("'data.csv'", r"line 52\b", *patterns):
        read(f"{above}{row}\n0,0.25,x\n", **SCORED)


WIDE = "y,s" + ",x" * 1000 + "\n1,0.5" + "," * 1000
BAD_FILES = {
    "wide and short": (WIDE + "\n\n0,0.5", "2 cells at line 4"),
    "wide with text": (WIDE + "\n\n0,low" + "," * 1000, "'low'", "line 4"),
    "empty": ("", "empty"),
    "header alone": ("y,s", "no rows"),
    "no such column": ("y,ss\n1,0.5\n", "no column 's'", "'ss'"),
    "a name twice": ("y,s,s\n1,0.5,0.6\n", "2 columns named", "rename"),
    "totals": ("id,y,s\na,1,0.5\nb,0,0.2\nTotal,1,0.7", "'Total'", "line 4", "delete"),
    "case": ("y,s\nill,1\nIll,1\nill,1\nwell,0\n", "'Ill'", "line 3"),
    "unquoted commas": ("y,s\n1,0,5\n0,0,2\n1,0,7\n", "3 cells", "line 2"),
    "unquoted commas and ids": ("id,y,s\n7,1,1,5\n8,0,0,2\n9,1,1,7\n", "4 cells", "line 2"),
    "an unnamed last column": ("s,y\n0.5,1,0\n0.2,0,1\n0.7,1,1\n", "3 cells", "line 2"),
    "1,234": ("y\ts\n1\t1,234\n0\t5\n", "'1,234'", "line 2", "thousands"),
    "1.234": ("y;s\n1;1.234\n0;5\n", "'1.234'", "line 2", "thousands"),
    "1,234 in a workbook": (workbook(a=[["y", "s"], [1, 0.5], [0, "1,234"]]), "row 3", "'1,234'"),
    "two tables": ("1,0.5\n0,0.2\n1,0.7\ny,s\n1,0.5\n", "line 4", "one table"),
    "image": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not text"),
    "nul": ("y,s\n1,0.5\n0,0.25\n1,0.75\0\n", "NUL", "line 4"),
    "cut gzip": (FORMS["gzip"][:-20], "truncated"),
    "cut parquet": (FORMS["parquet"][:-20], "truncated"),
    "cut xlsx": (FORMS["xlsx"][:-200], "truncated"),
    "cut json": ('[{"y":1,"s":0.5},\n{"y":0,', "line", "cut short"),
    "json lines": ('{"y":1,"s":0.5}\n\n{"y":0,"s":"low"}', "line 3", "'low'"),
    "json nulls": ('{"y":1,"s":0.5}\n{"y":null,"s":null}', "line 2", "missing"),
    "json array": ('[{"y":1,"s":0.5},{"y":0}]', "record 2", "missing"),
    "parquet": (pd.DataFrame({"y": [1, 0], "s": ["1", "low"]}).to_parquet(), "row 2", "'low'"),
    "two sheets": (workbook(a=[["y", "s"]], b=[["y", "s"]]), "'a' and 'b'", "sheet="),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(kind):
    content, *patterns = BAD_FILES[kind]

    with refused("'data.csv'", *patterns):
        read(content, **SCORED)


@pytest.mark.parametrize(("first", "then"), [("50", "50%"), ("0.5", "0,5"), ("1.234", "0,5")])
def test_a_way_of_writing_cannot_change_between_blocks(first, then, monkeypatch):
    top = "y\ts\n" + f"1\t{first}\n0\t{first}\n" * 3
    monkeypatch.setattr(decoding, "BLOCK", len(top) - 1)

    with refused("line 8", then, "same way"):
        read(top + f"1\t{then}\n", **SCORED)


@pytest.mark.parametrize(
    ("option", "pattern"),
    [
        ({"sheet": "a"}, "workbooks, not 'data.csv'"),
        ({"encoding": "ascii"}, "not ascii text at line 2"),
        ({"encoding": "elvish"}, "no encoding 'elvish'"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(option, pattern):
    with refused(pattern):
        result(saved(CLEAN), **option)


def test_dropping_says_how_many_and_why():
    data = read("y,s\n1,0.5\nNA,0.1\n0,\n0,n/a\n0,0.2\n", **SCORED, missing="drop")

    assert data.dropped == 3
    assert_mentions(data.warnings[0], "3 of 5", "'y' of 'data.csv': 1", "'s' of 'data.csv': 2")


def test_files_join_by_id_in_any_order_and_format(clean):
    paths = [
        saved(workbook(a=[[row[0], row[1], row[4]] for row in ROWS]), "truth.xlsx"),
        saved(text(FRAME[["id", "y", "score"]][::-1].astype({"id": float}), index=True), "a.csv"),
        saved(FRAME[["guess", "id"]].sample(frac=1, random_state=0).to_parquet(), "b.parquet"),
    ]

    assert result(paths, id="id", sheet="a") == clean


def test_a_name_in_several_files_is_qualified_by_its_file():
    paths = [saved("id,y,s\n1,1,0.9\n2,0,0.1\n", "a.csv"), saved("id,s\n2,0.8\n1,0.3\n", "b.csv")]
    outputs = loaded(paths, truth="y", scores=["a:s", "b:s"], id="id").outputs

    assert [output.scores.tolist() for output in outputs.values()] == [[0.9, 0.1], [0.3, 0.8]]
    with refused("'a:s' and 'b:s'"):
        evaluate(paths, **SCORED, id="id")


@pytest.mark.parametrize(
    ("rows", "key", "patterns"),
    [
        ("1,1\n2,1\n3,1", None, ["never paired by their order"]),
        ("1,1\n2,1\n2,0\n3,1", "id", ["'b.csv' repeats 1 id", "'2'", "line 4"]),
        ("1,1\n2,1\n03,1", "id", ["2 of 4", r"'b.csv' lacks 1 \('3'", r"'a.csv' lacks 1 \('03'"]),
        ("1,1\n,1\n3,1", "id", ["'b.csv' has no id at line 3"]),
        ("3,NA\n2,1\n1,1", "id", ["'b.csv' has a missing value at line 2, 'NA'"]),
    ],
)
def test_a_bad_join_is_refused(rows, key, patterns):
    paths = [saved("id,y\n1,1\n2,0\n3,1\n", "a.csv"), saved("id,s\n" + rows, "b.csv")]

    with refused(*patterns):
        evaluate(paths, **SCORED, id=key)


def test_unmatched_ids_can_be_dropped():
    paths = [saved(text(FRAME.drop(columns="score"))), saved(text(FRAME[["id", "score"]][2:]), "b")]
    found = result(paths, id="id", missing="drop")

    assert (found["dropped"], found["models"]) == (2, result(FRAME[2:])["models"])
    assert_mentions(found["warnings"][0], "2 of 12 ids are unmatched")


SPREAD = "".join(f"{k % 2},{0.3 * (k % 2) + k / 100:.2f}\n" for k in range(60))


@pytest.mark.parametrize(
    ("contents", "flags"),
    [
        (["Run 3\ny,s\n" + SPREAD], "--truth y --score s"),
        (
            ["true class;it's\n" + SPREAD.replace(",", ";").replace(".", ",")],
            "--truth 'true class'",
        ),
        ([text(FRAME[["id", "y"]]), text(FRAME[["score", "id"]])], "--score score --id id"),
    ],
    ids=range(3),
)
def test_first_contact_prints_a_command_that_runs(contents, flags):
    run = cli(*(saved(content, f"{k}.csv") for k, content in enumerate(contents)))
    command = run.stderr.splitlines()[-1]

    assert (run.exit_code, run.stdout) == (2, "")
    assert_mentions(run.stderr, r"'0.csv' has \d columns", flags)
    assert cli(*shlex.split(command)[2:]).exit_code == 0


@pytest.mark.parametrize("write", [text, pd.DataFrame.to_parquet])
@pytest.mark.parametrize("name", ["p[1]", "p*", "p?", 'it\'s "a" b', "x'); DROP TABLE t; --"])
def test_odd_names_stay_names(name, write, clean):
    saved(write(FRAME[:4]), "p1")
    found = result(saved(write(FRAME.rename(columns={"score": name})), name), scores=name)

    assert found["models"][name] == clean["models"]["score"]


def test_a_name_in_written_csv_is_not_a_formula():
    path = saved(CLEAN.replace("score", "=1+1"))
    cli(path, "--truth", "y", "--score", "=1+1", "--curve", "curve.csv")

    assert set(pd.read_csv("curve.csv")["model"]) == {"'=1+1"}


@pytest.mark.parametrize("flags", [[], ["--json"], ["--curve", "/dev/stdout"]])
def test_a_closed_pipe_ends_with_one_line(flags):
    reader, writer = os.pipe()
    os.close(reader)
    command = f"-m cutline evaluate {saved(CLEAN)} --truth y --score score".split()
    run = subprocess.run([sys.executable, *command, *flags], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)

    assert (run.returncode, len(run.stderr.splitlines())) == (4, 1)


CELL = st.text("ab é,;|\t\"'#\n", max_size=5)
NUMBER = st.floats(allow_nan=False) | st.integers(-9999, 9999).map(lambda n: n / 1000)


@settings(max_examples=120)
@given(
    rows=st.lists(st.tuples(CELL, st.sampled_from([0, 1]), NUMBER), min_size=1, max_size=6),
    order=st.permutations(range(3)),
    separator=st.sampled_from(",;\t| "),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    title=st.sampled_from(["", "Results; y, by s\n", "\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_no_dialect_changes_a_number(rows, order, separator, mark, quoting, end, title, encoding):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, quoting=quoting, lineterminator=end)
    cells = [("note", "y", "s"), *((c, y, repr(s).replace(".", mark)) for c, y, s in rows)]
    writer.writerows([row[k] for k in order] for row in cells)
    try:
        data = read((title + out.getvalue()).encode(encoding), **SCORED)
    except InputError as error:
        assert_mentions(str(error), "decimals or thousands")
    else:
        assert data.truth.tolist() == [y for _, y, _ in rows]
        assert data.outputs["s"].scores.tolist() == [s for _, _, s in rows]
