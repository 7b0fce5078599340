"""A user's table as the numbers that kernels read: making a schema, or following one."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.alerts import did_you_mean, warn
from fasttree.data.columns import RawColumn, as_category, as_numbers, exceeds_doubles, holds_only_days, infinity_error
from fasttree.data.schema import Column, Level, Schema, level_order, places_of
from fasttree.data.tables import InputTable, as_table, made_up_name, repeated
from fasttree.kernels.table.source import Source

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 2**24
MAX_LEVELS = 2**24  # a level's number must be exact in float32

_FAMILIES = {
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


def chosen_columns(choice: Any, names: list[str], named: bool) -> set[int]:
    """The positions that `categorical_features` adds to the text and category columns."""
    if choice is None or (isinstance(choice, str) and choice == "from_dtype"):
        return set()
    if isinstance(choice, str) and choice == "all":
        return set(range(len(names)))
    if isinstance(choice, str) or not isinstance(choice, Iterable):
        raise ValueError(
            f"categorical_features must be 'from_dtype', 'all', or a list of names, positions or booleans, "
            f"not {choice!r}."
        )
    items = list(choice)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(f"categorical_features is a mask of {len(items)} items, but X has {len(names)} columns.")
        return set(np.flatnonzero(items).tolist())
    positions = set()
    for item in items:
        if isinstance(item, numbers.Integral) and -len(names) <= int(item) < len(names):
            positions.add(int(item) % len(names))
        elif isinstance(item, str) and named and item in names:
            positions.add(names.index(item))
        else:
            hint = "" if not isinstance(item, str) else did_you_mean(item, names) if named else " X has no names."
            raise ValueError(f"categorical_features lists {item!r}, which is not among the {len(names)} columns.{hint}")
    return positions


def used_levels(column: RawColumn) -> tuple[Level, ...]:
    used = np.bincount(column.values + np.intp(1), minlength=len(column.levels) + 1)[1:]
    levels = {level for level, count in zip(column.levels, used.tolist(), strict=True) if count and level is not None}
    if len(levels) > MAX_LEVELS:
        raise ValueError(f"Column {column.name!r} has {len(levels):,} levels; the limit is {MAX_LEVELS:,}. Drop it.")
    all_text = all(type(level) is str for level in levels)
    return tuple(sorted(levels) if all_text else sorted(levels, key=level_order))


def level_numbers(column: RawColumn, places: dict[Level | None, int]) -> NDArray[np.float32]:
    """Each row's position among a model's levels; NaN for a gap or an unseen level."""
    numbers = [places.get(level, np.nan) for level in column.levels]
    return np.array([*numbers, np.nan], dtype=np.float32).take(column.values)


def looks_like_identifier(levels: tuple[Level, ...], n_rows: int) -> bool:
    return len(levels) >= 30 and len(levels) > 0.6 * n_rows and isinstance(levels[-1], str)


def _sparse_source(matrix: Any) -> Source:
    indices = np.ascontiguousarray(matrix.indices, dtype=np.int32)
    values = np.ascontiguousarray(matrix.data, dtype=np.float32 if matrix.dtype == np.float32 else np.float64)
    return Source((matrix.indptr.astype(np.int64), indices, values, matrix.shape[1]))


def _learn_column(raw: RawColumn, categorical: bool) -> tuple[Column, NDArray[Any]]:
    if categorical or raw.kind == "category":
        raw = as_category(raw)
        column = Column(raw.name, "category", used_levels(raw))
        if looks_like_identifier(column.levels, len(raw.values)):
            warn(
                f"Column {raw.name!r} looks like an identifier: {len(column.levels):,} different values in "
                f"{len(raw.values):,} rows. A tree can learn it by heart and still not predict new rows; drop it."
            )
        return column, level_numbers(raw, places_of(column.levels))
    values = as_numbers(raw, training=True)
    dated = raw.kind == "datetime" and raw.timezone is None and holds_only_days(values)
    return Column(raw.name, "date" if dated else raw.kind, (), raw.timezone), values


def learn_schema(
    table: InputTable, categorical_features: Any, rows: NDArray[np.intp] | None = None, nominal_booleans: bool = False
) -> tuple[Source, Schema]:
    """Encode a training table, or only some `rows` of it. The schema's facts are still to be found."""
    check_size(table)
    names = table.names or [made_up_name(c) for c in range(table.n_columns)]
    if table.names and repeated(names):
        raise ValueError(f"X has more than one column named {repeated(names)[0]!r}. Give each its own name.")
    chosen = chosen_columns(categorical_features, names, table.names is not None)
    matrix = table.matrix
    boolean = matrix is not None and matrix.dtype.kind == "b"
    if table.sparse is not None:
        if chosen:
            raise ValueError("categorical_features cannot be used with a sparse matrix. Pass a dense table.")
        source, columns = _sparse_source(table.sparse if rows is None else table.sparse[rows]), list(map(Column, names))
    elif matrix is not None and not chosen and not (boolean and nominal_booleans) and not exceeds_doubles(matrix):
        source = Source(matrix) if rows is None else Source(matrix).take(rows)
        columns = [Column(name, "boolean" if boolean else "number") for name in names]
    else:
        columns, arrays = [], []
        for c, name in enumerate(names):
            raw = table.read(c, name)
            categorical = c in chosen or (nominal_booleans and raw.kind == "boolean")
            column, values = _learn_column(raw if rows is None else raw.take(rows), categorical)
            columns.append(column)
            arrays.append(values)
        source = Source(arrays)
    unknown = np.zeros(len(columns), dtype=bool)
    return source, Schema(tuple(columns), table.names is not None, unknown, unknown)


def find_columns(schema: Schema, table: InputTable, owner: str) -> list[int]:
    """Where each of the schema's columns is in the table."""
    if not schema.named or table.names is None:
        if table.n_columns != len(schema.columns):
            raise ValueError(
                f"X has {table.n_columns} features, but {owner} is expecting {len(schema.columns)} features as input."
            )
        return list(range(table.n_columns))
    places = {name: c for c, name in enumerate(table.names)}
    absent = [name for name in schema.names if name not in places]
    if absent:
        listed = ", ".join(map(repr, absent[:10])) + (f" and {len(absent) - 10} more" if len(absent) > 10 else "")
        hint = did_you_mean(absent[0], set(table.names) - set(schema.names))
        raise ValueError(f"X lacks columns that {owner} was fitted on: {listed}.{hint}")
    twice = set(repeated(table.names)) & set(schema.names) if len(places) < table.n_columns else None
    if twice:
        raise ValueError(f"X has more than one column named {min(twice)!r}. Give each its own name.")
    return [places[name] for name in schema.names]


def _follow_column(schema: Schema, position: int, raw: RawColumn) -> NDArray[Any]:
    column = schema.columns[position]
    if column.kind == "category":
        raw = as_category(raw)
        values = level_numbers(raw, schema.level_places(position))
        given = {isinstance(level, str) for level in raw.levels if level is not None}
        if given and column.levels and not given & {isinstance(column.levels[end], str) for end in (0, -1)}:
            was, now = ("numbers", "text") if True in given else ("text", "numbers")
            warn(f"Column {column.name!r} held {was} in training but holds {now} now, so every level is unseen.")
        return values
    if _FAMILIES[raw.kind] == _FAMILIES[column.kind]:
        if (raw.timezone is None) != (column.timezone is None):
            warn(f"Column {column.name!r} has a time zone in only one of training and prediction; UTC is assumed.")
        return as_numbers(raw)
    if raw.gaps().all():
        return np.full(len(raw.values), np.nan)
    if raw.kind == "category" and _FAMILIES[column.kind] == "numbers" and not isinstance(used_levels(raw)[-1], str):
        numeric = [np.nan if level is None or isinstance(level, str) else level for level in (*raw.levels, None)]
        return np.array(numeric, dtype=np.float64)[raw.values]
    example = f", such as {used_levels(raw)[-1]!r}" if raw.kind == "category" else ""
    raise ValueError(
        f"Column {column.name!r} held {_FAMILIES[column.kind]} in training but holds {_FAMILIES[raw.kind]} "
        f"now{example}. Convert it first."
    )


def follow_schema(schema: Schema, X: Any, owner: str = "the model") -> Source:
    """Encode a table for a fitted model, in the model's column order."""
    table = as_table(X)
    positions = find_columns(schema, table, owner)
    if table.sparse is not None:
        if not schema.is_numeric:
            raise ValueError(f"A sparse matrix cannot hold the categories or dates that {owner} was fitted on.")
        return _sparse_source(table.sparse)
    if table.matrix is not None and schema.is_numeric and positions == list(range(table.n_columns)):
        return Source(table.matrix)
    return Source([_follow_column(schema, c, table.read(at, schema.names[c])) for c, at in enumerate(positions)])


def find_infinity(schema: Schema, source: Source) -> ValueError:
    """The error for the first infinite cell, once a kernel has met one."""
    step = max(1, 2**20 // source.n_columns)
    for start in range(0, source.n_rows, step):
        rows, columns = np.nonzero(np.isinf(source.rows(start, start + step)))
        if len(rows):
            row = start + int(rows[0])
            return infinity_error(schema.names[columns[0]], row if source.picked is None else source.picked[row])
    return ValueError("X changed while it was being read.")
