"""Tables on which textbook boosting goes wrong, and the right answers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fasttree import DecisionTreeRegressor, RandomForestRegressor
from fasttree import HistGradientBoostingClassifier as Classifier
from fasttree import HistGradientBoostingRegressor as Regressor


@pytest.mark.parametrize("levels", [(0, 0, 8), (3, 9, 9), (-4, 2, 7)])
@pytest.mark.parametrize("options", [{"loss": "absolute_error"}, {"loss": "quantile", "quantile": 0.3}], ids=str)
def test_a_target_that_mostly_ties_is_learnt(levels, options):
    x = np.linspace(0, 1, 400)
    y = np.array(levels, dtype=float)[np.digitize(x, [0.15, 0.85])]
    model = Regressor(**options).fit(x[:, None], y)
    assert model.predict([[0], [0.5], [1]]) == pytest.approx(levels, abs=0.01)


def test_the_median_of_sales_that_are_mostly_zero():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 3))
    y = (rng.random(8000) < np.where(X[:, 0] > 0.8, 0.95, 0.1)) * rng.normal(20, 1, 8000)
    predicted = Regressor("absolute_error").fit(X, y).predict(X)
    assert np.median(predicted[X[:, 0] > 0.82]) == pytest.approx(20, abs=0.3)
    assert np.median(predicted[X[:, 0] < 0.78]) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.75, 0.8])
def test_weights_in_a_quantile_are_repeated_rows(quantile):
    rng = np.random.default_rng(0)
    X, y, counts = np.zeros((12, 1)), rng.normal(size=12), rng.integers(1, 4, 12)
    model = Regressor("quantile", quantile=quantile, max_iter=1)
    expected = np.quantile(y.repeat(counts), quantile, method="averaged_inverted_cdf")
    assert model.fit(X, y, counts).predict(X[:1]) == pytest.approx(expected)
    assert model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict(X[:1]) == pytest.approx(expected)


@pytest.mark.parametrize("weight", [None, 1000.0])
@pytest.mark.parametrize("model", [Classifier(random_state=0), Regressor("poisson", random_state=0)], ids=repr)
def test_a_very_rare_event_is_ranked_well(model, weight):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 4))
    chance = 1 / (1 + np.exp(10 - 2 * X[:, 0]))
    model.fit(X, rng.random(len(X)) < chance, None if weight is None else np.full(len(X), weight))
    fresh = rng.normal(size=(2, 3000, 4))
    fresh[1, :, 0] += 2  # as the rows of the event are spread
    ranks = getattr(model, "decision_function", model.predict)(fresh.reshape(-1, 4))
    assert roc_auc_score(np.repeat([0, 1], 3000), ranks) > 0.8


def test_a_rare_class_that_a_flag_gives_away_is_learnt():
    flag = np.arange(9000) < 25
    assert Classifier().fit(flag[:, None], flag).predict([[True], [False]]).tolist() == [True, False]


def test_patience_never_costs_score():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 5))
    y = X[:, 0] + 2 * rng.normal(size=1200)
    short, long = (
        Regressor(n_iter_no_change=patience).fit(X[:700], y[:700], X_val=X[700:], y_val=y[700:]) for patience in (5, 60)
    )
    staged = [np.mean((y[700:] - predicted) ** 2) / 2 for predicted in long.staged_predict(X[700:])]
    assert long.validation_score_[1:] == pytest.approx(-np.array(staged))
    assert long.validation_score_.argmax() == long.n_iter_ < 40
    assert long.validation_score_[-1] >= short.validation_score_[-1]


@pytest.mark.parametrize("unit", [1e-170, 1e-7, 1e9])
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson", "gamma"])
def test_the_model_is_the_same_in_any_unit(loss, unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = np.exp(X[:, 0] / 2 + rng.normal(size=600) / 10)
    plain, scaled = (Regressor(loss, early_stopping=True, random_state=0).fit(X, y * each) for each in (1, unit))
    assert plain.n_iter_ == scaled.n_iter_ > 20
    assert scaled.predict(X) / unit == pytest.approx(plain.predict(X), rel=1e-4)


def test_a_scorer_in_the_unit_of_y_stops_alike_in_any_unit():
    X = np.random.default_rng(0).normal(size=(600, 2))
    model = Regressor(scoring="neg_mean_squared_error", early_stopping=True, random_state=0)
    assert model.fit(X, X[:, 0]).n_iter_ == model.fit(X, X[:, 0] * 2.0**-20).n_iter_ > 20


BINNED = [Regressor(early_stopping=False), DecisionTreeRegressor(max_bins=255), RandomForestRegressor(9, max_bins=64)]


@pytest.mark.parametrize("model", BINNED, ids=repr)
@pytest.mark.parametrize(
    ("n_rows", "code", "decimals"), [(8000, -999, 9), (8000, 40.5, 9), (30_000, 9999, 1), (150_000, 40.5, 9)]
)
def test_a_repeated_code_has_a_bin_of_its_own(model, n_rows, code, decimals):
    x = np.random.default_rng(0).uniform(0, 100, n_rows).round(decimals)
    x[np.arange(22) * 300] = code
    predicted = model.fit(x[:, None], 50.0 * (x == code)).predict(x[:, None])
    assert np.abs(predicted - 50 * (x == code)).max() < 1


def test_a_scorer_may_predict_any_of_its_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.choice(["Bath", "Ely", "York"], 400), "day": pd.date_range("2024", periods=400)})
    y = (X["town"] == "Ely") & (X["day"].dt.year == 2024)

    def on_the_first_rows(model, rows, truth):
        return np.mean(model.predict(rows[:25]) == truth[:25])

    model = Classifier(scoring=on_the_first_rows, early_stopping=True, min_samples_leaf=2, random_state=0).fit(X, y)
    assert model.validation_score_[-1] == 1


def test_a_warm_start_of_a_saved_model_learns_a_column_that_it_had_not_read():
    X = pd.DataFrame({"x": np.arange(200.0), "town": ["Bath", "Ely"] * 100})
    y = 10.0 * (X["x"] > 99) + (X["town"] == "Ely")
    first = Regressor(max_iter=1, max_leaf_nodes=2, learning_rate=1.0, warm_start=True).fit(X, y)
    resumed = pickle.loads(pickle.dumps(first)).set_params(max_iter=2).fit(X, y)
    assert resumed.predict(X) == pytest.approx(y.to_numpy())
