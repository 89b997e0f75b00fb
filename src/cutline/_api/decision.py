"""`cutline.Decision`, and how an evaluation makes one."""

import os
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import ModelResult
from cutline._api.resolved import ARRAY
from cutline._data.columns import as_list
from cutline._errors import InputError, listing, option, quoted
from cutline._files.output import replacing
from cutline._inference.distributions import critical
from cutline._inference.estimates import Estimate
from cutline._inference.samples.unseen import POOLED_SLACK
from cutline._metrics import formulas
from cutline._metrics.levels import Counts
from cutline._metrics.noise import wilson
from cutline._policy.band import REVIEW
from cutline._policy.deciding import predict, predict_proba
from cutline._policy.saved import SAMPLING, Saved
from cutline._records import json_key
from cutline._types import Label

_UNMET = "unmet", "no_guarantee", "no_positives"


class Decision(Saved):
    """A model and its thresholds, with what was asked and is expected of them. It holds no rows.

    `threshold` is a number; `(low, high)` for a review band; `{label: number}` for several labels;
    and None for many classes or predicted labels.

    >>> import cutline
    >>> rows = {"ill": ["no", "no", "yes", "yes"], "test": [0.1, 0.4, 0.6, 0.9]}
    >>> decision = cutline.evaluate(rows, truth="ill", positive="yes", scores="test").decision
    >>> decision.model, decision.threshold
    ('test', 0.6)
    """

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Decision":
        """Read what `save` wrote. A file that is damaged, or of a newer format, is refused.

        >>> import cutline, pathlib, tempfile
        >>> decision = cutline.evaluate(truth=[0, 1, 1], scores=[0.2, 0.6, 0.9]).decision
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     decision.save(path := pathlib.Path(folder, "decision.json"))
        ...     cutline.Decision.load(path).threshold
        0.6
        """
        return cls._read(path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON. A failure leaves `path` as it was.

        >>> import cutline, pathlib, tempfile
        >>> decision = cutline.evaluate(truth=[0, 1, 1], scores=[0.2, 0.6, 0.9]).decision
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     decision.save(pathlib.Path(folder, "decision.json"))
        """
        with replacing(path) as file:
            file.write(self._text())

    def predict(self, data: Any) -> Any:
        """Each row's label, or "review"; with several labels, a column of 0 and 1 for each.

        `data` is the model's output, or a table or a file that has its columns. An array with
        several columns has them in the order of `labels`. A missing value is refused.
        The result is a NumPy array or, for a Dask or Spark frame, a lazy column to assign to it.

        >>> import cutline
        >>> decision = cutline.evaluate(truth=[0, 1, 1], scores=[0.2, 0.6, 0.9]).decision
        >>> decision.predict([0.5, 0.6]).tolist()
        [0, 1]
        """
        return predict(self, data)

    def predict_proba(self, data: Any) -> Any:
        """The probabilities as `calibrate` updated them: the positive class's or, with many
        classes, a column for each of `labels`. `data` is as for `predict`.

        >>> import cutline
        >>> rows = {"y": [0, 0, 1, 0, 1, 1], "margin": [-3, -2, -1, 1, 2, 3]}
        >>> result = cutline.evaluate(rows, truth="y", scores="margin", calibrate="logistic")
        >>> result.decision.predict_proba([0]).tolist()
        [0.5]
        """
        return predict_proba(self, data)


def decision_of(findings: Evaluation) -> Decision:
    """Raises an `InputError` that says why there is none."""
    name, options, plan = findings.verdict.best, findings.options, findings.plan
    if name is None:
        raise InputError(f"There is no decision to save. {findings.verdict.text}")
    if not findings.labels:
        raise InputError(
            f"With {option('correct')} there is no output to decide from, and so no decision. To "
            f"check {quoted(name)} on new rows, use gate."
        )
    runs = findings.entrants[name]
    if list(runs) != [name] and not plan.cross_validated:
        raise InputError(
            f"{quoted(name)} is a mean over runs, and so no one model that could be applied. "
            "Evaluate the run that you will deploy or, if they are repeats of cross-validation, "
            f"pass {option('cross_validated', True)}."
        )
    model, inputs = findings.models[name], findings.inputs[runs[0]]
    threshold, side = _threshold(model)
    update = findings.calibrations.get(runs[0])
    if inputs.argument == "scores" and threshold is None and update is None:
        raise InputError(
            f"{quoted(name)} has no threshold. Give {option('threshold')} or {option('optimize')}."
        )
    if isinstance(threshold, dict) and (unset := [k for k, x in threshold.items() if x is None]):
        unmet = (x for x in findings.cautions if x.model == runs[0] and x.label in unset)
        why = "".join(
            f"\n{x.label}: {x.text}" for x in islice(unmet, 30) if x.by is None and x.kind in _UNMET
        )
        raise InputError(
            f"There is no decision to save: {listing(unset)} would never be flagged, for want of a "
            f"threshold. Ask for less, or give each one, as in "
            f"{option('threshold', {unset[0]: 0.5})}.{why}"
        )
    labels = _classes(findings, name)
    if len(labels) < 2:
        raise InputError("The rows have only one class, so a decision could not name the other.")
    columns: Any = inputs.columns and inputs.columns.get(None, inputs.columns)
    if any(findings.inputs[run].columns != inputs.columns for run in runs):
        # No repeat's column will be there in use, so the model's own name stands for it.
        columns = None
    sampling = {k: _named(options[k]) for k in SAMPLING if k in options}
    costs = {key: options.get(key) for key in ("cost_fp", "cost_fn", "cost_review")}
    fields: dict[str, Any] = {key: None if cost == ARRAY else cost for key, cost in costs.items()}
    fields |= {"task": findings.task, "side": side, "reads": inputs.argument, "sampling": sampling}
    return Decision(
        version=findings.version,
        model=str(name),
        threshold=threshold,
        labels=labels,
        positive=options.get("positive") if findings.task == "multilabel" else findings.positive,
        negative=inputs.negative if "positive" in options else None,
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
        abstain=options.get("abstain", ()),
        calibration=update and update._asdict(),
        guarantee=plan.guarantee,
        level=plan.level,
        prevalence=plan.prevalence,
        expected=_expected(findings, model),
        shares=_shares(findings, name, labels),
        rows=findings.labelled or findings.rows,
        **fields,
    )


def _named(columns: Any) -> str:
    """Several columns of strata are their crossing."""
    return ARRAY if isinstance(columns, Mapping) else "*".join(map(str, as_list(columns)))


def _classes(findings: Evaluation, name: str) -> tuple[Label, ...]:
    """Without any label that only predictions have, since that may be a model's free text."""
    run = findings.entrants[name][0]
    cells, declared = findings.runs[run].cells, "labels" in findings.options
    if cells is None or declared or findings.inputs[run].argument != "predictions":
        return findings.labels
    true = {truth for truth, _, _ in cells}
    return tuple(label for label in findings.labels if label in true)


def _threshold(model: ModelResult) -> tuple[Any, str | None]:
    def exact(value: Any) -> Any:
        return value if value is None or isinstance(value, int) else float(value)

    records = [*(model.thresholds or {}).values(), model.threshold]
    side = next((each.side for each in records if each and each.side), None)
    if (band := model._band) is not None:
        return (exact(band.low), exact(band.high)), side
    if side is None or model.thresholds is None:
        return exact(model.threshold and model.threshold.value), side
    return {label: exact(each.value) for label, each in model.thresholds.items()}, side


def _range(estimate: Estimate) -> dict[str, Any]:
    return {"value": estimate.value, "low": estimate.low, "high": estimate.high}


def _expected(findings: Evaluation, model: ModelResult) -> dict[str, Any]:
    verdict, fair = findings.verdict, dict((model.threshold and model.threshold.expected) or ())
    if findings.task == "multilabel":
        table, number = findings.estimates, list(findings.models).index(verdict.best or "")
        own = (table.group == 0) & (table.model == number) & (table.other == table.view)
        table = table.where(own & table.in_sample)
        fair = dict(
            zip(table.metric, (table.value - table.optimism / POOLED_SLACK).tolist(), strict=True)
        )
    found = {
        name: _range(each) | {"value": fair.get(name, each.value)}
        for name, each in model.metrics.items()
    }
    if findings.recent:
        found |= {name: _range(x) for name, x in findings.recent.metrics.items() if name in found}
    found[verdict.metric]["value"] = verdict.expected
    return found


def _shares(findings: Evaluation, name: str, classes: Sequence[Label]) -> dict[str, Any]:
    """How often it should give each label, but for a negative one."""
    model, prevalence = findings.models[name], findings.assumed_prevalence
    shares: dict[Label, float] = {}
    if findings.plan.abstaining:
        shares[REVIEW] = model.metrics["reviewed"].value
    elif findings.tables[findings.entrants[name][0]] is not None:
        tables = np.array([findings.tables[run] for run in findings.entrants[name]], float)
        labels: Any = findings.labels if findings.per_class else [findings.positive]
        flagged = formulas.flagged(*Counts(*tables.sum(axis=0)).at_prevalence(prevalence))
        shares = dict(zip(labels, flagged.tolist(), strict=True))
        shares |= {REVIEW: model.review.share.value} if model.review else {}
    found = {}
    for label, share in shares.items():
        if label not in (*classes, REVIEW):
            continue
        low, high = wilson(share, findings.effective_rows, critical(findings.level))
        found[json_key(label)] = {
            "value": share,
            "low": max(float(low), 0.0),
            "high": min(float(high), 1.0),
        }
        metric = {findings.positive: "flagged", REVIEW: "reviewed"}.get(label, "")
        if findings.recent and (lately := findings.recent.metrics.get(metric)) is not None:
            found[json_key(label)] = _range(lately)
    return found


def thresholds_of(evaluation: Evaluation) -> dict[str, Any]:
    given = {}
    for name, run in evaluation.runs.items():
        if (threshold := _threshold(run)[0]) is not None:
            given[str(name)] = threshold
    return given
