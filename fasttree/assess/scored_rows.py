"""Rows with their answers, converted once and then taken, shuffled and fitted on many times."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data import targets
from fasttree.data.columns import RawColumn, as_levels, as_numbers, exceeds_doubles
from fasttree.data.copied_rows import copy_groups, folded_columns
from fasttree.data.encoding import MAX_ROWS
from fasttree.data.levels import level_numbers, used_levels
from fasttree.data.pairing import check_row_labels
from fasttree.data.scan import rows_to_hold
from fasttree.data.schema import Level, places_of
from fasttree.data.tables import InputTable, as_column, as_table, made_up_name, name_of, with_named_columns
from fasttree.learn.dataset import check_groups_or_times
from fasttree.learn.holdout import Units


def _with_values(table: InputTable, values: Any) -> InputTable:
    return replace(as_table(values), names=table.names, labels=table.labels)


def _take(table: InputTable, rows: NDArray[np.intp]) -> InputTable:
    if table.scan is not None:
        if len(rows) > rows_to_hold(table.n_columns) and np.all(rows[1:] > rows[:-1]):
            return as_table(table.scan.take(rows))
        held = as_table(table.scan.collect(rows))
        return replace(held, read=cache(held.read))
    if table.sparse is not None:
        return _with_values(table, table.sparse[rows])
    if table.matrix is not None:
        return _with_values(table, table.matrix[rows])
    read = cache(lambda c, name: table.read(c, name).take(rows))
    numbers = table.numbers and {c: values[rows] for c, values in table.numbers.items()}
    return InputTable(len(rows), table.n_columns, table.names, read, labels=table.labels, numbers=numbers)


def shuffled(table: InputTable, column: int, order: NDArray[np.intp]) -> InputTable:
    """Return the table with one column's cells in another order."""
    if table.sparse is not None:
        by_column = table.sparse.tocsc()
        rows = by_column.indices[by_column.indptr[column] : by_column.indptr[column + 1]]
        rows[:] = np.argsort(order)[rows]
        return _with_values(table, by_column)
    if table.matrix is not None:
        matrix = table.matrix.copy()
        matrix[:, column] = matrix[order, column]
        return _with_values(table, matrix)

    def read(c: int, name: str) -> RawColumn:
        return table.read(c, name).take(order) if c == column else table.read(c, name)

    return replace(table, read=read, numbers=None)


def _ranks(column: RawColumn) -> NDArray[np.intp]:
    """Return each value's place among the sorted distinct ones. Each gap has a negative number of its own."""
    values = level_numbers(column, places_of(used_levels(column))) if column.kind == "category" else column.values
    return np.where(column.gaps(), -1 - np.arange(len(values)), np.unique(values, return_inverse=True)[1])


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Rows with their targets and weights, in the user's own values, so that any model can read them."""

    table: InputTable
    y: NDArray[Any]  # positions in `labels`, or numbers
    labels: NDArray[Any] | None  # the classes, as they were given
    weights: NDArray[np.float64] | None
    numbers: NDArray[np.intp]  # of these rows among the user's
    target: str | None = None
    by: str = "chance"  # how rows are held out: or by "group", or by "time"
    key_column: RawColumn | None = None  # the groups or the times, in all of the user's rows
    keys: NDArray[np.intp] | None = None  # their ranks, in these
    given: "LabelledRows | None" = None  # all of the user's rows, if some were dropped for having no weight
    X: Any = None  # all of the user's rows, in the form that they came in

    @classmethod
    def of(
        cls, X: Any, y: Any, sample_weight: Any, *, classifies: bool, groups: Any = None, times: Any = None
    ) -> "LabelledRows":
        """Check what the user gave, and return the rows whose weight is not 0."""
        target = y if isinstance(y, str) else name_of(y)
        key_name = next((given for given in (groups, times) if isinstance(given, str)), None)
        X, y, sample_weight, groups, times = with_named_columns(X, y, sample_weight, groups, times)
        table = as_table(X)
        if table.scan is None:
            table = replace(table, read=cache(table.read))
        if table.n_rows == 0:
            raise ValueError("X has no rows to score.")
        check_row_labels(table, {"y": y, "sample_weight": sample_weight, "groups": groups, "times": times})
        columns, dtype = targets.target_columns(y, table.n_rows)
        if len(columns) > 1:
            raise ValueError(f"y has {len(columns)} outputs, and only one can be assessed.")
        values: NDArray[Any]
        if classifies:
            labels, values = targets.encode_labels(columns[0], dtype)
        else:
            labels, values = None, targets.numeric_targets(columns)[:, 0]
        weights = targets.check_weights(sample_weight, table.n_rows)
        is_narrow = table.scan is not None and table.n_rows <= MAX_ROWS  # beside a scan, every byte a row counts
        numbers: NDArray[Any] = np.arange(table.n_rows, dtype=np.int32 if is_narrow else np.intp)
        rows = cls(replace(table, index=None), values, labels, weights, numbers, target, X=X)
        check_groups_or_times(groups, times)
        for by, given in ("group", groups), ("time", times):
            if given is not None:
                if isinstance(given, str) or np.ndim(given[:1]) != 1 or len(given) != table.n_rows:
                    raise ValueError(f"{by}s must be a column with a value for each of the {table.n_rows:,} rows of X.")
                rows = rows.held_out_by(by, as_column(key_name or name_of(given) or by, given))
        if weights is None or weights.all():
            return rows
        return replace(rows.take(np.flatnonzero(weights)), given=rows)

    def held_out_by(self, by: str, column: RawColumn) -> "LabelledRows":
        """Return the rows, to be split by "group" or by "time" as this column gives them."""
        if by == "time" and column.kind == "category":
            raise ValueError(f"A split by time needs dates or numbers, and {column.name!r} holds text.")
        return replace(self, by=by, key_column=column, keys=_ranks(column)[self.numbers])

    def converted(self) -> "LabelledRows":
        """Return the rows with a wide table's numbers converted once; doing so in each fit would outweigh growing."""
        table = self.table
        if table.n_columns < table.n_rows / 10 or table.matrix is not None or table.sparse is not None:
            return self
        columns = map(table.read, range(table.n_columns), self.names)
        numbers = {
            c: as_numbers(column)
            for c, column in enumerate(columns)
            if column.kind == "number" and not (column.is_merged or exceeds_doubles(column.values))
        }
        return replace(self, table=replace(table, numbers=numbers))

    @property
    def names(self) -> list[str]:
        """The names of the columns, as a model of these rows has them."""
        return self.table.names or list(map(made_up_name, range(self.table.n_columns)))

    def _cells(self, position: int, name: str) -> NDArray[Any]:
        column = self.table.read(position, name)
        if column.kind == "category":
            return level_numbers(column, places_of(used_levels(column)))
        return as_numbers(column)

    @cached_property
    def copies(self) -> NDArray[np.intp] | None:
        """A number for each row, which it shares with its copies; None if there are none, or groups or times rule."""
        if self.by != "chance":
            return None
        if self.table.sparse is not None:
            folded = folded_columns(self.table.sparse)
            return copy_groups(lambda c: folded[:, c], folded.shape[1], self.y)
        names = self.names
        return copy_groups(lambda c: self._cells(c, names[c]), len(names), self.y)

    @property
    def key_name(self) -> str | None:
        """The name of the column of groups or times."""
        return None if self.key_column is None else self.key_column.name

    def count_undated(self) -> int:
        """Return how many rows a split by time leaves out, for having no time."""
        if self.by != "time" or self.keys is None:
            return 0
        return int(np.count_nonzero(self.keys < 0))

    @cached_property
    def units(self) -> Units:
        """What a split of these rows keeps whole. Sizes are not evened out, so that each repeat has other folds."""
        labels = None if self.labels is None else self.y
        if self.keys is None:
            return Units("row", len(self), self.copies, labels, largest_first=False)
        if self.by == "time":
            return Units("time", len(self), self.keys)
        groups = self.keys - min(self.keys.min(), 0)  # a row without a group is a group by itself
        return Units("group", len(self), groups, labels, largest_first=False)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: NDArray[np.intp]) -> "LabelledRows":
        return replace(
            self,
            table=_take(self.table, rows),
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            numbers=self.numbers[rows],
            keys=None if self.keys is None else self.keys[rows],
        )

    def sample(self, most: int, generator: np.random.Generator) -> "LabelledRows":
        """Return the rows, or `most` of them at random and in their order. Those of a scan are then held."""
        rows = self if len(self) <= most else self.take(np.sort(generator.choice(len(self), most, replace=False)))
        return rows if rows.table.scan is None else replace(rows, table=as_table(rows.table.scan.collect()))

    def in_memory(self) -> "LabelledRows":
        """Return the rows; or of a scan, a sample that can be held."""
        if self.table.scan is None:
            return self
        return self.sample(rows_to_hold(self.table.n_columns), np.random.default_rng(0))

    @property
    def answers(self) -> NDArray[Any]:
        """y as `fit` takes it."""
        return self.y if self.labels is None else self.labels[self.y]

    @property
    def classes(self) -> list[Level]:
        return [] if self.labels is None else as_levels(self.labels)
