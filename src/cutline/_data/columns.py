"""The keys of the columns that the options ask for, and the names that stand for columns."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from cutline._columns.arrays import Origin
from cutline._columns.text import Role
from cutline._errors import InputError, option, quoted
from cutline._types import Array

_ROLES: dict[str, Role] = {
    "truth": "classes",
    "predictions": "classes",
    "probability_of": "classes",
    "correct": "classes",
    "judge": "groups",
    "strata": "slices",
    "clusters": "groups",
    "id": "groups",
    "model_column": "slices",
    "run_column": "slices",
    "by": "slices",
    "search": "groups",
    "dates": "ids",
}
LABEL = "{label}"
# The columns that `cutline.sample` adds.
STRATUM, WEIGHT = "cutline_stratum", "cutline_weight"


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
        """Its name among `Rows.outputs`, where each run has an entry."""
        return self.name if self.run is None else f"{self.name}:{self.run}"

    @property
    def predicted(self) -> "Key":
        """Of the predicted class, where this is a score that is that class's probability."""
        return self._replace(argument="probability_of")

    def __str__(self) -> str:
        parts = [self.name or None, self.label]
        return self.argument + "".join(f"[{quoted(part)}]" for part in parts if part is not None)


TRUTH, ID, MODEL, RUN = Key("truth"), Key("id"), Key("model_column"), Key("run_column")
CLUSTERS = Key("clusters")
MODEL_ARGUMENTS = ("scores", "predictions", "probabilities", "correct")
JUDGE_ARGUMENTS = ("judge", "judge_probabilities")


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

    def among(self, kept: Array, keys: Collection[Key] = ()) -> "Chunk":
        """With only the rows that `kept` marks, in these columns or else in all."""
        keys = keys or self.columns
        columns = {key: self.columns[key].take(kept) for key in keys}
        origins = {key: self.origins[key].among(kept) for key in keys if key in self.origins}
        return Chunk(self.columns | columns, self.origins | origins)


def as_list(value: Any) -> list[Any]:
    """One value stands for a list of one."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def assignments(argument: str, value: Any, example: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """A dict's items, or the two sides of each text such as `old=new`."""
    if isinstance(value, Mapping):
        yield from value.items()
        return
    for text in as_list(value):
        if not isinstance(text, str) or "=" not in text:
            fix = f"Give both sides, as in {option(argument, example)}."
            raise InputError(f"{option(argument)} is {quoted(text)}. {fix}")
        # The sign in a label `<=50K` parts nothing.
        sign = re.search("(?<![<>])=", text)
        at = sign.start() if sign else text.rindex("=")
        yield text[:at], text[at + 1 :]


def matching(pattern: str, names: Collection[Any], label: str = ".+") -> dict[Any, re.Match[str]]:
    """The names that fit, `*` being any text. Another letter case will do if none fits exactly."""
    regex = re.sub(r"(\\\*)+", ".*?", re.escape(pattern))
    regex = regex.replace(re.escape(LABEL), f"(?P<label>{label})", 1)
    for flags in (re.DOTALL, re.DOTALL | re.IGNORECASE):
        if fits := {n: match for n in names if (match := re.fullmatch(regex, str(n), flags))}:
            break
    return fits


def as_template(text: str) -> str:
    """A prefix `p_` means `p_{label}`."""
    return text if LABEL in text else text + LABEL


def for_label(text: str, label: Any) -> str:
    """The column that a prefix or a template gives a label."""
    return as_template(text).replace(LABEL, str(label))
