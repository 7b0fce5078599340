"""Forests on a cluster: against one machine's, and against its trees grown on the same draws."""

import numpy as np
import pytest
from cluster_tools import assert_same_model, coarse_table, cut, fit_both, on_cluster
from generate import nested_table, same_trees, trees_of
from scipy import stats

import fasttree
from fasttree.kernels.cluster.shard import Bootstrap

pytestmark = pytest.mark.usefixtures("client")


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_without_a_bootstrap_the_forest_is_that_of_one_machine(name):
    X, y = coarse_table(500, n_classes=3 * name.endswith("Classifier"))
    X["never"], X["rare"] = 0, np.arange(500) % 97 == 0  # nodes that draw only these must draw again
    parameters = {"n_estimators": 6, "bootstrap": False, "max_features": 2, "max_depth": 5, "random_state": 3}
    assert_same_model(*fit_both(name, X, y, [120, 120, 400], **parameters), rtol=1e-9)


def test_constant_columns_use_up_no_draw_on_a_cluster_either():
    X, y = nested_table(0, 3000)
    parameters = {"n_estimators": 6, "bootstrap": False, "max_features": 3, "max_depth": 8, "random_state": 0}
    assert_same_model(*fit_both("RandomForestClassifier", X, y, [700, 2000], max_bins=None, **parameters))


@pytest.mark.parametrize("weighted", [False, True])
def test_each_tree_is_that_of_one_machine_on_its_draws(weighted):
    X, y = coarse_table(1500)
    weights = np.random.default_rng(0).uniform(0.5, 3, 1500) if weighted else None
    shared = {"max_depth": 5, "max_features": 3, "categorical_split": "exact"}
    forest = on_cluster.DaskRandomForestClassifier(4, max_samples=1200, random_state=0, **shared)
    forest.fit(*(cut(data, [100, 900]) for data in (X, y, weights)))
    bootstrap = Bootstrap(0, 1500, 1200 / (weights.sum() if weighted else 1500), weights)
    for member in forest.estimators_:
        draws = bootstrap.counts(member.random_state)
        alone = fasttree.DecisionTreeClassifier(max_bins=255, random_state=member.random_state, **shared).fit(
            X, y, draws
        )
        for field in ("feature", "first_child", "value", "rows"):
            np.testing.assert_array_equal(getattr(trees_of(member)[0], field), getattr(trees_of(alone)[0], field))


def test_the_forest_depends_on_the_seed_but_not_on_partitions_or_memory():
    X, y = coarse_table(3000)

    def fit(cuts, **parameters):
        return on_cluster.DaskRandomForestClassifier(5, max_depth=3, **parameters).fit(cut(X, cuts), cut(y, cuts))

    whole = fit([], random_state=0)
    assert same_trees(whole, fit([1, 1700], random_state=0, memory_budget=40_000))
    assert not same_trees(whole, fit([], random_state=1))


@pytest.mark.parametrize(("name", "n_classes"), [("RandomForestClassifier", 2), ("RandomForestRegressor", 0)])
def test_on_a_table_sorted_by_its_target_a_forest_scores_as_on_one_machine(name, n_classes):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((90_000, 3))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.standard_normal(90_000)
    y = y > 0 if n_classes else y
    train = np.argsort(y[:30_000], kind="stable")
    parameters = {"n_estimators": 12, "max_depth": 7, "max_features": 2, "random_state": 0}
    spread, local = fit_both(name, X[train], y[train], [10_000, 20_000], **parameters)
    scores = [model.score(X[30_000:], y[30_000:]) for model in (spread, local)]
    assert scores[1] > 0.85
    assert abs(scores[0] - scores[1]) < 0.005


def test_a_tree_that_draws_no_row_draws_again():
    X, y = np.array([[0.0], [1.0]]), np.array([3.0, 5.0])
    forest = on_cluster.DaskRandomForestRegressor(8, max_samples=1, random_state=1).fit(cut(X, [1]), cut(y, [1]))
    assert any(not Bootstrap(0, 2, 0.5, None).counts(tree.random_state).any() for tree in forest.estimators_)
    assert all(3 <= tree.predict(X)[0] <= 5 for tree in forest.estimators_)


@pytest.mark.parametrize("rate", [0.05, 1, 7, 100])
def test_draws_are_poisson_and_independent(rate):
    n = 100_000
    first, second = (Bootstrap(2**33, n, rate, None).counts(seed) for seed in (0, 1))
    values = np.arange(first.max() + 1)
    observed = np.cumsum(np.bincount(first.astype(int))) / n
    assert np.abs(observed - stats.poisson.cdf(values, rate)).max() < 2 / np.sqrt(n)
    assert abs(np.corrcoef(first, second)[0, 1]) < 4 / np.sqrt(n)
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 4 / np.sqrt(n)
    np.testing.assert_array_equal(Bootstrap(2**33 + 500, 100, rate, None).counts(0), first[500:600])
    assert not np.array_equal(Bootstrap(0, n, rate, None).counts(0), first)
