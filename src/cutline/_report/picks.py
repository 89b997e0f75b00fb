"""Which metrics, pairs and slices the tables and charts show, and in what order."""

from collections.abc import Sequence

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Comparison, Slice

# Up to this many classes keep their own order.
IN_ORDER = 12


def required_metrics(result: Evaluation) -> list[str]:
    return [requirement.metric.name for requirement in result.plan.limits]


def main_metrics(result: Evaluation) -> list[str]:
    """The deciding one and any that is required; then those asked for, or else the usual few."""
    known = [metric.name for metric in result.plan.metrics]
    accuracy = "accuracy" if result.per_class else None
    usual = ["precision", "recall", "f1", accuracy, "roc_auc", result.options.get("optimize")]
    if result.plan.band or result.plan.abstaining:
        usual += ["reviewed", "cost"]
    if result.calibrations:
        usual.insert(0, "brier")
    wanted = result.plan.asked or [name for name in usual if name and name in known]
    return list(dict.fromkeys([result.verdict.metric, *required_metrics(result), *wanted]))


def slice_metrics(result: Evaluation) -> list[str]:
    """Those that are required or were asked for lead. The first puts the slices in order."""
    asked, deciding = result.plan.asked, result.verdict.metric
    first = [deciding] if not asked or deciding in asked else []
    wanted = dict.fromkeys([*required_metrics(result), *first, *asked, *main_metrics(result)])
    return [name for name in wanted if name in result.models[result.leader].metrics]


def main_pairs(result: Evaluation, most: int) -> list[Comparison]:
    """All of them or, when they are too many to read, those with the best model."""
    if len(result.comparisons) <= most:
        return list(result.comparisons)
    place = {name: k for k, name in enumerate(result.order)}
    kept = (pair for pair in result.comparisons if result.verdict.best in (pair.a, pair.b, None))
    return sorted(kept, key=lambda pair: place[pair.a] + place[pair.b])[:most]


def worst_first(
    result: Evaluation, slices: Sequence[Slice], metric: str | None = None
) -> list[Slice]:
    """By the leading model. Those too small to judge come last."""
    name = metric or next(iter(slice_metrics(result)), "")
    best = result.leader
    return sorted(slices, key=lambda s: (s.too_small, result.merit(s.models[best].metrics, name)))
