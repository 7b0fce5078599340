"""Pruning, for a tree of any algorithm."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derived_columns
from fasttree.kernels.base.logarithm import logarithms
from fasttree.kernels.base.team import Team
from fasttree.kernels.tree import error_based, prune, topology
from fasttree.learn.dataset import Dataset
from fasttree.model.model import Model
from fasttree.model.row_ends import RowEnds
from fasttree.model.tree import Tree, narrowed

_TIE = 1e-11
_LEAST_PROBABILITY = 2.0**-52  # for log loss, which would be infinite at 0


class Path(NamedTuple):
    alphas: NDArray[np.float64]
    impurities: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class WeakestLinks:
    """The nested trees of cost-complexity pruning."""

    tree: Tree
    alphas: NDArray[np.float64]  # by node: the least alpha at which it is no longer split
    path: Path

    def at(self, alpha: float) -> Tree:
        """Return the tree that is left at this price of a leaf."""
        return self.tree.pruned(self.alphas > alpha) if alpha > 0 else self.tree

    def totals(self, as_leaf: NDArray[np.float64], alphas: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return, for each of some sorted alphas, the sum of `as_leaf` over the leaves of its tree."""
        inner = ~self.tree.is_leaf
        changes = (as_leaf - self.tree.child_sums(as_leaf))[inner]
        first = np.maximum(np.searchsorted(alphas, self.alphas[inner]), np.searchsorted(alphas, 0, side="right"))
        return as_leaf[~inner].sum() + np.cumsum(np.bincount(first, changes, minlength=len(alphas) + 1))[:-1]


def weakest_links(tree: Tree) -> WeakestLinks:
    risks = tree.risks()
    alphas, rises, falls_alone = prune.weakest_links(tree, risks)
    steps = np.flatnonzero(falls_alone)
    steps = steps[np.argsort(alphas[steps], kind="stable")]
    impurities = risks[tree.is_leaf].sum() + np.append(0, np.cumsum(rises[steps]))
    return WeakestLinks(tree, topology.path_minimums(tree, alphas), Path(np.append(0, alphas[steps]), impurities))


def _class_losses(model: Model, counts: NDArray[np.float64], output: int, metric: str) -> NDArray[np.float64]:
    """Return each node's loss as a leaf. `counts` has a last column for classes that training did not see."""
    shares = model.probabilities(model.node_predictions, output)
    known, totals = counts[:, :-1], counts.sum(axis=1)
    nodes = np.arange(len(counts))
    if metric == "brier":
        return totals * (1 + (shares * shares).sum(axis=1)) - 2 * (known * shares).sum(axis=1)
    if metric == "log_loss":
        padded = np.column_stack([shares, np.zeros(len(shares))])
        return -(counts * logarithms(np.maximum(padded, _LEAST_PROBABILITY))).sum(axis=1)
    if metric == "cost" and model.costs is not None:
        return (known * model.costs.T[model.decide(shares)]).sum(axis=1)
    return totals - known[nodes, model.decide(shares)]


def held_out_losses(model: Model, held_out: Dataset, metric: str, n_jobs: int | None) -> NDArray[np.float64]:
    """Return each node's loss, as a leaf, on the held-out rows that reach it. A divided row counts in parts."""
    tree = model.trees[0]
    parts = RowEnds.of(model, with_derived_columns(model.schema, held_out.source, model.tested_columns), n_jobs)
    if not tree.n_classes:
        y, weights = held_out.y[parts.rows], held_out.row_weights()[parts.rows]
        return prune.regression_losses(tree, tree.criterion, parts.leaves, y, parts.shares * weights)
    losses = np.zeros(tree.n_nodes)
    for output, classes in enumerate(model.classes):
        counts = parts.class_sums(tree, held_out.y[:, output], len(classes) + 1, held_out.weights)
        losses += _class_losses(model, counts, output, metric)
    return losses / len(model.classes)


def pre_pruned(tree: Tree, losses: NDArray[np.float64]) -> Tree:
    """Keep a split only if its children, as leaves, have less loss than their parent."""
    return tree.pruned(tree.child_sums(losses) < losses - _TIE * np.abs(losses))


def reduced_error_pruned(tree: Tree, losses: NDArray[np.float64]) -> Tree:
    """Keep a split only if its pruned subtree has less held-out loss than a leaf."""
    return tree.pruned(prune.useful_splits(tree, losses))


def with_merged_leaves(model: Model) -> Model:
    """Return a classification tree without the splits below which every leaf decides as the split's own node does."""
    tree = model.trees[0]
    n_leaves, differs = topology.subtree_sums(tree, np.ones(tree.n_nodes)), np.zeros(tree.n_nodes, dtype=bool)
    for output in range(model.n_outputs):
        decisions = model.decide(model.probabilities(model.node_predictions, output))
        for moment in (decisions, decisions**2):  # numbers with this mean and no variance all equal it
            differs |= topology.subtree_sums(tree, moment) != n_leaves * moment
    return replace(model, trees=(tree.pruned(differs),))


def normal_quantile(confidence: float) -> tuple[float, float]:
    """Return the confidence as J48 holds it, in 32 bits, and the number of standard deviations for it."""
    confidence = max(float(np.float32(confidence)), 1e-15)
    return confidence, NormalDist().inv_cdf(1 - confidence) if confidence < 1 else 0.0


def error_pruned(tree: Tree, dataset: Dataset, confidence: float, raising: bool, team: Team) -> Tree:
    """Return the tree as C4.5 prunes it. `dataset` has the rows that it was grown on."""
    if tree.n_nodes == 1:
        return tree
    changed = replace(
        tree,
        feature=tree.feature.copy(),
        first_child=tree.first_child.copy(),
        threshold=tree.threshold.copy(),
        route=tree.route.copy(),
    )
    labels = np.ascontiguousarray(dataset.y[:, 0])
    value, class_rows, origin = error_based.prune_by_errors(
        changed, dataset.source, labels, dataset.weights, *normal_quantile(confidence), raising, team
    )
    changed = replace(
        changed,
        value=value,
        rows=class_rows.sum(axis=1),
        class_rows=None if tree.class_rows is None else class_rows,
        gain_scale=None if tree.gain_scale is None else tree.gain_scale[origin],
    ).pruned(~changed.is_leaf)
    kept_rows = None if changed.class_rows is None else narrowed(changed.class_rows)
    return replace(changed, value=narrowed(changed.value), rows=narrowed(changed.rows), class_rows=kept_rows)
