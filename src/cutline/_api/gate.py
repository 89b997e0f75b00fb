"""`cutline.gate`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from cutline._analysis.checks import Rule, judge
from cutline._analysis.measure import Policies
from cutline._analysis.records import Judgement
from cutline._api.confirm import read_confirming
from cutline._api.plan import (
    abstain_limits,
    checked_thresholds,
    find_metric,
    parse_requirements,
    plan_of,
)
from cutline._api.policies import policies_of
from cutline._api.resolved import resolved
from cutline._api.result import GateResult
from cutline._columns.numbers import as_number
from cutline._data.columns import LABEL, as_list
from cutline._data.rows import Rows
from cutline._data.spec import GateSpec, taking
from cutline._errors import InputError, option, quoted, suggestion, warn
from cutline._metrics.metric import Metric, ScoreMetric, ThresholdMetric
from cutline._policy.notes import IdleBaseline, Note
from cutline._policy.plan import Requirement
from cutline._records import public_fields
from cutline._report.worded import warned
from cutline._tasks import task_of

_NO_CHECKS = (
    "The gate has no checks. Give margins, with a baseline; require; or max_gap or min_ratio, "
    "with by."
)


@taking(GateSpec)
def gate(given: GateSpec) -> GateResult:
    """Decide whether a model may be released: "pass", "fail" or "undecided".

    Every check is made on all the rows and in every slice. To pass, each must be shown to hold;
    to fail, one must be shown to be broken. Metrics of counts need `threshold`: the gate never
    chooses one.

    >>> import cutline
    >>> rows = {"y": [0, 0, 1, 1] * 50, "old": [1, 3, 2, 4] * 50, "new": [1, 2, 3, 4] * 50}
    >>> margins = {"roc_auc": 0.01}
    >>> cutline.gate(rows, truth="y", candidate="new", baseline="old", margins=margins).outcome
    'pass'
    """
    margins, require, baseline = given.margins, given.require, given.baseline
    sliced = bool(given.max_gap or given.min_ratio)
    if not (margins or as_list(require) or sliced or given.abstain or given.decision):
        raise InputError(_NO_CHECKS)
    if margins and baseline is None:
        raise InputError("margins compare the candidate with a baseline. Name one, or use require.")
    for name, sizes in {
        "margins": margins,
        "max_gap": given.max_gap,
        "min_ratio": given.min_ratio,
    }.items():
        if sizes is not None and not isinstance(sizes, Mapping):
            raise InputError(
                f"{name} is {quoted(sizes)}. Give a dict, such as {{'roc_auc': 0.01}}."
            )
    if given.candidate is None and given.decision is None:
        raise InputError(f"The gate judges one model. Name it in {option('candidate')}.")
    given, dataset, confirming = read_confirming(given)
    names = [name.removesuffix(LABEL) for name in given.compared]
    if baseline is not None and len(names) == 1:
        raise InputError(f"The candidate and the baseline are both {quoted(names[0])}. Name two.")
    require = list(
        dict.fromkeys([*(given.decision._limits if confirming else ()), *as_list(require)])
    )
    if not (margins or require or sliced or given.abstain):
        raise InputError(f"The decision has no requirement. {_NO_CHECKS}")
    for role, name in zip(("candidate", "baseline"), names, strict=False):
        if name not in dataset.models:
            raise InputError(
                f"The {role} {quoted(name)} is not a model. {suggestion(name, dataset.models)}"
            )
    thresholds = checked_thresholds(given, dataset)
    find = partial(find_metric, options=given, data=dataset)
    rules = [Rule("margin", _margin(find(name), size)) for name, size in (margins or {}).items()]
    limits = parse_requirements([*require, *abstain_limits(given, find)], find, task_of(dataset))
    rules += [Rule("require", limit) for limit in limits]
    rules += [Rule("gap", _gap(find(name), size)) for name, size in (given.max_gap or {}).items()]
    rules += [
        Rule("ratio", _ratio(find(name), size)) for name, size in (given.min_ratio or {}).items()
    ]
    if sliced:
        _check_slices(dataset, option("max_gap" if given.max_gap else "min_ratio"))
    metrics = [rule.requirement.metric for rule in rules]
    _check_outputs(rules, names, dataset)
    # With nothing to compare, a baseline has no part in the outcome.
    judged = names if margins else names[:1]
    dataset = dataset.keeping(judged)
    plan = replace(plan_of(given, dataset, metrics, metrics[0]), gaps=sliced)
    policies = policies_of(dataset, plan, thresholds)
    _check_thresholds(policies, dataset, rules)
    gated, notes = judge(dataset, plan, policies, rules)
    notes = [Note(IdleBaseline(name)) for name in names[len(judged) :]] + notes
    described = resolved(replace(given, require=require or None), dataset, plan, False)
    gated = warned(replace(gated, options=described), notes)
    for text in gated.warnings:
        warn(text)
    return GateResult(**public_fields(gated, Judgement), _gated=gated)


def _margin(metric: Metric, size: Any) -> Requirement:
    if not abs(as_number(size, f"The margin for {metric.name}")) < metric.range(paired=True)[1]:
        raise InputError(
            f"The margin for {metric.name} is {size}. Give how much worse the candidate may be, "
            "on the metric's own scale: 0.01 for one point of AUC. With -0.01, it must be better "
            "by that much."
        )
    return Requirement(metric, metric.sign, -metric.sign * float(size) + 0.0)


def _gap(metric: Metric, size: Any) -> Requirement:
    if not 0 < as_number(size, f"The max_gap for {metric.name}") < metric.range(paired=True)[1]:
        raise InputError(
            f"The max_gap for {metric.name} is {size}. Give how far apart two slices may be, on "
            "the metric's own scale: 0.05 for five points."
        )
    return Requirement(metric, -1, float(size))


def _ratio(metric: Metric, size: Any) -> Requirement:
    if not 0 < as_number(size, f"The min_ratio for {metric.name}") < 1:
        raise InputError(
            f"The min_ratio for {metric.name} is {size}. Give a share between 0 and 1: 0.8 for the "
            "four-fifths rule."
        )
    if metric.bounds[0] < 0:
        raise InputError(
            f"{metric.name} can be negative, and so has no ratio. Use {option('max_gap')}."
        )
    return Requirement(metric, 1, float(size))


def _check_slices(dataset: Rows, asked: str) -> None:
    if not dataset.by:
        raise InputError(f"{asked} compares slices. Name a column in {option('by')}.")
    for name, column in dataset.by.items():
        if len(column.values) < 2:
            raise InputError(
                f"{asked} compares slices, but {quoted(name)} has only "
                f"{quoted(column.values[0])}. Name a column that has several."
            )


def _involved(rule: Rule, names: list[str]) -> list[str]:
    return names if rule.kind == "margin" else names[:1]


def _check_outputs(rules: Sequence[Rule], names: list[str], dataset: Rows) -> None:
    for rule in rules:
        metric = rule.requirement.metric
        for name in _involved(rule, names):
            if isinstance(metric, ScoreMetric) and not _scored(dataset, [name]):
                if metric.takes_labels and task_of(dataset).thresholded:
                    continue
                raise InputError(f"{metric.name} needs scores, but {quoted(name)} has only labels.")


def _scored(dataset: Rows, names: Sequence[str]) -> list[str]:
    """These models' runs, where they have scores."""
    runs = (run for name in names for run in dataset.models[name])
    return [run for run in runs if dataset.outputs[run].scores is not None]


def _check_thresholds(policies: Policies, dataset: Rows, rules: Sequence[Rule]) -> None:
    for rule in rules:
        metric = rule.requirement.metric
        for name in _scored(dataset, _involved(rule, list(dataset.models))):
            unset = any(choice.record is None for choice in policies[name].choices)
            if unset and isinstance(metric, ThresholdMetric):
                whose = (
                    f"every label of {quoted(name)}" if task_of(dataset).per_class else quoted(name)
                )
                raise InputError(
                    f"{metric.name} needs a threshold for {whose}, and the gate never chooses one "
                    "from the rows that it judges. Choose it on other rows, and pass it as "
                    "threshold."
                )
