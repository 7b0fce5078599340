"""collapse, resplit and refit, judged by plain sums over each node's rows and by fresh fits."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from datasets import titanic
from generate import (
    KINDS,
    mixed_table,
    random_table,
    random_weights,
    rows_by_node,
    same_partition,
    same_trees,
    target_for,
)
from hypothesis import given
from hypothesis import strategies as st

import fasttree
from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, export_text

pytestmark = pytest.mark.filterwarnings("ignore:No row of X reaches", "ignore:Column .* looks like")
CRITERIA = ("gini", "entropy", "squared_error", "absolute_error", "poisson")


def made(kind, **settings):
    if kind in CRITERIA:
        return (DecisionTreeClassifier if kind in CRITERIA[:2] else DecisionTreeRegressor)(criterion=kind, **settings)
    return {"id3": ID3Classifier, "c45": C45Classifier}[kind](**settings)


def drawn(seed, kind, n=120):
    rng = np.random.default_rng(seed)
    X, signal = random_table(rng, n, rng.choice(KINDS[:5], 4), gaps=0.2)
    return X, target_for(kind if kind in CRITERIA else "gini", signal), rng


def tree_of(model):
    return model._fitted().trees[0]


@given(st.integers(0, 999), st.sampled_from([*CRITERIA, "id3", "c45"]), st.sampled_from([None, "whole", "fractions"]))
def test_refitting_on_the_training_rows_changes_nothing(seed, kind, weighting):
    X, y, rng = drawn(seed, kind)
    weights = random_weights(rng, len(y), weighting)
    model = made(kind, max_depth=4).fit(X, y, weights)
    again = model.refit(X, y, sample_weight=weights)
    for figure in ("weights", "impurities", "predictions"):
        assert np.allclose(getattr(tree_of(again), figure)(), getattr(tree_of(model), figure)(), atol=1e-9), figure
    assert np.allclose(tree_of(again).rows, tree_of(model).rows)


@given(st.integers(0, 999), st.sampled_from(CRITERIA))
def test_refit_gives_each_node_the_figures_of_its_rows(tmp_path_factory, seed, kind):
    X, y, _ = drawn(seed, kind, 150)
    model = made(kind, max_depth=4).fit(X[:120], y[:120])
    X, y = X[110:], y[110:] + (kind == "poisson")
    before, new = pickle.dumps(model), model.refit(X, y)
    assert pickle.dumps(model) == before
    assert np.array_equal(new.apply(X), model.apply(X))
    tree = tree_of(new)
    for node, rows in enumerate(rows_by_node(new, X)):
        assert tree.rows[node] == len(rows)
        if not rows:
            expected = tree.predictions()[tree.parents()[node]]
        elif kind in CRITERIA[:2]:
            expected = [np.mean(y[rows] == label) for label in model.classes_]
        else:
            expected = (np.median if kind == "absolute_error" else np.mean)(y[rows])
        assert np.allclose(tree.predictions()[node], expected)
    new.save(path := tmp_path_factory.getbasetemp() / "refitted")
    assert same_trees(fasttree.load(path), new)
    values, base = fasttree.shap_values(new, X)
    assert np.allclose(values.sum(axis=1) + base, getattr(new, "predict_proba", new.predict)(X))


def test_refit_divides_gaps_as_the_new_rows_go():
    model = ID3Classifier().fit({"x": ["a", "a", "a", "b", "c"]}, list("yyynn"))
    new = model.refit({"x": ["a", "b", "b", "b", None, None]}, list("ynnnyy"))
    assert tree_of(new).value.tolist() == [[3, 3], [0, 1.5], [3, 1.5], [0, 0]]
    assert "x = b or missing (75%)" in export_text(new)


def test_refit_of_a_forest_and_of_sparse_rows():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 3, (300, 4)) * 1.0, rng.normal(size=(300, 2))
    forest = fasttree.RandomForestRegressor(20, max_depth=2, oob_score=True, random_state=0).fit(X, y)
    new = forest.refit(scipy.sparse.csr_array(X), -y)
    means = [pd.DataFrame(-y).groupby(leaves).transform("mean") for leaves in forest.apply(X).T]
    assert np.allclose(pickle.loads(pickle.dumps(new)).predict(X), np.mean(means, axis=0))
    assert not hasattr(new, "oob_score_")


def test_a_leaf_without_rows_is_said():
    with pytest.warns(UserWarning, match="reaches 2 of the leaves"):
        new = DecisionTreeClassifier().fit([[1], [2], [3]], list("aba")).refit([[1]], ["a"])
    assert export_text(new).count("(no rows)") == 2
    assert fasttree.export_graphviz(new).count("value = [0, 0]") == 3


@pytest.mark.parametrize("kind", ["gini", "squared_error", "id3", "c45"])
def test_collapse_is_a_shallower_tree(kind):
    X, y, _ = drawn(3, kind, 300)
    model = made(kind, max_depth=2, pruning=None).fit(X, y)
    n_leaves, shallow = model.get_n_leaves(), model
    for child in tree_of(model).children(0):
        shallow = shallow.collapse(child)
    assert export_text(shallow) == export_text(made(kind, max_depth=1, pruning=None).fit(X, y))
    assert model.get_n_leaves() == n_leaves > shallow.get_n_leaves() > model.collapse(0).get_n_leaves() == 1


@given(st.integers(0, 999), st.sampled_from(CRITERIA), st.integers(3, 9))
def test_regrowing_a_branch_gives_the_tree_that_fit_grows(seed, kind, n_leaves):
    X, y, _ = drawn(seed, kind)
    y = y if kind in CRITERIA[:2] else y + np.random.default_rng(seed).random(len(y))
    grown = made(kind, max_leaf_nodes=n_leaves, min_samples_leaf=3).fit(X, y)
    again = grown.collapse(0).resplit(0, X, y, max_leaf_nodes=n_leaves)
    assert again.get_n_leaves() == grown.get_n_leaves()
    assert np.isclose(*(tree_of(model).risks()[tree_of(model).is_leaf].sum() for model in (again, grown)))


def test_a_split_as_told_is_marked_and_kept(tmp_path):
    X, y = titanic()
    model = DecisionTreeClassifier(max_depth=2, pruning="cv").fit(X, y)
    new = model.resplit(2, X, y, column="Class", levels=["Crew", "1st"], max_leaf_nodes=5)
    men = X[X.Sex == "Male"]
    assert tree_of(new).rows[list(tree_of(new).children(2))].tolist() == [1042, len(men) - 1042]
    assert men.Class.isin(["Crew", "1st"]).sum() == 1042
    new.save(tmp_path / "m")
    text = export_text(fasttree.load(tmp_path / "m"))
    assert [line for line in text.splitlines() if "hand" in line] == [
        "|   |--- Class in {1st, Crew} (set by hand)",
        "|   |--- Class in {2nd, 3rd} (set by hand)",
    ]
    assert "set by hand" in fasttree.export_graphviz(new)
    assert new.get_n_leaves() == 4  # max_depth still holds
    assert not hasattr(new, "cv_results_")
    assert "hand" not in export_text(model) + export_text(model.resplit(2, X, y))
    namespace = {}
    exec(fasttree.export_python(new), namespace)
    assert list(map(namespace["predict"], X.to_dict("records"))) == new.predict(X).tolist()


@pytest.mark.parametrize("kind", ["gini", "squared_error", "id3", "c45"])
@pytest.mark.parametrize("column", ["c0", "c1", "many"])
def test_a_column_alone_gets_its_best_split(kind, column):
    X, y = mixed_table(400)
    X = X.ffill().bfill()
    new = made(kind, max_depth=3).fit(X, y).resplit(0, X, y, column=column)
    alone = made("id3" if kind == "c45" and column != "c0" else kind, max_depth=1, pruning=None).fit(X[[column]], y)
    assert same_partition(new.apply(X), alone.apply(X))


@pytest.mark.parametrize(("gap_class", "side"), [(0, 1), (1, 2)])
@pytest.mark.parametrize(
    ("cells", "told", "settings"),
    [
        ([1, 2, 3], {"threshold": 1}, {}),
        (pd.date_range("2024-01-01", periods=3).tolist(), {"threshold": "2024-01-01"}, {}),
        ([datetime.timedelta(k) for k in (1, 2, 3)], {"threshold": datetime.timedelta(hours=30)}, {}),
        (["low", "mid", "top"], {"threshold": "low"}, {"ordered_features": {"x": ["low", "mid", "top"]}}),
        (["b", "a", "c"], {"levels": "b"}, {}),
    ],
)
def test_gaps_take_the_side_that_suits_them(cells, told, settings, gap_class, side):
    X, y = pd.DataFrame({"x": [*cells, None]}), [0, 1, 1, gap_class]
    new = DecisionTreeClassifier(**settings).fit(X, y).resplit(0, X, y, column="x", **told)
    assert new.apply(X).tolist() == [1, 2, 2, side]
    assert export_text(new).count("or missing") == 1


@pytest.mark.parametrize(
    ("node", "told", "cause"),
    [
        (99, {}, "no node 99"),
        (-1, {}, "no node -1"),
        (0, {"column": "agee"}, "no column 'agee'.*age"),
        (0, {"column": "town", "levels": ["Pariss"]}, "no level 'Pariss'.*Paris"),
        (0, {"column": "town", "levels": ["Paris", "Rome"]}, "leaves a side empty"),
        (0, {"column": "town", "levels": []}, "leaves a side empty"),
        (0, {"column": "age", "threshold": 99}, "leaves a side empty"),
        (0, {"column": "age", "threshold": np.nan}, "must be finite"),
        (0, {"column": "age", "threshold": "old"}, "one value of column 'age'"),
        (0, {"column": "town", "threshold": 1}, "takes levels"),
        (0, {"column": "age", "levels": [20]}, "takes threshold"),
        (0, {"threshold": 1, "levels": [1]}, "not both"),
        (1, {"threshold": 25}, "is a leaf"),
        (1, {}, "No column can split the 2 row"),
        (1, {"column": "age", "threshold": 25, "max_leaf_nodes": 2}, "already has 3"),
        (0, {"max_leaf_nodes": 1.5}, "max_leaf_nodes"),
    ],
)
def test_a_wrong_request_is_named(node, told, cause):
    X, y = {"age": [20, 30, 40, 60], "town": ["Paris", "Rome"] * 2}, [0, 0, 1, 1]
    with pytest.raises((ValueError, TypeError), match=cause):
        DecisionTreeClassifier().fit(X, y).resplit(node, X, y, **told)


def test_rows_that_do_not_suit_the_model():
    X, y = [[1], [2]], [0, 1]
    with pytest.raises(ValueError, match="Row 1 of y has a class that the model lacks"):
        DecisionTreeClassifier().fit(X, y).refit(X, [0, 2])
    with pytest.raises(ValueError, match="monotonic_cst"):
        DecisionTreeClassifier(monotonic_cst=[1]).fit(X, y).refit(X, y)
    with pytest.raises(ValueError, match="Poisson"):
        DecisionTreeRegressor(criterion="poisson").fit(X, y).refit(X, [-1, 2])
    with pytest.raises(ValueError, match="No row of X reaches node 2"):
        DecisionTreeClassifier().fit(X, y).resplit(2, X[:1], y[:1])


def test_refit_balances_a_forest_as_fit_does():
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 2)), rng.integers(2, size=200)
    weights = 1 + 9 * y * rng.random(200)
    forest = fasttree.ExtraTreesClassifier(3, max_depth=2, class_weight="balanced", random_state=0).fit(X, y, weights)
    assert forest.refit(X, y, sample_weight=weights).predict_proba(X) == pytest.approx(forest.predict_proba(X))
