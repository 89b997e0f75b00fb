"""Immutable records, and their JSON."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NoReturn, TypeVar, dataclass_transform

from cutline._types import Label

K = TypeVar("K")


V = TypeVar("V")


R = TypeVar("R", bound="Record")


class Frozen(dict[K, V]):
    """A dict that cannot be changed. Unlike `MappingProxyType`, it pickles."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("Results are immutable. Use to_dict() for a copy to change.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Frozen, (dict(self),)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Record:
    """Subclasses are frozen dataclasses. A field named with a leading `_` stays out of the JSON."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, repr=False)(cls)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in _items(self))
        return f"{type(self).__name__}({shown})"


def from_columns(kind: type[R], columns: Mapping[str, Iterable[Any]]) -> Iterator[R]:
    """Records from a column for every field, without a frozen dataclass's slow constructor."""
    for row in zip(*columns.values(), strict=True):
        vars(record := object.__new__(kind)).update(zip(columns, row, strict=True))
        yield record


def _items(record: Any) -> list[tuple[str, Any]]:
    # None is left out where it is the default: then it means "does not apply", not "undefined".
    return [
        (each.name, value)
        for each in fields(record)
        if not each.name.startswith("_")
        and not ((value := getattr(record, each.name)) is None and each.default is None)
    ]


def public_fields(record: Record, kind: type[Record]) -> dict[str, Any]:
    """The fields that the record has as one of this kind."""
    return {name: getattr(record, name) for name in kind.__annotations__}


def to_json(value: Any) -> Any:
    """Plain data that strict JSON can hold."""
    if isinstance(value, float):
        if math.isfinite(value):
            return float(value)
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, Record):
        return {name: to_json(item) for name, item in _items(value)}
    if isinstance(value, dict):
        return {json_key(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return value if value is None or isinstance(value, str | int) else to_json(float(value))


def json_key(label: Label) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def count(total: Any) -> float:
    """A total as an int, unless weights have made it fractional."""
    return int(total) if float(total).is_integer() else float(total)
