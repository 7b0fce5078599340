"""The tasks of a round of growth. None changes its input, so Dask may run any of them again."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.budget import spans_within
from fasttree.dask.frontier import Decisions, GrowthRules, Moves, Pass
from fasttree.dask.shards import Shard
from fasttree.dask.tasks import Payload
from fasttree.kernels.cluster.decide import decide_nodes
from fasttree.kernels.cluster.histograms import add_histograms
from fasttree.kernels.cluster.live import list_live_bins, merge_values, thin_values
from fasttree.kernels.cluster.shard import Bootstrap, count_nodes, fetch_values, move_rows
from fasttree.kernels.cluster.summed import SummedNodes
from fasttree.learn.codings import Coding
from fasttree.learn.kernel_target import scaled_weights


@dataclass(frozen=True, eq=False)
class Placement(Payload):
    """A shard's rows in open node i are `packed_rows[starts[i]:starts[i + 1]]`."""

    packed_rows: NDArray[np.uint32]
    starts: NDArray[np.int64]

    def starts_in(self, current: Pass) -> NDArray[np.int64]:
        return self.starts[current.first : current.first + len(current.nodes) + 1]


@dataclass(frozen=True, eq=False)
class Histograms(Payload):
    starts: NDArray[np.int64]  # by node, in the other two
    places: NDArray[np.uint32]
    bins: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class NodeSums(Payload):
    """What the rows of some shards add up to in the nodes of a pass. kernels/cluster/histograms.pxd has the terms."""

    totals: NDArray[np.float64]
    extremes: NDArray[np.float64]
    histograms: Histograms


@dataclass(frozen=True, eq=False)
class LiveBins(Payload):
    """The coarse bins of a pass that may hold a best cut, in batches whose values are fetched one after another."""

    listed: NDArray[np.int64]  # a node, a column, a code and the number of rows
    batch_starts: NDArray[np.intp]

    def batch(self, number: int) -> NDArray[np.int64]:
        return self.listed[self.batch_starts[number] : self.batch_starts[number + 1]]


@dataclass(frozen=True, eq=False)
class Fetched(Payload):
    starts: NDArray[np.int64]  # by live bin
    rows: NDArray[np.float64]  # a value, then its bin


def _bootstrap(shard: Shard, rules: GrowthRules) -> Bootstrap | None:
    return None if rules.draw_rate is None else Bootstrap(shard.first_row, shard.n_rows, rules.draw_rate, shard.weights)


def _weights(shard: Shard, rules: GrowthRules) -> NDArray[np.float64] | None:
    if rules.draw_rate is not None:
        return np.empty(shard.n_rows)  # for the kernel to put each tree's draws in
    if not rules.weighted:
        return None
    weights = np.ones(shard.n_rows) if shard.weights is None else shard.weights
    return weights if rules.whole else scaled_weights(weights, rules.weight_exponent)


def place_in_roots(shard: Shard, rules: GrowthRules, draw_seeds: list[int]) -> Placement:
    packed_rows, bootstrap = shard.target.packed_by_row, _bootstrap(shard, rules)
    roots = [
        packed_rows if bootstrap is None else packed_rows.compress(bootstrap.counts(seed) > 0) for seed in draw_seeds
    ]
    return Placement(np.concatenate(roots), np.cumsum([0, *map(len, roots)], dtype=np.int64))


def move_down(shard: Shard, placement: Placement, rules: GrowthRules, moves: Moves) -> Placement:
    grower = rules.grower(shard.table(), shard.target, None)
    return Placement(*move_rows(grower, placement.packed_rows, placement.starts, moves.moves, moves.subsets))


def count(shard: Shard, placement: Placement, rules: GrowthRules, current: Pass) -> NodeSums:
    grower = rules.grower(shard.table(), shard.target, _weights(shard, rules))
    starts = placement.starts_in(current)
    totals, extremes, histograms = count_nodes(
        grower, placement.packed_rows, starts, current.nodes, rules.place_of_column, _bootstrap(shard, rules)
    )
    return NodeSums(totals, extremes, Histograms(*histograms))


def add_sums(*parts: NodeSums, n_places: int) -> NodeSums:
    """Add up sums. Even one part needs this, which also puts each node's entries in order."""
    every_node = np.arange(len(parts[0].totals))
    return NodeSums(
        np.add.accumulate([part.totals for part in parts])[-1].copy(),  # unlike `sum`, always in order
        np.maximum.reduce([part.extremes for part in parts]),
        Histograms(*add_histograms([(part.histograms, every_node, 1) for part in parts], n_places)),
    )


def subtract(node_sums: NodeSums, earlier: NodeSums, current: Pass, n_places: int) -> NodeSums:
    """Supply the histograms that were not counted: each is its parent's less its sibling's."""
    terms = [
        (node_sums.histograms, np.arange(len(node_sums.totals)), 1),
        (earlier.histograms, current.parents, 1),
        (node_sums.histograms, current.siblings, -1),
    ]
    return replace(node_sums, histograms=Histograms(*add_histograms(terms, n_places)))


def _summed(node_sums: NodeSums, rules: GrowthRules, codings: list[Coding], current: Pass) -> SummedNodes:
    return SummedNodes(rules.without_rows(codings), current.nodes, node_sums)


def find_live_bins(
    node_sums: NodeSums, rules: GrowthRules, codings: list[Coding], current: Pass, most_rows: int
) -> LiveBins:
    listed = list_live_bins(_summed(node_sums, rules, codings, current))
    return LiveBins(listed, np.array([0, *(span.stop for span in spans_within(listed[:, 3], most_rows))]))


def count_batches(live: LiveBins) -> int:
    return len(live.batch_starts) - 1


def fetch(shard: Shard, placement: Placement, live: LiveBins, rules: GrowthRules, current: Pass, batch: int) -> Fetched:
    grower = rules.grower(shard.table(), shard.target, _weights(shard, rules))
    starts, bootstrap = placement.starts_in(current), _bootstrap(shard, rules)
    return Fetched(*fetch_values(grower, placement.packed_rows, starts, current.nodes, live.batch(batch), bootstrap))


def merge_fetched(*parts: Fetched) -> Fetched:
    return Fetched(*merge_values(parts))


def thin(
    node_sums: NodeSums,
    live: LiveBins,
    fetched: Fetched,
    rules: GrowthRules,
    codings: list[Coding],
    current: Pass,
    batch: int,
) -> Fetched:
    return Fetched(*thin_values(_summed(node_sums, rules, codings, current), live.batch(batch), fetched))


def decide(
    node_sums: NodeSums,
    live: LiveBins | None = None,
    *batches: Fetched,
    rules: GrowthRules,
    codings: list[Coding],
    current: Pass,
) -> Decisions:
    listed = np.empty((0, 4), dtype=np.int64) if live is None else live.listed
    fetched = Fetched(
        np.cumsum(np.concatenate([[0], *(np.diff(batch.starts) for batch in batches)]), dtype=np.int64),
        np.concatenate([batch.rows for batch in batches]) if batches else np.empty((0, 1)),
    )
    results, successors = rules.new_results(len(current.nodes)), np.repeat(current.nodes[:, None], 2, axis=1)
    subsets = decide_nodes(_summed(node_sums, rules, codings, current), listed, fetched, results, successors)
    return Decisions(results, subsets, successors[np.arange(2) < results["outcome"][:, None]])
