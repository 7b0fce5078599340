"""Derived columns are found where they are planted, equal those that pandas makes, and reach every export."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from awkward import ESTIMATORS
from numpy.testing import assert_allclose, assert_array_equal
from runners import in_duckdb, in_onnx, in_python, in_sqlite, records

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from fasttree.data.derived import calendar_part
from fasttree.learn import deriving
from fasttree.model.file.container import ModelFileError
from fasttree.model.file.state import model_state, read_model
from fasttree.model.unknown import unknown_columns

BOTH = ["calendar", "pairs"]


def orders(n=400, seed=0, zone=None, noise=3):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, noise))).add_prefix("noise")
    X["spending"], X["income"] = rng.lognormal(size=(2, n)).round(2)
    X["ordered"] = pd.Timestamp("1969-06-01") + pd.to_timedelta(rng.integers(0, 900, n), "D")
    X["shipped"] = X["ordered"] + pd.to_timedelta(rng.integers(0, 8, n), "D")
    moments = pd.Timestamp("2023-01-01", tz="UTC") + pd.to_timedelta(rng.integers(0, 700 * 86400, n), "s")
    return X.assign(paid_at=moments.tz_convert(zone))


PLANTED = {
    "spending > income": lambda X: X["spending"] > X["income"],
    "shipped - ordered > 3 days": lambda X: X["shipped"] - X["ordered"] > pd.Timedelta(days=3),
    "weekday(paid_at) in {Sat, Sun}": lambda X: X["paid_at"].dt.day_of_week > 4,
    "hour(paid_at) > 17.5": lambda X: X["paid_at"].dt.hour > 17,
    "day(paid_at) > 24.5": lambda X: X["paid_at"].dt.day > 24,
    "month(ordered) in {Jan, Dec}": lambda X: X["ordered"].dt.month.isin([1, 12]),
}


def derived_names(model):
    schema = model._fitted().schema
    return schema.names[schema.n_inputs :]


@pytest.mark.parametrize("words", PLANTED)
def test_what_is_planted_takes_two_leaves_and_reads_as_written(words):
    X, fresh = orders(noise=20, zone="America/New_York"), orders(seed=1, noise=20, zone="America/New_York")
    model = DecisionTreeClassifier(derived_features=BOTH).fit(X, PLANTED[words](X))
    assert [rule.conditions for rule in fasttree.export_rules(model) if rule.prediction] == [(words,)]
    assert model.score(fresh, PLANTED[words](fresh)) == 1
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (X.shape[1], list(X))
    sources = np.array([name in words for name in X])
    assert_allclose(model.feature_importances_, sources / sources.sum())
    values, base = fasttree.shap_values(model, fresh)
    assert_array_equal(values.any(axis=(0, 2)), sources)
    assert_allclose(values.sum(axis=1) + base, model.predict_proba(fresh), atol=1e-12)


def test_a_ratio_is_found_in_a_matrix_and_a_zero_divisor_is_a_gap():
    X = np.random.default_rng(0).lognormal(size=(600, 5)) * [1, 1, 1, 3, 1]
    y = X[:, 1] / X[:, 3] > 0.4
    model = DecisionTreeClassifier(derived_features="pairs").fit(X, y)
    assert model.get_n_leaves() == 2
    assert fasttree.export_rules(model, decimals=1)[1].conditions == ("feature_1 / feature_3 > ~0.4",)
    assert_array_equal(in_onnx(model, X)[0], y)
    assert model.predict(X[:1]) == y[0]
    X[0, 3] = 0
    assert fasttree.explain(model, X[:1])[0].conditions == ("feature_1 / feature_3 is missing",)
    with pytest.raises(ValueError, match="a gap in column 'feature_1 / feature_3', which had none"):
        model.set_params(on_unknown="error").predict(X)
    X[5, 1] = np.inf
    for call in (model.predict, lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match="'feature_1' contains infinity, in row 5"):
            call(X)


def test_the_size_of_a_difference_is_kept_where_it_matters():
    X = orders(noise=10)
    X["end"] = X["noise0"] * 1e6 + X["noise1"].clip(-2, 2) ** 3  # all but the same ranks as noise0
    model = DecisionTreeRegressor(derived_features="pairs").fit(X, X["noise2"] - X["noise3"])
    assert {"noise2 - noise3", "noise3 - noise2"} & set(derived_names(model))
    X["start"], y = X["noise0"] * 1e6, X["end"] - X["noise0"] * 1e6 > 1
    assert model.fit(X.drop(columns=["noise0", "noise1"]), y).get_n_leaves() == 2


@pytest.mark.parametrize("zone", [None, "UTC", "+05:45", "Europe/London", "Australia/Lord_Howe"])
def test_calendar_parts_are_those_of_pandas(zone):
    rng = np.random.default_rng(0)
    seconds = np.r_[rng.integers(-2 * 10**9, 2 * 10**9, 300), 1711800000 + 900 * np.arange(800)]  # clocks change
    microseconds = np.r_[seconds * 10**6, seconds * 10**6 - 1]
    local = pd.to_datetime(microseconds, unit="us", utc=True).tz_convert(zone)
    for part, expected in {
        "hour": local.hour,
        "weekday": local.day_of_week,
        "day": local.day,
        "month": local.month - 1,
    }.items():
        assert_array_equal(calendar_part(part, np.r_[microseconds, np.nan], zone), np.r_[expected, np.nan])


@pytest.mark.parametrize(("zone", "strict"), [(None, False), ("-03:30", True), ("Europe/London", False)])
def test_every_export_takes_the_users_columns(zone, strict, in_postgresql):
    X, fresh = orders(1000, zone=zone), orders(60, 1, zone)
    X["debt"], fresh["debt"] = X["noise0"] ** 2, fresh["noise0"] ** 2
    X["assets"], fresh["assets"] = X["noise1"] ** 2 * 9, (fresh["noise1"] ** 2 * 9).where(fresh.index > 5, 0)
    y = sum(planted(X) * 1.0 for planted in PLANTED.values()) + (X["debt"] / X["assets"] > 0.1)
    model = DecisionTreeRegressor(derived_features=BOTH, max_leaf_nodes=80).fit(X, y)
    fitted = model._fitted()
    assert len({each.operation for c in fitted.tested_columns if (each := fitted.schema.derivation(c))}) == 7
    fresh = fresh.mask(np.random.default_rng(0).random(fresh.shape) < 0.05)
    expected = model.predict(fresh).tolist()
    assert list(map(in_python(model)["predict"], records(fresh))) == expected
    assert [model.predict(row)[0] for row in records(fresh)] == expected
    runs = {"sqlite": in_sqlite, "duckdb": in_duckdb, "postgresql": in_postgresql}
    if zone == "Europe/London":
        for refused in (fasttree.export_sql, fasttree.export_onnx):
            with pytest.raises(ValueError, match=r"cannot work out \w+\(paid_at\) in the time zone Europe/London"):
                refused(model)
        del runs["sqlite"]
    else:
        assert in_onnx(model, fresh)[0].tolist() == expected
    expected = np.where(strict & (unknown_columns(fitted, fresh) >= 0), None, expected).tolist()
    for dialect, run in runs.items():
        sql = fasttree.export_sql(model, dialect=dialect, on_unknown="null" if strict else "route")
        assert run([sql], fresh) == [expected], dialect


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_derives_and_keeps_them(name, tmp_path):
    def target(X):
        return 1 * (PLANTED["spending > income"](X) & ~PLANTED["weekday(paid_at) in {Sat, Sun}"](X))

    X, fresh = orders(noise=0), orders(seed=1, noise=0)
    model = getattr(fasttree, name)(derived_features=BOTH, random_state=0)
    model.set_params(**{"max_features": 1.0} if "max_features" in model.get_params() else {}).fit(X, target(X))
    assert np.mean(np.rint(model.predict(fresh)) == target(fresh)) > 0.97
    model.save(tmp_path / "model")
    for twin in (fasttree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.predict(fresh), model.predict(fresh))
    assert len(model.feature_importances_) == X.shape[1]


@pytest.mark.parametrize("pruning", ["cv", "reduced_error", "error_based"])
def test_pairs_are_screened_without_the_rows_that_are_held_out(pruning, monkeypatch):
    seen, screen = [], deriving.screened_pairs
    monkeypatch.setattr(deriving, "screened_pairs", lambda *given: seen.append(given[0].n_rows) or screen(*given))
    X = orders()
    y = PLANTED["spending > income"](X) ^ (np.arange(400) % 20 == 0)
    model = DecisionTreeClassifier(derived_features="pairs", pruning=pruning, min_samples_leaf=5).fit(X, y)
    assert sorted(seen) == {"cv": [320] * 5 + [400], "reduced_error": [300], "error_based": [400]}[pruning]
    assert fasttree.export_text(model).startswith("|--- spending <= income")


def test_noise_gives_no_pair_and_a_plain_column_wins_a_tie():
    X = orders(noise=60)
    model = DecisionTreeClassifier(derived_features="pairs", max_depth=1)
    assert [derived_names(model.fit(X, np.random.default_rng(seed).random(400) < 0.5)) for seed in range(5)] == [[]] * 5
    X["hour"] = X["paid_at"].dt.hour
    assert fasttree.export_text(model.set_params(derived_features=BOTH).fit(X, X["hour"] > 9)).startswith(
        "|--- hour <="
    )


def test_a_constrained_column_and_a_taken_name_are_left_alone():
    X = orders(noise=0).assign(**{"hour(paid_at)": 0})
    model = DecisionTreeClassifier(derived_features=BOTH, monotonic_cst={"spending": 1, "ordered": 1, "shipped": -1})
    assert derived_names(model.fit(X, PLANTED["spending > income"](X))) == [
        f"{part}(paid_at)" for part in ("weekday", "day", "month")
    ]


def test_a_warm_start_keeps_the_first_fits_columns():
    X = orders()
    y = PLANTED["spending > income"](X)
    forest = RandomForestClassifier(25, derived_features="pairs", warm_start=True, oob_score=True, random_state=0)
    assert forest.fit(X, y).oob_score_ > 0.97
    assert derived_names(forest.set_params(n_estimators=30).fit(X, X["noise0"] > X["noise1"])) == ["spending > income"]


def test_a_tree_can_be_read_scored_and_steered():
    X = orders()
    y = PLANTED["spending > income"](X) | PLANTED["weekday(paid_at) in {Sat, Sun}"](X)
    model = DecisionTreeClassifier(derived_features=BOTH).fit(X, y)
    chinese = fasttree.export_text(model, language="zh", feature_names={"paid_at": "付款", "income": "收入"})
    assert "星期(付款)" in chinese
    assert "周六, 周日" in chinese
    assert "spending <= 收入" in chinese
    assert "weekday(paid_at)" in fasttree.export_graphviz(model)
    assert fasttree.export_rules(model).by_class()[True].holds(X).tolist() == y.tolist()
    assert fasttree.rank_splits(model, X, y)["column"][0] == fasttree.export_nodes(model)["column"][0]
    assert model.refit(X[:200], y[:200]).resplit(0, X, y, column="weekday(paid_at)", max_leaf_nodes=3).score(X, y) == 1
    evaluation = fasttree.evaluate(model, X, y, cv=3)
    assert evaluation.to_dict()["columns_used"] == ["spending", "income", "paid_at"]
    assert "weekday(paid_at)" in fasttree.export_report(model, evaluation)


def test_what_cannot_take_them_says_so():
    X = orders()[["spending", "income"]]
    y = PLANTED["spending > income"](X)
    model = DecisionTreeClassifier(derived_features="pairs").fit(X, y)
    for call, message in [
        (lambda: fasttree.to_sklearn(model), "cannot derive the column 'spending > income'"),
        (lambda: model.tree_.feature, "derived column 'spending > income'"),
        (lambda: model.predict(scipy.sparse.csr_array(X)), "derived_features.*sparse"),
        (lambda: model.fit(scipy.sparse.csr_array(X), y), "derived_features.*sparse"),
        (lambda: model.set_params(derived_features=["pair"]).fit(X, y), "'calendar', 'pairs' or a list of them"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("derived", "message"),
    [
        ([["greater", 0, 2]], "source is out of range"),
        ([["ratio", 0, 1]], "does not suit"),
        ([["hour", 0]], "does not suit"),
        ([["greater"]], "derivation is wrong"),
        ([["greater", 0, 1]] * 3, "too many"),
    ],
)
def test_a_damaged_derivation_is_refused(derived, message):
    X = orders()[["spending", "income"]]
    state = model_state(DecisionTreeClassifier(derived_features="pairs").fit(X, X["spending"] > X["income"])._fitted())
    state["schema"]["derived"] = derived
    with pytest.raises(ModelFileError, match=message):
        read_model(state)
