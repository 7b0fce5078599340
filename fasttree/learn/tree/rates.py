"""Predictions that can be trusted, for a tree that has been counted on real rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fasttree.learn.monotonic import keep_monotonic
from fasttree.learn.tree.grow import are_whole
from fasttree.learn.tree.learner import ROUNDING_TIE
from fasttree.model.model import Model
from fasttree.model.tree import Tree

CLEARLY = 4  # the square of two standard errors


def weight_of_a_row(weights: NDArray[np.float64] | None) -> float:
    """Return the weight that stands for one observation. Whole numbers are taken as counts."""
    if weights is None:
        return 1.0
    return float(weights.min() if are_whole(weights) else weights.mean())


def with_shrunk_rates(model: Model, prior_weight: float, directions: NDArray[np.int8] | None = None) -> Model:
    """Return a tree whose nodes predict as if each had `prior_weight` more, at its parent's probabilities.

    Its counts of rows and its impurities stay the real ones. The means of a quantity are only held to `directions`.
    """
    tree = model.trees[0]
    rates, weights = tree.predictions().astype(np.float64), tree.weights()[:, None]
    if tree.n_classes:
        parents, depths, trust = tree.parents(), tree.depths(), weights / (weights + prior_weight)
        for depth in range(1, depths.max() + 1):
            nodes = depths == depth
            rates[nodes] = trust[nodes] * rates[nodes] + (1 - trust[nodes]) * rates[parents[nodes]]
    if directions is not None:
        keep_monotonic(tree.first_child, tree.feature, rates[:, -1], directions)
        if tree.n_classes:
            rates[:, 0] = 1 - rates[:, 1]
    if not tree.n_classes:
        return replace(model, trees=(replace(tree, value=rates),))
    shrunk = replace(tree, value=rates * weights, class_rows=tree.class_counts(), stored_impurity=tree.impurities())
    return replace(model, trees=(shrunk,), class_tie=ROUNDING_TIE)


def _differ_clearly(tree: Tree, node: int, row_weight: float) -> bool:
    """Tell whether the rows of a node's two children differ by more than chance: a chi-squared or an F test."""
    children = list(tree.children(node))
    if not tree.n_classes:
        weights, impurities = tree.weights() / row_weight, tree.impurities()
        fall = weights[node] * impurities[node] - (weights[children] * impurities[children]).sum()
        return bool(fall > CLEARLY * impurities[node])
    counts = tree.value[children][:, tree.value[node] > 0] / row_weight
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    more_degrees = max(counts.shape[1] - 2, 0)
    return bool(((counts - expected) ** 2 / expected).sum() > CLEARLY + more_degrees)


def without_idle_splits(shrunk: Model, counted: Tree, row_weight: float) -> Model:
    """Merge neighbouring leaves that decide alike, unless they clearly differ in the tree as it was `counted`."""
    tree, predictions = shrunk.trees[0], shrunk.node_predictions
    decisions = shrunk.decide(predictions) if shrunk.classes else np.zeros(tree.n_nodes)
    is_split = ~tree.is_leaf
    for node in np.flatnonzero(is_split)[::-1]:
        left, right = tree.children(node)
        if not (is_split[left] or is_split[right]) and decisions[left] == decisions[right] == decisions[node]:
            are_equal = np.allclose(predictions[left], predictions[right], rtol=ROUNDING_TIE, atol=0)
            is_split[node] = not are_equal and _differ_clearly(counted, node, row_weight)
    return replace(shrunk, trees=(tree.pruned(is_split),))
