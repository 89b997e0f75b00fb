"""A saved decision fills in the options that would otherwise be typed again."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from cutline._api.confusion import Confusion
from cutline._api.decision import Decision
from cutline._api.resolved import ARRAY
from cutline._data.columns import LABEL, MODEL_ARGUMENTS, STRATUM, WEIGHT, as_list
from cutline._data.read import read
from cutline._data.rows import Rows
from cutline._data.spec import GateSpec, Spec
from cutline._errors import InputError, joined, listing, option, quoted
from cutline._inference.curve import Orientation
from cutline._policy.deciding import by_label, column_names
from cutline._tasks import task_of

Given = TypeVar("Given", bound=Spec)


def read_confirming(given: Given) -> tuple[Given, Rows, str | None]:
    """The options with the decision's, the rows, and what its model is called among them."""
    if isinstance(given.data, Confusion):
        given = replace(given, **given.data._as_rows())
    if given.decision is None:
        if given.truth is None and not given.gives("correct"):
            raise InputError(f"Name the true labels in {option('truth')}.")
        return given, read(given.data, given), None
    decision = given.decision
    if isinstance(decision, str | os.PathLike):
        decision = Decision.load(decision)
    if not isinstance(decision, Decision):
        raise InputError(f"decision is a {type(decision).__name__}. Pass a Decision, or its path.")
    options = replace(given, **_filled(given, decision), decision=decision)
    # Whether it is a band settles which costs are read.
    reading = replace(options, threshold=decision.threshold)
    data, saved = _read_as_saved(reading, decision)
    names = [name.removesuffix(LABEL) for name in options.compared][:1]
    names = names or [name for name in data.models if name == decision.model]
    name, *more = names or data.models
    if more or name not in data.outputs:
        raise InputError(
            f"The decision is for the model {quoted(decision.model)}, which is not among "
            f"{listing(data.outputs)}. Give it under that name, or alone."
        )
    thresholds: dict[Any, Any] = {} if given.threshold is None else {None: given.threshold}
    thresholds = dict(given.threshold) if isinstance(given.threshold, Mapping) else thresholds
    if name in thresholds or (thresholds and len(data.outputs) == 1):
        fix = f"Leave {quoted(name)} out of {option('threshold')}."
        raise InputError(f"A decision is checked as it was saved. {fix}")
    if decision.threshold is not None:
        thresholds |= {name: decision._threshold_for(data.inputs[name].float32)}
    options = replace(options, **saved, threshold=thresholds or None)
    return options, _as_decided(data, name, decision), name


def _read_as_saved(given: Spec, decision: Decision) -> tuple[Rows, dict[str, Any]]:
    saved = _saved_columns(given, decision)
    try:
        return read(given.data, replace(given, **saved)), saved
    except InputError as error:
        for name, column in saved.items():
            terms = re.split("[*:]", column) if isinstance(column, str) else ()
            if any(f"no column {quoted(term)}" in str(error) for term in (column, *terms)):
                if name == "judge":
                    return _read_as_saved(replace(given, judge=False), decision)
                raise InputError(f"{error} {_made_with(name, column)}") from None
        raise


def _made_with(name: str, column: str) -> str:
    made = f"The decision was made with {option(name, column)}. Give {option(name)} for these rows"
    if name.startswith("cost"):
        return f"{made}."
    # A sample's two columns come and go together.
    unset = ["strata", "weights"] if column in (STRATUM, WEIGHT) else [name]
    none = joined(option(each, "") for each in unset)
    return f"{made} or, if they were drawn in a way that needs none, {none}."


def _saved_columns(given: Spec, decision: Decision) -> dict[str, Any]:
    """How the rows were drawn and what errors cost: as saved, unless the user says otherwise."""
    saved: dict[str, Any] = dict(decision.sampling)
    # A judge only sharpens. Where there is none, an empty truth is refused as ever.
    if "judge" in saved and (saved["judge"] == ARRAY or given.data is None):
        del saved["judge"]
    measured = decision._limits if isinstance(given, GateSpec) else decision.expected
    costed = given.names_cost or any(name.startswith("cost") for name in measured)
    for name in given.costs if costed else ():
        if name == "cost_fn" and decision.abstain:
            continue
        cost = getattr(decision, name)
        if cost is not None or name != "cost_review" or "cost" in decision.expected:
            saved[name] = ARRAY if cost is None else cost
    filled: dict[str, Any] = {}
    for name, value in saved.items():
        told = getattr(given, name)
        blank = [isinstance(text, str) and not text for text in as_list(told)] == [True]
        if name in decision.sampling and (told is False or blank):
            filled[name] = None
        elif told is None:
            if value == ARRAY or (isinstance(value, str) and given.data is None):
                raise InputError(_made_with(name, value))
            filled[name] = value
    return filled


def _filled(given: Spec, decision: Decision) -> dict[str, Any]:
    for name in ("optimize", "guarantee", "rule_out", "rule_in", "abstain", "calibrate"):
        if getattr(given, name, None):
            fix = f"Leave {option(name)} out."
            raise InputError(f"A saved decision is checked, not chosen again. {fix}")
    several = decision.task == "multilabel"
    truth = decision.truth if given.truth is None else given.truth
    if truth is None and not several:
        raise InputError(f"The decision names no column of true labels. Give {option('truth')}.")
    truth = list(map(str, decision.labels)) if truth is None else truth
    by_name = all(isinstance(each, str) for each in as_list(truth))
    found: dict[str, Any] = {"truth": truth, "positive": decision.positive}
    found |= {"prevalence": decision.prevalence, "abstain": list(decision.abstain) or None}
    if isinstance(given, GateSpec):
        found["candidate"] = decision.model
    elif decision.threshold is None and decision.task == "binary" and decision.calibration:
        # It has only risks to measure, and that preset chooses no threshold.
        found["preset"] = "risk"
    if not (several and by_name and isinstance(truth, list | tuple)):
        found["labels"] = list(decision.labels)
    recode = {name: dict(decision.truth_recode) for name in as_list(truth if by_name else "truth")}
    if columns := _own_columns(given, decision):
        if decision.probability_of is not None:
            found["probability_of"] = {decision.model: decision.probability_of}
        recode[decision.probability_of or decision.model] = dict(decision.recode)
    found["recode"] = {name: each for name, each in recode.items() if each} or None
    found = {name: value for name, value in found.items() if getattr(given, name) is None}
    answers = decision.task == "multiclass" and decision.reads != "probabilities"
    if answers and given.missing == "error":
        # An answer that is no class counts as wrong, as it did when the decision was made.
        found["missing"] = "wrong"
    if columns and decision._negated:
        found["lower_is_positive"] = [*as_list(given.lower_is_positive), decision.model]
    return found | columns


def _own_columns(given: Spec, decision: Decision) -> dict[str, Any]:
    """The arguments that name the decision's model, unless the user names the models."""
    named = [each for name in MODEL_ARGUMENTS for each in as_list(getattr(given, name))]
    if given.model_column is None:
        named += as_list(getattr(given, "candidate", None))
    if decision.model_column is not None and given.model_column is None and not named:
        raise InputError(
            "The decision was made from rows of several models. Pass "
            f"{option('model_column', decision.model_column)} and {option('id')} again or, if "
            f"these rows are all its own, name its column in {option(decision.reads)}."
        )
    prefixes, baseline = [decision.model], getattr(given, "baseline", None)
    # A baseline for probabilities is a prefix too, unless it is named as something else.
    otherwise = any(map(given.gives, ("scores", "predictions", "probability_of")))
    if decision.reads == "probabilities" and isinstance(baseline, str) and not otherwise:
        prefixes.append(baseline)
    own = prefixes if decision.model_column is None else []
    if not all(isinstance(each, str) and each in own for each in named):
        return {}
    names = column_names(decision)
    columns: Any = {decision.model: names if by_label(decision) else names[None]}
    in_lists = {label: f"{decision.model}[{k}]" for k, label in enumerate(decision.labels)}
    by_prefix = column_names(decision, decision.model)
    if decision.reads == "probabilities" and names in (in_lists, by_prefix):
        # By its prefix or its column of lists, so that a class too many is noticed.
        columns = prefixes
    return dict.fromkeys(MODEL_ARGUMENTS) | {decision.reads: columns}


def _as_decided(data: Rows, name: str, decision: Decision) -> Rows:
    """With the model's scores running the way they did, and as precise as they were."""
    scores, task = data.outputs[name].scores, task_of(data).name
    if task != decision.task or set(data.labels) != set(decision.labels):
        raise InputError(
            f"The decision is for the labels {listing(decision.labels)}, but these rows have "
            f"{listing(data.labels)}. Correct them, or pass {option('recode')}."
        )
    if task == "binary" and data.positive != decision.positive:
        fix = f"Leave {option('positive')} out."
        raise InputError(f"The decision's positive class is {quoted(decision.positive)}. {fix}")
    if (scores is None) != (decision.reads == "predictions"):
        raise InputError(f"The decision reads {decision.reads}. Give {quoted(name)} as those.")
    turned = (name in data.negated) != decision._negated
    rounded = decision.float32 and not data.inputs[name].float32
    if scores is None or not (turned or rounded or decision.calibration):
        return data
    if data.stream is not None:
        if decision.calibration:
            raise InputError("A decision with a calibration needs the rows in memory.")
        how = "in the direction" if turned else "in float32,"
        raise InputError(
            f"Under bins, give the scores {how} as the decision had them. Or leave bins out."
        )

    def restored(rows: Rows) -> Rows:
        own = np.asarray(rows.outputs[name].scores)
        own = Orientation(turned)(own.astype(np.float32) if rounded else own)
        output = decision._updated(rows.outputs[name]._replace(scores=own))
        labelling = rows.labelling and rows.labelling._replace(pool=restored(rows.labelling.pool))
        return replace(
            rows,
            outputs=rows.outputs | {name: output},
            negated=rows.negated | {name} if decision.side == "<=" else rows.negated - {name},
            calibrations={name: decision._update} if decision._update else {},
            labelling=labelling,
        )

    return restored(data)
