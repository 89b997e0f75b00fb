"""From the text of flags to the library's arguments."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from cutline._data.spec import Spec
from cutline._errors import InputError, option, quoted


def arguments(
    flags: Mapping[str, Any], context: typer.Context, config: Path | None, options: type[Spec]
) -> dict[str, Any]:
    """A flag that was typed wins over the file, and the file over a default."""
    given: dict[str, Any] = dict(flags) | {
        "truth": _truth(flags["truth"]),
        "threshold": _thresholds(flags["threshold"]),
    }
    for name in ("cost_fp", "cost_fn", "cost_review"):
        with suppress(TypeError, ValueError):
            given[name] = float(given[name])
    form = "metric=number, such as roc_auc=0.01"
    for name in given.keys() & {"margins", "max_gap"}:
        given[name] = _numbers(given[name], option(name), form) or None
        if None in (given[name] or ()):
            raise InputError(f"{option(name)} needs a metric. Give {form}.")
    if config is not None:
        from cutline._cli.config import read_config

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


def _thresholds(texts: list[str] | None) -> Any:
    """`--threshold 0.5` for every model, and `--threshold forest=0.3` for one."""
    given = _numbers(texts, "--threshold", "a number such as 0.5, or model=number")
    # Only the library knows the models' names, so it gives the rest the value under None.
    return given if given.keys() - {None} else given.get(None)
