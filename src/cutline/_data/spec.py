"""Every option, declared once. The signatures, docstrings and flags are made from these fields.

An option that is not given is None, unless its default cannot differ from a saved decision's.
"""

# `flag` and `repeated` give a field, and so no default that instances would share.
# ruff: noqa: RUF009

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial, wraps
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar, get_args, get_origin

import numpy as np

from cutline._columns.labels import declared_labels
from cutline._columns.limits import MAX_MODELS
from cutline._data.columns import as_list
from cutline._errors import InputError, option, quoted, suggestion
from cutline._metrics.metric import Metric
from cutline._types import Label

P = ParamSpec("P")
Given = TypeVar("Given")
Returned = TypeVar("Returned")
# The headings of `--help`, in order. Signatures and docstrings follow it too.
PANELS = DATA, GATE, CHOICE, UNCERTAINTY = "Data", "Gate", "Metrics and thresholds", "Uncertainty"
# These come before any panel.
COMMON = (
    *("truth", "positive", "scores", "predictions", "probabilities", "candidate", "baseline"),
    *("margins", "metrics", "optimize", "require", "threshold", "by"),
)
_NAMING_METRICS = "metrics", "rank_by", "optimize", "require", "margins", "max_gap", "min_ratio"
_COST = re.compile(r"\s*cost", re.IGNORECASE)


class Flag(NamedTuple):
    """What an option's declaration says beside its type and default."""

    help: str
    metavar: str = "COLUMN"
    panel: str = DATA
    name: str = ""
    """The flag, where it is not the field's name with dashes."""
    many: bool = False
    """Whether the flag may be repeated."""
    cli: str = ""
    """The help on the command line, where it must differ."""


def flag(*details: Any, default: Any = None, **named: Any) -> Any:
    return field(default=default, metadata={Flag: Flag(*details, **named)})


repeated = partial(flag, many=True)
_DATA = Flag(
    "A file's path or a list of them, a pandas, Polars, Arrow, Dask or Spark table, or a dict of "
    "columns. Without it, the arguments that name columns take arrays."
)


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What `evaluate` and `gate` share."""

    data: Any = field(default=None, kw_only=False, metadata={Flag: _DATA})
    truth: Any = repeated(
        "The true labels; for multilabel, a 0/1 column for each label.",
        cli="The true labels, or each label's 0/1 column. Leave out to list the columns.",
    )
    positive: Label | None = flag(
        "The positive class, if labels are not 0/1, -1/1 or booleans.", "LABEL"
    )
    scores: Any = repeated("Each two-class model's scores; higher means positive.", name="--score")
    predictions: Any = repeated("Each model's predicted labels.", name="--prediction")
    probabilities: Any = repeated(
        "A prefix for each multiclass model, or `{model: {label: column}}`.",
        "PREFIX",
        cli="A multiclass model: p_ takes p_cat, p_dog.",
    )
    correct: Any = repeated(
        "In the place of `truth`: each model's 0/1 column that says whether it was right.",
        cli="In the place of --truth: a model's 0/1 column that says whether it was right.",
    )
    labels: Any = repeated(
        "The classes, in the order of a list or an array of probabilities.", "LABEL", name="--class"
    )
    recode: Any = repeated(
        "Labels to rename, as `{old: new}` or `{column: {old: new}}`. None is missing.",
        "OLD=NEW",
        cli="Rename a label: LABEL_0=0, or in one column pred:0=1. -100= makes it missing.",
    )
    lower_is_positive: str | Sequence[str] | None = repeated("Scores that are positive when low.")
    probability_of: Any = repeated(
        "`{score: predicted labels}`, where a score is the predicted class's probability.",
        "SCORE=LABELS",
        cli="A score that is the probability of the predicted class: conf=pred.",
    )
    model_column: str | None = flag(
        "Names each row's model, where there is a row for each id and model."
    )
    runs: Any = repeated(
        "`{name: models or a pattern}`: seeds or readers that count as one model.",
        "NAME=MODELS",
        cli="Seeds or readers that count as one model: net='seed*'.",
    )
    run_column: str | None = flag("Names each row's run, where there is a row for each id and run.")
    weights: Any = flag("Sampling weights.")
    frequency: Any = flag("How many rows each row stands for.")
    clusters: Any = flag("What marks dependent rows, such as a patient's id.")
    strata: Any = repeated(
        "What decided which rows were labelled, in the forms of `by`. The others' truth is empty.",
        cli="What decided which rows were labelled, as for --by. The others' truth is empty.",
    )
    judge: Any = repeated(
        "A stand-in for the truth on every row, of which a random sample is labelled. With "
        "`correct`, `{model: column}`.",
        cli="A stand-in for the truth on every row, of which a random sample is labelled. With "
        "--correct, MODEL=COLUMN.",
    )
    by: Any = repeated(
        "Columns to slice by; also 'sex*race', 'age:q4', 'age:18,65' or 'day:month'."
    )
    where: str | Sequence[str] | None = repeated(
        "Keep only the rows that meet this, such as 'split=test' or 'day>=2026-09-01'.", "CONDITION"
    )
    missing: Literal["error", "drop", "wrong"] = flag(
        "Refuse incomplete rows, drop them for all models, or count no answer as wrong.",
        default="error",
    )
    bins: int | None = flag("Stream, counting at about this many thresholds.", "N")
    id: str | None = flag("Names each case, and matches the rows of files or models.")
    pair_by_order: bool = flag("The files have their rows in the same order.", "", default=False)
    header: bool = flag(
        "False for a file with no header, whose columns are then named 1, 2, 3 and so on.",
        "",
        name="--no-header",
        cli="The file has no header. Its columns are named 1, 2, 3 and so on.",
        default=True,
    )
    sheet: str | None = flag("Which sheet of a workbook to read.", "NAME")
    encoding: str | None = flag("A text file's encoding, such as cp1252.", "NAME")
    seed: int = flag("The same seed gives the same resamples.", "N", UNCERTAINTY, default=0)
    threshold: float | tuple[float, float] | Mapping[Any, Any] | None = repeated(
        "A fixed threshold or review band, or one for each model or label. A row is positive "
        "at or above it.",
        "X",
        CHOICE,
        cli="A fixed threshold: 0.5 for all, forest=0.3, for one label forest:cat=0.3, or for "
        "a review band 0.3:0.7.",
    )
    abstain: str | Sequence[str] | None = flag(
        "Answer only from a confidence on, so that the answers meet this: 'accuracy>=0.95'.",
        "LIMIT",
        CHOICE,
    )
    cost_fp: Any = flag(
        "What a false positive adds to 'cost': a number, or a column. 1 by default.", "X", CHOICE
    )
    cost_fn: Any = flag("Likewise, a false negative.", "X", CHOICE)
    cost_review: Any = flag("Likewise, a row that is reviewed. 0 by default.", "X", CHOICE)
    decision: Any = flag("A saved decision, or its path, to check on these rows.", "PATH", CHOICE)
    prevalence: float | None = flag("The share of positives in deployment.", "SHARE", CHOICE)
    reference: Any = repeated(
        "`{by: value}`: the slice that gaps are measured from, if not all the other rows.",
        "BY=VALUE",
        cli="The slice that gaps are measured from, if not all the other rows: sex=male.",
    )
    level: float = flag("The confidence level.", "SHARE", UNCERTAINTY, default=0.95)
    cross_validated: bool = flag(
        "The predictions are out-of-fold. A `by` column named fold implies it.",
        "",
        UNCERTAINTY,
        default=False,
    )
    interval: Literal["auto", "bootstrap", "standard", "wald"] = flag(
        "Also resample; use each metric's textbook method; or use value ± z × se.",
        panel=UNCERTAINTY,
        default="auto",
    )
    resamples: int = flag("How many resamples to draw.", "N", UNCERTAINTY, default=1000)

    def __post_init__(self) -> None:
        for declaration in fields(self):
            value = getattr(self, declaration.name)
            allowed = choices(declaration.type)
            if allowed and value is not declaration.default and value not in allowed:
                name = option(declaration.name)
                raise InputError(f"{name} is {quoted(value)}. {suggestion(value, allowed)}")

    def gives(self, name: str) -> bool:
        """Whether this option is given. None, False and an empty list say nothing."""
        value = getattr(self, name, None)
        return value is not False and bool(as_list(value))

    @property
    def declared(self) -> tuple[Label, ...]:
        return declared_labels(self.labels) if as_list(self.labels) else ()

    @property
    def banded(self) -> bool:
        """Whether a review band is sought or given."""
        given = self.threshold.values() if isinstance(self.threshold, Mapping) else [self.threshold]
        pairs = any(isinstance(value, list | tuple) for value in given)
        return pairs or self.gives("rule_out") or self.gives("rule_in")

    @property
    def reviews(self) -> bool:
        return self.banded or self.gives("abstain")

    @property
    def takes_logits(self) -> bool:
        """Whether `probabilities` may be on any scale, since they are to be updated."""
        return self.gives("calibrate") or getattr(self.decision, "calibration", None) is not None

    @property
    def names_cost(self) -> bool:
        """Whether any option asks for the metric `cost`."""
        values = [getattr(self, name, None) for name in _NAMING_METRICS]
        texts = [x for v in values for x in (v if isinstance(v, Mapping) else as_list(v))]
        return self.gives("cost_review") or any(_COST.match(str(text)) for text in texts)

    @property
    def costs(self) -> dict[str, Any]:
        """With their defaults. Only a policy that reviews has a cost of review."""
        costs = {"cost_fp": 1.0, "cost_fn": 1.0} | ({"cost_review": 0.0} if self.reviews else {})
        return costs | {name: getattr(self, name) for name in costs if self.gives(name)}

    @property
    def priced(self) -> Mapping[str, Any]:
        # Review is a third action, so the cost is never a formula of one table of counts.
        by_row = any(map(varies_by_row, self.costs.values())) or (self.reviews and self.names_cost)
        return self.costs if by_row else {}

    @property
    def compared(self) -> Mapping[str, Any]:
        """A gate's models. Those that no other argument gives are scores."""
        return {}

    @property
    def partly_labelled(self) -> bool:
        """Whether a row with an empty truth is an unlabelled case."""
        return self.gives("strata") or self.gives("judge")

    @property
    def long(self) -> bool:
        """Whether a case has several rows, one for each model or run."""
        return self.model_column is not None or self.run_column is not None

    def names(self) -> list[str]:
        """The columns that are asked for by name, by which a file's header row is known."""
        given = [self.truth, self.scores, self.predictions, self.weights, self.frequency]
        given += [self.clusters, self.by, self.id, self.model_column, self.run_column]
        given += [self.correct, self.compared, self.priced]
        names = []
        for value in given:
            columns = list(value.values()) if isinstance(value, Mapping) else as_list(value)
            names += [name for name in columns[:MAX_MODELS] if isinstance(name, str)]
        return names


@dataclass(frozen=True, kw_only=True)
class EvaluateSpec(Spec):
    preset: Literal["diagnostic", "risk"] | None = flag(
        "The defaults and words for a diagnostic test, or a risk model.", panel=CHOICE
    )
    metrics: str | Metric | Sequence[str | Metric] | None = repeated(
        "What to report.", "METRIC", CHOICE, "--metric"
    )
    rank_by: str | Metric | None = flag("What picks the best model.", "METRIC", CHOICE)
    optimize: str | Metric | None = flag(
        "What chooses each threshold; f1 by default.", "METRIC", CHOICE
    )
    require: str | Sequence[str] | None = repeated(
        "Limits on that choice, such as 'recall>=0.9'.", "LIMIT", CHOICE
    )
    rule_out: str | Sequence[str] | None = repeated(
        "What must hold of the rows under a review band: 'npv>=0.98'.", "LIMIT", CHOICE
    )
    rule_in: str | Sequence[str] | None = repeated(
        "Likewise, of the rows over it: 'precision>=0.9'.", "LIMIT", CHOICE
    )
    calibrate: Literal["logistic", "intercept"] | None = flag(
        "Update the probabilities: their intercept and slope, or the intercept alone.", panel=CHOICE
    )
    guarantee: bool = flag("The limits must hold on future data.", "", CHOICE, default=False)
    search: Any = repeated("Columns in which, and in whose pairs, to look for weak slices.")


@dataclass(frozen=True, kw_only=True)
class GateSpec(Spec):
    candidate: Any = flag(
        "A column of scores, or a model that another option names.", "MODEL", GATE
    )
    baseline: Any = flag("Likewise, the model to compare it with.", "MODEL", GATE)
    margins: Mapping[Any, float] | None = repeated(
        "How much worse it may be, for each metric. If negative, how much better it must be.",
        "METRIC=X",
        GATE,
        "--margin",
    )
    require: str | Sequence[str] | None = repeated(
        "What it must reach by itself, such as 'recall>=0.9'.", "LIMIT", GATE
    )
    max_gap: Mapping[Any, float] | None = repeated(
        "How far apart any two slices may be, or each from the reference.", "METRIC=X", GATE
    )
    min_ratio: Mapping[Any, float] | None = repeated(
        "The least that a slice may have over any other, or over the reference.", "METRIC=X", GATE
    )

    @property
    def compared(self) -> Mapping[str, Any]:
        models = {"candidate": self.candidate}
        models |= {} if self.baseline is None else {"baseline": self.baseline}
        return {model if isinstance(model, str) else role: model for role, model in models.items()}


def like(name: str) -> Any:
    """An option as `Spec` declares it."""
    (declaration,) = (each for each in fields(Spec) if each.name == name)
    return field(default=declaration.default, metadata=declaration.metadata)


def varies_by_row(cost: Any) -> bool:
    return isinstance(cost, str) or np.ndim(cost) > 0


def choices(kind: Any) -> tuple[Any, ...]:
    """The words that an option of this type may be, if there are only a few."""
    literals = (part for part in (kind, *get_args(kind)) if get_origin(part) is Literal)
    return get_args(next(literals, None))


def declared(spec: Any) -> list[tuple[inspect.Parameter, Flag]]:
    """A class's common options, then the rest by panel, its own before those that it inherits."""
    parameters = inspect.signature(spec).parameters
    flags = {declaration.name: declaration.metadata[Flag] for declaration in fields(spec)}
    names = dict.fromkeys(name for kind in spec.__mro__ for name in inspect.get_annotations(kind))
    options = [(parameters[name], flags[name]) for name in names]
    first = {name: k - len(COMMON) for k, name in enumerate(COMMON)}
    return sorted(
        options, key=lambda x: (x[0].kind, first.get(x[0].name, PANELS.index(x[1].panel)))
    )


def taking(
    spec: Callable[P, Given],
) -> Callable[[Callable[[Given], Returned]], Callable[P, Returned]]:
    """Turn a function of one class of options into a function of that class's fields."""

    def decorate(run: Callable[[Given], Returned]) -> Callable[P, Returned]:
        options = declared(spec)
        signature = inspect.signature(run).replace(parameters=[each for each, _ in options])

        @wraps(run)
        def entry(*args: P.args, **kwargs: P.kwargs) -> Returned:
            return run(spec(*args, **kwargs))

        text, prompt, example = inspect.cleandoc(run.__doc__ or "").partition(">>>")
        lines = "".join(f"    {each.name}: {said.help}\n" for each, said in options)
        entry.__doc__ = f"{text}Args:\n{lines}\n{prompt}{example}"
        entry.__signature__ = signature  # type: ignore[attr-defined]
        entry.__annotations__ = {each.name: each.annotation for each, _ in options}
        entry.__annotations__["return"] = signature.return_annotation
        return entry

    return decorate
