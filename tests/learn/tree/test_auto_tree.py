"""AutoTreeClassifier and AutoTreeRegressor, on tables whose truth is known."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from generate import same_trees, trees_of
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import fasttree
from fasttree import AutoTreeClassifier, AutoTreeRegressor


def loans(n, seed=0):
    """Returns rows, their classes and their true rates, all but one of which are below a half."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.random((n, 3)).round(3), columns=["debt", "age", "noise"])
    rates = np.select([X["debt"] > 0.8, X["debt"] > 0.5, X["age"] < 0.3], [0.7, 0.25, 0.1], 0.002)
    return X, generator.random(n) < rates, rates


@pytest.fixture(scope="module")
def lender():
    X, y, _ = loans(2000)
    return AutoTreeClassifier().fit(X, y), X, y


@parametrize_with_checks([AutoTreeClassifier(max_leaf_nodes=8), AutoTreeRegressor(max_leaf_nodes=8)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_leaves_that_decide_alike_stay_apart_and_rank_as_the_truth_does(lender):
    fresh, y, rates = loans(20_000, 1)
    assert 4 <= lender[0].get_n_leaves() <= 6
    assert roc_auc_score(y, lender[0].predict_proba(fresh)[:, 1]) > roc_auc_score(y, rates) - 0.01


def test_rates_are_shrunk_along_the_path_and_counts_are_real(lender):
    model, X, y = lender
    paths, prior = model.decision_path(X).toarray().astype(bool), model.chosen_["shrinkage"]
    for row in np.unique(model.apply(X), return_index=True)[1]:
        rate = y.mean()
        for node in np.flatnonzero(paths[row])[1:]:
            rate = (y[paths[:, node]].sum() + prior * rate) / (paths[:, node].sum() + prior)
        assert model.predict_proba(X.iloc[[row]])[0, 1] == pytest.approx(rate)
        own = y[paths[:, node]]
        assert f"({max(own.sum(), (~own).sum())} of {len(own)})" in fasttree.export_text(model)


def test_no_probability_is_0_or_1_even_after_a_refit_or_an_edit():
    X = np.arange(200.0)[:, None]
    y = X[:, 0] // 70
    model = AutoTreeClassifier().fit(X, y)
    for each in (model, model.refit(X[::2], y[::2]), model.resplit(0, X, y, threshold=30, max_leaf_nodes=4)):
        assert each.score(X[::2], y[::2]) == 1
        assert 0 < each.predict_proba(X).min() < each.predict_proba(X).max() < 1


def test_it_is_an_ordinary_tree_for_files_pickles_code_and_threads(lender, tmp_path):
    model, X, y = lender
    model.save(tmp_path / "m")
    for copy in (fasttree.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert (copy.chosen_, copy.predict_proba(X).tolist()) == (model.chosen_, model.predict_proba(X).tolist())
    code = {}
    exec(fasttree.export_python(model), code)
    assert [code["predict"](row) for row in X[:50].to_dict("records")] == model.predict(X[:50]).tolist()
    assert fasttree.to_sklearn(model).predict_proba(X) == pytest.approx(model.predict_proba(X))
    assert fasttree.rank_splits(model, X, y)["column"][0].as_py() == "debt"
    assert same_trees(model, AutoTreeClassifier(n_jobs=3).fit(X, y))


@pytest.mark.parametrize("kind", [AutoTreeClassifier, AutoTreeRegressor])
def test_a_shuffled_target_gets_one_leaf_or_nearly(kind):
    X, y, _ = loans(400)
    sizes = [kind().fit(X, np.random.default_rng(seed).permutation(y)).get_n_leaves() for seed in range(6)]
    assert np.mean(sizes) <= 1.5


def test_a_rate_of_claims_that_is_mostly_zero_gets_its_segments():
    generator, n = np.random.default_rng(0), 12_000
    X = pd.DataFrame({"age": generator.integers(18, 80, n), "area": generator.choice(list("ABC"), n)})
    X["noise"], exposure = generator.random(n), generator.uniform(0.02, 1, n)
    rates = 0.05 * np.where(X["age"] < 26, 4, 1) * np.where(X["area"] == "C", 2.5, 1)
    model = AutoTreeRegressor().fit(X, generator.poisson(rates * exposure) / exposure, exposure)
    assert model.chosen_["criterion"] == "poisson"
    assert model.get_n_leaves() <= 6
    assert np.corrcoef(model.predict(X), rates)[0, 1] > 0.95


@pytest.mark.parametrize("kind", [AutoTreeClassifier, AutoTreeRegressor])
def test_monotonic_constraints_hold_against_the_rows(kind):
    generator = np.random.default_rng(0)
    X = generator.random((800, 2))
    y = X[:, 0] + 0.4 * np.sin(12 * X[:, 0]) - X[:, 1] + 0.2 * generator.normal(size=800)
    model = kind(monotonic_cst=[1, -1]).fit(X, y > 0 if kind is AutoTreeClassifier else y)
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 60)] * 2, indexing="ij"), axis=-1).reshape(-1, 2)
    values = (model.predict_proba(grid)[:, 1] if kind is AutoTreeClassifier else model.predict(grid)).reshape(60, 60)
    assert model.get_n_leaves() > 3
    assert np.diff(values, axis=0).min() >= -1e-12
    assert np.diff(values, axis=1).max() <= 1e-12


def test_derived_columns_and_times_are_followed():
    X = pd.DataFrame(np.random.default_rng(0).random((600, 3)), columns=["income", "spending", "other"])
    y = X["spending"] > X["income"]
    model = AutoTreeClassifier(derived_features="pairs").fit(X, y, times=np.arange(600))
    assert (model.get_n_leaves(), model.score(X, y)) == (2, 1)


def test_the_unit_of_the_weights_changes_nothing():
    X, y, _ = loans(500)
    weights = np.random.default_rng(1).uniform(0.5, 2, 500)
    small, large = (AutoTreeClassifier().fit(X, y, weights * unit) for unit in (2.0**-20, 2.0**20))
    assert small.predict_proba(X) == pytest.approx(large.predict_proba(X))


def test_a_table_too_large_to_teach_is_searched_itself():
    X, y, _ = loans(60_000)
    model = AutoTreeClassifier().fit(X, y)
    assert (model.chosen_["method"], model.get_n_leaves(), trees_of(model)[0].rows[0]) == ("lookahead", 4, 60_000)


def test_ranges_hold_fresh_targets_and_do_not_survive_an_edit():
    generator = np.random.default_rng(0)
    X = generator.random((12_000, 2))
    y = 10 * (X[:, 0] > 0.5) + np.where(X[:, 0] > 0.5, 3, 0.5) * generator.normal(size=len(X))
    model = AutoTreeRegressor().fit(X[:2000], y[:2000])
    low, high = model.predict_interval(X[2000:]).T
    is_held, is_noisy = (low <= y[2000:]) & (y[2000:] <= high), X[2000:, 0] > 0.5
    assert is_held.mean() == pytest.approx(0.8, abs=0.035)
    assert (high - low)[is_noisy].mean() > 3 * (high - low)[~is_noisy].mean()
    for edited in (model.collapse(0), model.refit(X, y)):
        with pytest.raises(ValueError, match="no ranges"):
            edited.predict_interval(X)


def test_what_it_cannot_take_is_refused_by_name():
    with pytest.raises(TypeError, match=r"sparse.*DecisionTreeRegressor"):
        AutoTreeRegressor().fit(scipy.sparse.csr_array(np.eye(2)), [0, 1])
    with pytest.raises(ValueError, match="one output"):
        AutoTreeRegressor().fit(np.eye(2), np.eye(2))
