"""New rows against a saved decision: what it expected, and whether its threshold should move."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.measure import Policies, measure
from cutline._analysis.records import Finding
from cutline._analysis.reported import plain_threshold
from cutline._data.rows import Rows
from cutline._inference.distributions import critical
from cutline._inference.estimates import Claim, Estimate
from cutline._inference.methods.hypotheses import Margins, difference
from cutline._policy.plan import Plan
from cutline._policy.saved import Saved
from cutline._records import Frozen

MOVED = " at another threshold"


def against_expected(result: Evaluation, decision: Saved) -> Iterator[Finding]:
    """Half of the risk of a false alarm goes to the deciding metric, which comes first."""
    model, level = result.plan.confirming or "", result.level
    lately = result.recent if result.leader == model else None
    now = result.models[model].metrics if lately is None else lately.metrics
    names = dict.fromkeys(x for x in (result.verdict.metric, *now) if x in now and x != "flagged")
    gaps = {x: _less(now[x], decision, x, level) for x in names if x in decision.expected}
    gaps = {name: gap for name, gap in gaps.items() if np.isfinite(gap.low + gap.high)}
    about, short = Finding(kind="below_expected", model=model), []
    for k, (name, gap) in enumerate(gaps.items()):
        metric, ends = result.plan.metric(name), (now[name].value - gap.value, now[name].value)
        tests = 1 if len(gaps) == 1 else 2 if k == 0 else 2 * (len(gaps) - 1)
        gap = replace(gap, p_adjusted=min((gap.p or 0) * tests, 1))
        if (gap.p_adjusted or 0) < 1 - level and metric.merit(ends[1]) < metric.merit(ends[0]):
            short.append(replace(about, metric=name, estimate=gap, _ends=ends))
    yield from short
    if gaps and not short:
        name, gap = next(iter(gaps.items()))
        metric = result.plan.metric(name)
        worst = max(-metric.sign * gap.low, -metric.sign * gap.high, 0)
        value = worst if metric.ideal is None else max(-gap.low, gap.high, 0)
        yield replace(about, kind="as_expected", metric=name, value=value, estimate=gap)


def _less(now: Estimate, decision: Saved, name: str, level: float) -> Estimate:
    """Now minus then, from the two intervals."""
    then = decision.expected[name]
    value, low, high = np.array([then["value"], then["low"], then["high"]], float)
    z = critical(level)
    down, up = np.maximum([value - low, high - value], 0) * z / critical(decision.level)
    first = Margins(*np.array([now.se, now.value - now.low, now.high - now.value]))
    second = Margins((down + up) / 2 / z, down, up)
    gap = difference(now.value - value, first, second, np.array(0.0), z)
    change, se, low, high, p = map(float, (gap.value, gap.se, *gap.run(level, 0)))
    return Estimate(value=change, se=se, low=low, high=high, method="combined", p=p)


def twice(data: Rows, name: str) -> Rows:
    """With only that model, and a copy of it whose threshold can be chosen again."""
    names, labelling = (name + MOVED, name), data.labelling
    if labelling is not None:
        verdicts = {k: labelling.verdicts[name] for k in names if name in labelling.verdicts}
        labelling = labelling._replace(pool=twice(labelling.pool, name), verdicts=verdicts)
    return replace(
        data,
        outputs=dict.fromkeys(names, data.outputs[name]),
        negated=frozenset(names if name in data.negated else ()),
        labelling=labelling,
        runs={},
        by={},
        search={},
    )


def threshold_advice(
    result: Evaluation, data: Rows, plan: Plan, policies: Policies
) -> Iterator[Finding]:
    """The two copies are compared as any two models are, which allows for the choice."""
    measured = measure(data, plan, policies, [plan.level])
    (name, moved), _ = measured.policies.items()
    if any(choice.infeasible for choice in moved.choices):
        return
    failed = {c.metric for c in result.checks or () if c.slice is None and c.outcome == "fail"}
    broken = [each for each in plan.limits if each.metric.name in failed]
    metric, table = broken[0].metric if broken else plan.rank_by, measured.tables[0]
    fair = np.clip(table.value - table.optimism, table.low, table.high)
    gain = table._replace(value=fair).records(False)[Claim(0, 0, 1)][metric.name]
    least, most = sorted([metric.sign * gain.low, metric.sign * gain.high])
    model = result.plan.confirming
    about = Finding(kind="better_threshold", model=model, metric=metric.name, estimate=gain)
    if broken or least > 0:
        plain = [plain_threshold(measured, name, k) for k in range(len(moved.choices))]
        several = measured.task.per_class
        value = Frozen(zip(data.labels, plain, strict=True)) if several else plain[0]
        yield replace(about, value=value, _limit=str(broken[0]) if broken else "")
    elif np.isfinite(most):
        yield replace(about, kind="keep_threshold", value=max(most, 0))
