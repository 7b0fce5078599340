"""Draws of rows and thresholds, one tree for all outputs, offsets, more losses, and a loss of the user's own."""

import pickle
from functools import partial

import boosting_oracle
import numpy as np
import pandas as pd
import pytest
from generate import trees_of
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss, mean_tweedie_deviance
from test_boosting import boosting, raw_of, table

import fasttree
from fasttree import HistGradientBoostingClassifier as Classifier
from fasttree import HistGradientBoostingRegressor as Regressor

SMALL = {"max_iter": 3, "learning_rate": 0.5, "max_leaf_nodes": 4, "min_samples_leaf": 6}
seeds = st.integers(0, 2**32 - 1)


def uneven(n, seed=0):
    """Weights under which no two splits tie."""
    return np.random.default_rng(seed).uniform(0.5, 2, n)


def squared_error(y, raw):
    return raw - y, np.ones(len(y))


def poisson(y, raw):
    return np.exp(raw) - y, np.exp(raw)


@settings(max_examples=6)
@given(seed=seeds, gaps=st.sampled_from([0, 0.2]))
def test_tweedie_is_the_naive_boosting(seed, gaps):
    X, y = table(90, "poisson", seed=seed, gaps=gaps)
    y, weights = y * (np.arange(90) % 3 > 0), uneven(90, seed)
    expected = boosting_oracle.raw_scores(X, y, weights, "tweedie", 3, 0.5, 4, 6, 0)
    model = Regressor("tweedie", **SMALL).fit(X, y, weights)
    assert np.log(model.predict(X)) == pytest.approx(expected[:, 0], abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_huber_is_the_naive_boosting(seed):
    X, y = table(120, seed=seed)
    y[::17] += 40
    expected = boosting_oracle.huber_scores(X, y, 1.5, 3, 0.5, 4, 6)
    assert Regressor("huber", delta=1.5, **SMALL).fit(X, y).predict(X) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_huber_finds_its_delta_and_ignores_outliers(unit):
    (X, y), (fresh, truth) = table(3000), table(2000, seed=1)
    y[::20] += 500
    errors = Regressor("huber", early_stopping=True, random_state=0).fit(X, y * unit).predict(fresh) / unit - truth
    assert errors.std() < 0.47  # the noise is 0.4


@pytest.mark.parametrize("loss", ["log_loss", "squared_error", "poisson"])
@settings(max_examples=5)
@given(seed=seeds, l2=st.sampled_from([0, 2.5]))
def test_one_tree_for_all_outputs_is_the_naive_boosting(loss, seed, l2):
    X, y = table(80, loss, 4 if loss == "log_loss" else 0, seed, gaps=0.1)
    if loss != "log_loss":
        y = np.column_stack([y, y[::-1], y + X[:, 5]])
    weights = uneven(80, seed)
    model = boosting(loss, multi_strategy="multi_output_tree", l2_regularization=l2, **SMALL).fit(X, y, weights)
    expected = boosting_oracle.raw_scores(X, y, weights, loss, 3, 0.5, 4, 6, l2, one_tree=True)
    assert raw_of(model, X) == pytest.approx(expected, abs=1e-5)
    assert (model.n_iter_, model.n_trees_per_iteration_, len(model.estimators_)) == (3, 1, 3)


@settings(max_examples=8)
@given(seed=seeds, gaps=st.sampled_from([0, 0.2]))
def test_subsets_of_levels_are_the_naive_ones(seed, gaps):
    X, y = table(100, seed=seed, gaps=gaps)
    X[:, 0], weights = np.floor(X[:, 0] * 5) * 3 % 5, uneven(100, seed)
    model = Regressor(categorical_features=[0], **SMALL | {"min_samples_leaf": 1}).fit(X, y, weights)
    expected = boosting_oracle.raw_scores(X, y, weights, "squared_error", 3, 0.5, 4, 1, 0, categorical=[0])
    assert raw_of(model, X) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("loss", "n_classes"), [("squared_error", 0), ("poisson", 0), ("log_loss", 2)])
def test_an_offset_is_the_naive_boosting_from_those_scores(loss, n_classes):
    X, y = table(100, loss, n_classes)
    offsets, weights = np.random.default_rng(2).normal(size=100), uneven(100)
    model = boosting(loss, offset_feature=7, **SMALL).fit(np.column_stack([X, offsets]), y, weights)
    (start,) = model.fitted_model().model.combination.start
    gradients, _ = boosting_oracle.start_and_derivatives(loss, y, weights)[1](start + offsets[:, None])
    assert np.average(gradients[:, 0], weights=weights) == pytest.approx(0, abs=1e-6)
    expected = boosting_oracle.raw_scores(X, y, weights, loss, 3, 0.5, 4, 6, 0, raw=start + offsets[:, None])
    assert raw_of(model, np.column_stack([X, offsets])) == pytest.approx(expected, abs=1e-5)


def test_exposure_scales_the_prediction_and_cannot_be_left_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 4000), "log_years": np.log(rng.uniform(0.1, 3, 4000))})
    y = rng.poisson(np.exp(X["log_years"]) * np.where(X["age"] < 30, 2, 0.5))
    model = Regressor("poisson", offset_feature="log_years", early_stopping=True, random_state=0).fit(X, y)
    one_year, two_years = (model.predict({"age": 25, "log_years": np.log(years)})[0] for years in (1, 2))
    assert (one_year, two_years) == (pytest.approx(2, rel=0.15), pytest.approx(2 * one_year))
    assert model.feature_importances_[1] == 0
    with pytest.raises(ValueError, match="'log_years' is the offset_feature, and is missing or infinite in row 1"):
        model.predict({"age": [25, 25], "log_years": [0, None]})


def test_a_function_gives_the_model_of_the_loss_that_it_spells():
    X, y = table(1500)
    y, options = y - y[:1000].mean(), {"max_iter": 300, "n_iter_no_change": 3}
    own, built_in = (
        Regressor(loss, **options).fit(X[:1000], y[:1000], X_val=X[1000:], y_val=y[1000:])
        for loss in (squared_error, "squared_error")
    )
    assert own.n_iter_ == built_in.n_iter_ < 100
    assert own.predict(X) == pytest.approx(built_in.predict(X), abs=1e-6)
    assert own.validation_score_ == pytest.approx(built_in.validation_score_ - built_in.validation_score_[0], abs=1e-6)


def test_a_function_is_the_naive_boosting_from_zero_and_a_file_needs_none(tmp_path):
    (X, y), weights = table(100, "poisson"), uneven(100)
    model = Regressor(poisson, **SMALL).fit(X, y, weights)
    expected = boosting_oracle.raw_scores(X, y, weights, "poisson", 3, 0.5, 4, 6, 0, raw=np.zeros((100, 1)))
    with pytest.warns(UserWarning, match="loss holds"):
        model.save(tmp_path / "model")
    assert fasttree.load(tmp_path / "model").predict(X) == pytest.approx(expected[:, 0], abs=1e-5)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, raw: raw - y, r"must return \(gradient, hessian\)"),
        (lambda y, raw: ((raw - y)[:, None], y * 0 + 1), r"gradient of shape \(60, 1\)"),
        (lambda y, raw: (raw - y, 1), r"hessian of shape \(\)"),
        (lambda y, raw: (np.where(y > 1, np.nan, y), y * 0 + 1), "gradient that is NaN or infinite"),
        (lambda y, raw: (raw - y, y - 1), "negative hessian"),
        (lambda y, raw: (np.sign(raw - y), y * 0), "hessian of 0 for every row"),
        (lambda y, raw: {}["oops"], "oops"),
    ],
)
def test_a_bad_function_is_named_and_leaves_the_estimator_as_it_was(function, message):
    X, y = table(60)
    model = Regressor(max_iter=2).fit(X, y)
    before = model.predict(X)
    with pytest.raises((ValueError, KeyError), match=message):
        model.set_params(loss=function).fit(X, y)
    assert np.array_equal(model.predict(X), before)


def test_each_stage_draws_its_own_share_of_the_rows():
    X, y = table(4000, n_classes=3)
    trees = trees_of(Classifier(subsample=0.3, max_iter=6).fit(X, y))
    roots = np.array([int(tree.rows[0]) for tree in trees]).reshape(6, 3)
    assert (roots == roots[:, :1]).all()
    assert roots == pytest.approx(1200, rel=0.12)
    assert len(set(roots[:, 0])) > 1
    assert np.isfinite(Classifier(subsample=1e-9, max_iter=2).fit(X, y).predict_proba(X)).all()


def test_a_tree_on_drawn_rows_is_the_naive_tree_of_those_rows():
    options = {"subsample": 0.5, "max_iter": 1, "learning_rate": 1.0, "random_state": 5}
    # Which rows are drawn depends only on the seed and their numbers. A leaf that holds one row is exact for it.
    places = np.arange(120.0)
    by_heart = Regressor(min_samples_leaf=1, max_leaf_nodes=None, **options).fit(places[:, None], places)
    drawn = np.isclose(by_heart.predict(places[:, None]), places)
    (X, y), weights = table(120), uneven(120)
    start = np.full((drawn.sum(), 1), np.average(y, weights=weights))
    expected = boosting_oracle.raw_scores(X[drawn], y[drawn], weights[drawn], "squared_error", 1, 1, 4, 6, 0, raw=start)
    model = Regressor(max_leaf_nodes=4, min_samples_leaf=6, **options).fit(X, y, weights)
    assert 40 < drawn.sum() < 80
    assert model.predict(X[drawn]) == pytest.approx(expected[:, 0], abs=1e-5)


def test_random_thresholds_are_spread_evenly_and_their_leaves_are_naive():
    x = np.arange(200.0)
    model = Regressor(splitter="random", max_leaf_nodes=2, max_iter=300, learning_rate=1e-9, random_state=0)
    trees = trees_of(model.fit(x[:, None], x))
    thresholds = np.array([tree.threshold[0] for tree in trees])
    assert np.histogram(thresholds, 4, (19, 180))[0] == pytest.approx(75, abs=25)
    assert 19 < thresholds.min() < thresholds.max() < 180
    for tree in trees[:5]:
        assert tree.value[1, 0] / 1e-9 == pytest.approx(x[x <= tree.threshold[0]].mean() - x.mean(), rel=1e-5)


CONTROLS = {
    "subsample": (Classifier, {"subsample": 0.6}, 2),
    "random": (Classifier, {"splitter": "random", "max_features": 0.3}, 2),
    "one tree": (Classifier, {"multi_strategy": "multi_output_tree", "splitter": "random", "subsample": 0.8}, 5),
    "offset": (Regressor, {"offset_feature": "x3"}, 0),
    "function": (Regressor, {"loss": squared_error, "subsample": 0.7}, 0),
    "huber": (Regressor, {"loss": "huber", "subsample": 0.7}, 0),
}


def mixed(n, n_classes):
    X, y = table(n, n_classes=n_classes)
    frame = pd.DataFrame(X + np.outer(np.random.default_rng(3).random(n) / 200, [1, 1, 0, 0, 0, 0, 0])).add_prefix("x")
    town = (frame["x0"] * 300).astype(int).astype("category")
    return frame.assign(x2=frame["x2"].mask(frame["x2"] > 0.9), town=town), y


@pytest.mark.parametrize("name", CONTROLS)
def test_a_warm_start_through_a_pickle_is_one_long_fit_on_any_threads(name):
    kind, options, n_classes = CONTROLS[name]
    (X, y), weights = mixed(36_000, n_classes), uneven(36_000)
    make = partial(kind, early_stopping=False, max_leaf_nodes=9, random_state=1, **options)
    whole = make(max_iter=4, n_jobs=1).fit(X, y, weights)
    begun = make(max_iter=2, n_jobs=3, warm_start=True).fit(X, y, weights)
    resumed = pickle.loads(pickle.dumps(begun)).set_params(max_iter=4).fit(X, y, weights)
    assert raw_of(resumed, X) == pytest.approx(raw_of(whole, X), abs=1e-9)


@pytest.mark.parametrize("name", CONTROLS)
def test_rows_that_are_set_aside_are_scored_as_predict_scores_them(name):
    """They follow the trees by their bins, and so do the rows that were not drawn."""
    kind, options, n_classes = CONTROLS[name]
    X, y = mixed(900, n_classes)

    def agrees(model, rows, _):
        return np.abs(raw_of(model, rows) - raw_of(model, rows.copy())).max() < 1e-9

    model = kind(early_stopping=True, scoring=agrees, max_iter=8, min_samples_leaf=3, **options).fit(X, y)
    assert model.validation_score_.tolist() == model.train_score_.tolist() == [1] * 9


@pytest.mark.parametrize("name", ["subsample", "random", "offset", "function", "huber"])
def test_constraints_hold(name):
    kind, options, n_classes = CONTROLS[name]
    X, y = mixed(2000, n_classes)
    model = kind(max_iter=15, monotonic_cst={"x1": -1}, interaction_cst="pairwise", **options).fit(X, y)
    moved = X.loc[X.index[:30].repeat(40)].assign(x1=np.tile(np.linspace(0, 1, 40), 30))
    assert np.diff(raw_of(model, moved).reshape(30, 40)).max() <= 1e-12
    for tree in trees_of(model):
        paths = {0: set()}
        for node in np.flatnonzero(~tree.is_leaf):
            paths |= dict.fromkeys(tree.children(node), paths[node] | {tree.feature[node]})
        assert max(map(len, paths.values())) <= 2


def test_every_column_has_the_same_chance_at_a_node():
    X = np.random.default_rng(0).random((200, 40))
    model = Regressor(max_features=0.025, max_iter=400, max_leaf_nodes=2, learning_rate=1e-3, random_state=0)
    counts = np.bincount([tree.feature[0] for tree in trees_of(model.fit(X, X[:, 0]))], minlength=40)
    assert 0 < counts.min() < counts.max() < 25


@pytest.mark.parametrize(
    ("model", "y_of", "message"),
    [
        (Regressor(power=1.2), lambda y: y, "power=1.2 has no effect with loss='squared_error'"),
        (Regressor("quantile", quantile=0.5, delta=1.0), lambda y: y, "Set loss='huber' too"),
        (Regressor("tweedie", power=2), lambda y: y, "'power' parameter"),
        (Regressor("tweedie"), lambda y: y - 1, "non-negative y"),
        (Regressor(offset_feature="x9"), lambda y: y, "not a column of X"),
        (Regressor(offset_feature="x2"), lambda y: y, "'x2' is the offset_feature, and is missing"),
        (Regressor(offset_feature="town"), lambda y: y, "must be a column of numbers"),
        (Classifier(offset_feature="x3"), lambda y: y, "one quantity or two classes"),
        (Regressor(), lambda y: np.c_[y, y], "set multi_strategy"),
        (Regressor("huber", multi_strategy="multi_output_tree"), lambda y: np.c_[y, y], "y of one column"),
        (Regressor(multi_strategy="multi_output_tree", monotonic_cst={"x0": 1}), lambda y: np.c_[y, y], "outputs"),
    ],
)
def test_what_cannot_work_is_refused_by_name(model, y_of, message):
    X, y = mixed(90, 3)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y_of(y))


def lightgbm_like(ours, **options):
    lightgbm = pytest.importorskip("lightgbm")
    kind = lightgbm.LGBMClassifier if isinstance(ours, Classifier) else lightgbm.LGBMRegressor
    shape = {"n_estimators": ours.max_iter, "num_leaves": ours.max_leaf_nodes, "min_data_in_bin": 1}
    return kind(**shape, **options, n_jobs=1, verbose=-1, random_state=0)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
class TestBesideLightGBM:
    def test_tweedie_is_the_same(self):
        X, y = table(3000, "poisson")
        y = y * (np.random.default_rng(1).random(3000) < 0.4)
        ours = Regressor("tweedie", power=1.3, max_iter=5, max_leaf_nodes=6).fit(X, y)
        theirs = lightgbm_like(ours, objective="tweedie", tweedie_variance_power=1.3).fit(X, y)
        assert ours.predict(X) == pytest.approx(theirs.predict(X), rel=1e-4)
        of_the_mean = mean_tweedie_deviance(y, np.full(3000, y.mean()), power=1.3)
        assert mean_tweedie_deviance(y, ours.predict(X), power=1.3) < of_the_mean

    def test_a_function_with_an_offset_is_the_same(self):
        X, y = table(3000, "poisson")
        offsets = np.random.default_rng(1).normal(size=3000) / 3
        ours = Regressor(poisson, offset_feature=7, max_iter=5, max_leaf_nodes=6).fit(np.c_[X, offsets], y)
        theirs = lightgbm_like(ours, objective=poisson).fit(X, y, init_score=offsets)
        assert ours.predict(np.c_[X, offsets]) == pytest.approx(theirs.predict(X) + offsets, abs=1e-5)

    @pytest.mark.parametrize(
        ("own", "their"),
        [
            ({"subsample": 0.5}, {"subsample": 0.5, "subsample_freq": 1}),
            ({"splitter": "random"}, {"extra_trees": True}),
        ],
        ids=["subsample", "random"],
    )
    def test_draws_score_alike(self, own, their):
        (X, y), (fresh, truth) = table(5000, n_classes=2), table(5000, n_classes=2, seed=1)
        ours = Classifier(max_iter=80, max_leaf_nodes=8, random_state=0, **own).fit(X, y)
        theirs = lightgbm_like(ours, **their).fit(X, y)
        ours_loss, their_loss = (log_loss(truth, model.predict_proba(fresh)) for model in (ours, theirs))
        assert ours_loss == pytest.approx(their_loss, rel=0.03)
