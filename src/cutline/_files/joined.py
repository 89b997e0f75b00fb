"""Several files as one table, their rows matched by an id or by their order."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels
from cutline._columns.sources import Source, Wanted
from cutline._columns.text import Role, folded, read_labels
from cutline._errors import InputError, joined, listing, option, quoted
from cutline._files.batches import File
from cutline._kernels.counting import factorize
from cutline._types import Array

_POINT_ZERO = re.compile(r"^(-?[0-9]+)\.0+$")


def qualifiers(paths: Sequence[str]) -> list[str]:
    """What goes before a column's name to say which file's it is."""
    stems = [Path(path).name.partition(".")[0] for path in paths]
    return [f"{each}:" for each in (stems if len(set(stems)) == len(stems) else paths)]


class Joined(Source):
    """A name that several files have can be qualified by its file, as `forest:score`."""

    textual = True

    def __init__(self, files: Sequence[File], paths: Sequence[str], key: str | None, drop: bool):
        self._files, self._key, self._drop = files, key, drop
        self.title = f"The join of {listing(paths)}" if len(files) > 1 else files[0].title
        prefixes = qualifiers(paths)
        shared = Counter(name for file in files for name in set(map(folded, file.names)))
        self._holders: dict[str, list[tuple[int, str]]] = {}
        self._qualified, spelling = {}, dict[str, str]()
        for k, file in enumerate(files):
            for name in file.names:
                same = spelling.setdefault(folded(name), name) if shared[folded(name)] > 1 else name
                self._holders.setdefault(same, []).append((k, name))
                if shared[folded(name)] > 1 and (key is None or folded(name) != folded(key)):
                    self._qualified[k, name] = prefixes[k] + name
        self._holders |= {full: [where] for where, full in self._qualified.items()}
        self.names = list(self._holders)

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        read: dict[tuple[Any, ...], tuple[Any, Origin]] = {}
        ids = []
        for k, file in enumerate(self._files):
            own = [
                (file.find(n), role)
                for name, role in wanted
                for j, n in self._holders[name]
                if j == k
            ]
            first: tuple[Any, Role]
            if self._key is not None:
                first = file.find(self._key), "ids"
            else:
                # Any column will do to count the rows.
                first = own[0] if own else (file.names[0], "ids")
            columns, origins = file.fetch([first, *own])
            ids.append((columns[0], origins[0]))
            read |= {
                (k, *each): pair
                for each, pair in zip(own, zip(columns[1:], origins[1:], strict=True), strict=True)
            }
        self.notes = [note for file in self._files for note in file.notes]
        rows = self._in_order(ids) if self._key is None else self._matched(ids)
        result: tuple[list[Any], list[Origin]] = [], []
        for name, role in wanted:
            copies = [_taken(*read[k, n, role], rows[k]) for k, n in self._holders[name]]
            matched = self._key is not None and folded(name) == folded(self._key)
            if not matched and not all(_same(copies[0][0], column) for column, _ in copies[1:]):
                choices = listing([self._qualified[where] for where in self._holders[name]])
                raise InputError(
                    f"Several files have a column {quoted(name)}, and they differ. Name {choices}."
                )
            result[0].append(copies[0][0])
            result[1].append(copies[0][1])
        return result

    def top(self, names: Sequence[Any]) -> list[Sequence[Any]]:
        tops: dict[str, Sequence[Any]] = {}
        for k, file in enumerate(self._files):
            own = {
                name: self._holders[name][0][1] for name in names if self._holders[name][0][0] == k
            }
            tops |= dict(zip(own, file.top(list(own.values())) if own else (), strict=True))
        return [tops[name] for name in names]

    def _in_order(self, columns: Sequence[tuple[Any, Origin]]) -> list[Array]:
        sizes = [len(each if isinstance(each, np.ndarray) else each[0]) for each, _ in columns]
        if len(set(sizes)) > 1:
            found = zip(self._files, sizes, strict=True)
            lengths = joined(f"{file.title} has {size:,}" for file, size in found)
            raise InputError(
                f"Rows cannot be paired by order: {lengths}. "
                f"Give each file the same rows, or match them with {option('id')}."
            )
        return [np.arange(sizes[0])] * len(sizes)

    def _matched(self, ids: Sequence[tuple[Array, Origin]]) -> list[Array]:
        """For each file, its row for each id that all the files have."""
        codes, found = factorize(np.concatenate([column for column, _ in ids]))
        # A spreadsheet writes the id 7 as 7.0.
        texts = [
            _POINT_ZERO.sub(r"\1", each) if each.endswith("0") else each
            for each in map(str.strip, found)
        ]
        merged, names = factorize(np.array(texts, object))
        each = np.split(merged[codes], np.cumsum([len(column) for column, _ in ids])[:-1])
        where = np.full((len(ids), len(names)), -1)
        for k, (own, (_, origin)) in enumerate(zip(each, ids, strict=True)):
            if "" in names and (empty := own == names.index("")).any():
                raise origin.error(empty, "has no id", "Give every row one.")
            where[k, own[::-1]] = np.arange(len(own))[::-1]
            if (again := where[k, own] != np.arange(len(own))).any():
                repeated = [names[code] for code in np.unique(own[again]).tolist()]
                problem = (
                    f"repeats {len(repeated):,} id{'s' * (len(repeated) > 1)} "
                    f"({listing(repeated, 3)}), first"
                )
                fix = (
                    "id matches rows between files, so each needs its own. For a patient or user "
                    "with several rows, use clusters; for a row for each model, model_column."
                )
                raise origin.error(again, problem, fix)
        everywhere = (where >= 0).all(axis=0)
        if not everywhere.all():
            lacking = [
                (f, [names[c] for c in np.flatnonzero(w < 0).tolist()])
                for f, w in zip(self._files, where, strict=True)
            ]
            self.dropped = int(np.count_nonzero(~everywhere))
            problem = f"{self.dropped:,} of {len(names):,} ids are unmatched"
            if not self._drop:
                why = "; ".join(
                    f"{file.title} lacks {len(some):,} ({listing(some, 3)})"
                    for file, some in lacking
                    if some
                )
                raise InputError(
                    f"{problem}: {why}. Correct the ids, or pass {option('missing', 'drop')} to "
                    "leave those rows out."
                )
            self.notes = [*self.notes, f"{problem}. Dropped those rows."]
        return list(where[:, everywhere])


def _taken(column: Any, origin: Origin, rows: Array) -> tuple[Any, Origin]:
    moved = Origin(origin.name, lambda at: origin.place(int(rows[at])))
    return column.take(rows), moved


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray):
        return np.array_equal(a, b)
    if isinstance(a, Labels):
        a, b = read_labels([a, b])
        return bool(a.values == b.values and np.array_equal(a.codes, b.codes))
    same_gaps = np.array_equal(a.missing, b.missing)
    return same_gaps and np.array_equal(a.values, b.values, equal_nan=True)
