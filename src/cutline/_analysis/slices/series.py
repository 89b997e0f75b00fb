"""One model's metric in each slice of a column, with what a contrast of those needs."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cutline._analysis.measure import Measured
from cutline._analysis.slices.gaps import prevalences
from cutline._inference.contrast import NONE, joined
from cutline._inference.estimates import EstimateTable
from cutline._inference.gather import PREVALENCE, Gathered
from cutline._inference.methods.hypotheses import MANY_DEGREES
from cutline._metrics.levels import Counts
from cutline._metrics.metric import CountMetric, Metric, RiskMetric
from cutline._metrics.outcomes import Flagging
from cutline._types import Array

FEWEST_ROWS = 5
"""A smaller slice may be a few people, and nothing that gets forwarded rests on it."""
# These say nothing that the other usual metrics do not, and each test costs the others power.
_REDUNDANT = "average_precision", "mcc", "log_loss", "calibration_intercept", "lr_pos", "lr_neg"
_MAIN_SHARE = 0.6
_HALVINGS = 50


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
    lone: bool
    """Whether the slices are one cluster each, and so were measured on their rows."""

    def take(self, kept: Array) -> "Series":
        fields: dict[str, Any] = self._asdict()
        return self._replace(**{name: x[kept] for name, x in fields.items() if np.ndim(x)})

    @property
    def of_rows(self) -> bool:
        """Whether it is the share of positives, which is no model's."""
        return self.metric.name == PREVALENCE.name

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
    measured: Measured, by: str, metrics: Sequence[Metric], table: EstimateTable
) -> Iterator[Series]:
    """For each of these metrics, every model's that has it."""
    overall = measured.groups[0]
    numbers = 1 + np.flatnonzero([column == by for column, _ in measured.slices])
    groups = [measured.groups[k] for k in numbers.tolist()]
    if PREVALENCE in metrics:
        shares = prevalences(groups, measured.task, measured.request, measured.plan.level)
        table = joined([table, shares])
    table = table.where((table.other == NONE) & (table.view == NONE))
    table = table.where(np.isin(table.group, numbers))
    clustered = any(group.clustered for group in groups)
    degrees = max(overall.effective.effective_units[0] - 1, 1) if clustered else MANY_DEGREES
    lone = overall.clustered and not all(group.clustered for group in groups)
    sizes = _size_finder(groups)
    for metric in metrics:
        of_metric = table.where(table.metric == metric.name)
        for model in np.unique(of_metric.model).tolist():
            own, runs = of_metric.where(of_metric.model == model), measured.models.runs[model]
            numbered = [measured.request.numbers[run] for run in runs]
            influences = _influences(groups, metric, numbered) if clustered else None
            columns = own.value, own.se, own.low, own.high, sizes(runs[0], metric)
            slices = np.arange(len(groups))
            yield Series(model, metric.described(), slices, *columns, influences, degrees, lone)


def _size_finder(groups: Sequence[Gathered]) -> Callable[[str, Metric], Array]:
    """It gives each group's size for a run's metric. The groups are gone through only once."""
    rows = np.array([group.effective.effective_rows[0] for group in groups], float)
    sides = np.array([group.by_class.effective_rows for group in groups])

    @cache
    def tables(run: str, with_review: bool) -> Counts | None:
        tallies = (group.tallied[run] for group in groups)
        return joined([each.with_review if with_review else each.tables for each in tallies])

    def sizes(run: str, metric: Metric) -> Array:
        if metric is PREVALENCE or isinstance(metric, RiskMetric):
            return rows
        if not (isinstance(metric, CountMetric) and metric.rate):
            return 1 / np.sum(1 / sides, axis=1) if sides.shape[1] == 2 else rows
        cells = tables(run, metric.flagging is not Flagging.POSITIVE)
        if cells is None or len(cells.tp) != len(rows) or metric.flagging is Flagging.REVIEW:
            return rows
        over = sum(cells[cell] for cell in (*metric.rate.hits, *metric.rate.misses))
        return np.asarray(rows * over / sum(cells))

    return sizes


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


def testable(measured: Measured, by: str, best: int) -> list[Series]:
    """Those that matter and can be tested, a model's main one first. Over periods, the share of
    positives counts as one of the best model's."""
    plan, column, two_classes = measured.plan, measured.data.by[by], measured.task.two_classes
    redundant = {*_REDUNDANT, "accuracy"} if two_classes else {*_REDUNDANT}
    redundant -= {*plan.asked, *(need.metric.name for need in plan.limits)}
    main = ("roc_auc", plan.rank_by.name) if column.times else (plan.rank_by.name,)
    metrics = [each for name in dict.fromkeys(main) for each in plan.metrics if each.name == name]
    metrics += [each for each in plan.metrics if each.name not in {*main, *redundant}]
    if column.times and two_classes:
        metrics.append(PREVALENCE)
    rows = [g.rows for g, s in zip(measured.groups[1:], measured.slices, strict=True) if s[0] == by]
    large = np.array(rows) >= FEWEST_ROWS
    large[len(column.times or large) :] = False
    found = []
    for each in series(measured, by, metrics, measured.tables[0]):
        usable = np.flatnonzero(large & np.isfinite(each.value + each.se) & (each.size > 0))
        if len(usable) > 1:
            found.append(each.take(usable)._replace(model=best if each.of_rows else each.model))
    return found


def with_shares(tested: Sequence[Series], best: int) -> Iterator[tuple[Series, float]]:
    """Each with its share of the risk of a false alarm. The best model has half of that, and
    comes first. Most of a model's goes to its main metric."""
    models = dict.fromkeys(each.model for each in tested)
    for model in sorted(models, key=lambda model: model != best):
        own = [each for each in tested if each.model == model]
        of_model = _share(model == best, len(models), 0.5)
        for k, each in enumerate(own):
            yield each, of_model * _share(k == 0, len(own), _MAIN_SHARE)


def _share(first: bool, count: int, firsts: float) -> float:
    return 1.0 if count == 1 else firsts if first else (1 - firsts) / (count - 1)


def bracket(falling: Callable[[Array], Array], low: Any, high: Any) -> tuple[Array, Array]:
    """The two ends, closed in on where each of the function's values passes 0."""
    for _ in range(_HALVINGS):
        above = falling(middle := (low + high) / 2) > 0
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    return low, high
