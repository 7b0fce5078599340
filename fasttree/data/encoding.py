"""A user's table as the numbers that kernels read: making a schema, or following one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.columns import (
    RawColumn,
    as_category,
    as_numbers,
    check_doubles,
    exceeds_doubles,
    infinity_error,
    kind_in_training,
    merged_error,
    readable,
)
from fasttree.data.derived import with_derived_columns
from fasttree.data.levels import as_ranks, check_levels, level_numbers, level_table, match_retyped, used_levels
from fasttree.data.matching import as_rows, find_columns
from fasttree.data.outline import outline_of, with_declared_kind
from fasttree.data.pairing import check_keys, check_training_keys
from fasttree.data.schema import TEMPORAL, Column, Level, Schema, places_of
from fasttree.data.spelled import LevelPlaces, level_key, read_temporal
from fasttree.data.tables import InputTable
from fasttree.kernels.base.team import Team
from fasttree.kernels.table.source import Source

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 2**24

_FAMILIES = {  # by kind, what messages call it. A column may change its kind only within its family
    "number": "numbers",
    "boolean": "numbers",
    "category": "text or categories",
    "date": "dates",
    "datetime": "dates",
    "time": "times of day",
    "duration": "durations",
}


def check_size(table: InputTable) -> None:
    shape = (table.n_rows, table.n_columns)
    if table.n_rows == 0:
        raise ValueError(f"Found a table with 0 sample(s) (shape={shape}) while a minimum of 1 is required.")
    if table.n_columns == 0:
        raise ValueError(f"Found a table with 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if table.n_rows > MAX_ROWS or table.n_columns > MAX_COLUMNS:
        raise ValueError(
            f"X has the shape {shape}; the limits are {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns. "
            "Train on a sample, or on a cluster with fasttree.dask."
        )


def _sparse_source(matrix: Any) -> Source:
    indices = np.ascontiguousarray(matrix.indices, dtype=np.int32)
    values = np.ascontiguousarray(matrix.data, dtype=np.float32 if matrix.dtype == np.float32 else np.float64)
    return Source((matrix.indptr.astype(np.int64), readable(indices), readable(values), matrix.shape[1]))


def _learn_column(raw: RawColumn, outlined: Column) -> tuple[Column, NDArray[Any]]:
    if outlined.kind == "ordered":
        return outlined, as_ranks(raw, outlined).values
    if "category" in (outlined.kind, raw.kind):
        if raw.is_merged:
            raise merged_error(raw.name)
        temporal, raw = raw.kind in TEMPORAL, as_category(raw)
        levels = used_levels(raw)
        if temporal and len(levels) < len(raw.levels):
            raise ValueError(
                f"Column {raw.name!r} holds values within one microsecond of each other, which would become one "
                "level. Round them, or convert them to integers."
            )
        check_levels(raw.name, levels, len(raw.values), declared=outlined.kind == "category")
        return Column(raw.name, "category", levels), level_numbers(raw, places_of(levels))
    values = as_numbers(raw, training=True)
    return Column(raw.name, kind_in_training(raw, values), (), raw.timezone), values


def learn_schema(
    table: InputTable,
    categorical_features: Any,
    rows: NDArray[np.intp] | None = None,
    nominal_booleans: bool = False,
    ordered_features: Any = None,
) -> tuple[Source, Schema]:
    """Encode a training table, or only some `rows` of it. The schema's `had_gaps` and `whole` are found later."""
    check_size(table)
    outline, matrix = outline_of(table, categorical_features, ordered_features), table.matrix
    if table.sparse is not None:
        if not outline.is_numeric:
            raise ValueError(
                "ordered_features and categorical_features cannot be used with a sparse matrix. Pass a dense table."
            )
        if exceeds_doubles(table.sparse.data):
            for c in np.unique(table.sparse.indices[abs(table.sparse.data) > 2**53]).tolist():
                check_doubles(outline.names[c], table.read(c, outline.names[c]).values)
        return _sparse_source(table.sparse if rows is None else table.sparse[rows]), outline
    boolean = matrix is not None and matrix.dtype.kind == "b"
    if matrix is not None and outline.is_numeric and not (boolean and nominal_booleans) and not exceeds_doubles(matrix):
        if boolean:
            outline = replace(outline, columns=tuple(Column(name, "boolean") for name in outline.names))
        return Source(matrix) if rows is None else Source(matrix).take(rows), outline
    check_training_keys(table.uneven_rows)
    columns, arrays = [], []
    converted = table.numbers or {}
    for c, outlined in enumerate(outline.columns):
        if c in converted and outlined.kind == "number":
            columns.append(outlined)
            arrays.append(converted[c] if rows is None else converted[c][rows])
            continue
        raw = table.read(c, outlined.name)
        outlined = with_declared_kind(outlined, raw, ordered_features)
        if nominal_booleans and raw.kind == "boolean" and outlined.kind != "ordered":
            outlined = Column(raw.name, "category")
        column, values = _learn_column(raw if rows is None else raw.take(rows), outlined)
        columns.append(column)
        arrays.append(values)
    return Source(arrays), replace(outline, columns=tuple(columns))


def _follow_levels(column: Column, places: LevelPlaces, raw: RawColumn) -> tuple[NDArray[Any], NDArray[np.float32]]:
    """Return a column's own codes, and the table that turns them into the positions of the model's levels."""
    category = as_category(raw)
    codes, table = category.values, level_table(category, places)
    if raw.kind not in TEMPORAL:
        match_retyped(column, category, table)
    elif category.levels and column.levels and np.isnan(table).all() and not _spells_a_time(column.levels[0]):
        raise ValueError(
            f"Column {column.name!r} held levels, such as {column.levels[0]!r}, and holds {_FAMILIES[raw.kind]} now, "
            "none of which is among them. Give its levels as in training."
        )
    return codes, table


def _spells_a_time(level: Level) -> bool:
    """Tell whether a date, time or duration would be known by this level, so that others are truly unseen."""
    return isinstance(level_key(level), tuple)


def _check_zone(column: Column, zoned: set[bool]) -> None:
    if column.timezone is None and True in zoned:
        raise ValueError(
            f"Column {column.name!r} has a time zone now, and had none in training. Convert it to the clock that "
            "training used and drop the zone, as .dt.tz_convert(zone).dt.tz_localize(None) does in pandas."
        )
    if column.timezone is not None and False in zoned:
        raise ValueError(
            f"Column {column.name!r} had the time zone {column.timezone} in training, and has none now. Say which "
            "zone its times are in, as .dt.tz_localize(zone) does in pandas."
        )


def _levels_as_numbers(column: Column, raw: RawColumn) -> NDArray[np.float64]:
    """Return a category for a column that had none: numbers as they are, and text as dates, times or durations."""
    numbers, zoned = {}, set()
    for level in reversed(used_levels(raw)):
        if isinstance(level, str) and column.kind in TEMPORAL:
            try:
                numbers[level], has_zone = read_temporal(column.kind, level)
            except ValueError:
                form = {"time": "13:45:00", "duration": "2 days 13:45:00"}.get(column.kind, "2024-01-31T13:45:00")
                raise _changed_kind(column, raw, f", such as {level!r}. Write them as {form}") from None
            zoned.add(has_zone)
        elif isinstance(level, str) or column.kind in TEMPORAL:
            raise _changed_kind(column, raw, f", such as {level!r}. Convert it first")
    _check_zone(column, zoned)
    table = [numbers.get(level, np.nan) if isinstance(level, str) else level for level in (*raw.levels, None)]
    return np.array(table, dtype=np.float64)[raw.values]


def _changed_kind(column: Column, raw: RawColumn, rest: str) -> ValueError:
    was, now = _FAMILIES[column.kind], _FAMILIES[raw.kind]
    return ValueError(f"Column {column.name!r} held {was} in training but holds {now} now{rest}.")


def _follow_column(schema: Schema, position: int, raw: RawColumn) -> Any:
    """Return a column as a `Source` takes it, encoded as the schema's column at this position was."""
    column = schema.columns[position]
    if column.has_levels:
        return _follow_levels(column, schema.level_places(position), raw)
    if _FAMILIES[raw.kind] == _FAMILIES[column.kind]:
        if raw.kind in TEMPORAL and not raw.gaps().all():
            _check_zone(column, {raw.timezone is not None})
        return as_numbers(raw)
    if raw.gaps().all():
        return np.full(len(raw.values), np.nan)
    if raw.kind == "category":
        return _levels_as_numbers(column, raw)
    raise _changed_kind(column, raw, ". Convert it first")


def follow_schema(
    schema: Schema, X: Any, owner: str = "the model", only: Sequence[int] | None = None, team: Team | None = None
) -> Source:
    """Encode a table for a fitted model, in the model's column order.

    With `only`, the columns at other positions must be there, but need not be read, and may come out as zeros.
    A `team` shares the columns of levels, whose text takes long to look up.
    """
    if schema.derived:
        source = follow_schema(schema.inputs, X, owner, None if only is None else schema.inputs_of(only), team)
        if source.is_sparse:
            raise ValueError(f"{owner} has derived_features, which cannot be used with a sparse matrix.")
        return with_derived_columns(schema, source, only)
    table = as_rows(schema, X)
    positions = find_columns(schema, table, owner)
    if table.sparse is not None:
        if not schema.is_numeric:
            raise ValueError(f"A sparse matrix cannot hold the categories or dates that {owner} was fitted on.")
        return _sparse_source(table.sparse)
    in_order = range(table.n_columns)
    if table.matrix is not None and schema.is_numeric and (positions == in_order or positions == list(in_order)):
        return Source(table.matrix)
    arrays = [np.broadcast_to(np.float32(0), table.n_rows)] * len(positions)
    wanted = range(len(positions)) if only is None else only
    if table.uneven_rows and table.names:
        known = [table.names[at] for at in positions]
        check_keys(table.uneven_rows, known, [known[c] for c in wanted])

    def read(c: int) -> RawColumn:
        return table.read(positions[c], schema.names[c])

    shared = [c for c in wanted if schema.columns[c].has_levels] if team and team.size > 1 else []
    ready = dict(zip(shared, team.map(lambda k, _: read(shared[k]), len(shared)), strict=True)) if team else {}
    for c in wanted:
        arrays[c] = _follow_column(schema, c, ready.pop(c) if c in ready else read(c))
    return Source(arrays)


def find_infinity(schema: Schema, source: Source) -> ValueError:
    """Return the error for the first infinite cell, once a kernel has met one."""
    step = max(1, 2**20 // source.n_columns)
    for start in range(0, source.n_rows, step):
        rows, columns = np.nonzero(np.isinf(source.rows(start, start + step)))
        if len(rows):
            row = start + int(rows[0])
            return infinity_error(schema.names[columns[0]], row if source.picked is None else source.picked[row])
    return ValueError("X changed while it was being read.")
