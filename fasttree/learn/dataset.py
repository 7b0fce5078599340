"""Training rows: encoded columns, targets and weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data import targets
from fasttree.data.copied_rows import copy_groups, folded_columns
from fasttree.data.encoding import check_size, follow_schema, learn_schema
from fasttree.data.pairing import check_row_labels
from fasttree.data.scan import rows_to_hold
from fasttree.data.schema import Schema
from fasttree.data.tables import as_table, with_named_columns
from fasttree.kernels.table.source import Source
from fasttree.learn.bins import spread_rows
from fasttree.learn.coded_scan import Binning, CodedSource, encode_scan, exact_columns, exact_rows
from fasttree.model.model import Model


@dataclass(frozen=True, eq=False)
class Dataset:
    source: Source
    schema: Schema
    y: NDArray[Any]  # (rows, outputs): positions in `classes` as int32, or float64 targets
    classes: tuple[NDArray[Any], ...]  # none for regression
    weights: NDArray[np.float64] | None  # all above 0; None if all are 1
    kept: NDArray[np.intp] | None = None  # which of the user's rows these are, unless all
    class_factors: list[NDArray[np.float64]] | None = None  # by output and class; already in `weights`
    groups: NDArray[np.intp] | None = None  # by row, a number for its group
    times: NDArray[np.intp] | None = None  # by row, the rank of its time; never together with `groups`

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_classes(self) -> int:
        return max(map(len, self.classes), default=0)

    @property
    def is_of_scan(self) -> bool:
        return isinstance(self.source, CodedSource)

    def row_weights(self) -> NDArray[np.float64]:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def user_weights(self) -> NDArray[np.float64] | None:
        """Return the weights without those of the classes; None if all are 1."""
        if self.class_factors is None:
            return self.weights
        return self.row_weights() / targets.row_factors(self.class_factors, self.y)

    def user_rows(self) -> NDArray[np.intp]:
        """Return the number of each row among those that the user gave."""
        return np.arange(self.n_rows) if self.kept is None else self.kept

    def exact_column(self, position: int) -> NDArray[np.float64]:
        """Return a column's own values, where the source of a scan has only its bins."""
        return exact_columns(self.source, [position]).column(position)

    def in_memory(self) -> "Dataset":
        """Return the rows with their own values in every column. Those of a scan should first be made few."""
        return replace(self, source=exact_rows(self.source)) if self.is_of_scan else self

    def sample_of_scan(self) -> "Dataset":
        """Return the rows; or of a scan, as many as can be held, from all its parts and with their own values."""
        if not self.is_of_scan:
            return self
        return self.take(spread_rows(self.n_rows, rows_to_hold(self.source.n_columns))).in_memory()

    def copies(self) -> NDArray[np.intp] | None:
        """Return a number for each row, which it shares with its copies; None if there are none."""
        if not self.source.is_sparse:
            return copy_groups(self.exact_column, self.source.n_columns, self.y)
        from scipy.sparse import csr_array

        starts, indices, values, n_columns = self.source.data
        folded = folded_columns(csr_array((values, indices, starts), shape=(len(starts) - 1, n_columns)))
        folded = folded if self.source.picked is None else folded[self.source.picked]
        return copy_groups(lambda c: folded[:, c], folded.shape[1], self.y)

    def take(self, rows: NDArray[np.intp]) -> "Dataset":
        return replace(
            self,
            source=self.source.take(rows),
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            kept=self.user_rows()[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
        )


def encode_classes(y: Any, n_rows: int | None) -> tuple[tuple[NDArray[Any], ...], NDArray[np.int32]]:
    """Return the classes of each output, and y as (rows, outputs) of positions among them."""
    columns, dtype = targets.target_columns(y, n_rows)
    if len(columns[0].values) == 0:
        raise ValueError("y has no rows.")
    classes, labels = zip(*(targets.encode_labels(column, dtype) for column in columns), strict=True)
    return classes, labels[0][:, None] if len(labels) == 1 else np.stack(labels, axis=1)


def targets_like(model: Model, y: Any, n_rows: int) -> NDArray[Any]:
    """Return y as (rows, outputs): numbers, or positions in the model's classes with -1 for any other class."""
    columns, _ = targets.target_columns(y, n_rows)
    targets.check_output_count(len(columns), model.n_outputs)
    if not model.classes:
        return targets.numeric_targets(columns)
    labels = np.stack(list(map(targets.known_labels, columns, model.classes)), axis=1)
    if n_rows and labels.max() < 0:
        raise ValueError(f"y holds none of the model's classes, which are {model.classes[0][:20].tolist()}.")
    return labels


def check_groups_or_times(groups: Any, times: Any) -> None:
    """Refuse both: a group that spans a cut in time could be on neither side of it."""
    if groups is not None and times is not None:
        raise ValueError("Give groups or times, not both.")


def _time_ranks(times: Any, n_rows: int, kept: NDArray[np.intp] | None) -> NDArray[np.intp]:
    """Return, for each row that is `kept`, the place of its time among the different times."""
    if isinstance(times, str):
        raise TypeError(f"times must hold a date or number for each row, such as X[{times!r}], not a column's name.")
    column, *others = targets.target_columns(times, n_rows, "times")[0]
    if others:
        raise ValueError(f"times must be one column, not {1 + len(others)}.")
    if column.kind == "category":
        raise ValueError("times must be dates or numbers, not text or categories.")
    return np.unique(column.values if kept is None else column.values[kept], return_inverse=True)[1]


def make_dataset(
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    classify: bool,
    categorical_features: Any,
    ordered_features: Any = None,
    class_weight: Any = None,
    balance_by_weight: bool = False,
    nominal_booleans: bool = False,
    groups: Any = None,
    times: Any = None,
    like: Model | None = None,
    binning: Binning | None = None,
) -> Dataset:
    """Check and encode what `fit` was given, without the rows of weight 0.

    With `like`, the columns and classes are those of that fitted model. With `binning`, only the codes
    of a scan are kept.
    """
    X, y, sample_weight, groups, times = with_named_columns(X, y, sample_weight, groups, times)
    table = as_table(X)
    check_size(table)
    check_row_labels(table, {"y": y, "sample_weight": sample_weight, "groups": groups, "times": times})
    check_groups_or_times(groups, times)
    classes: tuple[NDArray[Any], ...] = ()
    target: NDArray[Any]
    if like is not None:
        classes, target = like.classes, targets_like(like, y, table.n_rows)
        if classes and target.min() < 0:
            known = classes[int(target.min(axis=0).argmin())][:20].tolist()
            row = int(target.min(axis=1).argmin())
            raise ValueError(f"Row {row} of y has a class that the model lacks; it has {known}. Fit a new model.")
    elif classify:
        classes, target = encode_classes(y, table.n_rows)
        targets.check_class_count(max(classes, key=len), table.n_rows)
    else:
        target = targets.numeric_targets(targets.target_columns(y, table.n_rows)[0])
    weights = targets.check_weights(sample_weight, table.n_rows)
    factors = None
    if class_weight == "balanced":
        counted = weights if balance_by_weight or weights is None else weights > 0
        factors = targets.balancing_factors(target, counted)
    elif class_weight is not None:
        factors = targets.listed_factors(class_weight, classes)
    if factors is not None:
        combined = targets.row_factors(factors, target) * (1 if weights is None else weights)
        weights = targets.check_weights(combined, table.n_rows, "sample_weight times class_weight")
    kept = None
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        weights, target = weights[kept], target[kept]
    if weights is not None and np.all(weights == 1):
        weights = None
    numbers = None if groups is None else targets.group_numbers(groups, table.n_rows, kept)
    ranks = None if times is None else _time_ranks(times, table.n_rows, kept)
    del y, sample_weight, groups, times  # a scan's codes need the room
    if like is None and table.scan is not None and binning is not None:
        source, schema = encode_scan(table.scan, kept, binning, categorical_features, ordered_features)
    elif like is None:
        source, schema = learn_schema(table, categorical_features, kept, nominal_booleans, ordered_features)
    else:
        source, schema = follow_schema(like.schema, table), like.schema
        source = source if kept is None else source.take(kept)
    return Dataset(source, schema, target, classes, weights, kept, factors, numbers, ranks)
