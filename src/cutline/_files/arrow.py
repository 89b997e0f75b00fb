"""Arrow's columns: to and from NumPy, and as text.

PyArrow imports pandas, if it is installed, as soon as it is given a Python value or is asked for a
NumPy array. That takes longer than reading most files, so everything here goes through buffers.
"""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline._columns.labels import plain
from cutline._types import Array

TEXT = pa.large_string()
_NULL = pa.nulls(1, TEXT)[0]
_BYTES = "binary", "large_binary", "fixed_size_binary", "binary_view"


def from_numpy(values: Array) -> pa.Array:
    """Numbers or booleans."""
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def to_numpy(column: pa.Array) -> Array:
    """Numbers or booleans. A null is 0."""
    if pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.uint8())).view(bool)
    if column.null_count:
        column = column.fill_null(scalar("0").cast(column.type))
    return np.from_dlpack(column)


def from_texts(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    present = np.packbits(np.array([text is not None for text in texts], bool), bitorder="little")
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [pa.py_buffer(part) for part in (present, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(TEXT, len(texts), buffers)


def scalar(text: str) -> pa.Scalar:
    return from_texts([text])[0]


def matches(text: pa.Array, pattern: str) -> Array:
    """Which cells match as a whole."""
    return to_numpy(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def where(rows: Array, chosen: pa.Array, otherwise: pa.Array = _NULL) -> pa.Array:
    return chosen if rows.all() else pc.if_else(from_numpy(rows), chosen, otherwise)


def concatenated(*parts: pa.Array | str, between: str = "") -> pa.Array:
    """Each row's texts as one; null if any is."""
    texts = [scalar(part) if isinstance(part, str) else part for part in (*parts, between)]
    return pc.binary_join_element_wise(*texts)


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())


def as_text(column: pa.Array) -> pa.Array:
    """Any column as text that loses nothing. Lists and objects are JSON."""
    kind = column.type
    extension = getattr(kind, "extension_name", None)
    if pa.types.is_dictionary(kind):
        return as_text(column.dictionary).take(column.indices)
    if extension == "pandas.period":
        period = sys.modules["pandas"].Period
        return _spelled(column.storage, lambda number: str(period(ordinal=number, freq=kind.freq)))
    if extension == "arrow.uuid":
        return _spelled(column.storage, lambda data: str(UUID(bytes=data)))
    if extension:
        return as_text(column.storage)
    if pa.types.is_nested(kind):
        return where(to_numpy(column.is_valid()), _as_json(column))
    if str(kind).startswith(_BYTES):
        return _spelled(column, plain)
    if pa.types.is_floating(kind):
        # Arrow writes 1.0 as 1, which reads back as an integer, and an id of 11 digits as 1.2e+10.
        values = to_numpy(column).astype(np.float64)
        whole = from_numpy((values == np.floor(values)) & (np.abs(values) < 1e16))
        digits = column.filter(whole).cast(pa.int64()).cast(TEXT)
        return pc.replace_with_mask(column.cast(TEXT), whole, concatenated(digits, ".0"))
    text = column.cast(TEXT)
    if pa.types.is_duration(kind):
        return concatenated(text, f" {kind.unit}")
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return pc.replace_substring_regex(text, r"\.0+($|[-+Z])", r"\1")
    if pa.types.is_decimal(kind):
        return pc.replace_substring_regex(text, r"^0E-\d+$", "0")
    return text


def _spelled(column: pa.Array, spell: Callable[[Any], str]) -> pa.Array:
    """Python spells each distinct value once."""
    encoded = column.dictionary_encode()
    return from_texts(list(map(spell, encoded.dictionary.to_pylist()))).take(encoded.indices)


def _as_json(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_struct(kind):
        members = [
            concatenated(_json_string(field.name), ":", _as_json(values))
            for field, values in zip(kind, column.flatten(), strict=True)
        ]
        text = concatenated("{", concatenated(*members, between=","), "}")
    elif pa.types.is_map(kind):
        keys = _spelled(as_text(column.keys), _json_string)
        text = _listed(column, "{", concatenated(keys, ":", _as_json(column.items)), "}")
    elif pa.types.is_nested(kind):
        lists = column.cast(pa.large_list(kind.value_type))
        text = _listed(lists, "[", _as_json(lists.values), "]")
    elif is_number(kind) or pa.types.is_decimal(kind):
        text = as_text(column)
        if pa.types.is_floating(kind) and not np.isfinite(to_numpy(column)).all():
            text = pc.replace_substring(pc.replace_substring(text, "inf", "Infinity"), "nan", "NaN")
    else:
        text = _spelled(as_text(column), _json_string)
    return where(to_numpy(column.is_valid()), text, scalar("null"))


def _listed(lists: pa.Array, opening: str, items: pa.Array, closing: str) -> pa.Array:
    grouped = pa.LargeListArray.from_arrays(lists.offsets, items)
    return concatenated(opening, pc.binary_join(grouped, scalar(",")), closing)


def _json_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
