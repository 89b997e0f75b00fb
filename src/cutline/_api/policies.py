"""Each run's policy: its thresholds as they are given, or the goals that will choose them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

from cutline._columns.numbers import as_number
from cutline._columns.text import match_label
from cutline._data.rows import Rows
from cutline._errors import InputError, option, quoted, suggestion
from cutline._inference.curve import Orientation
from cutline._policy.band import Band
from cutline._policy.plan import Plan
from cutline._policy.policy import Policy
from cutline._policy.saved import fixed_policy
from cutline._tasks import task_of
from cutline._types import Label


def policies_of(data: Rows, plan: Plan, thresholds: Mapping[str, Any]) -> dict[str, Policy]:
    task = task_of(data)
    models = len(data.models if plan.cross_validated else data.outputs)
    asked = list(map(plan.asked_of, task.view_labels))
    claims = models * sum(map(len, asked))
    goals = [
        None if plan.objective is None else plan.goal(plan.objective, x, claims) for x in asked
    ]
    policies: dict[str, Policy] = {}
    for name, output in data.outputs.items():
        orientation = Orientation(name in data.negated)
        if plan.band is not None and plan.band.rule_in:
            policies[name] = Band.sought(plan, models, orientation)
            continue
        if plan.band is not None and not isinstance(thresholds.get(name), tuple):
            raise InputError(
                f"A review band is compared only with other bands, but {quoted(name)} has none. "
                f"Give it one in {option('threshold')}, or leave it out."
            )
        scored = output.scores is not None
        threshold = thresholds.get(name)
        policy = fixed_policy(
            task.name, data.labels, threshold, orientation, scored, data.abstaining
        )
        # Beside labels that choose theirs, or under abstention, a given threshold is still checked.
        checked = (task.per_class or data.abstaining) and name != plan.confirming
        choices = [
            choice if choice.record and not checked else choice._replace(goal=goal)
            for choice, goal in zip(policy.choices, cycle(goals))
        ]
        policies[name] = replace(policy, choices=choices)
    return policies


def given_thresholds(given: Any, data: Rows) -> dict[str, Any]:
    """By run: a number, a band's pair, or a number by label. The most particular entry counts."""
    task = task_of(data)
    scored = [name for name, output in data.outputs.items() if output.scores is not None]
    if given is None or not (scored and task.thresholded):
        return {}
    if isinstance(given, Mapping) and not given:
        raise InputError(f"{option('threshold')} is empty. Give one, or leave it out to choose.")
    if isinstance(given, list | tuple) and len(scored) > 1:
        raise InputError(
            f"threshold is {quoted(given)}. Give {{model: number}} for a threshold each, or "
            "{None: (low, high)} for one review band."
        )
    labels = task.view_labels if task.per_class else ()
    groups = {name: runs for name, runs in data.models.items() if runs[0] in scored}
    groups |= {name: [name] for name in scored}
    thresholds: dict[str, Any] = {}
    # A label is more particular than a model, and a run than the model that it is of.
    for model, label, value in sorted(
        _entries(given, groups, labels),
        key=lambda entry: (entry[1] is not None, entry[0] is not None, entry[0] in scored),
    ):
        # A saved decision may have a label with no threshold.
        value = None if value is None and label is not None else _threshold(value)
        for name in scored if model is None else groups[model]:
            if labels:
                named = labels if label is None else [label]
                thresholds.setdefault(name, {}).update(dict.fromkeys(named, value))
            else:
                thresholds[name] = value
    return thresholds


def _threshold(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return as_number(value, "threshold")
    ends = tuple(as_number(end, "threshold") for end in value)
    if len(ends) != 2 or ends[0] > ends[1]:
        raise InputError(f"threshold is {quoted(value)}. Give a number, or a band's (low, high).")
    return ends


def _entries(
    given: Any, groups: Mapping[str, list[str]], labels: Sequence[Label]
) -> Iterator[tuple[str | None, Label | None, Any]]:
    """A model, a label, and the threshold. None stands for all."""
    for key, value in given.items() if isinstance(given, Mapping) else [(None, given)]:
        owner = next((name for name in groups if str(key).startswith(f"{name}:")), None)
        if key is None or key in groups:
            model = key
            by_label = value if labels and isinstance(value, Mapping) else {None: value}
        elif match_label(key, labels) in labels:
            model, by_label = None, {key: value}
        elif labels and owner is not None:
            model, by_label = owner, {key.removeprefix(f"{owner}:"): value}
        else:
            what = "a model with scores or a label" if labels else "a model with scores"
            fix = suggestion(key, [*groups, *labels])
            raise InputError(f"threshold names {quoted(key)}, which is not {what}. {fix}")
        for label, number in by_label.items():
            if label is not None and (label := match_label(label, labels)) not in labels:
                fix = suggestion(label, labels)
                raise InputError(f"threshold names {quoted(label)}, which is not a label. {fix}")
            yield model, label, number
