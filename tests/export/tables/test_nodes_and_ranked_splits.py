"""`export_nodes` and `rank_splits`."""

import json

import numpy as np
import pandas as pd
import pytest
from datasets import public_table, shared_path, titanic
from generate import mixed_table, random_weights, rows_by_node
from hypothesis import given
from hypothesis import strategies as st

import fasttree
from fasttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    export_nodes,
    rank_splits,
)

pytestmark = pytest.mark.filterwarnings("ignore:Column .* looks like")
TREES = [
    DecisionTreeClassifier(max_depth=4),
    DecisionTreeClassifier(max_leaf_nodes=9, criterion="entropy", min_samples_leaf=0.03, class_weight="balanced"),
    DecisionTreeClassifier(max_depth=4, max_bins=8, min_weight_fraction_leaf=0.04, categorical_split="exact"),
    DecisionTreeRegressor(max_depth=4, ordered_features={"c1": [f"L00{k}" for k in (3, 1, 0, 2, 5, 4, 6)]}),
    DecisionTreeRegressor(max_depth=3, criterion="absolute_error"),
    DecisionTreeClassifier(max_depth=4, derived_features=["calendar", "pairs"]),
    ID3Classifier(max_leaf_nodes=60),
    C45Classifier(pruning=None, max_depth=3),
]


def varied_table(seed, n=200):
    X, y = mixed_table(n, seed)
    days = np.random.default_rng(seed).integers(0, 9, n) + 2 * y
    X = X.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"), flag=days % 3 == 0)
    return X.drop(columns=["many"] * (seed % 2)), y


def in_reading_order(nodes):
    children = {node["node"]: [] for node in nodes}
    for node in nodes[1:]:
        children[node["parent"]].append(node)
    waiting = nodes[:1]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(children[node["node"]])


@given(
    st.integers(0, 999),
    st.sampled_from([*TREES, DecisionTreeClassifier(), ID3Classifier()]),
    st.sampled_from(["en", "zh"]),
)
def test_conditions_are_those_of_the_text(seed, model, language):
    nodes = export_nodes(model.fit(*varied_table(seed)), language=language).to_pylist()
    lines = iter(fasttree.export_text(model, max_depth=None, language=language).splitlines())
    for node in in_reading_order(nodes):
        if node["node"]:
            assert next(lines) == "|   " * (node["depth"] - 1) + f"|--- {node['condition']}"
        if node["is_leaf"]:
            next(lines)
    assert next(lines, None) is None


@pytest.mark.parametrize("model", TREES[:4])
def test_figures_are_those_of_each_nodes_rows(model):
    X, y = varied_table(1, 500)
    model.fit(X[:300], y[:300])
    for rows, table in (
        (slice(300), export_nodes(model)),
        (slice(300, 340), export_nodes(model, X=X[300:340], y=y[300:340])),
    ):
        nodes = table.to_pylist()
        for node, found in zip(nodes, rows_by_node(model, X[rows]), strict=True):
            assert node["rows"] == len(found)
            if hasattr(model, "classes_"):
                assert [node[f"count_{k}"] for k in range(3)] == np.bincount(y[rows][found], minlength=3).tolist()
            elif found:
                assert node.get("mean", node["prediction"]) == pytest.approx(y[rows][found].mean())
            if node["levels"] is not None:
                assert set(X[rows][nodes[node["parent"]]["column"]].iloc[found].dropna()) <= set(node["levels"])
        assert table["prediction"].take(model.apply(X)).to_pylist() == model.predict(X).tolist()
    for node in (node for node in nodes if not node["is_leaf"]):
        below = sum(child["weight"] * child["impurity"] for child in nodes if child["parent"] == node["node"])
        assert node["gain"] == pytest.approx(node["impurity"] - below / node["weight"], abs=1e-9)


def test_a_forest_is_its_trees_end_to_end():
    X, y = titanic()
    outputs = np.stack([y, X.pop("Age")], axis=1)
    forest = fasttree.RandomForestClassifier(3, random_state=0).fit(X, outputs)
    table = export_nodes(forest, X=X[:50], y=outputs[:50]).to_pandas()
    assert {"prediction_1", "count_1_Child", "training_rows"} < set(table)
    for t, member in enumerate(forest.estimators_):
        alone = export_nodes(member, X=X[:50], y=outputs[:50]).to_pandas().assign(tree=t)
        pd.testing.assert_frame_equal(table[table.tree == t].reset_index(drop=True), alone)


def test_a_single_leaf_and_no_rows():
    model = DecisionTreeClassifier().fit([[1], [2]], ["a", "a"])
    assert export_nodes(model).select(["condition", "parent", "count_a"]).to_pylist() == [
        {"condition": None, "parent": None, "count_a": 2}
    ]
    assert export_nodes(model, X=np.empty((0, 1)))["rows"].to_pylist() == [0]
    assert rank_splits(model, [[1], [2]], ["a", "a"])["condition"].to_pylist() == [None]


@given(st.integers(0, 999), st.sampled_from(TREES), st.sampled_from([None, None, "whole"]), st.data())
def test_the_first_rival_is_the_split_that_was_made(seed, model, weighting, data):
    X, y = varied_table(seed)
    weights = None if type(model) is ID3Classifier else random_weights(np.random.default_rng(seed), len(y), weighting)
    nodes = export_nodes(model.fit(X, y, weights)).to_pylist()
    node = data.draw(st.sampled_from([node for node in nodes if not node["is_leaf"]]))
    first, *others = rank_splits(model, X, y, node=node["node"], sample_weight=weights).to_pylist()
    children = [child for child in nodes if child["parent"] == node["node"]]
    assert (first["column"], first["threshold"]) == (node["column"], node["threshold"])
    assert first["branches"] == [child["condition"] for child in children]
    assert first["branch_rows"] == pytest.approx([child["rows"] for child in children])
    assert sorted(rival["column"] for rival in (first, *others)) == sorted(model._fitted().schema.names)
    if model.kind.algorithm == "cart":
        assert first["gain"] == pytest.approx(node["gain"], abs=1e-9)
    if model.kind.algorithm != "c45":
        assert np.all(np.diff([rival["gain"] for rival in (first, *others)]) < 1e-9)


def test_each_rival_is_the_best_of_a_brute_force_search():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 9, (80, 5))
    y = X[:, 0] + rng.normal(size=80)
    model = DecisionTreeRegressor(max_depth=1, min_samples_leaf=4).fit(X, y)
    for rival in rank_splits(model, X, y, node=2).to_pylist():
        x, own = X[model.apply(X) == 2, int(rival["column"][-1])], y[model.apply(X) == 2]
        cuts = [x <= value for value in x if 4 <= (x <= value).sum() <= len(x) - 4]
        best = max(own.var() - cut.mean() * own[cut].var() - (~cut).mean() * own[~cut].var() for cut in cuts)
        assert rival["gain"] == pytest.approx(best)


@pytest.mark.parametrize("name", ["watermelon2", "watermelon2_alpha", "watermelon3", "weather_nominal"])
def test_the_textbooks_tables_of_gains(name):
    printed = json.loads(shared_path("reference", "textbook.json").read_text(encoding="utf-8"))[name]
    X, y = public_table(name)
    model = ID3Classifier().fit(X, y)
    nodes, numbers = export_nodes(model).to_pylist(), {0: "root"}
    for node in nodes[1:]:
        numbers[node["node"]] = f"{numbers[node['parent']]}/{node['condition'].replace(' = ', '=')}"
    steps = {"root": printed["gain"]} | {step["node"]: step["gains"] for step in printed.get("id3_nodes", [])}
    assert set(steps) <= set(numbers.values())
    for node, path in numbers.items():
        if path in steps:
            ranked = rank_splits(model, X, y, node=node).to_pandas().set_index("column")
            assert ranked.gain[list(steps[path])].to_dict() == pytest.approx(steps[path], abs=1e-6)
    if "gain_ratio" in printed:
        ratios = rank_splits(model, X, y).to_pandas().set_index("column").gain_ratio
        assert ratios[list(printed["gain_ratio"])].to_dict() == pytest.approx(printed["gain_ratio"], abs=1e-6)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_boosted_leaves_add_up_to_the_raw_score(n_classes):
    X, y = mixed_table(300, 0, n_classes)
    kind = fasttree.HistGradientBoostingClassifier if n_classes else fasttree.HistGradientBoostingRegressor
    model = kind(max_iter=4).fit(X, y)
    assert export_nodes(model)["rows"][0].as_py() == 300
    nodes = export_nodes(model, X=X, y=y).to_pandas().set_index(["tree", "node"])
    steps = np.stack([nodes.prediction[t][leaves] for t, leaves in enumerate(model.apply(X).T)], axis=1)
    raw = getattr(model, "decision_function", model.predict)(X).reshape(len(X), -1)
    assert np.ptp(raw - steps.reshape(len(X), 4, -1).sum(axis=1), axis=0).max() < 1e-12  # they differ by the start
    assert nodes.rows.equals(nodes.training_rows)
    assert (nodes.gain.dropna() > 0).all()
    assert not n_classes or nodes.count_1[1][0] == np.sum(y == 1)
