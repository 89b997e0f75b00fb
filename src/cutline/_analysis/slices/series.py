"""One model's metric in each slice of a column, with what a contrast of those needs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis.measure import Measured
from cutline._analysis.slices.gaps import prevalences
from cutline._inference.contrast import NONE, joined
from cutline._inference.estimates import EstimateTable
from cutline._inference.gather import PREVALENCE, Gathered
from cutline._inference.methods.hypotheses import MANY_DEGREES
from cutline._metrics.metric import CountMetric, Metric, RiskMetric
from cutline._metrics.outcomes import Flagging
from cutline._types import Array

FEWEST_ROWS = 5
"""A smaller slice may be a few people, and nothing that gets forwarded rests on it."""
# These say nothing that the other usual metrics do not, and each test costs the others power.
_REDUNDANT = "average_precision", "mcc", "log_loss", "calibration_intercept", "lr_pos", "lr_neg"
_MAIN_SHARE = 0.6


class Series(NamedTuple):
    """The arrays have a place for each slice."""

    model: int
    metric: Metric
    slices: Array
    """Their numbers within the column."""
    value: Array
    se: Array
    low: Array
    high: Array
    size: Array
    """Were the slices alike, their variances would be in inverse proportion to this."""
    influences: Any
    """With clusters: a sparse row of length 1, whose products with the others are correlations."""
    degrees: float

    def take(self, kept: Array) -> "Series":
        fields: dict[str, Any] = self._asdict()
        return self._replace(**{name: x[kept] for name, x in fields.items() if np.ndim(x)})

    @property
    def pooled_se(self) -> Array:
        """As if the slices were alike. A slice's own is too small where it has few errors."""
        return np.asarray(np.sqrt(self.size**2 @ self.se**2 / self.size.sum() / self.size))

    def variance(self, weights: Array) -> float:
        """Of a weighted sum of the values, by their own errors or the pooled, whichever is more."""
        terms = weights * np.array([self.se, self.pooled_se])
        terms = terms if self.influences is None else terms @ self.influences
        return float(np.sum(terms**2, axis=1).max())


def series(
    measured: Measured, by: str, metrics: Sequence[Metric], table: EstimateTable | None = None
) -> Iterator[Series]:
    """For each of these metrics, every model's that has it."""
    table = measured.tables[0] if table is None else table
    numbers = 1 + np.flatnonzero([column == by for column, _ in measured.slices])
    groups = [measured.groups[k] for k in numbers.tolist()]
    if PREVALENCE in metrics:
        shares = prevalences(groups, measured.task, measured.request, measured.plan.level)
        table = joined([table, shares])
    table = table.where((table.other == NONE) & (table.view == NONE))
    table = table.where(np.isin(table.group, numbers))
    clustered = any(group.clustered for group in groups)
    degrees = max(measured.groups[0].effective.effective_units[0] - 1, 1)
    for metric in metrics:
        of_metric = table.where(table.metric == metric.name)
        for model in np.unique(of_metric.model).tolist():
            own, runs = of_metric.where(of_metric.model == model), measured.models.runs[model]
            size = np.array([_size(group, runs[0], metric) for group in groups])
            numbered = [measured.request.numbers[run] for run in runs]
            yield Series(
                model,
                metric.described(),
                np.arange(len(groups)),
                *(own.value, own.se, own.low, own.high, size),
                _influences(groups, metric, numbered) if clustered else None,
                degrees if clustered else MANY_DEGREES,
            )


def _size(group: Gathered, run: str, metric: Metric) -> float:
    rows, tallied = float(group.effective.effective_rows[0]), group.tallied[run]
    if isinstance(metric, CountMetric) and metric.rate and metric is not PREVALENCE:
        tables = tallied.tables if metric.flagging is Flagging.POSITIVE else tallied.with_review
        if tables is None or len(tables.tp) > 1 or metric.flagging is Flagging.REVIEW:
            return rows
        cells = np.ravel(tables)
        return float(rows * cells[[*metric.rate.hits, *metric.rate.misses]].sum() / cells.sum())
    sides = group.by_class.effective_rows
    if len(sides) != 2 or metric is PREVALENCE or isinstance(metric, RiskMetric):
        return rows
    return float(1 / np.sum(1 / sides))


def _influences(groups: Sequence[Gathered], metric: Metric, runs: Sequence[int]) -> Any:
    from scipy.sparse import csr_array

    rows, columns = [], []
    for k, group in enumerate(groups):
        own = group.by_cluster.get(metric, np.zeros((1, 1)))
        own = own[0] if len(own) == 1 else own[runs].mean(axis=0)
        # A slice that no cluster moves is correlated with no other.
        shared = (length := np.linalg.norm(own)) > 0 and group.clusters is not None
        rows.append(own / length if shared else np.ones(1))
        columns.append(len(groups) + np.asarray(group.clusters) if shared else [k])
    return csr_array(
        (np.concatenate(rows), np.concatenate(columns), np.cumsum([0, *map(len, rows)]))
    )


def tested(measured: Measured, by: str, best: int, shares: bool) -> list[tuple[Series, float]]:
    """Those that matter and can be tested, each with its share of the risk of a false alarm.

    The best model has half of that, and most of a model's goes to one metric, which comes first.
    `shares` adds the share of positives.
    """
    plan, column = measured.plan, measured.data.by[by]
    wanted = {*plan.asked, *(need.metric.name for need in plan.limits)}
    redundant = {*_REDUNDANT, *["accuracy"] * measured.task.two_classes} - wanted
    main = ("roc_auc", plan.rank_by.name) if column.times else (plan.rank_by.name,)
    metrics = [each for name in dict.fromkeys(main) for each in plan.metrics if each.name == name]
    metrics += [each for each in plan.metrics if each.name not in {*main, *redundant}]
    metrics += [PREVALENCE] * (shares and measured.task.two_classes)
    rows = [g.rows for g, s in zip(measured.groups[1:], measured.slices, strict=True) if s[0] == by]
    large = np.array(rows) >= FEWEST_ROWS
    large[len(column.times or large) :] = False
    by_model: dict[int, list[Series]] = {}
    for each in series(measured, by, metrics):
        each = each.take(
            np.flatnonzero(large & np.isfinite(each.value + each.se) & (each.size > 0))
        )
        if len(each.slices) > 1:
            by_model.setdefault(
                best if each.metric.name == PREVALENCE.name else each.model, []
            ).append(each)
    return [
        (each, _share(model == best, len(by_model), 0.5) * _share(k == 0, len(own), _MAIN_SHARE))
        for model, own in sorted(by_model.items(), key=lambda item: item[0] != best)
        for k, each in enumerate(own)
    ]


def _share(first: bool, count: int, firsts: float) -> float:
    return 1.0 if count == 1 else firsts if first else (1 - firsts) / (count - 1)
