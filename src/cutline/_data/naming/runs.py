"""Which models are runs of one."""

from collections.abc import Collection, Mapping
from typing import Any

from cutline._data.columns import LABEL, Key, as_list, assignments, matching
from cutline._errors import InputError, option, quoted, suggestion


def given_runs(runs: Any) -> list[tuple[str, str]]:
    """Each model's name, with each name or pattern that is given for it."""
    given = assignments("runs", runs, {"net": "seed*"})
    return [(str(name), str(text)) for name, texts in given for text in as_list(texts) or [""]]


def find_runs(runs: Any, models: Mapping[str, Key]) -> dict[str, dict[str, str]]:
    """From `runs` or from a column of runs. Each model comes with the key of one of its columns."""
    members: dict[str, dict[str, str]] = {}
    for model, key in models.items():
        if key.run is not None:
            members.setdefault(key.name, {})[key.run] = model
    owners: dict[str, str] = {}
    for name, text in given_runs(runs):
        for model in _named(text, models):
            if owners.setdefault(model, name) != name:
                raise InputError(
                    f"{quoted(model)} is a run of both {quoted(owners[model])} and {quoted(name)}. "
                    "Give it to one."
                )
            members.setdefault(name, {})[model] = model
    for name, of_model in members.items():
        if name in models and owners.get(name) != name:
            raise InputError(
                f"{option('runs')} makes a model {quoted(name)}, but there is one already. Give "
                "the runs another name."
            )
        if len({models[model].argument == "predictions" for model in of_model.values()}) > 1:
            raise InputError(
                f"The runs of {quoted(name)} mix scores with predicted labels. Give them one kind."
            )
    return members


def _named(text: str, models: Collection[str]) -> list[str]:
    if named := [text] if text in models else list(matching(text.removesuffix(LABEL), models)):
        return named
    if "," in text:
        return [model for part in text.split(",") for model in _named(part.strip(), models)]
    raise InputError(
        f"{option('runs')} names {quoted(text)}, which is not among the models given as scores, "
        f"predictions or probabilities. {suggestion(text, models)}"
    )
