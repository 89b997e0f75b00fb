"""Runs: the seeds, repeats or readers that count as one model."""

from collections.abc import Mapping, Sequence
from typing import Any

from cutline._data.columns import as_list
from cutline._data.patterns import LABEL, matching
from cutline._errors import InputError, option, quoted, suggestion

Panels = dict[str, dict[str, str]]
"""For each model that has runs: what each run is called there, and among all the models."""


class Run(str):
    """The name of one run in long format, which knows whose it is."""

    model: str
    run: str

    @classmethod
    def of(cls, model: Any, run: Any) -> "Run":
        made = cls(f"{model}:{run}")
        made.model, made.run = str(model), str(run)
        return made


def model_of(name: str) -> str:
    return name.model if isinstance(name, Run) else name


def parsed_runs(runs: Any) -> dict[str, list[str]]:
    """The names and patterns that are given for each."""
    if isinstance(runs, Mapping):
        return {str(name): list(map(str, as_list(each))) for name, each in runs.items()}
    found: dict[str, list[str]] = {}
    for text in as_list(runs):
        if not isinstance(text, str) or "=" not in text:
            raise InputError(
                f"{option('runs')} is {quoted(text)}. Name the model and its runs, as in "
                f"{option('runs', {'net': 'seed*'})}."
            )
        name, _, models = text.partition("=")
        found.setdefault(name, []).append(models)
    return found


def find_panels(runs: Any, models: Sequence[str]) -> Panels:
    panels: Panels = {}
    for model in models:
        if isinstance(model, Run):
            panels.setdefault(model.model, {})[model.run] = str(model)
    if (given := parsed_runs(runs)) and panels:
        raise InputError(f"{option('runs')} and {option('run_column')} do the same. Keep one.")
    owners: dict[str, str] = {}
    for name, texts in given.items():
        for model in (each for text in texts or [""] for each in _named(text, models)):
            if owners.setdefault(model, name) != name:
                raise InputError(
                    f"{quoted(model)} is a run of both {quoted(owners[model])} and {quoted(name)}. "
                    "Give it to one."
                )
            panels.setdefault(name, {})[model] = model
    for name in given:
        if name in models and owners.get(name) != name:
            raise InputError(
                f"{option('runs')} makes a model {quoted(name)}, but there is one already. Give "
                "the runs another name."
            )
    return panels


def _named(text: str, models: Sequence[str]) -> list[str]:
    if found := [text] if text in models else list(matching(text.removesuffix(LABEL), models)):
        return found
    if "," in text:
        return [each for part in text.split(",") for each in _named(part.strip(), models)]
    raise InputError(
        f"{option('runs')} names {quoted(text)}, which is not among the models given as scores, "
        f"predictions or probabilities. {suggestion(text, models)}"
    )
