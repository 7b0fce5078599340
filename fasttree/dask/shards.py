"""The second reading of the table: each partition as bin codes and targets, which stay on its worker.

For the exact search, a shard also keeps the values of the columns that have coarse bins.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.agreement import Agreement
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
from fasttree.learn.kernel_target import Target
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.grow import are_whole

_CHANGED = "The rows differ between two readings. Make their computation repeatable, or persist them first."


@dataclass(frozen=True, eq=False)
class Findings:
    """What encoding found in some shards."""

    facts: NDArray[np.uint8]  # by column, as from `Table.facts`
    total_weight: float
    heaviest: float
    weighted: bool  # some weight is not 1
    whole: bool


@dataclass(frozen=True, eq=False)
class Shard(Payload):
    first_row: int  # rows are numbered through all partitions, without those of weight 0
    blocks: list[NDArray[np.uint8]]
    layout: NDArray[np.int64]
    coarse: NDArray[np.int32]  # columns, each with
    uppers: list[NDArray[np.float64]]  # the ends of its bins
    values: list[NDArray[Any]]
    target: Target
    weights: NDArray[np.float64] | None
    findings: Findings

    @property
    def n_rows(self) -> int:
        return len(self.target.tag_of_row)

    def table(self) -> Table:
        unread = np.broadcast_to(0.0, (self.n_rows, len(self.layout)))
        kept = dict(zip(self.coarse.tolist(), self.values, strict=True))
        table = Table(Source([kept.get(c, unread[:, c]) for c in range(len(self.layout))] if kept else unread))
        attach_codes(table, self.blocks, self.layout, self.coarse, self.uppers)
        return table


def _values_of(source: Source, columns: NDArray[np.int32]) -> list[NDArray[Any]]:
    """Views only where they keep nothing else alive, which Dask would not know the size of."""
    if isinstance(source.data, np.ndarray) and source.picked is None and len(columns) == source.n_columns:
        return list(source.data.T)
    kept = []
    for values in map(source.column, columns):
        with np.errstate(over="ignore"):
            singles = values.astype(np.float32)
        kept.append(singles if np.array_equal(singles, values, equal_nan=True) else values)
    return kept


def _agreed_labels(labels: NDArray[Any], own: tuple[NDArray[Any], ...], agreement: Agreement) -> NDArray[np.int32]:
    agreed = np.empty_like(labels)
    for k, (classes, all_classes) in enumerate(zip(own, agreement.classes, strict=True)):
        places = targets.known_labels(as_column("y", classes), all_classes)
        if places.min() < 0:
            raise ValueError(_CHANGED)
        agreed[:, k] = places[labels[:, k]]
    return agreed


def make_shard(
    number: int, X: Any, y: Any, sample_weight: Any, first_row: int, agreement: Agreement, settings: TreeSettings
) -> Shard:
    with naming_partition(number):
        rows = agreement.plan.read(X, y, sample_weight)
        if rows is None or len(rows.y) != agreement.n_rows[number]:
            raise ValueError(_CHANGED)
        source = follow_schema(agreement.schema, rows.table)
        source = source if rows.kept is None else source.take(rows.kept)
        table, codings = Table(source), agreement.codings(settings)
        encode.encode(table, codings, 3 * (settings.max_features or 0) >= source.n_columns, Team(1), first_row)
        if np.any(table.facts() & HAS_INFINITY):
            raise find_infinity(agreement.schema, source)
        labels = _agreed_labels(rows.y, rows.classes, agreement) if rows.classes else rows.y
        weights = rows.weights
        if agreement.class_factors is not None:
            combined = targets.row_factors(agreement.class_factors, labels) * (1 if weights is None else weights)
            weights = targets.check_weights(combined, len(labels), "sample_weight times class_weight")
    if weights is None or np.all(weights == 1):
        weights, findings = None, Findings(table.facts(), len(labels), 1.0, weighted=False, whole=True)
    else:
        findings = Findings(table.facts(), weights.sum(), weights.max(), weighted=True, whole=are_whole(weights))
    target = agreement.target(agreement.dataset(source, labels), settings.criterion)
    coarse = agreement.coarse
    uppers = [np.asarray(codings[c].uppers) for c in coarse]
    return Shard(first_row, *detach_codes(table), coarse, uppers, _values_of(source, coarse), target, weights, findings)


def findings_of(shard: Shard) -> Findings:
    return shard.findings


def merge_findings(*parts: Findings) -> Findings:
    total_weight = float(sum(part.total_weight for part in parts))
    return Findings(
        np.bitwise_or.reduce([part.facts for part in parts]),
        total_weight,
        max(part.heaviest for part in parts),
        any(part.weighted for part in parts),
        all(part.whole for part in parts) and total_weight < 2**53,
    )
