"""Runs: the seeds, repeats or readers that count as one model."""

from collections.abc import Collection, Mapping
from typing import Any

from cutline._data.columns import Key, as_list, assignments
from cutline._data.patterns import LABEL, matching
from cutline._errors import InputError, option, quoted, suggestion

Runs = dict[str, dict[str, str]]
"""For each model that has runs: what each run is called there, and among all the models."""


def parsed_runs(runs: Any) -> dict[str, list[str]]:
    """The names and patterns that are given for each."""
    if isinstance(runs, Mapping):
        return {str(name): list(map(str, as_list(each))) for name, each in runs.items()}
    patterns: dict[str, list[str]] = {}
    for name, pattern in assignments("runs", runs, {"net": "seed*"}):
        patterns.setdefault(name, []).append(pattern)
    return patterns


def find_runs(runs: Any, models: Mapping[str, Key]) -> Runs:
    """From `runs` or from a column of runs. Each model comes with the key of one of its columns."""
    found: Runs = {}
    for model, key in models.items():
        if key.run is not None:
            found.setdefault(key.name, {})[key.run] = model
    if (given := parsed_runs(runs)) and found:
        raise InputError(f"{option('runs')} and {option('run_column')} do the same. Keep one.")
    owners: dict[str, str] = {}
    for name, texts in given.items():
        for model in (model for text in texts or [""] for model in _named(text, models)):
            if owners.setdefault(model, name) != name:
                raise InputError(
                    f"{quoted(model)} is a run of both {quoted(owners[model])} and {quoted(name)}. "
                    "Give it to one."
                )
            found.setdefault(name, {})[model] = model
    for name in given:
        if name in models and owners.get(name) != name:
            raise InputError(
                f"{option('runs')} makes a model {quoted(name)}, but there is one already. Give "
                "the runs another name."
            )
    for name, members in found.items():
        if len({models[model].argument == "predictions" for model in members.values()}) > 1:
            raise InputError(
                f"The runs of {quoted(name)} mix scores with predicted labels. Give them one kind."
            )
    return found


def _named(text: str, models: Collection[str]) -> list[str]:
    if found := [text] if text in models else list(matching(text.removesuffix(LABEL), models)):
        return found
    if "," in text:
        return [each for part in text.split(",") for each in _named(part.strip(), models)]
    raise InputError(
        f"{option('runs')} names {quoted(text)}, which is not among the models given as scores, "
        f"predictions or probabilities. {suggestion(text, models)}"
    )
