"""`cutline.evaluate`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from cutline._core.metric import Metric
from cutline._decision.assess import assess
from cutline._decision.plan import Options, make_plan
from cutline._entry.engines import read
from cutline._entry.result import Result
from cutline._errors import warn
from cutline._inputs.columns import Arguments, as_list
from cutline._types import Label


def evaluate(
    data: Any = None,
    *,
    truth: Any,
    positive: Label | None = None,
    scores: Any = None,
    predictions: Any = None,
    probabilities: Any = None,
    metrics: str | Metric | Sequence[str | Metric] | None = None,
    rank_by: str | Metric | None = None,
    threshold: float | Mapping[str, float] | None = None,
    optimize: str | Metric | None = None,
    require: str | Sequence[str] | None = None,
    guarantee: bool = False,
    cost_fp: float = 1.0,
    cost_fn: float = 1.0,
    prevalence: float | None = None,
    weights: Any = None,
    frequency: Any = None,
    clusters: Any = None,
    by: Any = None,
    level: float = 0.95,
    interval: Literal["auto", "bootstrap"] = "auto",
    resamples: int = 1000,
    seed: int = 0,
    missing: Literal["error", "drop"] = "error",
    bins: int | None = None,
    id: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Result:
    """Score and compare models, with intervals, and choose each one's threshold.

    Args:
        data: A file's path or a list of them, a pandas, Polars, Arrow, Dask or Spark table, or a
            dict of columns. Without it, the arguments that name columns take arrays.
        truth: The true labels.
        positive: The positive label. Needed unless labels are booleans, {0, 1} or {-1, 1}.
        scores: A column for each two-class model. Higher means positive.
        predictions: A column of predicted labels for each model.
        probabilities: A prefix for each multiclass model, or `{model: {label: column}}`.
        metrics: What to report.
        rank_by: What picks the best model.
        threshold: A fixed threshold, or one for each model. A row is positive at or above it.
        optimize: The count metric whose best value chooses each threshold. F1 by default.
        require: Limits on that choice, such as "recall>=0.9".
        guarantee: `require` must hold on future data, with confidence `level`.
        cost_fp: What a false positive adds to the metric "cost".
        cost_fn: What a false negative adds to it.
        prevalence: The share of positives in deployment, if it differs from these rows'.
        weights: Sampling weights.
        frequency: How many rows each row stands for.
        clusters: What marks dependent rows, such as a patient's id.
        by: Columns to slice by, each on its own.
        level: The confidence level of intervals and tests.
        interval: "bootstrap" resamples, in place of using each row's influence.
        resamples: How many resamples to draw, for that and for chosen thresholds.
        seed: The same seed gives the same resamples.
        missing: "drop" leaves out incomplete rows, for all models, and says how many.
        bins: Count at about this many thresholds, in bounded memory. 65,536 for Dask and Spark.
        id: The column by which the rows of several files are matched.
        sheet: Which sheet of a workbook to read.
        encoding: A text file's encoding, where it is in doubt.

    >>> import cutline
    >>> rows = {"ill": [0, 0, 1, 0, 1, 1], "old": [1, 4, 2, 5, 3, 6], "new": [1, 2, 3, 4, 5, 6]}
    >>> result = cutline.evaluate(rows, truth="ill", scores=["old", "new"])
    >>> result.verdict.best, result.thresholds["new"]
    ('new', 3.0)
    """
    given = dict(locals())
    dataset = read(data, Arguments.among(given))
    findings, curves = assess(dataset, make_plan(Options.among(given), dataset))
    for text in findings.warnings:
        warn(text)
    return Result(**vars(findings), _curves=curves, _options=_described(given))


def _described(given: dict[str, Any]) -> dict[str, str]:
    """The arguments, for the report. It gets forwarded, so it is given no data and no folders."""

    def text(value: Any, listed: bool) -> str:
        if isinstance(value, Mapping):
            return ", ".join(f"{k}: {v!s}" if np.isscalar(v) else str(k) for k, v in value.items())
        if isinstance(value, list | tuple) and listed:
            return ", ".join(text(each, False) for each in value)
        if isinstance(value, Metric):
            return value.name
        return str(value) if np.isscalar(value) else "an array"

    files = [
        os.path.basename(each)
        for each in as_list(given["data"])
        if isinstance(each, str | os.PathLike)
    ]
    shown = {name: value for name, value in given.items() if value is not None and name != "data"}
    # Only these can be lists of names. Any other list is a column of data.
    lists = ["metrics", "require", "probabilities"]
    lists += [] if given["data"] is None else ["scores", "predictions", "by"]
    named = {"data": ", ".join(files)} if files else {}
    return named | {name: text(value, name in lists) for name, value in shown.items()}
