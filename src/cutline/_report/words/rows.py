"""What was evaluated, in words."""

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._data.columns import STRATUM, WEIGHT
from cutline._errors import joined, quoted
from cutline._metrics.metric import CountMetric
from cutline._metrics.outcomes import Flagging
from cutline._report.words import percent, plural
from cutline._report.words.findings import method_notes


def describe_rows(result: Evaluation) -> str:
    """What was evaluated, and how to read the table of models."""
    text, models = " ".join([population(result), *method_notes(result)]), result.models.values()
    if any(model.runs for model in models):
        text += " Those of a mean over runs include the variation between runs."
    if result.macro:
        text += " A macro average weighs all classes alike, and can hide a weak one."
    bounds = [estimate.error_bound for model in models for estimate in model.metrics.values()]
    if far := max((bound for bound in bounds if bound and bound > 0), default=0):
        # With room for the rounding, which must not shrink a bound.
        within = f"{1.05 * far:.1e}"
        text += f" Scores were binned: counts are exact, and other values are within {within}."
    if any(model.threshold and model.threshold.expected for model in models):
        text += " Expected values are for new rows; the rest are measured on these."
    return text


def population(result: Evaluation) -> str:
    """What was evaluated, how its rows were counted, and what the brackets are."""
    weighted = result.options.get("weights", WEIGHT) != WEIGHT
    text = plural(result.rows, "weighted row" if weighted else "row")
    if result.labelled is not None:
        text += f", {result.labelled:,} of them labelled"
    if result.clusters is not None:
        text += f" in {result.clusters:,} clusters"
    if result.plan.cross_validated:
        text += ", predicted out-of-fold"
    if result.prevalence is not None:
        text += f", {percent(result.prevalence)} positive ({quoted(result.positive)})"
        if weighted:
            share = result.positive_rows / (result.labelled or result.rows)
            text += f" by weight and {percent(share)} by rows"
    elif result.labels:
        what = "labels" if result.task == "multilabel" else "classes"
        cells = next(iter(result.runs.values())).cells
        true = {truth for truth, _, _ in cells} if cells else result.labels
        text += f", with {len(true):,} {what}"
    if result.plan.abstaining:
        text += ". Accuracy is that of the answers given"
    if result.plan.band:
        text += f". {_ends_of_band(result)}"
    if result.assumed_prevalence is not None:
        text += f". Metrics assume {percent(result.assumed_prevalence)}; counts are as observed"
    return f"{text}.{sampled(result)} In brackets are {percent(result.level)} intervals."


def _ends_of_band(result: Evaluation) -> str:
    ends = {Flagging.NOT_NEGATIVE: "out", Flagging.POSITIVE: "in"}
    counted = [metric for metric in result.plan.metrics if isinstance(metric, CountMetric)]
    clauses = [
        f"the end that rules {end} gives {joined(names)}"
        for flagging, end in ends.items()
        if (names := [x.name for x in counted if x.flagging is flagging and x.name != "cost"])
    ]
    return f"Of the band, {'; '.join(clauses)}" if clauses else "Some rows go to review"


def sampled(result: Evaluation | Gated) -> str:
    """Said of rows that `sample` chose, since nobody need have named its columns."""
    if result.options.get("weights") != WEIGHT:
        return ""
    strata = f" and the strata of {STRATUM}" if "strata" in result.options else ""
    return f" The sample stands for its pool, by the weights of {WEIGHT}{strata}."
