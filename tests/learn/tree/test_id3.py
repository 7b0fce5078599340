"""ID3 and the feature scores, against the textbooks and the naive oracle."""

import io
import json
import math

import numpy as np
import oracle
import pandas as pd
import pytest
from datasets import public_table, shared_path
from generate import KINDS, as_classes, random_table, random_weights, trees_of
from hypothesis import given
from hypothesis import strategies as st
from j48 import our_lines
from sklearn.feature_selection import SelectKBest
from storages import forced

import fasttree
from fasttree import ID3Classifier

BOOKS = ["watermelon2", "watermelon3", "loan", "weather_nominal", "weather_numeric", "golf"]
pytestmark = pytest.mark.filterwarnings("ignore:y has .* classes")

# Quinlan's table, from "Induction of Decision Trees" (1986).
WEATHER = pd.read_csv(
    io.StringIO(
        "outlook,temperature,humidity,windy,play\n"
        "sunny,hot,high,false,N\nsunny,hot,high,true,N\novercast,hot,high,false,P\nrain,mild,high,false,P\n"
        "rain,cool,normal,false,P\nrain,cool,normal,true,N\novercast,cool,normal,true,P\nsunny,mild,high,false,N\n"
        "sunny,cool,normal,false,P\nrain,mild,normal,false,P\nsunny,mild,normal,true,P\novercast,mild,high,true,P\n"
        "overcast,hot,normal,false,P\nrain,mild,high,true,N\n"
    )
)


@pytest.fixture(scope="module")
def textbook():
    return json.loads(shared_path("reference", "textbook.json").read_text(encoding="utf-8"))


def assert_textbook_tree(model, expected, tied=()):
    tree, fitted = trees_of(model)[0], model._fitted()
    pending = [(0, expected, "root")]
    while pending:
        node, book, path = pending.pop()
        assert tree.rows[node] == len(book["ids"])
        assert path in tied or fitted.node_labels[node] == book["label"]
        assert tree.is_leaf[node] == ("split" not in book), path
        if "split" in book:
            column = fitted.schema.columns[tree.feature[node]]
            assert column.name == book["split"]
            assert column.levels or tree.threshold[node] == pytest.approx(book["threshold"])
            names = column.levels or ("<=", ">")
            assert set(names) == set(book["children"])
            for child, name in zip(tree.children(node), names, strict=True):
                pending.append((child, book["children"][name], f"{path}/{column.name}={name}"))


@pytest.mark.parametrize("name", [*BOOKS, "watermelon2_alpha"])
def test_textbook_figures(name, textbook):
    (X, y), book = public_table(name), textbook[name]
    assert (fasttree.entropy(y), fasttree.gini(y)) == pytest.approx((book["entropy"], book["gini"]), abs=1e-6)
    ranking = fasttree.rank_features(X, y).to_pandas().set_index("column")
    assert ranking["gain"].is_monotonic_decreasing
    for key, ours, score in [
        ("gain", "gain", fasttree.information_gain),
        ("gain_ratio", "gain_ratio", fasttree.gain_ratio),
        ("gini_index_multiway", "gini_index", fasttree.gini_index),
    ]:
        assert ranking[ours][X.columns].tolist() == score(X, y).tolist()
        assert ranking[ours][list(book.get(key, {}))].to_dict() == pytest.approx(book.get(key, {}), abs=1e-6)
    for column, thresholds in book.get("threshold", {}).items():
        assert ranking["threshold"][column] == pytest.approx(thresholds[0])


@pytest.mark.parametrize("name", BOOKS)
def test_textbook_trees(name, textbook):
    tied = [node["node"] for node in textbook[name]["id3_nodes"] if node["class_tie"]]
    assert_textbook_tree(ID3Classifier().fit(*public_table(name)), textbook[name]["id3_tree_first_column_wins"], tied)


@pytest.mark.parametrize(
    ("pruning", "key", "right"),
    [(None, "tree", 3), ("pre", "pre_pruned", 5), ("reduced_error", "post_pruned_if_ties_prune", 5)],
)
def test_textbook_pruning_example(pruning, key, right, textbook):
    example = textbook["pruning_example"]
    book = example["book_order_class_tie_to_no"]
    X, y = public_table("watermelon2")
    X = X[book["column_order"]]
    train, held = np.array(example["train_ids"]) - 1, np.array(example["validation_ids"]) - 1
    validation = {"X_val": X.iloc[held], "y_val": y.iloc[held]} if pruning else {}
    model = ID3Classifier(pruning=pruning).fit(X.iloc[train], y.iloc[train], **validation)
    assert model.score(X.iloc[held], y.iloc[held]) == pytest.approx(right / 7)
    if pruning:
        assert (model.get_depth(), model.get_n_leaves()) == (1, book[key]["leaves"])
    else:
        assert_textbook_tree(model, book[key], [node["node"] for node in book["nodes"] if node["class_tie"]])


def test_quinlans_published_tree_and_gains():
    X, y = WEATHER.drop(columns="play"), WEATHER["play"]
    assert fasttree.entropy(y) == pytest.approx(0.940, abs=1e-3)
    assert fasttree.information_gain(X, y) == pytest.approx([0.246, 0.029, 0.151, 0.048], abs=1e-3)
    assert fasttree.gain_ratio(X, y) == pytest.approx([0.156, 0.019, 0.151, 0.049], abs=1e-3)
    assert fasttree.conditional_entropy(X, y)[0] == pytest.approx(0.694, abs=1e-3)
    assert fasttree.classification_error(y) == pytest.approx(5 / 14)
    model = ID3Classifier().fit(X, y)
    assert [(name, level) for _, name, _, level, _ in our_lines(model)] == [
        ("outlook", "overcast"),
        ("outlook", "rain"),
        ("windy", False),
        ("windy", True),
        ("outlook", "sunny"),
        ("humidity", "high"),
        ("humidity", "normal"),
    ]
    assert model.score(X, y) == 1


@pytest.mark.parametrize("X", [[["a", "a"], ["a", "b"], ["b", "a"], ["b", "b"]], [[0, 0], [0, 1], [1, 0], [1, 1]]])
def test_learns_xor(X):
    assert ID3Classifier().fit(X, [0, 1, 1, 0]).predict(X).tolist() == [0, 1, 1, 0]


def test_an_empty_branch_predicts_as_its_parent_and_later_ones_are_grown():
    X = [["p", "b"], ["p", "b"], ["p", "c"], ["q", "a"], ["q", "b"], ["q", "b"], ["q", "b"], ["q", "c"]]
    model = ID3Classifier().fit(X, [1, 1, 0, 2, 2, 2, 2, 2])
    assert model.get_n_leaves() == 4
    assert model.predict_proba([["p", "a"], ["p", "c"]]) == pytest.approx(np.array([[1 / 3, 2 / 3, 0], [1, 0, 0]]))


def naive_prediction(node, parent, row, columns, classes):
    total = sum(node["classes"].values())
    if total == 0 or "children" not in node:
        counts = node["classes"] if total else parent["classes"]
        return np.array([counts.get(label, 0) for label in classes]) / sum(counts.values())
    value, children = row[node["column"]], node["children"]
    if oracle.is_missing(value):
        shares = [sum(child["classes"].values()) / total for child in children]
        return sum(s * naive_prediction(c, node, row, columns, classes) for s, c in zip(shares, children, strict=True))
    levels = sorted({level for level in columns[node["column"]] if isinstance(level, str)})
    branch = levels.index(value) if levels else value > node["threshold"]
    return naive_prediction(children[branch], node, row, columns, classes)


tables = given(
    seed=st.integers(0, 2**32 - 1),
    n=st.integers(2, 45),
    kinds=st.lists(st.sampled_from(KINDS), min_size=1, max_size=4),
    gaps=st.sampled_from([0, 0.25]),
    weights=st.sampled_from([None, "whole", "fractions"]),
    n_classes=st.sampled_from([2, 3, 8]),
)


@tables
def test_tree_is_the_naive_one(seed, n, kinds, gaps, weights, n_classes):
    rng = np.random.default_rng(seed)
    X, signal = random_table(rng, n, kinds, gaps)
    y, weights = as_classes(signal, n_classes), random_weights(rng, n, weights)
    for storage in "codes", "ranks", "presorted ranks", "presorted":
        with forced(storage):
            check_against_the_oracle(ID3Classifier().fit(X, y, weights), X, y, weights, rng)


def check_against_the_oracle(model, X, y, weights, rng):
    n, columns = len(y), [X[name].tolist() for name in X]
    root = oracle.id3(columns, y.tolist(), [1.0] * n if weights is None else weights.tolist())
    tree, pending = trees_of(model)[0], [(0, root)]
    while pending:
        node, naive = pending.pop()
        assert tree.value[node] == pytest.approx([naive["classes"].get(label, 0) for label in model.classes_])
        assert tree.feature[node] == naive.get("column", -1)
        assert naive.get("threshold") is None or tree.threshold[node] == pytest.approx(naive["threshold"])
        pending += zip(tree.children(node), naive.get("children", []), strict=True)
    holed = X.mask(rng.random(X.shape) < 0.3)
    expected = [naive_prediction(root, None, row, columns, model.classes_) for row in holed.to_numpy(object)]
    assert model.predict_proba(holed) == pytest.approx(np.array(expected))


@tables
def test_scores_are_the_naive_ones(seed, n, kinds, gaps, weights, n_classes):
    rng = np.random.default_rng(seed)
    X, signal = random_table(rng, n, kinds, gaps)
    y, weights = as_classes(signal, n_classes), random_weights(rng, n, weights)
    parts = dict(enumerate([1.0] * n if weights is None else weights))
    ranking = fasttree.rank_features(X, y, sample_weight=weights).to_pandas().set_index("column")
    for name in X:
        values = X[name].tolist()
        ways = list(oracle.branchings(values, parts, sorted({v for v in values if isinstance(v, str)})))
        gains = [oracle.gain(y, parts, branches) for _, branches in ways]
        assert ranking["gain"][name] == pytest.approx(max(gains, default=0), abs=1e-9)
        gini_fall = max((oracle.gain(y, parts, branches, "gini") for _, branches in ways), default=0)
        assert ranking["gini_index"][name] == pytest.approx(
            fasttree.gini(y, sample_weight=weights) - gini_fall, abs=1e-9
        )
        if max(gains, default=0) > 1e-9:
            threshold, branches = next(way for way, gain in zip(ways, gains, strict=True) if gain > max(gains) - 1e-12)
            shares = [sum(branch.values()) / sum(parts.values()) for branch in branches]
            split_information = -sum(p * math.log2(p) for p in [*shares, 1 - sum(shares)] if p > 1e-12)
            assert ranking["gain_ratio"][name] == pytest.approx(max(gains) / split_information)
            assert threshold is None or ranking["threshold"][name] == pytest.approx(threshold)


def test_scores_serve_select_k_best():
    X = np.random.default_rng(0).random((300, 5))
    for score in fasttree.information_gain, fasttree.gain_ratio:
        assert SelectKBest(score, k=1).fit(X, X[:, 3] > 0.4).get_support(indices=True) == [3]


def test_categorical_features_makes_numbers_nominal():
    X, y = [[0], [1], [2]] * 4, [0, 1, 0] * 4
    assert fasttree.information_gain(X, y, categorical_features="all") == pytest.approx([fasttree.entropy(y)])
    assert fasttree.information_gain(X, y)[0] < 0.3


def test_gain_and_gini_each_have_their_own_threshold():
    (ranked,) = fasttree.rank_features(np.arange(1, 8)[:, None], [0, 1, 0, 0, 0, 1, 0]).to_pylist()
    assert (ranked["threshold"], ranked["gini_threshold"]) == (1.5, 2.5)
    assert ranked["gini_index"] == pytest.approx(2 / 7 * 1 / 2 + 5 / 7 * 8 / 25)
