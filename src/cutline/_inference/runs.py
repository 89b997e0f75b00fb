"""Models that are the mean of several runs, by the method of Obuchowski and Rockette.

The runs' values scatter, both because the runs differ and because each errs on rows of its own.
That scatter gives the variance of their mean, all but the part that they share for having met the
same rows. The rows' influences give that part. The degrees of freedom are Hillis's. Runs of one
name are paired, and many models lend each other what they show of the scatter.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.limits import ALL_PAIRS
from cutline._inference.contrast import NONE, REFERENCE, Contrast, Pairs, joined
from cutline._inference.distributions import critical
from cutline._inference.estimates import EstimateTable
from cutline._inference.gather import Statistic
from cutline._inference.infer import Estimator
from cutline._inference.methods.hypotheses import MANY_DEGREES, Combined, Margins
from cutline._metrics.metric import Metric
from cutline._types import Array


class Sources(NamedTuple):
    """The parts of a variance. Those of independent terms add up."""

    runs: Any
    """From the runs' scatter."""
    shared: Any
    """From the rows, and the same for every run. It may be estimated as negative."""
    own: Any
    """The part of the first that each run's errors on these rows account for."""
    doubt: Any
    """The first squared, over its degrees of freedom."""

    @property
    def rows(self) -> Any:
        return np.maximum(self.shared, 0)

    @property
    def degrees(self) -> Any:
        """Hillis's, with the rows counting for less beside two or three runs: where those agree by
        chance, his degrees soar and the interval falls short. Set by simulation."""
        caution = 1 + 8 * (self.doubt / self.runs**2) ** 2
        degrees = (self.runs + self.rows / caution) ** 2 / self.doubt
        return np.where(self.doubt > 0, np.minimum(degrees, MANY_DEGREES), MANY_DEGREES)

    def moderated(self, spare: Array, lenders: int) -> "Sources":
        """Of each two models, on the last two axes: with the scatter that all the pairs show.

        Two or three runs say little of their own. So theirs is averaged with that of all, as by
        Smyth (2004), the more so the less the pairs differ by more than chance. It never shrinks.
        """
        known = (spare > 0) & (self.own > 0) & np.isfinite(self.runs)

        def mean(values: Any) -> Any:
            sums = [np.sum(x, (-2, -1), where=known, keepdims=True) for x in (values, known)]
            return sums[0] / sums[1]

        usual = self.own * np.maximum(mean(self.runs) / mean(self.own), 1)
        ratio = self.runs / usual
        unlike = np.maximum(mean(ratio**2 / (1 + 2 / spare)) / mean(ratio) ** 2 - 1, 0)
        lent = np.where(known, np.fmin(2 / unlike, lenders * spare), 0)
        runs = np.fmax(self.runs, (spare * self.runs + lent * usual) / (spare + lent))
        degrees = np.where(self.doubt > 0, self.runs**2 / self.doubt, spare) + lent
        return self._replace(runs=runs, doubt=np.where(lent > 0, runs**2 / degrees, self.doubt))

    def textbook(self, value: Array, level: float) -> Combined:
        """With Hillis's degrees of freedom as they are."""
        se = np.sqrt(self.runs + self.rows)
        degrees = np.fmin(se**4 / self.doubt, MANY_DEGREES)
        reach = critical(level, degrees) * se
        return Combined(value, se, reach, reach, degrees)

    def combined(self, value: Array, margins: Margins, level: float) -> Combined:
        """A few runs can agree by chance, so the interval is never narrower than that of these very
        runs. It also reaches as much further than their standard errors as theirs do."""
        z, t = critical(level), critical(level, self.degrees)

        def reach(theirs: Array) -> Any:
            # Towards a near bound, theirs fall short of their standard errors instead.
            share = np.fmin(theirs / (z * margins.se), 1) ** 2
            variances = (
                t * t * (self.runs + share * self.rows),
                z * z * share * (self.rows + self.own),
            )
            return np.sqrt(np.maximum(*variances)) + np.maximum(theirs - z * margins.se, 0)

        se = np.sqrt(self.runs + self.rows)
        return Combined(value, se, reach(margins.down), reach(margins.up), self.degrees)


class Models:
    """What is ranked: each model is a name and its runs. Most have just the one.

    Runs are numbered model by model, so that each model's are next to each other.
    """

    def __init__(self, runs: Mapping[str, Sequence[str]], called: Mapping[str, Mapping[str, str]]):
        """`called` has what some models call their runs. Those that agree on it are paired."""
        self.names = list(runs)
        self.runs = list(runs.values())
        self.sizes = np.array(list(map(len, self.runs)))
        self.starts = self.sizes.cumsum() - self.sizes
        self.owner = np.arange(len(self.sizes)).repeat(self.sizes)
        self.has_runs = any(list(runs[name]) != [name] for name in runs)
        self.all_pairs = len(runs) <= ALL_PAIRS
        label = {run: key for named in called.values() for key, run in named.items()}
        labels = [[label.get(run, run) for run in own] for own in self.runs]
        # By name, so that the order in which the runs were given decides nothing.
        self._order = np.concatenate(list(map(np.argsort, labels))) + self.starts[self.owner]
        panels = defaultdict[frozenset[str], list[int]](list)
        for number, own in enumerate(labels):
            panels[frozenset(own)].append(number)
        self._panels = [np.array(v) for k, v in panels.items() if len(k) > 1 and len(v) > 1]

    def mean(self, values: Array, axis: int = -1) -> Array:
        """Over each model's runs."""
        sums = np.add.reduceat(np.moveaxis(values, axis, -1), self.starts, axis=-1)
        return np.asarray(np.moveaxis(sums / self.sizes, -1, axis))

    def _blocks(self, apart: Array) -> tuple[Array, Array]:
        """From the variance of each two runs' difference: its mean for each two models, and the
        variance that a model's runs do not share."""
        means = self.mean(self.mean(apart), -2)
        within = means.diagonal(axis1=-2, axis2=-1) / 2 * self.sizes / np.maximum(self.sizes - 1, 1)
        return means, within

    def sources(self, values: Array, variances: Array, apart: Array | None) -> Sources:
        """Of each model's mean. Without `apart`, the runs are taken to share all of the rows'."""
        spare = np.maximum(self.sizes - 1, 1)
        runs = self.mean((values - self.mean(values)[..., self.owner]) ** 2) / spare
        within = 0 * runs if apart is None else self._blocks(apart)[1]
        return Sources(runs, self.mean(variances) - within, within / self.sizes, runs**2 / spare)

    def differences(self, values: Array, apart: Array, lending: bool = True) -> Sources:
        """Of the difference between each two models' means, on the last two axes."""
        each, (means, within) = self.sources(values, 0 * values, apart), self._blocks(apart)
        runs, _, own, doubt, within, spare = (
            part[..., :, None] + part[..., None, :] for part in (*each, within, self.sizes - 1)
        )
        shared = means - within
        for panel in self._panels:
            size, at = self.sizes[panel[0]], (..., panel[:, None], panel)
            places = self._order[self.starts[panel, None] + np.arange(size)]
            off = values[..., places] - values[..., places].mean(axis=-1, keepdims=True)
            runs[at] = np.maximum(runs[at] - 2 * off @ off.mT / (size * (size - 1)), 0)
            # Namesakes may also share some of their errors on these rows.
            namesakes = apart[..., places[:, None], places].mean(axis=-1)
            common = (means[at] - namesakes) / (size - 1)
            own[at], shared[at] = own[at] - common, shared[at] + common
            doubt[at], spare[at] = runs[at] ** 2 / (size - 1), size - 1
        np.fill_diagonal(spare, 0)
        lenders = max(int(np.sum(self.sizes > 1)) - 2, 0) if lending else 0
        return Sources(runs, shared, own, doubt).moderated(spare, lenders)

    def matched(self, pairs: Pairs) -> Pairs:
        """For each of these pairs of models, enough pairs of their runs to use every run."""
        counts = np.maximum(self.sizes[pairs[0]], self.sizes[pairs[1]])
        turn = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        first, second = (
            self._order[self.starts[side].repeat(counts) + turn % self.sizes[side].repeat(counts)]
            for side in pairs
        )
        return first, second

    def over_runs(
        self, table: EstimateTable, apart: Mapping[Metric, Array], estimator: Estimator
    ) -> EstimateTable:
        """From the runs' estimates to the models'. Those of models with one run stay as they are.

        `apart` has, by metric and group, the variance of each two runs' difference.
        """
        # The last two places serve `REFERENCE` and `NONE`.
        owner = np.append(self.owner, [REFERENCE, NONE])
        single = np.append(self.sizes == 1, [True, True])
        owned = table._replace(model=owner[table.model], other=owner[table.other])
        plain = single[owned.model] & single[owned.other]
        parts = [owned.where(plain)]
        of_views, paired = table.view != NONE, table.other > NONE
        for metric, variances in apart.items():
            of_metric = table.metric == metric.name
            alone = table.where(of_metric & ~paired)
            for kind in (of_views, paired, ~(of_views | paired)):
                if (rows := kind & of_metric & ~plain).any():
                    parts += self._means(metric, owned.where(rows), alone, variances, estimator)
        return joined(parts)

    def _means(
        self,
        metric: Metric,
        runs: EstimateTable,
        alone: EstimateTable,
        apart: Array,
        estimator: Estimator,
    ) -> Iterator[EstimateTable]:
        """For claims of one kind. A model has a claim only if all of its runs have."""
        claims, index, counts = np.unique(runs[:4], axis=1, return_inverse=True, return_counts=True)
        _, model, other, _ = claims
        paired = other[0] > NONE
        whole = counts == np.maximum(self.sizes[model], self.sizes[other] if paired else 0)
        if not whole.any():
            return

        def mean(column: Array) -> Array:
            return np.asarray((np.bincount(index.ravel(), column) / counts)[whole])

        # By group, view and run. The last view is the pool.
        values, variances = np.full((2, len(apart), alone.view.max() + 2, len(self.owner)), np.nan)
        values[alone.group, alone.view, alone.model] = alone.value
        variances[alone.group, alone.view, alone.model] = alone.held_se**2
        group, model, other, view = contrast = Contrast(*claims[:, whole])
        means = self.mean(values)
        value = means[group, view, model] - (means[group, view, other] if paired else 0)
        if paired:
            every = self.differences(values[:, NONE], apart, estimator.request.allowing)
            at = group, model, other
        else:
            every = self.sources(values, variances, apart[:, None] if view[0] == NONE else None)
            at = group, view, model
        sources = Sources(*(np.broadcast_to(part, every.runs.shape)[at] for part in every))
        margins = Margins(np.sqrt(mean(runs.held_se**2)), mean(runs.down), mean(runs.up))
        evidence = sources.textbook(value, estimator.level)
        if estimator.request.allowing:
            evidence = sources.combined(value, margins, estimator.level)
        statistic = Statistic(
            contrast, evidence, mean(runs.error_bound), optimism=mean(runs.optimism)
        )
        yield estimator.infer(metric, statistic)._replace(
            in_sample=mean(runs.in_sample) > 0,
            se_runs=np.sqrt(sources.runs),
            se_rows=np.sqrt(sources.rows),
        )
