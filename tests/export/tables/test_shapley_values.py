import itertools
import math

import numpy as np
import pytest
from awkward import deep_tree, fitted_case, seeds
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix

import fasttree
from fasttree.kernels.base.constants import BLEND, MISSING_LEFT, MULTIWAY, SUBSET


def expectation(tree, row, known, node=0):
    """What a tree predicts when only some columns are known, and the others follow the training weights."""
    children = list(tree.children(node))
    if not children:
        return tree.predictions()[node]
    cell, route = row[tree.feature[node]], tree.route[node]
    if tree.feature[node] not in known or (np.isnan(cell) and route & BLEND):
        weights = tree.weights()[children]
        return np.average([expectation(tree, row, known, child) for child in children], axis=0, weights=weights)
    gap_side = 0 if route & MISSING_LEFT else 1
    if np.isnan(cell):
        branch = gap_side
    elif route & SUBSET:
        branch = 1 - gap_side if cell in tree.listed_levels(node) else gap_side
    else:
        branch = int(cell) if route & MULTIWAY else int(cell > tree.threshold[node])
    return expectation(tree, row, known, children[branch])


def raw_scores(model, row, known):
    terms, start = [expectation(tree, row, known) for tree in model.trees], model.combination.start
    return start + np.reshape(terms, (-1, len(start))).sum(axis=0) if start else np.mean(terms, axis=0)


def by_definition(model, row):
    n = len(row)
    coalitions = [frozenset(known) for size in range(n + 1) for known in itertools.combinations(range(n), size)]
    worth = {known: raw_scores(model, row, known) for known in coalitions}
    values = [
        sum(
            (worth[known | {c}] - worth[known]) / (n * math.comb(n - 1, len(known)))
            for known in worth
            if c not in known
        )
        for c in range(n)
    ]
    return np.array(values), worth[frozenset()]


def check_against_definition(model, X):
    values, base = fasttree.shap_values(model, X)
    fitted = model._fitted()
    for k, row in enumerate(model._encode(fitted, X).rows(0, len(X))):
        expected_values, expected_base = by_definition(fitted, row)
        assert_allclose(values[k].reshape(expected_values.shape), expected_values, atol=1e-12)
        assert_allclose(np.ravel(base[k]), expected_base, atol=1e-12)


@given(seeds)
def test_values_are_those_of_the_definition(seed):
    model, _, _, _, probes = fitted_case(seed)
    check_against_definition(model, probes.sample(2, random_state=seed))
    values, base = fasttree.shap_values(model, probes)
    total = getattr(model, "decision_function", getattr(model, "predict_proba", model.predict))(probes)
    assert_allclose(
        values.sum(axis=1) + base, np.log(total) if getattr(model, "loss", "") == "poisson" else total, atol=1e-6
    )


def test_paths_with_many_columns_and_several_outputs():
    X = np.random.default_rng(0).normal(size=(60, 7))
    y = np.stack([np.prod(X[:, :4], axis=1), np.exp(X.sum(axis=1) / 3)], axis=1)
    model = fasttree.ExtraTreeRegressor(random_state=0).fit(X, y)
    assert fasttree.shap_values(model, X)[0].shape == (60, 7, 2)
    check_against_definition(model, X[:2])


def test_long_paths_lose_no_precision():
    model, X = deep_tree(1500)
    values, base = fasttree.shap_values(model, X[::50])
    assert_allclose(values.sum(axis=1) + base, model.predict_proba(X[::50]), atol=1e-10)
    wide = np.eye(300)
    model = fasttree.DecisionTreeClassifier().fit(wide, np.arange(300) % 2)
    assert model.get_depth() >= 150
    values, base = fasttree.shap_values(model, wide[::10])
    assert_allclose(values.sum(axis=1) + base, model.predict_proba(wide[::10]), atol=1e-10)


def test_threads_batches_and_sparseness_change_nothing():
    X = np.random.default_rng(1).normal(size=(150, 6)).clip(0)
    X[:, 5] = 0
    model = fasttree.RandomForestRegressor(5, random_state=0, n_jobs=1).fit(X, X[:, 0] * X[:, 1])
    values, base = fasttree.shap_values(model, X)
    assert (values.shape, base.shape) == ((150, 6), (150,))
    assert not values[:, 5].any()
    assert_array_equal(fasttree.shap_values(model.set_params(n_jobs=4), X)[0], values)
    assert_array_equal(fasttree.shap_values(model, X[7:8])[0], values[7:8])
    assert_array_equal(fasttree.shap_values(model, csr_matrix(X))[0], values)
    assert fasttree.shap_values(model, X[:0])[0].shape == (0, 6)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="'feature_0' contains infinity, in row 1"):
        fasttree.shap_values(deep_tree(4)[0], np.array([[0], [np.inf]]))
    with pytest.raises(ValueError, match="several outputs"):
        fasttree.shap_values(fasttree.DecisionTreeClassifier().fit([[0], [1]], [[0, 1], [1, 0]]), [[0]])
