"""With no columns named: list a file's columns, and suggest a command. It is never run."""

import re
import shlex
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from cutline._inputs.arrays import Origin
from cutline._inputs.files.joined import qualifiers
from cutline._inputs.files.opening import open_file
from cutline._inputs.labels import Labels
from cutline._inputs.text import cleaned_labels, read_labels
from cutline._markup import printable
from cutline._report.terminal import short, table

_MOST_COLUMNS, _ROWS = 200, 20_000
_TRUTH = re.compile(
    r"y|obs.*|.*(tru(e|th)|label|target|outcome|class|actual|status).*", re.IGNORECASE
)
_PREDICTED = re.compile(r"pred|hat", re.IGNORECASE)
_SCORE = re.compile(r"score|prob|pred|risk|logit", re.IGNORECASE)
_NOT_A_MODEL = re.compile(
    r"|(.*[_ .])?(id|index|weights?|age|fold|cluster)|unnamed.*|__index.*", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+]?([\d.,]*\d(e[-+]?\d+)? ?%?|inf)", re.IGNORECASE)


def describe(command: str, paths: Sequence[str], given: dict[str, Any]) -> str:
    """`given` are the command's arguments so far."""
    blocks, tables = [], []
    for path in paths:
        file = open_file(path, [given["truth"] or ""], given["sheet"], given["encoding"])
        names = [
            name for name in file.names[:_MOST_COLUMNS] if name and file.names.count(name) == 1
        ]
        with closing(file.batches([(name, "ids") for name in names])) as batches:
            found = {
                n: _labels(cells[:_ROWS])
                for n, cells in zip(names, next(batches).columns, strict=True)
            }
        rows = [
            [
                f"  {short(n)}",
                ", ".join(short(v, 20) for v in c.values[:3]) + ", …" * (len(c.values) > 3),
            ]
            for n, c in found.items()
        ]
        blocks.append(f"{file.title} has {len(file.names):,} columns:\n{table(rows)}")
        tables.append(found)
    shared = [name for name in tables[0] if all(name in each for each in tables[1:])]
    shared.sort(key=lambda name: -len(tables[0][name].values))
    key = given["id"] or ([*shared, "COLUMN"][0] if len(paths) > 1 else None)
    columns: dict[str, Labels] = {}
    for prefix, found in zip(qualifiers(paths), tables, strict=True):
        for name, column in found.items():
            # Several files may each have a `score`, but they have the same truth.
            repeated = sum(name in each for each in tables) > 1 and not _is_truth(name)
            if name != key and not (repeated and _NOT_A_MODEL.fullmatch(name)):
                columns.setdefault(prefix + name if repeated else name, column)
    words = ["cutline", command, *paths, *_guess(columns, command, given)]
    for flag, value in {"id": key, "sheet": given["sheet"], "encoding": given["encoding"]}.items():
        words += [] if value is None else [f"--{flag}", value]
    return "\n\n".join(
        [
            "Name the true labels and at least one model.",
            *blocks,
            f"This is a guess, so check it:\n  {printable(shlex.join(words))}",
        ]
    )


def _labels(cells: Any) -> Labels:
    (column,) = read_labels([cleaned_labels(cells, Origin(""), "groups")])
    return column if (gaps := column.gaps()) is None else column.take(~gaps)


def _guess(columns: dict[str, Labels], command: str, given: dict[str, Any]) -> list[str]:
    def likely_truth(name: str) -> tuple[bool, bool, bool]:
        size = len(columns[name].values)
        few = 2 <= size <= max(len(columns[name].codes) // 2, 2) and not _is_fractional(
            columns[name]
        )
        return few, _is_truth(name), size == 2

    truth = (
        given["truth"]
        if given["truth"] in columns
        else max(columns, key=likely_truth, default=None)
    )
    if truth is None:
        return ["--truth", "COLUMN", "--score", "COLUMN"]
    labels, words = columns[truth].values, ["--truth", truth]
    others = {
        n: c
        for n, c in columns.items()
        if n != truth and c.values and not _NOT_A_MODEL.fullmatch(n)
    }
    if len(labels) == 2 and not (set(labels) <= {0, 1} or set(labels) <= {-1, 1}):
        rarer = labels[int(np.bincount(columns[truth].codes).argmin())]
        words += ["--positive", given["positive"] or str(rarer)]
    numeric = [
        n for n, c in others.items() if all(_NUMBER.fullmatch(str(v)) for v in c.values[:200])
    ]
    alike = [
        n for n, c in others.items() if len(set(c.values) & set(labels)) >= 0.8 * len(c.values)
    ]
    models = [("--prediction", name) for name in alike]
    if len(labels) > 2:
        prefixes = [
            name.removesuffix(str(labels[0])) for name in numeric if name.endswith(str(labels[0]))
        ]
        models += [
            ("--probabilities", p) for p in prefixes if all(f"{p}{k}" in columns for k in labels)
        ]
    else:
        scores = [n for n in numeric if n not in alike and len(others[n].values) > 2]
        likely = [n for n in scores if _SCORE.search(n) or _is_fractional(others[n])]
        models = (
            [("--score", name) for name in likely]
            or models
            or [("--score", name) for name in scores]
        )
    if command == "gate":
        return [
            *words,
            "--candidate",
            models[-1][1] if models else "COLUMN",
            "--require",
            "roc_auc>=0.7",
        ]
    return words + [word for model in models[:8] or [("--score", "COLUMN")] for word in model]


def _is_truth(name: str) -> bool:
    return bool(_TRUTH.fullmatch(name)) and not _PREDICTED.search(name)


def _is_fractional(column: Labels) -> bool:
    return any(re.search(r"\d[.,]\d", str(value)) for value in column.values[:200])
