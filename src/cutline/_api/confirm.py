"""A saved decision fills in the options that would otherwise be typed again."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from cutline._api.deciding import by_label, column_names, threshold_for
from cutline._api.decision import Decision
from cutline._api.make_plan import Confirming
from cutline._api.options import GateOptions, Options
from cutline._data.columns import MODEL_ARGUMENTS, as_list
from cutline._data.dataset import Dataset
from cutline._data.patterns import LABEL
from cutline._data.read import read
from cutline._errors import InputError, listing, option, quoted
from cutline._inference.curve import Scale
from cutline._tasks import task_of

Given = TypeVar("Given", bound=Options)


def read_confirming(given: Given) -> tuple[Given, Dataset, Confirming | None]:
    """The options with the decision's, the rows, and what else there is to check."""
    if given.decision is None:
        return given, read(given.data, given), None
    decision = given.decision
    if isinstance(decision, str | os.PathLike):
        decision = Decision.load(decision)
    if not isinstance(decision, Decision):
        raise InputError(f"decision is a {type(decision).__name__}. Pass a Decision, or its path.")
    options = replace(given, **_filled(given, decision), decision=decision)
    data = read(options.data, options)
    names = [name.removesuffix(LABEL) for name in options.compared][:1]
    names = names or [name for name in data.entrants if name == decision.model]
    names = names or list(data.entrants)
    if len(names) > 1 or names[0] not in data.models:
        raise InputError(
            f"The decision is for the model {quoted(decision.model)}, which is not among "
            f"{listing(data.models)}. Give it under that name, or alone."
        )
    name, cut = names[0], threshold_for(decision, data.inputs[names[0]].float32)
    data = replace(data, warnings=[*data.warnings, *_unsampled(options, decision)])
    data, band = _as_decided(data, name, decision), None
    others = (
        options.threshold if isinstance(options.threshold, Mapping) else {None: options.threshold}
    )
    others = {} if options.threshold is None else dict(others)
    if name in others or (others and len(data.models) == 1):
        raise InputError(f"The decision has its threshold. Leave {option('threshold')} out.")
    if isinstance(cut, tuple):
        if len(data.models) > 1:
            raise InputError("A saved review band is checked by itself. Give no other model.")
        band = Scale(decision.side == "<=").range(cut)
    elif isinstance(cut, Mapping):
        never = Scale(decision.side == "<=")(math.inf)
        others[name] = {label: never if x is None else x for label, x in cut.items()}
    elif cut is not None:
        others[name] = cut
    limits = [*decision.require, *decision.rule_out, *decision.rule_in]
    return replace(options, threshold=others or None), data, Confirming(name, limits, band)


def _unsampled(options: Options, decision: Decision) -> list[str]:
    """New rows may well be drawn in another way, so the old way is never assumed."""
    return [
        f"The decision was made with {option(name, column)}, and these rows are checked without. "
        "If they were drawn in the same way, pass it again."
        for name, column in decision.sampling.items()
        if getattr(options, name, True) is None
    ]


def _filled(given: Options, decision: Decision) -> dict[str, Any]:
    for name in ("optimize", "guarantee", "rule_out", "rule_in"):
        if getattr(given, name, None):
            raise InputError(
                f"A saved decision is checked, not chosen again. Leave {option(name)} out."
            )
    several = decision.task == "multilabel"
    truth = given.truth
    if (
        truth is None
        and (truth := list(map(str, decision.labels)) if several else decision.truth) is None
    ):
        raise InputError(
            f"The decision does not name its column of true labels. Give {option('truth')}."
        )
    found: dict[str, Any] = {
        "truth": truth,
        "positive": decision.positive,
        "prevalence": decision.prevalence,
    }
    if not (several and isinstance(truth, list | tuple) and isinstance(truth[0], str)):
        found["labels"] = list(decision.labels)
    columns = (
        ["truth"] if not all(isinstance(each, str) for each in as_list(truth)) else as_list(truth)
    )
    recode = {name: dict(decision.truth_recode) for name in columns}
    if isinstance(given, GateOptions):
        found["candidate"] = decision.model
    named = [each for name in MODEL_ARGUMENTS for each in as_list(getattr(given, name))]
    named += as_list(getattr(given, "candidate", None)) * (given.model_column is None)
    own = all(isinstance(each, str) and each == decision.model for each in named)
    if decision.model_column is not None and (own := not named) and given.model_column is None:
        raise InputError(
            "The decision was made from rows of several models. Pass "
            f"{option('model_column', decision.model_column)} and {option('id')} again or, if "
            "these rows are all its own, name its column."
        )
    if own:
        names = column_names(decision)
        spec = {decision.model: names if by_label(decision) else names[None]}
        found |= dict.fromkeys(MODEL_ARGUMENTS) | {decision.reads: spec}
        if decision.probability_of is not None:
            found["probability_of"] = {decision.model: decision.probability_of}
        recode[decision.probability_of or decision.model] = dict(decision.recode)
    found["recode"] = {name: each for name, each in recode.items() if each} or None
    found = {k: v for k, v in found.items() if k in MODEL_ARGUMENTS or getattr(given, k) is None}
    if own and decision.side == "<=":
        found["lower_is_positive"] = [*as_list(given.lower_is_positive), decision.model]
    if any("cost" in text for text in (decision.optimize or "", *decision.require)):
        for name in ("cost_fp", "cost_fn"):
            if isinstance(cost := getattr(given, name), int | float) and cost == 1:
                found[name] = getattr(decision, name)
            if found.get(name, cost) is None:
                raise InputError(
                    f"The decision does not name its column of costs. Give {option(name)}."
                )
    return found


def _as_decided(data: Dataset, name: str, decision: Decision) -> Dataset:
    """With the model's scores running the way they did, and as precise as they were."""
    scores, task = data.models[name].scores, task_of(data).name
    if task != decision.task or set(data.labels) != set(decision.labels):
        raise InputError(
            f"The decision is for the labels {listing(decision.labels)}, but these rows have "
            f"{listing(data.labels)}. Correct them, or pass {option('recode')}."
        )
    if task == "binary" and data.positive != decision.positive:
        raise InputError(
            f"The decision's positive class is {quoted(decision.positive)}. Leave "
            f"{option('positive')} out."
        )
    if (scores is None) != (decision.reads == "predictions"):
        raise InputError(f"The decision reads {decision.reads}. Give {quoted(name)} as those.")
    turned = (name in data.negated) != (decision.side == "<=")
    rounded = decision.float32 and not data.inputs[name].float32
    if scores is None or not (turned or rounded):
        return data
    if data.stream is not None:
        how = "in the direction" if turned else "in float32,"
        raise InputError(
            f"Under bins, give the scores {how} as the decision had them. Or leave bins out."
        )
    scores = scores.astype(np.float32) if rounded else scores
    model = data.models[name]._replace(scores=Scale(turned)(scores))
    return replace(
        data,
        models=data.models | {name: model},
        negated=data.negated ^ {name} if turned else data.negated,
    )
