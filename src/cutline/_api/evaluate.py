"""`cutline.evaluate`."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from cutline._analysis.assess import assess
from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Evaluated, Finding
from cutline._analysis.saved import MOVED, against_expected, threshold_advice, twice
from cutline._api.confirm import read_confirming
from cutline._api.plan import checked_thresholds, evaluation_plan, find_metric
from cutline._api.policies import policies_of
from cutline._api.resolved import file_names, resolved
from cutline._api.result import Result
from cutline._columns.numbers import as_share
from cutline._data.columns import as_list
from cutline._data.rows import Rows
from cutline._data.spec import EvaluateSpec, taking
from cutline._errors import InputError, warn
from cutline._policy.calibrate import calibrated
from cutline._policy.plan import Plan
from cutline._records import public_fields
from cutline._report.worded import worded


@taking(EvaluateSpec)
def evaluate(options: EvaluateSpec) -> Result:
    """Score and compare models, with intervals, and choose each one's threshold.

    >>> import cutline
    >>> rows = {"ill": [0, 0, 1, 0, 1, 1], "old": [1, 4, 2, 5, 3, 6], "new": [1, 2, 3, 4, 5, 6]}
    >>> result = cutline.evaluate(rows, truth="ill", scores=["old", "new"])
    >>> result.verdict.best, result.thresholds["new"]
    ('new', 3.0)
    """
    options, dataset, confirming = read_confirming(options)
    thresholds = checked_thresholds(options, dataset)
    if options.calibrate is not None:
        share = None if options.prevalence is None else as_share(options.prevalence, "prevalence")
        dataset = calibrated(dataset, options.calibrate, share)
    asked = options
    if confirming is not None:
        require = [*options.decision._limits, *as_list(options.require)]
        asked = replace(options, require=require, rank_by=options.rank_by or _aim(options, dataset))
    plan = evaluation_plan(asked, dataset, confirming)
    if confirming is not None and dataset.outputs.keys() - {confirming, *thresholds}:
        # A rival that was held to less would win by that alone.
        alike = _as_chosen(options, dataset) or plan
        plan = replace(
            plan,
            objective=alike.objective,
            requirements=alike.requirements,
            guarantee=alike.guarantee,
        )
    found, standing, notes = assess(dataset, plan, policies_of(dataset, plan, thresholds))
    chose = bool(found.estimates.in_sample.any())
    found = replace(found, options=resolved(options, dataset, plan, chose))
    if confirming is not None:
        shortfalls = list(against_expected(found, options.decision))
        advice = _advice(options, dataset, found, thresholds) if confirming in thresholds else []
        found = replace(found, conclusions=(*shortfalls, *advice, *found.conclusions))
    found = worded(found, standing, notes)
    for text in found.warnings:
        warn(text)
    return Result(
        **public_fields(found, Evaluated),
        _evaluation=found,
        _files=file_names(options.data),
        _saved=options.decision,
    )


def _as_chosen(options: EvaluateSpec, dataset: Rows) -> Plan | None:
    """The plan that chose a decision's threshold, if one did."""
    decision, aim = options.decision, _aim(options, dataset)
    if not (aim or decision.abstain):
        return None
    rule = {"optimize": aim, "require": list(decision.require), "guarantee": decision.guarantee}
    then = replace(options, **rule, metrics=aim, rank_by=None, reference=None)
    return evaluation_plan(then, dataset, None)


@np.errstate(all="ignore")
def _advice(options: EvaluateSpec, dataset: Rows, found: Evaluation, given: Any) -> list[Finding]:
    """From choosing the decision's threshold again on these rows."""
    recent, name = found.recent, found.plan.confirming or ""
    if dataset.stream is not None or (recent is not None and dataset.labelling is not None):
        return []
    if recent is not None:
        dataset = dataset.take(np.flatnonzero(np.isin(dataset.by[recent.by].codes, recent.periods)))
    both = twice(dataset, name)
    if not (plan := _as_chosen(options, both)):
        return []
    # A guarantee is for the one copy that chooses.
    policies = policies_of(both.keeping([name + MOVED]), plan, {})
    policies |= policies_of(both.keeping([name]), plan, given)
    return list(threshold_advice(found, both, plan, policies))


def _aim(options: EvaluateSpec, dataset: Rows) -> str | None:
    """What a decision was optimised for, unless that is a user metric that is not defined here."""
    aim = options.decision.optimize
    with suppress(InputError):
        return aim and find_metric(aim, options, dataset).name
    return None
