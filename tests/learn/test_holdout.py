"""Holding rows out by time, alone and through `fit`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, HistGradientBoostingClassifier
from fasttree.learn.dataset import make_dataset
from fasttree.learn.holdout import make_folds, set_aside

generator = np.random.default_rng(0)
X = generator.normal(size=(200, 3))
y = (X[:, 0] + generator.normal(size=200) > 0).astype(int)
DAYS = generator.permutation(200) // 4
DATES = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D"))


@pytest.mark.parametrize("seed", range(10))
def test_held_out_rows_follow_all_the_training_rows(seed):
    generator = np.random.default_rng(seed)
    times, weights = generator.integers(-5, seed * 5, 200), generator.integers(0, 3, 200)
    dataset = make_dataset(X, y, weights, classify=True, categorical_features=None, times=times)
    times = times[weights > 0]
    last, folds = set_aside(dataset, 0.25, seed), make_folds(dataset, 4, seed)
    for train, test in (last, *folds):
        assert train.tolist() == np.flatnonzero(times < times[test].min()).tolist() != []
        assert test.tolist() == np.flatnonzero(np.isin(times, times[test])).tolist()
    assert sorted(np.concatenate([folds[0].train, *(fold.test for fold in folds)])) == list(range(len(times)))
    nearest = min(abs(np.mean(times >= cut) - 0.25) for cut in times)
    assert abs(len(last.test) / len(times) - 0.25) == pytest.approx(nearest)


@pytest.mark.parametrize("times", [DAYS, DAYS.tolist(), DATES, DATES.dt.tz_localize("UTC"), DATES.dt.date])
def test_fit_prunes_on_the_latest_rows(times):
    late, tree = DAYS >= 40, DecisionTreeRegressor(pruning="reduced_error", validation_fraction=0.2)
    expected = tree.fit(X[~late], y[~late], X_val=X[late], y_val=y[late]).predict(X)
    assert np.array_equal(tree.fit(X, y, times=times).predict(X), expected)


def test_boosting_stops_on_the_latest_rows_even_if_a_class_is_new_in_them():
    late, model = DAYS >= 45, HistGradientBoostingClassifier(early_stopping=True, max_iter=5, random_state=0)
    expected = model.fit(X[~late], y[~late], X_val=X[late], y_val=y[late]).validation_score_
    assert np.array_equal(model.fit(X, y, times=DATES).validation_score_, expected)
    for labels in np.where(DAYS == 49, 2, y), DAYS == 49:
        assert np.isfinite(model.fit(X, labels, times=DATES).validation_score_).all()


@pytest.mark.parametrize(
    ("cv", "given", "message"),
    [
        (3, {"times": DAYS, "groups": DAYS}, "groups or times, not both"),
        (3, {"times": DAYS.astype(str)}, "dates or numbers"),
        (3, {"times": DATES.where(DAYS > 0)}, "times"),
        (3, {"times": DAYS[1:]}, "times"),
        (3, {"times": np.zeros(200)}, "at least 2 times"),
        (KFold(3), {"times": DAYS}, "not earlier"),
    ],
)
def test_times_that_cannot_be_followed_are_refused(cv, given, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(pruning="cv", cv=cv).fit(X, y, **given)
