"""With no columns named: list the files' columns, and suggest a command that works on them."""

import json
import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cutline._api.evaluate import evaluate
from cutline._cli.flags import spellings
from cutline._cli.guess import ID, Seen, called, held_out, readings, seen
from cutline._data.columns import MODEL_ARGUMENTS, as_list
from cutline._data.opening import kept_to
from cutline._data.spec import EvaluateSpec, GateSpec
from cutline._errors import InputError, quoted
from cutline._files.joined import qualifiers
from cutline._files.opening import open_file
from cutline._markup import printable
from cutline._report.names import short
from cutline._report.rendering.text import table
from cutline._types import Array

_MOST_COLUMNS, _CELLS, _SAMPLE, _MOST_TRIES = 200, 2_000_000, 5_000, 8
_JOBS = "id", "weights", "frequency", "clusters", "by", "model_column"
_READING = "header", "sheet", "encoding"
_MODEL = r"^(model|algorithm|classifier|learner|estimator|system|variable)( name| id)?$"


class Top(NamedTuple):
    """A file's first rows, as text."""

    title: str
    names: list[str]
    cells: dict[str, Array]
    rows: int
    whole: bool


def describe(command: str, paths: list[str], flags: dict[str, Any], merged: dict[str, Any]) -> str:
    """`flags` are as they were typed, and `merged` has those of --config too."""
    # There, the truth can be a list or a column's number.
    truths = list(map(str, as_list(merged["truth"])))
    truth = next(iter(truths), None)
    if len(truths) > 1:
        return (
            "Name at least one model. With several labels, give the start that its columns share, "
            f"as in --{'score' if command == 'evaluate' else 'candidate'} p_ for "
            f"{quoted(f'p_{truth}')}."
        )
    given = flags | {name: merged[name] for name in _READING} | {"truth": truth}
    tops = kept = [_top(path, given, len(paths) == 1) for path in paths]
    if len(paths) == 1 and not given["where"] and (where := held_out(tops[0].cells)):
        given = given | {"where": [where]}
        kept = [_top(paths[0], given, True)]
    guessed = next(_tried(kept, paths, given), None) if all(top.cells for top in kept) else None
    if guessed is None:
        model = "--score COLUMN" if command == "evaluate" else "--candidate COLUMN --require LIMIT"
        advice = (
            "No command is suggested, since no reading of these columns ran well on a sample. Add "
            f"--truth COLUMN {model}. For predicted labels there is --prediction COLUMN, and for "
            "many classes --probabilities PREFIX."
        )
    else:
        guessed |= _checks(guessed, tops[0], given) if command == "gate" else {}
        words = ["cutline", command, *paths, *_flags(command, guessed, given)]
        advice = "This ran well on a sample, but it is a guess, so check it:\n  "
        advice += printable(shlex.join(words))
    return "\n\n".join(
        ["Name the true labels and at least one model.", *map(_listed, tops), advice]
    )


def _top(path: str, given: Mapping[str, Any], alone: bool) -> Top:
    asked = as_list(given["truth"])
    file = open_file(path, asked, given["sheet"], given["encoding"], given["header"], alone)
    kept_to(file, given["where"] if all(map(file.has, asked)) else None)
    names = list(file.names)
    # Predictions are added after the features, so a wide file's end matters as much as its start.
    ends = names[: _MOST_COLUMNS // 2] + names[_MOST_COLUMNS // 2 :][-_MOST_COLUMNS // 2 :]
    readable = [name for name in ends if names.count(name) == 1]
    parts, rows, whole = [], 0, True
    for batch in file.batches([(name, "ids") for name in readable]) if readable else ():
        if not (whole := rows * len(readable) < _CELLS):
            break
        parts.append(batch.columns)
        rows += batch.rows
    cells = {name: np.concatenate([p[name, "ids"] for p in parts]) for name in readable if rows}
    return Top(file.title, names, cells, rows, whole)


def _listed(top: Top) -> str:
    rows = []
    for name in dict.fromkeys(top.names):
        title = f"  {short(name or '(unnamed)')}"
        if (count := top.names.count(name)) > 1:
            rows.append([title, f"({count} columns have this name: rename or remove the others)"])
        elif name in top.cells:
            values = [cell for cell in dict.fromkeys(top.cells[name][:_SAMPLE]) if cell]
            shown = ", ".join(short(value, 20) for value in values[:3])
            rows.append([title, f"{shown}, …" if len(values) > 3 else shown])
    noun = "column" if len(top.names) == 1 else "columns"
    return f"{top.title} has {len(top.names):,} {noun}:\n{table(rows)}"


def _tried(
    tops: Sequence[Top], paths: Sequence[str], given: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """The readings that work. Joined files are run whole, so they must be small."""
    if len(tops) > 1 and not all(top.whole and top.rows <= 10 * _SAMPLE for top in tops):
        return
    taken = {name for job in _JOBS for name in as_list(given[job])}
    columns: dict[str, Seen] = {}
    for prefix, top in zip(qualifiers(paths), tops, strict=True):
        step = top.rows // _SAMPLE + 1
        for name, cells in top.cells.items():
            copies = [other.cells[name] for other in tops if name in other.cells]
            shared = len(copies) > 1 and not all(np.array_equal(cells, x) for x in copies)
            if name not in taken:
                columns |= seen(prefix + name if shared else name, cells[::step].tolist())
    matching = _matching(tops, given)
    columns.pop(matching.get("model_column", ""), None)
    own = {name: given[name] for name in (*MODEL_ARGUMENTS, "positive") if given[name]}
    with tempfile.TemporaryDirectory() as folder:
        data = paths if tops[1:] else _copy(tops[0], folder, "model_column" in matching)
        saved = {x: given[x] for x in _READING} if tops[1:] else {}
        for reading in islice(readings(columns, given["truth"]), _MOST_TRIES):
            if own.keys() & MODEL_ARGUMENTS:
                reading = {name: reading.get(name) for name in ("truth", "positive")}
            if "model_column" in matching and _is_scored(reading):
                reading["predictions"] = []
            if _works(data, reading | own | matching | saved):
                yield reading | matching


def _matching(tops: Sequence[Top], given: Mapping[str, Any]) -> dict[str, Any]:
    """How the rows of several files, or of several models in one, are matched."""
    ids = [
        name for name in tops[0].cells if called(name, ID) and all(name in x.cells for x in tops)
    ]
    # pandas numbers new predictions from 0, while the truth keeps its index from the split.
    ids = [name for name in ids if len({frozenset(x.cells[name]) for x in tops}) == 1 or name]
    key = given["id"] if given["id"] is not None else next(iter(ids), None)
    if tops[1:]:
        return {"pair_by_order": True} if key is None or given["pair_by_order"] else {"id": key}
    names = (x for x in tops[0].cells if called(x, _MODEL) and x not in as_list(given["by"]))
    model = given["model_column"] or next(names, None)
    return {"id": key, "model_column": model} if model else {"id": given["id"]}


def _copy(top: Top, folder: str, whole: bool) -> str:
    """A file of some of the rows, spread over them since files are often sorted."""
    step, path = 1 if whole else top.rows // _SAMPLE + 1, os.path.join(folder, "sample.jsonl")
    with open(path, "w", encoding="utf-8") as file:
        for row in zip(*(cells[::step] for cells in top.cells.values()), strict=True):
            print(json.dumps(dict(zip(top.cells, row, strict=True))), file=file)
    return path


def _works(data: Any, reading: dict[str, Any]) -> bool:
    """Whether it gives no warning, and every model beats chance without being perfect."""
    metric = "accuracy" if reading.get("correct") else "mcc"
    metrics = [metric, "roc_auc"] if _is_scored(reading) else [metric]
    try:
        result = evaluate(data, **reading, metrics=metrics, resamples=20)
    except InputError:
        return False
    found = [(x.metrics.get("roc_auc"), x.metrics[metric]) for x in result.models.values()]
    fair = all(other < 1 and (0.5 < auc < 1 if auc else other > 0) for auc, other in found)
    clear = any(auc.low > 0.5 if auc else other.low > 0 for auc, other in found)
    return fair and clear and not result.warnings


def _is_scored(reading: Mapping[str, Any]) -> bool:
    return bool(reading.get("scores") or reading.get("probabilities"))


def _checks(guessed: Mapping[str, Any], top: Top, given: Mapping[str, Any]) -> dict[str, Any]:
    """What a gate needs besides: a candidate, and something to require of it."""
    kinds = {name: k for k in MODEL_ARGUMENTS for name in given[k] or guessed.get(k) or ()}
    long = top.cells.get(guessed.get("model_column", ""))
    names = [x for x in (kinds if long is None else sorted({*long})) if x != given["baseline"]]
    require = None
    if not given["margins"] and not given["require"]:
        require = "roc_auc>=0.7" if _is_scored(guessed) else "accuracy>=0.7"
        names = [x for x in names if kinds.get(x) != "predictions" or not _is_scored(guessed)]
    return {"candidate": names[-1] if names else "MODEL", "require": require}


def _flags(command: str, guessed: Mapping[str, Any], given: Mapping[str, Any]) -> Iterator[str]:
    spec = GateSpec if command == "gate" else EvaluateSpec
    for key, name in spellings(spec).items():
        default = getattr(spec, key)
        unset = given.get(key) in (None, [], default, str(default))
        for item in as_list(guessed.get(key) if unset else given[key]):
            if isinstance(item, bool):
                yield name
            else:
                yield from [f"{name}={item}"] if str(item).startswith("-") else [name, str(item)]
