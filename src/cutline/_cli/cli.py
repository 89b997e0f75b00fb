"""The `cutline` command."""

import atexit
import gc
import json
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import combinations, islice
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from cutline._api.evaluate import evaluate
from cutline._api.gate import gate
from cutline._api.sample import SampleSpec
from cutline._cli.exits import exiting, show, unwind_on_signals
from cutline._cli.flags import Files, arguments, output, spelled_as_flags, thresholds, with_flags
from cutline._data.columns import MODEL_ARGUMENTS, as_list
from cutline._data.opening import kept_to
from cutline._data.spec import EvaluateSpec, GateSpec
from cutline._errors import CutlineWarning, InputError, quoted
from cutline._files.output import is_open_as, replacing, write_csv
from cutline._markup import printable
from cutline._version import VERSION

OUTCOMES = {"pass": 0, "fail": 1, "undecided": 3}
Json = Annotated[bool, output("--json", "", "Print JSON in place of the summary.")]
Config = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="A TOML file of options, by their Python names. Flags win."),
]

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _flag(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


def _writes(what: str) -> Any:
    return typer.Option(metavar="PATH", help=f"Write {what}.", rich_help_panel="Output")


def _print_version(asked: bool) -> None:
    if asked:
        show(f"cutline {VERSION}")
        raise typer.Exit


@app.callback()
def _cutline(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Which model, at what threshold, and how sure am I?"""


@app.command("evaluate")
@with_flags(EvaluateSpec)
def _evaluate(
    files: Files,
    *,
    context: typer.Context,
    config: Config = None,
    as_json: Json = False,
    full: Annotated[bool, output("--full", "", "Print the long summary.")] = False,
    save: Annotated[Path | None, _writes("the decision, to apply or confirm later")] = None,
    html: Annotated[Path | None, _writes("the report, one offline page")] = None,
    markdown: Annotated[Path | None, _writes("the tables and methods, for a manuscript")] = None,
    curve: Annotated[Path | None, _writes("the table of thresholds as CSV")] = None,
    plots: Annotated[
        Path | None, output("--plots", "DIR", "Write the charts as PNG files.")
    ] = None,
    grid: Annotated[
        float | None, output("--grid", "STEP", "Use multiples of this in --curve, not every score.")
    ] = None,
    **flags: Any,
) -> None:
    """Score and compare models, and choose each one's threshold.

    cutline evaluate data.csv --truth y --score old --score new --require 'recall>=0.9'
    """
    with _command(EvaluateSpec) as outputs:
        given = arguments(flags, context, config, EvaluateSpec)
        named = given["truth"] is not None and any(
            given[name] for name in (*MODEL_ARGUMENTS, "probability_of")
        )
        if not (named or given["correct"] or given["decision"]):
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
    config: Config = None,
    as_json: Json = False,
    markdown: Annotated[Path | None, _writes("a pull request's comment")] = None,
    **flags: Any,
) -> None:
    """Decide whether a model may be released. Exits 0 for pass, 1 for fail, 3 for undecided."""
    with _command(GateSpec) as outputs:
        given = arguments(flags, context, config, GateSpec)
        if (
            None in (given["correct"] or given["truth"], given["candidate"])
            and not given["decision"]
        ):
            raise _first_contact("gate", files, flags, given)
        comment = _open(outputs, markdown, [*files, config, given["decision"]])
        result = gate(files, **given)
        if comment is not None:
            comment.write(result.to_markdown())
        outputs.close()
        show(json.dumps(result.to_dict(), indent=2) if as_json else result)
    raise typer.Exit(OUTCOMES[result.outcome])


@app.command("apply")
def _apply(
    decision: Annotated[
        Path, typer.Argument(metavar="DECISION", help="What evaluate --save wrote.")
    ],
    file: Annotated[str, typer.Argument(metavar="FILE", help="The rows; - for standard input.")],
    *,
    out: Annotated[Path, _flag("PATH", "A .csv, .tsv or .parquet file to write.")],
    ids: Annotated[
        list[str] | None, _flag("COLUMN", "Copy this, and not every column. Repeatable.", "--id")
    ] = None,
    score: Annotated[str | None, _flag("COLUMN", "The model's renamed column or prefix.")] = None,
    where: Annotated[
        list[str] | None, _flag("CONDITION", "Keep only these rows, as in split=test.")
    ] = None,
    missing: Annotated[
        str, _flag("error|drop", "With drop, a row with no score gets no decision.")
    ] = "error",
    headless: Annotated[bool, typer.Option("--no-header", help="The file has no header.")] = False,
    sheet: Annotated[str | None, _flag("NAME", "Which sheet to read.")] = None,
    encoding: Annotated[str | None, _flag("NAME", "The file's encoding.")] = None,
) -> None:
    """Write a file's rows with a saved decision on each."""
    from cutline._api.decision import Decision
    from cutline._cli.apply import apply, drift_warnings
    from cutline._files.opening import open_file
    from cutline._policy.deciding import column_names
    from cutline._report.rendering.text import paragraph

    with _command(GateSpec) as outputs:
        saved, target = Decision.load(decision), _open(outputs, out, [file, decision])
        assert target is not None
        asked = [*column_names(saved, score).values(), *(ids or ())]
        rows = open_file(file, asked, sheet, encoding, not headless)
        kept_to(rows, where)
        done = apply(saved, rows, target.buffer, out.suffix.lower(), score, ids or (), missing)
        outputs.close()
        # Standard output may be where the rows went.
        typer.echo(paragraph(str(done)), err=is_open_as(out, 1))
        for text in [*rows.notes, *islice(drift_warnings(saved, done), 10)]:
            typer.echo(paragraph(f"Warning: {text}", "  "), err=True)


@app.command("sample")
@with_flags(SampleSpec)
def _sample(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The pool; - for standard input.")],
    *,
    out: Annotated[Path, _writes("the chosen rows, as .csv, .tsv or .parquet")],
    **flags: Any,
) -> None:
    """Choose which rows to label."""
    from cutline._cli.sample import check_unlabelled, write_sample
    from cutline._files.opening import open_file
    from cutline._report.rendering.text import paragraph

    with _command(SampleSpec) as outputs:
        options = SampleSpec(**flags | {"threshold": thresholds(flags["threshold"])})
        target = _open(outputs, out, [file])
        assert target is not None
        rows = open_file(
            file, options.reading.names(), options.sheet, options.encoding, options.header
        )
        check_unlabelled(out, rows)
        kept_to(rows, options.where)
        told = write_sample(rows, options, target.buffer, out.suffix.lower())
        outputs.close()
        for text in [told, *(f"Warning: {note}" for note in rows.notes)]:
            typer.echo(paragraph(text), err=text is not told or is_open_as(out, 1))


@app.command("plan")
def _plan(
    metric: Annotated[
        str | None, typer.Argument(help="A rate, such as sensitivity, or roc_auc.")
    ] = None,
    *,
    value: Annotated[float | None, _flag("SHARE", "What you expect the metric to be.")] = None,
    prevalence: Annotated[float | None, _flag("SHARE", "The share of positives.")] = None,
    width: Annotated[float | None, _flag("SHARE", "The interval's full width.")] = None,
    limit: Annotated[
        float | None, _flag("SHARE", "What a gate is to pass; without --value, a guarantee.")
    ] = None,
    level: Annotated[float, _flag("SHARE", "The confidence level.")] = 0.95,
    power: Annotated[float, _flag("SHARE", "The chance of passing.")] = 0.8,
    flagged: Annotated[
        float | None, _flag("SHARE", "For ppv and npv: the share testing positive.")
    ] = None,
    baseline: Annotated[
        float | None, _flag("SHARE", "Another model's value, to show a difference from.")
    ] = None,
    correlation: Annotated[
        float | None, _flag("X", "Of the two models' scores, or answers. 0 by default.")
    ] = None,
    named: Annotated[str | None, typer.Option("--metric", hidden=True)] = None,
    as_json: Json = False,
) -> None:
    """Say how many rows and positives a study needs."""
    from cutline._api.study import plan

    given = {"value": value, "prevalence": prevalence, "width": width, "limit": limit}
    given |= {"flagged": flagged, "baseline": baseline, "correlation": correlation}
    with _command(list(given)):
        if (metric is None) == (named is None):
            raise InputError("Name one metric, as in cutline plan sensitivity --limit 0.9.")
        size = plan(metric or named or "", **given, level=level, power=power)
        show(json.dumps(size.to_dict(), indent=2) if as_json else size)


def _first_contact(
    command: str, files: list[str], flags: dict[str, Any], given: dict[str, Any]
) -> InputError:
    from cutline._cli.first_contact import describe

    # These may come from --config, where the truth can be a list or a column's number.
    truths = list(map(str, as_list(given["truth"])))
    reading = {name: given[name] for name in ("header", "sheet", "encoding")}
    if len(truths) > 1:
        return InputError(
            "Name at least one model. With several labels, give the start that its columns share, "
            f"as in --{'score' if command == 'evaluate' else 'candidate'} p_ for "
            f"{quoted('p_' + truths[0])}."
        )
    truth = next(iter(truths), None)
    return InputError(describe(command, files, flags | reading | {"truth": truth}))


@contextmanager
def _command(options: type | Sequence[str]) -> Iterator[ExitStack]:
    """The setting of a command's work, and its outputs. Warnings are part of the result."""
    with (
        exiting(),
        warnings.catch_warnings(action="ignore", category=CutlineWarning),
        spelled_as_flags(options),
        ExitStack() as outputs,
    ):
        yield outputs


def _open(outputs: ExitStack, path: Path | None, sources: list[Any]) -> TextIO | None:
    """Open an output before the work starts, so that a bad path fails at once."""
    from cutline._files.opening import is_input

    if path is None:
        return None
    if os.path.isfile(path) and any(is_input(path, str(source)) for source in sources if source):
        raise InputError(f"{quoted(str(path))} is the input. Write to another file.")
    return outputs.enter_context(replacing(path))


def main() -> None:
    # Start-up makes many objects and little garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with exiting():
        unwind_on_signals()
        if sys.stdout is not None:
            # A console that lacks a name's characters should still get the result.
            sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        app(prog_name="cutline", windows_expand_args=False)
