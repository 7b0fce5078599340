"""The kernels' shortcuts for forests and bins give what the plain way gives."""

import numpy as np
import pytest

import fasttree
from fasttree.learn.bins import bin_uppers, count_values


def assert_same_forests(first, second):
    for one, other in zip(first.fitted_model().model.trees, second.fitted_model().model.trees, strict=True):
        for name in ("feature", "threshold", "route", "value", "rows"):
            np.testing.assert_array_equal(getattr(one, name), getattr(other, name))


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    "options",
    [{}, {"bootstrap": True, "min_samples_leaf": 3}, {"max_features": None, "max_leaf_nodes": 40}],
    ids=["default", "bootstrap", "best first"],
)
def test_extra_trees_on_floats_are_those_on_the_same_doubles(n_classes, options):
    """Only float32 columns are drawn eight at a time."""
    rng = np.random.default_rng(n_classes)
    X = rng.standard_normal((1500, 14)).astype(np.float32)
    y = np.digitize(X[:, 0] + X[:, 1] + rng.standard_normal(1500), np.linspace(-1, 1, n_classes - 1))
    X[:, 2] = X[:, 2] > 0
    neighbours = 1 + rng.integers(0, 400, 1500) * 2.0**-23  # so that most thresholds round to a value
    X[:, 3], X[:, 4] = neighbours, -neighbours
    X[:, :2][rng.random((1500, 2)) < 0.2] = np.nan
    floats, by_column, doubles = (
        fasttree.ExtraTreesClassifier(3, random_state=0, n_jobs=1, **options).fit(table, y)
        for table in (X, np.asfortranarray(X), X.astype(np.float64))
    )
    assert_same_forests(floats, doubles)
    assert_same_forests(by_column, doubles)


@pytest.mark.parametrize(("n_classes", "bootstrap"), [(2, False), (6, True), (40, True)])
def test_a_forest_on_flags_is_that_on_their_codes(monkeypatch, n_classes, bootstrap):
    rng = np.random.default_rng(n_classes)
    levels = rng.integers(0, 70, 1200)
    X = np.column_stack([np.eye(70)[levels], rng.random((1200, 2)), rng.random((1200, 3)) < 0.5])
    y = (levels // 2 + (X[:, 70] + X[:, 72] > rng.random(1200) * 2)) % n_classes
    options = {"bootstrap": bootstrap, "random_state": 0}
    packed = fasttree.RandomForestClassifier(3, **options).fit(X, y)
    monkeypatch.setattr("fasttree.learn.storage.pack_flags", lambda table, team: None)
    assert_same_forests(packed, fasttree.RandomForestClassifier(3, **options).fit(X, y))


@pytest.mark.parametrize("extra", [[], [0.1, 1e300], [np.nan, np.inf, -np.inf, -0.0]])
@pytest.mark.parametrize("n_rows", [0, 500])
def test_values_are_counted_as_numpy_counts_them(extra, n_rows):
    values = np.append(np.random.default_rng(0).integers(-40, 40, n_rows) / 4, extra)
    distinct, counts = count_values(values)
    expected = np.unique(values[np.isfinite(values)] + 0.0, return_counts=True)
    assert (distinct.tobytes(), counts.tolist()) == (expected[0].tobytes(), expected[1].tolist())


@pytest.mark.parametrize("seed", range(5))
def test_a_value_is_in_the_bin_that_holds_the_middle_of_its_rows(seed):
    counts = np.random.default_rng(seed).integers(1, 6, 300)
    values = np.arange(300.0)
    middles = np.cumsum(counts) - counts / 2
    expected = (middles[:, None] >= np.arange(1, 16) * counts.sum() / 16).sum(axis=1)
    np.testing.assert_array_equal(np.searchsorted(bin_uppers(values, counts, 16), values), expected)
