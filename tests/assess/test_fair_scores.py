"""No score is better than the model: ranks, baselines, copies of rows, and rows that training saw."""

import numpy as np
import pandas as pd
import pytest
from datasets import public_table
from scipy import sparse
from sklearn import model_selection

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, evaluate
from fasttree.assess.evaluate import Evaluator
from fasttree.assess.scored_rows import LabelledRows

approx = pytest.approx


def coin_tosses(n=240, n_columns=3, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((n, n_columns)), rng.integers(0, 2, n)


@pytest.mark.parametrize("by", ["groups", "times"])
def test_one_leaf_ranks_nothing_however_its_rate_differs_between_folds(by):
    month = np.arange(600) // 100
    y = np.arange(600) % 100 < 4 + 9 * month
    found = evaluate(DecisionTreeClassifier(), np.zeros((600, 1)), y, cv=5, shuffles=0, **{by: month})
    assert (found.auc, found.positive_auc) == approx((0.5, 0.5))
    assert [each["lift"] for each in found.deciles] == approx([1] * 10)
    assert found.curves["recall"] == approx(found.curves["false_positive_rate"])


def test_the_deciles_of_folds_add_up():
    X, noise = coin_tosses(400)
    y, folds = (X[:, 0] > 0.5) & (noise == 1), list(model_selection.KFold(4).split(X))
    model = DecisionTreeClassifier(max_depth=3)
    parts = [evaluate(model.fit(X[train], y[train]), X[test], y[test], positive=True) for train, test in folds]
    found = evaluate(model, X, y, cv=folds, positive=True)
    rates = np.mean([[each["rate"] for each in part.deciles] for part in parts], axis=0)
    assert [each["rate"] for each in found.deciles] == approx(rates)
    assert found.auc == approx(np.mean([part.auc for part in parts]))


@pytest.mark.parametrize("model", [DecisionTreeRegressor(), DecisionTreeRegressor(criterion="absolute_error")])
def test_the_constant_baseline_is_the_mean_of_the_training_rows(model):
    X, y = np.arange(100.0)[:, None], np.arange(100.0) ** 2
    error = np.abs(y[80:] - y[:80].mean()).mean()
    for found in evaluate(model, X, y, cv=0.2, times=X[:, 0]), evaluate(model.fit(X[:80], y[:80]), X[80:], y[80:]):
        assert (found.constants[0]["answer"], found.constants[0]["mae"]) == approx((y[:80].mean(), error))


def test_the_constant_class_is_the_commonest_in_training_whatever_the_class_weights():
    X, y = coin_tosses(100)[0], np.repeat(["old", "new"], [70, 30])
    model = DecisionTreeClassifier(class_weight={"new": 9}).fit(X, y)
    (constant,) = evaluate(model, X[60:], y[60:]).constants
    assert (constant["answer"], constant["accuracy"]) == ("old", 0.25)


@pytest.mark.parametrize("unit", [1e-200, 1e140])
def test_the_figures_follow_the_unit_of_the_target(unit):
    X, noise = coin_tosses()
    y, model = 3 * X[:, 0] + noise, DecisionTreeRegressor(max_depth=2)
    plain, scaled = evaluate(model, X, y, cv=3), evaluate(model, X, y * unit, cv=3)
    assert (scaled.r2, scaled.rmse / unit) == approx((plain.r2, plain.rmse))
    assert np.divide(scaled.rmse_interval, unit) == approx(plain.rmse_interval)
    assert scaled.model["spread"]["mae"]["sd"] / unit == approx(plain.model["spread"]["mae"]["sd"])
    assert model.fit(X, y * unit).score(X, y * unit) == approx(model.fit(X, y).score(X, y))


def test_a_target_too_small_to_prune_by_is_refused():
    X, y = coin_tosses()
    with pytest.raises(ValueError, match="Rescale it"):
        DecisionTreeRegressor(pruning="cv").fit(X, y * 1e-200)


@pytest.mark.parametrize("cv", [4, 0.3, model_selection.KFold(5, shuffle=True, random_state=0)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: pd.DataFrame((X * 4).astype(int))])
def test_copies_of_a_row_stay_on_one_side(cv, form):
    X, y = coin_tosses(n_columns=8)
    found = evaluate(DecisionTreeClassifier(), form(np.tile(X, (3, 1))), np.tile(y, 3), cv=cv, shuffles=0)
    assert found.accuracy < 0.65
    assert "cop" in found.method


def test_copies_are_found_in_one_column_and_in_one_class():
    X, y = coin_tosses(n_columns=1)
    rows = np.r_[np.arange(240), np.flatnonzero(y)[:40].repeat(4)]
    copies = LabelledRows.of(X[rows], y[rows], None, classifies=True).copies
    assert copies.tolist() == rows.tolist()


@pytest.mark.filterwarnings("ignore:pruning=.* left only the root")
@pytest.mark.parametrize("pruning", ["cv_1se", "reduced_error"])
def test_pruning_is_not_misled_by_copies(pruning):
    X, y = coin_tosses()
    assert DecisionTreeClassifier(pruning=pruning).fit(np.tile(X, (3, 1)), np.tile(y, 3)).get_n_leaves() < 20


def test_rows_that_are_alike_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    few = rng.integers(0, 4, (2000, 4))
    shops = rng.random((300, 5))[rng.integers(0, 300, 900)]
    for X, y in (few, few.sum(axis=1) > 6), (shops, rng.integers(0, 2, 900)):
        assert LabelledRows.of(X, y, None, classifies=True).copies is None


@pytest.mark.parametrize("reveals_the_target", [False, True])
def test_passengers_are_different_people_until_the_list_is_doubled(reveals_the_target):
    X, y = public_table("titanic")
    X = X.assign(rescued=y) if reveals_the_target else X
    assert LabelledRows.of(X, y, None, classifies=True).copies is None
    assert LabelledRows.of(pd.concat([X] * 2), np.tile(y, 2), None, classifies=True).copies is not None


MODELS = [
    DecisionTreeClassifier(min_samples_leaf=200),
    DecisionTreeClassifier(),
    DecisionTreeClassifier(pruning="reduced_error"),
    fasttree.C45Classifier(pruning=None),
    fasttree.ExtraTreesClassifier(5),
    RandomForestClassifier(5),
    fasttree.HistGradientBoostingClassifier(max_iter=5, early_stopping=True),
    fasttree.HistGradientBoostingClassifier(max_iter=5),
]


@pytest.mark.parametrize("model", MODELS)
def test_training_rows_are_named_in_any_order_and_after_saving(model, tmp_path):
    (X, noise), (fresh, fresh_noise) = coin_tosses(), coin_tosses(seed=1)
    y = (X[:, 0] > 0.6) & (X[:, 1] + noise > 0.5)
    model.fit(X, y).save(tmp_path / "model")
    model = fasttree.load(tmp_path / "model")
    found = evaluate(model, X[::-1], y[::-1], shuffles=0)
    assert found.to_dict()["method"] == "the 240 rows given, which are training rows"
    assert "scored on training rows" in fasttree.export_report(model, found)
    assert evaluate(model, fresh, fresh_noise == 1, shuffles=0).method == "the 240 rows given"


@pytest.mark.parametrize(
    ("start", "heading"),
    [
        (0, "Score on the 100 rows of new.csv, which are training rows"),
        (120, "Score on the 100 rows of new.csv, of which 20 are training rows"),
        (140, "Held-out score: the 100 rows of new.csv"),
    ],
)
def test_a_test_file_that_shares_rows_with_training_is_not_held_out(start, heading):
    rows = LabelledRows.of(*coin_tosses(), None, classifies=True)
    training, scored = rows.take(np.arange(140)), rows.take(np.arange(start, start + 100))
    model = RandomForestClassifier(5).fit(training.table, training.answers)
    found = Evaluator().on_rows(model, scored, ("by_file", {"n": 100, "name": "new.csv"}), training)
    assert str(found).splitlines()[0] == heading


def test_the_report_names_a_file_without_its_folders():
    rows = LabelledRows.of(*coin_tosses(), None, classifies=True)
    model = DecisionTreeClassifier().fit(*coin_tosses(seed=1))
    found = Evaluator().on_rows(model, rows, ("by_file", {"n": 240, "name": "home/merger/new.csv"}))
    page = fasttree.export_report(model, found)
    assert "new.csv" in page
    assert "merger" not in page
