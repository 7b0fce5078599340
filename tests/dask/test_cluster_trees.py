"""A tree grown on a cluster against the tree of one machine."""

import numpy as np
import pandas as pd
import pytest
from cluster_tools import assert_same_model, coarse_table, cut, da, fit_both, from_parts, on_cluster
from generate import KINDS, random_table, random_weights, target_for
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import fasttree

pytestmark = pytest.mark.usefixtures("client")
ROUNDING = 1e-9


@settings(max_examples=20, phases=[Phase.generate])
@given(
    seed=st.integers(0, 2**32 - 1),
    criterion=st.sampled_from(["gini", "entropy", "squared_error", "poisson"]),
    weighting=st.sampled_from([None, "whole", "fractions", "uneven"]),
    split=st.sampled_from(["exact", "auto"]),
)
def test_any_partitioning_gives_the_tree_of_one_machine(seed, criterion, weighting, split):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 250))
    X, signal = random_table(rng, n, rng.choice(KINDS, rng.integers(1, 6)), gaps=0.2, n_levels=rng.choice([3, 8, 14]))
    y, weights = target_for(criterion, signal), random_weights(rng, n, weighting)
    classify = criterion in ("gini", "entropy")
    spread, local = fit_both(
        "DecisionTreeClassifier" if classify else "DecisionTreeRegressor",
        X,
        y,
        np.sort(rng.integers(0, n + 1, rng.integers(0, 6))),
        weights,
        criterion=criterion,
        categorical_split=split,
        max_depth=4,
        min_samples_leaf=int(rng.choice([1, 1, 5])),
        max_features=None if rng.random() < 0.7 else 1,
        random_state=seed,
    )
    assert_same_model(spread, local, 0 if classify and weighting in (None, "whole") else ROUNDING)


@pytest.mark.parametrize("cuts", [[], [0, 700, 700, 701, 1500]], ids=["one partition", "empty partitions"])
def test_a_full_tree_on_a_table_sorted_by_its_target(cuts):
    X, y = coarse_table(1500)
    order = np.argsort(y, kind="stable")
    spread, local = fit_both("DecisionTreeClassifier", X.iloc[order], y[order], cuts, categorical_split="exact")
    assert local.get_depth() > 12
    assert_same_model(spread, local)


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_leaf_nodes": 12},
        {"min_samples_split": 0.1, "min_samples_leaf": 0.04},
        {"min_impurity_decrease": 0.004},
        {"max_depth": 5, "ccp_alpha": 0.004},
        {"max_depth": 5, "min_weight_fraction_leaf": 0.05, "class_weight": "balanced"},
        {"max_depth": 5, "monotonic_cst": {"a": 1, "b": -1}},
    ],
    ids=lambda parameters: list(parameters)[-1],
)
@pytest.mark.parametrize("n_classes", [2, 0], ids=["classes", "numbers"])
def test_limits_mean_what_they_do_on_one_machine(parameters, n_classes):
    X, y = coarse_table(1000, 1, n_classes)
    parameters = {"max_depth": 6} | {k: v for k, v in parameters.items() if n_classes or k != "class_weight"}
    spread, local = fit_both(f"DecisionTree{'Classifier' if n_classes else 'Regressor'}", X, y, [300], **parameters)
    assert local.get_n_leaves() > 4
    assert_same_model(spread, local, ROUNDING)


def test_a_class_and_a_level_that_one_partition_has():
    X, y = coarse_table(900)
    y = pd.Series(np.array(["low", "middle", "high"])[y])
    X.loc[880:, "colour"], y[880:] = "amber", "extreme"
    spread, local = fit_both("DecisionTreeClassifier", X, y, [400, 870], max_depth=5)
    assert_same_model(spread, local)
    assert "extreme" in spread.predict(X[880:])


def test_rows_without_weight_are_dropped_even_if_they_fill_a_partition():
    X, y = coarse_table(900)
    weights = np.random.default_rng(0).integers(0, 3, 900).astype(float)
    weights[300:600] = 0
    X.loc[300:599, "colour"], y[300:310] = "amber", 7
    X.loc[y == 1, "town"] = "nowhere"
    spread, local = fit_both(
        "DecisionTreeClassifier", X, y, [300, 600], weights, max_depth=4, class_weight={1: 0, 2: 3}
    )
    assert_same_model(spread, local)
    assert spread.classes_.tolist() == [0, 1, 2, 7]


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_several_outputs(name):
    X, y = coarse_table(600)
    spread, local = fit_both(name, X, np.stack([y, X["b"] % 2], axis=1), [100, 350], max_depth=4)
    assert_same_model(spread, local, ROUNDING)


@pytest.mark.parametrize(("shift", "scale", "outlier"), [(1e9, 1, 0), (0, 1e140, 0), (0, 1, 1e30)])
def test_regression_keeps_its_precision(shift, scale, outlier):
    X, y = coarse_table(500, 2, n_classes=0)
    y = np.where(X["flag"] & (outlier > 0), outlier, y * scale + shift)
    spread, local = fit_both("DecisionTreeRegressor", X, y, [200], max_depth=4)
    assert local.get_n_leaves() > 8
    assert_same_model(spread, local, ROUNDING)
    np.testing.assert_allclose(spread.predict(X), local.predict(X), rtol=1e-12)


def test_weights_of_any_size():
    X, y = coarse_table(400)
    weights = np.random.default_rng(0).uniform(1, 2, 400) * 1e200
    assert_same_model(*fit_both("DecisionTreeClassifier", X, y, [150], weights, max_depth=3), ROUNDING)


def test_columns_whose_kind_shows_only_in_some_partitions():
    first = pd.DataFrame({"blank": [None] * 3, "mixed": [1, 2, 1], "stamp": pd.to_datetime(["2020-01-01"] * 3)})
    second = pd.DataFrame({"blank": ["x", "y", "x"], "mixed": ["a", 2, "a"], "stamp": pd.Timestamp("2020-01-01 10:00")})
    y = np.array([0, 1, 0, 2, 1, 2])
    spread = on_cluster.DaskDecisionTreeClassifier().fit(from_parts([first, second]), cut(y, [3]))
    assert_same_model(spread, fasttree.DecisionTreeClassifier(max_bins=255).fit(pd.concat([first, second]), y))
    assert [column.kind for column in spread._fitted().schema.columns] == ["category", "category", "datetime"]


def test_arrays_in_any_blocks_with_codes_of_every_width():
    rng = np.random.default_rng(0)
    X = np.stack([rng.integers(0, n, 70_000) for n in (5, 1000)] + [np.arange(70_000) // 2], axis=1)
    y = (X[:, 0] + X[:, 1] // 300 + rng.integers(0, 2, 70_000)) % 2
    parameters = {"max_depth": 3, "max_bins": 1000, "categorical_features": [2]}
    blocks = da.from_array(X, chunks=(30_000, 2)), da.from_array(y, chunks=11_111)
    spread = on_cluster.DaskDecisionTreeClassifier(**parameters).fit(*blocks)
    assert_same_model(spread, fasttree.DecisionTreeClassifier(**parameters).fit(X, y))


def test_a_small_budget_takes_more_passes_to_the_same_tree(monkeypatch):
    from fasttree.dask.growing import EncodedTable

    passes, sum_up = [], EncodedTable._sum_up
    monkeypatch.setattr(EncodedTable, "_sum_up", lambda *arguments: passes.append(arguments[2]) or sum_up(*arguments))
    X, y = coarse_table(1500)
    spread, local = fit_both("DecisionTreeClassifier", X, y, [800], max_depth=5, memory_budget="60kB")
    assert len(passes) > 6 + 2
    assert any(current.parents.max() >= 0 for current in passes if current.first > 0)
    assert_same_model(spread, local)


def test_binned_columns_score_within_half_a_point_of_one_machine():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200_000, 5))
    X[:, 1] = np.where(rng.random(200_000) < 0.9, 0, np.exp(3 * X[:, 1]))
    signal = X[:, 0] + np.sin(2 * X[:, 2]) + np.log1p(X[:, 1]) + 0.3 * rng.standard_normal(200_000)
    train = np.argsort(X[:120_000, 0])  # so that each partition sees its own part of the range
    for name, y in ("DecisionTreeClassifier", signal > 0.2), ("DecisionTreeRegressor", signal):
        spread, local = fit_both(name, X[train], y[train], [500, 9000, 100_000], max_depth=7)
        scores = [model.score(X[120_000:], y[120_000:]) for model in (spread, local)]
        assert scores[1] > 0.8
        assert abs(scores[0] - scores[1]) < 0.005
