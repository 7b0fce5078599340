"""Bundles, narrow bins and the store of histograms are there for speed, and must not show in a model."""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble

from fasttree import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from fasttree.learn import panels
from fasttree.learn.boosting import limits


def varied_table(n):
    """More than a panel of lanes, a one-hot code, few and many levels, and gaps."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 34))).add_prefix("x")
    X = X.join(pd.get_dummies(rng.integers(0, 9, n), prefix="is", dtype=float))
    X["grade"] = np.where(rng.random(n) < 0.1, np.nan, rng.integers(0, 4, n))
    X["shop"], X["street"] = (pd.Categorical(rng.integers(0, size, n)) for size in (12, 300))
    y = X["x33"] + X["is_3"] + X["grade"].fillna(5) / 3 + X["shop"].cat.codes % 3 + X["street"].cat.codes % 2
    return X, (y + rng.normal(size=n)).to_numpy()


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
@pytest.mark.parametrize(
    ("module", "constant"),
    [(panels, "_MOST_BUNDLED_BINS"), (limits, "_KEPT_HISTOGRAM_BYTES")],
    ids=["bundles", "store"],
)
def test_a_model_is_the_same_without(module, constant, strategy, monkeypatch):
    X, y = varied_table(9000)
    y = np.digitize(y, [1.5, 3])
    model = HistGradientBoostingClassifier(max_iter=3, max_features=0.4, multi_strategy=strategy, random_state=0)
    expected = model.fit(X, y).decision_function(X)
    assert {"is_3", "grade", "shop", "street"} <= set(X.columns[model.feature_importances_ > 0])
    monkeypatch.setattr(module, constant, 0)
    assert np.array_equal(model.fit(X, y).decision_function(X), expected)


@pytest.mark.parametrize("trouble", ["none", "sorted", "outlier", "heavy stretch"])
def test_narrow_bins_never_overflow(trouble):
    """Most rows fall into one bin, and the large gradients are side by side."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (50_000, 3)) * (rng.random((50_000, 3)) < [0.02, 0.5, 1])
    y, weights = X[:, 0] / 20 + X[:, 1] / 50 + rng.normal(size=len(X)), np.ones(len(X))
    if trouble == "sorted":
        X, y = X[y.argsort()], np.sort(y) ** 3
    if trouble == "outlier":
        y[7] = 1e5
    if trouble == "heavy stretch":
        weights[2000:3500] = 200
    options = {"max_iter": 2, "max_leaf_nodes": 5, "early_stopping": False}
    ours = HistGradientBoostingRegressor(n_jobs=2, **options).fit(X, y, weights)
    theirs = sklearn.ensemble.HistGradientBoostingRegressor(**options).fit(X, y, weights)
    assert ours.predict(X) == pytest.approx(theirs.predict(X), rel=1e-4, abs=1e-4)
