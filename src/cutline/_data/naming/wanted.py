"""Which column, or which array, each of `evaluate`'s data arguments stands for."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

from cutline._columns.labels import plain
from cutline._columns.limits import MAX_MODELS, MAX_SEARCHED, check_limit
from cutline._columns.numbers import ordered_levels
from cutline._columns.sources import Source, in_memory
from cutline._data.columns import ID, LABEL, TRUTH, Key, as_list, as_template, assignments, matching
from cutline._data.fetching import read_columns
from cutline._data.naming import models
from cutline._data.naming.runs import given_runs
from cutline._data.parts import first_cells, is_name, located
from cutline._data.slicing import Slicing, Term, date_fields, parsed_term, quantile_edges
from cutline._data.spec import Spec
from cutline._errors import InputError, listing, option, quoted, suggestion

# A code such as 00501 is no measurement.
_NUMBER = re.compile(r"[-+]?(?!0\d)(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|-?inf", re.IGNORECASE)


class Wanted:
    """Each column that the arguments ask for: its name in the source, a `Part`, or an array.

    A model's probabilities that are all in one column have a key without a label.
    """

    def __init__(self, source: Source | None, spec: Spec):
        self._source, self._spec = source, spec
        self._models: list[str] = []
        self.columns: dict[Key, Any] = {}
        self.slicings: dict[Key, Slicing] = {}
        truth = {} if spec.truth is None else models.truth_columns(source, spec)
        for label, value in truth.items():
            self._add(Key("truth", label=label), value)
        for argument in ("weights", "frequency", "clusters", "model_column", "run_column"):
            if (value := getattr(spec, argument)) is not None:
                self._add(Key(argument), value)
        for argument, value in spec.priced.items():
            if not isinstance(value, Real):
                self._add(Key(argument), value)
        if spec.id is not None and (spec.long or spec.bins is None):
            self._add(ID, spec.id)
        for name, value in self._named(spec.by, "by"):
            self._add_slicing(Key("by", name), self._terms(value), spec.missing == "drop")
        if strata := self._named(spec.strata, "strata"):
            self._add_slicing(Key("strata"), [t for _, each in strata for t in self._terms(each)])
        if spec.gives("judge") and not spec.gives("correct"):
            self._add_judge("", spec.judge)
        predicted = dict(assignments("probability_of", spec.probability_of, {"conf": "pred"}))
        if spec.gives("abstain"):
            self._spec, predicted = _answers_with_confidence(spec, predicted)
        for name, value in predicted.items():
            self._add(Key("probability_of", str(name)), value)
        labels = [label for label in truth if label is not None]
        if labels:
            self._add_models_by_label(labels)
        else:
            self._add_models()
        self._add_compared(labels)
        if spec.gives("judge") and spec.gives("correct"):
            self._add_judges()
        self._add_searched()
        self._check_models()

    def _add(self, key: Key, value: Any) -> None:
        if isinstance(value, str | int):
            if self._source is None:
                raise InputError(f"{key} names the column {quoted(value)}, but there is no data.")
            value = located(self._source, value)
        self.columns[key] = value

    def _used(self, apart_from: Collection[Key] = ()) -> set[Any]:
        return {v for key, v in self.columns.items() if is_name(v) and key not in apart_from}

    def _named(self, value: Any, argument: str) -> list[tuple[str, Any]]:
        """An argument that takes names, or a dict or frame of columns, or one array."""
        if (table := in_memory(value)) is not None:
            return [(str(name), column) for name, column in table.columns().items()]
        names = as_list(value)
        in_source = self._source is not None and all(map(is_name, names))
        if value is None or isinstance(value, str) or in_source:
            return [(str(name), name) for name in names]
        name = getattr(value, "name", None)
        return [(name if name and isinstance(name, str) else argument, value)]

    def _has_star(self, value: Any) -> bool:
        """A column of exactly this name wins over a pattern or a crossing."""
        starred = isinstance(value, str) and "*" in value
        return starred and self._source is not None and not self._source.has(value)

    def _free(self, used: Collection[Any]) -> list[Any]:
        return [n for n in self._source.names if n not in used and n != ""] if self._source else []

    def _add_compared(self, labels: Sequence[Any]) -> None:
        """A gate's models, where no other argument gives them."""
        spec = self._spec
        runs = [name for name, _ in given_runs(spec.runs)]
        # In long format, they are values of a column.
        for name, value in spec.compared.items() if spec.model_column is None else ():
            if {name, name.removesuffix(LABEL)} & {*self._models, *runs}:
                continue
            found = {name: {None: value}}
            if labels:
                found = models.model_columns(self._source, name.removesuffix(LABEL), value, labels)
            for model, columns in found.items():
                self._add_model("correct" if spec.gives("correct") else "scores", model, columns)

    def _add_judges(self) -> None:
        """Under `correct`, each model's answers have their own."""
        given, example = self._spec.judge, {self._models[0]: "COLUMN"}
        if (table := in_memory(given)) is not None:
            given = table.columns()
        elif all(isinstance(text, str) and "=" in text for text in as_list(given)):
            given = dict(assignments("judge", given, example))
        else:
            given = {self._models[0]: given} if len(self._models) == 1 else {}
        if lacking := [name for name in self._models if name not in given]:
            raise InputError(
                f"With {option('correct')}, each model needs its own judge, but there is none for "
                f"{listing(lacking)}. Name them as in {option('judge', example)}."
            )
        for name in self._models:
            self._add_judge(name, given[name])

    def _add_judge(self, name: str, given: Any) -> None:
        """Labels, the probability of the positive class, or a probability for each class."""
        source = self._source
        if isinstance(given, list) and all(isinstance(text, str) for text in given[:2]):
            if len(given) == 1:
                given = given[0]
            elif source is not None and all(map(source.has, given[:2])):
                raise InputError(f"{option('judge')} names {listing(given)}. Give one judge.")
        columns: dict[Any, Any] = {None: given}
        if (table := in_memory(given)) is not None:
            columns = table.columns()
        elif isinstance(given, str) and source is not None and not source.has(given):
            fits = matching(as_template(given), self._free(self._used()))
            if len(fits) > 1:
                columns = {fit["label"]: column for column, fit in fits.items()}
        for label, value in columns.items():
            value = located(source, value) if source and isinstance(value, str) else value
            (cells,) = first_cells(source, [value])
            fractions = any(self._is_number(cell) and models.is_fraction(cell) for cell in cells)
            argument = "judge_probabilities" if fractions or label is not None else "judge"
            self._add(Key(argument, name, plain(label)), value)

    def _add_models(self) -> None:
        """Of one truth. A name with `*` is a model for each fit."""
        source, spec = self._source, self._spec
        free = self._free({*self._used(), spec.id if is_name(spec.id) else None})
        for argument in ("scores", "predictions", "correct"):
            for name, value in self._named(getattr(spec, argument), argument):
                named = {name: value}
                if source is not None and self._has_star(value):
                    named = {str(column): column for column in matching(value, free)}
                    if not named:
                        raise InputError(
                            f"{source.title} has no column like {quoted(value)}, apart from any "
                            f"that are in other use. {suggestion(value, free)}"
                        )
                for model, column in named.items():
                    self._add_model(argument, model, {None: column})
        truth, used = self.columns.get(TRUTH), self._used()
        for name, columns in models.probability_columns(spec.probabilities, source, truth, used):
            self._add_model("probabilities", name, columns)

    def _add_models_by_label(self, labels: Sequence[Any]) -> None:
        """Probabilities are then scores like any others."""
        for argument in ("scores", "predictions", "probabilities"):
            for name, columns in models.models_by_label(self._source, self._spec, argument, labels):
                self._add_model(argument.replace("probabilities", "scores"), name, columns)

    def _add_model(self, argument: str, name: str, columns: Mapping[Any, Any]) -> None:
        if name in self._models:
            raise InputError(
                f"Two models are named {quoted(name)}. Give each once, under its own name."
            )
        self._models.append(name)
        check_limit(len(self._models), MAX_MODELS, "There are {} or more models", "Compare fewer.")
        for label, value in columns.items():
            self._add(Key(argument, name, plain(label)), value)

    def _check_models(self) -> None:
        if not self._models:
            raise InputError("Name at least one model, with scores, predictions or probabilities.")
        if self._spec.model_column is not None and len(self._models) > 1:
            raise InputError(
                f"With {option('model_column')}, one column holds every model's values, but "
                f"{listing(self._models)} are named. Keep one."
            )
        if TRUTH not in self.columns and self._spec.probability_of:
            raise InputError(f"{option('probability_of')} is for one truth, not several labels.")
        scored = [key.name for key in self.columns if key.argument == "scores"]
        for key in self.columns:
            unanswered = key.argument == "scores" and key.predicted not in self.columns
            if unanswered and self._spec.gives("abstain"):
                example = option("probability_of", {key.name: "COLUMN"})
                raise InputError(
                    f"{quoted(key.name)} is the confidence of which answers? Pass {example}. If it "
                    f"is a score of two classes, use {option('rule_out')} and {option('rule_in')}."
                )
            if key.argument == "probability_of" and key.name not in scored:
                raise InputError(
                    f"{option('probability_of')} names {quoted(key.name)}, which is not among the "
                    f"scores. {suggestion(key.name, scored)}"
                )

    def _terms(self, value: Any) -> list[tuple[Any, Term]]:
        """The columns that are crossed to make slices, each with its grouping."""
        if self._source is None or not isinstance(value, str | int):
            return [(value, Term(order=ordered_levels(value)))]
        texts = map(str.strip, str(value).split("*")) if self._has_star(value) else [value]
        return [parsed_term(text, self._source, self._quantiles) for text in texts]

    def _quantiles(self, column: Any, groups: int) -> tuple[float, ...]:
        if self._source is not None and self._source.distributed:
            raise InputError(
                f"Quantile groups cannot be used with {self._source.title}. Give cut points, as in "
                f"{option('by', f'{column}:18,40,65')}."
            )
        wanted = {Key("ranges"): column}
        wanted |= {key: name for key, name in self.columns.items() if key.argument == "frequency"}
        values, *counts = (c.floats() for c in read_columns(self._source, wanted).columns.values())
        return quantile_edges(values, counts[0] if counts else None, groups)

    def _add_slicing(self, key: Key, terms: Sequence[tuple[Any, Term]], drop: bool = False) -> None:
        self.slicings[key] = slicing = Slicing(tuple(term for _, term in terms), drop)
        for term_key, (column, _) in zip(slicing.keys(key), terms, strict=True):
            self._add(term_key, column)

    def _add_searched(self) -> None:
        """Measurements are kept as numbers, dates make months, and all else is sliced as it is."""
        sliced = [term for key, slicing in self.slicings.items() for term in slicing.keys(key)]
        free, searched = self._free(self._used(apart_from=sliced)), dict[str, Any]()
        for name, value in self._named(getattr(self._spec, "search", None), "search"):
            fits = matching(value, free) if self._has_star(value) else ()
            searched |= {str(column): column for column in fits} or {name: value}
        check_limit(len(searched), MAX_SEARCHED, "search names {} columns", "Name the likeliest.")
        terms = {name: self._terms(value) for name, value in searched.items()}
        tops = first_cells(self._source, [own[0][0] for own in terms.values()])
        for (name, own), cells in zip(terms.items(), tops, strict=True):
            column, term = own[0]
            ungrouped = cells and len(own) == 1 and term == Term()
            if ungrouped and all(map(self._is_number, cells)):
                self._add(Key("ranges", name), column)
            elif ungrouped and all(map(date_fields, cells)):
                self._add_slicing(Key("search", name), [(column, Term(period="month"))])
            else:
                self._add_slicing(Key("search", name), own)

    def _is_number(self, cell: Any) -> bool:
        if isinstance(cell, str) and self._source is not None and self._source.textual:
            return bool(_NUMBER.fullmatch(cell.strip()))
        return isinstance(cell, Real) and not isinstance(cell, bool)


def _answers_with_confidence(spec: Spec, said: dict[Any, Any]) -> tuple[Spec, dict[Any, Any]]:
    """Such a model may be named by its confidence, in `scores`, or by its answers."""
    given, scores = as_list(spec.predictions), spec.scores
    by_name = all(isinstance(x, str) for x in (*given, *said, *said.values()))
    if by_name and not spec.gives("scores"):
        if spec.model_column is None:
            given = [*given, *(name for name in spec.compared if name in said.values())]
        names = {score: answers if answers in given else score for score, answers in said.items()}
        scores = {name: score for score, name in names.items()} or None
        given = [name for name in given if name not in names.values()]
        said = {names[score]: answers for score, answers in said.items()}
    if given:
        raise InputError(
            f"{option('abstain')} needs each model's {option('probabilities')}, or its answers and "
            f"their confidence, as in {option('probability_of', {'confidence': 'answer'})}."
        )
    return replace(spec, scores=scores, predictions=None), said
