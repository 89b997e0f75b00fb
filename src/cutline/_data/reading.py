"""From a source to columns that mean what the arguments say."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cutline._columns.labels import Labels, declared_labels
from cutline._columns.sources import Source
from cutline._columns.text import read_labels
from cutline._data.columns import MODEL, MODEL_ARGUMENTS, RUN, TRUTH, Arguments, Chunk, Key, as_list
from cutline._data.long import widened
from cutline._data.naming.recoding import Renames, recoded, renamed, renames_by_column
from cutline._data.naming.wanted import Wanted
from cutline._data.opening import read_columns
from cutline._data.slicing import Slicing
from cutline._errors import InputError, listing, option, quoted
from cutline._types import Label


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the rows. With columns given by name, it is small enough to send to workers."""

    wanted: dict[Key, Any]
    slicings: dict[Key, Slicing]
    renames: dict[Key, Renames]
    declared: tuple[Label, ...]
    missing: str
    two_classes: bool
    models: tuple[Any, ...] = ()
    """In long format, the models' names where the rows come in parts."""

    @classmethod
    def of(cls, source: Source | None, arguments: Arguments) -> "Reading":
        wanted = Wanted(source, arguments)
        scored = any(key.argument == "scores" for key in wanted.columns)
        return cls(
            wanted=wanted.columns,
            slicings=wanted.slicings,
            renames=renames_by_column(arguments.recode, wanted.columns),
            declared=declared_labels(arguments.labels) if as_list(arguments.labels) else (),
            missing=arguments.missing,
            two_classes=scored or arguments.positive is not None or TRUTH not in wanted.columns,
        )

    def __post_init__(self) -> None:
        for key in (k for k in self.renames if k.argument == "probabilities" and k in self.wanted):
            order = tuple(self.renames[key].get(k) for k in range(len(self.declared)))
            if order != self.declared and set(order) == set(self.declared):
                raise InputError(
                    f"{option('recode')} puts the probabilities of {quoted(key.name)} in the order "
                    f"{listing(order)}, but {option('labels')} in the order "
                    f"{listing(self.declared)}. Give {option('labels')} the probabilities' order."
                )

    @property
    def long(self) -> bool:
        return MODEL in self.wanted or RUN in self.wanted

    def read(self, source: Source | None) -> Chunk:
        chunk = read_columns(source, self.wanted, self.declared)
        return self.prepared(chunk, source is not None and source.textual)

    def prepared(self, chunk: Chunk, textual: bool) -> Chunk:
        """From the columns as they were fetched, to a row for each case."""
        columns, origins = self.crossed(chunk, textual)
        chunk = Chunk(self.meant(columns, textual), origins)
        return widened(chunk, self.models, self.missing) if self.long else chunk

    def crossed(self, chunk: Chunk, textual: bool) -> Chunk:
        """With one column in the place of each slicing's terms."""
        columns, origins = dict(chunk.columns), dict(chunk.origins)
        for key, slicing in self.slicings.items():
            if not slicing.plain:
                terms = [columns.pop(term) for term in slicing.keys(key)]
                if textual:
                    terms = [read_labels([c])[0] if isinstance(c, Labels) else c for c in terms]
                first, *_ = (origins.pop(term) for term in slicing.keys(key))
                origins[key] = first._replace(name=f"The slicing {quoted(key.name)}")
                columns[key] = slicing.crossed(terms, origins[key])
        return Chunk(columns, origins)

    def meant(self, raw: Mapping[Key, Any], textual: bool) -> dict[Key, Any]:
        """With labels recoded, and then those that are text read as what they spell."""
        columns = dict(raw)
        for key, renames in self.renames.items():
            if key.role != "numbers":
                columns[key] = recoded(columns[key], renames)
        if textual:
            # An answer in words must not turn the true 0 and 1 into text.
            classes = list(filter(self.holds_classes, columns))
            read = read_labels([columns[key] for key in classes], self.two_classes)
            columns |= zip(classes, read, strict=True)
            for key in (key for key in columns if key.role in ("groups", "slices")):
                (columns[key],) = read_labels([columns[key]])
        return columns

    def may_be_wrong(self, key: Key) -> bool:
        """Whether a missing or unknown label in this column counts as a wrong answer."""
        return self.missing == "wrong" and key.argument == "predictions"

    def holds_classes(self, key: Key) -> bool:
        """Whether every label in this column is a class."""
        return key.role == "classes" and not self.may_be_wrong(key)

    def may_be_missing(self, key: Key) -> bool:
        """Whether a row that has no value in this column is kept."""
        sliced = key.argument == "by" and self.missing != "drop"
        return sliced or key.argument in ("search", "ranges") or self.may_be_wrong(key)

    def asked(self, key: Key) -> Key:
        """A model's column as it was asked for. In long format, many models come from one."""
        if MODEL not in self.wanted:
            return key._replace(run=None)
        name = next(other.name for other in self.wanted if other.argument in MODEL_ARGUMENTS)
        return key._replace(name=name, run=None)

    def class_of(self, key: Key) -> Any:
        """The class that a column has the probabilities of."""
        if not self.renames:
            return key.label
        whole = self.asked(key)._replace(label=None)
        listed = whole in self.wanted and self.declared
        return key.label if listed else renamed(key.label, self.renames.get(whole, {}))
