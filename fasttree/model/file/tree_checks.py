"""What must hold of a tree from outside before a kernel may see it. Kernels check no index."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.constants import BLEND, MISSING_LEFT, MULTIWAY, SAW_MISSING, SUBSET
from fasttree.model.combination import Combination
from fasttree.model.file.container import require
from fasttree.model.tree import BY_HAND, Tree

NOT_A_CATEGORY = -1
_ROUTE_BITS = SUBSET | MULTIWAY | MISSING_LEFT | SAW_MISSING | BLEND | BY_HAND
_CLASS_CRITERIA = ("gini", "entropy")
_REGRESSION_CRITERIA = ("squared_error", "poisson", "absolute_error", "newton")


def _cover_once(starts: NDArray[Any], sizes: NDArray[Any], first: int, end: int) -> bool:
    """Whether some ranges cover `first` to `end`, each place once."""
    order = np.argsort(starts, kind="stable")
    return np.array_equal(np.append(starts[order], end), np.append(first, first + np.cumsum(sizes[order])))


def _check_subsets(subsets: NDArray[np.int32], places: NDArray[np.float64], n_levels: NDArray[np.int64]) -> None:
    require(np.all((places >= 0) & (places < len(subsets)) & (places == np.rint(places))), "a subset is out of range")
    starts = places.astype(np.int64)
    sizes = subsets[starts].astype(np.int64) + 1
    require(np.all(sizes > 0) and _cover_once(starts, sizes, 0, len(subsets)), "subsets overlap or have wrong sizes")
    order = np.argsort(starts)
    is_level = np.ones(len(subsets), dtype=bool)
    is_level[starts] = False
    known = (subsets >= 0) & (subsets < np.repeat(n_levels[order], sizes[order]))
    require(np.all(known[is_level]), "a subset names a level that its column lacks")
    require(np.all((subsets[1:] > subsets[:-1])[is_level[1:] & is_level[:-1]]), "a subset is not sorted")


def _check_splits(tree: Tree, levels_by_column: NDArray[np.int64]) -> None:
    require(np.all(tree.first_child >= -1), "a child index is out of range")
    inner = np.flatnonzero(~tree.is_leaf)
    feature, threshold, route = tree.feature[inner], tree.threshold[inner], tree.route[inner]
    require(np.all((feature >= 0) & (feature < len(levels_by_column))), "a column index is out of range")
    subset, multiway, blend = ((route & bit) > 0 for bit in (SUBSET, MULTIWAY, BLEND))
    has_known_bits = (route | _ROUTE_BITS) == _ROUTE_BITS
    possible = has_known_bits & ~(subset & blend) & ~(multiway & ~blend)
    all_or_none_blend = blend.all() or not blend.any()
    require(possible.all() and all_or_none_blend, "a split is of an unknown kind")
    n_levels = levels_by_column[feature]
    require(np.array_equal(subset | multiway, n_levels != NOT_A_CATEGORY), "a split does not suit its column")
    require(np.all(threshold > -np.inf), "a threshold is not a number")
    require(np.all(((threshold == n_levels) & (n_levels > 1))[multiway]), "a split has not one branch for each level")
    first_child = tree.first_child[inner].astype(np.int64)
    require(
        np.all(first_child > inner) and _cover_once(first_child, np.where(multiway, n_levels, 2), 1, tree.n_nodes),
        "a child index is out of range, or a node has not exactly one parent",
    )
    _check_subsets(tree.subsets, threshold[subset], n_levels[subset])


def _check_statistics(tree: Tree) -> None:
    require(tree.criterion in (_CLASS_CRITERIA if tree.n_classes else _REGRESSION_CRITERIA), "a criterion is unknown")
    require(tree.n_classes or tree.stored_impurity is not None, "impurities are missing")
    out_of_place = tree.stored_weight if tree.n_classes else tree.class_rows
    require(out_of_place is None, "an array is out of place")
    amounts = [tree.rows, tree.class_rows, tree.stored_weight, tree.value if tree.n_classes else None]
    for array in amounts:
        if array is not None:
            with np.errstate(over="ignore"):
                sound = array.min() >= 0 and np.isfinite(array.reshape(tree.n_nodes, -1).sum(axis=1)).all()
            require(sound, "a count or a weight is negative or not finite")
    figures = [tree.value, tree.stored_impurity, tree.gain_scale]
    require(all(array is None or np.isfinite(array).all() for array in figures), "a node's figure is not finite")
    weights = tree.class_weights().sum(axis=2).min(axis=1) if tree.n_classes else tree.weights()
    may_be_empty = tree.is_leaf & bool(tree.n_classes and tree.route[0] & BLEND)
    require(tree.rows[0] > 0 and np.all((weights > 0) | may_be_empty), "a node has no weight")
    below = tree.child_sums(tree.weights())[~tree.is_leaf]
    require(np.all((below > 0) & (below < np.inf)), "the branches of a split have no weight")


def check_tree(tree: Tree, levels_by_column: NDArray[np.int64]) -> None:
    """Refuse a tree whose splits or figures are unsound. Its arrays must already have their types and shapes."""
    _check_splits(tree, levels_by_column)
    _check_statistics(tree)


def check_sum(combination: Combination, trees: Sequence[Tree], n_classes: int, n_outputs: int) -> None:
    """Refuse a sum that does not suit its trees or classes. The trees must have passed `check_tree`."""
    n_scores = len(combination.start)
    wanted = {"logistic": (2, 1), "softmax": (n_scores, n_scores)}.get(combination.link, (0, n_outputs))
    require(
        (n_classes, n_scores) == wanted and (n_outputs == 1 or not n_classes),
        "the link does not suit the classes or the start",
    )
    require(len(trees) % combination.n_groups == 0, "the last stage lacks trees")
    require(all(not tree.route[0] & BLEND for tree in trees), "a tree cannot be summed")
    largest = sum(map(abs, combination.start)) + sum(float(np.abs(tree.value).max()) for tree in trees)
    require(largest < np.inf, "a raw score could be infinite or not a number")
