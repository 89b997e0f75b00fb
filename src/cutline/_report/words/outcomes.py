"""The top of the page: the best model's result in counts of cases."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings.models import Cases, band_cases, cases, prevalence, round_number
from cutline._analysis.records import Lead, ModelResult
from cutline._report.words import interval, percent, some_names
from cutline._report.words.spelling import averaged, updated
from cutline._report.words.verdict import rows_to_settle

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


def ranges_won(leads: Sequence[Lead]) -> str:
    return some_names((f"{x.model} from {x.low:.3g} to {x.high:.3g}" for x in leads), 8)


def least_cost(result: Evaluation) -> Iterator[str]:
    """Only where more than one model wins somewhere."""
    by_prevalence, by_costs = result.verdict.best_by_prevalence, result.verdict.best_by_cost_ratio
    for title, leads in {"prevalence": by_prevalence, "cost_fn / cost_fp": by_costs}.items():
        if leads is not None and len(leads) > 1:
            yield f"Least cost on these rows, by {title}: {ranges_won(leads)}."


def opening(result: Evaluation) -> tuple[str, str, list[Card]]:
    """The headline, a sentence in counts of cases, and the figures that stand out."""
    if result.verdict.best is None:
        return "No model qualifies", "", []
    model, counted = result.models[result.leader], cases(result)
    headline = f"{updated(result, result.leader)} {_standing(result, model, counted)}"
    if any(check.outcome == "fail" and check.slice is None for check in result.checks or ()):
        headline = f"{result.plan.confirming} breaks a requirement of its decision"
    cards = [*_threshold(model), _sureness(result)]
    if counted and not (model.review or result.plan.abstaining or result.task in _ONE_ANSWER):
        (tp, fp, positives, *_), each = counted, f"per {round_number(result):,}"
        found = Card(f"Found, {each}", f"{tp:,} of {positives:,}", f"It misses {positives - tp:,}.")
        alarms = Card(f"False alarms, {each}", f"{fp:,}", f"of the {tp + fp:,} that it flags.")
        cards = [found, alarms, *cards]
    return headline, _in_cases(result, model, counted), cards


def _standing(result: Evaluation, model: ModelResult, counted: Cases | None) -> str:
    if len(result.verdict.contenders) > 1:
        return "looks best, but it is not settled"
    if (models := len(result.models)) > 1 and _ranked(result) == 1:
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


def _ranked(result: Evaluation) -> int:
    return sum(model.rank is not None for model in result.models.values())


def _in_cases(result: Evaluation, model: ModelResult, counted: Cases | None) -> str:
    total, per = round_number(result), _per(result, counted)
    if counted is None:
        ratio = model.metrics.get("oe_ratio")
        if ratio is None or not ratio.value > 0 or result.per_class:
            return ""
        observed = total * prevalence(result)
        expects = f"expect {observed / ratio.value:,.0f} positives"
        return f"{per}, its risks lead one to {expects}, and there are {observed:,.0f}."
    if result.plan.abstaining:
        held = round(total * model.metrics["reviewed"].value)
        wrong = round((total - held) * np.nan_to_num(1 - model.metrics["accuracy"].value))
        answers = f"answers {total - held:,}, of which {wrong:,} wrongly"
        return f"{per}, it {answers}, and sends {held:,} to review."
    if model._band is not None:
        (missed, held, found), (cleared, waiting, wrong) = band_cases(result, model._band)
        return (
            f"{per}, it rules out {missed + cleared:,}, sends {held + waiting:,} to "
            f"review and rules in {found + wrong:,}. It wrongly rules out {missed:,} of the "
            f"{missed + held + found:,} positives, and wrongly rules in {wrong:,} negatives."
        )
    tp, fp, positives, _, expected = counted
    if result.task in _ONE_ANSWER:
        return f"{per}, it gets {tp:,} right and {total - tp:,} wrong."
    if result.per_class:
        return f"Per {total:,} true labels, it finds {tp:,} and adds {fp:,} that are wrong."
    flags, finds = ("expect it to flag", "find") if expected else ("it flags", "finds")
    return f"{per}, {flags} {tp + fp:,} and {finds} {tp:,} of the {positives:,} positives."


def _per(result: Evaluation, counted: Cases | None) -> str:
    """So that nobody takes these for counts of their own rows."""
    text = f"Per {round_number(result):,} cases"
    if result.recent and not (counted and counted.expected):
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
    if _ranked(result) > 1:
        aside = f"No other model is a contender, with {confidence}."
        return Card("How sure", "A clear lead", aside)
    metric = averaged(result, verdict.metric)
    aside = f"With {confidence}, {metric} lies from {interval(result.best_estimate)}."
    cases = f"{result.labelled:,} labelled cases" if result.labelled else f"{result.rows:,} cases"
    return Card("Measured on", cases, aside)
