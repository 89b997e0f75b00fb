"""Files that store typed columns: Parquet, alone or in a folder, and NumPy's."""

import json
import os
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from cutline._columns.arrays import check_lengths
from cutline._columns.limits import check_memory
from cutline._columns.text import folded
from cutline._errors import InputError, quoted
from cutline._files.arrow import as_text, from_numpy, from_texts
from cutline._files.batches import Cells, File, numbered, of_file
from cutline._files.decoding import shrank, unpacking
from cutline._kernels.threads import workers
from cutline._types import Array

_BATCH_CELLS = 1 << 21
_COPIED_ROWS, _COPIED_BYTES = 1 << 17, 1 << 25


class Parquet(File):
    """Files are read one by one, so that none is rounded to the first one's types."""

    binary = True

    def __init__(self, title: str, paths: Sequence[str], folder: str | None = None):
        self.title, self._paths, self._folder = title, paths, folder
        with self._opened(paths[0]) as file:
            stored = file.schema_arrow
        self.names = [*stored.names, *self._partitions(paths[0], stored.names)]
        self._ordered = {field.name for field in stored if getattr(field.type, "ordered", False)}

    @contextmanager
    def _opened(self, path: str) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        title = self.title if len(self._paths) == 1 else quoted(path)
        try:
            # As bytes, which PyArrow takes for neither an address nor a home folder.
            with pa.OSFile(os.fsencode(path)) as source:
                # Otherwise it keeps all that it has read, and Spark's year 9999 overflows.
                options = {"pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
                yield ParquetFile(source, buffer_size=1 << 16, **options)
                if os.path.getsize(path) < source.size():
                    raise shrank(title)
        except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"Cannot read {title} as Parquet; is it truncated? {reason}") from None

    def _partitions(self, path: str, stored: Sequence[str]) -> dict[str, str | None]:
        """The columns that folders such as site=a give a file, unless it has them itself."""
        columns: dict[str, str | None] = {}
        for folder in Path(path).relative_to(self._folder).parts[:-1] if self._folder else ():
            name, equals, value = map(unquote, folder.partition("="))
            if equals and folded(name) not in map(folded, [*stored, *columns]):
                columns[name] = None if value == "__HIVE_DEFAULT_PARTITION__" else value
        return columns

    def _prepare(self, path: str, names: Sequence[str]) -> int:
        """Count a file's rows, and see that Arrow knows the types of these columns."""
        with self._opened(path) as file:
            schema, rows = file.schema_arrow, int(file.metadata.num_rows)
        for field in schema:
            if b"pandas.period" in (field.metadata or {}).values() and field.name in names:
                try:
                    # pandas teaches Arrow its periods when it first hands one over.
                    pa.array(import_module("pandas").array([], "period[D]"))
                except ImportError:
                    problem = "holds periods of pandas. Install pandas, or save them as dates."
                    raise InputError(f"{self.title_of(field.name)} {problem}") from None
        return rows

    def cells(self, names: Sequence[str], verbatim: bool) -> Generator[Cells, None, None]:
        total = sum(self._prepare(path, names) for path in self._paths)
        if not total:
            yield Cells(dict.fromkeys(names, pa.nulls(0)), str, 1.0)
        read = 0
        for path in self._paths:
            for columns, rows in self._parts(path, names, verbatim):
                read += len(rows)
                place = numbered("row", rows)
                place = of_file(place, quoted(path)) if len(self._paths) > 1 else place
                yield Cells(columns, place, read / total)

    def _parts(
        self, path: str, names: Sequence[str], verbatim: bool
    ) -> Iterator[tuple[dict[str, pa.Array], range]]:
        """Columns of one file, and the numbers of their rows."""
        with self._opened(path) as file:
            schema, metadata = file.schema_arrow, file.metadata
            partitions, index = self._partitions(path, schema.names), _range_index(file)
            if lacking := set(names).difference(schema.names, partitions, index):
                raise InputError(
                    f"{quoted(path)} has no column {quoted(min(lacking))}, which other files of "
                    "its folder have."
                )
            step = max(_BATCH_CELLS // len(names), 1 << 10)
            if verbatim and metadata.num_rows:
                # A cell that is only copied may be a whole document.
                groups = map(metadata.row_group, range(metadata.num_row_groups))
                size = sum(group.total_byte_size for group in groups) + 1
                step = min(step, _COPIED_ROWS, 1 + metadata.num_rows * _COPIED_BYTES // size)
            stored = [name for name in names if name not in partitions | index]
            start = 0
            # Arrow's threads are the whole process's, so they are used all or not at all.
            for batch in file.iter_batches(step, None, stored, workers() >= pa.cpu_count()):
                batch.validate(full=True)
                columns = {name: batch[name] for name in stored}
                for name in partitions.keys() & names:
                    columns[name] = pa.repeat(from_texts([partitions[name]])[0], len(batch))
                for name in index.keys() & names:
                    numbers = index[name][start : start + len(batch)]
                    columns[name] = from_numpy(np.arange(numbers.start, numbers.stop, numbers.step))
                yield columns, range(start + 1, start + len(batch) + 1)
                start += len(batch)

    def categories(self, name: Any) -> Sequence[Any]:
        if name not in self._ordered:
            return ()
        levels = (cells.columns[name] for cells in self.cells([name], verbatim=False))
        texts = (as_text(x.dictionary).to_pylist() for x in levels if hasattr(x, "dictionary"))
        return list(dict.fromkeys(chain.from_iterable(texts)))

    def schema(self, names: Sequence[str]) -> pa.Schema:
        """A column is text if the files of a folder differ in its type."""
        # Finding a name refuses one that two columns have.
        chosen = [self.find(name) for name in names or self.names]
        fields = defaultdict(list)
        for path in self._paths:
            self._prepare(path, chosen)
            with self._opened(path) as file:
                schema, counting = file.schema_arrow, list(_range_index(file))
            index = [pa.field(name, pa.int64()) for name in counting]
            texts = [pa.field(name, pa.string()) for name in self._partitions(path, schema.names)]
            for field in (*schema, *index, *texts):
                fields[field.name].append(field)
        kept, alike = [], []
        for name in chosen if names else fields:
            first, *others = fields[name]
            if all(field.type == first.type for field in others):
                kept.append(first.with_nullable(True) if others else first)
                alike.append(name)
            else:
                kept.append(pa.field(name, pa.string()))
        return pa.schema(kept, _pandas_notes(schema, counting, alike))


def _range_index(file: Any) -> dict[str, range]:
    """pandas does not store an index that counts, but only notes its name and its ends."""
    schema = file.schema_arrow
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] and str(index["name"]) not in schema.names:
            numbers = range(index["start"], index["stop"], index["step"])
            # The note outlives a filter that was applied to the rows.
            return {str(index["name"]): numbers} if len(numbers) == file.metadata.num_rows else {}
    return {}


def _pandas_notes(schema: pa.Schema, counting: list[str], kept: list[str]) -> dict[str, str] | None:
    """What tells pandas the index and the dtypes. Other tools' notes would hide an added column."""
    if (notes := schema.pandas_metadata) is None:
        return None
    for name in counting:
        types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
        notes["columns"].append({"name": name, "field_name": name} | types)
        notes["index_columns"] = [name]
    notes["columns"] = [column for column in notes["columns"] if column.get("field_name") in kept]
    notes["index_columns"] = [x for x in notes["index_columns"] if type(x) is dict or x in kept]
    # These could say that every name is a number, which that of an added column is not.
    notes["column_indexes"] = []
    return {"pandas": json.dumps(notes)}


class Arrays(File):
    """An .npz has a column for each of its members, which have `sizes`. An .npy is one column."""

    binary = True

    def __init__(self, title: str, path: str, sizes: dict[str, int]):
        self.title, self._path, self._zipped = title, path, bool(sizes)
        self.names = [name.removesuffix(".npy") for name in sizes] or [Path(path).stem]
        size = sum(sizes.values()) or os.path.getsize(path)
        check_memory(size, f"{title}, unpacked,", "Save it as Parquet.")

    def _load(self, name: str) -> Array:
        with unpacking(self.title), open(self._path, "rb") as file:
            try:
                loaded = np.load(file, allow_pickle=False)
                array: Array = loaded[name] if self._zipped else loaded
            except (ValueError, MemoryError) as error:
                why = "is truncated or damaged. Save it again."
                if "pickle" in str(error):
                    why = "holds pickled objects, which could run code. Save it after .astype(str)."
                raise InputError(f"{self.title_of(name)} {why}") from None
        if not array.ndim or array.dtype.names:
            raise InputError(
                f"{self.title_of(name)} is not an array of values, one for each row. Save each "
                "column as its own array, as in numpy.savez(path, y=y, score=score)."
            )
        return array[:, 0] if array.shape[1:] == (1,) else array

    def cells(self, names: Sequence[str], verbatim: bool) -> Generator[Cells, None, None]:
        arrays = {name: self._load(name) for name in names}
        check_lengths({self.title_of(name): len(array) for name, array in arrays.items()})
        rows, step = max(len(arrays[names[0]]), 1), _BATCH_CELLS // 2
        for start in range(0, rows, step):
            stop = min(start + step, rows)
            columns = {name: _from_array(array[start:stop]) for name, array in arrays.items()}
            yield Cells(columns, numbered("row", range(start + 1, stop + 1)), stop / rows)


def _from_array(values: Array) -> pa.Array:
    """A row of a 2-D array is a list."""
    if values.ndim > 1:
        items = _from_array(values.reshape(len(values) * values.shape[1], *values.shape[2:]))
        offsets = values.shape[1] * np.arange(len(values) + 1)
        return pa.LargeListArray.from_arrays(from_numpy(offsets), items)
    if values.dtype.kind in "biuf" and values.itemsize <= 8:
        return from_numpy(values)
    return from_texts(values.astype(str).tolist())
