"""The options, checked and combined into a `Plan`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from cutline._analysis.band import REVIEWED
from cutline._api.band import asks_for_band, check_band, fits_band, read_band
from cutline._api.lookup import constant_costs, find_metric, function_of, parse_requirement
from cutline._api.options import EvaluateOptions, Options
from cutline._api.presets import find_preset
from cutline._api.thresholds import given_thresholds
from cutline._columns.labels import plain
from cutline._columns.limits import (
    ALL_PAIRS,
    MAX_CLASS_RESAMPLES,
    MAX_ESTIMATES,
    MAX_PAIRS_OF_RUNS,
    MAX_RESAMPLES,
    MAX_SLICES,
    MIN_RESAMPLES,
    check_limit,
)
from cutline._columns.numbers import as_share, as_whole
from cutline._columns.text import match_label
from cutline._data.columns import as_list
from cutline._data.dataset import Dataset
from cutline._data.slicing import MISSING
from cutline._errors import InputError, joined, listing, option, quoted, suggestion
from cutline._metrics.metric import CountMetric, Metric, ScoreMetric, ThresholdMetric
from cutline._metrics.registry import METRICS, built_in, resolve
from cutline._policy.plan import Band, Plan
from cutline._tasks import task_of

GUARANTEED = ("recall", "specificity", "fpr", "fnr", "precision", "npv", "flagged")


class Confirming(NamedTuple):
    """What a saved decision adds to the options."""

    model: str
    requirements: Sequence[str]
    band: tuple[Any, Any] | None


def make_plan(
    options: EvaluateOptions, data: Dataset, drifting: bool = True, saved: Confirming | None = None
) -> Plan:
    """Apply the rules for how the options combine. `drifting` adds what shows drift."""
    find = partial(find_metric, options=options, data=data)
    # The ranges by cost use the costs, so they are checked whether or not that metric is reported.
    built_in("cost", *constant_costs(options))
    labelled = [name for name, model in data.models.items() if model.scores is None]
    scored = len(labelled) < len(data.models)
    choosing = options.optimize is not None or bool(as_list(options.require))
    parse = partial(parse_requirement, find=find)
    band = read_band(options, parse) if asks_for_band(options) else None
    band = Band((), (), saved.band) if saved and saved.band else band
    checked = tuple(map(parse, saved.requirements if saved else ()))
    _check_combination(options, data, choosing, scored)
    preset = find_preset(options.preset, task := task_of(data))
    objective = find(METRICS[preset.objective] if options.optimize is None else options.optimize)
    chooser = objective
    requirements = tuple(map(parse, as_list(options.require)))
    if task.per_class and choosing:
        chooser = _per_label(objective)
        for each in requirements:
            if not task.of_each_view(each.metric):
                raise InputError(
                    f"A requirement holds for each label, so it cannot be on {each.metric.name}. "
                    "Write it as 'recall>=0.9', or check the average with gate."
                )
    deciding = [objective, *(each.metric for each in requirements)] if choosing else []
    for metric in deciding:
        if isinstance(metric, ScoreMetric):
            raise InputError(
                f"{metric.name} does not depend on the threshold, so it cannot choose one. Use a "
                "metric of counts in optimize and require; rank_by picks the model."
            )
    ends = () if band is None else band.rule_out + band.rule_in
    deciding += [each.metric for each in ends + checked] + [REVIEWED] * bool(band)
    for each in requirements + ends if options.guarantee else ():
        if not any(_is(each.metric, name) for name in GUARANTEED):
            raise InputError(f"guarantee covers {joined(GUARANTEED)}, but not {each.metric.name}.")
    if options.rank_by is not None:
        rank_by = find(options.rank_by)
    elif band is not None:
        rank_by = REVIEWED
    elif preset.rank_by is not None and not choosing:
        rank_by = task.adapted(METRICS[preset.rank_by])
    else:
        rank_by = objective if labelled or choosing else METRICS["roc_auc"]
    # A metric of probabilities leaves out the models that have none, and ranks the rest.
    if type(rank_by) is ScoreMetric and labelled:
        raise InputError(f"{rank_by.name} needs scores, so it cannot rank {listing(labelled)}.")

    asked = [find(name) for name in as_list(options.metrics)]
    cutting = choosing or options.threshold is not None or bool(labelled)
    usual = [*preset.metrics, *preset.at_threshold * cutting]
    defaults = [task.adapted(resolve(name, own=False)) for name in usual]
    defaults = [each for each in defaults if scored or isinstance(each, CountMetric)]
    if band is not None:
        defaults = [*filter(fits_band, defaults), METRICS["npv"]]
        check_band(data, [*asked, rank_by, *deciding])
    elif REVIEWED in [*asked, rank_by, *deciding]:
        raise InputError("reviewed is the share of rows in a review band, but there is none.")
    metrics: dict[str, Metric] = {}
    # Over time, the ranking is what tells a worse model from a shifted population.
    drift = [METRICS["roc_auc"]] * (scored and drifting and any(c.times for c in data.by.values()))
    for metric in [*(asked or defaults), rank_by, *deciding, *drift]:
        _check_applies(metric, data, scored)
        first = metrics.setdefault(metric.name, metric)
        if function_of(first) is not function_of(metric):
            raise InputError(f"Two different metrics are named {metric.name}. Rename your own.")
    _check_size(data, len(metrics), options)
    _check_ideal(rank_by, options, data)
    share = options.prevalence
    counted = any(isinstance(each, ThresholdMetric) for each in metrics.values())
    together = preset.together if options.rank_by is None and not (choosing or band) else ()
    idle_costs = (
        bool(options.priced or options.cost_fp != options.cost_fn) and "cost" not in metrics
    )
    assert isinstance(chooser, ThresholdMetric)
    return Plan(
        metrics=tuple(metrics.values()),
        rank_by=metrics[rank_by.name],
        thresholds=given_thresholds(options.threshold, data),
        objective=chooser if counted or not preset.at_threshold else None,
        preset=options.preset,
        together=tuple(m for m in metrics.values() if any(_is(m, name) for name in together)),
        requirements=requirements,
        guarantee=bool(options.guarantee),
        guarantees=len(data.models) * len(task.view_labels),
        costs=None if options.priced else (options.cost_fp, options.cost_fn),
        band=band,
        asked=tuple(each.name for each in asked or defaults * bool(options.preset)),
        checked=checked,
        confirming=saved and saved.model,
        prevalence=None if share is None else as_share(share, "prevalence"),
        level=as_share(options.level, "level"),
        interval=options.interval,
        resamples=_resamples(options),
        seed=as_whole(options.seed, "seed", 0, 2**64),
        references=_references(options.reference, data),
        idle_costs=idle_costs and options.threshold is None,
    )


def _is(metric: Metric, name: str) -> bool:
    """Under whichever of its names."""
    return metric.formula is resolve(name, own=False).formula and metric.average is None


def _check_ideal(rank_by: Metric, options: EvaluateOptions, data: Dataset) -> None:
    if rank_by.ideal is not None and (as_list(options.search) or len(data.entrants) > ALL_PAIRS):
        what = "guide a search" if as_list(options.search) else f"rank over {ALL_PAIRS} models"
        raise InputError(
            f"{rank_by.name} is best at {rank_by.ideal:g}, and at neither end, so it cannot "
            f"{what}. Use {option('rank_by', 'brier')}."
        )


def _references(given: Any, data: Dataset) -> dict[str, int]:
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
            raise InputError(
                f"{option('reference')} names {quoted(name)}, which is not sliced by. {fix}"
            )
        values = data.by[name].values
        if (
            value := match_label(MISSING if entry[1] is None else plain(entry[1]), values)
        ) not in values:
            raise InputError(
                f"{quoted(name)} has no slice {quoted(value)}. {suggestion(value, values)}"
            )
        found[name] = values.index(value)
    return found


def _check_size(data: Dataset, metrics: int, options: Options) -> None:
    slices, models = sum(len(column.values) for column in data.by.values()), len(data.models)
    check_limit(slices, MAX_SLICES, "by makes {} slices", "Group the values more coarsely.")
    entrants = len(data.entrants)
    pairs = math.comb(entrants, 2) if entrants <= ALL_PAIRS else entrants
    task = task_of(data)
    classes = len(task.view_labels)
    estimates = (1 + slices) * metrics * (models * (classes + bool(slices)) + pairs)
    fix = "Ask for fewer slices, models or metrics."
    check_limit(estimates, MAX_ESTIMATES, "The result would hold {} estimates", fix)
    if data.runs:
        what = "Slices, metrics and pairs of runs multiply to {}"
        check_limit((1 + slices) * metrics * models**2, MAX_PAIRS_OF_RUNS, what, fix)
    if options.interval == "bootstrap" or (task.thresholded and task.per_class):
        what = "Classes, models and resamples multiply to {}"
        other = f", or {option('interval', 'auto')}" * (options.interval == "bootstrap")
        draws = classes * models * _resamples(options)
        check_limit(draws, MAX_CLASS_RESAMPLES, what, f"Use fewer resamples{other}.")


def _resamples(options: Options) -> int:
    return as_whole(options.resamples, "resamples", MIN_RESAMPLES, MAX_RESAMPLES)


def _check_applies(metric: Metric, data: Dataset, scored: bool) -> None:
    if not isinstance(metric, ScoreMetric):
        return
    if not scored and not (metric.takes_labels and task_of(data).thresholded):
        raise InputError(f"{metric.name} needs scores, but every model has only predicted labels.")
    if metric.average is not None and not task_of(data).per_class:
        base = metric.name.rpartition("_")[0]
        raise InputError(f"{metric.name} is for more than two classes. Use {base!r}.")


def _check_combination(
    options: EvaluateOptions, data: Dataset, choosing: bool, scored: bool
) -> None:
    if options.interval not in ("auto", "bootstrap", "wald"):
        raise InputError(
            f"interval is {quoted(options.interval)}. Use 'auto', 'bootstrap' or 'wald'."
        )
    if not task_of(data).thresholded:
        for name in ("threshold", "optimize", "require", "prevalence"):
            if as_list(getattr(options, name)):
                raise InputError(
                    f"{name} is for two classes, but there are {len(data.labels):,}: "
                    f"{listing(data.labels)}. Leave it out."
                )
    if task_of(data).per_class and options.prevalence is not None:
        raise InputError(
            "prevalence is for two classes, but each label has its own. Leave it out, or weight "
            "the rows."
        )
    if options.threshold is not None and (choosing or options.guarantee):
        raise InputError(
            "threshold fixes the threshold, while optimize, require and guarantee choose one: "
            "give one or the other. To check requirements at a fixed threshold, use gate."
        )
    if options.guarantee and not (as_list(options.require) or asks_for_band(options)):
        raise InputError(
            "guarantee needs something to guarantee. Add require, such as 'recall>=0.9'; or, for "
            "a fixed threshold, use gate."
        )
    if not scored and (options.threshold is not None or options.optimize is not None):
        raise InputError(
            "Predicted labels have no threshold to set or choose. Pass scores, or leave out "
            "threshold and optimize; rank_by picks the model."
        )


def _per_label(metric: Metric) -> Metric:
    """What chooses one label's threshold. An average of labels is best when each one is."""
    if metric.average == "micro" or (isinstance(metric, CountMetric) and metric.whole):
        raise InputError(
            f"{metric.name} mixes the labels, but each label's threshold is chosen by itself. Use "
            f"a metric such as 'f1' to choose them, and {option('rank_by', metric.name)}."
        )
    return (
        replace(metric, name=metric.name.rpartition("_")[0], average=None)
        if metric.average
        else metric
    )
