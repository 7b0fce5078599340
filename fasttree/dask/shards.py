"""The second reading of the table: each partition as bin codes and targets, which stay on its worker.

For the exact search, a shard also keeps the values of the columns that have coarse bins.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.partitions import PartitionRows
from fasttree.dask.shared_encoding import SharedEncoding
from fasttree.dask.tasks import Payload, naming_partition
from fasttree.data import targets
from fasttree.data.encoding import find_infinity, follow_schema
from fasttree.data.tables import as_column
from fasttree.kernels.base.constants import HAS_INFINITY
from fasttree.kernels.base.team import Team
from fasttree.kernels.cluster.shard import attach_codes, detach_codes
from fasttree.kernels.table import encode
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table
from fasttree.learn.dataset import Dataset
from fasttree.learn.kernel_target import Target
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.grow import are_whole

_CHANGED = "The rows differ between two readings. Make their computation repeatable, or persist them first."


@dataclass(frozen=True, eq=False)
class ShardStatistics:
    """What encoding found in some shards."""

    column_flags: NDArray[np.uint8]  # HAS_GAPS and the like, by column
    total_weight: float
    heaviest: float
    weighted: bool  # some weight is not 1
    whole: bool  # every weight is a whole number, and their sum is exact


@dataclass(frozen=True, eq=False)
class Shard(Payload):
    first_row: int  # rows are numbered through all partitions, without those of weight 0
    blocks: list[NDArray[np.uint8]]
    layout: NDArray[np.int64]
    coarse: NDArray[np.int32]  # the columns that have coarse bins
    uppers: list[NDArray[np.float64]]  # for each of those, the ends of its bins
    values: list[NDArray[Any]]  # and its values
    target: Target
    weights: NDArray[np.float64] | None
    statistics: ShardStatistics

    @property
    def n_rows(self) -> int:
        return len(self.target.packed_by_row)

    def table(self) -> Table:
        """Return the shard as the kernels take it."""
        unread = np.broadcast_to(0.0, (self.n_rows, len(self.layout)))
        kept = dict(zip(self.coarse.tolist(), self.values, strict=True))
        if kept:
            table = Table(Source([kept.get(c, unread[:, c]) for c in range(len(self.layout))]))
        else:
            table = Table(Source(unread))
        attach_codes(table, self.blocks, self.layout, self.coarse, self.uppers)
        return table


def _values_of(source: Source, columns: NDArray[np.int32]) -> list[NDArray[Any]]:
    """Return the columns, in float32 where that is exact.

    They are views only where these keep nothing else alive, which Dask would not know the size of.
    """
    if isinstance(source.data, np.ndarray) and source.picked is None and len(columns) == source.n_columns:
        return list(source.data.T)
    kept = []
    for values in map(source.column, columns):
        with np.errstate(over="ignore"):
            singles = values.astype(np.float32)
        kept.append(singles if np.array_equal(singles, values, equal_nan=True) else values)
    return kept


def _shared_labels(rows: PartitionRows, encoding: SharedEncoding, if_unknown: str) -> NDArray[np.int32]:
    """Return the labels as positions among all partitions' classes, instead of among the partition's own."""
    shared = np.empty_like(rows.y)
    for k, (classes, all_classes) in enumerate(zip(rows.classes, encoding.classes, strict=True)):
        places = targets.known_labels(as_column("y", classes), all_classes)
        if places.min() < 0:
            raise ValueError(if_unknown)
        shared[:, k] = places[rows.y[:, k]]
    return shared


def as_dataset(rows: PartitionRows, encoding: SharedEncoding, if_unknown: str = _CHANGED) -> Dataset:
    """Return the rows with the shared columns, classes and class weights. `if_unknown` is the error for a new class."""
    source = follow_schema(encoding.schema, rows.table)
    source = source if rows.kept is None else source.take(rows.kept)
    labels = _shared_labels(rows, encoding, if_unknown) if rows.classes else rows.y
    weights = rows.weights
    if encoding.class_factors is not None:
        combined = targets.row_factors(encoding.class_factors, labels) * (1 if weights is None else weights)
        weights = targets.check_weights(combined, len(labels), "sample_weight times class_weight")
    return replace(encoding.dataset(source, labels), weights=weights)


def read_again(number: int, X: Any, y: Any, sample_weight: Any, encoding: SharedEncoding) -> Dataset:
    """Return a partition that was among those which the encoding was learnt from."""
    rows = encoding.reading.read(X, y, sample_weight)
    if rows is None or len(rows.y) != encoding.n_rows[number]:
        raise ValueError(_CHANGED)
    return as_dataset(rows, encoding)


def make_shard(
    number: int, X: Any, y: Any, sample_weight: Any, first_row: int, encoding: SharedEncoding, settings: TreeSettings
) -> Shard:
    """Read a partition again, and encode it."""
    with naming_partition(number):
        dataset = read_again(number, X, y, sample_weight, encoding)
        source, labels, weights = dataset.source, dataset.y, dataset.weights
        table, codings = Table(source), encoding.codings(settings.guard_levels)
        reads_most_columns = 3 * (settings.max_features or 0) >= source.n_columns
        encode.encode(table, codings, reads_most_columns, Team(1), first_row)
        if np.any(table.contents() & HAS_INFINITY):
            raise find_infinity(encoding.schema, source)
    if weights is None or np.all(weights == 1):
        weights, statistics = None, ShardStatistics(table.contents(), len(labels), 1.0, weighted=False, whole=True)
    else:
        statistics = ShardStatistics(
            table.contents(), weights.sum(), weights.max(), weighted=True, whole=are_whole(weights)
        )
    target = encoding.target(encoding.dataset(source, labels), settings.criterion)
    coarse = encoding.coarse
    uppers = [np.asarray(codings[c].uppers) for c in coarse]
    return Shard(
        first_row, *detach_codes(table), coarse, uppers, _values_of(source, coarse), target, weights, statistics
    )


def statistics_of(shard: Shard) -> ShardStatistics:
    return shard.statistics


def merge_statistics(*parts: ShardStatistics) -> ShardStatistics:
    total_weight = float(sum(part.total_weight for part in parts))
    return ShardStatistics(
        np.bitwise_or.reduce([part.column_flags for part in parts]),
        total_weight,
        max(part.heaviest for part in parts),
        any(part.weighted for part in parts),
        all(part.whole for part in parts) and total_weight < 2**53,
    )
