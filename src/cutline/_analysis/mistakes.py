"""The rows that each model gets most confidently wrong."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis.measure import Measured
from cutline._inference.samples.ranked import Ranked
from cutline._metrics.levels import NEGATIVE, POSITIVE
from cutline._tasks.answers import confidence
from cutline._types import Array, Label

MOST = 100
_FIRST_ROWS = 1 << 16


class Mistakes(NamedTuple):
    """One model's, the worst first."""

    rows: Array
    """Their ids, or their positions in the input."""
    label: Array
    """With several labels, the one that is wrong."""
    truth: Array
    prediction: Array
    score: Array


def mistakes(measured: Measured) -> Iterator[tuple[str, Mistakes]]:
    if not measured.data.labels:
        return
    data = measured.data
    find = _most_probable if measured.task.name == "multiclass" else _beyond_thresholds
    for name in measured.request.policies:
        entries, *columns = find(measured, name)
        if data.ids is not None:
            rows = np.array([data.ids.values[k] for k in data.ids.codes[entries]], object)
        else:
            rows = entries if data.positions is None else data.positions[entries]
        yield name, Mistakes(rows, *columns)


def _worst(sureness: Array) -> Array:
    """Ties go by their order."""
    least = np.partition(sureness, -MOST)[-MOST] if len(sureness) > MOST else -np.inf
    near = np.flatnonzero(sureness >= least)
    return np.asarray(near[np.argsort(-sureness[near], kind="stable")[:MOST]])


def _farthest_wrong(ranked: Ranked, high: Any, low: Any) -> Array:
    """Of the negatives from `high` on and the positives under `low`, at least the worst of each.

    No row can be among those that is outdone by enough of the first rows.
    """
    cell, known = ranked.cell, np.ones(1, bool) if ranked.known is None else ranked.known
    first = np.sort(cell[:_FIRST_ROWS] if known.all() else cell[known][:_FIRST_ROWS])
    top, bottom = first[first % 2 == NEGATIVE][MOST:], first[first % 2 == POSITIVE][:-MOST]
    above = top.min(initial=2 * ranked.levels.cut(high) - 1)
    below = bottom.max(initial=2 * ranked.levels.cut(low))
    negative = ranked.side.view(bool)
    return np.flatnonzero(((cell <= above) & negative | (cell >= below) & ~negative) & known)


def _beyond_thresholds(measured: Measured, name: str) -> tuple[Array, ...]:
    """By how far their scores are on the wrong side."""
    sample, data, parts = measured.overall.holding(name), measured.data, []
    scores = data.outputs[name].scores
    policy = measured.policies[name]
    for view, ranked in enumerate(sample.rankings(name)):
        # In a review band, a positive is missed only under the low end.
        cuts = policy.thresholds[view :: len(measured.task.view_labels)]
        low, threshold = cuts[0], cuts[-1]
        wrong = _farthest_wrong(ranked, threshold, low)
        own = np.full(len(wrong), np.nan) if scores is None else np.atleast_2d(scores)[view, wrong]
        ends = np.where(ranked.side[wrong], np.float64(threshold), np.float64(low))
        beyond = np.where(np.isfinite(ends), np.abs(own - ends), 0)
        kept = _worst(beyond := np.nan_to_num(beyond))
        columns = beyond, wrong, np.full(len(wrong), view), ranked.side[wrong], own
        parts.append([column[kept] for column in columns])
    distance, *others = map(np.concatenate, zip(*parts, strict=True))
    entries, views, side, score = (each[_worst(distance)] for each in others)
    sides: list[Label | None] = [1, 0]
    if data.positive is not None:
        sides = [data.positive, next((k for k in data.labels if k != data.positive), None)]
    named, labels = np.array(sides, object), np.array(measured.task.view_labels, object)
    return entries, labels[views], named[side], named[1 - side], policy.orientation(score)


def _most_probable(measured: Measured, name: str) -> tuple[Array, ...]:
    """By the probability of the class that was wrongly predicted."""
    data, policy, output = measured.data, measured.policies[name], measured.data.outputs[name]
    predicted = policy.act(output)
    reviewed = measured.task.reviewed(predicted) if policy.reviews else np.False_
    wrong = np.flatnonzero((predicted != data.truth) & ~reviewed)
    own = np.full(len(wrong), np.nan) if output.scores is None else confidence(output.take(wrong))
    kept, labels = _worst(np.nan_to_num(own)), np.array([*data.labels, None], object)
    truth = labels[data.truth[wrong[kept]]]
    return wrong[kept], truth, truth, labels[predicted[wrong[kept]]], own[kept]
