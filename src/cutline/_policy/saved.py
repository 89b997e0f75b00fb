"""A saved decision: its fields, its policy and its file."""

import json
import math
import os
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from cutline._data.rows import Calibration, Output, Renamings
from cutline._errors import InputError, quoted
from cutline._inference.curve import Orientation
from cutline._policy.abstain import Abstain
from cutline._policy.band import REVIEW, Band
from cutline._policy.calibrate import updated
from cutline._policy.choice import Choice
from cutline._policy.policy import Policy, Thresholds
from cutline._records import Record, json_key, to_json
from cutline._types import Label
from cutline._version import VERSION

FORMAT = 3
_ADDED_IN: dict[int, dict[str, Any]] = {
    2: {"negative": None, "cost_review": None},
    3: {"abstain": [], "calibration": None},
}
"""By format: its new keys, as they are for a file of an earlier one."""
SAMPLING = "weights", "frequency", "clusters", "strata", "judge"
_LARGEST = 64 << 20
Ranges = Mapping[str, Mapping[Literal["value", "low", "high"], float]]


def fixed_policy(
    task: str,
    labels: Sequence[Label],
    threshold: Any,
    orientation: Orientation,
    scored: bool,
    abstaining: bool,
) -> Policy:
    """From thresholds as users give them and files hold them. Any that is absent stays open."""
    if abstaining:
        choice = Choice() if threshold is None else Choice.given(threshold)
        return Abstain([choice], classes=len(labels))
    if task in ("multiclass", "correct"):
        return Policy()
    if isinstance(threshold, tuple):
        return Band.given(threshold, orientation)
    absent = Choice(value=None if scored else 1.0)
    if task == "binary":
        choice = absent if threshold is None else Choice.given(orientation(threshold))
        return Thresholds([choice], orientation)
    given = {
        label: Choice.lacking() if value is None else Choice.given(orientation(value))
        for label, value in (threshold or {}).items()
    }
    return Thresholds([given.get(label, absent) for label in labels], orientation, labels=labels)


class Saved(Record):
    """The keys of the file, which the manual describes."""

    format: int = FORMAT
    version: str
    task: Literal["binary", "multiclass", "multilabel"]
    model: str
    threshold: Any
    side: Literal[">=", "<="] | None
    labels: tuple[Label, ...]
    positive: Label | None
    negative: Label | None
    reads: Literal["scores", "predictions", "probabilities"]
    columns: str | Mapping[Any, str] | None
    float32: bool
    probability_of: str | None
    model_column: str | None
    recode: Renamings
    truth: str | None
    truth_recode: Renamings
    optimize: str | None
    require: tuple[str, ...]
    rule_out: tuple[str, ...]
    rule_in: tuple[str, ...]
    abstain: tuple[str, ...]
    calibration: Mapping[str, float | bool | None] | None
    guarantee: bool
    level: float
    cost_fp: float | str | None
    cost_fn: float | str | None
    cost_review: float | str | None
    prevalence: float | None
    sampling: Mapping[str, str]
    expected: Ranges
    shares: Ranges
    rows: int

    @property
    def _limits(self) -> tuple[str, ...]:
        return self.require + self.rule_out + self.rule_in + self.abstain

    @property
    def _update(self) -> Calibration | None:
        fields: Any = self.calibration
        return fields and Calibration(**fields)

    @property
    def _negated(self) -> bool:
        """Whether the model's own scores are positive when low."""
        return self._update.negated if self._update else self.side == "<="

    def _updated(self, output: Output) -> Output:
        """What its policy acts on."""
        if (update := self._update) is None or (scores := output.scores) is None:
            return output
        if scores.dtype == np.float32 and not self.float32:
            # They were read from text, and so were the shortest decimals that give these.
            output = output._replace(scores=scores.astype(str).astype(np.float64))
        return updated(update, output)

    def _threshold_for(self, float32: bool) -> Any:
        """A threshold that was read from text is the same score as the float32 that prints so."""

        def alike(value: Any) -> Any:
            if not (isinstance(value, float) and abs(value) < 1e38):
                return value
            near = np.float32(value)
            return float(near) if float(str(near)) == value else value

        from_text = float32 and not (self.float32 or self.calibration)
        return _mapped(alike, self.threshold) if from_text else self.threshold

    def _policy(self, float32: bool) -> Policy:
        """For scores that are, or are not, of that type."""
        threshold, orientation = self._threshold_for(float32), Orientation(self.side == "<=")
        scored, abstaining = self.reads != "predictions", bool(self.abstain)
        return fixed_policy(self.task, self.labels, threshold, orientation, scored, abstaining)

    @property
    def _actions(self) -> list[Label]:
        """What the policy's codes stand for."""
        labels = list(self.labels)
        if self.task == "binary":
            labels.sort(key=lambda label: label == self.positive)
        return [*labels, REVIEW] if self._policy(False).reviews else labels

    def _text(self) -> str:
        stored = to_json(self)
        if isinstance(self.threshold, tuple):
            stored["threshold"] = dict(zip(("low", "high"), stored["threshold"], strict=True))

        def text(value: Any) -> str:
            """On one line, unless it holds objects."""
            if not (isinstance(value, dict) and any(isinstance(x, dict) for x in value.values())):
                return json.dumps(value, ensure_ascii=False)
            lines = ",\n".join(f"{text(key)}: {text(each)}" for key, each in value.items())
            return "{\n  " + lines.replace("\n", "\n  ") + "\n}"

        return text(stored) + "\n"

    @classmethod
    def _read(cls, path: str | os.PathLike[str]) -> Self:
        import msgspec

        name = quoted(os.fspath(path))
        try:
            with open(path, "rb") as file:
                stored = json.loads(file.read(_LARGEST), parse_constant=str)
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error
        except (ValueError, RecursionError):
            raise _damaged(name, "it is not valid JSON, or is cut short") from None
        stored = _migrated(stored, name)
        for key in sorted(Saved.__annotations__.keys() ^ stored.keys()):
            problem = "has an unknown" if key in stored else "lacks the"
            raise _damaged(name, f"it {problem} key {quoted(key)}")
        for key, kind in Saved.__annotations__.items():
            numbers = _mapped(_number, stored[key]) if kind is Ranges else stored[key]
            try:
                stored[key] = msgspec.convert(numbers, kind)
            except msgspec.ValidationError:
                raise _damaged(name, f"its {key} cannot be {quoted(stored[key])}") from None
        for key in _at_odds(stored):
            raise _damaged(name, f"its {key} cannot be {quoted(stored[key])}")
        stored["threshold"] = ends = _mapped(partial(_number, undefined=None), stored["threshold"])
        if stored["task"] == "binary" and isinstance(ends, dict):
            stored["threshold"] = ends["low"], ends["high"]
        for key in ("threshold", "columns"):
            stored[key] = _by_label(stored[key], stored["labels"])
        return cls(**stored)


def _damaged(name: str, why: str) -> InputError:
    return InputError(f"{name} is not a saved decision, or is damaged: {why}. Save it again.")


def _migrated(stored: Any, name: str) -> dict[str, Any]:
    number = stored.get("format") if isinstance(stored, dict) else None
    if type(number) is not int or number < 1:
        raise _damaged(name, "it has no format number")
    if number > FORMAT:
        raise InputError(
            f"{name} is a decision in format {number}, which is newer than this cutline, "
            f"{VERSION}, can read. Upgrade cutline."
        )
    added = (keys for later, keys in _ADDED_IN.items() if later > number)
    return {**ChainMap(*added), **stored, "format": FORMAT}


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """With the function applied to each number in it."""
    if isinstance(value, Mapping):
        return {key: _mapped(function, item) for key, item in value.items()}
    return tuple(map(function, value)) if isinstance(value, tuple) else function(value)


def _number(value: Any, undefined: float | None = math.nan) -> Any:
    """Strict JSON has no infinity and no NaN."""
    if value in ("Infinity", "-Infinity"):
        return float(value)
    return undefined if value is None else value


def _at_odds(stored: Mapping[str, Any]) -> list[str]:
    """The keys that do not fit the others."""
    task, reads, labels, columns = (stored[key] for key in ("task", "reads", "labels", "columns"))
    keys, binary = set(map(json_key, labels)), task == "binary"
    threshold = _mapped(_number, stored["threshold"])
    by_key = threshold if isinstance(threshold, dict) else {None: threshold}
    abstaining, update = bool(stored["abstain"]), stored["calibration"]
    if reads == "predictions" or (task == "multiclass" and not abstaining):
        fits = stored["threshold"] is None
    elif stored["threshold"] is None:
        fits = binary and update is not None
    elif not all(type(value) in (int, float) for value in by_key.values()):
        fits = False
    elif binary and by_key.keys() == {"low", "high"}:
        fits = by_key["low"] <= by_key["high"]
    else:
        fits = by_key.keys() == (keys if task == "multilabel" else {None})
    single = task != "multilabel" and reads != "probabilities"
    readable = {
        "scores": task != "multiclass" or (abstaining and stored["probability_of"] is not None),
        "predictions": not abstaining and update is None,
        "probabilities": task == "multiclass" or (binary and update is not None),
    }
    ranges = [*stored["expected"].values(), *stored["shares"].values()]
    tests = {
        "reads": readable[reads],
        "abstain": task == "multiclass" or not abstaining,
        "calibration": update is None or _is_update(update, task),
        "labels": len(set(labels)) == len(labels) > 1 and (not binary or len(labels) == 2),
        "positive": not binary or stored["positive"] in labels,
        "threshold": fits,
        "side": (stored["side"] is None) == (stored["threshold"] is None),
        "columns": columns is None
        or (isinstance(columns, str) if single else set(columns) == keys),
        "sampling": stored["sampling"].keys() <= set(SAMPLING),
        "level": 0 < stored["level"] < 1,
        "prevalence": stored["prevalence"] is None or 0 < stored["prevalence"] < 1,
        "expected": all(len(ends) == 3 for ends in ranges),
    }
    return [key for key, fine in tests.items() if not fine]


def _is_update(fields: Mapping[str, Any], task: str) -> bool:
    if fields.keys() != set(Calibration._fields):
        return False
    update = Calibration(**fields)
    line, temperature = [update.intercept, update.slope], [update.temperature]
    used, unused = (line, temperature) if task == "binary" else (temperature, line)
    numbers = all(isinstance(x, float) and math.isfinite(x) for x in used) and used[-1] > 0
    least = update.least is None or 0 < update.least < 0.5
    return task != "multilabel" and numbers and least and not any(unused)


def _by_label(value: Any, labels: Sequence[Label]) -> Any:
    """JSON's keys are all text."""
    return {label: value[json_key(label)] for label in labels} if isinstance(value, dict) else value
