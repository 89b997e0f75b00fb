"""`--config`: the options in a TOML file, under their Python names."""

import tomllib
from pathlib import Path
from typing import Any

from cutline._cli.flags import flag_name
from cutline._data.spec import Spec, declared
from cutline._errors import InputError, quoted, suggestion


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
