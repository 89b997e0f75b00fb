"""The command line: the same answers as Python, strict JSON, and errors without tracebacks."""

import csv
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import MODELS, assert_mentions, counts, quiet, strict_json
from typer.testing import CliRunner

from cutline import InputError, evaluate, gate
from cutline._cli.cli import app
from cutline._errors import option

FRAME = pd.DataFrame(MODELS).assign(
    word=["ill"] * 5 + ["well"] * 5,
    guess=[1, 1, 1, 0, 0, 1, 0, 0, 0, 0],
    w=[1, 2] * 5,
    pet=list("abcabcabca"),
    p_a=[0.6, 0.2, 0.2] * 3 + [0.1],
    p_b=[0.2, 0.6, 0.2] * 3 + [0.7],
    p_c=[0.2, 0.2, 0.6] * 3 + [0.2],
)


@pytest.fixture
def path(tmp_path):
    FRAME.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def cli(path, flags, *more):
    return CliRunner().invoke(app, ["evaluate", str(path), *flags.split(), *map(str, more)])


def output(path, flags, *more):
    run = cli(path, flags, *more)
    assert run.exit_code == 0, run.output or repr(run.exception)
    return run.stdout


COMMAND = [sys.executable, "-m", "cutline"]
PASSING = "gate data.csv --truth y --candidate good --require roc_auc>=0.1"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and /dev/stdout")
full_disk = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


def process(path, words, **streams):
    # Buffered, as most users' output is, a failed write fails again when Python ends.
    env = os.environ | {"PYTHONUNBUFFERED": ""}
    return subprocess.run([*COMMAND, *words.split()], cwd=path.parent, env=env, **PIPES | streams)


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--score weak --prediction guess", {"predictions": "guess"}),
        ("--score weak --score good", {"scores": ["weak", "good"]}),
        ("--score weak --positive 0", {"positive": 0}),
        ("--score weak --metric f2 --metric ks", {"metrics": ["f2", "ks"]}),
        ("--score weak --rank-by brier", {"rank_by": "brier"}),
        ("--score weak --threshold 0.3", {"threshold": 0.3}),
        ("--score weak --threshold weak=0.3", {"threshold": {"weak": 0.3}}),
        ("--score weak --threshold inf", {"threshold": np.inf}),
        ("--score weak --optimize mcc", {"optimize": "mcc"}),
        ("--score weak --require fpr<=0.4", {"require": "fpr<=0.4"}),
        ("--score weak --prevalence 0.01", {"prevalence": 0.01}),
        ("--score weak --weights w", {"weights": "w"}),
        ("--score weak --frequency w --missing drop", {"frequency": "w", "missing": "drop"}),
        (
            "--score weak --optimize cost --cost-fp 1 --cost-fn 5",
            {"optimize": "cost", "cost_fp": 1, "cost_fn": 5},
        ),
    ],
)
def test_each_flag_does_what_its_argument_does(path, flags, arguments):
    with quiet():
        expected = evaluate(FRAME, **{"truth": "y", "scores": "weak"} | arguments).to_dict()
    assert strict_json(output(path, f"--truth y --json {flags}")) == expected


def test_a_prefix_names_a_multiclass_model(path):
    document = strict_json(output(path, "--truth pet --probabilities p_ --json"))
    assert document["labels"] == ["a", "b", "c"]
    assert document["models"]["p_"]["metrics"]["accuracy"]["value"] == 0.9


def test_the_summary_is_short_and_leads_with_the_verdict(path):
    text = output(path, "--truth word --positive ill --score weak --score sharp --score good")
    assert "good" in text.strip().splitlines()[0]
    assert len(text.splitlines()) < 60
    assert_mentions(text, "--full", "precision", "recall", "f1", r"0\.960?", "threshold 0.4 ")


def test_parquet_gives_what_csv_gives(path):
    parquet = path.with_suffix(".parquet")
    FRAME.astype({"word": "category"}).to_parquet(parquet)
    flags = "--truth word --positive ill --score weak --score good --json"
    assert output(parquet, flags) == output(path, flags)


def test_a_float32_threshold_from_parquet_reads_back(tmp_path):
    path = tmp_path / "data.parquet"
    pd.DataFrame({"y": [False, False, True], "s": np.float32([0.2, 0.6, 0.7])}).to_parquet(path)
    assert "threshold 0.69 " in output(path, "--truth y --score s")
    text = output(path, "--truth y --score s --threshold 0.69 --json")
    assert counts(strict_json(text)["models"]["s"]["counts"]) == (1, 0, 0, 2)


@pytest.mark.parametrize(("flags", "grid"), [("", None), ("--grid 0.1", 0.1)])
def test_the_curve_file_is_the_threshold_table(path, flags, grid):
    curve = path.with_name("curve.csv")
    output(path, f"--truth y --score good --score weak {flags} --curve", curve)
    table = evaluate(FRAME, truth="y", scores=["good", "weak"]).table("thresholds", grid=grid)
    written = pl.read_csv(curve, infer_schema_length=None).to_pandas()
    assert len(written) == (20 if grid else 22)
    pd.testing.assert_frame_equal(written, pd.DataFrame(table), check_dtype=False, check_exact=True)


@pytest.mark.parametrize(
    ("flags", "patterns"),
    [
        ("--truth y --score shrap", ["shrap", "sharp"]),
        ("--truth wrod --score good", ["wrod", "word"]),
        ("--truth y --score good --metric recal", ["recall"]),
        ("--truth word --score good", ["ill", "well", "positive"]),
        ("--truth word --score good --positive sick", ["sick", "ill"]),
        ("--truth y --score word", ["word", "row 1|line 2"]),
        ("--truth y", ["score"]),
        ("--truth pet --probabilities q_", ["q_"]),
        ("--truth y --score good --threshold high", ["high"]),
        ("--truth y --score good --threshold 0.5 --optimize f1", ["threshold", "optimize"]),
        ("--truth y --score good --require recall", [">="]),
        ("--truth y --score good --prevalence 2", ["prevalence"]),
        ("--truth y --score good --grid 0.1", ["curve"]),
        ("--truth y --score good --curve c.csv --grid 0", ["grid"]),
        ("--truth y --score good --curve nowhere/c.csv", ["nowhere"]),
        ("--truth y --prediction guess --curve c.csv", ["score"]),
    ],
)
def test_bad_input_prints_a_message_and_exits_2(path, monkeypatch, flags, patterns):
    monkeypatch.chdir(path.parent)
    run = cli(path, flags)
    assert run.exit_code == 2, repr(run.exception)
    assert_mentions(run.stderr, *patterns)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("absent.csv", None),
        ("empty.csv", b""),
        ("header.csv", b"y,s\n"),
        ("binary.csv", bytes(range(256))),
        ("ragged.csv", b"y,s\n1,0.9\n0,0.2,7\n0,0.1\n"),
        ("broken.parquet", b"PAR1 cut short"),
    ],
)
def test_an_unreadable_file_exits_2(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    run = cli(tmp_path / name, "--truth y --score s")
    assert run.exit_code == 2, run.output or repr(run.exception)
    assert run.stderr.strip()


@pytest.mark.parametrize("name", ["[bold]m[/bold]", "[/oops]", ":smile:", 'a "b", c', "{0}%s"])
def test_a_models_name_stays_text(path, name):
    FRAME.rename(columns={"good": name}).to_csv(path, index=False)
    curve = path.with_name("curve.csv")
    assert name in output(path, "--truth y --score", name, "--curve", curve)
    assert {row["model"] for row in csv.DictReader(curve.read_text().splitlines())} == {name}
    assert name + "x" in cli(path, "--truth y --score", name + "x").stderr


def test_terminal_escapes_in_names_and_labels_are_not_passed_on(path):
    escape = "\x1b]0;title\x07\x1b[2J\x9b"
    frame = FRAME.assign(pet=FRAME.pet + escape)
    frame.assign(**{f"m{escape}": frame.pet}).to_csv(path, index=False)
    shown = output(path, "--truth pet --prediction", f"m{escape}")
    error = cli(path, "--truth pet --score good").stderr
    for text in (shown, error):
        assert "title" in text
        assert not set(text) & set("\x1b\x07\x9b")


def test_a_real_process_keeps_warnings_out_of_the_json(path):
    run = process(path, "evaluate data.csv --truth y --score guess --json")
    assert run.returncode == 0, run.stderr
    assert_mentions(" ".join(strict_json(run.stdout)["warnings"]), "hard labels")
    assert ".py" not in run.stderr


def test_a_real_process_exits_2_without_a_traceback(path):
    run = process(path, "evaluate data.csv --truth y --score shrap")
    assert (run.returncode, run.stdout) == (2, "")
    assert "sharp" in run.stderr
    assert "Traceback" not in run.stderr


def test_messages_name_flags_only_while_a_command_runs(path, monkeypatch):
    def refuse(*_, **__):
        raise InputError(f"{option('missing', 'drop')} {option('scores', 'a')} data/id=3/x.csv")

    monkeypatch.setattr("cutline._cli.cli.evaluate", refuse)

    error = cli(path, "--truth y --score good").stderr
    assert error == "Error: --missing drop --score a data/id=3/x.csv\n"
    assert option("missing", "drop") == "missing='drop'"


@pytest.mark.parametrize(
    "models",
    ["--score p_a --score p_b --score p_c", "--score p_*", "--score s --model-column m --id index"],
)
def test_a_bare_threshold_is_for_the_models_without_their_own(path, models):
    if "--model-column" in models:
        long = FRAME.reset_index().melt(["index", "y"], ["p_a", "p_b", "p_c"], "m", "s")
        long.to_csv(path, index=False)
    text = output(path, f"--truth y {models} --threshold 0.5 --threshold p_b=0.3 --json")
    thresholds = {
        name: each["threshold"]["value"] for name, each in strict_json(text)["models"].items()
    }
    assert thresholds == {"p_a": 0.5, "p_b": 0.3, "p_c": 0.5}


@posix
@pytest.mark.parametrize(("mode", "kept"), [("a", "earlier\n"), ("w", "")])
def test_standard_output_as_a_path_is_written_where_the_shell_left_it(path, mode, kept):
    log = path.with_name("log")
    log.write_text("earlier\n")
    with quiet():
        result = gate(FRAME, truth="y", candidate="good", require="roc_auc>=0.1")
    with log.open(mode) as stream:
        run = process(path, f"{PASSING} --markdown /dev/stdout", stdout=stream)

    assert run.returncode == 0, run.stderr
    assert log.read_text() == f"{kept}{result.to_markdown()}{result}\n"


@posix
def test_a_numbered_descriptor_is_appended_to(path):
    log = path.with_name("log")
    log.write_text("earlier\n")
    with log.open("a") as stream:
        output(path, f"--truth y --score good --curve /dev/fd/{stream.fileno()}")
    assert log.read_text().startswith("earlier\nmodel,")


def test_the_file_on_standard_input_is_not_overwritten(path):
    before = path.read_bytes()
    with path.open() as stream:
        run = process(path, "evaluate - --truth y --score good --curve data.csv", stdin=stream)

    assert (run.returncode, path.read_bytes()) == (2, before)
    assert "is the input" in run.stderr


@full_disk
@pytest.mark.parametrize(("full", "other"), [("--html", "--curve"), ("--curve", "--html")])
def test_a_failed_write_names_its_own_file_and_replaces_no_other(path, full, other):
    run = cli(path, f"--truth y --score good {full} /dev/full {other}", path.with_name("other"))

    assert run.exit_code == 4
    assert run.stderr.endswith("Error: Cannot write '/dev/full': No space left on device.\n")
    assert os.listdir(path.parent) == ["data.csv"]


@full_disk
@pytest.mark.parametrize("stderr_too", [False, True])
def test_a_full_standard_output_is_not_a_failed_gate(path, stderr_too):
    with open("/dev/full", "w") as full:
        run = process(path, PASSING, stdout=full, stderr=full if stderr_too else subprocess.PIPE)

    assert run.returncode == 4
    assert stderr_too or run.stderr.count("\n") == run.stderr.count("standard output") == 1


@posix
@pytest.mark.parametrize(
    "words", [PASSING, f"{PASSING} --markdown /dev/stdout", "--version", "gate --help"]
)
def test_a_closed_pipe_is_not_a_failed_gate(path, words):
    reader, writer = os.pipe()
    os.close(reader)
    run = process(path, words, stdout=writer)
    os.close(writer)

    assert (run.returncode, run.stderr.count("\n")) == (4, 1)
    assert "Broken pipe" in run.stderr


@pytest.mark.parametrize(
    ("error", "code", "lines"),
    [
        (KeyError("a"), 4, 1),
        (EOFError("two\nlines"), 4, 1),
        (OSError(5, "not about the output"), 4, 1),
        (MemoryError(), 2, 1),
        (KeyboardInterrupt(), 130, 0),
    ],
)
def test_whatever_stops_the_work_is_not_a_failed_gate(path, monkeypatch, error, code, lines):
    def stop(*_, **__):
        raise error

    monkeypatch.setattr("cutline._cli.cli.gate", stop)
    monkeypatch.chdir(path.parent)
    run = CliRunner().invoke(app, [*PASSING.split(), "--markdown", "gate.md"])

    assert (run.exit_code, run.stderr.count("\n")) == (code, lines)
    assert "gate.md" not in run.stderr
    assert os.listdir() == ["data.csv"]


@posix
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_ends_quietly_and_leaves_no_draft(tmp_path, name, code):
    number = signal.Signals[name]
    words = ["evaluate", "-", "--truth", "y", "--score", "s", "--curve", "curve.csv"]
    with subprocess.Popen(
        [*COMMAND, *words],
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        # A background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        **PIPES,
    ) as running:
        while not os.listdir(tmp_path) and running.poll() is None:
            time.sleep(0.01)
        running.send_signal(number)
        streams = running.communicate(timeout=60)

    assert (running.returncode, streams, os.listdir(tmp_path)) == (code, ("", ""), [])


@posix
def test_ctrl_c_exits_130_when_a_reader_reports_it_as_its_own_error(path):
    code = """
import signal
from cutline._cli import cli
def gate(*_, **__):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise cli.InputError("Cannot read the file.") from None
signal.signal(signal.SIGINT, signal.default_int_handler)
cli.gate = gate
cli.main()
"""
    run = subprocess.run([sys.executable, "-c", code, *PASSING.split()], cwd=path.parent, **PIPES)
    assert (run.returncode, run.stderr) == (130, "")
