"""A user's table as the numbers that kernels read: making a schema, or following one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.alerts import did_you_mean, first_few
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
from fasttree.data.outline import outline_of, with_declared_kind
from fasttree.data.pairing import check_keys, check_training_keys
from fasttree.data.schema import TEMPORAL, Column, Level, Schema, places_of
from fasttree.data.spelled import LevelPlaces, level_key, read_temporal
from fasttree.data.tables import InputTable, as_table, is_pandas, repeated
from fasttree.kernels.base.team import Team
from fasttree.kernels.table.source import Source

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 2**24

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
    """Encode a training table, or only some `rows` of it. The schema's facts are still to be found."""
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


def _only_count(labels: Sequence[str]) -> bool:
    """Tells whether the labels are 0, 1, 2, as pandas gives them to a frame that has none."""
    return list(labels) == list(map(str, range(len(labels))))


def _refuse_some_labels(wanted: Sequence[str], given: Sequence[str]) -> None:
    """Refuses a table with only some of the model's labels: the others would be taken by position."""
    shared = set(wanted) & set(given)
    if not shared or len(wanted) != len(given):
        return
    in_step = [label for label in wanted if label in shared] == [label for label in given if label in shared]
    if in_step and (_only_count(wanted) or _only_count(given)):
        return
    absent = [label for label in wanted if label not in shared]
    raise ValueError(
        f"X has some of the column labels that the model was fitted on, but not {first_few(absent, 10)}. Give it "
        "the same labels; or to match the columns by position, pass X.to_numpy()."
    )


def _find_by_label(schema: Schema, table: InputTable) -> list[int] | None:
    """Where one side has no names, labels such as years still decide, if the table has all of the model's."""
    wanted, given = schema.names if schema.named else schema.labels, table.names or table.labels
    if wanted is None or given is None:
        return None
    places = {label: c for c, label in enumerate(given)}
    if len(places) < len(given) or not all(label in places for label in wanted):
        _refuse_some_labels(wanted, given)
        return None
    # 0, 1, 2 only count a frame's columns, so a frame with more of them is another table.
    counted = len(given) > len(wanted) and _only_count(wanted)
    return None if counted else [places[label] for label in wanted]


def as_rows(schema: Schema, X: Any) -> InputTable:
    """A table to predict on. A Series is one row if the model's columns label it."""
    if is_pandas(X, "Series") and X.index.is_unique:
        labels = set(map(str, X.index))
        if not labels.isdisjoint(schema.names) if schema.named else labels == set(schema.labels or [None]):
            return as_table([X.to_dict()])
    return as_table(X)


def find_columns(schema: Schema, table: InputTable, owner: str) -> Sequence[int]:
    """Where each of the schema's inputs is in the table."""
    schema = schema.inputs
    if not schema.named or table.names is None:
        if positions := _find_by_label(schema, table):
            return positions
        if table.n_columns != len(schema.columns):
            raise ValueError(
                f"X has {table.n_columns} features, but {owner} is expecting {len(schema.columns)} features as input."
            )
        return range(table.n_columns)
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


def _follow_levels(column: Column, places: LevelPlaces, raw: RawColumn) -> tuple[NDArray[Any], NDArray[np.float32]]:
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
    """Tells whether a date, time or duration would be known by this level, so that others are truly unseen."""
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
    """A category of numbers for a numeric column; text or a category for dates, times and durations."""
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
    """As a `Source` takes it."""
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
    """The error for the first infinite cell, once a kernel has met one."""
    step = max(1, 2**20 // source.n_columns)
    for start in range(0, source.n_rows, step):
        rows, columns = np.nonzero(np.isinf(source.rows(start, start + step)))
        if len(rows):
            row = start + int(rows[0])
            return infinity_error(schema.names[columns[0]], row if source.picked is None else source.picked[row])
    return ValueError("X changed while it was being read.")
