"""How many trees grow together, and how many nodes share a pass, in the memory allowed on each worker."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.utils import format_bytes, parse_bytes
from numpy.typing import NDArray

from fasttree.dask.frontier import GrowthRules, Pass
from fasttree.dask.tasks import current_client
from fasttree.kernels.cluster.histograms import N_FIGURES, SCOPES

_LARGEST_DEFAULT = 1 << 30
_SHARE_OF_LIMIT = 8
_PACKED_ROW_BYTES = 8  # in the placements of two rounds
# These two keep the lists of nodes that pass through the scheduler to a few megabytes.
_NODES_A_PASS = 1 << 16
_NODES_A_ROUND = 1 << 19


def as_bytes(size: Any) -> int | None:
    """Return a positive number of bytes, from a number or text such as "500MB"; None for anything else."""
    try:
        n_bytes = None if isinstance(size, bool) else parse_bytes(size if isinstance(size, str) else int(size))
    except (OverflowError, TypeError, ValueError):
        return None
    return n_bytes if n_bytes is not None and n_bytes > 0 else None


def spans_within(costs: NDArray[Any], limit: float, step: int = 1, longest: int = 2**62) -> Iterator[slice]:
    """Cut a list into stretches of whole steps, each of which costs at most `limit` or is a single step."""
    spent, first = np.append(0, np.cumsum(costs)), 0
    while first < len(costs):
        affordable = int(np.searchsorted(spent, spent[first] + limit, side="right")) - 1 - first
        end = first + max(min(affordable, longest) // step, 1) * step
        yield slice(first, end)
        first = end


@dataclass(frozen=True, eq=False)
class Budget:
    n_bytes: int
    rules: GrowthRules
    bin_width: int
    n_rows: int
    n_shards: int
    n_workers: int

    def __post_init__(self) -> None:
        one_node = self.rules.n_places * self._entry_bytes
        if one_node > self.n_bytes or self.rules.n_places >= 2**32:
            raise ValueError(
                f"The histograms of one node, with {self.rules.n_places:,} bins, take {format_bytes(one_node)}, and "
                f"memory_budget is {format_bytes(self.n_bytes)}. Raise it, lower max_bins, or drop columns with many "
                "levels."
            )

    @property
    def _entry_bytes(self) -> int:
        return 4 + 8 * self.bin_width

    def rows_a_batch(self) -> int:
        """Return the most rows in live bins that are fetched together. The worker that merges them holds them twice."""
        return min(self.n_bytes, 2**62) // (2 * 8 * (1 + self.bin_width))

    def trees_at_once(self) -> int:
        rows_a_worker = self.n_rows / min(self.n_workers, self.n_shards)
        widest_level = min(
            2 ** min(self.rules.limits.max_depth, 62), self.n_rows / 16 / self.rules.limits.min_rows_leaf
        )
        return max(
            1, int(min(self.n_bytes / (_PACKED_ROW_BYTES * rows_a_worker), _NODES_A_ROUND / max(widest_level, 1)))
        )

    def _costs(self, nodes: NDArray[Any]) -> NDArray[np.float64]:
        """Return the most bytes that each node adds to the sums on a worker that has its share of the rows."""
        rules, scope = self.rules, nodes["scope"]
        bins = np.sort(np.diff(rules.place_of_column))[::-1]
        drawn = bins[: rules.limits.max_features]
        kinds = [scope == SCOPES["none"], scope == SCOPES["drawn"]]
        places, columns = np.select(kinds, [0, drawn.sum()], bins.sum()), np.select(kinds, [0, len(drawn)], len(bins))
        shards_a_worker = math.ceil(self.n_shards / self.n_workers)
        cells = nodes["rows"] * columns
        counted = np.minimum(places, cells / self.n_shards) * shards_a_worker
        counted[scope == SCOPES["by_subtraction"]] = 0
        totals = 8 * (1 + N_FIGURES + 3 * rules.n_values) * (shards_a_worker + 1)
        return (counted + np.minimum(places, cells)) * self._entry_bytes + totals

    def passes(self, nodes: NDArray[Any], parents: NDArray[np.int64] | None) -> Iterator[Pass]:
        """Cut a round's nodes into passes that fit the budget.

        With `parents`, the nodes are pairs of children, and the histograms of these parents are at hand.
        """
        step, siblings = 1, np.arange(len(nodes)) ^ 1
        subtracted = np.zeros(len(nodes), dtype=bool)
        if parents is not None:
            step, nodes, rows = 2, nodes.copy(), nodes["rows"]
            larger = (rows > rows[siblings]) | ((rows == rows[siblings]) & (siblings % 2 == 1))
            subtracted = larger & (nodes["scope"] != SCOPES["none"])
            nodes["scope"][subtracted] = SCOPES["by_subtraction"]
            nodes["scope"][siblings[subtracted]] = SCOPES["all"]
        for span in spans_within(self._costs(nodes), self.n_bytes, step, _NODES_A_PASS):
            from_parents = np.where(subtracted[span], -1 if parents is None else parents[span], -1)
            from_siblings = np.where(subtracted[span], siblings[span] - span.start, -1)
            yield Pass(span.start, nodes[span], from_parents, from_siblings)


def budget_for(memory_budget: Any, rules: GrowthRules, bin_width: int, n_rows: int, n_shards: int) -> Budget:
    client = current_client()
    limits = [worker["memory_limit"] for worker in client.scheduler_info()["workers"].values()]
    default = min([_LARGEST_DEFAULT, *(limit // _SHARE_OF_LIMIT for limit in limits if limit)])
    n_workers = max(len(client.nthreads()), 1)
    return Budget(as_bytes(memory_budget) or default, rules, bin_width, n_rows, n_shards, n_workers)
