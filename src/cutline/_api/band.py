"""`rule_out` and `rule_in`, checked."""

from collections.abc import Callable, Sequence
from typing import Any

from cutline._analysis.band import REVIEWED, RULING_IN, RULING_OUT, is_among
from cutline._api.options import EvaluateOptions
from cutline._columns.limits import ALL_PAIRS
from cutline._data.columns import as_list
from cutline._data.dataset import Dataset
from cutline._errors import InputError, joined, option
from cutline._metrics.metric import Metric, ScoreMetric
from cutline._policy.plan import Band, Requirement

REVIEW = "review"
"""The decision on a row in the band."""


def asks_for_band(options: EvaluateOptions) -> bool:
    return bool(as_list(options.rule_out) or as_list(options.rule_in))


def read_band(options: EvaluateOptions, parse: Callable[[Any], Requirement]) -> Band:
    for name in ("threshold", "optimize", "require"):
        if as_list(getattr(options, name)):
            raise InputError(
                f"A review band chooses its own two thresholds, so {option(name)} cannot be used "
                f"with {option('rule_out')} and {option('rule_in')}. Leave it out."
            )
    ends = []
    for name, allowed, example in (
        ("rule_out", RULING_OUT, "npv>=0.98"),
        ("rule_in", RULING_IN, "precision>=0.9"),
    ):
        ends.append(tuple(map(parse, as_list(getattr(options, name)))))
        if not ends[-1]:
            raise InputError(
                f"A review band has two ends. Add {option(name, example)} or, for one threshold, "
                f"use {option('require')}."
            )
        for each in ends[-1]:
            if not is_among(each.metric, allowed) or each.side != each.metric.sign:
                raise InputError(
                    f"{option(name)} cannot be {each}. Ask for "
                    f"{joined(m.name for m in allowed).replace(' and ', ' or ')} to be good "
                    f"enough, as in {example!r}."
                )
    return Band(ends[0], ends[1])


def fits_band(metric: Metric) -> bool:
    """Whether it belongs to one end, or to neither."""
    own = metric is REVIEWED or isinstance(metric, ScoreMetric)
    return own or is_among(metric, RULING_OUT + RULING_IN)


def check_band(data: Dataset, metrics: Sequence[Metric]) -> None:
    refused = {
        "more than two classes": data.positive is None,
        "predicted labels": any(model.scores is None for model in data.models.values()),
        "bins": data.stream is not None,
        "runs": data.runs,
        "search": data.search,
        f"over {ALL_PAIRS} models": len(data.models) > ALL_PAIRS,
        f"a class named {REVIEW!r}": REVIEW in data.labels,
    }
    refused |= {f"{m.name}, which counts both kinds of error": not fits_band(m) for m in metrics}
    if what := next(filter(refused.get, refused), None):
        raise InputError(f"A review band cannot be used with {what}. Leave one of them out.")
