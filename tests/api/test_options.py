"""One declaration of an option gives its argument, its line of the docstring and its flag."""

import inspect
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import typer
from helpers import assert_mentions
from typer.testing import CliRunner

import cutline
from cutline._cli.flags import Files, with_flags
from cutline._data.conflicts import CONFLICTS
from cutline._data.spec import Spec, flag, taking

both = pytest.mark.parametrize("function", [cutline.evaluate, cutline.gate])


def test_a_new_option_takes_one_line():
    @dataclass(frozen=True, kw_only=True)
    class More(Spec):
        top_rows: int = flag("How many to show.", "N", default=3)

    @taking(More)
    def show(options):
        """Show some rows."""
        return options.top_rows

    app = typer.Typer()

    @app.command()
    @with_flags(More)
    def command(files: Files, **given):
        print(repr(show(files, **given)))

    assert (show(truth="y"), show(truth="y", top_rows=5)) == (3, 5)
    assert inspect.signature(show).parameters["top_rows"].annotation is int
    assert "    top_rows: How many to show.\n" in show.__doc__
    assert CliRunner().invoke(app, ["rows.csv"]).stdout == "3\n"
    assert CliRunner().invoke(app, ["rows.csv", "--top-rows", "5"]).stdout == "5\n"
    assert_mentions(CliRunner().invoke(app, ["--help"]).stdout, "How many to show")


@both
def test_a_wrong_call_names_the_argument(function):
    with pytest.raises(TypeError, match=r"unexpected.*'truht'"):
        function({}, truht="y")
    with pytest.raises(cutline.InputError, match=r"in (truth|candidate)"):
        function({}, require="recall>=0.5")


@both
def test_the_functions_pickle(function):
    assert pickle.loads(pickle.dumps(function)) is function


def test_the_functions_do_not_import_typer():
    code = "import sys; from cutline import evaluate, gate; assert 'typer' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manual_lists_the_conflicts():
    def cell(names):
        return "; ".join(name if " " in name else f"`{name}`" for name in names)

    rows = [f"| {cell(these)} | {cell(others)} | {advice} |" for these, others, advice in CONFLICTS]
    page = (Path(__file__).parents[2] / "docs" / "columns.md").read_text(encoding="utf-8")

    assert "\n".join(rows) in page, "put these rows in the manual:\n" + "\n".join(rows)
