"""Rows of which only some have a label: those that do, weighted to stand for the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cutline._columns.labels import Labels, tidy
from cutline._columns.sources import Source
from cutline._columns.text import folded, match_label
from cutline._data.checking.classes import Classes, as_answers, check_probabilities
from cutline._data.columns import JUDGE_ARGUMENTS, STRATUM, WEIGHT, Chunk, Key, as_list
from cutline._data.rows import Labelling, Output, Rows, Verdicts, combined_weights
from cutline._data.slicing import Slices
from cutline._data.spec import Spec
from cutline._errors import InputError, listing, option, quoted
from cutline._kernels.counting import first_highest, stacked
from cutline._types import Array


def sample_columns(source: Source | None, spec: Spec) -> dict[str, Any]:
    """The options that the columns of `cutline.sample` give, unless the user has."""
    columns = {"strata": STRATUM, "weights": WEIGHT}
    unset = (name for name in columns if not spec.gives(name))
    implied = {name: columns[name] for name in unset if source and source.has(columns[name])}
    if implied.keys() == {"strata"} and not spec.gives("weights"):
        raise InputError(f"The rows have {STRATUM} but not {WEIGHT}. Keep both of those columns.")
    return implied


def judged(chunk: Chunk, classes: Classes) -> dict[str, Verdicts]:
    """By model or, for a judge of the truth, under the name ""."""
    by_name: dict[str, list[Key]] = {}
    for key in chunk.keys_for(*JUDGE_ARGUMENTS):
        by_name.setdefault(key.model, []).append(key)
    return {name: _verdicts(chunk, keys, classes) for name, keys in by_name.items()}


def _verdicts(chunk: Chunk, keys: list[Key], classes: Classes) -> Verdicts:
    column, origin = chunk.columns[keys[0]], chunk.origins[keys[0]]
    if isinstance(column, Labels):
        spelled = [v if v is None else match_label(v, classes.labels) for v in column.values]
        answers = as_answers(tidy(column.codes, spelled), classes.labels)
        numbers = [value for value in column.values if value is not None]
        shares = all(not isinstance(value, str) and 0 <= value <= 1 for value in numbers)
        if shares and classes.positive is not None and set(numbers) - set(classes.labels):
            return _of_probability(np.array(column.values, float)[column.codes])
        if answers.values == (None,):
            raise InputError(
                f"{origin.name} holds {listing(column.values, 4)}, but the labels are "
                f"{listing(classes.labels)}. Write them the same way, or rename them as in "
                f"{option('recode', {'OLD': 'NEW'})}."
            )
        codes = classes.codes(answers)
        return Verdicts(np.where(codes == classes.no_answer, 0, codes), codes != classes.no_answer)
    check_probabilities(chunk, keys)
    labels = {k: k.label if k.label is None else match_label(k.label, classes.labels) for k in keys}
    by_class = {label: chunk.columns[key].floats() for key, label in labels.items()}
    if classes.positive is not None and {None, classes.positive} & by_class.keys():
        return _of_probability(by_class.get(None, by_class.get(classes.positive)))
    if lacking := [label for label in classes.labels if label not in by_class]:
        raise InputError(
            f"The judge has no probabilities for {listing(lacking)}. Give {option('judge')} a "
            "column of labels, or the prefix of a column for each class."
        )
    matrix = stacked([by_class[label] for label in classes.labels])
    given = np.asarray(~np.isnan(matrix).any(axis=0))
    matrix = np.nan_to_num(matrix)
    return Verdicts(first_highest(matrix), given, matrix.max(axis=0))


def _of_probability(probability: Any) -> Verdicts:
    positive = (probability >= 0.5).view(np.uint8)
    return Verdicts(positive, ~np.isnan(probability), np.nan_to_num(probability))


def standing_for(
    data: Rows,
    pool: Rows,
    labelled: Array,
    verdicts: Mapping[str, Verdicts],
    spec: Spec,
    unsampled: int,
) -> Rows:
    """The labelled rows, with the weights that make each stratum as large as it is in the pool."""
    if verdicts and "" not in verdicts:
        # Under `correct`, the judge stands in for the models' outputs, and not for the truth.
        outputs = {name: Output(None, 1 - verdicts[name].label) for name in pool.outputs}
        pool = replace(pool, outputs=outputs)
    strata = pool.strata or Slices(np.zeros(len(labelled), np.int32), ("",))
    code, ones = strata.codes.astype(np.intp), np.ones(len(labelled))
    count = ones if pool.frequency is None else pool.frequency
    total: Any = combined_weights(pool.weights, count)
    rows, labels = np.bincount(code, count), np.bincount(code, count * labelled)
    _check_strata(strata, rows, labels, spec)
    counted = isinstance(spec.weights, str) and folded(spec.weights) == WEIGHT
    survey = pool.weights is not None and bool(labelled.all()) and not counted
    cases = rows
    if pool.weights is not None and (counted or survey):
        # Weights that were scaled down still show that the pool was at least this large.
        cases = np.bincount(code, total) / min(pool.weights.min(), 1)
    whole = not (counted or labelled.all())
    unlabelled = np.maximum(1 - labels / cases, 0) if whole or pool.strata else np.zeros(1)
    by = {name: _labelled_first(column, labelled) for name, column in pool.by.items()}
    labelling = Labelling(
        pool=replace(pool, by=by),
        labelled=labelled,
        stratum=code,
        unlabelled=unlabelled,
        whole=whole,
        survey=survey and pool.strata is not None,
        verdicts={name: verdicts.get("") or verdicts[name] for name in data.outputs if verdicts},
        rows=int(rows.sum()) + unsampled,
    )
    weights = data.weights
    if not labelled.all():
        factor = np.bincount(code, total) / np.bincount(code, total * labelled)
        weights = combined_weights(weights, factor[code[labelled]])
    clusters = pool.clusters
    if clusters is not None:
        clusters = np.unique(clusters[labelled], return_inverse=True)[1].astype(np.int32)
    warnings = [*data.warnings, *_notes(labelling)]
    if counted and pool.strata is not None and pool.weights is not None:
        warnings += _sample_notes(pool.weights, code, labelling.rows)
    return replace(
        data,
        weights=weights,
        clusters=clusters,
        clustered_by_id=pool.clustered_by_id,
        by={name: _with_labels(column.take(labelled)) for name, column in by.items()},
        answered=pool.answered,
        labelling=labelling,
        warnings=warnings,
    )


def _check_strata(strata: Slices, rows: Array, labels: Array, spec: Spec) -> None:
    if not len(empty := np.flatnonzero((labels == 0) & (rows > 0))):
        return
    share = labels.sum() / rows.sum()
    wanted = np.minimum(rows, np.maximum(2, np.ceil(share * rows)))[empty]
    names = [name for name in as_list(spec.strata) if isinstance(name, str)]
    column = f" of {quoted(' & '.join(names))}" if 0 < len(names) < 10 else ""
    others = f" In all, {len(empty):,} strata need {wanted.sum():,.0f} labels."
    name, size = quoted(strata.values[empty[0]]), rows[empty[0]]
    raise InputError(
        f"The stratum {name}{column} has {size:,.0f} rows and no label, so nothing stands for "
        f"them. Label {wanted[0]:,.0f} of them, drawn at random, or at least "
        f"{min(size, 2):.0f}.{others if len(empty) > 1 else ''}"
    )


def _sample_notes(weights: Array, code: Array, table_rows: int) -> Iterator[str]:
    """A sample's weights add up to whole strata, and to the pool, unless it was cut or added to."""
    sizes = np.bincount(code, weights)
    if not np.allclose(weights, (sizes / np.maximum(np.bincount(code), 1))[code], 1e-3):
        raise InputError(
            f"{WEIGHT} differs within a stratum, as when one sample is appended to another. "
            "Copy the labels into the file of the larger budget, and evaluate that alone."
        )
    # Weights that a spreadsheet has rounded show nothing.
    exact = (weights != weights.round(5)).any()
    short = table_rows > len(weights) and abs(sizes.sum() / table_rows - 1) > 2e-3
    if short or (exact and np.abs(sizes - sizes.round()).max() > 0.05):
        yield (
            "Some sampled rows seem to have been removed, so the rest stand for only part of the "
            "pool. If they were skipped, keep them with an empty truth."
        )


def _labelled_first(column: Slices, labelled: Array) -> Slices:
    """With the slices that have no label after the others, and left out of the periods."""
    held = np.bincount(column.codes[labelled], None, len(column.values)) > 0
    order = np.argsort(~held, kind="stable")
    times = tuple(time for time, kept in zip(column.times, held, strict=False) if kept)
    values = tuple(column.values[k] for k in order)
    return Slices(order.argsort()[column.codes], values, column.ordered, times)


def _with_labels(column: Slices) -> Slices:
    return column._replace(values=column.values[: column.codes.max() + 1])


def _notes(labelling: Labelling) -> Iterator[str]:
    pool, labelled = labelling.pool, labelling.labelled
    if labelled.all() and pool.strata is not None and pool.weights is None:
        yield (
            f"Every row has a label, so {option('strata')} changes nothing. If these are only the "
            f"labelled rows, add the others with their truth empty, or give {option('weights')}."
        )
    if not (labelled.all() or labelling.whole):
        yield (
            f"{np.count_nonzero(~labelled):,} of the {len(labelled):,} sampled rows came back "
            "without a label. The rest of their strata stand for them, which holds only if they "
            "were not skipped for being hard."
        )
    for name, column in pool.by.items():
        if lacking := len(column.values) - 1 - int(column.codes[labelled].max()):
            yield f"{lacking:,} of the slices of {quoted(name)} have no label, and are left out."
