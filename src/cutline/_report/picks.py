"""Which metrics, pairs, classes and slices the tables and charts show, and in what order."""

import math
from collections.abc import Mapping, Sequence

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Comparison, Slice
from cutline._inference.estimate import Estimate
from cutline._types import Label

# Up to this many classes keep their own order.
IN_ORDER = 12


def main_metrics(findings: Evaluation) -> list[str]:
    """The deciding one and any that is required; then those asked for, or else the usual few."""
    plan, known = findings.plan, [each.name for each in findings.plan.metrics]
    usual = [name for name in ("precision", "recall", "f1", "accuracy", "roc_auc") if name in known]
    usual = [name for name in usual if name != "accuracy" or findings.per_class]
    aim = [findings.options["optimize"]] if findings.options.get("optimize") in known else []
    wanted = plan.asked or [*usual, *aim]
    return list(dict.fromkeys([findings.verdict.metric, *required_metrics(findings), *wanted]))


def main_pairs(findings: Evaluation, most: int) -> list[Comparison]:
    """All of them or, when they are too many to read, those with the best model."""
    pairs, best = findings.comparisons, findings.verdict.best
    if len(pairs) <= most:
        return list(pairs)
    place = {name: k for k, name in enumerate(findings.order)}
    kept = (pair for pair in pairs if best in (pair.a, pair.b, None))
    return sorted(kept, key=lambda pair: place[pair.a] + place[pair.b])[:most]


def required_metrics(findings: Evaluation) -> list[str]:
    return [each.metric.name for each in findings.plan.limits]


def metrics_of(classes: Mapping[Label, Mapping[str, Estimate]]) -> list[str]:
    return list(dict.fromkeys(name for each in classes.values() for name in each))


def class_metric(
    findings: Evaluation, classes: Mapping[Label, Mapping[str, Estimate]], preferred: str = "f1"
) -> str:
    """What to order the classes by: the preferred metric, or else the first."""
    names = metrics_of(classes)
    return preferred if preferred in names else next(iter(names), findings.verdict.metric)


def weakest_first(
    findings: Evaluation, classes: Mapping[Label, Mapping[str, Estimate]], preferred: str = "f1"
) -> list[Label]:
    """Labels that have no threshold come first, and classes with no value last."""
    by = class_metric(findings, classes, preferred)

    def merit(label: Label) -> float:
        value = (
            findings.plan.metric(by).merit(classes[label][by].value)
            if by in classes[label]
            else -math.inf
        )
        return math.inf if math.isnan(value) else value

    return sorted(classes, key=merit)


def slice_model(findings: Evaluation) -> str:
    """Slices are tabled for one model, so that drift can be read down the columns."""
    return findings.verdict.best or next(iter(findings.models))


def slice_metrics(findings: Evaluation) -> list[str]:
    """What is required and what was asked for come first, and the first puts the slices in
    order."""
    known, plan = findings.models[slice_model(findings)].metrics, findings.plan
    first = [findings.verdict.metric] * (not plan.asked or findings.verdict.metric in plan.asked)
    wanted = [*required_metrics(findings), *first, *plan.asked, *main_metrics(findings)]
    return [name for name in dict.fromkeys(wanted) if name in known]


def worst_first(
    slices: Sequence[Slice], findings: Evaluation, metric: str | None = None
) -> list[Slice]:
    """By the model that they are tabled for. Those too small to judge come last."""
    model, name = slice_model(findings), metric or next(iter(slice_metrics(findings)), "")

    def merit(each: Slice) -> tuple[bool, float]:
        own = each.models[model].metrics.get(name)
        value = math.nan if own is None else findings.plan.metric(name).merit(own.value)
        return each.too_small, math.inf if math.isnan(value) else value

    return sorted(slices, key=merit)


def by_column(findings: Evaluation) -> dict[str, list[Slice]]:
    found: dict[str, list[Slice]] = {}
    for each in findings.slices or ():
        found.setdefault(each.by, []).append(each)
    return found
