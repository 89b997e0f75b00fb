"""From a source to columns that mean what the arguments say."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from cutline._columns.arrays import Column, Origin, check_indexes, check_lengths
from cutline._columns.labels import Labels, as_labels, declared_labels, tidy
from cutline._columns.numbers import as_numbers
from cutline._columns.sources import Source
from cutline._columns.text import MOST_LABELS, Role, cleaned_labels, read_labels
from cutline._data import parts
from cutline._data.columns import MODEL, RUN, TRUTH, Arguments, Chunk, Key, as_list
from cutline._data.dates import as_days
from cutline._data.grouping import Grouping
from cutline._data.long import widened
from cutline._data.naming import flattened, is_name, model_names, terms, wanted_columns
from cutline._data.parts import Part
from cutline._data.recoding import Renames, renamed, renames_by_column
from cutline._data.runs import model_of
from cutline._data.slicing import Slicing
from cutline._errors import InputError, listing, option, quoted
from cutline._types import Label


def _request(key: Key, name: Any) -> tuple[Any, Role]:
    return (name.column, "ids") if isinstance(name, Part) else (name, key.role)


def requests(wanted: Mapping[Key, Any]) -> list[tuple[Any, Role]]:
    """What to fetch from the source, each once."""
    return list(
        dict.fromkeys(_request(k, name) for k, name in flattened(wanted).items() if is_name(name))
    )


def read_columns(
    source: Source | None, wanted: Mapping[Key, Any], declared: Sequence[Label] = ()
) -> Chunk:
    """Each column as `Labels` or a `Column` of numbers. Gaps are still there, and text is text."""
    asked = requests(wanted)
    found = zip(*source.fetch(asked), strict=True) if source is not None and asked else ()
    fetched, chunk, given = dict(zip(asked, found, strict=True)), Chunk({}, {}), {}
    flat, textual = flattened(wanted), source is not None and source.textual
    # Parsed cells take much memory, so they are kept only for text that gives many parts.
    uses = Counter(name.column for name in flat.values() if isinstance(name, Part))
    parsed = lru_cache(1)(lambda request: parts.parsed_cells(fetched[request][0]))
    for key, name in flat.items():
        value, origin = fetched[_request(key, name)] if is_name(name) else (name, Origin(str(key)))
        given[origin.name], path = value, name.path if isinstance(name, Part) else ()
        if key.argument == "probabilities" and key.label is None:
            spread = parts.spread(value, path, origin)
            for step, (label, column) in zip(
                spread, _by_class(spread, declared, origin), strict=True
            ):
                part = str(Part(name.column, (*path, step))) if isinstance(name, Part) else None
                chunk.columns[key._replace(label=label)] = column
                chunk.origins[key._replace(label=label)] = origin._replace(part=part)
            continue
        if path:
            many = textual and uses[name.column] > 4
            value = parts.picked(parsed(_request(key, name)) if many else value, path, origin)
            origin = origin._replace(
                name=origin.name.replace(repr(name.column), repr(str(name)), 1)
            )
        if key.role == "numbers":
            chunk.columns[key] = as_numbers(value, origin, ordinal=key.argument == "scores")
        elif key.argument == "dates":
            chunk.columns[key] = as_days(value, origin)
        elif path and textual:
            chunk.columns[key] = cleaned_labels(value, origin, key.role)
        else:
            chunk.columns[key] = as_labels(value, origin, MOST_LABELS.get(key.role))
        chunk.origins[key] = origin
    check_lengths({chunk.origins[key].name: len(each[0]) for key, each in chunk.columns.items()})
    check_indexes(given)
    for key, slicing in wanted.items():
        if isinstance(slicing, Slicing):
            _cross(chunk, key, slicing, textual)
    return chunk


def _cross(chunk: Chunk, key: Key, slicing: Slicing, textual: bool) -> None:
    """Put one column of slices in the place of its terms."""
    keys = terms(key, slicing)
    columns, origins = [chunk.columns.pop(k) for k in keys], [chunk.origins.pop(k) for k in keys]
    read = [read_labels([c])[0] if textual and isinstance(c, Labels) else c for c in columns]
    origin = origins[0]._replace(name=f"The slicing {quoted(key.name)}")
    chunk.columns[key], chunk.origins[key] = slicing.crossed(read, origin), origin


def _by_class(
    columns: Mapping[int | str, Column], declared: Sequence[Label], origin: Origin
) -> list[tuple[Any, Column]]:
    if not declared or 0 not in columns:
        return list(columns.items())
    if len(declared) != len(columns):
        raise InputError(
            f"{origin.name} has {len(columns):,} probabilities in each row, but {option('labels')} "
            f"lists {len(declared):,} classes, {listing(declared)}. List each one, in order."
        )
    return list(zip(declared, columns.values(), strict=True))


@dataclass(frozen=True)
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
        grouping = Grouping(source, arguments, partial(read_columns, source))
        (wanted, slicings), given = wanted_columns(source, arguments, grouping), arguments.labels
        # A slicing holds no rows, since it is sent to workers and kept.
        bare = {
            k: s._replace(terms=tuple(t._replace(column=None) for t in s.terms))
            for k, s in slicings.items()
        }
        plain = {key: value for key, value in wanted.items() if not isinstance(value, Slicing)}
        return cls(
            wanted,
            bare,
            renames_by_column(arguments.recode, plain),
            declared_labels(given) if as_list(given) else (),
            arguments.missing,
            arguments.positive is not None
            or TRUTH not in wanted
            or any(key.argument == "scores" for key in wanted),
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

    def read(self, source: Source | None) -> Chunk:
        columns, origins = read_columns(source, self.wanted, self.declared)
        chunk = Chunk(self.meant(columns, source is not None and source.textual), origins)
        return widened(chunk, self.models, self.missing) if self.long else chunk

    @property
    def long(self) -> bool:
        return MODEL in self.wanted or RUN in self.wanted

    def meant(self, raw: Mapping[Key, Any], textual: bool) -> dict[Key, Any]:
        """With labels recoded, and then those that are text read as what they spell."""
        columns = dict(raw)
        for key, renames in self.renames.items():
            if key.role != "numbers":
                codes, values = columns[key]
                columns[key] = tidy(codes, [renamed(value, renames) for value in values])
        if textual:
            # An answer in words must not turn the true 0 and 1 into text.
            classes = [k for k in columns if k.role == "classes" and not self.may_be_wrong(k)]
            read = read_labels([columns[key] for key in classes], self.two_classes)
            columns |= zip(classes, read, strict=True)
            for key in (key for key in columns if key.role in ("groups", "slices")):
                (columns[key],) = read_labels([columns[key]])
        return columns

    def may_be_wrong(self, key: Key) -> bool:
        """Whether a missing or unknown label in this column counts as a wrong answer."""
        return self.missing == "wrong" and key.argument == "predictions"

    def may_be_missing(self, key: Key) -> bool:
        """Whether a row that has no value in this column is kept."""
        sliced = key.argument == "by" and self.missing != "drop"
        return sliced or key.argument in ("search", "ranges") or self.may_be_wrong(key)

    def class_of(self, key: Key) -> Any:
        """The class that a column has the probabilities of."""
        if not self.renames:
            return key.label
        name = model_names(self.wanted)[0] if MODEL in self.wanted else model_of(key.name)
        whole = Key(key.argument, name)
        listed = whole in self.wanted and self.declared
        return key.label if listed else renamed(key.label, self.renames.get(whole, {}))
