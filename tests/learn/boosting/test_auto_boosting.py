"""Boosting with nothing to tune, on tables whose truth is known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from generate import trees_of
from sklearn.metrics import log_loss

import fasttree
from fasttree import AutoBoostingClassifier, AutoBoostingRegressor, HistGradientBoostingClassifier
from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.losses import LOSSES
from fasttree.learn.boosting import auto
from fasttree.learn.boosting.problem import BoostingProblem
from fasttree.learn.boosting.search import Trial
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.stages import RowSplit
from fasttree.learn.dataset import make_dataset
from fasttree.learn.holdout import Units


def shop(n, seed=0):
    """A frame with text, a date and gaps; and a signal that lies in a difference, a level and the weekday."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"price": rng.uniform(10, 100, n), "noise": rng.normal(size=n)})
    X["cost"] = X["price"] - rng.uniform(0, 4, n)
    X["town"] = rng.choice(["Bath", "Ely", "York", None], n)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D")
    signal = X["price"] - X["cost"] + (X["town"] == "Ely") + 1.5 * (X["day"].dt.day_of_week >= 5)
    return X, signal.to_numpy(), rng


@pytest.fixture(scope="module")
def regressor():
    X, signal, rng = shop(1500)
    return AutoBoostingRegressor().fit(X, signal + rng.normal(size=1500) * np.where(X["town"] == "York", 1, 0.2))


def test_it_finds_a_difference_and_a_weekday(regressor):
    X, signal, _ = shop(1000, seed=1)
    assert np.std(regressor.predict(X) - signal) < 0.25
    assert "weekday(day)" in regressor.chosen_["derived_features"]
    assert {"price - cost", "cost - price"} & set(regressor.chosen_["derived_features"])
    assert sum(member["share"] for member in regressor.chosen_["members"]) == pytest.approx(1)
    assert sum(member["max_iter"] for member in regressor.chosen_["members"]) == regressor.n_iter_


def test_it_is_an_ordinary_model(regressor, tmp_path):
    X, *_ = shop(50, seed=2)
    regressor.save(tmp_path / "model")
    for again in fasttree.load(tmp_path / "model"), pickle.loads(pickle.dumps(regressor)):
        assert (type(again), again.chosen_) == (AutoBoostingRegressor, regressor.chosen_)
        assert np.array_equal(again.predict(X), regressor.predict(X))
        assert np.array_equal(again.predict_interval(X, coverage=0.9), regressor.predict_interval(X, coverage=0.9))
    values, base = fasttree.shap_values(regressor, X)
    assert values.sum(axis=1) + base == pytest.approx(regressor.predict(X))
    exported = {}
    exec(fasttree.export_python(regressor), exported)
    rows = X.astype(object).where(X.notna(), None).to_dict("records")
    assert list(map(exported["predict"], rows)) == pytest.approx(regressor.predict(X))


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.95])
def test_ranges_hold_their_share_and_follow_the_noise(regressor, coverage):
    X, signal, rng = shop(6000, seed=1)
    is_noisy = (X["town"] == "York").to_numpy()
    y = signal + rng.normal(size=6000) * np.where(is_noisy, 1, 0.2)
    low, high = regressor.predict_interval(X, coverage=coverage).T
    # The model of all rows errs less than those of the folds, whose errors set the width.
    assert -0.03 < np.mean((low <= y) & (y <= high)) - coverage < 0.07
    assert (high - low).min() > 0
    assert np.median((high - low)[is_noisy]) > 2.5 * np.median((high - low)[~is_noisy])


@pytest.mark.parametrize(
    ("coverage", "message"), [(80, "between 0 and 1"), (True, "between 0 and 1"), (0.9999, "at least 19,999 held-out")]
)
def test_a_range_that_cannot_be_given_is_refused(regressor, coverage, message):
    with pytest.raises(ValueError, match=message):
        regressor.predict_interval(shop(3)[0], coverage=coverage)


def squared_error(y, raw):
    return raw - y, np.ones(len(y))


@pytest.mark.parametrize(
    "options",
    [{"loss": name} for name in ("absolute_error", "huber", "poisson", "tweedie", "gamma", squared_error)]
    + [{"loss": "quantile", "quantile": 0.5}],
    ids=lambda options: str(options["loss"])[:14],
)
def test_every_loss_learns_and_keeps_its_limits(options):
    rng = np.random.default_rng(0)
    X = rng.random((300, 2))
    truth = np.where(X[:, 0] > 0.5, 20, 2)
    y = rng.poisson(truth) + (0.01 if options["loss"] == "gamma" else 0)
    model = AutoBoostingRegressor(**options).fit(X, y, rng.uniform(1, 2, 300))
    assert np.median(np.abs(model.predict(X) / truth - 1)) < 0.2
    lowest = model.predict_interval(X, coverage=0.95).min()
    assert lowest > 0 if options["loss"] == "gamma" else lowest >= 0


def test_the_unit_of_y_and_of_the_weights_plays_no_part():
    X, signal, rng = shop(200)
    y = signal + rng.normal(size=200)
    plain, scaled = (AutoBoostingRegressor().fit(X, y * unit, np.full(200, unit)) for unit in (2.0, 2.0**-80))
    assert scaled.predict_interval(X) * 2.0**81 == pytest.approx(plain.predict_interval(X), rel=1e-3)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_threads_change_nothing_and_it_beats_the_plain_defaults(n_classes):
    def rows(seed):
        X, signal, rng = shop(900, seed)
        return X, np.digitize(signal + rng.normal(size=900), [2.7] if n_classes == 2 else [1.5, 2.7, 4])

    (X, y), (fresh, truth) = rows(0), rows(1)
    one, three = (AutoBoostingClassifier(n_jobs=n_jobs).fit(X, y).predict_proba(fresh) for n_jobs in (1, 3))
    assert np.array_equal(one, three)
    assert log_loss(truth, one) < 0.9 * log_loss(truth, HistGradientBoostingClassifier().fit(X, y).predict_proba(fresh))


def test_constraints_an_offset_and_costs_hold():
    X, signal, rng = shop(600)
    X["prior"] = rng.normal(size=600)
    y = signal + X["prior"] + rng.logistic(size=600) > 2.7
    options = {"monotonic_cst": {"price": -1}, "offset_feature": "prior", "costs": {(True, False): 4}}
    model = AutoBoostingClassifier(**options).fit(X, y)
    moved = X.loc[X.index[:20].repeat(30)].assign(price=np.tile(np.linspace(10, 100, 30), 20))
    assert np.diff(model.decision_function(moved).reshape(20, 30)).max() <= 1e-12
    assert model.decision_function(X.assign(prior=X["prior"] + 1)) == pytest.approx(model.decision_function(X) + 1)
    assert np.array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 0.2)
    additive = AutoBoostingClassifier(interaction_cst="no_interactions").fit(X, y)
    assert additive.chosen_["derived_features"] == []
    assert max(len(set(tree.feature[~tree.is_leaf])) for tree in trees_of(additive)) == 1


@pytest.mark.parametrize("most_searched", [60_000, 500])
def test_with_times_it_learns_from_the_latest_rows_too(most_searched, monkeypatch):
    monkeypatch.setattr(auto, "_MOST_SEARCHED_ROWS", most_searched)
    rng = np.random.default_rng(0)
    X, is_new = rng.random((1000, 2)), np.arange(1000) >= 950
    X[is_new, 1] += 5
    model = AutoBoostingRegressor().fit(X, 4 * X[:, 0] + 3 * is_new + rng.normal(size=1000) / 10, times=np.arange(1000))
    old, new = model.predict([[0.5, 0.5], [0.5, 5.5]])
    assert old == pytest.approx(2, abs=0.2)
    assert 4.4 < new < 5.2


def test_with_groups_it_does_not_learn_them_by_heart():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 10)
    X, y = rng.random((60, 3))[groups] + rng.random((600, 3)) / 1000, rng.integers(0, 2, 60)[groups]
    fresh, truth = rng.random((2000, 3)), rng.integers(0, 2, 2000)
    fooled, guarded = (AutoBoostingClassifier().fit(X, y, groups=given) for given in (None, groups))
    assert log_loss(truth, guarded.predict_proba(fresh)) < 0.76 < 1 < log_loss(truth, fooled.predict_proba(fresh))
    assert fasttree.evaluate(AutoBoostingClassifier(), X, y, cv=2, groups=groups, shuffles=0).accuracy < 0.7


@pytest.mark.parametrize(("n_rows", "n_tables"), [(50, 10), (1000, 1)])
def test_noise_gets_about_the_constant(n_rows, n_tables):
    ratios = []
    for rng in map(np.random.default_rng, range(n_tables)):
        X, y = rng.normal(size=(n_rows + 3000, 5)), rng.normal(size=n_rows + 3000)
        model = AutoBoostingRegressor().fit(X[:n_rows], y[:n_rows])
        ratios.append(np.std(model.predict(X[n_rows:]) - y[n_rows:]) / y[n_rows:].std())
    assert np.mean(ratios) < 1.02


def test_a_few_huge_values_do_not_hide_the_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    model = AutoBoostingRegressor().fit(X, np.exp(X[:, 0] + 1.5 * rng.normal(size=2000)))
    low, high = model.predict([[0, 2, 0], [2, 0, 0]])
    assert high > 1.5 * low


def test_a_rare_class_is_not_lost_from_the_sample(monkeypatch):
    monkeypatch.setattr(auto, "_MOST_SEARCHED_ROWS", 2000)
    X = np.random.default_rng(0).random((20_000, 2)).round(3)
    model = AutoBoostingClassifier().fit(X, (X[:, 0] < 0.04) & (X[:, 1] < 0.03))
    assert model.predict([[0.01, 0.01], [0.5, 0.01]]).tolist() == [True, False]


def test_more_rows_and_classes_than_memory_holds_are_refused(monkeypatch):
    monkeypatch.setattr("fasttree.learn.settings._memory_size", lambda: 2**16)
    with pytest.raises(ValueError, match="500 rows of 10 classes takes"):
        AutoBoostingClassifier().fit(np.arange(500)[:, None], np.arange(500) % 10)


def test_folds_whose_targets_have_other_sizes_are_judged_in_one_unit():
    rng = np.random.default_rng(0)
    X, y = rng.random((100, 1)), rng.normal(size=100)
    y[0] = 40
    dataset = make_dataset(X, y, None, classify=False, categorical_features=None)
    settings, team = BoostingSettings(LOSSES["squared_error"]()), Team(1)
    splits = [RowSplit.of(fold) for fold in Units.of(dataset).folds(5, 0)]
    trial = Trial(BoostingProblem.of(dataset, dataset.schema, settings, team), settings, splits, 0, team)
    errors = np.concatenate([y[split.held_out] - y[split.training].mean() for split in splits])
    unit = 4.0 ** trial.runs[0].error_exponent
    assert -trial.history.scores[0] * unit == pytest.approx(np.mean(errors**2) / 2)


def test_odd_tables_give_sensible_models():
    x = np.arange(20.0)[:, None]
    assert AutoBoostingClassifier().fit(x, x[:, 0] > 9).predict([[1], [18]]).tolist() == [False, True]
    lone = AutoBoostingClassifier().fit(x, ["a"] * 10 + ["b"] * 9 + ["c"])
    assert lone.predict([[1], [14]]).tolist() == ["a", "b"]
    constant = AutoBoostingRegressor().fit(x, np.full(20, 0.1))
    assert constant.predict_interval(x) == pytest.approx(0.1)
    assert AutoBoostingClassifier().fit(x, ["a"] * 20).predict_proba(x[:1]).tolist() == [[1]]
    with pytest.raises(ValueError, match="at least 2 rows"):
        AutoBoostingRegressor().fit(x[:1], [1.0])


def test_one_bar_covers_the_fit_and_an_interrupt_leaves_the_estimator_as_it_was(capsys):
    X, signal, _ = shop(100)
    model = AutoBoostingRegressor(verbose=1).fit(X, signal)
    shown = capsys.readouterr().err
    assert (shown.count("\n"), "100%" in shown) == (1, True)
    before, calls = model.predict(X), []

    def interrupted(y, raw):
        calls.append(None)
        if len(calls) > 200:
            raise KeyboardInterrupt
        return squared_error(y, raw)

    with pytest.raises(KeyboardInterrupt):
        model.set_params(loss=interrupted).fit(X, signal)
    assert np.array_equal(model.predict(X), before)
