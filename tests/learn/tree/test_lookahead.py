"""`splitter="lookahead"` against brute force and against the greedy tree."""

import functools

import numpy as np
import oracle
import pandas as pd
import pytest
import scipy.sparse
from generate import KINDS, random_table, random_weights, rows_by_node, same_trees, target_for, trees_of
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]


def tree_for(criterion, splitter="lookahead", **parameters):
    kind = DecisionTreeClassifier if criterion in ("gini", "entropy") else DecisionTreeRegressor
    return kind(criterion=criterion, splitter=splitter, **parameters)


def leaf_loss(criterion, y, weights, rows):
    values, own = y[rows].tolist(), weights[rows].tolist()
    if criterion not in ("gini", "entropy"):
        return oracle.loss(criterion, values, own)
    error = sum(own) - max(oracle.class_weights(values, own).values())
    return 0.5 * error + (0.5 if criterion == "gini" else 0.25) * oracle.loss(criterion, values, own)


def training_loss(model, X, y, weights):
    leaves = model.apply(X)
    return sum(leaf_loss(model.criterion, y, weights, np.flatnonzero(leaves == leaf)) for leaf in np.unique(leaves))


def least_loss(criterion, X, y, n_leaves):
    naive, ones = oracle.Cart(X.T.tolist(), [y.tolist()], [1.0] * len(y), criterion), np.ones(len(y))

    @functools.cache
    def best(rows, leaves):
        losses = [leaf_loss(criterion, y, ones, list(rows))]
        for column in range(X.shape[1] if leaves > 1 else 0):
            for left in map(tuple, naive.left_sides(column, rows)):
                right = tuple(row for row in rows if row not in left)
                losses += [best(left, k) + best(right, leaves - k) for k in range(1, leaves if right else 0)]
        return min(losses)

    return best(tuple(range(len(y))), n_leaves)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_it_mostly_finds_the_best_tree_of_a_tiny_table(criterion):
    excess = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X = rng.integers(0, 4, (24, 3)).astype(float)
        y = target_for(criterion, X[:, 0] * (X[:, 1] - 1.5) + rng.standard_normal(24), 2)
        least = least_loss(criterion, X, y, 4)
        models = (tree_for(criterion, splitter, max_leaf_nodes=4).fit(X, y) for splitter in ("lookahead", "best"))
        excess.append([training_loss(model, X, y, np.ones(24)) - least for model in models])
    found, greedy = np.transpose(excess)
    assert found.min() > -1e-9
    assert np.mean(found < 1e-9) >= 0.8 > np.mean(greedy < 1e-9)
    assert found.sum() < 0.15 * greedy.sum()


@pytest.mark.parametrize("limit", [{"max_leaf_nodes": 4}, {"max_depth": 2}])
@pytest.mark.parametrize("values", [2, 1000])
def test_it_finds_xor_among_noise(limit, values):
    X = np.random.default_rng(0).integers(0, values, (1500, 14))
    y = (X[:, 9] < values / 2) ^ (X[:, 4] < values / 2)
    model = tree_for("gini", **limit).fit(X, y)
    assert model.score(X, y) > (0.97 if values > 2 else 0.9999)
    assert set(trees_of(model)[0].feature) == {-1, 4, 9}
    assert tree_for("gini", "best", **limit).fit(X, y).score(X, y) < 0.8


@pytest.mark.filterwarnings("ignore:y has .* classes")
@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.sampled_from([2, 9, 80, 700]),
    kinds=st.lists(st.sampled_from(KINDS), min_size=1, max_size=4),
    gaps=st.sampled_from([0, 0.2]),
    weights=st.sampled_from([None, "whole", "fractions"]),
    n_levels=st.sampled_from([4, 15]),
    leaves=st.sampled_from([2, 5, 11, None]),
    min_leaf=st.sampled_from([1, 6]),
    min_weight=st.sampled_from([0.0, 0.08]),
)
def test_it_is_an_ordinary_tree_within_its_limits_and_no_worse_than_greedy(
    criterion, seed, n, kinds, gaps, weights, n_levels, leaves, min_leaf, min_weight
):
    rng = np.random.default_rng(seed)
    X, signal = random_table(rng, n, kinds, gaps, n_levels=n_levels)
    y, weights = target_for(criterion, signal, 3), random_weights(rng, n, weights)
    limits = {"max_leaf_nodes": leaves, "max_depth": 3, "min_samples_leaf": min_leaf}
    model = tree_for(criterion, min_weight_fraction_leaf=min_weight, **limits).fit(X, y, weights)
    greedy = tree_for(criterion, "best", min_weight_fraction_leaf=min_weight, **limits).fit(X, y, weights)
    weights, tree = np.ones(n) if weights is None else weights, trees_of(model)[0]
    if trees_of(greedy)[0].rows.min() >= round(n / 50):  # or it has a leaf that lookahead may not have
        assert training_loss(model, X, y, weights) <= training_loss(greedy, X, y, weights) + 1e-9
    assert model.get_n_leaves() <= (leaves or 8)
    assert model.get_depth() <= 3
    for node, rows in enumerate(rows_by_node(model, X)):
        assert tree.rows[node] == len(rows) >= min(min_leaf, n)
        assert tree.weights()[node] == pytest.approx(weights[rows].sum())
        assert weights[rows].sum() >= min_weight * weights.sum() * (1 - 1e-9)


def curved(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 6))
    return X, X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + 0.5 * X[:, 3] + 0.3 * rng.standard_normal(n)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_sampled_search_beats_greedy_on_fresh_rows_whatever_the_threads(criterion, tmp_path):
    (X, y), (fresh, truth) = curved(210_000), curved(20_000, 1)
    y, truth = (y > 1, truth > 1) if criterion == "gini" else (y, truth)
    one, three = (tree_for(criterion, max_leaf_nodes=6, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert same_trees(one, three)
    assert trees_of(one)[0].rows[0] == len(X)
    one.save(tmp_path / "model")
    greedy = tree_for(criterion, "best", max_leaf_nodes=6).fit(X, y)
    assert fasttree.load(tmp_path / "model").score(fresh, truth) > greedy.score(fresh, truth) + 0.01


def test_thresholds_are_exact_and_gaps_that_training_lacked_go_with_the_larger_side():
    X = np.random.default_rng(0).random((5000, 3))
    y = np.where(X[:, 0] < 0.3137, X[:, 1] > 0.7123, X[:, 2] > 0.2071)
    model = tree_for("gini", max_leaf_nodes=4).fit(X, y)
    assert model.score(X, y) == 1 > tree_for("gini", "best", max_leaf_nodes=4).fit(X, y).score(X, y)
    assert model.predict([[np.nan] * 3]).tolist() == [True]


def test_it_ranks_as_well_as_greedy_and_keeps_no_tiny_leaves_of_noise():
    (X, signal), (fresh, truth) = curved(3000), curved(20_000, 1)
    generator = np.random.default_rng(2)
    y, truth = (generator.random(len(s)) < 1 / (1 + np.exp(3.5 - s)) for s in (signal, truth))
    model, greedy = (tree_for("gini", splitter, max_leaf_nodes=16).fit(X, y) for splitter in ("lookahead", "best"))
    assert trees_of(greedy)[0].rows.min() < 10 <= trees_of(model)[0].rows.min()
    searched_auc, greedy_auc = (roc_auc_score(truth, each.predict_proba(fresh)[:, 1]) for each in (model, greedy))
    assert searched_auc >= greedy_auc


def test_costs_steer_the_search():
    X, signal = curved(4000)
    y, costs = signal > 2, {(True, False): 12}

    def cost(model):
        predicted = model.fit(X, y).predict(X)
        return 12 * np.sum(y & ~predicted) + np.sum(~y & predicted)

    assert cost(tree_for("gini", max_leaf_nodes=6, costs=costs)) < 0.9 * cost(
        tree_for("gini", "best", max_leaf_nodes=6, costs=costs)
    )


def test_levels_of_noise_are_not_taken_for_their_training_gain():
    X, signal = curved(4000)
    frame = (
        pd.DataFrame(X).add_prefix("x").assign(noise=[f"n{i}" for i in np.random.default_rng(5).integers(0, 300, 4000)])
    )
    assert tree_for("gini", max_leaf_nodes=8).fit(frame, signal > 1).feature_importances_[-1] < 0.02


@pytest.mark.filterwarnings("ignore:pruning=")
@pytest.mark.parametrize("teacher", [None, "forest"])
def test_cross_validation_chooses_the_size(teacher):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (400, 5))
    y = (X[:, 1] ^ X[:, 3]) ^ (rng.random(400) < 0.1)
    model = tree_for("gini", max_leaf_nodes=12, pruning="cv_1se", cv=3, teacher=teacher, random_state=0)
    assert model.fit(X, y).get_n_leaves() == 4
    assert model.cv_results_["leaves"].tolist() == [12, 10, 8, 7, 6, 5, 4, 3, 2, 1]
    assert model.fit(X, rng.permutation(y)).get_n_leaves() <= 2


def test_it_shows_progress(capsys):
    tree_for("squared_error", max_leaf_nodes=4, verbose=1).fit(*curved(300))
    assert capsys.readouterr().err.count("100%") >= 1


@pytest.mark.parametrize(
    ("parameters", "change", "message"),
    [
        ({"max_depth": None}, {}, "needs max_leaf_nodes of up to 256"),
        ({"max_depth": 9, "max_leaf_nodes": 257}, {}, "max_depth of up to 8"),
        ({"monotonic_cst": [1, 0]}, {}, "monotonic_cst"),
        ({"max_features": 1}, {}, "max_features"),
        ({}, {"X": scipy.sparse.csr_array(np.eye(2))}, "sparse matrix"),
        ({}, {"y": np.eye(2)}, "several outputs"),
    ],
)
def test_what_it_cannot_honour_is_refused_by_name(parameters, change, message):
    with pytest.raises(ValueError, match=message):
        tree_for("squared_error", **{"max_depth": 2, **parameters}).fit(**{"X": np.eye(2), "y": [0, 1], **change})
