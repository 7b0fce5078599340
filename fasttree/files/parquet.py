"""One Parquet file, or the parts of one table."""

import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fasttree.data.tables import repeated
from fasttree.files import int128
from fasttree.files.spelled_dates import plain_date_type
from fasttree.files.spelled_numbers import plain_number_type

_CELLS_A_BATCH = 2**20
_INTERVAL_BYTES = 12
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_WITHOUT_VIEWS = {"string_view": pa.string(), "binary_view": pa.binary()}
_FROM_BYTES = {"UUID": pa.string(), "INTERVAL": pa.duration("ms")}


def refuse_repeated_names(label: str, names: Sequence[str]) -> None:
    if twice := repeated(names):
        raise ValueError(f"{label} has more than one column named {twice[0]!r}.")


def _durations(name: str, values: pa.ChunkedArray) -> pa.Array:
    """Convert Parquet's INTERVAL, which is months, days and milliseconds."""
    content = b"".join(values.fill_null(bytes(12)).to_pylist())
    months, days, milliseconds = np.frombuffer(content, "<u4").reshape(-1, 3).astype(np.int64).T
    if months.any():
        raise ValueError(f"Column {name!r} holds intervals of months, which have no fixed length. Save it as days.")
    return pa.array(days * 86_400_000 + milliseconds, pa.duration("ms"), mask=values.is_null().to_numpy())


def stored_type(kind: pa.DataType) -> pa.DataType:
    """Return the type of a dictionary's levels, or of any other column, in a form that Arrow can compute with."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    kind = kind.storage_type if str(kind) == "extension<arrow.json>" else kind
    return _WITHOUT_VIEWS.get(str(kind), kind)


class Part(NamedTuple):
    """One file of a table. Its columns are read in the types that all parts share."""

    path: str
    label: str
    keys: dict[str, str | None]  # the columns that its folders give, as in year=2024/

    @contextmanager
    def opened(self) -> Iterator[pq.ParquetFile]:
        # The usual unit of INT96, nanoseconds, would wrap around after the year 2262.
        settings = {"buffer_size": 2**20, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
        with pa.OSFile(self.path) as source:  # given a name, pyarrow would also follow one such as s3://
            try:
                try:
                    file = pq.ParquetFile(source, **settings)
                except pa.ArrowNotImplementedError:
                    file = pq.ParquetFile(source, metadata=int128.footer_with_hidden_schema(source), **settings)
                yield file
            except (pa.ArrowException, OSError, UnicodeError) as error:
                raise ValueError(f"{self.label} is not a whole Parquet file: {error}") from None

    def _column(self, table: pa.Table, field: pa.Field) -> pa.Array | pa.ChunkedArray:
        name, kind = field.name, field.type
        if table.schema.get_field_index(name) < 0:
            if name not in self.keys:
                raise ValueError(
                    f"{self.label} lacks the column {name!r}, which another part has. "
                    "Add it, or name the parts that agree with a pattern."
                )
            values = pa.repeat(pa.scalar(self.keys[name], pa.string()).cast(stored_type(kind)), table.num_rows)
            return values.dictionary_encode().cast(kind) if pa.types.is_dictionary(kind) else values
        values = table[name]
        if values.type == kind:
            return values
        storage = getattr(values.type, "storage_type", values.type)
        if kind in _FROM_BYTES.values() and pa.types.is_fixed_size_binary(storage):
            values = values.cast(storage)
            if kind != pa.string():
                return _durations(name, values)
            return pa.array([cell and str(uuid.UUID(bytes=cell)) for cell in values.to_pylist()], kind)
        if pc.all(pc.is_null(values, nan_is_null=True), min_count=0).as_py():
            return pa.nulls(len(values), kind)
        with suppress(pa.ArrowException):
            if _common_type([stored_type(values.type), stored_type(kind)]) == stored_type(kind):
                if pa.types.is_dictionary(kind) and pa.types.is_dictionary(values.type):
                    return values.cast(kind)
                values = values.cast(stored_type(kind))
                return values.dictionary_encode().cast(kind) if pa.types.is_dictionary(kind) else values
        raise ValueError(
            f"The parts differ in their types: column {name!r} is {values.type} in {self.label}, not {kind}."
        )

    def _conformed(self, table: pa.Table, schema: pa.Schema, int128_signs: dict[str, bool]) -> pa.Table:
        for c, name in enumerate(table.column_names):
            if name in int128_signs:
                table = table.set_column(c, name, int128.as_decimals(table[name], int128_signs[name]))
        return pa.table([self._column(table, field) for field in schema], schema=schema)

    def read(self, schema: pa.Schema, row_groups: list[int] | None = None) -> pa.Table:
        with self.opened() as file:
            groups = range(file.num_row_groups) if row_groups is None else row_groups
            table = file.read_row_groups(groups, schema.names, use_threads=row_groups is None)
            return self._conformed(table, schema, int128.int128_columns(file))

    def batches(self, schema: pa.Schema, n_rows: int) -> Iterator[pa.Table]:
        with self.opened() as file:
            int128_signs = int128.int128_columns(file)
            for batch in file.iter_batches(n_rows, columns=schema.names):
                yield self._conformed(pa.Table.from_batches([batch]), schema, int128_signs)


def _types_in(file: pq.ParquetFile) -> dict[str, pa.DataType]:
    """Return the type in which each column is read. That is pyarrow's, except where pyarrow gives only bytes."""
    types = {field.name: field.type for field in file.schema_arrow}
    for column in file.schema:
        annotation = column.converted_type if column.length == _INTERVAL_BYTES else column.logical_type.type
        if annotation in _FROM_BYTES and column.path in types:
            types[column.path] = _FROM_BYTES[annotation]
    return types | dict.fromkeys(int128.int128_columns(file), int128.AS_DECIMAL)


def _common_type(kinds: Sequence[pa.DataType]) -> pa.DataType | None:
    with suppress(pa.ArrowException):
        return pa.unify_schemas([pa.schema({"": kind}) for kind in kinds], promote_options="permissive")[0].type
    return None


def _type_for_all(kinds: list[pa.DataType], n_row_groups: int) -> pa.DataType:
    """Return a type that holds every part's values. pandas writes nothing but gaps as floats, so those may yield."""
    stored = list(map(stored_type, kinds))
    others = [kind for kind in stored if not pa.types.is_floating(kind) and not pa.types.is_null(kind)]
    common = stored[0] if len(stored) == 1 else _common_type(stored) or _common_type(others) or others[0]
    coded = next(filter(pa.types.is_dictionary, kinds), None)
    if coded is None:
        return common
    return pa.dictionary(coded.index_type if n_row_groups == 1 else pa.int32(), common, coded.ordered)


def _folder_keys(path: str, root: str) -> dict[str, str | None]:
    folders = os.path.relpath(os.path.dirname(path) or ".", root or ".").replace(os.sep, "/")
    names = dict.fromkeys(re.findall(r"([^/=]+)=[^/]*", folders), pa.string())
    if not names:
        return {}
    import pyarrow.dataset as ds

    return ds.get_partition_keys(ds.HivePartitioning(pa.schema(names)).parse(f"/{folders}/"))


class Parquet:
    """A table in one or more files, of which only the footers have been read."""

    def __init__(self, paths: list[str], label: str, root: str | None = None) -> None:
        """Folders below `root` may give columns."""
        keys = [{} if root is None else _folder_keys(path, root) for path in paths]
        no_keys = dict.fromkeys(name for found in keys for name in found)  # a part outside such a folder has a gap
        self.parts = [
            Part(os.path.abspath(path), path if len(paths) > 1 else label, no_keys | found)
            for path, found in zip(paths, keys, strict=True)
        ]
        self.details = [f"{len(paths)} parts"] if len(paths) > 1 else []
        self.notices: list[str] = []
        kinds: dict[str, dict[pa.DataType, None]] = {}  # by column: the types that it has, in order
        n_row_groups, self.n_rows, self.first_stamp = 0, 0, self.stamp()
        for part in self.parts:
            with part.opened() as file:
                refuse_repeated_names(part.label, file.schema_arrow.names)
                n_row_groups += file.num_row_groups
                self.n_rows += file.metadata.num_rows
                for name, kind in _types_in(file).items():
                    kinds.setdefault(name, {})[kind] = None
        self._types = {name: _type_for_all(list(found), n_row_groups) for name, found in kinds.items()}
        for name in self.parts[0].keys:
            cells = [cell for part in self.parts if (cell := part.keys.get(name)) is not None]
            self._types.setdefault(name, plain_number_type(cells) or plain_date_type(cells) or pa.string())
        self.index_names = list(filter(_UNNAMED_INDEX.fullmatch, self._types))
        self.names = [name for name in self._types if name not in self.index_names]

    def stamp(self) -> list[tuple[int, int, int] | None]:
        """Return something that differs once a part has been written to, replaced or deleted."""
        found = (os.stat(part.path) if os.path.exists(part.path) else None for part in self.parts)
        return [status and (status.st_ino, status.st_size, status.st_mtime_ns) for status in found]

    def schema(self, names: Sequence[str]) -> pa.Schema:
        return pa.schema({name: self._types[name] for name in names})

    def table(self, names: Sequence[str]) -> pa.Table:
        return pa.concat_tables(part.read(self.schema(names)) for part in self.parts)

    def sample(self, n_parts: int, n_rows: int) -> pa.Table:
        """Return the first rows of some parts, from the first to the last."""
        schema = self.schema(self.names)
        places = sorted({round(k * (len(self.parts) - 1) / (n_parts - 1)) for k in range(n_parts)})
        return pa.concat_tables(next(self.parts[p].batches(schema, n_rows), schema.empty_table()) for p in places)

    def batches(self, names: Sequence[str], n_rows: int | None = None) -> Iterator[pa.Table]:
        for part in self.parts:
            yield from part.batches(self.schema(names), n_rows or max(1, _CELLS_A_BATCH // max(len(names), 1)))
