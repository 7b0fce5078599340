"""Every node of random CART trees against a naive search, and whole trees against scikit-learn."""

import numpy as np
import oracle
import pandas as pd
import pytest
import scipy.sparse
import sklearn.tree
from generate import KINDS, as_classes, random_table, random_weights, rows_by_node, same_partition, target_for, trees_of
from hypothesis import given
from hypothesis import strategies as st
from storages import STORAGES, forced

import fasttree

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]
WEIGHTS = [None, "whole", "fractions", "uneven"]
pytestmark = pytest.mark.filterwarnings("ignore:y has .* classes")


def tree_for(criterion, library=fasttree, **parameters):
    kind = library.DecisionTreeClassifier if criterion in ("gini", "entropy") else library.DecisionTreeRegressor
    return kind(criterion=criterion, **parameters)


def check_every_node(model, X, frame, y, weights):
    tree, n = trees_of(model)[0], len(y)
    weights = np.ones(n) if weights is None else weights
    outputs = y.reshape(n, -1).T.tolist()
    least_weight = model.min_weight_fraction_leaf * weights.sum()
    columns = [frame[name].tolist() for name in frame]
    naive = oracle.Cart(columns, outputs, weights.tolist(), model.criterion, model.min_samples_leaf, least_weight)
    rows_of, depths = rows_by_node(model, X), tree.depths()
    for node, rows in enumerate(rows_of):
        loss = naive.loss(rows)
        slack = 1e-9 * loss + 1e-12
        assert tree.rows[node] == len(rows)
        assert tree.weights()[node] == pytest.approx(weights[rows].sum())
        assert tree.impurities()[node] * weights[rows].sum() * len(outputs) == pytest.approx(loss, abs=slack)
        if not tree.n_classes:
            expected = [oracle.prediction(model.criterion, [v[r] for r in rows], weights[rows]) for v in outputs]
            assert tree.value[node] == pytest.approx(expected, abs=1e-12)
        if all(len({values[row] for row in rows}) == 1 for values in outputs) or depths[node] == model.max_depth:
            assert tree.is_leaf[node]
            continue
        splits = list(naive.splits(rows))
        assert tree.is_leaf[node] == (not splits)
        if splits:
            left, right = (rows_of[child] for child in tree.children(node))
            assert naive.allows(left)
            assert naive.allows(right)
            best = min(split[0] for split in splits)
            assert naive.loss(left) + naive.loss(right) == pytest.approx(best, abs=slack)
            tied = [split for split in splits if split[0] <= best + 1e-13 * loss]
            if len(tied) == sum(split[0] <= best + slack for split in splits):  # nothing is nearly tied
                assert tree.feature[node] == tied[0][1]
                assert frame.dtypes.iloc[tied[0][1]] == np.dtype(object) or left == tied[0][2]


def check_under_each_storage(model, X, y, weights, coarse_bins):
    checked = set()
    for storage in STORAGES:
        with forced(storage, coarse_bins):
            tree = trees_of(model.fit(X, y, weights))[0]
        arrays = tuple(np.asarray(array).tobytes() for array in vars(tree).values() if array is not None)
        if arrays not in checked:  # the oracle is slow
            check_every_node(model, X, X, y, weights)
            checked.add(arrays)


@pytest.mark.parametrize("criterion", CRITERIA)
@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.integers(2, 60),
    kinds=st.lists(st.sampled_from(KINDS), min_size=1, max_size=4),
    gaps=st.sampled_from([0, 0.2]),
    weights=st.sampled_from(WEIGHTS),
    n_classes=st.sampled_from([2, 2, 3, 12]),
    n_outputs=st.sampled_from([1, 1, 1, 2]),
    min_leaf=st.sampled_from([1, 1, 3]),
    min_weight=st.sampled_from([0.0, 0.0, 0.1]),
    max_bins=st.sampled_from([None, None, None, 255]),
    coarse_bins=st.sampled_from([4, 12]),
)
def test_each_split_is_the_best(
    criterion, seed, n, kinds, gaps, weights, n_classes, n_outputs, min_leaf, min_weight, max_bins, coarse_bins
):
    rng = np.random.default_rng(seed)
    X, signal = random_table(rng, n, kinds, gaps)
    y = target_for(criterion, signal, n_classes)
    if n_outputs == 2:
        y = np.column_stack([y, target_for(criterion, signal + rng.standard_normal(n), 2)])
    weights = random_weights(rng, n, weights)
    model = tree_for(criterion, min_samples_leaf=min_leaf, min_weight_fraction_leaf=min_weight, max_bins=max_bins)
    check_under_each_storage(model, X, y, weights, coarse_bins)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("weights", "n_classes"), [(None, 2), ("fractions", 2), ("whole", 4)])
def test_long_scans_find_the_best(criterion, weights, n_classes):
    """Long enough for skipped blocks, the second sweep and sibling subtraction."""
    rng = np.random.default_rng(5)
    X, signal = random_table(rng, 560, ["continuous", "ties", "binary", "text"], gaps=0.1, n_levels=3)
    y, weights = target_for(criterion, signal, n_classes), random_weights(rng, 560, weights)
    check_under_each_storage(tree_for(criterion, max_depth=2), X, y, weights, 16)


@pytest.mark.parametrize("criterion", CRITERIA)
@given(seed=st.integers(0, 2**32 - 1), weights=st.sampled_from(WEIGHTS), gaps=st.sampled_from([0, 0.1]))
def test_sparse_splits_are_the_best(criterion, seed, weights, gaps):
    rng = np.random.default_rng(seed)
    frame, signal = random_table(rng, 24, ["continuous", "ties", "binary"], gaps)
    frame = frame.where(rng.random(frame.shape) < 0.5, 0.0)
    X, y, weights = scipy.sparse.csc_array(frame), target_for(criterion, signal), random_weights(rng, 24, weights)
    check_every_node(tree_for(criterion).fit(X, y, weights), X, frame, y, weights)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_ordering_many_levels_finds_the_best_subset(criterion):
    rng = np.random.default_rng(0)
    X, signal = random_table(rng, 70, ["text"], n_levels=11)
    assert X["c0"].nunique() == 11
    y = target_for(criterion, signal, 2)
    check_every_node(tree_for(criterion, categorical_split="exact", max_depth=1).fit(X, y), X, X, y, None)


def untied_table(criterion, n, n_outputs=1):
    """Distinct float32 values, and random weights, so that no two splits of a large node tie."""
    if criterion == "absolute_error":
        pytest.importorskip("sklearn", "1.9")  # 1.6 does not find the least weighted absolute error
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.permutation(n) / n for _ in range(6)]).astype(np.float32)
    signals = [np.sin(5 * X[:, k]) + X[:, 1] * X[:, 2] + 0.7 * rng.standard_normal(n) for k in range(n_outputs)]
    targets = [as_classes(s, 3) if criterion in ("gini", "entropy") else np.exp(s / 2) for s in signals]
    return X, np.column_stack(targets).squeeze(), rng.uniform(0.5, 1.5, n)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 5, "min_samples_leaf": 20},
        {"max_leaf_nodes": 25, "min_samples_leaf": 20},
        {"min_samples_split": 0.05, "min_samples_leaf": 0.01},
        {"min_weight_fraction_leaf": 0.02},
        {"min_impurity_decrease": 0.001, "min_samples_leaf": 30},
        {"ccp_alpha": 0.002, "min_samples_leaf": 30},
    ],
    ids=lambda limits: next(iter(limits)),
)
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_partitions_as_scikit_learn(criterion, limits, n_outputs):
    X, y, weights = untied_table(criterion, 1200 if criterion == "absolute_error" else 4000, n_outputs)
    ours = tree_for(criterion, **limits).fit(X, y, weights)
    theirs = tree_for(criterion, sklearn.tree, random_state=0, **limits).fit(X, y, weights)
    assert ours.get_n_leaves() > 2
    assert same_partition(ours.apply(X), theirs.apply(X))
    assert np.allclose(ours.predict(X), theirs.predict(X))
    assert np.allclose(ours.feature_importances_, theirs.feature_importances_)
    assert ours.get_depth() == theirs.get_depth()


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_large_unweighted_tree_is_scikit_learns(criterion):
    X, y, _ = untied_table(criterion, 60_000)
    ours = tree_for(criterion, max_depth=4, n_jobs=3).fit(X, y > 0)
    theirs = tree_for(criterion, sklearn.tree, max_depth=4, random_state=0).fit(X, y > 0)
    assert same_partition(ours.apply(X), theirs.apply(X))
    assert np.array_equal(np.sort(ours.tree_.threshold), np.sort(theirs.tree_.threshold))


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}])
def test_class_weight_as_scikit_learn(class_weight):
    X, y, weights = untied_table("gini", 3000)
    y[:500] = 0
    ours, theirs = (
        tree_for("gini", library, max_depth=4, class_weight=class_weight).fit(X, y, weights)
        for library in (fasttree, sklearn.tree)
    )
    assert np.allclose(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_monotonic_constraints_as_scikit_learn(criterion):
    X, y, weights = untied_table(criterion, 1500)
    classifies = criterion in ("gini", "entropy")
    y = y > 0 if classifies else y
    settings = {"monotonic_cst": [-1, 1, 0, 0, 1, 0], "min_samples_leaf": 40, "max_depth": 5}
    ours, theirs = (tree_for(criterion, lib, **settings).fit(X, y, weights) for lib in (fasttree, sklearn.tree))
    method = "predict_proba" if classifies else "predict"
    assert np.allclose(getattr(ours, method)(X), getattr(theirs, method)(X))


@given(
    seed=st.integers(0, 2**32 - 1),
    criterion=st.sampled_from(CRITERIA),
    splitter=st.sampled_from(["best", "random"]),
    max_leaf_nodes=st.sampled_from([None, 12]),
    weights=st.sampled_from(WEIGHTS),
)
def test_predictions_are_monotonic(seed, criterion, splitter, max_leaf_nodes, weights):
    rng = np.random.default_rng(seed)
    X, signal = random_table(rng, 150, ["continuous", "ties", "text"], gaps=0.1)
    model = tree_for(criterion, monotonic_cst={"c0": 1, "c1": -1}, splitter=splitter, max_leaf_nodes=max_leaf_nodes)
    model.set_params(random_state=0).fit(X, target_for(criterion, signal, 2), random_weights(rng, 150, weights))

    def predict(frame):
        return model.predict_proba(frame)[:, 1] if hasattr(model, "classes_") else model.predict(frame)

    assert np.all(predict(X.assign(c0=X["c0"] + 0.4)) >= predict(X) - 1e-12)
    assert np.all(predict(X.assign(c1=X["c1"] + 0.4)) <= predict(X) + 1e-12)


@given(
    seed=st.integers(0, 2**32 - 1),
    criterion=st.sampled_from(CRITERIA),
    splitter=st.sampled_from(["best", "random"]),
    max_bins=st.sampled_from([None, 4, 300]),
    max_features=st.sampled_from([None, 1, 3]),
    weights=st.sampled_from(WEIGHTS),
    sparse=st.booleans(),
)
def test_prediction_routes_rows_as_growth_did(seed, criterion, splitter, max_bins, max_features, weights, sparse):
    rng = np.random.default_rng(seed)
    X, signal = random_table(rng, 500, ["continuous", "ties", "float32", "binary", "text"], gaps=0.2, n_levels=80)
    if sparse:
        X, max_bins = scipy.sparse.csr_array(X.iloc[:, :4].where(rng.random((500, 4)) < 0.3, 0.0)), None
    y, weights = target_for(criterion, signal), random_weights(rng, 500, weights)
    model = tree_for(criterion, splitter=splitter, max_bins=max_bins, max_features=max_features, random_state=seed)
    tree = trees_of(model.fit(X, y, weights))[0]
    assert tree.rows.min() >= 1
    assert [len(rows) for rows in rows_by_node(model, X)] == tree.rows.tolist()


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("weights", [None, "fractions"])
def test_bins_for_every_value_give_the_exact_tree(criterion, weights):
    rng = np.random.default_rng(2)
    X = rng.integers(0, [3, 40, 250, 900], (20_000, 4)).astype(float)
    y = target_for(criterion, np.sin(X / [1, 9, 50, 200]).sum(axis=1) + rng.standard_normal(20_000))
    X[rng.random(X.shape) < 0.03] = np.nan
    weights = random_weights(rng, 20_000, weights)
    binned, exact = (tree_for(criterion, max_bins=b, max_depth=12).fit(X, y, weights) for b in (900, None))
    assert np.array_equal(binned.tree_.threshold, exact.tree_.threshold)
    assert np.array_equal(binned.apply(X), exact.apply(X))


def test_subtracted_histograms_survive_a_huge_jump_in_the_target():
    rng = np.random.default_rng(3)
    X = rng.integers(0, 8, (6000, 4)).astype(np.float32)
    y = 1e12 * (X[:, 0] > 1) + X[:, 1] * 0.01 + X[:, 2] * 0.1 + 0.01 * rng.standard_normal(6000)
    ours = fasttree.DecisionTreeRegressor(max_depth=4).fit(X, y)
    high = X[:, 0] > 1
    without_jump = sklearn.tree.DecisionTreeRegressor(max_depth=3).fit(X[high], y[high] - 1e12)
    assert same_partition(ours.apply(X[high]), without_jump.apply(X[high]))


@pytest.mark.parametrize("light", [1e-4, 3e-9])
def test_absolute_error_where_the_median_jumps_over_many_light_rows(light):
    rng = np.random.default_rng(0)
    X, _ = random_table(rng, 300, ["continuous"] * 2, gaps=0)
    heavy = np.arange(300) % 2 == 0
    X.iloc[:, 0] = np.arange(300.0)
    y = np.where(heavy, np.where(np.arange(300) % 4, 5, -5), 0) + rng.uniform(-1, 1, 300)
    weights = np.where(heavy, 1, light)
    check_every_node(tree_for("absolute_error", max_depth=2).fit(X, y, weights), X, X, y, weights)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(300, 7), (40, 1100)])
@pytest.mark.parametrize("weights", WEIGHTS[:3])
def test_two_valued_columns(n_rows, n_columns, weights):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((n_rows, n_columns)) < rng.uniform(0.05, 0.9, n_columns), dtype=float)
    y, weights = (X[1] + X[n_columns - 1] + rng.random(n_rows) * 2).to_numpy(int), random_weights(rng, n_rows, weights)
    check_every_node(tree_for("gini", max_depth=3).fit(X, y, weights), X, X, y, weights)
    # Halved weights are not whole, so they are counted without the packed words.
    drawn = [tree_for("gini", max_features=0.3, random_state=0).fit(X, y, np.full(n_rows, w)) for w in (1, 0.5)]
    assert np.array_equal(*(model.apply(X) for model in drawn))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize("weights", WEIGHTS[:3])
def test_random_splits_of_one_output_are_those_of_two_equal_ones(criterion, weights):
    """Only the first takes the vector loop."""
    rng = np.random.default_rng(0)
    X, signal = random_table(rng, 1500, ["continuous", "float32", "continuous"], gaps=0.1)
    y, weights = target_for(criterion, signal, 2), random_weights(rng, 1500, weights)
    model = tree_for(criterion, splitter="random", random_state=0, min_samples_leaf=3)
    assert np.array_equal(model.fit(X, y, weights).apply(X), model.fit(X, np.column_stack([y, y]), weights).apply(X))
    assert model.get_n_leaves() > 50
