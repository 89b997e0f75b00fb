"""What the best model does with a round number of cases, for a reader with no statistics."""

import math
from typing import NamedTuple

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Review
from cutline._metrics.levels import Counts


class Cases(NamedTuple):
    """Out of `round_number` cases or, with many classes or labels, true labels."""

    tp: int
    fp: int
    positives: int
    recall: float
    expected: bool
    """Whether they are those to expect on new rows, since these rows chose the threshold."""


def prevalence(result: Evaluation) -> float:
    return result.assumed_prevalence or result.prevalence or 0.5


def round_number(result: Evaluation) -> int:
    """Enough cases to hold some twenty positives."""
    share = prevalence(result)
    return 1000 if share >= 0.02 else 10_000 if share >= 0.002 else 100_000


def cases(result: Evaluation) -> Cases | None:
    """Over all its views and runs. None if it has no threshold."""
    tables = [result.tables[run] for run in result.entrants[result.leader]]
    if any(table is None for table in tables):
        return None
    table = Counts(*np.mean(np.array(tables, float), axis=0).sum(axis=-1))
    tp, fp, fn, tn = table.at_prevalence(result.assumed_prevalence)
    positives, negatives = tp + fn, fp + tn
    model = result.models[result.leader]
    rates = dict((not model.review and model.threshold and model.threshold.expected) or ())
    recall = rates.get("recall", rates.get("sensitivity", math.nan))
    fpr = 1 - rates.get("specificity", math.nan)
    if expected := not math.isnan(recall + fpr):
        tp, fp = recall * positives, fpr * negatives
    whole = positives if result.per_class else positives + negatives
    scaled = [round(round_number(result) * rows / (whole or 1)) for rows in (tp, fp, positives)]
    return Cases(
        scaled[0], scaled[1], scaled[2], tp / positives if positives else math.nan, expected
    )


def band_cases(result: Evaluation, review: Review) -> list[list[int]]:
    """The positives and then the negatives that are ruled out, reviewed and ruled in."""
    sides, share = np.array(review.counts.by_action), prevalence(result)
    shares = sides / np.maximum(sides.sum(axis=1, keepdims=True), 1e-300) * [[share], [1 - share]]
    return list(np.round(round_number(result) * shares).astype(int).tolist())
