"""The `cutline` command."""

# Typer declares a flag by a call in the place of a default.
# ruff: noqa: B008

import atexit
import gc
import json
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from cutline._api.evaluate import evaluate
from cutline._api.gate import gate
from cutline._api.sample import SampleSpec
from cutline._cli.exits import exiting, show, unwind_on_signals
from cutline._cli.flags import (
    ApplySpec,
    Files,
    argument,
    arguments,
    option_of,
    output,
    spellings,
    thresholds,
    with_flags,
)
from cutline._data.columns import MODEL_ARGUMENTS
from cutline._data.spec import EvaluateSpec, GateSpec
from cutline._errors import FLAGS, CutlineWarning, InputError
from cutline._files.output import write_csv
from cutline._markup import printable
from cutline._version import VERSION

OUTCOMES = {"pass": 0, "fail": 1, "undecided": 3}
_JSON = output("Print JSON in place of the summary.", "", "--json", default=False)
_CONFIG = option_of("A TOML file of options, by their Python names. Flags win.", "PATH")

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _version(asked: bool) -> None:
    if asked:
        show(f"cutline {VERSION}")
        raise typer.Exit


@app.callback()
def _cutline(
    version: bool = typer.Option(False, "--version", callback=_version, help="Print the version."),
) -> None:
    """Which model, at what threshold, and how sure am I?"""


@app.command("evaluate")
@with_flags(EvaluateSpec)
def _evaluate(
    files: Files,
    *,
    context: typer.Context,
    config: Path | None = _CONFIG,
    as_json: bool = _JSON,
    full: bool = output("Print the long summary.", "", "--full", default=False),
    save: Path | None = output("Write the decision, to apply or confirm later."),
    html: Path | None = output("Write the report, one offline page."),
    markdown: Path | None = output("Write the tables and methods, for a manuscript."),
    curve: Path | None = output("Write the table of thresholds as CSV."),
    plots: Path | None = output("Write the charts as PNG files.", "DIR"),
    grid: float | None = output("Use multiples of this in --curve, not every score.", "STEP"),
    **flags: Any,
) -> None:
    """Score and compare models, and choose each one's threshold.

    cutline evaluate data.csv --truth y --score old --score new --require 'recall>=0.9'
    """
    with _command(spellings(EvaluateSpec)) as outputs:
        given = arguments(flags, context, config, EvaluateSpec)
        models = any(given[name] for name in (*MODEL_ARGUMENTS, "probability_of"))
        if not ((models and given["truth"] is not None) or given["correct"] or given["decision"]):
            raise _first_contact("evaluate", files, flags, given)
        if grid is not None and curve is None:
            raise InputError("--grid sets the thresholds of --curve. Add --curve PATH.")
        paths = {"--html": html, "--markdown": markdown, "--curve": curve, "--save": save}
        for (one, first), (other, second) in combinations(paths.items(), 2):
            if first is not None and second is not None and first.resolve() == second.resolve():
                raise InputError(f"{one} and {other} name the same file. Give each its own.")
        inputs = [*files, config, given["decision"]]
        saved, reports = _open(outputs, save, inputs), outputs.enter_context(ExitStack())
        page, manuscript, curve_file = (_open(reports, p, inputs) for p in (html, markdown, curve))
        if plots is not None:
            from cutline._cli.plots import make_folder, write_plots

            make_folder(plots)
        result = evaluate(files, **given)
        if plots is not None:
            write_plots(result._evaluation, plots)
        # Where there is no decision to save, the reports say why, so they are still written.
        undecided = saved is not None and result.decision is None
        texts = result._decision_text, result._page, result.to_markdown
        for file, text in zip((None if undecided else saved, page, manuscript), texts, strict=True):
            if file is not None:
                file.write(text())
                # So that a full disk shows before another output takes its file's place.
                file.flush()
        if curve_file is not None:
            with warnings.catch_warnings(record=True, action="always") as caught:
                write_csv(result.table("thresholds", grid=grid), curve_file)
            for warning in caught:
                typer.echo(printable(f"Warning, for --curve: {warning.message}"), err=True)
        (reports if undecided else outputs).close()
        show(json.dumps(result.to_dict(), indent=2) if as_json else result.summary(full=full))
        if undecided:
            result._decision_text()


@app.command("gate")
@with_flags(GateSpec)
def _gate(
    files: Files,
    *,
    context: typer.Context,
    config: Path | None = _CONFIG,
    as_json: bool = _JSON,
    markdown: Path | None = output("Write a pull request's comment."),
    **flags: Any,
) -> None:
    """Decide whether a model may be released. Exits 0 for pass, 1 for fail, 3 for undecided."""
    with _command(spellings(GateSpec)) as outputs:
        given = arguments(flags, context, config, GateSpec)
        named = None not in (given["correct"] or given["truth"], given["candidate"])
        if not (named or given["decision"]):
            raise _first_contact("gate", files, flags, given)
        comment = _open(outputs, markdown, [*files, config, given["decision"]])
        result = gate(files, **given)
        if comment is not None:
            comment.write(result.to_markdown())
        outputs.close()
        show(json.dumps(result.to_dict(), indent=2) if as_json else result)
    raise typer.Exit(OUTCOMES[result.outcome])


@app.command("apply")
@with_flags(ApplySpec)
def _apply(
    decision: Annotated[Path, argument("DECISION", "What evaluate --save wrote.")],
    file: Annotated[str, argument("FILE", "The rows; - for standard input.")],
    *,
    out: Path = output("A .csv, .tsv or .parquet file to write.", default=...),
    **flags: Any,
) -> None:
    """Write a file's rows with a saved decision on each."""
    from cutline._cli.rows import apply

    with _command(spellings(GateSpec)):
        apply(decision, file, out, ApplySpec(**flags))


@app.command("sample")
@with_flags(SampleSpec)
def _sample(
    file: Annotated[str, argument("FILE", "The pool; - for standard input.")],
    *,
    out: Path = output("Write the chosen rows, as .csv, .tsv or .parquet.", default=...),
    **flags: Any,
) -> None:
    """Choose which rows to label."""
    from cutline._cli.rows import sample

    with _command(spellings(SampleSpec)):
        sample(file, out, SampleSpec(**flags | {"threshold": thresholds(flags["threshold"])}))


@app.command("plan")
def _plan(
    metric: str | None = typer.Argument(None, help="A rate, such as sensitivity, or roc_auc."),
    *,
    value: float | None = option_of("What you expect the metric to be."),
    prevalence: float | None = option_of("The share of positives."),
    width: float | None = option_of("The interval's full width."),
    limit: float | None = option_of("What a gate is to pass; without --value, a guarantee."),
    level: float = option_of("The confidence level.", default=0.95),
    power: float = option_of("The chance of passing.", default=0.8),
    flagged: float | None = option_of("For ppv and npv: the share testing positive."),
    baseline: float | None = option_of("Another model's value, to show a difference from."),
    correlation: float | None = option_of(
        "Of the two models' scores, or answers. 0 by default.", "X"
    ),
    named: str | None = typer.Option(None, "--metric", hidden=True),
    as_json: bool = _JSON,
) -> None:
    """Say how many rows and positives a study needs."""
    from cutline._api.study import plan

    given = {"value": value, "prevalence": prevalence, "width": width, "limit": limit}
    given |= {"flagged": flagged, "baseline": baseline, "correlation": correlation}
    with _command({name: f"--{name}" for name in given}):
        if (metric is None) == (named is None):
            raise InputError("Name one metric, as in cutline plan sensitivity --limit 0.9.")
        size = plan(metric or named or "", **given, level=level, power=power)
        show(json.dumps(size.to_dict(), indent=2) if as_json else size)


def _first_contact(command: str, files: list[str], *arguments: dict[str, Any]) -> InputError:
    from cutline._cli.first_contact import describe

    return InputError(describe(command, files, *arguments))


@contextmanager
def _command(flags: Mapping[str, str]) -> Iterator[ExitStack]:
    """The setting of a command's work, and its outputs. Warnings are part of the result.

    Within it, messages name these flags in place of Python's arguments.
    """
    quiet = warnings.catch_warnings(action="ignore", category=CutlineWarning)
    with exiting(), quiet, ExitStack() as outputs:
        FLAGS.update(flags)
        try:
            yield outputs
        finally:
            FLAGS.clear()


def _open(outputs: ExitStack, path: Path | None, sources: list[Any]) -> TextIO | None:
    """Open an output before the work starts, so that a bad path fails at once."""
    from cutline._files.opening import open_output

    return None if path is None else outputs.enter_context(open_output(path, sources))


def main() -> None:
    atexit.register(gc.freeze)
    with exiting():
        unwind_on_signals()
        if sys.stdout is not None:
            # A console that lacks a name's characters should still get the result.
            sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        app(prog_name="cutline", windows_expand_args=False)
