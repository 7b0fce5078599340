"""A tree or a forest as scikit-learn's own class, for the tools that know no other."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn import tree as their_trees
from sklearn.tree._tree import NODE_DTYPE
from sklearn.tree._tree import Tree as TheirTree

from fasttree.data.schema import Schema
from fasttree.export.text import printed_values
from fasttree.export.tree_view import TreeView
from fasttree.kernels.base.constants import BLEND, SAW_MISSING
from fasttree.kernels.table.source import Source
from fasttree.kernels.tree import topology
from fasttree.model.fitted import FittedModel, as_fitted
from fasttree.model.model import Model
from fasttree.model.tree import Tree

_FITTED = ("classes_", "n_classes_", "n_features_in_", "feature_names_in_", "n_outputs_", "max_features_")
_SAME_DECIMAL = 1e-15  # relative: a midpoint of two decimals is this near the decimal that it stands for
_LOSES_HUNDREDTHS = 2.0**17
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def _check_convertible(model: Model) -> None:
    if model.combination.sums:
        raise TypeError("to_sklearn converts a tree or a forest, not a boosted model. Use export_onnx or shap_values.")
    if model.costs is not None:
        raise ValueError("scikit-learn's trees cannot decide by costs. Fit without them, or with class_weight instead.")
    columns, tested = model.schema.inputs.columns, model.tested_columns
    if tested and tested[-1] >= len(columns):
        raise ValueError(
            f"scikit-learn's trees cannot derive the column {model.schema.names[tested[-1]]!r}. Add it to X, and fit "
            "again without derived_features."
        )
    for position in (*tested, *range(len(columns))):
        column = columns[position]
        has_text = model.withheld.get(position) == "text" or any(isinstance(level, str) for level in column.levels)
        is_idle = column.has_levels and position not in tested and not has_text
        if column.kind not in ("number", "boolean") and not is_idle:
            raise ValueError(
                f"scikit-learn's trees take only numbers, and column {column.name!r} holds "
                f"{'levels' if column.has_levels else 'dates or times'}. Encode it as numbers, and fit again."
            )
    for tree in model.trees:
        divided = tree.feature[(tree.route & BLEND > 0) & (tree.route & SAW_MISSING > 0)]
        if len(divided):
            raise ValueError(
                f"scikit-learn cannot divide a row among branches, as this tree does at a gap in column "
                f"{columns[divided[0]].name!r}. Fill the gaps, or use DecisionTreeClassifier."
            )


def _as_float32(numbers: NDArray[np.float64]) -> NDArray[np.float32]:
    return np.clip(numbers, -_LARGEST_FLOAT32, _LARGEST_FLOAT32).astype(np.float32)


def _nearest_decimals(thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    """The shortest decimals that round to the same float32."""
    return _as_float32(thresholds).astype(str).astype(np.float64)


def _for_float32(thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return thresholds that keep a short decimal on its side once X is rounded to float32.

    A value of 2.45 goes left of a threshold of 2.45, and must still do so as 2.4500000477.
    """
    rounded, decimals = _as_float32(thresholds).astype(np.float64), _nearest_decimals(thresholds)
    is_decimal = np.abs(decimals - thresholds) <= _SAME_DECIMAL * np.abs(decimals)
    left, right = np.maximum(thresholds, rounded), np.minimum(thresholds, np.nextafter(rounded, -np.inf))
    return np.where(is_decimal, np.where(decimals <= thresholds, left, right), thresholds)


def _their_tree(model: Model) -> TheirTree:
    view, tree = TreeView(model), model.trees[0]
    nodes = np.zeros(tree.n_nodes, dtype=NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = view.children_left, view.children_right
    for name in ("feature", "threshold", "impurity", "n_node_samples", "weighted_n_node_samples"):
        nodes[name] = getattr(view, name)
    inner, weights = ~tree.is_leaf, view.weighted_n_node_samples
    nodes["threshold"][inner] = _for_float32(tree.threshold[inner])
    nodes["missing_go_to_left"] = (
        weights[view.children_left] > weights[view.children_right] if model.blends else view.missing_go_to_left
    )
    theirs = TheirTree(view.n_features, view.n_classes, view.n_outputs)
    theirs.__setstate__({"max_depth": view.max_depth, "node_count": len(nodes), "nodes": nodes, "values": view.value})
    return theirs


def _refuse_fine_thresholds(schema: Schema, trees: tuple[Tree, ...]) -> None:
    """Raise if rounding X to float32 is likely to move a row across a threshold.

    A model keeps no rows, so each threshold is judged by its own digits.
    """
    cuts = [~tree.is_leaf & np.isfinite(tree.threshold) for tree in trees]
    columns = np.concatenate([tree.feature[cut] for tree, cut in zip(trees, cuts, strict=True)])
    thresholds = np.concatenate([tree.threshold[cut] for tree, cut in zip(trees, cuts, strict=True)])
    below, given, decimals = np.floor(thresholds), _for_float32(thresholds), _nearest_decimals(thresholds)
    merges_wholes = (_as_float32(below) > given) | (_as_float32(below + 1) <= given)
    is_short = np.char.str_len(np.char.strip(_as_float32(thresholds).astype(str), "-0.")) <= 4
    is_inexact = np.abs(decimals - thresholds) > _SAME_DECIMAL * np.abs(decimals)
    beside_round = is_short & is_inexact  # it rounds to a short decimal, which is likely to be a value of X
    # A midpoint of two float32 numbers has few bits more than they have.
    from_doubles = np.ldexp(np.frexp(thresholds)[0], 36) % 1 > 0
    among_fractions = (np.abs(thresholds) >= _LOSES_HUNDREDTHS) | (beside_round & from_doubles)
    too_fine = np.flatnonzero(np.where(schema.whole[columns], merges_wholes, among_fractions))
    if len(too_fine):
        name, threshold = schema.names[columns[too_fine[0]]], printed_values.exact(thresholds[too_fine[0]])
        raise ValueError(
            f"scikit-learn rounds X to float32, which can move a value of column {name!r} across the threshold "
            f"{threshold}. Subtract an offset from the column, or cast it to float32, and fit again; or give the rows "
            "as X=, to have them checked instead."
        )


def _refuse_moved_rows(model: Model, source: Source, n_jobs: int | None) -> None:
    """Raise if scikit-learn would send one of these rows to another leaf."""
    for position in model.tested_columns:
        if model.blends and np.isnan(source.column(position)).any():
            raise ValueError(
                f"scikit-learn cannot divide a row among branches, as this tree does at the gaps that X has in column "
                f"{model.schema.names[position]!r}. Fill the gaps, or use DecisionTreeClassifier."
            )
    moved, culprits = np.zeros(source.n_rows, dtype=bool), []
    rounded = Source([_as_float32(source.column(c)) for c in range(source.n_columns)])
    for t, tree in enumerate(model.trees):
        ours = model.member(t)
        theirs = replace(ours, trees=(replace(tree, threshold=_for_float32(tree.threshold)),))
        before, after = ours.leaves(source, n_jobs)[:, 0], theirs.leaves(rounded, n_jobs)[:, 0]
        moved |= before != after
        if np.any(before != after):
            row = np.argmax(before != after)
            one, other = (topology.paths(tree, leaves[[row]])[1] for leaves in (before, after))
            culprits.append(tree.feature[np.intersect1d(one, other)[-1]])  # where the two paths part
    if culprits:
        raise ValueError(
            f"scikit-learn rounds X to float32, which sends {moved.sum():,} of these {len(moved):,} rows to another "
            f"leaf, the first by column {model.schema.names[culprits[0]]!r}. Subtract an offset from the column, or "
            "cast it to float32, and fit again."
        )


def _their_parameters(fitted: FittedModel, names: Iterable[str]) -> dict[str, Any]:
    """Return the parameters that scikit-learn's class has too, in the forms that it takes."""
    shared = {name: fitted.parameters[name] for name in names if name in fitted.parameters}
    if shared.get("splitter", "best") not in ("best", "random"):
        shared["splitter"] = "best"
    directions = shared.get("monotonic_cst")
    if isinstance(directions, Mapping):
        shared["monotonic_cst"] = [directions.get(name, 0) for name in fitted.model.schema.inputs.names]
    return shared


def _converted(estimator: Any) -> Any:
    """Return scikit-learn's twin of an estimator. The fitted attributes have the same names in both libraries."""
    fitted = as_fitted(estimator)
    if fitted.kind.family == "forest":
        theirs = getattr(ensemble, fitted.kind.name)()
        theirs.estimators_ = [_converted(member) for member in estimator.estimators_]
        theirs.estimator_ = theirs.estimator
    else:
        name = fitted.kind.name
        if not hasattr(their_trees, name):
            name = "DecisionTreeClassifier" if fitted.kind.classifies else "DecisionTreeRegressor"
        theirs = getattr(their_trees, name)(criterion=fitted.model.trees[0].criterion)
        theirs.tree_ = _their_tree(fitted.model)
    attributes = {name: getattr(estimator, name) for name in _FITTED if hasattr(estimator, name)}
    vars(theirs).update(copy.deepcopy(_their_parameters(fitted, theirs.get_params(deep=False)) | attributes))
    return theirs


def to_sklearn(model: Any, *, X: Any = None) -> Any:
    """The same tree or forest as scikit-learn's own class, for shap, dtreeviz, skl2onnx and the like.

    Parameters
    ----------
    model : estimator
        A fitted tree or forest whose columns are all numbers, without `costs`.
    X : table, default=None
        Rows to check. scikit-learn rounds X to float32, and the model is refused if a row then reaches another
        leaf. Without rows, it is refused where a threshold itself shows that danger.

    Returns
    -------
    estimator
        Of the class with the same name, and the same node numbers. A tree that it lacks gives a `DecisionTree…`.

    Examples
    --------
    >>> from fasttree import DecisionTreeRegressor, to_sklearn
    >>> tree = DecisionTreeRegressor().fit([[1], [2], [3]], [10, 10, 40])
    >>> to_sklearn(tree).predict([[2], [3]]).tolist()
    [10.0, 40.0]
    """
    fitted = as_fitted(model)
    _check_convertible(fitted.model)
    if X is None:
        _refuse_fine_thresholds(fitted.model.schema, fitted.model.trees)
    else:
        _refuse_moved_rows(fitted.model, fitted.model.encode(X, fitted.name), fitted.n_jobs)
    return _converted(model)
