"""The top of the page: the best model's result in counts of cases."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings.models import Cases, band_cases, cases, prevalence, round_number
from cutline._analysis.records import ModelResult
from cutline._report.words import averaged, interval, percent, rows_to_settle, some_names, updated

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
_ONE_ANSWER = "multiclass", "correct"


class Card(NamedTuple):
    title: str
    value: str
    aside: str


class Opening(NamedTuple):
    headline: str
    lead: str
    cards: list[Card]


def meanings(result: Evaluation, metrics: Iterable[str]) -> str:
    known = _MEANINGS
    if result.plan.abstaining:
        known = known | {"accuracy": "the share of the answers given that are right"}
        known |= {"cost": "the mean cost of wrong answers and of reviews, for each case"}
    return " ".join(f"{name} is {known[name]}." for name in metrics if name in known)


def held_back(result: Evaluation) -> str:
    """Which of precision and recall the best model's F1 would gain more from."""
    slope = result.models[result.leader].f1_gradient
    if slope is None or math.isnan(slope.precision):
        return ""
    lower = "precision" if slope.precision > slope.recall else "recall"
    lower = "precision and recall alike" if slope.precision == slope.recall else lower
    return (
        f"The F1 of {result.leader} is held back by {lower}: one more point "
        f"of precision would add {slope.precision:.2f} points to it, and one of recall "
        f"{slope.recall:.2f}."
    )


def opening(result: Evaluation) -> Opening:
    if result.verdict.best is None:
        return Opening("No model qualifies", "", [])
    model, counted = result.models[result.leader], cases(result)
    lead, cards = _in_cases(result, model, counted)
    headline = f"{updated(result, result.leader)} {_standing(result, model, counted)}"
    if any(check.outcome == "fail" and check.slice is None for check in result.checks or ()):
        headline = f"{result.plan.confirming} breaks a requirement of its decision"
    return Opening(headline, lead, [*cards, *_threshold(model), _sureness(result)])


def _standing(result: Evaluation, model: ModelResult, counted: Cases | None) -> str:
    if len(result.verdict.contenders) > 1:
        return "looks best, but it is not settled"
    if (models := len(result.models)) > 1 and sum(
        x.rank is not None for x in result.models.values()
    ) == 1:
        return f"is the only one of {models:,} models that qualifies"
    if models > 1:
        return f"is the {'better' if models == 2 else 'best'} of {models:,} models"
    if counted is None:
        return f"was checked on {result.rows:,} cases"
    if "reviewed" in model.metrics:
        return f"leaves {percent(model.metrics['reviewed'].value)} of the cases for review"
    share = "none" if math.isnan(counted.recall) else percent(counted.recall)
    if result.task in _ONE_ANSWER:
        return f"gets {share} of the cases right"
    return f"finds {share} of the {'labels' if result.per_class else 'positives'}"


def _in_cases(
    result: Evaluation, model: ModelResult, counted: Cases | None
) -> tuple[str, list[Card]]:
    """A sentence, and the figures that stand out."""
    total, per = round_number(result), _per(result)
    if counted is None:
        ratio = model.metrics.get("oe_ratio")
        if ratio is None or not ratio.value > 0 or result.per_class:
            return "", []
        observed = total * prevalence(result)
        expects, has = f"{observed / ratio.value:,.0f}", f"{observed:,.0f}"
        return (
            f"{per}, its risks lead one to expect {expects} positives, and there are {has}.",
            [
                Card(
                    "Positives expected",
                    f"{expects} against {has}",
                    f"observed, of {total:,} cases.",
                )
            ],
        )
    if result.plan.abstaining:
        held = round(total * model.metrics["reviewed"].value)
        wrong = round((total - held) * np.nan_to_num(1 - model.metrics["accuracy"].value))
        return (
            f"{per}, it answers {total - held:,}, of which {wrong:,} wrongly, "
            f"and sends {held:,} to review.",
            [Card("Sent to review", f"{held:,} of {total:,}", "cases.")],
        )
    if model._band is not None:
        (missed, held, found), (cleared, waiting, wrong) = band_cases(result, model._band)
        return (
            f"{per}, it rules out {missed + cleared:,}, sends {held + waiting:,} to "
            f"review and rules in {found + wrong:,}. It wrongly rules out {missed:,} of the "
            f"{missed + held + found:,} positives, and wrongly rules in {wrong:,} negatives.",
            [Card("Sent to review", f"{held + waiting:,} of {total:,}", "cases.")],
        )
    tp, fp, positives, _, expected = counted
    if result.task in _ONE_ANSWER:
        card = Card("Right", f"{tp:,} of {total:,}", "cases get the right answer.")
        return f"{per}, it gets {tp:,} right and {total - tp:,} wrong.", [card]
    found_of = f"{tp:,} of the {positives:,} positives"
    if result.per_class:
        lead = f"Per {total:,} true labels, it finds {tp:,} and adds {fp:,} that are wrong."
    elif expected:
        lead = f"{per}, expect it to flag {tp + fp:,} and find {found_of}."
    else:
        lead = f"{per}, it flags {tp + fp:,} and finds {found_of}."
    each = f"per {total:,}"
    return lead, [
        Card(f"Found, {each}", f"{tp:,} of {positives:,}", f"It misses {positives - tp:,}."),
        Card(f"False alarms, {each}", f"{fp:,}", f"of the {tp + fp:,} that it flags."),
    ]


def _per(result: Evaluation) -> str:
    """So that nobody takes these for counts of their own rows."""
    text = f"Per {round_number(result):,} cases"
    if result.recent and not ((counted := cases(result)) and counted.expected):
        text = f"Over all the periods, and not as they are now: {text.lower()}"
    if result.assumed_prevalence is not None:
        return f"{text}, assuming that {percent(result.assumed_prevalence)} are positive"
    if result.prevalence is None:
        return f"{text} like these"
    return f"{text} that are {percent(result.prevalence)} positive, like these"


def _threshold(model: ModelResult) -> Iterator[Card]:
    threshold = model.threshold
    if model._band is not None:
        scores = "scores" if model.calibration is None else "updated probabilities"
        yield Card("Review band", " to ".join(model._band._texts), f"Review the {scores} between.")
    elif threshold is not None and threshold.value is not None:
        aside = f"Flag a case at or {'below' if threshold.side == '<=' else 'above'} this score."
        if model.review is not None:
            aside = f"Answer from this {'updated ' * bool(model.calibration)}confidence on."
        elif model.calibration is not None:
            aside = "Flag a case at or above this updated probability."
        if threshold.range is not None and not threshold.guaranteed:
            aside += " The best one plausibly lies from {:.4g} to {:.4g}.".format(*threshold.range)
        yield Card("Threshold", threshold._text, aside)


def _sureness(result: Evaluation) -> Card:
    verdict, confidence = result.verdict, f"{percent(result.level)} confidence"
    if rivals := verdict.contenders[1:]:
        aside = f"The data cannot rule out {some_names(rivals, 3)}."
        if verdict.rows_needed:
            aside += f" It would take about {rows_to_settle(result)}."
        return Card("How sure", "Undecided", aside)
    if sum(model.rank is not None for model in result.models.values()) > 1:
        return Card(
            "How sure", "A clear lead", f"No other model is a contender, with {confidence}."
        )
    metric = averaged(result, verdict.metric)
    aside = f"With {confidence}, {metric} lies from {interval(result.best_estimate)}."
    cases = f"{result.labelled:,} labelled cases" if result.labelled else f"{result.rows:,} cases"
    return Card("Measured on", cases, aside)
