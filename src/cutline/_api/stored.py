"""The saved decision's file. A later format adds a migration here, and keeps reading this one."""

import json
import math
import os
from collections.abc import Callable, Mapping
from typing import Any

from cutline._errors import InputError, quoted
from cutline._records import json_key
from cutline._version import VERSION

FORMAT = 1
_LARGEST = 64 << 20
Test = Callable[[Any], bool]


def _is(*kinds: Any) -> Test:
    return lambda value: type(value) in kinds or (None in kinds and value is None)


def _list_of(test: Test) -> Test:
    return lambda value: isinstance(value, list) and all(map(test, value))


def _object_of(test: Test) -> Test:
    return lambda value: isinstance(value, dict) and all(map(test, value.values()))


def _number(value: Any) -> bool:
    return type(value) in (int, float) or value in ("Infinity", "-Infinity")


def _share(value: Any) -> bool:
    return type(value) is float and 0 < value < 1


def _estimate(value: Any) -> bool:
    known = _object_of(lambda each: each is None or _number(each))(value)
    return known and value.keys() == {"value", "low", "high"}


_LABEL, _NAME = _is(str, int, float, bool), _is(str, None)
_PAIRS = _list_of(lambda pair: _list_of(lambda x: x is None or _LABEL(x))(pair) and len(pair) == 2)
_FIELDS: dict[str, Test] = {
    "version": _is(str),
    "task": lambda value: value in ("binary", "multiclass", "multilabel"),
    "model": _is(str),
    "labels": lambda value: _list_of(_LABEL)(value) and len(set(value)) == len(value) > 1,
    "positive": lambda value: value is None or _LABEL(value),
    "side": lambda value: value in (">=", "<=", None),
    "reads": lambda value: value in ("scores", "predictions", "probabilities"),
    "columns": lambda value: _NAME(value) or _object_of(_is(str))(value),
    "float32": _is(bool),
    **dict.fromkeys(("probability_of", "model_column", "truth", "optimize"), _NAME),
    **dict.fromkeys(("recode", "truth_recode"), _PAIRS),
    **dict.fromkeys(("require", "rule_out", "rule_in"), _list_of(_is(str))),
    "sampling": _object_of(_is(str)),
    "guarantee": _is(bool),
    "level": _share,
    **dict.fromkeys(("cost_fp", "cost_fn"), _is(int, float, str, None)),
    "prevalence": lambda value: value is None or _share(value),
    **dict.fromkeys(("expected", "shares"), _object_of(_estimate)),
    "rows": _is(int),
}


def read_stored(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of a `Decision`."""
    name = quoted(os.fspath(path))
    try:
        with open(path, "rb") as file:
            stored = json.loads(file.read(_LARGEST), parse_constant=str)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    except (ValueError, RecursionError):
        raise _damaged(name, "it is not valid JSON, or is cut short") from None
    if (
        not isinstance(stored, dict)
        or type(number := stored.get("format")) is not int
        or number < 1
    ):
        raise _damaged(name, "it has no format number")
    if number > FORMAT:
        raise InputError(
            f"{name} is a decision in format {number}, which is newer than this cutline, "
            f"{VERSION}, can read. Upgrade cutline."
        )
    for key in sorted({*_FIELDS, "threshold"} ^ stored.keys() - {"format"}):
        raise _damaged(
            name, f"it {'has an unknown' if key in stored else 'lacks the'} key {quoted(key)}"
        )
    wrong = [key for key, test in _FIELDS.items() if not test(stored[key])] or _at_odds(stored)
    if wrong:
        raise _damaged(name, f"its {wrong[0]} cannot be {quoted(stored[wrong[0]])}")
    return _decoded(stored)


def _damaged(name: str, why: str) -> InputError:
    return InputError(f"{name} is not a saved decision, or is damaged: {why}. Save it again.")


def _at_odds(stored: Mapping[str, Any]) -> list[str]:
    """The keys that do not fit the others."""
    task, reads, cut, columns = (stored[key] for key in ("task", "reads", "threshold", "columns"))
    keys, binary = set(map(json_key, stored["labels"])), task == "binary"
    if reads != "scores":
        fits = cut is None
    elif not isinstance(cut, dict):
        fits = binary and _number(cut)
    elif binary:
        fits = cut.keys() == {"low", "high"} and _object_of(_number)(cut)
        fits = fits and _read(cut["low"]) <= _read(cut["high"])
    else:
        fits = cut.keys() == keys and all(x is None or _number(x) for x in cut.values())
    single = binary or (task == "multiclass" and reads == "predictions")
    tests = {
        "reads": reads != ("scores" if task == "multiclass" else "probabilities"),
        "labels": not binary or len(stored["labels"]) == 2,
        "positive": not binary or stored["positive"] in stored["labels"],
        "threshold": fits,
        "side": (stored["side"] is None) == (cut is None),
        "columns": columns is None
        or (isinstance(columns, str) if single else set(columns) == keys),
    }
    return [key for key, fine in tests.items() if not fine]


def _read(number: Any) -> Any:
    return float(number) if isinstance(number, str) else number


def _decoded(stored: Mapping[str, Any]) -> dict[str, Any]:
    found = {key: tuple(each) if isinstance(each, list) else each for key, each in stored.items()}
    for key in ("recode", "truth_recode"):
        found[key] = tuple(map(tuple, stored[key]))
    for key in ("expected", "shares"):
        found[key] = {
            name: {end: math.nan if x is None else _read(x) for end, x in each.items()}
            for name, each in stored[key].items()
        }
    labels, cut = {json_key(label): label for label in stored["labels"]}, stored["threshold"]
    if isinstance(stored["columns"], dict):
        found["columns"] = {label: stored["columns"][key] for key, label in labels.items()}
    if not isinstance(cut, dict):
        return found | {"threshold": _read(cut)}
    if stored["task"] == "binary":
        return found | {"threshold": (_read(cut["low"]), _read(cut["high"]))}
    return found | {"threshold": {label: _read(cut[key]) for key, label in labels.items()}}
