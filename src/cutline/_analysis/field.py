"""The field: the models that are ranked, each of one run or several, and the pairs to compare."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cutline._columns.limits import ALL_PAIRS
from cutline._data.dataset import Dataset
from cutline._inference.contrast import NO_PAIRS, Pairs, pairs_of
from cutline._inference.runs import Panels
from cutline._metrics.metric import Metric
from cutline._policy.choice import Choice
from cutline._policy.plan import Plan
from cutline._types import Array


class Field(NamedTuple):
    names: Sequence[str]
    runs: Sequence[Sequence[str]]
    """Each one's, among the dataset's models."""
    panels: Panels
    qualified: Sequence[int]
    """Those that meet the requirements; with several labels, for as many labels as any does."""
    pairs: Pairs

    @classmethod
    def of(
        cls,
        data: Dataset,
        choices: Mapping[str, Sequence[Choice]],
        plan: Plan,
        values: Callable[[], Array],
    ) -> "Field":
        """`values` gives every run's deciding metric, in case there are too many pairs for all."""
        names, runs = list(data.entrants), list(data.entrants.values())
        qualified = list(range(len(names)))
        # Requirements exclude a model; an undefined objective leaves its ranking metrics good.
        if plan.requirements:
            lacking = ([[view.infeasible for view in choices[n]] for n in each] for each in runs)
            met = [np.sum(~np.any(each, axis=0)) for each in lacking]
            qualified = np.flatnonzero(np.equal(met, max(*met, 1))).tolist()
        field = cls(names, runs, Panels(list(map(len, runs))), qualified, NO_PAIRS)
        if field.all_pairs:
            return field._replace(pairs=pairs_of(len(names)))
        for best in field.ranked(field.panels.mean(values()), plan.rank_by)[:1]:
            others = np.delete(np.arange(len(names)), best)
            return field._replace(pairs=(np.minimum(others, best), np.maximum(others, best)))
        return field

    @property
    def all_pairs(self) -> bool:
        return len(self.names) <= ALL_PAIRS

    def ranked(self, values: Array, metric: Metric) -> list[int]:
        """Those that qualify and have a value, the best first."""
        known = [k for k in self.qualified if not math.isnan(values[k])]
        # Names break ties, so that the order in which the models were given decides nothing.
        return sorted(known, key=lambda k: (-metric.merit(values[k]), self.names[k]))

    def pairs_of_runs(self) -> Pairs:
        """Runs are matched by name, for the same reason."""
        starts = zip(self.panels.starts, self.runs, strict=True)
        order = np.concatenate([start + np.argsort(runs) for start, runs in starts])
        return self.panels.matched(*self.pairs, order)
