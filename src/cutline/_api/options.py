"""Every option, declared once. The signatures, docstrings and flags are made from these fields.

Those that say what the data are come from `Arguments`.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, get_args

import numpy as np

from cutline._data.columns import Arguments, as_list
from cutline._data.flag import CHOICE, GATE, PANELS, UNCERTAINTY, Flag
from cutline._metrics.metric import Metric

P = ParamSpec("P")
Given = TypeVar("Given")
Returned = TypeVar("Returned")
_NAMING_METRICS = "metrics", "rank_by", "optimize", "require", "margins", "max_gap"
_COST = re.compile(r"\s*cost", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Options(Arguments):
    """What `evaluate` and `gate` share, as the user gave it."""

    data: Annotated[
        Any,
        Flag(
            "A file's path or a list of them, a pandas, Polars, Arrow, Dask or Spark table, or a "
            "dict of columns. Without it, the arguments that name columns take arrays."
        ),
    ] = field(default=None, kw_only=False)
    threshold: Annotated[
        float | tuple[float, float] | Mapping[Any, Any] | None,
        Flag(
            "A fixed threshold or review band, or one for each model or label. A row is positive "
            "at or above it.",
            "X",
            CHOICE,
            many=True,
            cli="A fixed threshold: 0.5 for all, forest=0.3, for one label forest:cat=0.3, or for "
            "a review band 0.3:0.7.",
        ),
    ] = None
    cost_fp: Annotated[
        Any,
        Flag(
            "What a false positive adds to 'cost': a number, or a column. 1 by default.",
            "X",
            CHOICE,
        ),
    ] = None
    cost_fn: Annotated[Any, Flag("Likewise, a false negative.", "X", CHOICE)] = None
    cost_review: Annotated[
        Any, Flag("Likewise, a row in a review band. 0 by default.", "X", CHOICE)
    ] = None
    decision: Annotated[
        Any, Flag("A saved decision, or its path, to check on these rows.", "PATH", CHOICE)
    ] = None
    prevalence: Annotated[
        float | None, Flag("The share of positives in deployment.", "SHARE", CHOICE)
    ] = None
    reference: Annotated[
        Any,
        Flag(
            "`{by: value}`: the slice that gaps are measured from, if not all the other rows.",
            "BY=VALUE",
            many=True,
            cli="The slice that gaps are measured from, if not all the other rows: sex=male.",
        ),
    ] = None
    level: Annotated[float, Flag("The confidence level.", "SHARE", UNCERTAINTY)] = 0.95
    interval: Annotated[
        Literal["auto", "bootstrap", "wald"],
        Flag("Also resample; or use value ± z × se, as other packages do.", panel=UNCERTAINTY),
    ] = "auto"
    resamples: Annotated[int, Flag("How many resamples to draw.", "N", UNCERTAINTY)] = 1000

    def gives(self, name: str) -> bool:
        """Whether this option is given. None, False and an empty list say nothing."""
        value = getattr(self, name, None)
        return value is not False and bool(as_list(value))

    @property
    def banded(self) -> bool:
        """Whether a review band is sought or given."""
        given = self.threshold.values() if isinstance(self.threshold, Mapping) else [self.threshold]
        pairs = any(isinstance(value, list | tuple) for value in given)
        return pairs or self.gives("rule_out") or self.gives("rule_in")

    @property
    def names_cost(self) -> bool:
        """Whether any option asks for the metric `cost`."""
        values = [getattr(self, name, None) for name in _NAMING_METRICS]
        texts = [x for v in values for x in (v if isinstance(v, Mapping) else as_list(v))]
        return self.gives("cost_review") or any(_COST.match(str(text)) for text in texts)

    @property
    def costs(self) -> dict[str, Any]:
        """With their defaults. Only a band has a cost of review."""
        costs = {"cost_fp": 1.0, "cost_fn": 1.0} | ({"cost_review": 0.0} if self.banded else {})
        return costs | {name: getattr(self, name) for name in costs if self.gives(name)}

    @property
    def priced(self) -> Mapping[str, Any]:
        # A band has three actions, so its cost is never a formula of one table of counts.
        by_row = any(map(varies_by_row, self.costs.values())) or (self.banded and self.names_cost)
        return self.costs if by_row else {}


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(Options):
    preset: Annotated[
        Literal["diagnostic", "risk"] | None,
        Flag(
            "The defaults and words for a diagnostic test, or a risk model.",
            "diagnostic|risk",
            CHOICE,
        ),
    ] = None
    metrics: Annotated[
        str | Metric | Sequence[str | Metric] | None,
        Flag("What to report.", "METRIC", CHOICE, "--metric", many=True),
    ] = None
    rank_by: Annotated[
        str | Metric | None, Flag("What picks the best model.", "METRIC", CHOICE)
    ] = None
    optimize: Annotated[
        str | Metric | None, Flag("What chooses each threshold; f1 by default.", "METRIC", CHOICE)
    ] = None
    require: Annotated[
        str | Sequence[str] | None,
        Flag("Limits on that choice, such as 'recall>=0.9'.", "LIMIT", CHOICE, many=True),
    ] = None
    rule_out: Annotated[
        str | Sequence[str] | None,
        Flag(
            "What must hold of the rows under a review band: 'npv>=0.98'.",
            "LIMIT",
            CHOICE,
            many=True,
        ),
    ] = None
    rule_in: Annotated[
        str | Sequence[str] | None,
        Flag("Likewise, of the rows over it: 'precision>=0.9'.", "LIMIT", CHOICE, many=True),
    ] = None
    guarantee: Annotated[bool, Flag("Those limits must hold on future data.", "", CHOICE)] = False
    search: Annotated[
        Any, Flag("Columns in which, and in whose pairs, to look for weak slices.", many=True)
    ] = None

    @property
    def searched(self) -> Any:
        return self.search


@dataclass(frozen=True, kw_only=True)
class GateOptions(Options):
    candidate: Annotated[
        Any, Flag("A column of scores, or a model that another option names.", "MODEL", GATE)
    ] = None
    baseline: Annotated[Any, Flag("Likewise, the model to compare it with.", "MODEL", GATE)] = None
    margins: Annotated[
        Mapping[Any, float] | None,
        Flag("How much worse it may be, for each metric.", "METRIC=X", GATE, "--margin", many=True),
    ] = None
    require: Annotated[
        str | Sequence[str] | None,
        Flag("What it must reach by itself, such as 'recall>=0.9'.", "LIMIT", GATE, many=True),
    ] = None
    max_gap: Annotated[
        Mapping[Any, float] | None,
        Flag(
            "How far any slice's gap may be from 0, for each metric.", "METRIC=X", GATE, many=True
        ),
    ] = None

    @property
    def compared(self) -> Mapping[str, Any]:
        models = {"candidate": self.candidate}
        models |= {} if self.baseline is None else {"baseline": self.baseline}
        return {model if isinstance(model, str) else role: model for role, model in models.items()}


def varies_by_row(cost: Any) -> bool:
    return isinstance(cost, str) or np.ndim(cost) > 0


def declared(options: Any) -> list[tuple[inspect.Parameter, Flag]]:
    """A class's options by panel, and within a panel its own before those that it inherits."""
    parameters, found = inspect.signature(options).parameters, []
    for name in dict.fromkeys(n for each in options.__mro__ for n in inspect.get_annotations(each)):
        hint, flag = get_args(parameters[name].annotation)
        found.append((parameters[name].replace(annotation=hint), flag))
    return sorted(found, key=lambda each: (each[0].kind, PANELS.index(each[1].panel)))


def taking(
    options: Callable[P, Given],
) -> Callable[[Callable[[Given], Returned]], Callable[P, Returned]]:
    """Turn a function of one class of options into a function of that class's fields."""

    def decorate(run: Callable[[Given], Returned]) -> Callable[P, Returned]:
        fields = declared(options)
        signature = inspect.signature(run).replace(parameters=[each for each, _ in fields])

        @wraps(run)
        def entry(*args: P.args, **kwargs: P.kwargs) -> Returned:
            return run(options(*args, **kwargs))

        text, prompt, example = inspect.cleandoc(run.__doc__ or "").partition(">>>")
        lines = "".join(f"    {each.name}: {flag.help}\n" for each, flag in fields)
        entry.__doc__ = f"{text}Args:\n{lines}\n{prompt}{example}"
        entry.__signature__ = signature  # type: ignore[attr-defined]
        entry.__annotations__ = {each.name: each.annotation for each, _ in fields}
        entry.__annotations__["return"] = signature.return_annotation
        return entry

    return decorate
