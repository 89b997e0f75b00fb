"""From a decision and a model's output to each row's answer."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.labels import Labels
from cutline._columns.sources import Source, in_memory
from cutline._data.checking.classes import Classes
from cutline._data.checking.misread import check_score_codes
from cutline._data.checking.output import new_output, yes_and_no
from cutline._data.columns import MODEL, Chunk, Key, for_label
from cutline._data.fetching import read_columns, requests
from cutline._data.naming.models import holds_lists, model_columns, without_more_classes
from cutline._data.opening import open_source
from cutline._data.parts import located
from cutline._data.reading import recoded
from cutline._data.rows import Output
from cutline._data.spec import Spec
from cutline._data.streaming.chunks import Formula, engine_for
from cutline._errors import InputError, listing, option, quoted
from cutline._policy.saved import Saved
from cutline._types import Array, Label


class Answers(NamedTuple):
    codes: Array
    """Each row's place among the decision's actions; or a row of 0 and 1 for each label."""
    missing: Array
    output: Output
    """What they were decided from."""


def by_label(decision: Saved) -> bool:
    """Whether the model has a column for each label."""
    return decision.task == "multilabel" or decision.reads == "probabilities"


def column_names(decision: Saved, given: str | None = None) -> dict[Label | None, str]:
    """`given` is a column, or a prefix. A model that was given as arrays goes by its name."""
    if given is None and isinstance(decision.columns, Mapping):
        return {label: decision.columns[label] for label in decision.labels}
    name = given or str(decision.columns or decision.model)
    if not by_label(decision):
        return {None: name}
    return {label: for_label(name, label) for label in decision.labels}


def wanted_from(source: Source, decision: Saved, given: str | None = None) -> dict[Key, Any]:
    names = column_names(decision, given)
    of_classes = decision.reads == "probabilities"
    if of_classes and not (given or decision.columns) and all(map(source.has, names)):
        # It was given as a frame of its own, with a column named for each class.
        names = {label: str(label) for label in names}
    columns = {label: located(source, name) for label, name in names.items()}
    if of_classes:
        used = list(decision.sampling.values())
        columns = without_more_classes(source, columns, given or decision.model, used)
    wanted = {Key(decision.reads, decision.model, label): columns[label] for label in columns}
    if decision.probability_of is not None:
        wanted[Key("probability_of", decision.model)] = located(source, decision.probability_of)
    if decision.model_column is not None and source.has(decision.model_column):
        wanted[MODEL] = source.find(decision.model_column)
    return wanted


def _from_arrays(decision: Saved, data: Any) -> dict[Key, Any]:
    if decision.probability_of is not None:
        raise InputError(
            f"The score is the probability of the class in {quoted(decision.probability_of)}. Pass "
            "a table that has both columns."
        )
    list_in_each_cell = getattr(data, "ndim", 2) == 1 and holds_lists(data)
    if not by_label(decision) or (decision.reads == "probabilities" and list_in_each_cell):
        return {Key(decision.reads): np.array([data]) if np.isscalar(data) else data}
    (columns,) = model_columns(None, decision.model, data, decision.labels).values()
    return {Key(decision.reads, "", label): column for label, column in columns.items()}


def _for_rows(
    decision: Saved, data: Any, pick: Callable[[Answers], Array], dtype: Any, lists: bool
) -> Any:
    """An array of what is picked from the answers or, for Dask and Spark, a lazy column."""
    engine = engine_for(data)
    if engine is None and type(data).__module__.startswith("pyspark.sql"):
        raise InputError("Pass the Spark frame itself, in which the decision finds its columns.")
    source: Source | None = engine or in_memory(data)
    if isinstance(data, str | os.PathLike):
        source = open_source(data, Spec(scores=list(column_names(decision).values())))
    wanted = _from_arrays(decision, data) if source is None else wanted_from(source, decision)

    def values(rows: Source | None) -> Array:
        return pick(answers(decision, read_columns(rows, wanted, decision.labels), None))

    if engine is None:
        return values(source)
    names = list(dict.fromkeys(name for name, _ in requests(wanted)))
    return engine.column(Formula(values, np.dtype(dtype), lists), names)


def predict_proba(decision: Saved, data: Any) -> Any:
    if decision.calibration is None:
        raise InputError(
            "The decision leaves the model's probabilities as they are. To update them, evaluate "
            f"with {option('calibrate', 'logistic')}."
        )
    many = decision.task == "multiclass"
    return _for_rows(decision, data, lambda rows: np.asarray(rows.output.scores).T, float, many)


def predict(decision: Saved, data: Any) -> Any:
    if not decision._policy(False).acts:
        raise InputError(
            "The decision has no threshold. Use predict_proba, or evaluate again with "
            f"{option('threshold')}."
        )
    if decision.task == "multilabel":
        return _for_rows(decision, data, lambda rows: rows.codes.T.astype(np.int64), np.int64, True)
    labels = decision._actions
    alike = len(set(map(type, labels))) == 1 and not isinstance(labels[0], str)
    actions = np.array(labels, None if alike else object)
    return _for_rows(decision, data, lambda rows: actions[rows.codes], actions.dtype, False)


def answers(decision: Saved, chunk: Chunk, missing: str | None) -> Answers:
    """`missing` is "error" or "drop", or None where there is no such option."""
    columns, origins = dict(chunk.columns), chunk.origins
    models = columns.pop(MODEL, None)
    if models and (others := [name for name in models.values if str(name) != decision.model]):
        fix = f"The decision is for {quoted(decision.model)}. Keep only its rows."
        raise origins[MODEL].error(models.where(others), f"names {listing(others, 3)}", fix)
    for key, column in columns.items():
        if decision.recode and (isinstance(column, Labels) or decision.probability_of is None):
            columns[key] = recoded(column, dict(decision.recode))
        if key.argument == "scores":
            check_score_codes(Chunk(columns, origins), key, dict(decision.recode), None)
    classes = Classes(decision.labels, decision.positive)
    if decision.task == "multilabel":
        classes = yes_and_no(list(columns.values()), decision.positive, decision.negative)
    output, unanswered = new_output(
        Chunk(columns, origins),
        classes,
        negated=decision._negated,
        logits=decision._update is not None and decision._update.least is None,
        float32=decision.float32,
        missing=missing,
    )
    output = decision._updated(output)
    policy = decision._policy(float32=getattr(output.scores, "dtype", None) == np.float32)
    actions = policy.act(output)
    if decision.task != "multiclass":
        actions = actions.view(np.uint8)
    return Answers(actions[0] if decision.task == "binary" else actions, unanswered, output)
