import io
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from datasets import public_table, shared_path
from generate import mixed_table, same_trees, trees_of
from j48 import assert_same_tree, our_lines
from storages import forced

from fasttree import C45Classifier, ID3Classifier, rank_splits
from fasttree.kernels.tree.error_based import estimated_errors
from fasttree.learn import settings as recipe
from fasttree.learn.tree.pruning import normal_quantile

REFERENCES = """adult anneal breast_cancer car contact_lenses credit_g diabetes glass golf hypothyroid iris labor letter
loan mushroom soybean titanic vote watermelon2 watermelon2_alpha watermelon3 weather_nominal weather_numeric""".split()  # noqa: SIM905

# Quinlan's table, from "C4.5: Programs for Machine Learning" (1993).
GOLF = pd.read_csv(
    io.StringIO(
        "outlook,temperature,humidity,windy,play\n"
        "sunny,75,70,true,yes\nsunny,80,90,true,no\nsunny,85,85,false,no\nsunny,72,95,false,no\n"
        "sunny,69,70,false,yes\novercast,72,90,true,yes\novercast,83,78,false,yes\novercast,64,65,true,yes\n"
        "overcast,81,75,false,yes\nrain,71,80,true,no\nrain,65,70,true,no\nrain,75,80,false,yes\n"
        "rain,68,80,false,yes\nrain,70,96,false,yes\n"
    )
)


def test_every_reference_is_listed():
    assert sorted(path.stem for path in shared_path("reference", "j48").glob("*.json")) == REFERENCES


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize(("kind", "pruning"), [("pruned", "error_based"), ("unpruned", None)])
def test_matches_j48(name, kind, pruning):
    reference = json.loads(shared_path("reference", "j48", f"{name}.json").read_text(encoding="utf-8"))
    X, y = public_table(name)
    model, expected = C45Classifier(pruning=pruning).fit(X[reference["features"]], y), reference[kind]
    assert_same_tree(model, expected["tree"])
    assert (model.get_n_leaves(), model.tree_.node_count) == (expected["n_leaves"], expected["tree_size"])
    assert np.array_equal(model.predict(X), np.array(reference["classes"])[expected["predictions"]])


@pytest.mark.parametrize("storage", ["codes", "ranks", "presorted ranks"])
@pytest.mark.parametrize("name", ["labor", "hypothyroid", "diabetes"])
def test_matches_j48_under_each_storage(name, storage):
    with forced(storage):
        test_matches_j48(name, "pruned", "error_based")


def test_quinlans_published_tree():
    model = C45Classifier().fit(GOLF.drop(columns="play"), GOLF["play"])
    assert [line[1:4] for line in our_lines(model)] == [
        ("outlook", "=", "overcast"),
        ("outlook", "=", "rain"),
        ("windy", "=", False),
        ("windy", "=", True),
        ("outlook", "=", "sunny"),
        ("humidity", "<=", 75),  # snapped from 77.5 to a value of an overcast day
        ("humidity", ">", 75),
    ]


def test_quinlans_published_gap():
    """With one outlook unknown, a sunny day of unknown humidity is played with a chance of 44%."""
    X = GOLF.drop(columns="play")
    X.loc[5, "outlook"] = None
    model = C45Classifier(pruning=None).fit(X, GOLF["play"])
    tree = trees_of(model)[0]
    assert sorted(tree.weights()[tree.is_leaf].round(1)) == [2.0, 2.4, 3.0, 3.2, 3.4]
    day = pd.DataFrame({"outlook": ["sunny"], "temperature": [70], "humidity": [None], "windy": [False]})
    assert model.predict_proba(day)[0] == pytest.approx([0.56, 0.44], abs=0.005)


@pytest.mark.parametrize(
    ("n", "errors", "extra"),
    [(1, 0, 0.75), (6, 0, 1.237797), (2, 1, 0.791493), (14, 5, 1.761120), (4, 0.5, 1.171782), (1.2, 0.4, 0.573214)],
)
def test_estimated_errors(n, errors, extra):
    assert estimated_errors(n, errors, *normal_quantile(0.25)) == pytest.approx(errors + extra, abs=1e-6)


def test_a_gap_is_predicted_by_branch_shares():
    model = C45Classifier().fit([[1]] * 6 + [[2]] * 4, list("AAAAAABBBB"))
    assert model.predict_proba([[np.nan]])[0] == pytest.approx([0.6, 0.4])
    assert model.apply([[np.nan]]) == model.apply([[1]])


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**-40, 2.0**-900])
def test_a_column_in_tiny_units_gives_the_tree_of_a_larger_unit(unit):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 30, (300, 2)).astype(float)
    y = (X[:, 0] > 11) ^ (X[:, 1] > 20)
    plain, tiny = C45Classifier().fit(X, y), C45Classifier().fit(X * [unit, 1], y)
    assert tiny.apply(X * [unit, 1]).tolist() == plain.apply(X).tolist()
    assert tiny.score(X * [unit, 1], y) == 1
    gains = [rank_splits(model, rows, y)["gain"].to_pylist() for model, rows in [(plain, X), (tiny, X * [unit, 1])]]
    assert gains[0] == gains[1]


def test_weights_that_sum_to_one_give_the_unweighted_tree():
    X, y = mixed_table(512)
    plain, scaled = C45Classifier().fit(X, y), C45Classifier().fit(X, y, np.full(512, 1 / 512))
    assert plain.get_n_leaves() > 2
    assert np.allclose(plain.predict_proba(X), scaled.predict_proba(X))
    assert np.allclose(plain.predict_proba(X), C45Classifier().fit(X, y, np.full(512, 0.02)).predict_proba(X))


@pytest.mark.parametrize("x", [[0, 0, 1e-6, 1e-6, 1, 1], [1.6e308] * 4 + [1.7e308] * 2])
def test_tables_on_which_j48_never_ends(x):
    X, y = np.array(x)[:, None], list("AAAABB")
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert C45Classifier().fit(X, y).predict(X).tolist() == y


def test_unused_categories_and_their_order_play_no_part():
    X, y = mixed_table(400)
    levels = ["unused", *sorted(X["c1"].dropna().unique(), reverse=True)]
    assert same_trees(C45Classifier().fit(X, y), C45Classifier().fit(X.astype({"c1": pd.CategoricalDtype(levels)}), y))


def identifiers_with_gaps(rows_per_level):
    rng = np.random.default_rng(0)
    ids = np.array([f"id{i // rows_per_level}" for i in range(60_000)], dtype=object)
    y = np.repeat(rng.integers(0, 2, 60_000 // rows_per_level), rows_per_level)
    ids[rng.random(60_000) < 0.1] = None
    return pd.DataFrame({"noise": rng.random(60_000), "ticket": ids}), y


def test_an_identifier_with_gaps_is_not_copied_into_every_branch():
    X, y = identifiers_with_gaps(1)
    with pytest.warns(UserWarning, match="'ticket' looks like an identifier"):
        model = ID3Classifier(pruning="error_based", confidence=0.5).fit(X, y)
    assert trees_of(model)[0].rows[0] == 60_000


def test_too_many_copies_or_nodes_are_refused_by_name(monkeypatch):
    X, y = identifiers_with_gaps(2)
    monkeypatch.setattr(recipe, "MAX_ROW_COPIES", 10**7)
    with pytest.raises(ValueError, match=r"column 'ticket'.*limit"):
        ID3Classifier().fit(X, y)
    monkeypatch.setattr(recipe, "MAX_MULTIWAY_NODES", 1000)
    with pytest.raises(ValueError, match=r"column 'ticket'.*1,000 nodes"):
        ID3Classifier(max_depth=1).fit(X, y)


@pytest.mark.parametrize("kind", [ID3Classifier, C45Classifier])
def test_stopping_parameters(kind):
    X, y = mixed_table(2000)
    X = X.drop(columns="many")

    def grown(**limits):
        return trees_of(kind(pruning=None, **limits).fit(X, y))[0]

    full = grown()
    assert grown(max_depth=2).depths().max() == 2
    assert 5 < grown(max_leaf_nodes=15).n_leaves <= 15
    assert 1 < grown(min_impurity_decrease=0.005).n_nodes < full.n_nodes / 2
    tree = grown(min_samples_split=200)
    assert tree.rows[~tree.is_leaf].min() >= 200 > full.rows[~full.is_leaf].min()
    for tree in grown(min_samples_leaf=20), grown(min_weight_fraction_leaf=0.01):
        assert all(np.sort(tree.rows[tree.children(node)])[-2] >= 20 - 1e-6 for node in np.flatnonzero(~tree.is_leaf))
