"""Change over time, differences between slices, and shortfalls from a saved decision, in words."""

from collections.abc import Mapping, Sequence

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Finding
from cutline._data.slicing import from_period
from cutline._errors import option
from cutline._report.words import averaged, figure, p_text, percent, shown, some_names

_MOST, _LITTLE = 3, 0.05
_SHARES = {"prevalence": "the share of positives", "flagged": "the share flagged"}


def _signed(finding: Finding) -> str:
    assert finding.estimate is not None
    return "+" * (finding.estimate.value > 0) + shown(finding.estimate)


def _moved(result: Evaluation, change: Finding) -> str:
    name, (before, after) = change.metric or "", change._ends
    number = percent if name in _SHARES else figure
    subject = _SHARES.get(name) or averaged(result, name)
    verb = "rose" if after > before else "fell"
    when = "over the periods" if change.value is None else f"from {change.value} on"
    if change.until is not None:
        when = f"in {' to '.join(dict.fromkeys(map(str, (change.value, change.until))))}"
    return f"{subject} {verb} from {number(before)} to {number(after)} {when}"


def changes(result: Evaluation, found: Sequence[Finding]) -> str:
    """Of one model, or of the rows themselves."""
    first, *others = found
    if first.model is None:
        return f"By {first.by}, {_moved(result, first)}."
    texts = [f"{_moved(result, first)}, by {_signed(first)}"]
    texts += [_moved(result, change) for change in others[: _MOST - 1]]
    text = f"By {first.by}, {first.model} changed: {'; '.join(texts)}."
    if rest := [*dict.fromkeys(str(change.metric) for change in found[_MOST:])]:
        text += f" It also changed in {some_names(rest)}."
    if any(x.metric == "roc_auc" and x._ends[1] < x._ends[0] and x.until is None for x in found):
        text += " No threshold can make up for a worse ranking."
    return text


def cause(result: Evaluation, found: Finding) -> str:
    metric, (trend, last) = averaged(result, found.metric or ""), map(figure, found._ends)
    doubt = f"though {metric} could have moved by up to {trend}, and by {last} in the last period"
    if found.kind == "no_change":
        return f"By {found.by}, no change is shown, {doubt}."
    if found.kind == "score_drift":
        return (
            f"The scores shifted (PSI {found.value:.2f}), so the threshold may need moving. No "
            f"change in the ranking is shown, {doubt}."
        )
    moves = "Precision moves with the class balance, so the threshold may need moving."
    if result.models[result.leader].counts is None:
        moves = "The right risks move with the class balance."
    return f"{moves} No change within the classes is shown, {doubt}."


def since(result: Evaluation) -> str:
    """What all the rows together no longer tell."""
    if result.recent is None:
        return ""
    by, _, first, _, deciding = result.recent
    merits = {name: result.plan.rank_by.merit(x) for name, x in deciding.items() if x == x}
    ahead = max(merits, key=merits.__getitem__, default=result.leader)
    text = (
        f"The rows have changed, so evaluate again with {option('where', from_period(by, first))}."
    )
    if ahead == result.leader or result.leader not in merits:
        return text
    values = " against ".join(figure(deciding[name]) for name in (ahead, result.leader))
    metric = averaged(result, result.verdict.metric)
    return f"Since {first}, {ahead} is ahead, with {metric} {values}. {text}"


def heterogeneities(result: Evaluation, found: Sequence[Finding]) -> str:
    first, *others = found
    assert first.estimate is not None
    metric, p = averaged(result, first.metric or ""), p_text(first.estimate.p_adjusted)
    text = (
        f"By {first.by}, the {metric} of {first.model} differs by more than chance, from "
        f"{' to '.join(map(figure, first._ends))} (adjusted p {p})."
    )
    # Of so few, a mean and a range for a new one would say next to nothing.
    if len(result.columns[first.by or ""]) > _MOST:
        new = " to ".join(map(figure, first.value))
        text += f" Pooled, it is {shown(first.estimate)}; in a new slice like these, expect {new}."
    if others:
        text += f" It also differs in {some_names([str(each.metric) for each in others])}."
    return text


def below_expected(result: Evaluation, found: Sequence[Finding]) -> str:
    first, *others = found
    (then, now), metric = map(figure, first._ends), averaged(result, first.metric or "")
    also = f", and also in {some_names([str(each.metric) for each in others], 4)}" if others else ""
    return (
        f"{first.model} falls short of what the decision expected in {metric}, at {now} against "
        f"{then}, a change of {_signed(first)}{also}."
    )


def threshold_advice(result: Evaluation, found: Finding) -> str:
    metric = averaged(result, found.metric or "")
    if found.kind == "as_expected":
        return (
            f"No shortfall from what the decision expected is shown, though {metric} could be up "
            f"to {figure(found.value)} worse."
        )
    if found.kind == "keep_threshold" and not found.value:
        return (
            f"Keep the threshold: the one that these rows would choose gains nothing in {metric}."
        )
    if found.kind == "keep_threshold" and found.value > _LITTLE:
        return (
            "These rows are too few to say whether to move the threshold. That could gain up to "
            f"{figure(found.value)} in {metric}."
        )
    if found.kind == "keep_threshold":
        return (
            "Keep the threshold: no other is shown to do better, and the one that these rows "
            f"would choose gains at most {figure(found.value)} in {metric}."
        )
    where = f"threshold to {found.value!r}"
    if isinstance(found.value, Mapping):
        where = "thresholds to " + some_names([f"{x!r} for {k}" for k, x in found.value.items()])
    why = f" to meet {found._limit} again" if found._limit else ""
    text = f"Move the {where}{why}: on new rows, that should change {metric} by {_signed(found)}."
    if found._limit:
        text += " Other rates will pay for that, so evaluate the new threshold before you ship it."
    return text
