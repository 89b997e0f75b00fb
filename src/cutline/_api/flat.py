"""A result as one dict of floats, for experiment trackers."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cutline._analysis.records import Findings, ModelResult
from cutline._inference.estimate import Estimate

# MLflow takes keys of up to 250 characters.
_LONGEST = 240
Entries = Iterator[tuple[tuple[Any, ...], Any]]


def flat(findings: Findings) -> dict[str, float]:
    found: dict[str, float] = {}
    repeats: dict[str, int] = {}
    for path, value in _entries(findings):
        key = first = "/".join(map(_part, path))[-_LONGEST:].lstrip("/.")
        # Names that differ only in what a key cannot hold are numbered.
        while key in found:
            repeats[first] = repeats.get(first, 1) + 1
            key = f"{first}_{repeats[first]}"
        found[key] = float(value)
    return found


def _part(name: Any) -> str:
    text = str(name).replace("@", "_at_").replace("<", "lt").replace(">", "gt")
    return re.sub(r"[^\w .-]|^\.|\.$", "_", text) or "_"


def _entries(findings: Findings) -> Entries:
    for name, model in findings.models.items():
        yield from _of_model((name,), model)
    for each in findings.slices or ():
        for name, model in each.models.items():
            yield from _of_metrics((name, each.by, each.value), model.metrics)


def _of_model(path: tuple[Any, ...], model: ModelResult) -> Entries:
    yield from _of_metrics(path, model.metrics)
    if model.rank is not None:
        yield (*path, "rank"), model.rank.value
    if model.review is not None:
        yield (*path, "review_low"), model.review.low
        yield (*path, "review_high"), model.review.high
    for label, metrics in (model.classes or {}).items():
        yield from _of_metrics((*path, label), metrics)
    by_label = {(label,): each for label, each in (model.thresholds or {}).items()}
    for where, threshold in [((), model.threshold), *by_label.items()]:
        if threshold is not None and threshold.value is not None:
            yield (*path, *where, "threshold"), threshold.value


def _of_metrics(path: tuple[Any, ...], metrics: Mapping[str, Estimate]) -> Entries:
    for name, each in metrics.items():
        for suffix, value in (("", each.value), ("_low", each.low), ("_high", each.high)):
            yield (*path, name + suffix), value
