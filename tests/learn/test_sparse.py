"""Sparse matrices give what their dense forms do. test_cart_oracle.py checks their splits."""

import numpy as np
import pytest
import scipy.sparse

import fasttree

MODELS = [
    fasttree.DecisionTreeClassifier(max_depth=3),
    fasttree.DecisionTreeRegressor(min_samples_leaf=2),
    fasttree.RandomForestClassifier(5, random_state=0),
    fasttree.C45Classifier(),
]


def table(dtype=np.float64):
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 9, (400, 300)) * (rng.random((400, 300)) < 0.04)
    X[:, -1] = 0  # so that no tree tests it
    return X.astype(dtype), X[:, :40].sum(axis=1) > 3


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_predicts_as_for_dense_rows(model, dtype):
    X, y = table(dtype)
    model.fit(X, y)
    if dtype != np.int16:
        X[np.random.default_rng(1).random(X.shape) < 0.01] = np.nan
    assert np.array_equal(model.apply(scipy.sparse.csr_array(X)), model.apply(X))
    assert np.array_equal(model.predict(scipy.sparse.csc_matrix(X)), model.predict(X))


@pytest.mark.parametrize("model", [fasttree.ID3Classifier(), fasttree.ExtraTreesRegressor(3, random_state=0)], ids=repr)
def test_a_long_branch_of_zeros(model):
    rng = np.random.default_rng(0)
    X, fresh = rng.normal(size=(2, 600, 500)) * (rng.random((2, 600, 500)) < 0.004)
    model.fit(X, rng.integers(0, 2, 600))
    assert getattr(model, "estimators_", [model])[0].get_depth() > 100
    fresh[rng.random(X.shape) < 0.001] = np.nan
    for rows in X, fresh:
        assert np.array_equal(model.apply(scipy.sparse.csr_array(rows)), model.apply(rows))


def test_infinity_is_refused_in_a_column_that_is_not_tested():
    X, y = table()
    model = fasttree.DecisionTreeClassifier(max_depth=1).fit(X, y)
    X[7, 250], X[7, 260] = -np.inf, 1
    with pytest.raises(ValueError, match="'feature_250' contains infinity, in row 7"):
        model.predict(scipy.sparse.csr_array(X))


def test_repeated_unsorted_and_zero_entries_count_as_their_sums_and_stay_as_given():
    X, y = table()
    clean = scipy.sparse.csr_array(X)
    rows = [slice(*clean.indptr[row : row + 2]) for row in range(len(X))]
    indices = np.concatenate([[*clean.indices[row][::-1], *clean.indices[row], 299] for row in rows])
    values = np.concatenate([[*clean.data[row][::-1] - 1, *np.ones(len(clean.data[row])), 0] for row in rows])
    messy = scipy.sparse.csr_array((values, indices, 2 * clean.indptr + np.arange(len(X) + 1)), shape=X.shape)
    before = messy.data.copy()
    expected = fasttree.DecisionTreeClassifier().fit(X, y).apply(X)
    assert np.array_equal(fasttree.DecisionTreeClassifier().fit(messy, y).apply(messy), expected)
    assert np.array_equal(messy.data, before)


@pytest.mark.parametrize(("array", "value"), [("indices", -1), ("indices", 300), ("indptr", 10**6), ("indptr", -1)])
def test_a_damaged_matrix_is_refused(array, value):
    X, y = table()
    damaged = scipy.sparse.csr_array(X)
    getattr(damaged, array)[5] = value
    with pytest.raises(ValueError, match=f"damaged sparse matrix: its {array}"):
        fasttree.DecisionTreeClassifier().fit(X, y).predict(damaged)
