"""The flags, made from the declared options, and how they and a TOML file become arguments."""

# `flag` gives a field, and so no default that instances would share.
# ruff: noqa: RUF009

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cutline._data.spec import COMMON, Flag, Spec, choices, declared, flag, like
from cutline._errors import InputError, option, quoted, suggestion

Command = Callable[..., None]


@dataclass(frozen=True, kw_only=True)
class ApplySpec:
    id: Any = flag("Copy this, and not every column.", many=True)
    scores: str | None = flag("The model's renamed column or prefix.", name="--score")
    where: Any = like("where")
    missing: Literal["error", "drop"] = flag(
        "With drop, a row with no score gets no decision.", default="error"
    )
    header: bool = like("header")
    sheet: str | None = like("sheet")
    encoding: str | None = like("encoding")


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text)


Files = Annotated[
    list[str], argument("FILE...", "CSV, TSV, Parquet, JSON or xlsx; - for standard input.")
]


def option_of(text: str, metavar: str = "SHARE", *names: str, default: Any = None) -> Any:
    """A flag that no class of options declares."""
    return typer.Option(default, *names, metavar=metavar, help=text)


def output(text: str, metavar: str = "PATH", *names: str, default: Any = None) -> Any:
    return typer.Option(default, *names, metavar=metavar, help=text, rich_help_panel="Output")


def with_flags(options: type) -> Callable[[Command], Command]:
    """Give a command `(its files, *, its outputs, **given)` a flag for each of these options."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        flags = [_parameter(*each) for each in declared(options) if each[0].name != "data"]
        ordered = sorted([*flags, *own], key=lambda parameter: parameter.kind)
        command.__signature__ = inspect.Signature(ordered)  # type: ignore[attr-defined]
        return command

    return decorate


def spellings(options: type) -> dict[str, str]:
    """Each option's flag, in the order of the help."""
    return {each[0].name: _name(*each) for each in declared(options) if each[0].name != "data"}


def _name(parameter: inspect.Parameter, details: Flag) -> str:
    return details.name or "--" + parameter.name.replace("_", "-")


def _parameter(parameter: inspect.Parameter, details: Flag) -> inspect.Parameter:
    hint, text = parameter.annotation, details.cli or details.help
    # All else stays text, for the library to check, so that both give the same messages.
    kind: Any = next((each for each in (bool, int, float) if hint in (each, each | None)), str)
    switches_off = parameter.default is True
    option = typer.Option(
        False if switches_off else parameter.default,
        _name(parameter, details),
        callback=(lambda given: not given) if switches_off else None,
        metavar="|".join(choices(hint)) or details.metavar,
        help=f"{text} Repeatable." if details.many else text,
        rich_help_panel=None if parameter.name in COMMON else details.panel,
    )
    return parameter.replace(annotation=list[str] if details.many else kind, default=option)


def _read_config(path: Path, options: type[Spec]) -> dict[str, Any]:
    import tomllib

    name = quoted(str(path))
    try:
        found = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML, in UTF-8: {error}.") from None
    known = spellings(options)
    by_flag = {spelling.lstrip("-"): key for key, spelling in known.items()}
    for key, value in found.items():
        if key not in known:
            fix = f"Did you mean {by_flag[key]!r}?" if key in by_flag else suggestion(key, known)
            raise InputError(f"{name} has the unknown key {quoted(key)}. {fix}")
        if isinstance(getattr(options, key), bool) and not isinstance(value, bool):
            raise InputError(f"In {name}, {key} is {quoted(value)}. Write true or false, unquoted.")
    return found


def arguments(
    flags: Mapping[str, Any], context: typer.Context, config: Path | None, options: type[Spec]
) -> dict[str, Any]:
    """A flag that was typed wins over the file, and the file over a default."""
    truths = flags["truth"] or [None]
    given = {**flags, "truth": truths if truths[1:] else truths[0]}
    given["threshold"] = thresholds(flags["threshold"])
    for name in ("cost_fp", "cost_fn", "cost_review"):
        with suppress(TypeError, ValueError):
            given[name] = float(given[name])
    form = "metric=number, such as roc_auc=0.01"
    for name in given.keys() & {"margins", "max_gap", "min_ratio"}:
        given[name] = _numbers(given[name], option(name), form) or None
        if None in (given[name] or ()):
            raise InputError(f"{option(name)} needs a metric. Give {form}.")
    for name, value in _read_config(config, options).items() if config else ():
        if getattr(context.get_parameter_source(name), "name", "") != "COMMANDLINE":
            given[name] = value
    return given


def _numbers(texts: list[str] | None, what: str, form: str) -> dict[str | None, Any]:
    """A repeated flag's `name=number` values. A bare number has the name None."""
    given: dict[str | None, Any] = {}
    for text in texts or []:
        name, equals, number = text.rpartition("=")
        if (key := name if equals else None) in given:
            raise InputError(f"{what} {quoted(text)} repeats an earlier one. Give each once.")
        try:
            ends = [int(x) if x.lstrip("-").isdigit() else float(x) for x in number.split(":")]
        except ValueError:
            raise InputError(f"{what} is {quoted(text)}. Give {form}.") from None
        given[key] = tuple(ends) if len(ends) > 1 else ends[0]
    return given


def thresholds(texts: list[str] | None) -> Any:
    """`--threshold 0.5` for every model, and `--threshold forest=0.3` for one."""
    given = _numbers(texts, "--threshold", "a number such as 0.5, or model=number")
    # Only the library knows the models' names, so it gives the rest the value under None.
    return given if given.keys() - {None} else given.get(None)
