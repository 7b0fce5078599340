"""Each column's contribution to each prediction."""

from functools import cache, partial
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from fasttree.kernels.predict import shapley
from fasttree.kernels.table.source import Source
from fasttree.model.fitted import as_fitted
from fasttree.model.model import Model
from fasttree.model.tree import Tree
from fasttree.reference import documented
from fasttree.reference.functions import ANY_MODEL, ROWS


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
    columns_on_a_path = min(tree.max_depth, len(np.unique(tree.feature[~tree.is_leaf])))
    return _gauss_legendre(max((columns_on_a_path + 1) // 2, 1))


def _expectation(tree: Tree, predictions: NDArray[np.float64]) -> NDArray[np.float64]:
    weights = tree.weights()[tree.is_leaf]
    return (predictions[tree.is_leaf] * (weights / weights.sum())[:, None]).sum(axis=0)


def _of_group(
    model: Model, trees: tuple[Tree, ...], source: Source, n_jobs: int | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The values and the expectation of the plain sum of some trees."""
    predictions = [tree.predictions() for tree in trees]
    mirrored = trees[0].n_classes == 2  # the first class gains what the second loses
    payoffs = [np.ascontiguousarray(table[:, 1:] if mirrored else table) for table in predictions]
    kernel = partial(shapley.summed_values, trees, payoffs, list(map(_quadrature, trees)))
    values = model.run(source, n_jobs, kernel, sum(tree.n_nodes for tree in trees))
    expected = sum(map(_expectation, trees, predictions), np.zeros(1))
    return np.concatenate([0 - values, values], axis=2) if mirrored else values, expected


def contributions(model: Model, source: Source, n_jobs: int | None) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the (rows, input columns, raw scores) Shapley values, and the base value of each raw score."""
    combination, offsets = model.combination, model.offsets(source)
    by_group, expected = zip(*(_of_group(model, trees, source, n_jobs) for trees in model.groups()), strict=True)
    values = by_group[0] if len(by_group) == 1 else np.concatenate(by_group, axis=2)
    values = model.schema.credited(values.swapaxes(0, 1)).swapaxes(0, 1)
    divisor = combination.divisor(len(model.trees))
    values /= divisor
    if offsets is not None:
        values[:, combination.offset, 0] += offsets
    return values, np.concatenate(expected) / divisor + (combination.start or 0)


@documented(ROWS, ANY_MODEL)
def shap_values(model: Any, X: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each column's contribution to each prediction, by exact path-dependent TreeSHAP.

    Returns
    -------
    values : ndarray
        (rows, columns), with a last axis for a classifier's classes or for several outputs. Columns are in the order
        of training.
    base_values : ndarray
        Without the axis of columns. A row's values and its base value add up to `predict_proba`, or to a regressor's
        `predict`. For boosting they add up to the raw score, of which two classes have one, and so no last axis.
        The contribution of an `offset_feature` is its value.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeRegressor().fit([[1], [2]], [10, 30])
    >>> [part.tolist() for part in fasttree.shap_values(tree, [[2]])]
    [[[10.0]], [20.0]]
    """
    fitted = as_fitted(model)
    model = fitted.model
    if len(model.classes) > 1:
        raise ValueError("shap_values cannot take a classifier with several outputs. Fit one for each output.")
    values, base = contributions(model, fitted.encode(X), fitted.n_jobs)
    base_values = np.tile(base, (len(values), 1))
    has_axis = values.shape[2] > 1 or model.trees[0].n_classes
    return (values, base_values) if has_axis else (values[..., 0], base_values[:, 0])
