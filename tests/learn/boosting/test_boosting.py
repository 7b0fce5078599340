"""Gradient boosting against a naive one and scikit-learn's, and its promises."""

import pickle

import boosting_oracle
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.ensemble
from generate import trees_of
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss, mean_absolute_error, roc_auc_score

import fasttree
from fasttree import HistGradientBoostingClassifier as Classifier
from fasttree import HistGradientBoostingRegressor as Regressor

TASKS = [("log_loss", 2), ("log_loss", 4), ("squared_error", 0), ("poisson", 0), ("gamma", 0)]


def table(n, loss="squared_error", n_classes=0, seed=0, gaps=0.0):
    """At most 200 values in a column, so that each has a bin. The last three columns are flags."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(0, 200, (n, 4)) / 200, rng.random((n, 3)) < 0.3])
    signal = 2 * X[:, 0] + np.sin(6 * X[:, 1]) * X[:, 2] + X[:, 4] + 0.4 * rng.standard_normal(n)
    X[:, :4][rng.random((n, 4)) < gaps] = np.nan
    if n_classes:
        return X, np.argsort(np.argsort(signal)) * n_classes // n
    return X, np.exp(signal / 2) if loss in ("poisson", "gamma") else signal


def boosting(loss, library=fasttree, **parameters):
    task = "Classifier" if loss == "log_loss" else "Regressor"
    return getattr(library, f"HistGradientBoosting{task}")(loss, **{"early_stopping": False, **parameters})


def raw_of(model, X):
    if hasattr(model, "decision_function"):
        return model.decision_function(X).reshape(len(X), -1)
    return (np.log(model.predict(X)) if model.loss in ("poisson", "gamma") else model.predict(X)).reshape(len(X), -1)


@pytest.mark.parametrize(("loss", "n_classes"), TASKS)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.sampled_from([30, 110]),
    gaps=st.sampled_from([0, 0.2]),
    min_leaf=st.sampled_from([3, 9]),
    l2=st.sampled_from([0, 2.5]),
)
def test_it_is_the_naive_boosting(loss, n_classes, seed, n, gaps, min_leaf, l2):
    X, y = table(n, loss, n_classes, seed, gaps)
    weights = np.random.default_rng(seed).uniform(0.5, 2, n)  # so that no two splits tie
    options = {"max_iter": 3, "learning_rate": 0.5, "max_leaf_nodes": 4, "l2_regularization": l2}
    model = boosting(loss, min_samples_leaf=min_leaf, **options).fit(X, y, weights)
    expected = boosting_oracle.raw_scores(X, y, weights, loss, 3, 0.5, 4, min_leaf, l2)
    assert raw_of(model, X) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("loss", "n_classes"), TASKS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_leaf_nodes": None, "max_depth": 4, "l2_regularization": 3.0},
        {"interaction_cst": [{0, 1}, {1, 2}]},
        {"interaction_cst": "pairwise"},
        {"interaction_cst": "no_interactions"},
    ],
    ids=str,
)
def test_it_is_scikit_learns(loss, n_classes, options):
    X, y = table(6000, loss, n_classes, gaps=0.05)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    options = {"max_iter": 4, "max_leaf_nodes": 12, **options}
    ours, theirs = (boosting(loss, library, **options).fit(X, y, weights) for library in (fasttree, sklearn.ensemble))
    assert raw_of(ours, X) == pytest.approx(raw_of(theirs, X), abs=1e-5)


@pytest.mark.parametrize(("loss", "quantile"), [("absolute_error", None), ("quantile", 0.1), ("quantile", 0.8)])
@pytest.mark.parametrize("weighted", [False, True])
def test_quantiles_are_as_good_as_scikit_learns(loss, quantile, weighted):
    (X, y), (fresh, truth) = table(4000), table(4000, seed=1)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y)) if weighted else None
    ours, theirs = (
        boosting(loss, library, quantile=quantile, max_iter=40, max_leaf_nodes=8).fit(X, y, weights).predict(fresh)
        for library in (fasttree, sklearn.ensemble)
    )
    assert np.mean(truth <= ours) == pytest.approx(quantile or 0.5, abs=0.03)
    assert mean_absolute_error(truth, ours) == pytest.approx(mean_absolute_error(truth, theirs), rel=0.02)


@pytest.mark.parametrize(("loss", "n_classes"), [*TASKS, ("absolute_error", 0)])
def test_scores_of_early_stopping_are_scikit_learns(loss, n_classes):
    pytest.importorskip("sklearn", "1.7")  # for X_val
    (X, y), (X_val, y_val) = table(2000, loss, n_classes), table(500, loss, n_classes, seed=1)
    weights = np.random.default_rng(1).uniform(0.5, 2, 2000)
    options = {"early_stopping": True, "max_iter": 6, "max_leaf_nodes": 5, "learning_rate": 0.3}
    ours, theirs = (
        boosting(loss, library, **options).fit(X, y, weights, X_val=X_val, y_val=y_val)
        for library in (fasttree, sklearn.ensemble)
    )
    slack = 1e-2 if loss == "absolute_error" else 1e-5
    assert ours.train_score_ == pytest.approx(theirs.train_score_, abs=slack)
    # Where a node lacks the values around a cut, our threshold is in the middle of the gap and theirs at its start.
    assert ours.validation_score_ == pytest.approx(theirs.validation_score_, abs=max(slack, 1e-3))


def test_a_scorer_sees_the_model_of_each_stage():
    (X, y), (X_val, y_val) = table(800, n_classes=2), table(300, n_classes=2, seed=1)
    names = np.array(["no", "yes"])
    model = Classifier(scoring="roc_auc", max_iter=5).fit(X, names[y], X_val=X_val, y_val=names[y_val])
    expected = [roc_auc_score(y_val, raw) for raw in model.staged_decision_function(X_val)]
    assert model.validation_score_ == pytest.approx([0.5, *expected])
    model.set_params(scoring=lambda own, X, y: -log_loss(y, own.predict_proba(X.copy())))
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert model.validation_score_[-1] == pytest.approx(-log_loss(y_val, model.predict_proba(X_val)))


def test_stopping_by_groups_is_not_fooled_by_repeated_rows():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 20)
    X, y = rng.random((100, 3))[groups] + rng.random((2000, 3)) / 1000, rng.integers(0, 2, 100)[groups]
    model = Classifier(early_stopping=True, validation_fraction=0.3, random_state=0)
    assert model.fit(X, y).n_iter_ > 50
    assert model.fit(X, y, groups=groups).n_iter_ < 20


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "absolute_error", "log_loss"])
def test_monotonic_constraints_hold(loss):
    X, y = table(3000, loss, 2 * (loss == "log_loss"))
    model = boosting(loss, max_iter=20, monotonic_cst=[1, -1, 0, 1, 0, 0, 0], min_samples_leaf=3).fit(X, y)
    for column, direction in (0, 1), (1, -1), (3, 1):
        moved = np.repeat(X[:40], 50, axis=0)
        moved[:, column] = np.tile(np.linspace(0, 1, 50), 40)
        assert (direction * np.diff(raw_of(model, moved).reshape(40, 50))).min() >= -1e-12
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize(("loss", "n_classes"), [("log_loss", 2), ("log_loss", 3), ("squared_error", 0)])
def test_threads_change_nothing(loss, n_classes):
    X, y = table(150_000, loss, n_classes, gaps=0.05)
    options = {"max_iter": 2, "early_stopping": True, "random_state": 0}
    first, *others = (boosting(loss, n_jobs=n_jobs, **options).fit(X, y) for n_jobs in (1, 2, 7))
    for other in others:
        assert np.array_equal(raw_of(first, X), raw_of(other, X))
        assert np.array_equal(first.train_score_, other.train_score_)


def test_a_large_table_gets_scikit_learns_model():
    X, y = table(150_000, n_classes=2)
    ours, theirs = (boosting("log_loss", library, max_iter=3).fit(X, y) for library in (fasttree, sklearn.ensemble))
    assert raw_of(ours, X) == pytest.approx(raw_of(theirs, X), abs=1e-5)


def test_a_warm_start_is_one_long_fit_even_through_a_file(tmp_path):
    X, y = table(1500, n_classes=3)
    options = {"max_features": 0.5, "early_stopping": True, "random_state": 3}
    whole = Classifier(max_iter=9, **options).fit(X, y)
    Classifier(max_iter=4, warm_start=True, **options).fit(X, y).save(tmp_path / "model")
    resumed = pickle.loads(pickle.dumps(fasttree.load(tmp_path / "model"))).set_params(max_iter=9).fit(X, y)
    assert np.array_equal(whole.predict_proba(X), resumed.predict_proba(X))
    assert np.array_equal(whole.validation_score_, resumed.validation_score_)
    stages = list(whole.staged_predict_proba(X))
    assert np.array_equal(stages[3], fasttree.load(tmp_path / "model").predict_proba(X))
    assert np.array_equal(stages[-1], whole.predict_proba(X))
    with pytest.raises(ValueError, match="larger than or equal to n_iter_=9"):
        resumed.set_params(max_iter=8).fit(X, y)


def test_many_levels_of_noise_do_no_harm_and_a_planted_effect_is_found():
    rng = np.random.default_rng(0)
    X, signal = table(40_000)
    plane = rng.integers(0, 1500, len(X))
    frame = pd.DataFrame(X).add_prefix("x").assign(plane=pd.Series(plane).astype(str).radd("N"))

    def auc(columns, y, **options):
        model = Classifier(max_iter=30, early_stopping=False, **options).fit(columns[:30_000], y[:30_000])
        return roc_auc_score(y[30_000:], model.decision_function(columns[30_000:]))

    y = signal + rng.standard_normal(len(X)) > 1.3
    without = auc(frame.iloc[:, :-1], y)
    assert auc(frame, y) > without - 0.004
    assert auc(frame, y, categorical_split="exact") < without - 0.015
    y = signal + rng.standard_normal(len(X)) + rng.standard_normal(1500)[plane] > 1.3
    assert auc(frame, y) > auc(frame.iloc[:, :-1], y) + 0.08


def test_class_weights_are_row_weights_and_costs_move_decisions():
    X, y = table(1000, n_classes=2)
    weighted = Classifier(max_iter=5, class_weight={1: 3}).fit(X, y)
    assert np.array_equal(weighted.predict_proba(X), Classifier(max_iter=5).fit(X, y, 1 + 2 * y).predict_proba(X))
    costly = Classifier(max_iter=20, costs={(1, 0): 4}).fit(X, y)
    assert np.array_equal(costly.predict(X), costly.predict_proba(X)[:, 1] > 0.2)


def test_importances_follow_the_signal():
    importances = Regressor(max_iter=30).fit(*table(4000)).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances.argmax() == 0
    assert importances[[3, 5, 6]].sum() < 0.02


@pytest.mark.parametrize(("loss", "n_classes"), [*TASKS, ("absolute_error", 0)])
@pytest.mark.parametrize("rate", [1, 50, 1e300])
def test_predictions_stay_finite(loss, n_classes, rate, tmp_path):
    X, y = table(300, loss, n_classes)
    model = boosting(loss, learning_rate=rate, max_iter=40, min_samples_leaf=1).fit(np.column_stack([X, y]), y)
    model.save(tmp_path / "model")
    predict = getattr(fasttree.load(tmp_path / "model"), "predict_proba" if n_classes else "predict")
    assert np.isfinite(predict(np.column_stack([X, y]))).all()
    assert np.isfinite(model.feature_importances_).all()


@pytest.mark.parametrize("unit", [2.0**-200, 2.0**200])
def test_the_units_of_y_and_of_the_weights_play_no_part(unit):
    X, y = table(500)
    expected = Regressor(max_iter=5).fit(X, y, np.full(500, 0.5)).predict(X)
    assert Regressor(max_iter=5).fit(X, y * unit).predict(X) / unit == pytest.approx(expected, abs=1e-6)
    assert Regressor(max_iter=5).fit(X, y, np.full(500, unit)).predict(X) == pytest.approx(expected, abs=1e-6)


def test_a_very_rare_class_does_not_make_it_diverge():
    X = np.random.default_rng(0).integers(0, 4, (8000, 7))
    y = np.digitize(X[:, :5].sum(axis=1) + X[:, 5] % 2, [6, 8, 10])
    y[:2] = 4
    model = Classifier(max_iter=50, early_stopping=False).fit(X, y)
    assert model.score(X, y) > 0.97
    assert max(np.abs(tree.value).max() for tree in trees_of(model)) <= 1


def test_one_class_a_class_without_weight_and_a_constant():
    X, y = table(200, n_classes=3)
    assert Classifier(max_iter=2).fit(X, ["a"] * 200).predict_proba(X[:2]).tolist() == [[1], [1]]
    assert Classifier(max_iter=9).fit(X, y, y > 0).predict_proba(X)[:, 0].max() < 1e-9
    constant = Regressor(max_iter=3).fit(X, np.full(200, 0.1))
    assert (constant.predict(X) == 0.1).all()
    assert [tree.n_nodes for tree in trees_of(constant)] == [1, 1, 1]


def test_the_progress_bar_shows_the_score(capsys):
    model = Regressor(max_iter=3, early_stopping=True, verbose=1).fit(*table(300))
    assert f"held-out score={model.validation_score_[-1]:.5g}" in capsys.readouterr().err


def test_an_interrupted_fit_leaves_the_estimator_as_it_was():
    def interrupt(model, X, y):
        if model.n_iter_ == 5:
            raise KeyboardInterrupt
        return model.n_iter_

    X, y = table(300)
    model = Regressor(max_iter=3, early_stopping=True, scoring=interrupt, warm_start=True).fit(X, y)
    before = model.predict(X)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(max_iter=9).fit(X, y)
    assert (model.n_iter_, model.train_score_.tolist()) == (3, [0, 1, 2, 3])
    assert np.array_equal(model.predict(X), before)


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (Regressor("poisson"), lambda X, y: {"y": y - 1}, "non-negative y"),
        (Regressor("poisson"), lambda X, y: {"y": 0 * y}, r"sum\(y\) > 0"),
        (Regressor("gamma"), lambda X, y: {}, "strictly positive y"),
        (Regressor("gamma"), lambda X, y: {"y": y + 1, "X_val": X, "y_val": y}, "strictly positive y_val"),
        (Regressor("quantile"), lambda X, y: {}, "needs quantile"),
        (Regressor(quantile=0.9), lambda X, y: {}, "no effect with loss='squared_error'"),
        (Regressor("absolute_error", quantile=0.9), lambda X, y: {}, "no effect with loss='absolute_error'"),
        (Regressor(), lambda X, y: {"y": X[:, :2]}, "one column"),
        (Regressor(), lambda X, y: {"X": scipy.sparse.csr_array(X)}, "sparse matrix is not supported"),
        (Regressor(interaction_cst=[[0, 9]]), lambda X, y: {}, "interaction_cst names 9"),
        (Regressor(interaction_cst=[0]), lambda X, y: {}, "list, tuple or set"),
        (Regressor(early_stopping=False), lambda X, y: {"X_val": X, "y_val": y}, "early_stopping is False"),
        (Regressor(early_stopping=True, validation_fraction=60), lambda X, y: {}, "all of the 60 rows"),
        (Classifier(), lambda X, y: {"X_val": X, "y_val": y + 1}, "y_val has a label"),
        (Classifier(max_iter=400_000), lambda X, y: {}, "over 1,000,000 trees"),
        (Classifier(monotonic_cst=[1] * 7), lambda X, y: {}, "multiclass"),
    ],
)
def test_bad_input_is_named(model, change, message):
    X, y = table(60, n_classes=3)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(**{"X": X, "y": y, **change(X, y)})


@pytest.mark.filterwarnings("ignore:Only one class")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_scorer_on_held_out_rows_that_lack_a_class(n_classes):
    X, groups = np.random.default_rng(0).random((300, 3)), np.arange(300) // 10
    y = np.array(list("abc"))[np.where(groups == 3, 0, 1 + (X[:, 0] > 0.5) * (n_classes - 2))]
    model = Classifier(early_stopping=True, max_iter=5, random_state=0)
    by_loss = model.fit(X, y, groups=groups).validation_score_
    assert model.set_params(scoring="neg_log_loss").fit(X, y, groups=groups).validation_score_ == pytest.approx(by_loss)
    with pytest.raises(ValueError, match="which lack the class 'a'"):
        model.set_params(scoring="roc_auc_ovr").fit(X, y, groups=groups)
