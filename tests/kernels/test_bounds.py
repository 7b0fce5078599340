"""The search by bounds gives the tree of the full scan, on tables made to mislead a bound."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from misleading import COLUMNS, CRITERIA, LIMITS, WEIGHTS, awkward_target
from storages import forced

import fasttree


def assert_same_as_the_full_scan(model, X, y, weights, storage, coarse_bins=255):
    with forced("presorted"):
        expected = model.fit(X, y, weights)._fitted().trees
    with forced(storage, coarse_bins):
        found = model.fit(X, y, weights)._fitted().trees
    for own, other in zip(found, expected, strict=True):
        for name in "feature", "threshold", "route", "rows", "value":
            np.testing.assert_array_equal(getattr(own, name), getattr(other, name), err_msg=name)


@pytest.mark.filterwarnings("ignore:y has .* classes")
@pytest.mark.parametrize("criterion", CRITERIA)
@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.sampled_from([300, 3000, 12_000]),
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=2, max_size=4),
    shape=st.sampled_from(["smooth", "noise", "narrow run", "outliers", "alternating"]),
    n_classes=st.sampled_from([2, 2, 3, 9]),
    gaps=st.sampled_from([0, 0, 0.15]),
    weights=st.sampled_from(list(WEIGHTS)),
    limits=st.sampled_from(LIMITS),
    extra=st.sampled_from([None, None, None, "two outputs", "monotonic"]),
    storage=st.sampled_from(["bounds", "bounds", "bounds and ranks"]),
    coarse_bins=st.sampled_from([255, 255, 30]),
)
def test_bounds_never_change_the_tree(
    criterion, seed, n, kinds, shape, n_classes, gaps, weights, limits, extra, storage, coarse_bins
):
    rng = np.random.default_rng(seed)
    X = np.column_stack([COLUMNS[kind](rng, n) for kind in kinds]).astype(np.float64)
    y = awkward_target(rng, X, criterion, shape, 2 if extra == "monotonic" else n_classes)
    if extra == "two outputs":
        y = np.column_stack([y, awkward_target(rng, X, criterion, "smooth", 2)])
    if extra == "monotonic" and len(set(y)) > 1:
        limits = {**limits, "monotonic_cst": rng.integers(-1, 2, len(kinds))}
    X[rng.random(X.shape) < gaps] = np.nan
    kind = fasttree.DecisionTreeClassifier if criterion in ("gini", "entropy") else fasttree.DecisionTreeRegressor
    model = kind(criterion=criterion, max_depth=6, random_state=0, **limits)
    assert_same_as_the_full_scan(model, X, y, WEIGHTS[weights](rng, n), storage, coarse_bins)


def test_a_node_whose_loss_is_near_rounding_is_still_split():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(300), rng.random(300)])
    y = awkward_target(rng, X, "entropy", "noise", 2)
    weights = WEIGHTS["tiny"](np.random.Generator(rng.bit_generator.advance(X.size)), len(y))
    model = fasttree.DecisionTreeClassifier(criterion="entropy", max_depth=6)
    assert_same_as_the_full_scan(model, X, y, weights, "bounds")


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("shape", ["smooth", "narrow run", "outliers"])
def test_a_large_table_gets_the_same_tree_and_forest(criterion, shape):
    rng = np.random.default_rng(3)
    X = np.column_stack([make(rng, 60_000) for make in COLUMNS.values()])
    y = awkward_target(rng, X[:, :4], criterion, shape, 2)
    X[:, ::2][rng.random((len(X), 5)) < 0.05] = np.nan
    task = "Regressor" if criterion == "squared_error" else "Classifier"
    for stem, options in ("DecisionTree", {}), ("RandomForest", {"n_estimators": 2, "max_features": 2}):
        model = getattr(fasttree, stem + task)(criterion=criterion, max_depth=14, random_state=0, **options)
        assert_same_as_the_full_scan(model, X, y, None, "chosen")
