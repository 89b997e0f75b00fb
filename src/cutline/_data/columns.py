"""The arguments that say what the data are, and the keys of the columns that they ask for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from cutline._columns.arrays import Origin
from cutline._columns.limits import MAX_MODELS
from cutline._columns.text import Role
from cutline._data.flag import UNCERTAINTY, Flag
from cutline._errors import InputError, option, quoted
from cutline._types import Array, Label


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The options that say what the data are, as the user gave them."""

    truth: Annotated[
        Any,
        Flag(
            "The true labels; for multilabel, a 0/1 column for each label.",
            many=True,
            cli="The true labels, or each label's 0/1 column. Leave out to list the columns.",
        ),
    ] = None
    positive: Annotated[
        Label | None, Flag("The positive class, if labels are not 0/1, -1/1 or booleans.", "LABEL")
    ] = None
    scores: Annotated[
        Any,
        Flag("Each two-class model's scores; higher means positive.", name="--score", many=True),
    ] = None
    predictions: Annotated[
        Any, Flag("Each model's predicted labels.", name="--prediction", many=True)
    ] = None
    probabilities: Annotated[
        Any,
        Flag(
            "A prefix for each multiclass model, or `{model: {label: column}}`.",
            "PREFIX",
            many=True,
            cli="A multiclass model: p_ takes p_cat, p_dog.",
        ),
    ] = None
    labels: Annotated[
        Any,
        Flag(
            "The classes, in the order of a list or an array of probabilities.",
            "LABEL",
            name="--class",
            many=True,
        ),
    ] = None
    recode: Annotated[
        Any,
        Flag(
            "Labels to rename, as `{old: new}` or `{column: {old: new}}`. None is missing.",
            "OLD=NEW",
            many=True,
            cli="Rename a label: LABEL_0=0, or in one column pred:0=1. -100= makes it missing.",
        ),
    ] = None
    lower_is_positive: Annotated[
        str | Sequence[str] | None, Flag("Scores that are positive when low.", many=True)
    ] = None
    probability_of: Annotated[
        Any,
        Flag(
            "`{score: predicted labels}`, where a score is the predicted class's probability.",
            "SCORE=LABELS",
            many=True,
            cli="A score that is the probability of the predicted class: conf=pred.",
        ),
    ] = None
    model_column: Annotated[
        str | None, Flag("Names each row's model, where there is a row for each id and model.")
    ] = None
    runs: Annotated[
        Any,
        Flag(
            "`{name: models or a pattern}`: seeds or readers that count as one model.",
            "NAME=MODELS",
            many=True,
            cli="Seeds or readers that count as one model: net='seed*'.",
        ),
    ] = None
    run_column: Annotated[
        str | None, Flag("Names each row's run, where there is a row for each id and run.")
    ] = None
    weights: Annotated[Any, Flag("Sampling weights.")] = None
    frequency: Annotated[Any, Flag("How many rows each row stands for.")] = None
    clusters: Annotated[Any, Flag("What marks dependent rows, such as a patient's id.")] = None
    by: Annotated[
        Any,
        Flag(
            "Columns to slice by; also 'sex*race', 'age:q4', 'age:18,65' or 'day:month'.", many=True
        ),
    ] = None
    missing: Annotated[
        Literal["error", "drop", "wrong"],
        Flag("Refuse incomplete rows, drop them for all models, or count no answer as wrong."),
    ] = "error"
    bins: Annotated[int | None, Flag("Stream, counting at about this many thresholds.", "N")] = None
    id: Annotated[str | None, Flag("Names each case, and matches the rows of files or models.")] = (
        None
    )
    pair_by_order: Annotated[bool, Flag("The files have their rows in the same order.", "")] = False
    header: Annotated[
        bool,
        Flag(
            "False for a file with no header, whose columns are then named 1, 2, 3 and so on.",
            "",
            name="--no-header",
            cli="The file has no header. Its columns are named 1, 2, 3 and so on.",
        ),
    ] = True
    sheet: Annotated[str | None, Flag("Which sheet of a workbook to read.", "NAME")] = None
    encoding: Annotated[str | None, Flag("A text file's encoding, such as cp1252.", "NAME")] = None
    seed: Annotated[int, Flag("The same seed gives the same resamples.", "N", UNCERTAINTY)] = 0

    @property
    def compared(self) -> Mapping[str, Any]:
        """A gate's models. Those that no other argument gives are scores."""
        return {}

    @property
    def searched(self) -> Any:
        """The columns in which to look for weak slices."""
        return None

    @property
    def priced(self) -> Mapping[str, Any]:
        """The costs of errors, where either is a column."""
        return {}

    @property
    def long(self) -> bool:
        """Whether a case has several rows, one for each model or run."""
        return self.model_column is not None or self.run_column is not None

    def names(self) -> list[str]:
        """The columns that are asked for by name, by which a file's header row is known."""
        given = [self.truth, self.scores, self.predictions, self.weights, self.frequency]
        given += [self.clusters, self.by, self.id, self.model_column, self.run_column]
        given += [self.compared, self.priced]
        names = []
        for value in given:
            columns = list(value.values()) if isinstance(value, Mapping) else as_list(value)
            names += [name for name in columns[:MAX_MODELS] if isinstance(name, str)]
        return names


_ROLES: dict[str, Role] = {
    "truth": "classes",
    "predictions": "classes",
    "probability_of": "classes",
    "clusters": "groups",
    "id": "groups",
    "model_column": "slices",
    "run_column": "slices",
    "by": "slices",
    "search": "groups",
    "dates": "ids",
}


class Key(NamedTuple):
    """What a column is for: the argument, and within it the model, the class and the run."""

    argument: str
    name: str = ""
    label: Any = None
    run: str | None = None

    @property
    def role(self) -> Role:
        return _ROLES.get(self.argument, "numbers")

    @property
    def model(self) -> str:
        """Its name among `Dataset.models`, where each run has an entry."""
        return self.name if self.run is None else f"{self.name}:{self.run}"

    @property
    def predicted(self) -> "Key":
        """Of the predicted class, where this is a score that is that class's probability."""
        return self._replace(argument="probability_of")

    def __str__(self) -> str:
        parts = [self.name or None, self.label]
        return self.argument + "".join(f"[{quoted(part)}]" for part in parts if part is not None)


TRUTH, ID, MODEL, RUN = Key("truth"), Key("id"), Key("model_column"), Key("run_column")
FREQUENCY, CLUSTERS = Key("frequency"), Key("clusters")
MODEL_ARGUMENTS = ("scores", "predictions", "probabilities")


class Chunk(NamedTuple):
    """Some rows: each column as `Labels` or as a `Column` of numbers, with its origin."""

    columns: dict[Key, Any]
    origins: dict[Key, Origin]

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values()))[0])

    def numbers(self, argument: str) -> Array | None:
        return self.columns[Key(argument)].values if Key(argument) in self.columns else None

    def keys_for(self, *arguments: str) -> list[Key]:
        return [key for key in self.columns if key.argument in arguments]


def as_list(value: Any) -> list[Any]:
    """One value stands for a list of one."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def assignments(argument: str, value: Any, fix: str) -> Iterator[tuple[str, str]]:
    """The two sides of each text such as `old=new`. The sign in a label `<=50K` parts nothing."""
    for text in as_list(value):
        if not isinstance(text, str) or "=" not in text:
            raise InputError(f"{option(argument)} is {quoted(text)}. {fix}")
        sign = re.search("(?<![<>])=", text)
        at = sign.start() if sign else text.rindex("=")
        yield text[:at], text[at + 1 :]
