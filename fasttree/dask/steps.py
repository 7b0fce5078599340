"""The tasks of a round of growth. None changes its input, so Dask may run any of them again."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.frontier import Decisions, Moves, Pass, Rules
from fasttree.dask.shards import Shard
from fasttree.dask.tasks import Payload
from fasttree.kernels.base.team import Team
from fasttree.kernels.cluster.decide import decide_nodes
from fasttree.kernels.cluster.histograms import add_histograms
from fasttree.kernels.cluster.shard import Bootstrap, count_nodes, move_rows
from fasttree.kernels.table import encode
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table
from fasttree.learn.table import Coding
from fasttree.learn.target import scaled_weights


@dataclass(frozen=True, eq=False)
class Placement(Payload):
    """A shard's rows in open node i are `tags[starts[i]:starts[i + 1]]`."""

    tags: NDArray[np.uint32]
    starts: NDArray[np.int64]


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


def _bootstrap(shard: Shard, rules: Rules) -> Bootstrap | None:
    return None if rules.draw_rate is None else Bootstrap(shard.first_row, shard.n_rows, rules.draw_rate, shard.weights)


def _weights(shard: Shard, rules: Rules) -> NDArray[np.float64] | None:
    if rules.draw_rate is not None:
        return np.empty(shard.n_rows)  # for the kernel to put each tree's draws in
    if not rules.weighted:
        return None
    weights = np.ones(shard.n_rows) if shard.weights is None else shard.weights
    return weights if rules.whole else scaled_weights(weights, rules.weight_exponent)


def place_in_roots(shard: Shard, rules: Rules, draw_seeds: list[int]) -> Placement:
    tags, bootstrap = shard.target.tag_of_row, _bootstrap(shard, rules)
    roots = [tags if bootstrap is None else tags.compress(bootstrap.counts(seed) > 0) for seed in draw_seeds]
    return Placement(np.concatenate(roots), np.cumsum([0, *map(len, roots)], dtype=np.int64))


def move_down(shard: Shard, placement: Placement, rules: Rules, moves: Moves) -> Placement:
    grower = rules.grower(shard.table(), shard.target, None)
    return Placement(*move_rows(grower, placement.tags, placement.starts, moves.moves, moves.subsets))


def count(shard: Shard, placement: Placement, rules: Rules, current: Pass) -> NodeSums:
    grower = rules.grower(shard.table(), shard.target, _weights(shard, rules))
    starts = placement.starts[current.first : current.first + len(current.nodes) + 1]
    totals, extremes, histograms = count_nodes(
        grower, placement.tags, starts, current.nodes, rules.place_of_column, _bootstrap(shard, rules)
    )
    return NodeSums(totals, extremes, Histograms(*histograms))


def add_sums(*parts: NodeSums, n_places: int) -> NodeSums:
    """Even of one part: this also puts each node's entries in order."""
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


def decide(node_sums: NodeSums, rules: Rules, codings: list[Coding], current: Pass) -> Decisions:
    table = Table(Source(np.empty((0, len(codings)))))
    aligned = [c if c.uppers is None else c._replace(uppers=np.require(c.uppers, requirements="A")) for c in codings]
    encode.encode(table, aligned, True, Team(1))
    problem = rules.problem(table, rules.target, np.empty(0) if rules.weighted else None)
    results, successors = rules.new_results(len(current.nodes)), np.repeat(current.nodes[:, None], 2, axis=1)
    subsets = decide_nodes(problem, current.nodes, node_sums, results, successors)
    return Decisions(results, subsets, successors[np.arange(2) < results["outcome"][:, None]])
