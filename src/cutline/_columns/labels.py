"""Labels become small integer codes, and the positive class is settled."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from enum import Enum
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from cutline._columns.arrays import Column, Origin, as_column, as_series, is_missing, unwrapped
from cutline._errors import InputError, listing, option, quoted
from cutline._kernels.counting import factorize, recode
from cutline._types import Array, Label


class Labels(NamedTuple):
    """A column of labels: `values[codes[i]]` is row i's. A missing label is None, and is last."""

    codes: Array
    values: tuple[Any, ...]

    def where(self, labels: Collection[object]) -> Array:
        """Which rows hold one of these labels."""
        return np.array([value in labels for value in self.values], bool)[self.codes]

    def gaps(self) -> Array | None:
        """The rows with no label, if any."""
        return self.where({None}) if self.values and self.values[-1] is None else None

    def take(self, rows: Array | slice) -> "Labels":
        """Some of the rows, without the labels that only the others have."""
        codes, present = factorize(self.codes[rows])
        return tidy(codes, [self.values[code] for code in present])

    def coded_as(self, values: Sequence[Any]) -> Array:
        """Each row's index in `values`, which must hold every label here."""
        if self.values == tuple(values[: len(self.values)]):
            return self.codes
        index = {value: code for code, value in enumerate(values)}
        return recode(self.codes, np.array([index[value] for value in self.values]))

    def flags(self, positive: Label) -> Array:
        """1 for the rows that hold this label and 0 for the others, as bytes."""
        if positive not in self.values:
            return np.zeros(len(self.codes), np.uint8)
        if self.values[1:] == (positive,) and self.codes.dtype == np.uint8:
            return self.codes
        flags: Array = self.codes == self.values.index(positive)
        return flags.view(np.uint8)


def taken(column: Labels | Column, rows: Array) -> Labels | Column:
    """Row -1 is missing."""
    if isinstance(column, Labels):
        codes = np.append(column.codes, len(column.values)).astype(np.int32)
        return Labels(codes, (*column.values, None)).take(rows)
    values, missing = column.take(rows)
    return Column(values, (rows < 0) | (False if missing is None else missing))


def plain(value: Any) -> Any:
    """A label as the plain Python value that stands for it everywhere: 1.0 is 1, NaN is None."""
    if type(value) in (int, str, bool):
        return value
    if isinstance(value, Enum):
        return plain(value.value) if _is_label(type(value.value)) else value.name
    if is_missing(value := unwrapped(value)):
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, Number) and not isinstance(value, complex):
        number = float(value)  # type: ignore[arg-type]
        return int(number) if number.is_integer() else number
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _is_label(kind: Any) -> bool:
    """Whether equal values of this type have the same text, by which `plain` knows them."""
    if issubclass(kind, Enum | np.generic | type | None):
        return True
    by_value = kind.__hash__ is not None and kind.__eq__ is not object.__eq__
    worded = kind.__str__ is not object.__str__ or kind.__repr__ is not object.__repr__
    return by_value and worded and not hasattr(kind, "shape")


def in_order(values: Iterable[Any]) -> tuple[Any, ...]:
    """The distinct labels, sorted: numbers, then text, then None."""
    distinct = dict.fromkeys(values)
    texts = sorted(value for value in distinct if isinstance(value, str))
    numbers = sorted(
        value for value in distinct if not isinstance(value, str) and value is not None
    )
    return (*numbers, *texts, None) if None in distinct else (*numbers, *texts)


def tidy(codes: Array, distinct: Sequence[Any]) -> Labels:
    """Labels from codes whose values may repeat and come in any order."""
    raw = Labels(codes, tuple(map(plain, distinct)))
    values = in_order(raw.values)
    return Labels(raw.coded_as(values), values)


def as_labels(data: Any, origin: Origin, most: int | None = None) -> Labels:
    """Encode any column of labels. Missing ones are kept, as None."""
    if isinstance(data, Labels):
        return data
    if type(data) is not np.ndarray and (series := as_series(data)) is not None:
        if (encoded := _encode_text(series, origin, most)) is not None:
            return encoded
        data = series.to_native()
    values, missing = as_column(data, origin)
    if values.dtype.kind in "mM":
        missing = np.isnat(values) | (missing is not None and missing)
        is_date = values.dtype.kind == "M"
        values = np.datetime_as_string(values, "auto") if is_date else values.astype(str)
    objects = values.dtype.kind in "OV"
    codes, distinct = _number_objects(values, origin) if objects else factorize(values)
    check_count(len(distinct), origin, most)
    if missing is None:
        # Small integers come back in order. Skipping `tidy` tells when batches are small.
        ordered = codes.dtype == np.uint8 and distinct[-1] >= 0
        return Labels(codes, tuple(distinct)) if ordered else tidy(codes, distinct)
    codes = np.where(missing, np.int32(len(distinct)), codes)
    return Labels(codes, (*distinct, None)).take(np.arange(len(codes)))


def _number_objects(values: Array, origin: Origin) -> tuple[Array, list[Any]]:
    # Looking only at the distinct objects spares ordinary labels a second pass.
    with suppress(TypeError):
        codes, distinct = factorize(values)
        if all(map(_is_label, set(map(type, distinct)))):
            return codes, distinct
    values = np.fromiter(map(unwrapped, values), object, len(values))
    bad = np.array([not _is_label(type(value)) for value in values])
    if bad.any():
        problem = f"holds {quoted(values[bad.argmax()])}, which is not a label,"
        raise origin.error(bad, problem, "Pass one label for each row, as a number or as text.")
    try:
        return factorize(values)
    except TypeError as error:
        raise InputError(f"{origin.name} must hold one label for each row ({error}).") from error


def check_count(count: int, origin: Origin, most: int | None) -> None:
    """Before the labels are sorted, which takes long for a column of ids."""
    if most is not None and count > most + 1:
        raise InputError(
            f"{origin.name} has at least {count:,} distinct values, over the limit of {most:,} "
            "classes or slices. It looks like an id or a measurement: name another column or, "
            "to slice by it, group it as in 'age:q4' or 'day:month'."
        )


def _encode_text(series: Any, origin: Origin, most: int | None) -> Labels | None:
    """Let the frame's library number its strings: a Python object for each row would be slow."""
    import narwhals as nw

    if series.dtype not in (nw.String, nw.Categorical, nw.Enum) or not len(series):
        return None
    if series.implementation.is_pandas():
        codes, distinct = series.to_native().factorize(use_na_sentinel=False)
        check_count(len(distinct), origin, most)
        return tidy(codes.astype(np.int32), distinct.tolist())
    if series.null_count() or (series.implementation.is_pyarrow() and series.dtype != nw.String):
        return None
    unique = series.cast(nw.String).unique()
    check_count(len(unique), origin, most)
    distinct = unique.to_list()
    codes = series.cast(nw.String).replace_strict(
        distinct, range(len(distinct)), return_dtype=nw.Int32
    )
    return tidy(np.ascontiguousarray(codes.to_numpy()), distinct)


def complete_labels(labels: Labels, origin: Origin) -> Labels:
    """The labels, provided that none is missing and that they are all of one kind."""
    if (missing := labels.gaps()) is not None:
        raise origin.error(missing, "has a missing label", "Drop those rows or fill them in.")
    if labels.values and isinstance(labels.values[0], str) != isinstance(labels.values[-1], str):
        text = labels.where({value for value in labels.values if isinstance(value, str)})
        fix = f"Write every label the same way; it holds {listing(labels.values)}."
        raise origin.error(text, "mixes numbers with text, first", fix)
    return labels


def declared_labels(labels: Any) -> tuple[Label, ...]:
    """The `labels` argument, in the order given."""
    origin = Origin("labels")
    encoded = complete_labels(as_labels(labels, origin), origin)
    if len(encoded.values) < len(encoded.codes):
        repeated = encoded.values[np.bincount(encoded.codes).argmax()]
        raise InputError(f"labels holds {quoted(repeated)} more than once. List each class once.")
    return tuple(encoded.values[code] for code in encoded.codes)


def check_within(labels: Labels, known: Collection[Label], origin: Origin, fix: str) -> None:
    """Refuse a label that is not among the known ones."""
    if outside := set(labels.values).difference(known):
        bad = labels.where(outside)
        value = quoted(labels.values[labels.codes[bad.argmax()]])
        raise origin.error(bad, f"holds {value}, which is not among {listing(known)},", fix)


def check_comparable(truth: Labels, predicted: Labels, origin: Origin) -> None:
    """Refuse predictions that cannot be meant as labels of this truth."""
    if not truth.values or not predicted.values:
        return
    if isinstance(truth.values[0], str) != isinstance(predicted.values[0], str):
        # Which label stands for which is the user's to say, so the example pairs none.
        example = option("recode", {"OLD": "NEW"})
        raise InputError(
            f"{origin.name} holds {listing(predicted.values, 4)}, but the true labels are "
            f"{listing(truth.values, 4)}. Write both the same way, as numbers or as text: in "
            f"evaluate or gate, {example} renames a label. Or, if these are scores, pass them "
            "as scores."
        )
    whole = [value for value in predicted.values if not isinstance(value, float)]
    if len(whole) < len(predicted.values):
        fix = "These look like scores: pass them as scores, or apply a threshold first."
        check_within(predicted, in_order([*truth.values, *whole]), origin, fix)


def positive_class(stated: Label | None, labels: Sequence[Label], name: str) -> Label:
    """The stated positive class, or the one that booleans, {0, 1} and {-1, 1} imply."""
    if stated is not None:
        if stated in labels:
            return labels[labels.index(stated)]
        # One label alone rules out only a class of another type.
        if len(labels) > 1 or (labels and isinstance(stated, str) != isinstance(labels[0], str)):
            raise InputError(
                f"The positive class {quoted(stated)} is not among the labels, which are "
                f"{listing(labels)}. Pass one of them."
            )
        return stated
    if set(labels) <= {0, 1} or set(labels) <= {-1, 1}:
        return True if labels and isinstance(labels[0], bool) else 1
    choices = " or ".join(option("positive", label) for label in labels[:2])
    raise InputError(
        f"{name} holds {listing(labels)}, so cutline cannot tell which class is positive. "
        f"Pass {choices}."
    )


def check_two(labels: Sequence[Label], name: str) -> None:
    """Refuse more than two classes where one score has to separate them."""
    if len(labels) > 2:
        raise InputError(
            f"{name} holds {len(labels):,} labels, {listing(labels)}, but a score separates two. "
            "Correct any stray labels, recode to one class against the rest, or evaluate "
            "probabilities for every class."
        )
