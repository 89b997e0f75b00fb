"""With few labels: what they are worth, how good a judge is, and how many more would do."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cutline._analysis.alone import estimated, two_classes
from cutline._analysis.measure import Measured, point_values
from cutline._analysis.records import Finding, Judge
from cutline._data.rows import Labelling, Output
from cutline._inference.contrast import NONE
from cutline._inference.distributions import critical, rounded_up
from cutline._inference.estimates import Claim, Estimate
from cutline._inference.gather import entry_influences
from cutline._inference.samples.sample import Group, InMemory, Sample
from cutline._metrics import formulas
from cutline._metrics.metric import Metric
from cutline._metrics.outcomes import Action
from cutline._records import Frozen
from cutline._tasks import task_of

# Beside the deciding metric. Where labels are spent unevenly, these two tell the most apart.
_ALSO_WORTH = formulas.precision, formulas.recall


def pool_rows(measured: Measured, group: int = 0) -> int:
    """A group's rows in the table, labelled or not."""
    labelling = measured.data.labelling
    if labelling is None:
        return measured.groups[group].rows
    if not group:
        return labelling.rows
    by, value = measured.slices[group - 1]
    column, frequency = labelling.pool.by[by], labelling.pool.frequency
    rows = column.codes == column.values.index(value)
    if labelling.rows > len(rows) and frequency is None:
        # The rows outside a sample were not sliced, but its weights say about how many there are.
        frequency = labelling.pool.weights
    return round(float(rows.sum() if frequency is None else frequency @ rows))


def labelled_rows(measured: Measured, group: int = 0) -> int | None:
    """None where all the rows have a label."""
    partly = pool_rows(measured) > measured.groups[0].rows
    return measured.groups[group].rows if partly else None


def _cases(measured: Measured) -> float:
    """How many the labelled rows were drawn from."""
    design = measured.overall.samples[0].design
    assert design.strata is not None
    labels = np.bincount(design.strata.code, design.count, len(design.strata.unlabelled))
    return float(np.sum(labels / (1 - design.strata.unlabelled)))


def worth(measured: Measured, model: int, metric: Metric) -> float:
    """How many labels, drawn at random and used alone, would give as narrow an interval."""
    table, run = measured.by_run, measured.models.runs[model][0]
    number = measured.request.numbers[run]
    own = (table.group == 0) & (table.model == number) & (table.other == NONE)
    own = table.where(own & (table.view == NONE) & (table.metric == metric.name))
    if not len(own.value):
        return np.nan
    sample = measured.overall.holding(run)
    request = replace(measured.request.singly([metric], measured.plan.prevalence), interval="wald")
    influence = entry_influences(replace(sample, outputs={run: sample.outputs[run]}), request)
    total = sample.design.totals
    of_one_label = total @ influence**2 * total.sum() * request.inflation
    reach = (own.down[0] + own.up[0]) / 2 / critical(measured.plan.level)
    # Random labels would need allowances too, so those alone never make these worth fewer.
    at_least = np.fmin(of_one_label / own.se[0] ** 2, sample.design.rows)
    return float(np.minimum(np.maximum(of_one_label / reach**2, at_least), _cases(measured)))


def rows_behind(measured: Measured, name: str) -> float | None:
    """How many random rows would give as surely the share that this run flags."""
    sample, policy = measured.overall.holding(name), measured.policies[name]
    if sample.design.strata is None or not (sample.task.two_classes and policy.acts):
        return None
    design, flagged = sample.design, policy.act(sample.outputs[name])[0] == Action.POSITIVE
    share = np.average(flagged, weights=design.totals)
    influence = design.centred((flagged - share) / design.totals.sum(), design)
    rows = share * (1 - share) / design.spreads([influence])[0].jackknife[0]
    return float(rows) if rows > 0 else None


def worths(measured: Measured, best: int) -> Iterator[Finding]:
    if measured.overall.samples[0].design.strata is None:
        return
    plan = measured.plan
    others = (metric for metric in plan.metrics if metric.is_among(_ALSO_WORTH))
    for metric in dict.fromkeys([plan.rank_by, *others]):
        if (labels := worth(measured, best, metric)) >= 1:
            name, rounded = measured.models.names[best], int(float(f"{round(labels):.2g}"))
            yield Finding(kind="labels_worth", model=name, metric=metric.name, value=rounded)


def labels_needed(
    measured: Measured, needed: int | None, model: int, metric: Metric, group: int = 0
) -> int | None:
    """From the labels that it would take if the pool grew with them. None if all would not do."""
    if needed is None or measured.overall.samples[0].design.strata is None:
        return needed
    labels, cases = measured.groups[group].rows, _cases(measured)
    # This share of the variance is that of the pool itself, which no label takes away.
    lasting = np.nan_to_num(worth(measured, model, metric)) / cases
    if (room := labels / needed - lasting) <= 0:
        return None
    labelled = measured.groups[0].rows / cases
    return rounded_up(labels / (labelled + (1 - labelled) * room / (1 - lasting)))


def judge_of(measured: Measured) -> Judge | None:
    labelling = measured.data.labelling
    if labelling is None or not labelling.verdicts:
        return None
    alone = _alone(measured, labelling)
    given = float(np.mean([verdicts.given.mean() for verdicts in labelling.verdicts.values()]))
    quality = _quality(measured, labelling)
    return Judge(metrics=quality, alone=alone, answered=given if given < 1 else None)


def _quality(measured: Measured, labelling: Labelling) -> Frozen[str, Estimate]:
    """Under `correct`, over all the models' answers: a right one is a positive."""
    sample = replace(measured.overall.samples[0], designs={}, amounts=())
    runs = list(sample.outputs)[: 1 if sample.task.labels else None]
    verdicts = [labelling.verdicts[run] for run in runs]
    said, given = (
        np.concatenate([column[labelling.labelled] for column in columns])
        for columns in ([v.label for v in verdicts], [v.given for v in verdicts])
    )
    task, design = task_of(replace(measured.data, abstaining=False)), sample.design
    if not task.labels:
        task = two_classes(np.concatenate([sample.outputs[run].predicted == 0 for run in runs]))
        design = design.repeated(len(runs)) if runs[1:] else design
    metrics = [formulas.accuracy, formulas.kappa]
    metrics += [] if task.per_class else [formulas.precision, formulas.recall, formulas.specificity]
    judged = Sample.of(task, design, {"judge": Output(None, said)})
    judged = judged if given.all() else judged.take(np.flatnonzero(given))
    return estimated(judged, metrics, measured.plan.level).records(False)[Claim(0, 0)]


def _alone(measured: Measured, labelling: Labelling) -> Frozen[str, Frozen[str, float]]:
    """On the rows that it gave a verdict for."""
    pool, plan, verdicts = labelling.pool, measured.plan, labelling.verdicts
    metrics = [metric for metric in plan.metrics if metric not in measured.request.cost_metrics]
    request = measured.request.singly(metrics, plan.prevalence)
    samples: list[Sample] = []
    for run in measured.data.outputs:
        rows = replace(pool, outputs={run: pool.outputs[run]}, clusters=None)
        rows = rows if verdicts[run].given.all() else rows.take(np.flatnonzero(verdicts[run].given))
        samples += InMemory(rows).overall.samples
    values = measured.models.mean(point_values(Group(samples), request, metrics)).T.tolist()
    return Frozen(
        (name, Frozen((m.name, x) for m, x in zip(metrics, row, strict=True) if not math.isnan(x)))
        for name, row in zip(measured.models.names, values, strict=True)
    )
