"""Prediction chooses among several kernels by the table and the trees. Each must find the leaves of a plain walk."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from awkward import BOOSTING, CART, fitted_case, seeds
from hypothesis import given, settings
from numpy.testing import assert_array_equal

import fasttree
from fasttree.kernels.base.constants import MISSING_LEFT, SUBSET
from fasttree.kernels.table.source import Source


def leaf_of(tree, row):
    node = 0
    while tree.first_child[node] >= 0:
        cell, gap_side = row[tree.feature[node]], 0 if tree.route[node] & MISSING_LEFT else 1
        if np.isnan(cell):
            branch = gap_side
        elif tree.route[node] & SUBSET:
            branch = gap_side ^ (cell in tree.listed_levels(node))
        else:
            branch = int(cell > tree.threshold[node])
        node = tree.first_child[node] + branch
    return node


def check_every_layout(model, X):
    fitted = model._fitted()
    rows = fitted.encode(X).rows(0, len(X))
    leaves = np.array([[leaf_of(tree, row) for tree in fitted.trees] for row in rows])
    alone = np.concatenate([fitted.predictions(Source(row[None]), 1) for row in rows])  # too few rows for the others
    picked = np.arange(5000) * 7 % len(X)
    many = rows[picked]
    for source in (Source(many), Source(np.asfortranarray(many)), fitted.encode(X).take(picked)):
        assert_array_equal(fitted.leaves(source, 2), leaves[picked])
        assert_array_equal(fitted.predictions(source, 2), alone[picked])


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(seeds)
@settings(max_examples=settings().max_examples // 2)
def test_awkward_tables(seed):
    model, X, y, _, probes = fitted_case(seed, CART + BOOSTING)
    if hasattr(model, "n_estimators"):
        model.set_params(n_estimators=9).fit(X, y)
    check_every_layout(model, probes)


@pytest.mark.parametrize("n_leaves", [2, 64, 65])
@pytest.mark.parametrize("n_levels", [63, 64, 65])
def test_as_many_leaves_and_levels_as_a_word_has_bits(n_leaves, n_levels):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=600), "level": pd.Categorical(np.arange(600) % n_levels)})
    model = fasttree.RandomForestRegressor(8, max_leaf_nodes=n_leaves, categorical_split="exact", random_state=0)
    model.fit(X, rng.normal(size=600))
    assert model.estimators_[0].get_n_leaves() == n_leaves
    check_every_layout(model, X[:80].mask(rng.random((80, 2)) < 0.1))


@pytest.mark.parametrize("n_trees", [1, 8])
def test_infinity_is_named_in_every_layout(n_trees):
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = fasttree.RandomForestRegressor(n_trees, max_depth=2).fit(X, X.sum(axis=1))
    X[299, 1] = -np.inf
    for table in (X, np.asfortranarray(X), pd.DataFrame(X)):
        with pytest.raises(ValueError, match="infinity, in row 299"):
            model.predict(table)


@given(seeds)
@settings(max_examples=settings().max_examples // 2)
def test_one_row_gets_what_it_gets_among_others(seed):
    model, _, _, _, probes = fitted_case(seed, kinds=["float", "whole", "extreme", "boolean", "text", "many", "code"])
    predict, probes = getattr(model, "predict_proba", model.predict), probes[-12:]
    expected = predict(probes)
    for k, row in enumerate(probes.to_dict("records")):
        for X in (row, [row], probes[k : k + 1]):
            assert_array_equal(predict(X), expected[k : k + 1])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"x": np.inf, "town": "a", "unused": 0}, "infinity"),
        ({"x": "1", "town": "a", "unused": 0}, "held numbers in training"),
        ({"x": 1, "town": "a"}, "lacks columns"),
        ({"x": None, "town": "a", "unused": 0}, "a gap in column 'x'"),
        ({"x": 1, "town": "new", "unused": 0}, "the level 'new'"),
    ],
)
def test_one_row_is_checked_as_many_are(row, message):
    X = pd.DataFrame({"x": [0, 0, 1, 1], "town": list("abab"), "unused": 0})
    model = fasttree.DecisionTreeRegressor(on_unknown="error").fit(X, [0, 1, 2, 4])
    assert model.predict({"x": 10**400, "town": "b", "unused": "anything"}).tolist() == [4]
    for form in (row, pd.DataFrame([row])):
        with pytest.raises(ValueError, match=message):
            model.predict(form)


def test_text_in_chunks_is_read_by_several_threads():
    words = np.array([f"w{k}" for k in range(300)] + [None])[np.arange(30_000) % 301]
    y = np.arange(30_000) % 301 % 2
    model = fasttree.DecisionTreeClassifier(n_jobs=2).fit({"a": words[:3010], "b": words[1:3011]}, y[:3010])
    text = pa.chunked_array([words[:7], words[:0], words[7:20_000], words[20_000:]], pa.string())
    assert_array_equal(model.predict(pa.table({"a": text[:-1], "b": text[1:]})), y[:-1])
    assert len(model.predict(pa.table({"a": text[:0], "b": pa.chunked_array([], pa.string())}))) == 0
