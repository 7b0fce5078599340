"""Except on a wide sparse table, a column that is constant in a node does not count toward max_features."""

import numpy as np
import pytest
import scipy.sparse
from generate import nested_table, same_trees
from storages import STORAGES, forced

import fasttree


@pytest.mark.parametrize("storage", STORAGES)
def test_three_draws_find_the_three_columns_that_vary(storage):
    rng = np.random.default_rng(0)
    X = np.zeros((600, 30))
    X[:, [4, 11, 29]] = rng.random((600, 3))
    y = X.sum(axis=1) + rng.standard_normal(600) / 4
    limits = {"min_samples_leaf": 20, "max_depth": 4}  # so that no splits tie
    with forced(storage):
        drawn = fasttree.DecisionTreeRegressor(max_features=3, random_state=0, **limits).fit(X, y)
    assert same_trees(drawn, fasttree.DecisionTreeRegressor(**limits).fit(X, y))


@pytest.mark.parametrize(
    ("form", "n_columns", "chance"),
    [(np.asarray, 1025, 2 / 4), (scipy.sparse.csr_array, 1024, 2 / 4), (scipy.sparse.csr_array, 1025, 1 / 4)],
)
def test_the_best_of_four_varying_columns_is_among_two_draws_half_the_time(form, n_columns, chance):
    X = np.zeros((100, n_columns))
    X[:, :4] = np.random.default_rng(0).random((100, 4))
    forest = fasttree.RandomForestClassifier(1000, max_depth=1, max_features=2, bootstrap=False, random_state=0)
    roots = np.array([tree.feature[0] for tree in forest.fit(form(X), X[:, 2] > 0.5)._fitted().trees])
    # Where the constant columns count, nearly always the first that varies is the only one searched.
    assert np.mean(roots == 2) == pytest.approx(chance, abs=0.05)


@pytest.mark.parametrize("kind", [fasttree.DecisionTreeClassifier, fasttree.ExtraTreeClassifier])
@pytest.mark.parametrize("seed", range(3))
def test_the_draws_depend_on_neither_storage_nor_threads(kind, seed):
    X, y = nested_table(seed, 20_000 if seed == 0 else 1500)
    expected = kind(max_features=3, random_state=seed, n_jobs=1).fit(X, y)
    for storage in ("chosen", "codes") if kind is fasttree.ExtraTreeClassifier else STORAGES:
        with forced(storage, coarse_bins=255 if seed < 2 else 10):
            assert same_trees(kind(max_features=3, random_state=seed, n_jobs=3).fit(X, y), expected), storage
