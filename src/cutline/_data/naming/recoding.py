"""The `recode` argument: labels under other names."""

from collections.abc import Mapping
from typing import Any

from cutline._columns.labels import Labels, plain, tidy
from cutline._columns.text import folded, read_label
from cutline._data.columns import Key, assignments
from cutline._data.parts import is_name
from cutline._errors import InputError, option, quoted, suggestion

Renames = dict[Any, Any]


def _meaning(label: Any) -> Any:
    """`1`, `1.0` and `'1'` are one label, since a file or a flag cannot tell them apart."""
    return read_label(label) if isinstance(label, str) else plain(label)


def renamed(label: Any, renames: Renames) -> Any:
    return renames.get(_meaning(label), label)


def recoded(column: Labels, renames: Renames) -> Labels:
    return tidy(column.codes, [renamed(value, renames) for value in column.values])


def renames_by_column(recode: Any, wanted: Mapping[Key, Any]) -> dict[Key, Renames]:
    """For each column of labels and each model's probabilities, what its labels become."""
    if recode is None:
        return {}
    names = {
        key._replace(label=None) if key.argument == "probabilities" else key: _names(key, value)
        for key, value in wanted.items()
        # The terms of a crossing, whose keys have a tuple for a label, are not recoded.
        if (key.role != "numbers" or key.argument == "probabilities")
        and not isinstance(key.label, tuple)
    }
    columns = sorted(set().union(*names.values()), key=len, reverse=True)
    rules: dict[str | None, Renames] = {}
    for column, old, new in _entries(recode, columns):
        if column is not None and folded(column) not in columns:
            raise InputError(
                f"{option('recode')} names {quoted(column)}, which is not a column of labels that "
                f"is in use. {suggestion(column, columns)}"
            )
        renames = rules.setdefault(column and folded(column), {})
        if renames.setdefault(_meaning(old), new) != new:
            raise InputError(f"{option('recode')} renames {quoted(old)} twice. Give it one name.")
    found = {}
    for key, own in names.items():
        classes = key.role == "classes" or key.argument == "probabilities"
        found[key] = dict(rules.get(None, {}) if classes else {})
        for name in sorted(own):
            found[key] |= rules.get(name, {})
    return {key: renames for key, renames in found.items() if renames}


def _names(key: Key, value: Any) -> set[str]:
    """A column goes by its own name and by its model's. An array has only its argument's."""
    if is_name(value) and key.argument != "probabilities":
        return {folded(str(value)), folded(key.name or str(value))}
    return {folded(key.name or key.argument)}


def _entries(recode: Any, columns: list[str]) -> list[tuple[str | None, Any, Any]]:
    """The column if any, the old label and the new one."""
    if isinstance(recode, Mapping):
        return [
            (str(key) if isinstance(value, Mapping) else None, old, plain(new))
            for key, value in recode.items()
            for old, new in (value.items() if isinstance(value, Mapping) else [(key, value)])
        ]
    entries: list[tuple[str | None, Any, Any]] = []
    for old, new in assignments("recode", recode, {"LABEL_0": 0}):
        colons = (k for k in range(len(old) - 1, -1, -1) if old[k] == ":")
        end = next((k for k in colons if folded(old[:k]) in columns), None)
        column, old = (None, old) if end is None else (old[:end], old[end + 1 :])
        entries.append(
            (column, old.strip() or None, read_label(new.strip()) if new.strip() else None)
        )
    return entries
