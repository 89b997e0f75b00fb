"""Looking over what was measured for anything that a reader should be warned of."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import compress, product
from typing import Any

import numpy as np

from cutline._analysis.measure import Measured
from cutline._inference.contrast import NONE
from cutline._inference.curve import Orientation
from cutline._inference.gather import Gathered
from cutline._kernels.counting import tally
from cutline._metrics import areas, risks
from cutline._metrics.levels import POSITIVE, Cell, Counts
from cutline._metrics.metric import CountMetric, RiskMetric
from cutline._metrics.rankings import HARD_LABELS, missed_in_float32
from cutline._policy import notes
from cutline._policy.notes import Note, Problem
from cutline._types import Array, Label

# Under this many clusters or rows, nothing can be said of those that were not drawn.
FEW = 30
_NEARLY_ALL = 0.9


def review(measured: Measured) -> list[Note]:
    """Those about the input come first, and then each group's."""
    names, table, places = list(measured.data.outputs), measured.by_run, [None, *measured.slices]
    found = [Note(notes.IdleCosts())] if measured.plan.idle_costs else []
    found += [each for name in names for each in _model(measured, name)]
    for group, place in zip(measured.groups, places, strict=True):
        found += [Note(each, where=place) for each in _few_units(measured, group, place is None)]
    own = table.where((table.other == NONE) & (table.view == NONE))
    backwards = (own.group == 0) & (own.metric == areas.roc_auc.name) & (own.high < 0.5)
    if measured.task.thresholded:
        against = [names[model] for model in own.model[backwards]]
        found += [Note(notes.Backwards(name in measured.data.negated), name) for name in against]
    strays = np.any([_strays(measured, name) for name in names], axis=0)
    blank = defaultdict[tuple[int, int], dict[str, float]](dict)
    for k in np.flatnonzero(np.isnan(own.low)):
        blank[own.group[k], own.model[k]][own.metric[k]] = own.value[k]
    for (number, group), (model, name) in product(enumerate(measured.groups), enumerate(names)):
        if group.skipped or (number, model) in blank:
            problems = _undefined(measured, group, name, blank[number, model], strays)
            found += [Note(each, name, places[number]) for each in problems]
    return found


def pooled_references(measured: Measured) -> Iterator[Note]:
    """Where pooling the other slices' rows makes a clear gap in AUC what it is."""
    if not measured.gaps:
        return
    table, gaps = (t.where(t.metric == "roc_auc") for t in (measured.tables[0], measured.gaps[0]))
    table = table.where((table.other == NONE) & (table.view == NONE))
    own = np.full((len(measured.groups), len(measured.models.names)), np.nan)
    own[table.group, table.model] = table.value
    rows = np.array([[group.rows] for group in measured.groups]) * ~np.isnan(own)
    columns = np.array([None, *(by for by, _ in measured.slices)])
    for by in (by for by in measured.data.by if by not in measured.plan.references):
        mine = gaps.where(columns[gaps.group] == by)
        sums, sizes = (
            each[columns == by].sum(axis=0)[mine.model] - each[mine.group, mine.model]
            for each in (np.nan_to_num(own) * rows, rows)
        )
        unpooled = own[mine.group, mine.model] - sums / sizes
        clear = mine.p_adjusted < 1 - measured.plan.level
        for model in np.unique(mine.model[clear & (np.abs(mine.value - unpooled) > mine.se)]):
            yield Note(notes.PooledReference(by), measured.models.names[model])


def _few_units(measured: Measured, group: Gathered, counted: bool) -> Iterator[Problem]:
    # Rare classes are no fault of the design, so with many, all the rows are taken together.
    sizes = group.effective if measured.task.per_class else group.by_class
    present, clustered = sizes.totals > 0, group.clustered
    effective = sizes.effective_units[present]
    # Equal clusters of random rows are worth a little less than their number.
    few = effective < (0.9 * FEW if clustered else np.minimum(FEW, sizes.units[present] / 2))
    if few.any() and group.units > 1:
        yield notes.FewUnits(clustered, float(effective[few].min()) if counted else None)


def degenerate(measured: Measured, name: str) -> Iterator[Note]:
    """Chosen thresholds with few rows on one side, and under a tenth as many as belong there."""
    # Where positives are common, flagging all is a sound optimum of F1, and the verdict says so.
    policy, sample = measured.policies[name], measured.overall.holding(name)
    if policy.reviews or not policy.chosen:
        return
    actions = policy.act(sample.outputs[name])
    for view, (choice, flagged) in enumerate(zip(policy.choices, actions, strict=True)):
        if not choice.chosen or choice.goal is None:
            continue
        few_labels = sample.design.strata and choice.certified is not None
        if few_labels and np.average(flagged, weights=sample.design.totals) > _NEARLY_ALL:
            yield Note(notes.FlagsAll(), name, label=_label(measured, view))
        rate, ranked = choice.goal.objective.rate, sample.ranked(name, view)
        suspect = [True, rate is not None and Cell.FP not in rate.hits + rate.misses]
        rows = tally(ranked.side, ranked.design.count, 2)
        sides = tally((~flagged).view(np.uint8), ranked.design.count, 2)
        # Beside labels that have limits, one without any has nothing to stop such an objective.
        free = measured.plan.limits and not choice.goal.requirements and rate and rate.within_class
        if free or ((sides < np.minimum(FEW, rows / 10)) & (rows >= FEW) & suspect).any():
            finding = notes.Degenerate(int(sides[POSITIVE]), ranked.design.rows)
            yield Note(finding, name, label=_label(measured, view))


def _model(measured: Measured, name: str) -> Iterator[Note]:
    sample, policy = measured.overall.holding(name), measured.policies[name]
    labels, metrics = measured.task.view_labels, measured.plan.metrics
    if name in measured.improbable:
        left_out = [metric.name for metric in metrics if isinstance(metric, RiskMetric)]
        yield Note(notes.NotProbabilities(left_out), name)
    fitted = {risks.calibration_slope, risks.calibration_intercept} & {*metrics}
    sloped = fitted and name not in measured.improbable and not sample.tops
    hard = []
    for view in range(len(labels)) if policy.choices else ():
        levels, label = sample.ranked(name, view).levels, _label(measured, view)
        choices = policy.choices[view :: len(labels)]
        if name in sample.scored:
            scores = policy.orientation(levels.scores[:3]).tolist()
            hard.append(set(scores) in HARD_LABELS)
            given = [c.value for c in choices if not c.chosen and c.value is not None]
            if (missed := missed_in_float32(levels, np.array(given))) is not None:
                yield Note(notes.MissedInFloat32(policy.orientation(missed)), name, label=label)
            if sloped and (levels.counts(levels.cut(1)).fp or levels.counts(levels.cut(5e-324)).fn):
                scores = np.asarray(measured.task.view(sample.outputs[name], view).scores)
                rows = tally(((scores <= 0) | (scores >= 1)).view(np.uint8), sample.design.count, 2)
                yield Note(notes.CertainAndWrong(int(rows[1])), name, label=label)
        for finding in (choice.finding for choice in choices if choice.finding is not None):
            yield Note(_rescaled(finding, policy.orientation), name, label=label)
    if 2 * sum(hard) > len(hard):
        yield Note(notes.HardLabels(), name)
    if policy.acts and any(lacking := [choice.infeasible for choice in policy.choices]):
        unset = list(compress(labels, lacking))
        key = f"{name}:{unset[0]}" if len(measured.policies) > 1 else unset[0]
        yield Note(notes.NeverFlagged(unset, key), name)
    if strays := list(compress(labels, _strays(measured, name))):
        yield Note(notes.StrayLabels(strays), name)


def _label(measured: Measured, view: int) -> Label | None:
    return measured.task.view_labels[view] if measured.task.per_class else None


def _rescaled(finding: Any, scale: Orientation) -> Any:
    if isinstance(finding, notes.NoGuarantee):
        return finding._replace(obstacle=_rescaled(finding.obstacle, scale))
    if isinstance(finding, notes.Unmet) and finding.nearest is not None:
        return finding._replace(nearest=scale(finding.nearest))
    return finding


def _strays(measured: Measured, name: str) -> Array:
    """Which views' classes the model predicts, though no row is of them."""
    tables = measured.groups[0].tallied[name].tables
    if measured.task.thresholded or tables is None:
        return np.zeros(len(measured.task.view_labels), bool)
    return np.asarray((tables.fp > 0) & (tables.tp + tables.fn == 0))


def _undefined(
    measured: Measured, group: Gathered, name: str, blank: Mapping[str, float], strays: Array
) -> Iterator[Problem]:
    """Why values are NaN, and which classes averages leave out. `blank` has the values that lack
    an interval."""
    task, tables = measured.task, group.tallied[name].tables
    unset = [choice.infeasible for choice in measured.policies[name].choices] or False
    for metric in measured.plan.metrics:
        if (skipped := group.skipped.get((name, metric))) is not None:
            skipped = skipped & ~(strays | unset if isinstance(metric, CountMetric) else strays)
        undefined = np.isnan(blank.get(metric.name, 0))
        if skipped is not None and skipped.any():
            yield notes.SkippedClasses(metric, list(compress(task.view_labels, skipped)))
        elif undefined and task.per_class:
            yield notes.PoolUndefined(metric, tables or Counts(*np.zeros((4, 1))))
        elif undefined:
            cells = tables or Counts(0, 0, *group.by_class.totals)
            yield notes.Undefined(metric, Counts(*np.ravel(cells)))
    if metrics := [metric for metric, value in blank.items() if not np.isnan(value)]:
        yield notes.NoInterval(metrics, group.clustered)
