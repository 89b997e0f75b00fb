"""Warnings, in words."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import assert_never

import numpy as np

from cutline._analysis.records import Finding
from cutline._analysis.review import FEW
from cutline._errors import joined, listing, option, quoted
from cutline._metrics.levels import POSITIVE
from cutline._metrics.metric import why_pool_undefined, why_skipped, why_undefined
from cutline._metrics.rankings import hard_labels_warning
from cutline._policy import notes
from cutline._policy.plan import Requirement
from cutline._report.words import figure, plural, some_names
from cutline._types import Label


def warnings(cautions: Iterable[Finding]) -> list[str]:
    """One warning for each distinct text, naming its labels, its models and its slices."""
    labels = defaultdict[tuple[str | None, Label, str | None, str], list[Label]](list)
    for caution in cautions:
        named = labels[caution.by, caution.value, caution.model, caution.text]
        if caution.label is not None:
            named.append(caution.label)
    models = defaultdict[tuple[str | None, Label, str], list[str | None]](list)
    for (by, value, model, text), named in labels.items():
        about = f"For {listing(named)}, {_continuing(text)}" if named else text
        models[by, value, about].append(model)
    slices = defaultdict[tuple[str | None, str], list[Label]](list)
    for (by, value, text), names in models.items():
        if who := some_names(filter(None, names), 12):
            slices[by, f"{who}: {text}"].append(value)
        else:
            slices[by, text if by is None else _continuing(text)].append(value)
    return [
        text if by is None else f"Where {by} is {listing(values)}, {text}"
        for (by, text), values in slices.items()
    ]


def _continuing(text: str) -> str:
    return text[0].lower() + text[1:]


def warning(finding: notes.Problem, label: Label | None = None) -> str:
    match finding:
        case notes.HardLabels():
            return hard_labels_warning("The score")
        case notes.Backwards(negated):
            side = "higher" if negated else "lower"
            fix = "leave the score out of" if negated else "name the score in"
            return (
                f"roc_auc is clearly under 0.5, so {side} scores go with the positive class. Check "
                f"which class is positive, or {fix} {option('lower_is_positive')}."
            )
        case notes.MissedInFloat32(given):
            near = float(np.float32(given))
            return (
                f"Scores of {given!r} in float32 are {near!r}, so the threshold {given!r} does not "
                f"flag them. To flag them, use {near!r}."
            )
        case notes.StrayLabels(labels, named):
            which = listing(labels) if named else f"for {len(labels):,} of the labels it gives"
            return (
                f"The truth has no class {which}. Those answers count as wrong, and "
                "averages cover the truth's classes only."
            )
        case notes.Undefined(metric, table):
            return why_undefined(metric, table)
        case notes.PoolUndefined(metric, tables):
            return why_pool_undefined(metric, tables)
        case notes.SkippedClasses(metric, labels):
            return why_skipped(metric, labels)
        case notes.NoInterval(metrics, clustered):
            return (
                f"There is no interval for {', '.join(metrics)}: it takes at least two "
                f"{'clusters' if clustered else 'rows'} of each class involved."
            )
        case notes.FewUnits(clustered, effective):
            count = f"under {FEW}" if effective is None else f"about {effective:.0f}"
            if clustered:
                return (
                    f"The clusters are worth {count} of equal size. No interval, test or guarantee "
                    "can allow for a kind of cluster that so few fail to show. Add clusters."
                )
            return (
                f"A few heavy rows make a class worth {count} rows of equal weight. Intervals and "
                "tests may not hold on so few. Label more rows like those that weigh most."
            )
        case notes.Degenerate(flagged, rows):
            which = "only" if 2 * flagged < rows else "all but" if flagged < rows else "all"
            share = f"{min(flagged, rows - flagged):,} of " if flagged < rows else ""
            return (
                f"The chosen threshold flags {which} {share}{rows:,} rows, which is seldom what is "
                "wanted. Optimize a metric that weighs both kinds of error, or require a limit on "
                "the other kind, such as 'recall>=0.5' or 'fpr<=0.5'."
            )
        case notes.FlagsAll():
            return (
                "The guarantee holds only by flagging nearly every row, since so few labels cannot "
                "rule out positives among the low scores. Label more of those, ask for less, or "
                "guarantee precision instead."
            )
        case notes.Unmet():
            return _unmet(finding) + _own_limits(_eased(finding), label)
        case notes.NoGuarantee():
            return _no_guarantee(finding) + _own_limits(_least_eased(finding), label)
        case notes.NoPositives():
            return "There are no positives to choose a threshold by."
        case notes.NeverFlagged(labels, key):
            them = "that label" if len(labels) == 1 else "those labels"
            return (
                f"There is no threshold for {listing(labels)}, so it has no decision to save "
                f"until you give {them} one, as in {option('threshold', {key: 0.5})}. The "
                f"averages take {them} as never flagged, with a precision of 0."
            )
        case notes.PooledReference(by):
            return (
                f"The scores differ so much between the slices of {quoted(by)} that the roc_auc of "
                "their pooled rows is unlike their own, and gaps from all the other rows partly "
                f"show that. To compare slice with slice, name one in {option('reference')}."
            )
        case notes.NotProbabilities(metrics):
            return (
                f"The scores are not probabilities of the positive class, so {joined(metrics)} "
                f"{'is' if len(metrics) == 1 else 'are'} left out."
            )
        case notes.CertainAndWrong(rows):
            return (
                f"The calibration slope and intercept leave out {plural(rows, 'row')} with a risk "
                "of exactly 0 or 1, whose log odds are infinite. Not all of those were right. If "
                "the risks were rounded, use more digits."
            )
        case notes.IdleCosts():
            return (
                "The costs choose no threshold and no model unless you optimize, or rank by, "
                "'cost'."
            )
        case notes.IdleBaseline(name):
            return f"Nothing was compared with {name}. That takes a margin."
    assert_never(finding)


def _eased(unmet: notes.Unmet) -> list[Requirement]:
    """The requirements that the nearest threshold misses, as it would meet them."""
    pairs = () if unmet.given else zip(unmet.requirements, unmet.values, strict=False)
    return [
        need._replace(limit=need.side * math.floor(1000 * need.side * value) / 1000)
        for need, value in pairs
        if math.isfinite(value) and not need.met(value)
    ]


def _least_eased(finding: notes.NoGuarantee) -> list[Requirement]:
    asked = {(need.metric, need.side): need.limit for need in finding.requirements}
    return sorted(finding.offers, key=lambda x: abs(x.limit - asked[x.metric, x.side]))[:1]


def _own_limits(offers: Sequence[Requirement], label: Label | None) -> str:
    if label is None or not offers:
        return ""
    texts = [str(offer._replace(label=label)) for offer in offers]
    return f" To settle for that, add {option('require', texts if texts[1:] else texts[0])}."


def _unmet(unmet: notes.Unmet) -> str:
    needs = joined(map(str, unmet.requirements))
    if not unmet.values:
        defined = f"a defined {unmet.objective.name}"
        return f"No threshold gives {joined(filter(None, [needs, defined]))}."
    pairs = zip(unmet.requirements, unmet.values, strict=True)
    gives = joined(dict.fromkeys(f"{need.metric.name} {figure(value)}" for need, value in pairs))
    if unmet.given:
        return f"The threshold that was given yields {gives}, so a gate on {needs} will not pass."
    if unmet.nearest is None:
        return f"The predictions give {gives}, not {needs}."
    return f"No threshold gives {needs}. The nearest, {unmet.nearest!r}, gives {gives}."


def _no_guarantee(finding: notes.NoGuarantee) -> str:
    requirements, level, offers, obstacle = finding
    text = f"These rows cannot guarantee {joined(map(str, requirements))} at {100 * level:g}%."
    if offers:
        rest = " with the rest" if len(requirements) > 1 else ""
        text += f" They can guarantee {', or '.join(f'{offer}{rest}' for offer in offers)}."
    match obstacle:
        case notes.TooFewRows(requirement, math.inf):
            return f"{text} No number of rows can guarantee {requirement}."
        case notes.TooFewRows(requirement, fewest, simple):
            fewer = "" if simple else " Weights or clusters make these rows count for fewer."
            return f"{text} {requirement} takes at least {fewest:,} {_side(requirement)}.{fewer}"
        case notes.Unmet():
            return f"{text} {_unmet(obstacle)}"
    return f"{text} It would take about {obstacle:,} such rows."


def _side(requirement: Requirement) -> str:
    if not requirement.rate.within_class:
        return "rows"
    return "positives" if requirement.rate.hits[0].side == POSITIVE else "negatives"
