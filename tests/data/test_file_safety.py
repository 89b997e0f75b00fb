"""The file that is named is the one read, no input is replaced, and no note quotes a cell."""

import os
from pathlib import Path

import pandas as pd
import pytest
from helpers import assert_mentions, quiet, written
from typer.testing import CliRunner

from cutline import evaluate
from cutline._cli.cli import app

FRAME = pd.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.2, 0.4, 0.5]})
links = pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    return CliRunner().invoke(app, command.split())


@links
@pytest.mark.parametrize("target", ["f/p.parquet", "f/k=1/part-0", "outside.parquet"])
@pytest.mark.parametrize(
    "command",
    [
        *(
            f"evaluate f --truth y --score s --{flag}"
            for flag in ("curve", "html", "markdown", "save")
        ),
        "gate f --truth y --candidate s --require roc_auc>=0.1 --markdown",
        "apply d.json f --out",
    ],
)
def test_no_output_replaces_a_file_of_the_input_folder(command, target):
    content = FRAME.to_parquet()
    for name in ("f/p.parquet", "f/k=1/part-0", "outside.parquet"):
        written(content, name)
    Path("f/link.parquet").symlink_to("../outside.parquet")
    with quiet():
        evaluate(FRAME, truth="y", scores="s").decision.save("d.json")

    done = run(f"{command} {target}")

    assert (done.exit_code, Path(target).read_bytes()) == (2, content)
    assert "input" in done.stderr


def test_an_earlier_output_in_the_input_folder_can_be_replaced():
    written(FRAME.to_parquet(), "f/p.parquet")
    written("old", "f/curve.csv")

    assert run("evaluate f --truth y --score s --curve f/curve.csv").exit_code == 0
    assert len(pd.read_csv("f/curve.csv")) >= 4


@links
@pytest.mark.parametrize("path", ["link/../p.parquet", "link/..", "~/p.parquet"])
def test_a_path_means_what_it_means_to_the_system(path):
    written(FRAME.assign(s=-FRAME.s).to_parquet(), "p.parquet")
    for folder in ("real", "~"):
        written(FRAME.to_parquet(), f"{folder}/p.parquet")
    Path("real/inner").mkdir()
    Path("link").symlink_to("real/inner")

    with quiet():
        result = evaluate(path, truth="y", scores="s")

    assert result.models["s"].metrics["roc_auc"].value == 0.75


def everything_said(data, **options):
    with quiet():
        result = evaluate(data, **options)
    result.to_html("page.html")
    return str(result.to_dict()) + result.to_markdown() + Path("page.html").read_text("utf-8")


def test_the_encoding_warning_quotes_no_cell():
    content = FRAME.assign(patient="Zoë Quixley").to_csv(index=False).encode("cp1252")

    said = everything_said(written(content), truth="y", scores="s")

    assert_mentions(said, "read as cp1252")
    assert "Quixley" not in said


def test_the_note_on_unmatched_ids_quotes_no_id():
    frame = FRAME.assign(id=["Quixley", "b", "c", "d"])
    truths = written(frame[["id", "y"]].to_csv(index=False), "a.csv")
    scores = written(frame[["id", "s"]][1:].to_csv(index=False), "b.csv")

    said = everything_said([truths, scores], truth="y", scores="s", id="id", missing="drop")

    assert_mentions(said, "1 of 4 ids are unmatched")
    assert "Quixley" not in said


def test_the_note_on_a_doubtful_header_quotes_no_cell():
    path = written("1,2,90210777\n1,2,5\n0,1,6\n1,3,7\n0,0,8\n")

    said = everything_said(path, truth="1", scores="2")

    assert_mentions(said, "taken as its header")
    assert "90210777" not in said
