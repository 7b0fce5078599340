"""The first reading of the table: what each partition holds, and the sum of these summaries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.partitions import PartitionRows, read_rows
from fasttree.dask.tasks import naming_partition
from fasttree.data import targets
from fasttree.data.encoding import MAX_ROWS
from fasttree.data.pairing import reordered
from fasttree.data.schema import Schema
from fasttree.learn.column_summaries import ColumnSummary, merge_columns, summarise_columns


@dataclass(frozen=True, eq=False)
class ReadSettings:
    """What a worker must know to read a partition."""

    outline: Schema  # the columns' names; a "category" among them is one whatever it holds
    classify: bool
    class_weight: Any
    max_bins: int
    exact: bool  # then the bins are only coarse ones
    n_partitions: int

    def read(self, X: Any, y: Any, sample_weight: Any) -> PartitionRows | None:
        return read_rows(X, y, sample_weight, classify=self.classify, class_weight=self.class_weight)


@dataclass(frozen=True, eq=False)
class ClassSummary:
    """The classes of one output, with the rows and weight of each. One that has only rows of weight 0 is listed too."""

    classes: NDArray[Any]
    rows: NDArray[Any]
    weights: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Summary:
    n_rows: list[int]  # by partition, without those of weight 0
    columns: Sequence[ColumnSummary] = ()  # none if there are no such rows
    classes: Sequence[ClassSummary] = ()
    y_figures: NDArray[np.float64] | None = None  # regression: each output's sum, lowest and highest
    reordered: frozenset[str] = frozenset()  # the inputs that have X's row labels in another order


def summarise_partition(number: int, X: Any, y: Any, sample_weight: Any, reading: ReadSettings) -> Summary:
    with naming_partition(number):
        rows = reading.read(X, y, sample_weight)
        if rows is None:
            return Summary([0])
        if rows.table.n_rows > MAX_ROWS:
            raise ValueError(f"A partition may have at most {MAX_ROWS:,} rows. Repartition the table.")
        classes = [
            ClassSummary(known, np.bincount(labels, None, len(known)), np.bincount(labels, rows.weights, len(known)))
            for known, labels in zip(rows.classes, rows.y.T, strict=False)
        ]
        if len(rows.y) == 0:
            return Summary([0], classes=classes)
        y_figures = None if classes else np.array([rows.y.sum(axis=0), rows.y.min(axis=0), rows.y.max(axis=0)])
        shuffled = frozenset(reordered(rows.table, {"y": y, "sample_weight": sample_weight}))
        columns = summarise_columns(
            rows.table, rows.kept, reading.outline, reading.max_bins, number, reading.n_partitions
        )
        return Summary([len(rows.y)], columns, classes, y_figures, shuffled)


def _merge_classes(parts: Sequence[ClassSummary]) -> ClassSummary:
    examples = {isinstance(label, str): label for part in parts for label in part.classes[:1].tolist()}
    if len(examples) > 1:
        raise ValueError(
            f"Unknown label type: y mixes numbers and text, such as {examples[False]!r} and {examples[True]!r}."
        )
    classes, places = np.unique(np.concatenate([part.classes for part in parts]), return_inverse=True)
    targets.check_class_count(classes, 0)
    rows = np.bincount(places, np.concatenate([part.rows for part in parts]))
    return ClassSummary(classes, rows, np.bincount(places, np.concatenate([part.weights for part in parts])))


def merge_summaries(*parts: Summary, max_bins: int) -> Summary:
    y_figures = None
    if figures := [part.y_figures for part in parts if part.y_figures is not None]:
        sums, lowest, highest = np.stack(figures, axis=1)
        y_figures = np.array([sums.sum(axis=0), lowest.min(axis=0), highest.max(axis=0)])
    columns = zip(*(part.columns for part in parts if part.columns), strict=True)
    outputs = zip(*(part.classes for part in parts if part.classes), strict=True)
    return Summary(
        [n for part in parts for n in part.n_rows],
        [merge_columns(column, max_bins) for column in columns],
        [_merge_classes(output) for output in outputs],
        y_figures,
        frozenset().union(*(part.reordered for part in parts)),
    )
