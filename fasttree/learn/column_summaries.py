"""The kinds, levels and sketches of a table that is seen a partition at a time: by a cluster, or by a scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.columns import RawColumn, as_category, as_numbers, exceeds_doubles, kind_in_training
from fasttree.data.encoding import check_size
from fasttree.data.levels import as_ranks, check_level_count, check_levels, used_levels
from fasttree.data.matching import find_columns
from fasttree.data.outline import outline_of, with_declared_kind
from fasttree.data.schema import Column, Kind, Level, Schema, level_order
from fasttree.data.tables import InputTable
from fasttree.kernels.base.team import Team
from fasttree.kernels.table.source import Source
from fasttree.learn.sketch import Sketch, merge_sketches, sketch_columns

_NO_VALUES = Sketch(np.empty(0), np.empty(0))
_WIDER_KIND: dict[frozenset[Kind], Kind] = {
    frozenset(["boolean", "number"]): "number",
    frozenset(["date", "datetime"]): "datetime",
}


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    kinds: frozenset[Kind]  # of the partitions that have a value in it
    declared: Kind  # for a column that has no value anywhere
    timezone: str | None
    levels: frozenset[Level] = frozenset()
    sketch: Sketch = _NO_VALUES
    large_ends: frozenset[int] = frozenset()  # the lowest and highest of partitions whose integers pass 2**53


def outline_with_types(table: InputTable, categorical_features: Any, ordered_features: Any) -> Schema:
    """Return what the parameters and the table's types say of the columns. The table needs no rows."""
    check_size(replace(table, n_rows=1))
    outline = outline_of(table, categorical_features, ordered_features)
    columns = tuple(
        with_declared_kind(column, table.read(c, column.name), ordered_features)
        for c, column in enumerate(outline.columns)
    )
    return replace(outline, columns=columns)


def _summarise_column(raw: RawColumn, categorical: bool) -> tuple[ColumnSummary, NDArray[Any] | None]:
    """Return a column's summary without its sketch, and the numbers to make that from."""
    if categorical or raw.kind == "category":
        levels = frozenset(used_levels(as_category(raw)))
        return ColumnSummary(frozenset(["category"] if levels else []), "category", None, levels), None
    values = as_numbers(raw, training=True)
    kind: Kind = kind_in_training(raw, values)
    ends = [int(raw.values.min()), int(raw.values.max())] if exceeds_doubles(raw.values) else []
    return ColumnSummary(frozenset([kind]), kind, raw.timezone, large_ends=frozenset(ends)), values


def summarise_columns(
    table: InputTable,
    kept: NDArray[np.intp] | None,
    outline: Schema,
    max_bins: int,
    partition: int,
    n_partitions: int,
    team: Team | None = None,
) -> list[ColumnSummary]:
    """Return the summary of each of the outline's columns, in the `kept` rows of one partition or with None in all."""
    columns, numbers = [], {}
    for c, position in enumerate(find_columns(outline, table, "the first partition")):
        name, kind = outline.columns[c][:2]
        raw = table.read(position, name)
        raw = raw if kept is None else raw.take(kept)
        raw = as_ranks(raw, outline.columns[c]) if kind == "ordered" else raw
        column, values = _summarise_column(raw, kind == "category")
        columns.append(column)
        if values is not None:
            numbers[c] = values
    if numbers:
        sketches = sketch_columns(Source(list(numbers.values())), max_bins, partition, n_partitions, team)
        for c, sketch in zip(numbers, sketches, strict=True):
            kinds = columns[c].kinds if len(sketch.values) else frozenset()
            columns[c] = replace(columns[c], sketch=sketch, kinds=kinds)
    return columns


def merge_columns(parts: Sequence[ColumnSummary], max_bins: int) -> ColumnSummary:
    """Return the summary of one column in several partitions."""
    return ColumnSummary(
        frozenset().union(*(part.kinds for part in parts)),
        parts[0].declared,
        next((part.timezone for part in parts if part.timezone), None),
        frozenset().union(*(part.levels for part in parts)),
        merge_sketches([part.sketch for part in parts]).thinned(max_bins),
        frozenset().union(*(part.large_ends for part in parts)),
    )


def shared_column(outlined: Column, summary: ColumnSummary, n_rows: int) -> Column:
    """Return the kind and the levels that suit a column in all partitions."""
    if outlined.kind == "ordered":
        return outlined
    name = outlined.name
    if len(summary.kinds) > 1 and summary.kinds not in _WIDER_KIND:
        kinds = " and ".join(sorted(summary.kinds))
        raise TypeError(f"Column {name!r} differs in kind between partitions: {kinds}. Convert it with astype.")
    check_level_count(name, len(summary.levels))
    levels = tuple(sorted(summary.levels, key=level_order))
    check_levels(name, levels, n_rows, declared=outlined.kind == "category")
    if len(set(map(float, summary.large_ends))) < len(summary.large_ends):
        raise ValueError(
            f"Column {name!r} holds values too close together for float64 to tell apart, in different partitions. "
            "Subtract an offset from the column; or if it holds codes, convert it to text."
        )
    kind = _WIDER_KIND.get(summary.kinds) or next(iter(summary.kinds), summary.declared)
    return Column(name, kind, levels, summary.timezone)
