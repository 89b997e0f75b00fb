"""The command line's flags, made from the options' declarations."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from cutline._data.spec import Flag, Spec, choices, declared
from cutline._errors import FLAGS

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


def with_flags(options: type[Spec]) -> Callable[[Command], Command]:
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
def spelled_as_flags(options: type[Spec] | Sequence[str]) -> Iterator[None]:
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
        rich_help_panel=flag.panel,
    )
    annotation: Any = Annotated[(list[str] if flag.many else kind) | None, option]
    return parameter.replace(
        annotation=annotation, default=False if switches_off else parameter.default
    )
