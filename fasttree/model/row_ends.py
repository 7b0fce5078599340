"""Counting rows by node. Refitting, pruning and the exports all count in this way."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.table.source import Source
from fasttree.kernels.tree import topology
from fasttree.model.model import Model
from fasttree.model.tree import Tree


class RowEnds(NamedTuple):
    """Where rows end in one tree: an entry for each row, or for each part of a row that ID3 or C4.5 divides."""

    rows: NDArray[np.int64]
    leaves: NDArray[np.int64]
    shares: NDArray[np.float64]

    @classmethod
    def of(cls, model: Model, source: Source, n_jobs: int | None) -> "RowEnds":
        """Send rows down a model of one tree."""
        return cls(*model.run(source, n_jobs, model.predictor.parts))

    @classmethod
    def undivided(cls, nodes: NDArray[Any]) -> "RowEnds":
        """Return the ends of rows that each stop whole in the given node."""
        return cls(np.arange(len(nodes)), nodes, np.ones(len(nodes)))

    def _amounts(self, by_row: NDArray[Any] | None) -> NDArray[np.float64]:
        return self.shares if by_row is None else self.shares * by_row[self.rows]

    def sums_at_ends(self, tree: Tree, by_row: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """Return for each node the total of a figure over the rows that end there; by default their number."""
        return np.bincount(self.leaves, self._amounts(by_row), tree.n_nodes).astype(np.float64, copy=False)

    def sums(self, tree: Tree, by_row: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """Return for each node the total of a figure over the rows that reach it; by default their number."""
        return topology.subtree_sums(tree, self.sums_at_ends(tree, by_row))

    def class_sums(
        self, tree: Tree, labels: NDArray[Any], width: int, weights: NDArray[np.float64] | None = None
    ) -> NDArray[np.float64]:
        """Return the (nodes, `width`) class counts of one output. The label -1 counts in the last column."""
        cells = self.leaves * width + labels[self.rows] % width
        at_leaves = np.bincount(cells, self._amounts(weights), tree.n_nodes * width)
        return topology.subtree_sums(tree, at_leaves.reshape(-1, width))

    def under(self, tree: Tree, node: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return the rows that reach a node, in order, and the share of each that does."""
        reaches = tree.nearest(np.arange(tree.n_nodes) == node)[self.leaves] == node
        shares = np.bincount(self.rows[reaches], self.shares[reaches]).astype(np.float64)
        return np.flatnonzero(shares), shares[shares > 0]
