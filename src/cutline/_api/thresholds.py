"""The `threshold` argument, as a number for each model and view."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cutline._columns.numbers import as_number
from cutline._columns.text import match_label
from cutline._data.dataset import Dataset
from cutline._errors import InputError, quoted, suggestion
from cutline._inference.curve import Scale
from cutline._tasks import task_of
from cutline._types import Label


def given_thresholds(given: Any, data: Dataset) -> dict[str, list[Any]]:
    """In a mapping, the key None stands for every model. The most particular entry counts."""
    if given is None:
        return {}
    task = task_of(data)
    scored = [name for name, model in data.models.items() if model.scores is not None]
    groups = {name: runs for name, runs in data.entrants.items() if runs[0] in scored}
    groups |= {name: [name] for name in scored}
    entries = _entries(given, groups, task.view_labels if task.per_class else ())
    found: dict[str, list[Any]] = {}
    # A label is more particular than a model, and a run than the model that it is of.
    particular = sorted(entries, key=lambda e: (e[1] is not None, e[0] is not None, e[0] in scored))
    for model, view, value in particular:
        for name in scored if model is None else groups[model]:
            views = found.setdefault(name, [None] * len(task.view_labels))
            for k in range(len(views)) if view is None else [view]:
                views[k] = Scale(name in data.negated)(as_number(value, "threshold"))
    return found


def _entries(
    given: Any, groups: Mapping[str, list[str]], labels: Sequence[Label]
) -> Iterator[tuple[str | None, int | None, Any]]:
    """A model, a view, and the threshold. None stands for all."""

    def view(label: Any) -> int | None:
        return labels.index(found) if (found := match_label(label, labels)) in labels else None

    given = dict(given) if isinstance(given, Mapping) else {None: given}
    if None in given:
        yield None, None, given.pop(None)
    for key, value in given.items():
        model = next((name for name in groups if str(key).startswith(f"{name}:")), None)
        if key in groups:
            by_label = value if labels and isinstance(value, Mapping) else {None: value}
        elif view(key) is not None:
            yield None, view(key), value
            continue
        elif labels and model is not None:
            key, by_label = model, {key.removeprefix(f"{model}:"): value}
        else:
            raise InputError(
                f"threshold names {quoted(key)}, which is not a model with scores"
                f"{' or a label' * bool(labels)}. {suggestion(key, [*groups, *labels])}"
            )
        for label, number in by_label.items():
            if label is not None and view(label) is None:
                raise InputError(
                    f"threshold names {quoted(label)}, which is not a label. "
                    f"{suggestion(label, labels)}"
                )
            yield key, None if label is None else view(label), number
