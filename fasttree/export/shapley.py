"""Each column's contribution to each prediction."""

from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from fasttree.data.encoding import find_infinity
from fasttree.export.arguments import fitted_model
from fasttree.kernels.predict import shapley
from fasttree.kernels.predict.predictor import InfiniteValueError
from fasttree.model.threads import team_for
from fasttree.model.tree import Tree


@cache
def _gauss_legendre(n_points: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Points and weights on [0, 1]. NumPy's come from LAPACK, whose last bits vary by CPU, so they are
    rounded, and then polished with plain arithmetic."""
    x = np.ldexp(np.rint(np.ldexp(legendre.leggauss(n_points)[0], 32)), -32)
    polynomial = np.append(np.zeros(n_points), 1)
    slope = legendre.legder(polynomial)
    for _ in range(3):
        x = x - legendre.legval(x, polynomial) / legendre.legval(x, slope)
    return (x + 1) / 2, 1 / ((1 - x * x) * np.square(legendre.legval(x, slope)))


def _quadrature(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    columns_on_a_path = min(int(tree.depths().max()), len(np.unique(tree.feature[~tree.is_leaf])))
    return _gauss_legendre(max((columns_on_a_path + 1) // 2, 1))


def _expectation(tree: Tree, predictions: NDArray[np.float64]) -> NDArray[np.float64]:
    weights = tree.weights()[tree.is_leaf]
    return (predictions[tree.is_leaf] * (weights / weights.sum())[:, None]).sum(axis=0)


def shap_values(model: Any, X: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Exact path-dependent TreeSHAP for a tree or a forest, as `(values, base_values)`.

    `values` is (rows, columns), with a last axis for a classifier's classes or for several outputs;
    columns are in the order of training. `base_values` lacks the axis of columns. A row's values and its
    base value add up to `predict_proba`, or to a regressor's `predict`.
    """
    fitted = fitted_model(model)
    if len(fitted.classes) > 1:
        raise ValueError("shap_values cannot take a classifier with several outputs. Fit one for each output.")
    source, trees = model._encode(fitted, X), fitted.trees
    predictions = [tree.predictions() for tree in trees]
    base = sum(map(_expectation, trees, predictions), np.zeros(1)) / len(trees)
    mirrored = trees[0].n_classes == 2  # the first class gains what the second loses
    payoffs = [np.ascontiguousarray(table[:, 1:] if mirrored else table) for table in predictions]
    try:
        with team_for(model.n_jobs, source.n_rows * sum(tree.n_nodes for tree in trees)) as team:
            values = shapley.summed_values(trees, payoffs, list(map(_quadrature, trees)), source, team)
    except InfiniteValueError:
        raise find_infinity(fitted.schema, source) from None
    values /= len(trees)
    if mirrored:
        values = np.concatenate([0 - values, values], axis=2)
    base_values = np.tile(base, (source.n_rows, 1))
    return (values, base_values) if fitted.classes or fitted.n_outputs > 1 else (values[..., 0], base_values[:, 0])
