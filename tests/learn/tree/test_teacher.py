"""`teacher`: made-up rows may place the splits, but all that a tree holds is of real rows."""

from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from generate import mixed_table, rows_by_node, same_trees
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = pytest.mark.filterwarnings("ignore:pruning")


@pytest.fixture(autouse=True)
def fewer_made_up_rows(monkeypatch):
    monkeypatch.setattr("fasttree.learn.tree.teaching._MADE_UP_ROWS", 2000)


@settings(max_examples=20)
@given(st.integers(0, 99), st.sampled_from([0, 2, 3]), st.sampled_from([1, 7, 0.1]), st.booleans())
def test_every_figure_is_of_real_rows(seed, n_classes, least, weighted):
    X, y = mixed_table(120, seed, n_classes)
    weights = np.random.default_rng(seed).integers(0 if weighted else 1, 2 + 2 * weighted, len(y))
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    model = kind(teacher="forest", max_leaf_nodes=40, min_samples_leaf=least).fit(X, y, weights)
    X, y, weights, tree = X[weights > 0], y[weights > 0], weights[weights > 0], model._fitted().trees[0]
    assert 1 < model.get_n_leaves() <= 40
    for node, rows in enumerate(rows_by_node(model, X)):
        assert tree.rows[node] == len(rows) >= (least if least >= 1 else least * len(y))
        answers = np.eye(n_classes)[y[rows]] if n_classes else y[rows]
        assert np.allclose(tree.predictions()[node], np.average(answers, axis=0, weights=weights[rows]))


@pytest.mark.parametrize("teacher", ["forest", LinearRegression()])
def test_a_taught_tree_is_nearer_the_truth(teacher):
    rng, gains = np.random.default_rng(0), []
    for _ in range(6):
        X = rng.normal(size=(2150, 8))
        truth = X[:, :3].sum(axis=1)
        y = truth + 2 * rng.normal(size=len(X))
        greedy, taught = (
            DecisionTreeRegressor(max_leaf_nodes=8, teacher=t).fit(X[:150], y[:150]) for t in (None, teacher)
        )
        gains.append(taught.score(X[150:], truth[150:]) - greedy.score(X[150:], truth[150:]))
    assert np.mean(gains) > 0.1


def test_threads_do_not_matter_and_the_file_keeps_it(tmp_path):
    X, y = mixed_table(300)
    options = {"teacher": "forest", "max_leaf_nodes": 9, "derived_features": "pairs", "merge_leaves": True}
    one, two = (DecisionTreeClassifier(n_jobs=n_jobs, **options).fit(X, y) for n_jobs in (1, 2))
    one.save(tmp_path / "m")
    assert same_trees(fasttree.load(tmp_path / "m"), two)
    assert fasttree.load(tmp_path / "m").teacher == "forest"


class Spy(BaseEstimator):
    seen: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.seen.append(X)
        return self

    def predict(self, X):
        self.seen.append(X)
        return ["no"] * len(X["x"] if isinstance(X, dict) else X)


@pytest.mark.parametrize("pruning", ["cv", "reduced_error"])
def test_the_teacher_sees_no_held_out_row(pruning):
    X, y, weights = np.arange(60.0)[:, None], ["no", "yes"] * 30, [0] * 4 + [1] * 56
    Spy.seen.clear()
    DecisionTreeClassifier(teacher=Spy(), pruning=pruning, cv=KFold(3)).fit(X, y, weights)
    fitted, asked = ([set(rows.ravel()) for rows in Spy.seen[start::2]] for start in (0, 1))
    assert fitted == asked
    if pruning == "cv":
        assert fitted == [set(range(4, 60)) - set(range(start, start + 20)) for start in (60, 0, 20, 40)]
    else:
        assert list(map(len, fitted)) == [42]


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table, dict])
def test_evaluate_gives_the_teacher_each_folds_rows_in_the_users_form(convert):
    X, y, weights = convert({"x": list(range(20))}), ["no", "yes"] * 10, [0] * 2 + [1] * 18
    Spy.seen.clear()
    fasttree.evaluate(DecisionTreeClassifier(teacher=Spy()), X, y, cv=KFold(2), sample_weight=weights, shuffles=0)
    assert {type(table) for table in Spy.seen} == {type(X)}
    assert [np.asarray(table["x"]).tolist() for table in Spy.seen[::2]] == [list(range(10, 20)), list(range(2, 10))]


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.DataFrame, pa.table, dict, lambda columns: pd.DataFrame(columns).to_dict("records")]
)
def test_the_teacher_gets_the_users_own_columns(convert):
    columns = {"x": list(range(20)), "town": ["a"] * 10 + ["b"] * 10}
    Spy.seen.clear()
    DecisionTreeClassifier(teacher=Spy()).fit(X := convert(columns), ["no", "yes"] * 10)
    real, made_up = ({name: np.asarray(table[name]).tolist() for name in columns} for table in Spy.seen)
    assert type(Spy.seen[0]) is (dict if isinstance(X, list) else type(X))
    assert real == columns
    assert set(zip(*made_up.values(), strict=True)) == {(x, town) for x in range(20) for town in "ab"}


@pytest.mark.parametrize(
    ("options", "X", "y", "cause"),
    [
        ({"teacher": "trees"}, None, None, "'forest' or an estimator"),
        ({"teacher": LogisticRegression}, None, None, "'forest' or an estimator"),
        ({"teacher": LinearRegression()}, None, None, "must be a classifier"),
        ({"teacher": Spy()}, None, None, "a class that y does not have"),
        ({"teacher": KNeighborsClassifier(), "class_weight": {0: 2}}, None, None, "no sample_weight"),
        ({"teacher": "forest", "monotonic_cst": [1]}, None, None, "monotonic_cst"),
        ({"teacher": "forest"}, scipy.sparse.eye(4), None, "sparse"),
        ({"teacher": "forest"}, None, np.eye(4), "several outputs"),
        ({"teacher": KNeighborsClassifier()}, [["a"], ["b"]] * 2, None, "KNeighborsClassifier, could not be fitted"),
    ],
)
def test_what_cannot_be_taught_is_refused(options, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        DecisionTreeClassifier(**options).fit(
            [[0], [1], [2], [3]] if X is None else X, [0, 0, 1, 1] if y is None else y
        )


def test_a_table_past_the_limit_is_refused(monkeypatch):
    model = DecisionTreeRegressor(teacher=LinearRegression(), max_depth=1)
    with pytest.raises(ValueError, match=r"up to 1,000,000 rows .* not 1,000,001 rows"):
        model.fit(np.zeros((1_000_001, 1)), np.zeros(1_000_001))
    monkeypatch.setattr("fasttree.estimators.teachers.MAX_CELLS", 16)
    assert model.fit(np.eye(4), [0, 0, 0, 1]).get_n_leaves() == 2
    with pytest.raises(ValueError, match="16 cells, not 4 rows by 5 columns"):
        model.fit(np.eye(4, 5), [0, 0, 0, 1])


def test_a_negative_answer_does_not_stop_a_poisson_tree():
    X = np.random.default_rng(0).normal(size=(100, 2))
    model = DecisionTreeRegressor(criterion="poisson", teacher=LinearRegression(), max_depth=1)
    assert model.fit(X, 5.0 * (X[:, 1] > 0)).tree_.feature[0] == 1


@pytest.mark.parametrize("splitter", ["best", "lookahead"])
def test_a_poisson_leaf_has_a_rate_above_zero(splitter):
    rng = np.random.default_rng(1)
    X = rng.random((200, 2))
    y = rng.poisson(0.1 + 4 * (X[:, 1] > 0.6))
    model = DecisionTreeRegressor(criterion="poisson", max_leaf_nodes=24, teacher="forest", splitter=splitter).fit(X, y)
    assert model.predict(X).min() > 0
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.03)
    assert model.refit(X, y * (X[:, 1] > 0.6)).predict(X).min() > 0


@pytest.mark.parametrize("options", [{"teacher": "forest"}, {"splitter": "lookahead", "max_leaf_nodes": 256}])
@pytest.mark.filterwarnings("ignore:y has 2,000 classes")
def test_too_many_classes_to_search_or_teach_are_refused(options):
    with pytest.raises(ValueError, match=r"takes up to .* times classes"):
        DecisionTreeClassifier(**options).fit(np.arange(4000)[:, None], np.arange(4000) // 2)
