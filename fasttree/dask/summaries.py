"""The first reading of the table: what each partition holds, and the sum of these summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.partitions import PartitionRows, read_rows
from fasttree.dask.sketch import Sketch, merge_sketches, sketch_columns
from fasttree.dask.tasks import naming_partition
from fasttree.data import targets
from fasttree.data.columns import RawColumn, as_category, as_numbers, exceeds_doubles, kind_in_training
from fasttree.data.encoding import MAX_ROWS
from fasttree.data.levels import as_ranks, used_levels
from fasttree.data.matching import find_columns
from fasttree.data.pairing import reordered
from fasttree.data.schema import Kind, Level, Schema
from fasttree.kernels.table.source import Source

_NO_VALUES = Sketch(np.empty(0), np.empty(0))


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
class ColumnSummary:
    kinds: frozenset[Kind]  # of the partitions that have a value in it
    declared: Kind  # for a column that has no value anywhere
    timezone: str | None
    levels: frozenset[Level] = frozenset()
    sketch: Sketch = _NO_VALUES
    large_ends: frozenset[int] = frozenset()  # the lowest and highest of partitions whose integers pass 2**53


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


def _summarise_column(raw: RawColumn, categorical: bool) -> tuple[ColumnSummary, NDArray[Any] | None]:
    """Return a column's summary without its sketch, and the numbers to make that from."""
    if categorical or raw.kind == "category":
        levels = frozenset(used_levels(as_category(raw)))
        return ColumnSummary(frozenset(["category"] if levels else []), "category", None, levels), None
    values = as_numbers(raw, training=True)
    kind: Kind = kind_in_training(raw, values)
    ends = [int(raw.values.min()), int(raw.values.max())] if exceeds_doubles(raw.values) else []
    return ColumnSummary(frozenset([kind]), kind, raw.timezone, large_ends=frozenset(ends)), values


def _summarise_columns(rows: PartitionRows, number: int, reading: ReadSettings) -> list[ColumnSummary]:
    columns, numbers = [], {}
    for c, position in enumerate(find_columns(reading.outline, rows.table, "the first partition")):
        name, kind = reading.outline.columns[c][:2]
        raw = rows.table.read(position, name)
        raw = raw if rows.kept is None else raw.take(rows.kept)
        raw = as_ranks(raw, reading.outline.columns[c]) if kind == "ordered" else raw
        column, values = _summarise_column(raw, kind == "category")
        columns.append(column)
        if values is not None:
            numbers[c] = values
    if numbers:
        sketches = sketch_columns(Source(list(numbers.values())), reading.max_bins, number, reading.n_partitions)
        for c, sketch in zip(numbers, sketches, strict=True):
            kinds = columns[c].kinds if len(sketch.values) else frozenset()
            columns[c] = replace(columns[c], sketch=sketch, kinds=kinds)
    return columns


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
        return Summary([len(rows.y)], _summarise_columns(rows, number, reading), classes, y_figures, shuffled)


def _merge_columns(parts: Sequence[ColumnSummary], max_bins: int) -> ColumnSummary:
    return ColumnSummary(
        frozenset().union(*(part.kinds for part in parts)),
        parts[0].declared,
        next((part.timezone for part in parts if part.timezone), None),
        frozenset().union(*(part.levels for part in parts)),
        merge_sketches([part.sketch for part in parts]).thinned(max_bins),
        frozenset().union(*(part.large_ends for part in parts)),
    )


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
        [_merge_columns(column, max_bins) for column in columns],
        [_merge_classes(output) for output in outputs],
        y_figures,
        frozenset().union(*(part.reordered for part in parts)),
    )
