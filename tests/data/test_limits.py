"""Each limit refuses before the memory is used, and real sizes stay within them."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import duckdb
import numpy as np
import openpyxl
import pytest
from helpers import assert_mentions, quiet

from cutline import InputError, evaluate

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2_000_000_000,) * 2)
from cutline._cli.cli import main
main()
"""
CLASSES = 21_000


def counting(rows):
    return ("n,y,s\n" + "".join(f"{k},{k % 2},0.5\n" for k in range(rows))).encode()


def wide():
    names = ",".join(f"s{k}" for k in range(1001))
    return f"y,{names}\n1{',0.5' * 1001}\n".encode()


def gzip_bomb(line, top=b"y,s\n"):
    """20 GB, since gzip members may follow one another."""
    return gzip.compress(top) + gzip.compress(line * (10_000_000 // len(line))) * 2000


def workbook(cell="A2"):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["y", "s"])
    book.active[cell] = 1
    book.save(out)
    return out.getvalue()


def workbook_bomb():
    out = io.BytesIO(workbook())
    with (
        zipfile.ZipFile(out, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet2.xml", "w") as sheet,
    ):
        for _ in range(51):
            sheet.write(b" " * 10_000_000)
    return out.getvalue()


def long_parquet():
    rows = "SELECT true AS y, true AS s FROM range(30_000_000)"
    duckdb.connect().execute(f"COPY ({rows}) TO 'long.parquet'").close()
    with open("long.parquet", "rb") as file:
        return file.read()


def many_labels():
    row = json.dumps({"y": [0, 1] * 250, "s": [0.2, 0.7] * 250})
    return f"{row}\n".encode() * 3


SCORE = "--truth y --score s"
LIMITS = {
    "ids as truth": (lambda: counting(200_000), "--truth n --prediction y", "100,000.*an id"),
    "a few ids as truth": (lambda: counting(900), "--truth n --prediction y", "like an id"),
    "models": (wide, "--truth y --score s*", "limit of 1,000"),
    "slices": (lambda: counting(30_000), f"{SCORE} --by n", "limit of 20,000"),
    "resamples": (lambda: counting(9), f"{SCORE} --resamples 1000000000", "2 to 100,000"),
    "line length": (lambda: gzip_bomb(b"x"), SCORE, "line 2 .* 4,000,000 characters"),
    "gzip of rows": (lambda: gzip_bomb(b"1,0.5\n"), SCORE, "rows.*GB of memory"),
    "gzip of blank lines": (lambda: gzip_bomb(b"\n"), SCORE, "blank"),
    "gzip of json": (lambda: gzip_bomb(b'{"y":1},\n', b"["), SCORE, "GB of memory"),
    "gzip of json lines": (lambda: gzip_bomb(b'{"y":1,"s":1}\n', b""), SCORE, "GB of memory"),
    "xlsx unpacked": (workbook_bomb, SCORE, "unpacked.*GB of memory"),
    "xlsx far cell": (lambda: workbook("XFD1048576"), SCORE, "16,384 columns.*GB of memory"),
    "labels": (many_labels, "--truth y --score s --resamples 50000", "label.*GB of memory"),
    "parquet": (long_parquet, SCORE, "30,000,000 rows.*GB of memory"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap needs Linux")
@pytest.mark.parametrize("limit", LIMITS)
def test_each_limit_refuses_within_two_gigabytes(limit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content, flags, pattern = LIMITS[limit]
    (tmp_path / "data").write_bytes(content())
    command = [sys.executable, "-c", CAPPED, "evaluate", "data", *flags.split()]
    run = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert run.returncode == 2, run.stderr
    assert_mentions(run.stderr, pattern)


def test_21000_predicted_classes(tmp_path):
    rows = "".join(f"c{k},c{k}\nc{k},c{(k + 1) % CLASSES}\n" for k in range(CLASSES))
    (tmp_path / "data.csv").write_text("y,p\n" + rows)
    with quiet():
        result = evaluate(tmp_path / "data.csv", truth="y", predictions="p", metrics="accuracy")

    assert len(result.labels) == CLASSES
    assert result.models["p"].metrics["accuracy"].value == 0.5


def test_21000_columns_of_probabilities(tmp_path):
    lines = ["y," + ",".join(f"p_{k}" for k in range(CLASSES))]
    for row in range(200):
        cells = np.full(CLASSES, "0", object)
        cells[[row, row + 1]] = ["0.75", "0.25"] if row % 4 else ["0.25", "0.75"]
        lines.append(f"{row},{','.join(cells)}")
    (tmp_path / "data.csv").write_text("\n".join(lines))
    with quiet():
        result = evaluate(tmp_path / "data.csv", truth="y", probabilities="p_", metrics="accuracy")

    assert len(result.labels) == CLASSES
    assert result.models["p_"].metrics["accuracy"].value == 0.75


def test_a_limit_names_a_column_that_has_braces():
    data = {"id": [0] * 1001, "{model}": range(1001), "y": [1] * 1001, "s": [0.5] * 1001}
    with pytest.raises(InputError, match=r"'\{model\}' makes 1,001 models"):
        evaluate(data, truth="y", scores="s", id="id", model_column="{model}")
