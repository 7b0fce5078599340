"""The columns, levels, bins and classes that all partitions are encoded by."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.partitions import Partition
from fasttree.dask.summaries import ReadSettings, Summary, merge_summaries, summarise_partition
from fasttree.dask.tasks import compute, each, reduce_in_order
from fasttree.data import targets
from fasttree.data.pairing import refuse_reordered
from fasttree.data.schema import Column, Schema
from fasttree.data.tables import InputTable
from fasttree.kernels.table.source import Source
from fasttree.learn.codings import Coding, level_codings
from fasttree.learn.column_summaries import outline_with_types, shared_column
from fasttree.learn.dataset import Dataset
from fasttree.learn.kernel_target import Target, make_target, safe_exponent

_UNKNOWN_CATEGORIES = "__UNKNOWN_CATEGORIES__"  # what Dask lists until it has read them


@dataclass(frozen=True, eq=False)
class SharedEncoding:
    reading: ReadSettings
    schema: Schema  # its `had_gaps` and `whole` are found later, in making the shards
    numeric_codings: list[Coding]
    repeated_ends: list[NDArray[np.float64]]  # for each of those; see `Sketch`
    n_rows: list[int]  # by partition
    n_outputs: int
    classes: tuple[NDArray[Any], ...]
    class_factors: list[NDArray[np.float64]] | None
    y_exponent: int  # as in a Target
    y_mean: NDArray[np.float64]  # unweighted, in those units; empty for classes
    y_range: NDArray[np.float64]  # (2, outputs): the lowest and the highest; likewise empty

    @property
    def is_count(self) -> bool:
        """Whether y is never negative, and not always 0."""
        lowest, highest = self.y_range
        return bool(np.all(lowest >= 0) and highest.any())

    @property
    def coarse(self) -> NDArray[np.int32]:
        """The columns that are searched by bounds."""
        return np.array([c.column for c in self.numeric_codings if c.binned and self.reading.exact], dtype=np.int32)

    def first_rows(self) -> list[int]:
        """Return the number of each partition's first row, and then that of all rows."""
        return [0, *accumulate(self.n_rows)]

    def codings(self, guard_levels: bool) -> list[Coding]:
        return sorted(self.numeric_codings + level_codings(self.schema, guard_levels))

    def dataset(self, source: Source, y: NDArray[Any]) -> Dataset:
        return Dataset(source, self.schema, y, self.classes, None)

    def without_rows(self) -> Dataset:
        y = np.zeros((0, self.n_outputs), dtype=np.int32 if self.classes else np.float64)
        return self.dataset(Source(np.zeros((0, len(self.schema.columns)))), y)

    def extreme_rows(self) -> Dataset:
        """Return rows of zeros that have the lowest and the highest target, by which settings can be checked."""
        y = np.zeros((2, self.n_outputs), dtype=np.int32) if self.classes else self.y_range
        return self.dataset(Source(np.zeros((2, len(self.schema.columns)))), y)

    def target(self, dataset: Dataset, criterion: str) -> Target:
        """Return one shard's target, scaled as every other shard's is."""
        if self.classes:
            return make_target(dataset, criterion)
        row_numbers = np.arange(dataset.n_rows, dtype=np.uint32)
        y = np.ldexp(dataset.y, -self.y_exponent)
        return Target(criterion, self.n_outputs, 0, row_numbers, y=y, y_exponent=self.y_exponent)


def declared_outline(empty: InputTable, categorical_features: Any, ordered_features: Any) -> Schema:
    """Return what the parameters and the frame's types say of the columns."""
    outline = outline_with_types(empty, categorical_features, ordered_features)
    for column in outline.columns:
        if column.levels == (_UNKNOWN_CATEGORIES,):
            raise ValueError(
                f"Dask does not know the categories of column {column.name!r}, so neither their order. "
                "Give ordered_features={column: [levels, lowest first]}."
            )
    return outline


def _summarise(partitions: list[Partition], reading: ReadSettings) -> Summary:
    """Return the summary of all partitions.

    A column of objects with text in only some partitions is categorical in all, so then they are read again.
    """
    parts = each(summarise_partition, partitions, reading=reading)
    summary: Summary = compute(reduce_in_order(merge_summaries, parts, max_bins=reading.max_bins))
    mixed = {c for c, column in enumerate(summary.columns) if column.kinds > {"category"}}
    if not mixed:
        return summary
    columns = tuple(
        Column(old.name, "category") if c in mixed else old for c, old in enumerate(reading.outline.columns)
    )
    return _summarise(partitions, replace(reading, outline=replace(reading.outline, columns=columns)))


def _class_factors(summary: Summary, class_weight: Any, by_weight: bool) -> list[NDArray[np.float64]] | None:
    if class_weight is None:
        return None
    if class_weight != "balanced":
        return targets.listed_factors(class_weight, tuple(output.classes for output in summary.classes))
    totals = [output.weights if by_weight else output.rows for output in summary.classes]
    return [targets.balancing_factors(np.arange(len(total), dtype=np.int32)[:, None], total)[0] for total in totals]


def learn_encoding(partitions: list[Partition], reading: ReadSettings, *, balance_by_weight: bool) -> SharedEncoding:
    """Read every partition once, and return the encoding that suits them all."""
    summary = _summarise(partitions, reading)
    n_rows = sum(summary.n_rows)
    if n_rows == 0:
        raise ValueError("No partition has a row with a weight above 0, so there is nothing to learn from.")
    refuse_reordered(sorted(summary.reordered))
    classes = tuple(output.classes for output in summary.classes)
    if classes:
        targets.check_class_count(max(classes, key=len), n_rows)
    columns = [shared_column(*pair, n_rows) for pair in zip(reading.outline.columns, summary.columns, strict=True)]
    numeric = [c for c, column in enumerate(columns) if column.kind != "category"]
    sums, lowest, highest = np.empty((3, 0)) if summary.y_figures is None else summary.y_figures
    exponent = safe_exponent(np.abs([lowest, highest]).max(initial=0))
    return SharedEncoding(
        reading=reading,
        schema=replace(reading.outline, columns=tuple(columns)),
        numeric_codings=[summary.columns[c].sketch.coding(c, reading.max_bins, coarse=reading.exact) for c in numeric],
        repeated_ends=[summary.columns[c].sketch.repeated_ends() for c in numeric],
        n_rows=summary.n_rows,
        n_outputs=len(classes) or len(sums),
        classes=classes,
        class_factors=_class_factors(summary, reading.class_weight, balance_by_weight),
        y_exponent=exponent,
        y_mean=np.ldexp(sums, -exponent) / n_rows,
        y_range=np.array([lowest, highest]),
    )
