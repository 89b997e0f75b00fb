"""The best model's result for a reader with no statistics: in counts of cases."""

from typing import NamedTuple

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import ModelResult
from cutline._metrics.levels import Counts
from cutline._report.verdict import best_estimate
from cutline._report.words import averaged, interval, percent, some_names

_MEANINGS = {
    "roc_auc": "the chance that a positive case scores above a negative one: 0.5 is a coin toss",
    "average_precision": "precision averaged over all thresholds",
    "precision": "the share of flagged cases that are positive",
    "recall": "the share of positive cases that are flagged",
    "specificity": "the share of negative cases that are left alone",
    "npv": "the share of unflagged cases that are negative",
    "fpr": "the share of negative cases that are flagged",
    "fnr": "the share of positive cases that are missed",
    "flagged": "the share of all cases that are flagged",
    "reviewed": "the share of all cases that are sent to review",
    "f1": "a mean of precision and recall that is high only when both are",
    "accuracy": "the share of cases that get the right answer",
    "youden": "sensitivity plus specificity, less 1",
    "cost": "the mean cost of the errors, for each case",
    "brier": "the mean squared error of the probabilities: lower is better",
    "oe_ratio": "the positives observed over those expected: 1 is right",
    "calibration_intercept": "above 0 if the risks are too low, and below if too high",
    "calibration_slope": "under 1 if the risks are too extreme",
    "lr_pos": "how many times a positive result raises the odds",
    "lr_neg": "what a negative result multiplies the odds by",
}
_MEANINGS |= {"sensitivity": _MEANINGS["recall"], "ppv": _MEANINGS["precision"]}


class Card(NamedTuple):
    title: str
    value: str
    aside: str


def meanings(metrics: list[str]) -> str:
    return " ".join(f"{name} is {_MEANINGS[name]}." for name in metrics if name in _MEANINGS)


def headline(findings: Evaluation) -> str:
    verdict, models = findings.verdict, len(findings.models)
    if verdict.best is None:
        return "No model qualifies"
    if len(verdict.contenders) > 1:
        return f"{verdict.best} looks best, but it is not settled"
    if models > 1:
        return f"{verdict.best} is the {'better' if models == 2 else 'best'} of {models:,} models"
    if (table := _table(findings)) is None:
        return f"{verdict.best} was checked on {findings.rows:,} cases"
    found = percent(table.tp / (table.tp + table.fn)) if table.tp + table.fn else "none"
    if findings.task == "multiclass":
        return f"{verdict.best} gets {found} of the cases right"
    if (review := findings.models[verdict.best].review) is not None:
        return f"{verdict.best} leaves {percent(review.share.value)} of the cases for review"
    return f"{verdict.best} finds {found} of the {'labels' if findings.per_class else 'positives'}"


def _table(findings: Evaluation) -> Counts | None:
    """Over all the views and the runs; with the expected rates, if a threshold was chosen."""
    best = findings.verdict.best or ""
    tables = [findings.tables[run] for run in findings.entrants[best]]
    if any(each is None for each in tables):
        return None
    table = Counts(*np.mean(np.array(tables, float), axis=0).sum(axis=-1)).at_prevalence(
        findings.assumed_prevalence
    )
    if (rates := _expected_rates(findings.models[best])) is None:
        return table
    positives, negatives = table.tp + table.fn, table.fp + table.tn
    tp, fp = rates[0] * positives, (1 - rates[1]) * negatives
    return Counts(tp, fp, positives - tp, negatives - fp)


def _expected_rates(model: ModelResult) -> tuple[float, float] | None:
    expected = dict((not model.review and model.threshold and model.threshold.expected) or ())
    rates = (
        expected.get("recall", expected.get("sensitivity", np.nan)),
        expected.get("specificity", np.nan),
    )
    return None if np.isnan(rates).any() else rates


def outcome(findings: Evaluation) -> tuple[str, list[Card]]:
    """A sentence, and the figures that stand out."""
    if findings.verdict.best is None:
        return "", []
    model, table = findings.models[findings.verdict.best], _table(findings)
    share = findings.assumed_prevalence or findings.prevalence or 0.5
    cases = 1000 if share >= 0.02 else 10_000 if share >= 0.002 else 100_000
    cards = [*_threshold(model), _sureness(findings)]
    if table is None:
        if (
            (ratio := model.metrics.get("oe_ratio")) is None
            or not ratio.value > 0
            or findings.per_class
        ):
            return "", cards
        expects, has = (f"{cases * share / x:,.0f}" for x in (ratio.value, 1))
        card = Card(
            "Positives expected", f"{expects} against {has}", f"observed, of {cases:,} cases."
        )
        return (
            f"Of {cases:,} cases, its risks lead one to expect {expects} positives, and there are "
            f"{has}.",
            [card, *cards],
        )
    if model.review is not None:
        c = model.review.counts
        sides = np.array([[c.fn, c.positives_reviewed, c.tp], [c.tn, c.negatives_reviewed, c.fp]])
        shares = (
            sides / np.maximum(sides.sum(axis=1, keepdims=True), 1e-300) * [[share], [1 - share]]
        )
        (missed, held, found), (cleared, waiting, wrong) = (
            np.round(cases * shares).astype(int).tolist()
        )
        text = (
            f"Of {cases:,} cases, it rules out {missed + cleared:,}, sends {held + waiting:,} to "
            f"review and rules in {found + wrong:,}. It wrongly rules out {missed:,} of the "
            f"{missed + held + found:,} positives, and wrongly rules in {wrong:,} negatives."
        )
        return text, [Card("Sent to review", f"{held + waiting:,} of {cases:,}", "cases."), *cards]
    whole = table.tp + table.fn if findings.per_class else sum(table)
    tp, fp, positives = (
        round(cases * x / (whole or 1)) for x in (table.tp, table.fp, table.tp + table.fn)
    )
    if findings.task == "multiclass":
        card = Card("Right", f"{tp:,} of {cases:,}", "cases get their true class.")
        return f"Of {cases:,} cases, it gets {tp:,} right and {cases - tp:,} wrong.", [card, *cards]
    if findings.per_class:
        text = (
            f"For every {cases:,} true labels here, it finds {tp:,} and adds {fp:,} that are wrong."
        )
    else:
        start = (
            f"Of {cases:,} new cases, it should flag"
            if _expected_rates(model)
            else f"Of {cases:,} cases here, it flags"
        )
        text = (
            f"{start} {tp + fp:,} and find{'s' * (not _expected_rates(model))} {tp:,} of the "
            f"{positives:,} positives."
        )
    return text, [
        Card("Found", f"{tp:,} of {positives:,}", f"The other {positives - tp:,} are missed."),
        Card("False alarms", f"{fp:,}", f"of the {tp + fp:,} that it flags."),
        *cards,
    ]


def _threshold(model: ModelResult) -> list[Card]:
    cut = model.threshold
    if model.review is not None:
        return [
            Card(
                "Review band",
                f"{model.review.low:.4g} to {model.review.high:.4g}",
                "Review the scores between.",
            )
        ]
    if cut is None or cut.value is None:
        return []
    aside = f"Flag a case at or {'below' if cut.side == '<=' else 'above'} this score."
    if cut.range is not None and not cut.guaranteed:
        aside += " The best one plausibly lies from {:.4g} to {:.4g}.".format(*cut.range)
    exact = repr(cut.value)
    return [Card("Threshold", exact if len(exact) <= 10 else f"about {cut.value:.4g}", aside)]


def _sureness(findings: Evaluation) -> Card:
    verdict, level = findings.verdict, percent(findings.level)
    if rivals := verdict.contenders[1:]:
        needed = (
            f" It would take about {verdict.rows_needed:,} rows." if verdict.rows_needed else ""
        )
        return Card(
            "How sure", "Undecided", f"The data cannot rule out {some_names(rivals, 3)}.{needed}"
        )
    if len(findings.models) > 1:
        return Card(
            "How sure", "A clear lead", f"No other model is a contender, with {level} confidence."
        )
    aside = (
        f"With {level} confidence, {averaged(verdict.metric, findings.macro)} lies from "
        f"{interval(best_estimate(findings))}."
    )
    return Card("Measured on", f"{findings.rows:,} cases", aside)
