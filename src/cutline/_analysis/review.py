"""Looking over what was measured for anything that a reader should be warned of."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, product
from typing import Any

import numpy as np

from cutline._analysis.measure import Measured
from cutline._inference.contrast import NONE
from cutline._inference.curve import Scale
from cutline._inference.gather import Gathered
from cutline._kernels.counting import tally
from cutline._metrics import areas, risks
from cutline._metrics.checks import HARD_LABELS, missed_in_float32
from cutline._metrics.levels import POSITIVE, Cell, Counts
from cutline._metrics.metric import CountMetric, RiskMetric
from cutline._policy import notes
from cutline._policy.notes import Finding, Note
from cutline._policy.plan import Plan
from cutline._types import Array, Label

# Under this many clusters or rows, nothing can be said of those that were not drawn.
FEW = 30


def review(measured: Measured, plan: Plan) -> list[Note]:
    """Those about the input come first, and then each group's."""
    names, table, places = list(measured.data.models), measured.by_run, [None, *measured.slices]
    found = [Note(notes.IdleCosts())] * plan.idle_costs
    found += [each for name in names for each in _model(measured, name, plan)]
    for group, place in zip(measured.groups, places, strict=True):
        found += [Note(each, where=place) for each in _few_units(measured, group, place is None)]
    own = table.where((table.other == NONE) & (table.view == NONE))
    backwards = (own.group == 0) & (own.metric == areas.roc_auc.name) & (own.high < 0.5)
    if measured.task.thresholded:
        against = [names[model] for model in own.model[backwards]]
        found += [Note(notes.Backwards(name in measured.data.negated), name) for name in against]
    strays = np.any([_strays(measured, name) for name in names], axis=0)
    undefined, lacking = (defaultdict[tuple[int, str], list[str]](list) for _ in range(2))
    for k in np.flatnonzero(np.isnan(own.low)):
        kind = undefined if np.isnan(own.value[k]) else lacking
        kind[own.group[k], names[own.model[k]]].append(own.metric[k])
    for (number, group), name in product(enumerate(measured.groups), names):
        findings = list(_undefined(measured, group, name, plan, undefined[number, name], strays))
        if metrics := lacking[number, name]:
            findings.append(notes.NoInterval(metrics, measured.data.clusters is not None))
        found += [Note(each, name, places[number]) for each in findings]
    return found


def pooled_references(measured: Measured, plan: Plan) -> Iterator[Note]:
    """Where pooling the other slices' rows makes a clear gap in AUC what it is."""
    if not measured.gaps:
        return
    table, gaps = (t.where(t.metric == "roc_auc") for t in (measured.tables[0], measured.gaps[0]))
    table = table.where((table.other == NONE) & (table.view == NONE))
    own = np.full((len(measured.groups), len(measured.field.names)), np.nan)
    own[table.group, table.model] = table.value
    rows = np.array([[group.rows] for group in measured.groups]) * ~np.isnan(own)
    columns = np.array([None, *(by for by, _ in measured.slices)])
    for by in (by for by in measured.data.by if by not in plan.references):
        mine = gaps.where(columns[gaps.group] == by)
        sums, sizes = (
            each[columns == by].sum(axis=0)[mine.model] - each[mine.group, mine.model]
            for each in (np.nan_to_num(own) * rows, rows)
        )
        unpooled = own[mine.group, mine.model] - sums / sizes
        misleading = (np.abs(mine.value - unpooled) > mine.se) & (mine.p_adjusted < 1 - plan.level)
        for model in np.unique(mine.model[misleading]):
            yield Note(notes.PooledReference(by), measured.field.names[model])


def _few_units(measured: Measured, group: Gathered, counted: bool) -> Iterator[Finding]:
    # Rare classes are no fault of the design, so with many, all the rows are taken together.
    strata = group.effective if measured.task.per_class else group.strata
    present, clustered = strata.totals > 0, measured.data.clusters is not None
    effective = strata.effective_units[present]
    # Equal clusters of random rows are worth a little less than their number.
    few = effective < (0.9 * FEW if clustered else np.minimum(FEW, strata.units[present] / 2))
    if few.any() and group.units > 1:
        yield notes.FewUnits(clustered, float(effective[few].min()) if counted else None)


def degenerate(measured: Measured, name: str, plan: Plan) -> Iterator[Note]:
    """Chosen thresholds with few rows on one side, and under a tenth as many as belong there."""
    # Where positives are common, flagging all is a sound optimum of F1, and the verdict says so.
    rate = None if plan.objective is None else plan.objective.rate
    suspect = [True, rate is not None and Cell.FP not in rate.hits + rate.misses]
    for view, choice in enumerate(measured.choices.get(name, ())):
        if choice.chosen:
            ranked = measured.overall.holding(name).ranked(name, view)
            passed = (~ranked.flagged(choice.value)).view(np.uint8)
            rows, sides = (tally(each, ranked.design.count, 2) for each in (ranked.side, passed))
            if ((sides < np.minimum(FEW, rows / 10)) & (rows >= FEW) & suspect).any():
                finding = notes.Degenerate(int(sides[POSITIVE]), ranked.design.rows)
                yield Note(finding, name, label=_label(measured, view))


def _model(measured: Measured, name: str, plan: Plan) -> Iterator[Note]:
    sample, scale, task = measured.overall.holding(name), measured.scale(name), measured.task
    choices, hard = measured.choices.get(name, ()), list[bool]()
    if name in measured.improbable:
        left_out = [each.name for each in plan.metrics if isinstance(each, RiskMetric)]
        yield Note(notes.NotProbabilities(left_out), name)
    fitted = {risks.calibration_slope, risks.calibration_intercept} & {*plan.metrics}
    sloped = fitted and name not in measured.improbable
    for view, choice in enumerate(choices):
        levels, label = sample.ranked(name, view).levels, _label(measured, view)
        if sample.models[name].scores is not None:
            hard += [len(levels.scores) == 2 and set(scale(levels.scores).tolist()) in HARD_LABELS]
            given = np.array([] if choice.chosen or choice.value is None else [choice.value])
            if (missed := missed_in_float32(levels, given)) is not None:
                yield Note(notes.MissedInFloat32(scale(missed)), name, label=label)
        (_, fp, _, _), (_, _, fn, _) = (levels.counts(levels.cut(x)) for x in (1, 5e-324))
        if (fp or fn) and sloped and sample.models[name].scores is not None and not sample.tops:
            yield Note(notes.CertainAndWrong(), name, label=label)
        ends = [choice, *(measured.low_end.choices[name] if measured.low_end else ())]
        for finding in (each.finding for each in ends if each.finding is not None):
            yield Note(_rescaled(finding, scale), name, label=label)
    if 2 * sum(hard) > len(hard):
        yield Note(notes.HardLabels(), name)
    if 0 < sum(lacking := [each.infeasible for each in choices]) < len(choices):
        yield Note(notes.NeverFlagged(list(compress(task.view_labels, lacking))), name)
    if labels := list(compress(task.view_labels, _strays(measured, name))):
        yield Note(notes.StrayLabels(labels), name)


def _label(measured: Measured, view: int) -> Label | None:
    return measured.task.view_labels[view] if measured.task.per_class else None


def _rescaled(finding: Any, scale: Scale) -> Any:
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
    measured: Measured, group: Gathered, name: str, plan: Plan, undefined: list[str], strays: Array
) -> Iterator[Finding]:
    """Why values are NaN, and which classes averages leave out."""
    if (tables := group.tallied[name].tables) is None:
        tables = (
            Counts(*np.zeros((4, 1)))
            if measured.task.per_class
            else Counts(0, 0, *group.strata.totals)
        )
    lacking = [each.infeasible for each in measured.choices.get(name, ())] or False
    for metric in plan.metrics:
        skipped = group.skipped.get((name, metric))
        explained = strays | (lacking if isinstance(metric, CountMetric) else False)
        if skipped is not None and (skipped := skipped & ~explained).any():
            yield notes.SkippedClasses(metric, list(compress(measured.task.view_labels, skipped)))
        elif metric.name in undefined and measured.task.per_class:
            yield notes.PoolUndefined(metric, tables)
        elif metric.name in undefined:
            yield notes.Undefined(metric, Counts(*np.ravel(tables)))
