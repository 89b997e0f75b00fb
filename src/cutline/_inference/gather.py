"""Everything that needs the rows of a group, reduced to statistics."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from itertools import chain, cycle
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.contrast import Contrast, Pairs, joined
from cutline._inference.dominance import Dominance, compare_curves
from cutline._inference.methods.bootstrap import Rechosen, resample
from cutline._inference.methods.class_means import class_means, terms
from cutline._inference.methods.hypotheses import Combined, Percentiles
from cutline._inference.methods.influences import (
    Pooled,
    of_costs,
    of_ordinal,
    of_scores,
    of_table,
    strata_effect,
)
from cutline._inference.methods.moments import Linearised, Moments, alone, moments
from cutline._inference.methods.score_test import score_test
from cutline._inference.request import Request
from cutline._inference.samples.design import ClassSizes, Design, Influences
from cutline._inference.samples.sample import Group, Sample
from cutline._inference.samples.streams import ByClass
from cutline._inference.samples.tables import Tables, model_tables, view_tables
from cutline._inference.samples.unseen import UNSEEN_ROWS
from cutline._kernels.counting import count_pairs
from cutline._metrics import formulas
from cutline._metrics.levels import POSITIVE, Cell, Counts
from cutline._metrics.metric import CountMetric, Metric, OrdinalKappa, RiskMetric, ScoreMetric
from cutline._metrics.outcomes import Flagging
from cutline._tasks.task import OneTable
from cutline._types import Array

# No function can have this name, and so no metric of the user's.
PREVALENCE = replace(formulas.recall, name="share of positives")


class ChoiceNoise(NamedTuple):
    """The models' tables at thresholds chosen again."""

    tables: Array
    """By cell, model, threshold and resample. Those of one sample follow those of another."""
    units: Array
    """Of each sample."""
    pairs: Array
    """The places of each pair's two models. All the samples have as many."""


class Statistic(NamedTuple):
    """One metric, for the claims of a contrast. Every array has the claims on its last axis."""

    contrast: Contrast
    evidence: Tables | Moments | Combined
    error_bound: Array | None = None
    """Under bins: how far each value can be from the exact one."""
    percentiles: Percentiles | None = None
    choice: ChoiceNoise | None = None
    optimism: Array | None = None
    """How much each value is flattered by thresholds that its rows chose."""


class Claims(Enum):
    """The kinds of contrast, in the order in which they are estimated."""

    MODELS, PAIRS, VIEWS = range(3)


class Tallied(NamedTuple):
    """One model's plain counts."""

    tables: Counts | None = None
    """Each view's, if the model makes predictions."""
    at_half: Counts | None = None
    """The table at the threshold 0.5, if its scores are probabilities."""
    matrix: tuple[Array, Array, Array] | None = None
    """With many classes: the truth, the prediction and the total of each cell that has any."""
    with_review: Counts | None = None
    """If its policy reviews rows: the table in which those are flagged too."""


@dataclass
class Gathered:
    """One group's."""

    rows: int
    units: int
    by_class: ClassSizes
    effective: ClassSizes
    """Of all the classes together."""
    simple: bool
    clustered: bool = False
    statistics: dict[tuple[Metric, Claims], list[Statistic]] = field(
        default_factory=lambda: defaultdict(list)
    )
    discordance: list[tuple[Contrast, Tables]] = field(default_factory=list)
    """Each pair's table of right and wrong answers, for McNemar's test."""
    choice_noise: list[ChoiceNoise] = field(default_factory=list)
    tallied: dict[str, Tallied] = field(default_factory=dict)
    dominance: dict[tuple[str, str], Dominance] = field(default_factory=dict)
    rechosen: dict[str, list[Rechosen]] = field(default_factory=dict)
    skipped: dict[tuple[str, Metric], Array] = field(default_factory=dict)
    """By model and metric: which views an average leaves out, as they have no value."""
    apart: dict[Metric, Array] = field(default_factory=dict)
    """For the request's `covaried`: the variance of each two models' difference."""
    clusters: Array | None = None
    by_cluster: dict[Metric, Array] = field(default_factory=dict)
    """For gaps: by model, the influence of each of those clusters."""
    prevalence: Statistic | None = None


def by_kind(groups: Sequence[Gathered]) -> list[list[Gathered]]:
    """Those without clusters and those with them, whose statistics have other shapes."""
    kinds = ([group for group in groups if group.clustered == x] for x in (False, True))
    return list(filter(None, kinds))


def gather(number: int, group: Group, request: Request) -> Gathered:
    design = group.samples[0].design
    found = Gathered(
        design.rows, design.units, group.samples[0].by_class, design.effective, design.simple
    )
    found.apart = {each: np.zeros((len(request.names),) * 2) for each in request.covaried}
    found.clusters, found.clustered = group.clusters, design.cluster is not None
    if request.gaps and group.samples[0].task.two_classes:
        found.prevalence = _prevalence(number, group.samples[0], found)
    for samples, wanted in ((group.samples, list(Claims)), (group.pairs, [Claims.PAIRS])):
        for sample in samples:
            if isinstance(sample, ByClass):
                _gather_classes(number, sample.classes, request, found)
                sample = Sample(sample.task, sample.design, sample.outputs)
            work, *rest = (_Gathering(number, *part, found) for part in _parts(sample, request))
            for metric, claims, statistic in chain(*(each.statistics() for each in (work, *rest))):
                if claims in wanted:
                    found.statistics[metric, claims].append(statistic)
            found.discordance += work.discordance()
            found.choice_noise += work.choice_noise(group)
            if request.curve_level is not None:
                pairs = request.among(sample.scored)[1]
                level, inflation = request.curve_level, request.inflation
                shared = replace(sample, designs={}) if sample.designs else sample
                found.dominance.update(compare_curves(shared, group, pairs, level, inflation))
            if Claims.MODELS in wanted:
                found.tallied |= {name: work.tallied(name) for name in sample.outputs}
                found.skipped |= work.skipped
                found.rechosen |= {name: each.rechosen for name, each in work.resampled.items()}
    return found


def _gather_classes(
    number: int, classes: Sequence[Group], request: Request, found: Gathered
) -> None:
    """The metrics of scores, where each class was counted in bins of its own."""
    views = np.arange(len(classes))
    for samples in zip(*(chain(each.samples, each.pairs) for each in classes), strict=True):
        numbers, (a, b) = request.among(names := list(samples[0].outputs))
        for metric, means in class_means(samples, request, (a, b)):
            if len(a):
                paired = Contrast.of(number, numbers[a], numbers[b])
                found.statistics[metric, Claims.PAIRS].append(Statistic(paired, means.pairs))
            if len(names) > 1:
                continue
            bound = terms(means.bounds, means.views).sum(axis=0)
            mean = Statistic(Contrast.of(number, numbers), means.own, bound)
            found.statistics[metric, Claims.MODELS].append(mean)
            own = Moments(*(column[:, 0] for column in means.views))
            found.skipped[names[0], metric] = np.isnan(own.value)
            if metric.average is None:
                each = Statistic(Contrast.of(number, numbers, view=views), own, means.bounds[:, 0])
                found.statistics[metric, Claims.VIEWS].append(each)


def _parts(sample: Sample, request: Request) -> list[tuple[Sample, Request]]:
    """Probabilities that these rows updated are cross-fitted. What goes by their order is not."""
    risks = [metric for metric in request.metrics if isinstance(metric, RiskMetric)]
    if not (sample.held_out and risks):
        return [(sample, request)]
    others = [metric for metric in request.metrics if metric not in risks]
    of_risks = replace(request, metrics=risks, policies={}, choosers={}, alternatives={})
    return [(sample, replace(request, metrics=others)), (sample.cross_fitted, of_risks)]


def _prevalence(number: int, sample: Sample, found: Gathered) -> Statistic:
    """As a recall: every row counts as a positive, and is flagged if it truly is one."""
    design, positive = sample.design, sample.task.truth == 1
    tables = model_tables(design, np.zeros(design.entries, np.uint8), [positive])[0]
    if design.cluster is not None:
        totals = sample.by_class.totals
        influence = (positive - totals[POSITIVE] / totals.sum()) / totals.sum()
        found.by_cluster[PREVALENCE] = design.by_cluster([influence * design.sample_correction])
    return Statistic(Contrast.of(number, 0), tables)


def entry_influences(sample: Sample, request: Request) -> Array:
    """On the request's one metric, of the sample's one model."""
    found = Gathered(0, 0, sample.by_class, sample.by_class, True)
    return _Gathering(0, sample, request, found).influences(*request.metrics)


class _Models(NamedTuple):
    """Some of a sample's, with the claims about each and about each pair."""

    names: Sequence[str]
    pairs: Pairs
    """By their places in `names`."""
    singles: Contrast
    paired: Contrast


class _Gathering:
    """The work on one sample."""

    def __init__(self, number: int, sample: Sample, request: Request, found: Gathered):
        self._number, self._sample, self._request, self._found = number, sample, request, found
        task = sample.task
        self._counted = self._among(request.acting(sample))
        self._view_tables: dict[str, Tables] = {}
        self.skipped: dict[tuple[str, Metric], Array] = {}
        self._one_table: dict[Flagging | None, tuple[Tables, ...]] = {}
        if task.per_class:
            self._cells = {name: task.cells(actions) for name, actions in self._actions.items()}
            for name, cells in self._cells.items():
                design = sample.of_model(name).design
                self._view_tables[name] = view_tables(design, cells, len(task.view_labels))
        self.resampled = resample(sample, request) if request.bootstrap or request.choosers else {}

    @cached_property
    def _actions(self) -> dict[str, Array]:
        policies, outputs = self._request.policies, self._sample.outputs
        return {name: policies[name].act(outputs[name]) for name in self._counted.names}

    def _among(self, names: Sequence[str]) -> _Models:
        numbers, pairs = self._request.among(names)
        paired = Contrast.of(self._number, *(numbers[each] for each in pairs))
        return _Models(names, pairs, Contrast.of(self._number, numbers), paired)

    def _flags(self, flagging: Flagging | None) -> list[tuple[Array, Array]]:
        """By model: each entry's side, and whether it is flagged. With None, its right answers."""
        task, side = self._sample.task, np.zeros(self._sample.design.entries, np.uint8)
        if flagging is None:
            return [(side, task.correct(actions)) for actions in self._actions.values()]
        return [task.sides(actions, flagging) for actions in self._actions.values()]

    @property
    def _jointly(self) -> bool:
        """Whether a pair's joint table says all that a test needs."""
        return self._sample.design.strata is None and not self._sample.task.own_sides

    @property
    def _designs(self) -> list[Design]:
        return [self._sample.of_model(name).design for name in self._counted.names]

    def _tables(self, flagging: Flagging | None) -> tuple[Tables, ...]:
        """Each model's and, if they are counted jointly, each pair's."""
        if flagging not in self._one_table:
            sides, flags = zip(*self._flags(flagging), strict=True)
            if self._jointly:
                design, pairs = self._sample.design, self._counted.pairs
                self._one_table[flagging] = model_tables(design, sides[0], flags, pairs)
            else:
                own = map(model_tables, self._designs, sides, ([flagged] for flagged in flags))
                self._one_table[flagging] = (joined([tables for tables, _ in own]),)
        return self._one_table[flagging]

    def _table_influences(self, one: OneTable) -> Iterator[Array]:
        tables = self._tables(one.flagging)[0]
        slopes = score_test(one.metric, tables, self._request.weighting).slopes
        for slope, (side, flagged) in zip(slopes.T, self._flags(one.flagging), strict=True):
            yield (slope * self._sample.design.sample_correction)[side + 2 * ~flagged]

    def _covary(self, metric: Metric, models: _Models, influences: Iterable[Influences]) -> None:
        """Keep what comparing other models, or other groups, will need of the influences."""
        design, found, numbers = self._sample.design, self._found, models.singles.model
        covaried = metric in found.apart and len(numbers) > 1
        clustered = self._request.gaps and design.cluster is not None
        listed = list(influences) if covaried or clustered else []
        if covaried:
            found.apart[metric][np.ix_(numbers, numbers)] = (
                design.apart(listed) * self._request.inflation
            )
        if clustered:
            found.by_cluster[metric] = np.zeros((len(self._request.names), design.units))
            found.by_cluster[metric][numbers] = design.by_cluster(listed)[:, : design.units]

    def statistics(self) -> Iterator[tuple[Metric, Claims, Statistic]]:
        sample, request, counted = self._sample, self._request, self._counted
        # These take the most memory, so they come before the predictions are made.
        for ranking, named in of_scores(sample, request):
            yield from self._linearised(ranking, self._among(list(named)), list(named.values()))
            views = {name: each.views for name, each in named.items() if each.views}
            self.skipped |= {(n, ranking): np.isnan(each.value) for n, each in views.items()}
            if sample.task.of_each_view(ranking):
                yield from self._views(ranking, views)
            named.clear()
        for metric in request.count_metrics if counted.names else ():
            if (one := sample.task.one_table(metric)) is not None and not self._jointly:
                yield from self._one_by_one(metric, one)
            elif one is not None:
                self._covary(metric, counted, self._table_influences(one))
                yield from self._models_and_pairs(metric, counted, *self._tables(one.flagging))
            else:
                found = [self._pooled(metric, name) for name in counted.names]
                yield from self._linearised(metric, counted, found)
            for name, tables in self._view_tables.items():
                self.skipped[name, metric] = metric.undefined_classes(Counts(*tables.total))
            if sample.task.of_each_view(metric):
                evidence = {name: self._of_views(metric, name) for name in self._view_tables}
                yield from self._views(metric, evidence)
        for priced in request.cost_metrics if counted.names else ():
            acted = self._actions.items()
            found = [
                of_costs(sample.of_model(n), actions, request.weighting) for n, actions in acted
            ]
            yield from self._linearised(priced, counted, found)

    def _one_by_one(
        self, metric: CountMetric, one: OneTable
    ) -> Iterator[tuple[Metric, Claims, Statistic]]:
        """Pairs go by their influences."""
        weighting, flip = self._request.weighting, 2 if one.of_correct else 1
        found = [
            of_table(design, one.metric, weighting, side + 2 * ~flagged, flip)
            for design, (side, flagged) in zip(
                self._designs, self._flags(one.flagging), strict=True
            )
        ]
        if not self._by_table(metric):
            return self._linearised(metric, self._counted, found)
        tables, z = self._tables(one.flagging)[0], UNSEEN_ROWS**0.5
        if self._sample.design.strata is not None:
            own = zip(self._designs, found, strict=True)
            effects = [strata_effect(design, each, max(each.steps), z) for design, each in own]
            tables = tables._replace(square=tables.square * effects)
        return self._linearised(metric, self._counted, found, tables)

    def _by_table(self, metric: CountMetric) -> bool:
        """A ratio is too far from linear to be tested by its influences."""
        return self._sample.design.strata is None or (metric.ratio and self._request.allowing)

    def _of_views(self, metric: CountMetric, name: str) -> Tables | Moments:
        if self._by_table(metric):
            return self._view_tables[name]
        design, cells, found = self._sample.of_model(name).design, self._cells[name], []
        for view in range(len(self._sample.task.view_labels)):
            cell = np.where(cells // 4 == view, cells % 4, Cell.TN).min(axis=0)
            found.append(alone(design, of_table(design, metric, self._request.weighting, cell)))
        return joined(found)

    def influences(self, metric: Metric) -> Array:
        if isinstance(metric, ScoreMetric):
            (found,) = next(of_scores(self._sample, self._request))[1].values()
            return found.influence[:]
        if not isinstance(metric, CountMetric):
            (predicted,) = self._actions.values()
            return of_costs(self._sample, predicted, self._request.weighting).influence[:]
        if (one := self._sample.task.one_table(metric)) is not None:
            return next(self._table_influences(one))
        return self._pooled(metric, self._counted.names[0]).influence[:]

    def _pooled(self, metric: CountMetric, name: str) -> Linearised:
        if isinstance(metric, OrdinalKappa):
            return of_ordinal(self._sample.of_model(name), metric, self._actions[name])
        pooled = Pooled(
            self._sample.of_model(name), metric, self._cells[name], self._view_tables[name]
        )
        closed = [each == np.inf for each in self._request.thresholds.get(name, [0])]
        return pooled.linearised(closed, self._request.allowing)

    def _linearised(
        self,
        metric: Metric,
        models: _Models,
        found: Sequence[Linearised],
        tables: Tables | None = None,
    ) -> Iterator[tuple[Metric, Claims, Statistic]]:
        design, named = self._sample.design, zip(models.names, found, strict=True)
        found = [each.centred(self._sample.of_model(name).design, design) for name, each in named]
        self._covary(metric, models, (each.influence for each in found))
        own, pairs = moments(design, found, models.pairs)
        yield from self._models_and_pairs(metric, models, tables or own, pairs)

    def _models_and_pairs(
        self, metric: Metric, models: _Models, own: Tables | Moments, pairs: Tables | Moments
    ) -> Iterator[tuple[Metric, Claims, Statistic]]:
        request, sample, (names, (a, b), singles, paired) = self._request, self._sample, models
        statistic = Statistic(singles, own)
        if isinstance(metric, ScoreMetric):
            scale = request.weighting.weights(*sample.by_class.totals) if sample.tops else (1, 1)
            bins = (sample.ranked(name).binned if sample.tops else None for name in names)
            bounds = [0.0 if each is None else each.error_bound(metric, scale) for each in bins]
            statistic = statistic._replace(error_bound=np.array(bounds))
        difference = Statistic(paired, pairs)
        if request.bootstrap:
            draws = np.array([self.resampled[name].values[metric] for name in names])
            statistic = statistic._replace(percentiles=Percentiles.of(draws, request.levels))
            gaps = Percentiles.of(draws[a] - draws[b], request.levels)
            difference = difference._replace(percentiles=gaps)
        yield metric, Claims.MODELS, statistic
        if len(a):
            yield metric, Claims.PAIRS, difference

    def _views(
        self, metric: Metric, evidence: Mapping[str, Tables | Moments]
    ) -> Iterator[tuple[Metric, Claims, Statistic]]:
        request, views = self._request, np.arange(len(self._sample.task.view_labels))
        for name, each in evidence.items():
            contrast, drawn = Contrast.of(self._number, request.numbers[name], view=views), None
            if request.bootstrap:
                drawn = Percentiles.of(self.resampled[name].by_view[metric], request.levels)
            yield metric, Claims.VIEWS, Statistic(contrast, each, percentiles=drawn)

    def choice_noise(self, group: Group) -> list[ChoiceNoise]:
        request, sample, (names, pairs, *_) = self._request, self._sample, self._counted
        if not len(pairs[0]) or not (request.choosers or request.alternatives):
            return []

        def tables(name: str) -> list[Any]:
            if request.choosers:
                return [view.tables for view in self.resampled[name].rechosen]
            # A stream's pairs are counted too coarsely to tell these thresholds apart.
            views = zip(request.alternatives[name], cycle(group.holding(name).rankings(name)))
            return [view.outcomes.at(view.levels.cuts(others)).cells for others, view in views]

        cells = np.array([tables(name) for name in names]).transpose(2, 0, 1, 3)
        return [ChoiceNoise(cells, np.array([sample.design.units]), np.array(pairs))]

    def discordance(self) -> list[tuple[Contrast, Tables]]:
        """McNemar's test is of no use where all but one model had its threshold chosen."""
        paired = self._counted.paired
        useful = len(paired.model) and not paired.involves(self._request.chosen).all()
        useful = useful and not self._request.reviewing and self._request.inflation == 1
        useful = useful and self._jointly
        return [(paired, self._tables(None)[1])] if useful else []

    def tallied(self, name: str) -> Tallied:
        sample, task = self._sample.of_model(name), self._sample.task
        found = Tallied()
        if name in self._view_tables:
            found = Tallied(Counts(*self._view_tables[name].total))
        elif name in self._actions:
            place = self._counted.names.index(name)
            found = Tallied(Counts(*self._tables(Flagging.POSITIVE)[0].total[:, place, None]))
            if self._request.reviewing and task.two_classes:
                cells = self._tables(Flagging.NOT_NEGATIVE)[0].total[:, place, None]
                found = found._replace(with_review=Counts(*cells))
        if task.name == "multiclass" and name in self._actions:
            predicted, size = self._actions[name], len(task.labels)
            matrix = count_pairs(task.truth, predicted, sample.design.total, size, size + 1)
            return found._replace(matrix=matrix)
        if not task.two_classes:
            return found
        levels = sample.ranked(name).levels
        return found._replace(at_half=levels.counts(levels.cut(0.5)))
