"""The counts and predictions of a tree whose splits are given, from any rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.constants import SAW_MISSING
from fasttree.kernels.split.criteria import traits
from fasttree.kernels.tree import prune
from fasttree.learn.dataset import Dataset
from fasttree.model.model import Model
from fasttree.model.row_ends import RowEnds
from fasttree.model.tree import Tree, narrowed

_TOKEN_SHARE = 2.0**-60  # of an ancestor's weight: it lets a node without rows predict, and shows in no sum


def _routing_only(model: Model, tree: Tree, weights: NDArray[np.float64]) -> Model:
    """Return a model that only routes rows, and divide those with a gap by these weights of the nodes."""
    routing = (tree.feature, tree.first_child, tree.threshold, tree.route, tree.subsets)
    return Model(model.schema, (Tree("gini", 1, 1, *routing, value=weights[:, None].copy(), rows=weights),))


def _sent_down(model: Model, dataset: Dataset, gaps: dict[int, NDArray[np.bool_]], n_jobs: int | None) -> RowEnds:
    """Return where the rows end.

    ID3 and C4.5 divide a row with a gap as the known rows go, so each depth waits for the weights of the one above.
    """
    tree, weights = model.trees[0], np.ones(model.trees[0].n_nodes)
    if not (gaps and model.blends):
        return RowEnds.of(_routing_only(model, tree, weights), dataset.source, n_jobs)
    depths, parents = tree.depths(), tree.parents()
    for depth in range(1, depths.max() + 1):
        parts = RowEnds.of(_routing_only(model, tree, weights), dataset.source, n_jobs)
        branches = tree.nearest(depths == depth)[parts.leaves]
        is_known, columns = branches >= 0, tree.feature[parents[branches]]
        for column, is_gap in gaps.items():
            is_known &= (columns != column) | ~is_gap[parts.rows]
        amounts = parts.shares * dataset.row_weights()[parts.rows]
        known = np.bincount(branches[is_known], amounts[is_known], tree.n_nodes).astype(np.float64)
        weights = np.where((depths == depth) & (tree.child_sums(known)[parents] > 0), known, weights)
    return RowEnds.of(_routing_only(model, tree, weights), dataset.source, n_jobs)


def _medians(tree: Tree, parts: RowEnds, y: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each node's weighted median: the midpoint of two values, if exactly half of the weight lies below."""
    order = np.argsort(y[parts.rows], kind="stable")
    nodes, y, weights = parts.leaves[order], y[parts.rows[order]], weights[parts.rows[order]]
    medians, depths, parents = np.zeros(tree.n_nodes), tree.depths(), tree.parents()
    for depth in range(depths[nodes].max(), -1, -1):
        here = np.flatnonzero(depths[nodes] == depth)
        here = here[np.argsort(nodes[here], kind="stable")]
        found, starts, places = np.unique(nodes[here], return_index=True, return_inverse=True)
        running = np.cumsum(weights[here] / np.bincount(places, weights[here])[places])  # by 1 in each node
        halves = np.append(0, running)[starts] + 0.5
        low, high = (y[here[np.searchsorted(running, halves + slack)]] for slack in (-1e-9, 1e-9))
        medians[found], nodes[here] = low / 2 + high / 2, parents[nodes[here]]
    return medians


def _above_zero(tree: Tree, rates: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return Poisson rates, with none of 0, under which no count could ever occur.

    A node whose counts are all 0 is given one more row, at the rate of its nearest ancestor with some count.
    """
    ancestors = tree.nearest((rates > 0) | (np.arange(tree.n_nodes) == 0))
    return np.where(rates > 0, rates, rates[ancestors] / (tree.rows + 1.0))


def _regression_statistics(tree: Tree, parts: RowEnds, dataset: Dataset) -> dict[str, Any]:
    weights = dataset.row_weights()
    totals = parts.sums(tree, weights)
    divisors = np.where(totals > 0, totals, 1)
    if traits(tree.criterion)["adds_up"]:
        outputs = [parts.sums(tree, weights * y) / divisors for y in dataset.y.T]
    else:
        outputs = [_medians(tree, parts, y, weights) for y in dataset.y.T]
    if traits(tree.criterion)["needs_sum"]:
        outputs = [_above_zero(tree, rates) for rates in outputs]
    value = np.stack(outputs, axis=1)
    losses = prune.regression_losses(
        replace(tree, value=value), tree.criterion, parts.leaves, dataset.y[parts.rows], weights[parts.rows]
    )
    return {"value": value, "stored_weight": totals, "stored_impurity": np.maximum(losses, 0) / divisors}


def _class_statistics(tree: Tree, parts: RowEnds, dataset: Dataset) -> dict[str, Any]:
    value, class_rows = (
        np.hstack([parts.class_sums(tree, labels, tree.n_classes, weights) for labels in dataset.y.T])
        for weights in (dataset.weights, None)
    )
    return {"value": value, "class_rows": class_rows, "stored_impurity": None}


def _with_empty_nodes_filled(tree: Tree, blends: bool) -> Tree:
    """Let a node without rows predict as its nearest ancestor with some. Only a blended leaf may have no weight."""
    has_rows = tree.rows > 0
    sources = tree.nearest(has_rows)
    may_be_weightless = blends & tree.is_leaf & has_rows[tree.parents()]
    scales = np.where(has_rows, 1, np.where(may_be_weightless, 0, _TOKEN_SHARE))
    if tree.n_classes:
        value = tree.value[sources] * scales[:, None]
        class_rows = None if tree.class_rows is None or np.array_equal(value, tree.class_rows) else tree.class_rows
        return replace(tree, value=narrowed(value), class_rows=None if class_rows is None else narrowed(class_rows))
    weights = tree.weights()[sources] * scales
    return replace(
        tree, value=tree.value[sources], stored_weight=None if np.array_equal(weights, tree.rows) else weights
    )


def recounted(model: Model, dataset: Dataset, n_jobs: int | None) -> Model:
    """Return the same splits, with every count, weight, impurity and prediction from these rows."""
    had_gaps, whole, gaps = model.schema.had_gaps.copy(), model.schema.whole.copy(), {}
    for position in model.tested_columns:
        column = dataset.source.column(position)
        whole[position] &= not np.any(column != np.floor(column), where=~np.isnan(column))
        if np.isnan(column).any():
            had_gaps[position], gaps[position] = True, np.isnan(column)
    trees = []
    for t, tree in enumerate(model.trees):
        parts = _sent_down(model.member(t), dataset, gaps, n_jobs)
        route = tree.route.copy()
        for position, is_gap in gaps.items():
            route[(tree.feature == position) & (parts.sums(tree, is_gap) > 0)] |= SAW_MISSING
        if tree.n_classes:
            statistics = _class_statistics(tree, parts, dataset)
        else:
            statistics = _regression_statistics(tree, parts, dataset)
        counted = replace(tree, route=route, rows=narrowed(parts.sums(tree)), **statistics)
        trees.append(_with_empty_nodes_filled(counted, model.blends))
    return replace(model, schema=model.schema.with_observed(had_gaps, whole), trees=tuple(trees))
