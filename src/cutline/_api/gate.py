"""`cutline.gate`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from cutline._analysis.checks import Rule, judge
from cutline._analysis.measure import Policies
from cutline._analysis.records import Judgement
from cutline._api.confirm import read_confirming
from cutline._api.plan import (
    check_applies,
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
from cutline._metrics.metric import Metric, ThresholdMetric
from cutline._policy.notes import IdleBaseline, Note
from cutline._policy.plan import Requirement
from cutline._records import public_fields
from cutline._report.worded import warned
from cutline._tasks import task_of

_SIZES = {
    "margins": "how much worse the candidate may be, on the metric's own scale: 0.01 for one point "
    "of AUC. With -0.01, it must be better by that much",
    "max_gap": "how far apart two slices may be, on the metric's own scale: 0.05 for five points",
    "min_ratio": "a share between 0 and 1: 0.8 for the four-fifths rule",
}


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
    if given.margins and given.baseline is None:
        raise InputError("margins compare the candidate with a baseline. Name one, or use require.")
    if given.candidate is None and given.decision is None:
        raise InputError(f"The gate judges one model. Name it in {option('candidate')}.")
    given, dataset, confirming = read_confirming(given)
    names = [name.removesuffix(LABEL) for name in given.compared]
    if given.baseline is not None and len(names) == 1:
        raise InputError(f"The candidate and the baseline are both {quoted(names[0])}. Name two.")
    for role, name in zip(("candidate", "baseline"), names, strict=False):
        if name not in dataset.models:
            fix = suggestion(name, dataset.models)
            raise InputError(f"The {role} {quoted(name)} is not a model. {fix}")
    require = [*(given.decision._limits if confirming else ()), *as_list(given.require)]
    given = replace(given, require=list(dict.fromkeys(require)) or None)
    thresholds = checked_thresholds(given, dataset)
    rules = [
        *_sized_rules("margins", given, dataset),
        *(Rule("require", limit) for limit in parse_requirements(given, dataset)),
        *_sized_rules("max_gap", given, dataset),
        *_sized_rules("min_ratio", given, dataset),
    ]
    if not rules:
        lacking = "The decision has no requirement. " if confirming else ""
        raise InputError(
            f"{lacking}The gate has no checks. Give margins, with a baseline; require; or max_gap "
            "or min_ratio, with by."
        )
    if sliced := bool(given.max_gap or given.min_ratio):
        _check_slices(dataset, option("max_gap" if given.max_gap else "min_ratio"))
    # With nothing to compare, a baseline has no part in the outcome.
    judged = names if given.margins else names[:1]
    dataset = dataset.keeping(judged)
    metrics = [rule.requirement.metric for rule in rules]
    plan = replace(plan_of(given, dataset, metrics, metrics[0]), gaps=sliced)
    policies = policies_of(dataset, plan, thresholds)
    for rule in rules:
        for name in judged if rule.kind == "margin" else judged[:1]:
            _check_measurable(rule.requirement.metric, name, dataset, policies)
    gated, notes = judge(dataset, plan, policies, rules)
    notes = [Note(IdleBaseline(name)) for name in names[len(judged) :]] + notes
    gated = warned(replace(gated, options=resolved(given, dataset, plan, False)), notes)
    for text in gated.warnings:
        warn(text)
    return GateResult(**public_fields(gated, Judgement), _gated=gated)


def _sized_rules(argument: str, given: GateSpec, dataset: Rows) -> Iterator[Rule]:
    """Those of an argument that gives a size for each metric."""
    sizes = getattr(given, argument)
    if not isinstance(sizes, Mapping | None):
        raise InputError(f"{argument} is {quoted(sizes)}. Give a dict, as in {{'roc_auc': 0.01}}.")
    for name, value in (sizes or {}).items():
        metric = find_metric(name, given, dataset)
        what = f"The {argument.removesuffix('s')} for {metric.name}"
        size = float(as_number(value, what))
        widest = metric.range(paired=True)[1]
        if argument == "margins" and abs(size) < widest:
            yield Rule("margin", Requirement(metric, metric.sign, -metric.sign * size + 0.0))
        elif argument == "max_gap" and 0 < size < widest:
            yield Rule("gap", Requirement(metric, -1, size))
        elif argument == "min_ratio" and metric.bounds[0] < 0:
            fix = f"Use {option('max_gap')}."
            raise InputError(f"{metric.name} can be negative, and so has no ratio. {fix}")
        elif argument == "min_ratio" and 0 < size < 1:
            yield Rule("ratio", Requirement(metric, 1, size))
        else:
            raise InputError(f"{what} is {value}. Give {_SIZES[argument]}.")


def _check_slices(dataset: Rows, asked: str) -> None:
    if not dataset.by:
        raise InputError(f"{asked} compares slices. Name a column in {option('by')}.")
    for name, column in dataset.by.items():
        if len(column.values) < 2:
            raise InputError(
                f"{asked} compares slices, but {quoted(name)} has only "
                f"{quoted(column.values[0])}. Name a column that has several."
            )


def _check_measurable(metric: Metric, model: str, dataset: Rows, policies: Policies) -> None:
    check_applies(metric, dataset.keeping([model]))
    for run in dataset.models[model] if isinstance(metric, ThresholdMetric) else ():
        unset = any(choice.record is None for choice in policies[run].choices)
        if unset and dataset.outputs[run].scores is not None:
            whose = f"every label of {quoted(run)}" if task_of(dataset).per_class else quoted(run)
            raise InputError(
                f"{metric.name} needs a threshold for {whose}, and the gate never chooses one from "
                "the rows that it judges. Choose it on other rows, and pass it as threshold."
            )
