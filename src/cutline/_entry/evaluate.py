"""`cutline.evaluate`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cutline._core.metric import Metric
from cutline._decision.assess import assess
from cutline._entry.engines import read
from cutline._entry.options import EvaluateOptions, taking
from cutline._entry.plan import make_plan
from cutline._entry.result import Result
from cutline._errors import listing, warn
from cutline._inputs.columns import as_list
from cutline._inputs.labels import plain
from cutline._report.verdict import verdict_text
from cutline._report.warnings import warnings
from cutline._results.records import Findings, public_fields


@taking(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Result:
    """Score and compare models, with intervals, and choose each one's threshold.

    >>> import cutline
    >>> rows = {"ill": [0, 0, 1, 0, 1, 1], "old": [1, 4, 2, 5, 3, 6], "new": [1, 2, 3, 4, 5, 6]}
    >>> result = cutline.evaluate(rows, truth="ill", scores=["old", "new"])
    >>> result.verdict.best, result.thresholds["new"]
    ('new', 3.0)
    """
    dataset = read(options.data, options)
    plan = make_plan(options, dataset)
    found, standing, notes = assess(dataset, plan)
    verdict = replace(found.verdict, text=verdict_text(found, standing, plan))
    found = replace(found, verdict=verdict, warnings=(*found.warnings, *warnings(notes)))
    for text in found.warnings:
        warn(text)
    described = _described(vars(options), found.task == "multilabel")
    return Result(**public_fields(found, Findings), _evaluation=found, _options=described)


def _renamings(recode: Any) -> str:
    if not isinstance(recode, Mapping):
        return ", ".join(map(str, as_list(recode)))
    return ", ".join(
        f"in {old} ({_renamings(new)})"
        if isinstance(new, Mapping)
        else f"{old} to {'missing' if new is None else new}"
        for old, new in recode.items()
    )


def _described(given: dict[str, Any], several: bool) -> dict[str, str]:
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
    for name, usual in (("header", True), ("pair_by_order", False)):
        if shown.get(name) == usual:
            del shown[name]
    if isinstance(thresholds := shown.get("threshold"), Mapping):
        shown["threshold"] = {"others" if k is None else k: v for k, v in thresholds.items()}
    if "labels" in shown:
        shown["labels"] = listing([plain(label) for label in shown["labels"]], 30)
    if "recode" in shown:
        shown["recode"] = _renamings(shown["recode"])
    # Only these can be lists of names. Any other list is a column of data.
    lists = ["metrics", "require", "probabilities", "lower_is_positive", "runs", "reference"]
    lists += (
        []
        if given["data"] is None
        else ["scores", "predictions", "by", "search", *["truth"] * several]
    )
    named = {"data": ", ".join(files)} if files else {}
    return named | {name: text(value, name in lists) for name, value in shown.items()}
