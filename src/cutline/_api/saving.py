"""From an evaluation to its decision."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import ModelResult
from cutline._api.band import REVIEW
from cutline._api.decision import Decision
from cutline._api.resolved import ARRAY
from cutline._errors import InputError, option, quoted
from cutline._inference.distributions import critical
from cutline._inference.unseen import POOLED_SLACK
from cutline._metrics import formulas
from cutline._metrics.levels import Counts
from cutline._metrics.noise import wilson
from cutline._records import json_key
from cutline._types import Label


def decision_of(findings: Evaluation) -> Decision:
    """Raises an `InputError` that says why there is none."""
    name, options, plan = findings.verdict.best, findings.options, findings.plan
    if name is None:
        raise InputError(f"There is no decision to save. {findings.verdict.text}")
    if name not in findings.inputs or len(findings.entrants[name]) > 1:
        raise InputError(
            f"{quoted(name)} is a mean over runs, and so no one model that could be applied. "
            "Evaluate the run that you will deploy."
        )
    model, inputs = findings.models[name], findings.inputs[name]
    threshold, side = _threshold(model)
    if inputs.argument == "scores" and threshold is None:
        raise InputError(
            f"{quoted(name)} has no threshold. Give {option('threshold')} or {option('optimize')}."
        )
    if len(findings.labels) < 2:
        raise InputError("The rows have only one class, so a decision could not name the other.")
    columns: Any = inputs.columns and inputs.columns.get(None, inputs.columns)
    costs: dict[str, Any] = {
        key: None if options[key] == ARRAY else options[key] for key in ("cost_fp", "cost_fn")
    }
    return Decision(
        version=findings.version,
        task=findings.task,
        model=str(name),
        threshold=threshold,
        side=side,
        labels=findings.labels,
        positive=options.get("positive") if findings.task == "multilabel" else findings.positive,
        reads=inputs.argument,
        columns=columns,
        float32=inputs.float32,
        probability_of=inputs.probability_of,
        model_column=inputs.model_column,
        recode=inputs.recode,
        truth=inputs.truth,
        truth_recode=inputs.truth_recode,
        optimize=options.get("optimize"),
        require=options.get("require", ()),
        rule_out=options.get("rule_out", ()),
        rule_in=options.get("rule_in", ()),
        guarantee=plan.guarantee,
        level=plan.level,
        **costs,
        prevalence=plan.prevalence,
        sampling={k: str(options[k]) for k in ("weights", "frequency", "clusters") if k in options},
        expected=_expected(findings, model),
        shares=_shares(findings, name),
        rows=findings.rows,
    )


def _threshold(model: ModelResult) -> tuple[Any, str | None]:
    def exact(value: Any) -> Any:
        return value if value is None or isinstance(value, int) else float(value)

    records = [*(model.thresholds or {}).values(), model.threshold]
    side = next((each.side for each in records if each and each.side), None)
    if model.review is not None:
        return (exact(model.review.low), exact(model.review.high)), side
    if side is None or model.thresholds is None:
        return exact(model.threshold and model.threshold.value), side
    return {label: exact(each.value) for label, each in model.thresholds.items()}, side


def _expected(findings: Evaluation, model: ModelResult) -> dict[str, dict[str, float]]:
    verdict, fair = findings.verdict, dict((model.threshold and model.threshold.expected) or ())
    if findings.task == "multilabel":
        table, number = findings.estimates, list(findings.models).index(verdict.best or "")
        own = (table.group == 0) & (table.model == number) & (table.other == table.view)
        table = table.where(own & table.in_sample)
        fair = dict(
            zip(table.metric, (table.value - table.optimism / POOLED_SLACK).tolist(), strict=True)
        )
    found = {
        name: {"value": fair.get(name, each.value), "low": each.low, "high": each.high}
        for name, each in model.metrics.items()
    }
    assert verdict.expected is not None
    assert verdict.interval is not None
    low, high = verdict.interval
    return found | {verdict.metric: {"value": verdict.expected, "low": low, "high": high}}


def _shares(findings: Evaluation, name: str) -> dict[str, Mapping[str, float]]:
    """How often it should give each label, but for a negative one."""
    model, tables, prevalence = (
        findings.models[name],
        findings.tables[name],
        findings.assumed_prevalence,
    )
    assert tables is not None
    labels: Any = findings.labels if findings.per_class else [findings.positive]
    flagged = formulas.flagged(*Counts(*np.array(tables, float)).at_prevalence(prevalence))
    shares: dict[Label, float] = dict(zip(labels, flagged.tolist(), strict=True))
    shares |= {REVIEW: model.review.share.value} if model.review else {}
    found: dict[str, Mapping[str, float]] = {}
    for label, share in shares.items():
        low, high = wilson(share, findings.effective_rows, critical(findings.level))
        found[json_key(label)] = {
            "value": share,
            "low": max(float(low), 0.0),
            "high": min(float(high), 1.0),
        }
    return found


def thresholds_of(evaluation: Evaluation) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, run in evaluation.runs.items():
        if run.threshold is not None and run.threshold.value is not None:
            found[str(name)] = run.threshold.value
        for label, each in (run.thresholds or dict[Any, Any]()).items():
            if each.value is not None:
                found.setdefault(str(name), {})[label] = each.value
    return found
