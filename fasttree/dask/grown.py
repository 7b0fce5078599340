"""The settled nodes of the trees that grow together, which is all that the client holds."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.frontier import Decisions, GrowthRules
from fasttree.kernels.base.constants import SUBSET
from fasttree.kernels.cluster.histograms import OUTCOMES
from fasttree.kernels.grow.best_first import splits_taken
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.grow import tree_of
from fasttree.model.tree import Tree


class GrownNodes:
    """Roots have the first ids, and children the next two that are free when their parent is split."""

    def __init__(self, rules: GrowthRules, n_trees: int) -> None:
        self.rules = rules
        self.n_trees = self.n_nodes = n_trees
        self.rounds: list[tuple[NDArray[Any], ...]] = []
        self.subsets: list[NDArray[np.int32]] = []
        self.n_listed = 0
        # With a limit on leaves, by node: its split's gain, its children, the smaller first, and whether it is made.
        self.gains = np.empty(0)
        self.children = np.empty((0, 2), dtype=np.int64)
        self.taken = np.empty(0, dtype=bool)

    def _within_leaf_limit(
        self, nodes: NDArray[Any], decisions: Decisions, first_child: NDArray[np.int64]
    ) -> Decisions:
        """Return the decisions without the splits that best-first growth would not reach."""
        results, split = decisions.results.copy(), first_child >= 0
        left = (np.cumsum(results["outcome"], dtype=np.int64) - 2)[split]
        right_first = decisions.successors["rows"][left] >= decisions.successors["rows"][left + 1]
        n_new, ids = self.n_nodes - len(self.gains), nodes["id"][split]
        self.gains = np.append(self.gains, np.zeros(n_new))
        self.children = np.append(self.children, np.full((n_new, 2), -1), axis=0)
        self.gains[ids] = results["gain"][split]
        self.children[ids] = first_child[split, None] + np.column_stack([right_first, ~right_first])
        # Finding more splits can only crowd these out, so one that is left out now need never be followed.
        self.taken = splits_taken(self.gains, self.children, self.n_trees, self.rules.limits.max_leaves)
        dropped = split & ~self.taken[nodes["id"]]
        successors = decisions.successors[np.repeat(~dropped, results["outcome"])]
        results["outcome"][dropped] = OUTCOMES["leaf"]
        first_child[dropped] = -1
        return replace(decisions, results=results, successors=successors)

    def enter(self, nodes: NDArray[Any], decisions: Decisions) -> Decisions:
        """Record a round. The result has only the splits to follow, and ids for their children."""
        split = decisions.results["outcome"] == OUTCOMES["split"]
        first_child = np.where(split, self.n_nodes + 2 * np.cumsum(split) - 2, -1)
        successors = decisions.successors.copy()
        are_children = np.repeat(split, decisions.results["outcome"])
        successors["id"][are_children] = self.n_nodes + np.arange(2 * split.sum())
        self.n_nodes += 2 * int(split.sum())
        decisions = replace(decisions, successors=successors)
        if self.rules.limits.max_leaves:
            decisions = self._within_leaf_limit(nodes, decisions, first_child)
        if 0 < self.rules.limits.max_nodes * self.n_trees < self.n_nodes:
            raise ValueError(
                f"With {self.rules.n_values:,} classes or outputs, a tree of more than {self.rules.limits.max_nodes:,} "
                "nodes would take too much of this machine's memory. Limit it with max_depth or min_samples_leaf."
            )
        settled = decisions.results["outcome"] != OUTCOMES["again"]
        results = decisions.results[settled]
        has_subset = (results["route"] & SUBSET) > 0
        results["threshold"][has_subset] = results["key"][has_subset] + float(self.n_listed)
        self.subsets.append(decisions.subsets)
        self.n_listed += len(decisions.subsets)
        self.rounds.append((nodes["id"][settled], nodes["tree"][settled], first_child[settled], results))
        return decisions

    def trees(self, settings: TreeSettings) -> Iterator[Tree | None]:
        """Yield the trees, with nodes numbered as on one machine; None for a tree that drew no rows."""
        rules, subsets = self.rules, np.concatenate(self.subsets)
        ids, owners, first_children, all_results = map(np.concatenate, zip(*self.rounds, strict=True))
        order = np.lexsort((ids, owners))
        for own in np.split(order, np.cumsum(np.bincount(owners))[:-1]):
            results, inner = all_results[own], first_children[own] >= 0
            if results["rows"][0] == 0:
                yield None
                continue
            arrays: dict[str, Any] = {name: results[name].copy() for name in results.dtype.names or ()}
            arrays["first_child"] = np.where(inner, np.searchsorted(ids[own], first_children[own]), -1).astype(np.int32)
            arrays["route"][~inner] = 0
            arrays.update(feature=arrays["column"], subsets=subsets)
            if not rules.counts_classes:
                arrays["class_rows"] = None
            tree = tree_of(arrays, settings, rules.target, rules.weight_exponent, weighted=rules.weighted)
            yield tree.pruned(self.taken[ids[own]] if rules.limits.max_leaves else inner)
