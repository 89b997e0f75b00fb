"""The options, checked against the data and combined into a `Plan`."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from cutline._api.policies import given_thresholds
from cutline._columns import limits
from cutline._columns.labels import plain
from cutline._columns.limits import ALL_PAIRS, check_limit
from cutline._columns.numbers import as_share, as_whole
from cutline._columns.text import match_label
from cutline._data import conflicts
from cutline._data.columns import as_list
from cutline._data.rows import Rows
from cutline._data.slicing import MISSING
from cutline._data.spec import EvaluateSpec, GateSpec, Spec, varies_by_row
from cutline._errors import InputError, joined, listing, option, quoted, suggestion
from cutline._metrics import formulas
from cutline._metrics.metric import CountMetric, Metric, OrdinalKappa, ScoreMetric, ThresholdMetric
from cutline._metrics.registry import METRICS, resolve
from cutline._policy.band import REVIEW, RULING_IN, RULING_OUT, Band
from cutline._policy.plan import BandLimits, Plan, Requirement
from cutline._tasks import task_of
from cutline._tasks.answers import ACCURACY
from cutline._tasks.task import Task

_MOST_ORDERED = 200
# Measured on 1,000 labels.
_BYTES_A_DRAW, _BYTES_A_SCORE = 150, 40
_BAND_ENDS = {"rule_out": (RULING_OUT, "npv>=0.98"), "rule_in": (RULING_IN, "precision>=0.9")}
GUARANTEED = ("recall", "specificity", "fpr", "fnr", "precision", "npv", "flagged")


def find_metric(name: Any, options: Spec, data: Rows) -> Metric:
    """A metric as it applies to these data."""
    metric = resolve(name, *constant_costs(options))
    if metric is formulas.reviewed and not options.reviews:
        raise InputError("reviewed is the share of rows that are sent to review, but none are.")
    if options.priced and metric.name.startswith(("cost@", "cost_")):
        raise InputError(f"{metric.name} cannot be used with columns of costs. Use 'cost' itself.")
    if options.priced and function_of(metric) is formulas.cost.formula and not metric.average:
        metric = formulas.cost_by_row
    metric = task_of(data).adapted(metric)
    if isinstance(metric, OrdinalKappa) and task_of(data).per_class:
        name, labels = metric.name, list(data.labels)
        check_limit(len(labels), _MOST_ORDERED, f"{name} has {{}} classes", "Use kappa.")
        if data.answered:
            raise InputError(f"{name} needs an answer in every row, to measure its distance.")
        words = any(isinstance(label, str) for label in labels)
        if not options.gives("labels") and (words or labels != sorted(labels)):
            raise InputError(
                f"{name} goes by the classes' order. List them with {option('labels')}."
            )
    return Band.adapted(metric) if options.banded else metric


def parse_requirements(options: EvaluateSpec | GateSpec, data: Rows) -> tuple[Requirement, ...]:
    """With several labels, `spam:recall>=0.9` takes the place of the general limit on recall."""
    for text in as_list(options.abstain):
        limit = _requirement(text, options, data)
        if limit.metric is not ACCURACY or limit.side < 0:
            example = option("abstain", "accuracy>=0.95")
            raise InputError(f"{option('abstain')} cannot be {limit}. Ask as in {example}.")
    task = task_of(data)
    labels = task.view_labels if task.thresholded and task.per_class else ()
    parsed = []
    for text in dict.fromkeys(map(str, [*as_list(options.require), *as_list(options.abstain)])):
        # A metric's own colon comes after an @, as in recall@specificity:0.9.
        if not (match := re.fullmatch(r"([^@]+):([^:@]+(@.*)?)", text)):
            parsed.append(_requirement(text, options, data))
            continue
        if not labels:
            raise InputError(
                f"{quoted(text)} is one label's own limit, which is for several labels to a row. "
                f"Write {quoted(match[2].strip())}."
            )
        if (label := match_label(match[1].strip(), labels)) not in labels:
            fix = suggestion(label, labels)
            raise InputError(f"In {quoted(text)}, there is no such label. {fix}")
        parsed.append(_requirement(match[2], options, data)._replace(label=label))
        if not task.of_each_view(parsed[-1].metric):
            raise InputError(f"In {quoted(text)}, {parsed[-1].metric.name} is of all the labels.")

    def spared(metric: Metric) -> tuple[Any, ...]:
        own = (each for each in parsed if each.label is not None and metric.is_among([each.metric]))
        return tuple(each.label for each in own)

    return tuple(each._replace(spared=spared(each.metric)) for each in parsed)


def _requirement(text: Any, options: Spec, data: Rows) -> Requirement:
    """Read `recall>=0.9`."""
    pattern = r"\s*([^<>=\s]+)\s*([<>])=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
    if not (match := re.fullmatch(pattern, str(text))):
        raise InputError(
            f"Cannot read the requirement {quoted(text)}. Write metric>=number or metric<=number, "
            "with a decimal point as in 'recall>=0.9', and keep the quotes in a shell."
        )
    metric, limit = find_metric(match[1], options, data), float(match[3])
    low, high = metric.bounds
    if not low <= limit <= high:
        raise InputError(
            f"In {quoted(text)}, {limit:g} is outside {metric.name}'s range of {low:g} to "
            f"{high:g}. Write 0.9 for 90%."
        )
    return Requirement(metric, 1 if match[2] == ">" else -1, limit)


def constant_costs(options: Spec) -> tuple[Any, Any]:
    """A column counts as 1 here."""
    costs = {name: 1.0 if varies_by_row(cost) else cost for name, cost in options.costs.items()}
    return costs["cost_fp"], costs["cost_fn"]


def function_of(metric: Metric) -> object:
    return getattr(metric.formula, "func", metric.formula)


class Preset(NamedTuple):
    metrics: tuple[str, ...]
    objective: str
    rank_by: str | None = None
    """Without it: the AUC if all models have scores, and else the objective."""
    together: tuple[str, ...] = ()
    """As in `Plan`."""
    at_threshold: tuple[str, ...] = ()
    """Metrics that are added once a threshold is asked for. Until then, none is chosen."""


_RATES = "sensitivity", "specificity", "ppv", "npv"
_PRESETS = {
    "diagnostic": Preset((*_RATES, "lr_pos", "lr_neg", "roc_auc"), "youden", together=_RATES[:2]),
    "risk": Preset(
        ("roc_auc", "brier", "oe_ratio", "calibration_intercept", "calibration_slope"),
        "youden",
        "brier",
        at_threshold=_RATES,
    ),
}


def _cross_validated(options: Spec, data: Rows) -> bool:
    return bool(options.cross_validated) or any(str(by).lower() == "fold" for by in data.by)


def checked_thresholds(options: Spec, data: Rows) -> dict[str, Any]:
    """Those that are given, once the options are known to fit each other and the data."""
    thresholds = given_thresholds(options.threshold, data)
    partly = [isinstance(x, dict) and len(x) < len(data.labels) for x in thresholds.values()]
    task = task_of(data)
    labelled = [output.scores is None for output in data.outputs.values()]
    # Elsewhere a requirement is only checked, and so conflicts with nothing.
    choosing = isinstance(options, EvaluateSpec) and options.decision is None
    facts: dict[str, bool | str] = {
        "require": choosing and options.gives("require"),
        conflicts.BAND: options.banded,
        conflicts.NO_BAND: not options.reviews,
        conflicts.COSTS: bool(options.priced),
        conflicts.NO_LIMIT: not (options.gives("require") or options.reviews),
        conflicts.FIXED: not all(partly),
        conflicts.MANY_CLASSES: not task.thresholded and listing(data.labels),
        conflicts.SEVERAL_LABELS: task.thresholded and task.per_class,
        conflicts.ANY_LABELS: any(labelled),
        conflicts.ONLY_LABELS: all(labelled),
        conflicts.REPEATS: _cross_validated(options, data) and bool(data.runs),
        conflicts.STREAM: data.stream is not None,
        conflicts.REVIEW_CLASS: REVIEW in data.labels,
        conflicts.MANY_MODELS: len(data.models) > ALL_PAIRS,
    }
    conflicts.check_conflicts(options, facts)
    # The ranges by cost use the costs, so they are checked whether or not that metric is reported.
    resolve("cost", *constant_costs(options))
    return thresholds


def plan_of(options: Spec, data: Rows, metrics: Sequence[Metric], rank_by: Metric) -> Plan:
    """What `evaluate` and `gate` share: to measure these, and choose nothing."""
    by_name: dict[str, Metric] = {}
    for metric in metrics:
        check_applies(metric, data)
        if function_of(by_name.setdefault(metric.name, metric)) is not function_of(metric):
            raise InputError(f"Two different metrics are named {metric.name}. Rename your own.")
    resamples = as_whole(options.resamples, "resamples", limits.MIN_RESAMPLES, limits.MAX_RESAMPLES)
    _check_size(data, len(by_name), resamples, options.interval == "bootstrap")
    share = None if options.prevalence is None else as_share(options.prevalence, "prevalence")
    return Plan(
        metrics=tuple(by_name.values()),
        rank_by=by_name[rank_by.name],
        costs=None if any(map(varies_by_row, options.costs.values())) else constant_costs(options),
        band=BandLimits() if options.banded else None,
        abstaining=data.abstaining,
        prevalence=share,
        level=as_share(options.level, "level"),
        interval=options.interval,
        cross_validated=_cross_validated(options, data),
        resamples=resamples,
        seed=as_whole(options.seed, "seed", 0, 2**64),
        references=_references(options.reference, data),
    )


def evaluation_plan(options: EvaluateSpec, data: Rows, confirming: str | None) -> Plan:
    """With the model of a saved decision, the requirements are checked and choose nothing."""
    task = task_of(data)
    preset = _PRESETS[options.preset] if options.preset else Preset(task.defaults, task.objective)
    find = partial(find_metric, options=options, data=data)
    required = parse_requirements(options, data)
    requirements = () if confirming else required
    band = BandLimits()
    if options.gives("rule_out") or options.gives("rule_in"):
        band = BandLimits(*(_band_end(end, options, data) for end in BandLimits._fields))
    choosing = options.optimize is not None or bool(requirements)
    aim = options.optimize or preset.objective
    objective = METRICS[preset.objective] if options.banded else find(aim)
    chooser = _chooser(objective, requirements, task) if task.thresholded else None
    for requirement in (*requirements, *band.rule_out, *band.rule_in) if options.guarantee else ():
        if not requirement.metric.is_among(map(resolve, GUARANTEED)):
            name = requirement.metric.name
            raise InputError(f"guarantee covers {joined(GUARANTEED)}, but not {name}.")

    labelled = [name for name, output in data.outputs.items() if output.scores is None]
    scored = len(labelled) < len(data.outputs)
    if options.rank_by is not None:
        rank_by = find(options.rank_by)
    elif options.banded:
        rank_by = formulas.reviewed
    elif preset.rank_by is not None and not choosing:
        rank_by = find(preset.rank_by)
    else:
        rank_by = objective if labelled or choosing or data.abstaining else METRICS["roc_auc"]
    # A metric of probabilities leaves out the models that have none, and ranks the rest.
    if type(rank_by) is ScoreMetric and labelled:
        raise InputError(f"{rank_by.name} needs scores, so it cannot rank {listing(labelled)}.")
    if rank_by.ideal is not None:
        many = len(data.models) > ALL_PAIRS
        conflicts.check_conflicts(options, {conflicts.IDEAL: True, conflicts.MANY_MODELS: many})

    usual = preset.metrics
    if choosing or labelled or (options.threshold is not None and not options.banded):
        usual += preset.at_threshold
    if options.banded:
        usual = (*(name for name in usual if Band.fits(resolve(name))), "npv")
    defaults = [m for m in map(find, usual) if scored or isinstance(m, CountMetric)]
    asked = [find(name) for name in as_list(options.metrics)]
    if options.preset:
        # Its verdict rests on its own metrics, so others are added to them.
        asked += defaults
    metrics = [*(asked or defaults), rank_by, *([objective] if choosing else [])]
    metrics += [each.metric for each in (*band.rule_out, *band.rule_in, *required)]
    if options.reviews:
        metrics.append(find("reviewed"))
    if options.gives("cost_review") or (confirming and "cost" in options.decision.expected):
        metrics.append(find("cost"))
    if data.calibrations and not data.abstaining:
        metrics += map(find, ("brier", "log_loss"))
    timed = any(column.times for column in data.by.values()) and not data.abstaining
    watched = _watched(data, metrics, scored) if timed else []
    metrics += map(find, watched)

    plan = plan_of(options, data, metrics, rank_by)
    counted = any(isinstance(metric, ThresholdMetric) for metric in metrics)
    together = () if options.rank_by or choosing or options.banded else preset.together
    unequal = plan.costs is None or plan.costs[0] != plan.costs[1]
    costed = any(metric.name == "cost" for metric in metrics)
    return replace(
        plan,
        objective=chooser if counted or not preset.at_threshold else None,
        requirements=requirements,
        band=band if options.banded else None,
        guarantee=bool(options.guarantee),
        checked=required if confirming else (),
        confirming=confirming,
        preset=options.preset,
        asked=tuple(dict.fromkeys(metric.name for metric in asked)),
        watched=tuple(watched),
        together=tuple(m for m in plan.metrics if m.is_among(map(resolve, together))),
        idle_costs=unequal and not costed and options.threshold is None,
    )


def _watched(data: Rows, metrics: Sequence[Metric], scored: bool) -> list[str]:
    """Over time, these tell a worse ranking from shifted scores and from another class balance."""
    names = ["roc_auc"] if scored else []
    if task_of(data).two_classes and any(isinstance(each, ThresholdMetric) for each in metrics):
        names += "recall", "specificity", "precision", "flagged"
    if task_of(data).two_classes and data.stream is None and not data.negated:
        outputs = [each.scores for each in data.outputs.values()]
        if all(x is not None and x.min() >= 0 and x.max() <= 1 for x in outputs):
            names.append("oe_ratio")
    return [name for name in names if not resolve(name).is_among(metrics)]


def _band_end(name: str, options: EvaluateSpec, data: Rows) -> tuple[Requirement, ...]:
    allowed, example = _BAND_ENDS[name]
    asked = tuple(_requirement(text, options, data) for text in as_list(getattr(options, name)))
    if not asked:
        raise InputError(
            f"A review band has two ends. Add {option(name, example)} or, for one threshold, "
            f"use {option('require')}."
        )
    for requirement in asked:
        metric, side = requirement.metric, requirement.side
        if not metric.is_among(allowed) or metric is formulas.reviewed or side != metric.sign:
            names = joined(each.name for each in allowed).replace(" and ", " or ")
            fix = f"Ask for {names} to be good enough, as in {example!r}."
            raise InputError(f"{option(name)} cannot be {requirement}. {fix}")
    return asked


def _chooser(objective: Metric, requirements: Sequence[Requirement], task: Task) -> ThresholdMetric:
    """What chooses one threshold. An average of labels is best when each one is."""
    for metric in (objective, *(requirement.metric for requirement in requirements)):
        if not isinstance(metric, ThresholdMetric):
            raise InputError(
                f"{metric.name} does not depend on the threshold, so it cannot choose one. Use a "
                "metric of counts in optimize and require; rank_by picks the model."
            )
    assert isinstance(objective, ThresholdMetric)
    if not task.of_each_view(objective) and objective.average in (None, "micro"):
        raise InputError(
            f"{objective.name} mixes the labels, but each label's threshold is chosen by itself. "
            f"Use a metric such as 'f1' to choose them, and {option('rank_by', objective.name)}."
        )
    for requirement in requirements:
        if not task.of_each_view(requirement.metric):
            raise InputError(
                f"A requirement holds for each label, so it cannot be on {requirement.metric.name}."
                " Write it as 'recall>=0.9', or check the average with gate."
            )
    if task.of_each_view(objective):
        return objective
    return replace(objective, name=objective.name.rpartition("_")[0], average=None)


def _references(given: Any, data: Rows) -> dict[str, int]:
    found = {}
    for entry in given.items() if isinstance(given, Mapping) else as_list(given):
        if isinstance(entry, str) and "=" in entry:
            # A slice's name may hold an equals sign, as in age:18,65=>=65.
            name = next((n for n in data.by if entry.startswith(f"{n}=")), entry.partition("=")[0])
            entry = name, entry[len(name) + 1 :]
        if not isinstance(entry, tuple):
            example = option("reference", {"sex": "male"})
            raise InputError(f"{option('reference')} is {quoted(entry)}. Write it as {example}.")
        if (name := match_label(str(entry[0]), list(data.by))) not in data.by:
            fix = suggestion(name, data.by) if data.by else f"Pass {option('by', name)} too."
            raise InputError(f"reference names {quoted(name)}, which is not sliced by. {fix}")
        values = data.by[name].values
        value = match_label(MISSING if entry[1] is None else plain(entry[1]), values)
        if value not in values:
            fix = suggestion(value, values)
            raise InputError(f"{quoted(name)} has no slice {quoted(value)}. {fix}")
        found[name] = values.index(value)
    return found


def _check_size(data: Rows, metrics: int, resamples: int, bootstrap: bool) -> None:
    slices, models = sum(len(column.values) for column in data.by.values()), len(data.outputs)
    check_limit(slices, limits.MAX_SLICES, "by makes {} slices", "Group the values more coarsely.")
    entrants = len(data.models)
    pairs = math.comb(entrants, 2) if entrants <= ALL_PAIRS else entrants
    task = task_of(data)
    classes = len(task.view_labels)
    estimates = (1 + slices) * metrics * (models * (classes + bool(slices)) + pairs)
    fix = "Ask for fewer slices, models or metrics."
    check_limit(estimates, limits.MAX_ESTIMATES, "The result would hold {} estimates", fix)
    if data.runs:
        what = "Slices, metrics and pairs of runs multiply to {}"
        check_limit((1 + slices) * metrics * models**2, limits.MAX_PAIRS_OF_RUNS, what, fix)
    several_labels = task.thresholded and task.per_class
    if bootstrap or several_labels:
        what = "Classes, models and resamples multiply to {}"
        other = f", or {option('interval', 'auto')}" if bootstrap else ""
        draws = classes * models * resamples
        check_limit(draws, limits.MAX_CLASS_RESAMPLES, what, f"Use fewer resamples{other}.")
    if several_labels:
        needed = (
            classes * models * (_BYTES_A_DRAW * resamples + _BYTES_A_SCORE * data.truth.shape[-1])
        )
        limits.check_memory(needed, "Resampling every label", "Use fewer labels or resamples.")


def check_applies(metric: Metric, data: Rows) -> None:
    if not isinstance(metric, ScoreMetric):
        return
    scored = any(output.scores is not None for output in data.outputs.values())
    if not scored and not (metric.takes_labels and task_of(data).thresholded):
        models = listing(data.models)
        raise InputError(f"{metric.name} needs scores, but there are only labels from {models}.")
    if metric.average is not None and not task_of(data).per_class:
        base = metric.name.rpartition("_")[0]
        raise InputError(f"{metric.name} is for more than two classes. Use {base!r}.")
    by_class = type(metric) is ScoreMetric and metric.average in (None, "macro")
    if data.stream is not None and task_of(data).per_class and not by_class:
        raise InputError(
            f"{metric.name} cannot be used with {conflicts.BINNED_CLASSES}, which keep only the "
            "order of each class against the rest. Use roc_auc or average_precision, or evaluate "
            "in memory."
        )
