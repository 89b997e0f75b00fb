"""With no columns named: list the files' columns, and suggest a command. It is never run."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from cutline._cli.flags import flag_name
from cutline._cli.guess import Doubt, guess, is_id
from cutline._cli.seen import SAMPLE, Seen, as_seen, sample
from cutline._data.columns import MODEL_ARGUMENTS, as_list
from cutline._data.spec import EvaluateSpec, GateSpec, declared
from cutline._errors import quoted
from cutline._files.joined import qualifiers
from cutline._files.opening import open_file
from cutline._markup import printable
from cutline._report.names import short
from cutline._report.rendering.text import table
from cutline._types import Array

_MOST_COLUMNS, _CELLS = 200, 2_000_000


class Top(NamedTuple):
    """A file's first rows, as text."""

    title: str
    names: list[str]
    cells: dict[str, Array]
    rows: int
    whole: bool


def describe(command: str, paths: Sequence[str], given: dict[str, Any]) -> str:
    """`given` are the command's arguments so far."""
    tops = [_top(path, given) for path in paths]
    try:
        pairing, cells = _paired(tops, paths, given)
        seen = sample(cells)
        guessed = guess(seen, given | pairing, all(top.whole for top in tops)) | pairing
        if command == "gate":
            guessed |= _checks(guessed, seen, given)
        words = ["cutline", command, *paths, *_flags(command, guessed, given)]
        advice = f"This is a guess, so check it:\n  {printable(shlex.join(words))}"
    except Doubt as doubt:
        advice = printable(f"No command is suggested. {doubt}")
    return "\n\n".join(
        ["Name the true labels and at least one model.", *map(_listed, tops), advice]
    )


def _top(path: str, given: Mapping[str, Any]) -> Top:
    asked = as_list(given["truth"])
    file = open_file(path, asked, given["sheet"], given["encoding"], given["header"])
    names = list(file.names)
    # Predictions are added after the features, so a wide file's end matters as much as its start.
    ends = names[: _MOST_COLUMNS // 2] + names[_MOST_COLUMNS // 2 :][-_MOST_COLUMNS // 2 :]
    readable = [name for name in ends if names.count(name) == 1]
    parts, rows, whole = [], 0, True
    if readable:
        with closing(file.batches([(name, "ids") for name in readable])) as batches:
            for batch in batches:
                if not (whole := rows * len(readable) < _CELLS):
                    break
                parts.append(batch.columns)
                rows += len(batch.columns[0])
    cells = {name: np.concatenate([p[k] for p in parts]) for k, name in enumerate(readable) if rows}
    return Top(file.title, names, cells, rows, whole)


def _listed(top: Top) -> str:
    rows = []
    for name in dict.fromkeys(top.names):
        title = f"  {short(name or '(unnamed)')}"
        if (count := top.names.count(name)) > 1:
            rows.append([title, f"({count} columns have this name: rename or remove the others)"])
        elif name in top.cells:
            values = [cell for cell in dict.fromkeys(top.cells[name][:SAMPLE]) if cell]
            shown = ", ".join(short(value, 20) for value in values[:3])
            rows.append([title, f"{shown}, …" if len(values) > 3 else shown])
    noun = "column" if len(top.names) == 1 else "columns"
    return f"{top.title} has {len(top.names):,} {noun}:\n{table(rows)}"


def _paired(
    tops: Sequence[Top], paths: Sequence[str], given: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """How to match the files' rows, and their columns once matched."""
    if empty := [top.title for top in tops if not top.cells]:
        raise Doubt(f"{empty[0]} has no cells to go by.")
    if len(tops) == 1:
        return {}, tops[0].cells
    pairing, places = _matched(tops, given)
    files = [
        {name: column[rows] for name, column in top.cells.items()}
        for top, rows in zip(tops, places, strict=True)
    ]
    cells = {}
    for prefix, file in zip(qualifiers(paths), files, strict=True):
        for name, column in file.items():
            copies = [other[name] for other in files if name in other]
            same = all(np.array_equal(column, copy) for copy in copies)
            # The files share their truth, but each one's scores are a model of their own.
            if len(copies) == 1 or (same and not as_seen(name, column[:100]).fractional):
                cells[name] = column
            elif not is_id(name):
                cells[prefix + name] = column
    return pairing, cells


def _matched(tops: Sequence[Top], given: Mapping[str, Any]) -> tuple[dict[str, Any], list[Array]]:
    """The argument that matches the files' rows, and each file's rows in that order."""
    whole = all(top.whole for top in tops)
    keys = as_list(given["id"]) or sorted(tops[0].cells, key=lambda key: (not is_id(key), not key))
    for key in keys:
        if given["pair_by_order"] or not all(key in top.cells for top in tops):
            continue
        places = [{cell: row for row, cell in enumerate(top.cells[key])} for top in tops]
        common = [cell for cell in places[0] if all(cell in place for place in places)]
        unique = list(map(len, places)) == [top.rows for top in tops]
        # pandas numbers new predictions from 0, while the truth keeps its index from the split.
        meant = key == given["id"] or (is_id(key) and not (whole and key in ("", "Unnamed: 0")))
        same = all(len(place) == len(common) for place in places)
        alike = unique and same and not as_seen(key, np.array(common)).fractional
        if unique and common and (meant or alike):
            return {"id": key}, [np.array([place[cell] for cell in common]) for place in places]
        if meant:
            raise Doubt(f"The ids in {quoted(key)} repeat, or do not match between the files.")
    if given["id"] is not None or (whole and len({top.rows for top in tops}) > 1):
        raise Doubt("The files' rows cannot be matched. Give each file an id, and give --id.")
    return {"pair_by_order": True}, [np.arange(min(top.rows for top in tops))] * len(tops)


def _checks(guessed: dict[str, Any], seen: Sequence[Seen], given: dict[str, Any]) -> dict[str, Any]:
    """What a gate needs besides: a candidate, and something to require of it."""
    kinds = {name: k for k in MODEL_ARGUMENTS for name in given[k] or guessed.get(k, [])}
    long = [c.labels for c in seen if c.name == guessed.get("model_column")]
    names = [name for name in (long[0] if long else kinds) if name != given["baseline"]]
    if not (candidate := given["candidate"] or (names and names[-1])):
        raise Doubt("No column but the baseline looks like a model. Give --candidate.")
    kind = next(iter(kinds.values()), None) if long else kinds.get(candidate)
    checks: dict[str, Any] = {"candidate": candidate}
    if not long:
        for k in MODEL_ARGUMENTS:
            # The gate takes its models as scores unless it is told otherwise.
            used = [n for n in guessed.get(k, []) if n in (candidate, given["baseline"])]
            checks[k] = [] if k == "scores" else used
    if not given["margins"] and not given["require"]:
        checks["require"] = ["f1>=0.7" if kind == "predictions" else "roc_auc>=0.7"]
    return checks


def _flags(command: str, guessed: Mapping[str, Any], given: Mapping[str, Any]) -> Iterator[str]:
    for parameter, flag in declared(GateSpec if command == "gate" else EvaluateSpec):
        value, name = given.get(parameter.name), flag_name(parameter, flag)
        if value in (None, [], parameter.default, str(parameter.default)):
            value = guessed.get(parameter.name)
        for item in as_list(value):
            if isinstance(item, bool):
                yield name
            else:
                yield from [f"{name}={item}"] if str(item).startswith("-") else [name, str(item)]
