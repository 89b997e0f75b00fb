"""Several files as one table, their rows matched by an id or by their order."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cutline._columns.arrays import Origin
from cutline._columns.labels import Labels, taken
from cutline._columns.sources import Source, Wanted
from cutline._columns.text import Role, folded, read_labels
from cutline._errors import InputError, joined, listing, option, quoted
from cutline._files.batches import File
from cutline._kernels import bin_loops
from cutline._kernels.counting import factorize
from cutline._types import Array

_POINT_ZERO = re.compile(r"^(-?[0-9]+)\.0+$")


def qualifiers(paths: Sequence[str]) -> list[str]:
    """What goes before a column's name to say which file's it is."""
    stems = [Path(path).name.partition(".")[0] for path in paths]
    return [f"{name}:" for name in (stems if len(set(stems)) == len(stems) else paths)]


class Joined(Source):
    """A name that several files have can be qualified by its file, as `forest:score`."""

    textual = True

    def __init__(
        self,
        files: Sequence[File],
        paths: Sequence[str],
        keys: Sequence[tuple[str, Callable[[Array, Origin], Array]]] | None,
        drop: bool,
        partial: Collection[File] = (),
    ):
        """`keys` has each file's column of ids, and how to get them from its cells. The `partial`
        files hold labels for only some of the ids."""
        self._files, self._keys, self._drop, self._partial = files, keys, drop, partial
        self.title = f"The join of {listing(paths)}" if len(files) > 1 else files[0].title
        self._prefixes = dict(zip(files, qualifiers(paths), strict=True))
        holders = Counter(name for file in files for name in set(map(folded, file.names)))
        self._copies: dict[str, list[tuple[File, str]]] = {}
        """For each name here: the files that have the column, and their names for it."""
        qualified, spellings = {}, dict[str, str]()
        for file in sorted(files, key=lambda file: file in partial):
            for name in file.names:
                shared = holders[folded(name)] > 1
                spelling = spellings.setdefault(folded(name), name) if shared else name
                self._copies.setdefault(spelling, []).append((file, name))
                if shared and not self._is_key(name):
                    qualified[self._prefixes[file] + name] = [(file, name)]
        self._copies |= qualified
        self.names = list(self._copies)

    def _is_key(self, name: str) -> bool:
        return self._keys is not None and folded(name) == folded(self._keys[0][0])

    def fetch(self, wanted: Wanted) -> tuple[list[Any], list[Origin]]:
        fetched, keys = {}, []
        for number, file in enumerate(self._files):
            requests = [
                (file.find(spelling), role)
                for name, role in wanted
                for holder, spelling in self._copies[name]
                if holder is file
            ]
            key: tuple[Any, Role]
            if self._keys is not None:
                key = self._keys[number][0], "ids"
            else:
                # Any column will do to count the rows.
                key = requests[0] if requests else (file.names[0], "ids")
            first, *others = zip(*file.fetch([key, *requests]), strict=True)
            keys.append((self._keys[number][1](*first), first[1]) if self._keys else first)
            fetched[file] = dict(zip(requests, others, strict=True))
        self.notes = [note for file in self._files for note in file.notes]
        order = self._in_order(keys) if self._keys is None else self._matched(keys)
        rows = dict(zip(self._files, order, strict=True))
        columns, origins = [], []
        for name, role in wanted:
            copies = self._copies[name]
            found = [
                _taken(*fetched[file][spelling, role], rows[file]) for file, spelling in copies
            ]
            column, origin = found[0]
            shared = np.flatnonzero(np.all([rows[file] >= 0 for file, _ in copies], axis=0))
            same = (_same(column.take(shared), other.take(shared)) for other, _ in found[1:])
            if not self._is_key(name) and not all(same):
                choices = listing([self._prefixes[file] + spelling for file, spelling in copies])
                raise InputError(
                    f"Several files have a column {quoted(name)}, and they differ. Name {choices}."
                )
            columns.append(column)
            origins.append(origin)
        return columns, origins

    def top(self, names: Sequence[Any]) -> list[Sequence[Any]]:
        firsts = [self._copies[name][0] for name in names]
        tops = {}
        for file in self._files:
            if spellings := [spelling for holder, spelling in firsts if holder is file]:
                tops[file] = dict(zip(spellings, file.top(spellings), strict=True))
        return [tops[file][spelling] for file, spelling in firsts]

    def _in_order(self, keys: Sequence[tuple[Any, Origin]]) -> list[Array]:
        sizes = [len(key if isinstance(key, np.ndarray) else key[0]) for key, _ in keys]
        if len(set(sizes)) > 1:
            lengths = joined(f"{file.title} has {sizes[k]:,}" for k, file in enumerate(self._files))
            raise InputError(
                f"Rows cannot be paired by order: {lengths}. "
                f"Give each file the same rows, or match them with {option('id')}."
            )
        return [np.arange(sizes[0])] * len(sizes)

    def _matched(self, keys: Sequence[tuple[Array, Origin]]) -> list[Array]:
        """For each file, its row for each id that all the files have."""
        written, texts = factorize(np.concatenate([column for column, _ in keys]))
        # A spreadsheet writes the id 7 as 7.0.
        stripped = map(str.strip, texts)
        texts = [_POINT_ZERO.sub(r"\1", text) if text.endswith("0") else text for text in stripped]
        merged, ids = factorize(np.array(texts, object))
        by_file = np.split(merged[written], np.cumsum([len(column) for column, _ in keys])[:-1])
        rows = np.array([_rows_of(ids, by_file[k], origin) for k, (_, origin) in enumerate(keys)])
        needed = [file not in self._partial for file in self._files]
        everywhere = (rows[needed] >= 0).all(axis=0)
        self.dropped = int(np.count_nonzero(~everywhere))
        problem = f"{self.dropped:,} of {len(ids):,} ids are unmatched"
        if self.dropped and not self._drop:
            reasons = []
            for file, places in zip(self._files, rows, strict=True):
                lacking = [ids[code] for code in np.flatnonzero(places < 0).tolist()]
                if lacking and file not in self._partial:
                    reasons.append(f"{file.title} lacks {len(lacking):,} ({listing(lacking, 3)})")
            raise InputError(
                f"{problem}: {'; '.join(reasons)}. Correct the ids, or pass "
                f"{option('missing', 'drop')} to leave those rows out. If only some rows were "
                f"labelled, pass {option('strata')} or {option('judge')} or, if cutline sampled "
                "them, keep its two columns."
            )
        if self.dropped:
            # A note is saved with the result, so it names no id.
            self.notes = [*self.notes, f"{problem}. Dropped those rows."]
        return list(rows[:, everywhere])


def _rows_of(ids: list[str], codes: Array, origin: Origin) -> Array:
    """One file's row for each id, or -1."""
    if "" in ids and (empty := codes == ids.index("")).any():
        raise origin.error(empty, "has no id", "Give every row one.")
    rows = bin_loops.first_rows(codes, len(ids))
    if (again := rows[codes] != np.arange(len(codes))).any():
        repeated = [ids[code] for code in np.unique(codes[again]).tolist()]
        count = "1 id" if len(repeated) == 1 else f"{len(repeated):,} ids"
        fix = (
            "id matches rows between files, so each needs its own. For a patient or user "
            "with several rows, use clusters; for a row for each model, model_column."
        )
        raise origin.error(again, f"repeats {count} ({listing(repeated, 3)}), first", fix)
    return rows


def _taken(column: Any, origin: Origin, rows: Array) -> tuple[Any, Origin]:
    def place(at: int) -> str:
        return origin.place(int(rows[at])) if rows[at] >= 0 else "an id that it lacks"

    whole = isinstance(column, np.ndarray) or rows.min(initial=0) >= 0
    return column.take(rows) if whole else taken(column, rows), Origin(origin.name, place)


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray):
        return np.array_equal(a, b)
    if isinstance(a, Labels):
        a, b = read_labels([a, b])
        return bool(a.values == b.values and np.array_equal(a.codes, b.codes))
    return np.array_equal(a.floats(), b.floats(), equal_nan=True)
