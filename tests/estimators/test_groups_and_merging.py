"""`fit(groups=)` and `merge_leaves`."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from generate import mixed_table, same_trees
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold, cross_validate

from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from fasttree.learn import holdout
from fasttree.learn.dataset import make_dataset


def customers(n=150, visits=8):
    """A customer's rows are alike, and the class is a coin toss for each customer."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(n), visits))
    return rng.normal(size=(n, 3))[who], rng.integers(0, 2, n)[who], who


@pytest.mark.filterwarnings("ignore:pruning")
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier])
@pytest.mark.parametrize("cv", [5, GroupKFold(4)])
def test_groups_stop_a_tree_from_learning_customers_by_heart(kind, cv):
    X, y, who = customers()
    assert kind(pruning="cv_1se").fit(X, y, groups=np.arange(len(y))).get_n_leaves() > 25
    assert kind(pruning="cv_1se", cv=cv).fit(X, y, groups=[f"c{k}" for k in who]).get_n_leaves() <= 3


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2), st.booleans()), min_size=4), st.integers(0, 9))
def test_no_group_is_on_both_sides(rows, seed):
    who, y, weights = np.array([*rows, (20, 0, 1), (21, 1, 1), (22, 0, 1)], dtype=int).T
    X = np.arange(len(y))[:, None]
    dataset = make_dataset(X, y, weights, classify=seed % 2, categorical_features=None, groups=who)
    folds = [tuple(map(dataset.take, fold)) for fold in holdout.make_folds(dataset, 3, seed)]
    for sides in (*folds, tuple(map(dataset.take, holdout.set_aside(dataset, 0.3, seed)))):
        train, test = (side.source.column(0).astype(int) for side in sides)
        assert len(train) * len(test) > 0
        assert sorted([*train, *test]) == np.flatnonzero(weights).tolist()
        assert not set(who[train]) & set(who[test])


def test_every_fold_gets_a_rare_class():
    who = np.repeat(np.arange(100), 3)
    y = (who < 5) & (np.arange(300) % 3 == 1)
    dataset = make_dataset(who[:, None], y, None, classify=True, categorical_features=None, groups=who)
    assert [(len(test), y[test].sum()) for _, test in holdout.make_folds(dataset, 5, 0)] == [(60, 1)] * 5


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("settings", "groups", "cause"),
    [
        ({"pruning": "cv"}, [0, 1] * 5, "more folds than there are groups, which is 2"),
        ({"pruning": "pre"}, [0] * 10, "at least 2 groups"),
        ({"pruning": "cv", "cv": KFold(2)}, [0, 1] * 5, "one group on both sides"),
        ({}, [0] * 9, "groups has 9"),
        ({}, [None] + ["a"] * 9, "groups.*missing"),
        ({}, "customer", "not a column's name"),
    ],
)
def test_groups_that_cannot_work(settings, groups, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        DecisionTreeClassifier(**settings).fit(np.arange(10)[:, None], [0, 1] * 5, groups=groups)


@pytest.mark.filterwarnings("ignore:pruning")
def test_routed_groups_reach_the_tree_only_on_request():
    X, y, who = customers()
    with sklearn.config_context(enable_metadata_routing=True):
        tree = DecisionTreeClassifier(pruning="reduced_error")
        for wanted in (False, True):
            found = cross_validate(
                tree, X, y, cv=GroupKFold(2), params={"groups": who}, return_estimator=True, return_indices=True
            )
            rows = found["indices"]["train"][0]
            assert same_trees(found["estimator"][0], tree.fit(X[rows], y[rows], groups=who[rows] if wanted else None))
            tree.set_fit_request(groups=True)


def decisions_below(model, node):
    tree = model._fitted().trees[0]
    own = {str(model._fitted().node_labels[node])}
    return set().union(*(decisions_below(model, child) for child in tree.children(node))) or own


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (DecisionTreeClassifier, {"max_depth": 5}),
        (DecisionTreeClassifier, {"max_depth": 5, "costs": {(0, 1): 6, (0, 2): 6}}),
        (DecisionTreeClassifier, {"min_samples_leaf": 9, "class_weight": {0: 3}}),
        (ID3Classifier, {"max_depth": 3}),
        (C45Classifier, {"pruning": None, "costs": {(0, 1): 9, (0, 2): 9}}),
    ],
)
def test_merging_drops_just_the_splits_that_decide_nothing(kind, settings):
    X, y = mixed_table(600)
    X = X.drop(columns="many").ffill().bfill()
    whole, merged = (kind(merge_leaves=merge, **settings).fit(X, y) for merge in (False, True))
    assert np.array_equal(whole.predict(X), merged.predict(X))
    deciding = [len(decisions_below(whole, node)) > 1 for node in range(whole.tree_.node_count)]
    assert sum(deciding) == merged.tree_.node_count - merged.get_n_leaves()
    assert merged.get_n_leaves() < whole.get_n_leaves()


def test_merging_keeps_a_split_that_decides_any_output():
    X, y = pd.DataFrame({"x": range(8)}), np.array([[0] * 4 + [1] * 4, [0, 0, 1, 1, 0, 0, 0, 0]]).T
    assert np.array_equal(DecisionTreeClassifier(merge_leaves=True).fit(X, y).predict(X), y)
