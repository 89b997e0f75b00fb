"""The flags, made from the declared options, and how they and a TOML file become arguments."""

import inspect
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from cutline._data.spec import COMMON, Flag, Spec, choices, declared
from cutline._errors import FLAGS, InputError, option, quoted, suggestion

Command = Callable[..., None]
Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...", help="CSV, TSV, Parquet, JSON or xlsx; - for standard input."
    ),
]


def output(name: str, metavar: str, text: str) -> Any:
    """A flag that only the command has."""
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Output")


def with_flags(options: type) -> Callable[[Command], Command]:
    """Give a command `(files, *, its outputs, **given)` a flag for each of these options."""

    def decorate(command: Command) -> Command:
        files, *outputs, _ = inspect.signature(command).parameters.values()
        flags = [_flag(each, flag) for each, flag in declared(options) if each.name != "data"]
        command.__signature__ = inspect.Signature([files, *flags, *outputs])  # type: ignore[attr-defined]
        return command

    return decorate


def flag_name(parameter: inspect.Parameter, flag: Flag) -> str:
    return flag.name or "--" + parameter.name.replace("_", "-")


@contextmanager
def spelled_as_flags(options: type | Sequence[str]) -> Iterator[None]:
    """Within the block, messages name these options' flags in place of Python's arguments."""
    if isinstance(options, type):
        FLAGS.update(
            (p.name, flag_name(p, flag)) for p, flag in declared(options) if p.name != "data"
        )
    else:
        FLAGS.update((name, f"--{name}") for name in options)
    try:
        yield
    finally:
        FLAGS.clear()


def _flag(parameter: inspect.Parameter, flag: Flag) -> inspect.Parameter:
    hint = parameter.annotation
    # All else stays text, for the library to check, so that both give the same messages.
    kind: Any = next((each for each in (bool, int, float) if hint in (each, each | None)), str)
    switches_off = parameter.default is True
    option = typer.Option(
        flag_name(parameter, flag),
        callback=(lambda given: not given) if switches_off else None,
        metavar="|".join(choices(hint)) or flag.metavar,
        help=f"{flag.cli or flag.help} Repeatable." if flag.many else flag.cli or flag.help,
        rich_help_panel=None if parameter.name in COMMON else flag.panel,
    )
    annotation: Any = Annotated[(list[str] if flag.many else kind) | None, option]
    return parameter.replace(
        annotation=annotation, default=False if switches_off else parameter.default
    )


def read_config(path: Path, options: type[Spec]) -> dict[str, Any]:
    name = quoted(str(path))
    try:
        found = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML, in UTF-8: {error}.") from None
    known = {each.name: (each, flag) for each, flag in declared(options) if each.name != "data"}
    by_flag = {flag_name(*each).lstrip("-"): key for key, each in known.items()}
    for key, value in found.items():
        if key not in known:
            fix = f"Did you mean {by_flag[key]!r}?" if key in by_flag else suggestion(key, known)
            raise InputError(f"{name} has the unknown key {quoted(key)}. {fix}")
        if known[key][0].annotation is bool and not isinstance(value, bool):
            raise InputError(f"In {name}, {key} is {quoted(value)}. Write true or false, unquoted.")
    return found


def arguments(
    flags: Mapping[str, Any], context: typer.Context, config: Path | None, options: type[Spec]
) -> dict[str, Any]:
    """A flag that was typed wins over the file, and the file over a default."""
    given: dict[str, Any] = dict(flags) | {
        "truth": _truth(flags["truth"]),
        "threshold": thresholds(flags["threshold"]),
    }
    for name in ("cost_fp", "cost_fn", "cost_review"):
        with suppress(TypeError, ValueError):
            given[name] = float(given[name])
    form = "metric=number, such as roc_auc=0.01"
    for name in given.keys() & {"margins", "max_gap", "min_ratio"}:
        given[name] = _numbers(given[name], option(name), form) or None
        if None in (given[name] or ()):
            raise InputError(f"{option(name)} needs a metric. Give {form}.")
    if config is not None:
        from cutline._cli.flags import read_config

        for name, value in read_config(config, options).items():
            if getattr(context.get_parameter_source(name), "name", "") != "COMMANDLINE":
                given[name] = value
    return given


def _numbers(texts: list[str] | None, flag: str, form: str) -> dict[str | None, Any]:
    """A repeated flag's `name=number` values. A bare number has the name None."""
    given: dict[str | None, Any] = {}
    for text in texts or []:
        name, equals, number = text.rpartition("=")
        if (key := name if equals else None) in given:
            raise InputError(f"{flag} {quoted(text)} repeats an earlier one. Give each once.")
        try:
            ends = [int(x) if x.lstrip("-").isdigit() else float(x) for x in number.split(":")]
        except ValueError:
            raise InputError(f"{flag} is {quoted(text)}. Give {form}.") from None
        given[key] = tuple(ends) if len(ends) > 1 else ends[0]
    return given


def _truth(texts: list[str] | None) -> str | list[str] | None:
    return None if not texts else texts[0] if len(texts) == 1 else texts


def thresholds(texts: list[str] | None) -> Any:
    """`--threshold 0.5` for every model, and `--threshold forest=0.3` for one."""
    given = _numbers(texts, "--threshold", "a number such as 0.5, or model=number")
    # Only the library knows the models' names, so it gives the rest the value under None.
    return given if given.keys() - {None} else given.get(None)
