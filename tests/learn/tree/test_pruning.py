"""Each pruning method against a naive one, or against refitting."""

from itertools import pairwise

import numpy as np
import pytest
import sklearn.tree
from datasets import flights
from generate import mixed_table, random_weights, rows_by_node, same_trees, trees_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_absolute_error, mean_poisson_deviance, mean_squared_error, roc_auc_score
from sklearn.model_selection import KFold

from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from fasttree.kernels.tree.error_based import estimated_errors
from fasttree.learn.tree.pruning import normal_quantile

pytestmark = pytest.mark.filterwarnings("ignore:pruning=.* left only the root")
UNPRUNED = [DecisionTreeClassifier(), DecisionTreeRegressor(), ID3Classifier(), C45Classifier(pruning=None)]
COSTS = {(0, 1): 4, (2, 0): 2.5}


def table_for(model, n, seed=0, gaps=True):
    X, y = mixed_table(n, seed, 3 if hasattr(model, "predict_proba") else 0)
    X = X.drop(columns="many")
    if not gaps:
        X = X.fillna({"c1": "none", "c5": "none"}).fillna(0)
    return X, np.exp(y / 3) if model.get_params().get("criterion") == "poisson" else y


def naive_path(tree):
    """Cut the weakest link, one at a time."""
    risks, split = tree.risks(), ~tree.is_leaf

    def leaves(node):
        return [leaf for child in tree.children(node) for leaf in leaves(child)] if split[node] else [node]

    def inner(node):
        return [node, *(n for child in tree.children(node) for n in inner(child))] if split[node] else []

    steps = [(0.0, risks[leaves(0)].sum())]
    while split[0]:
        alpha, node = min(((risks[n] - risks[leaves(n)].sum()) / (len(leaves(n)) - 1), n) for n in inner(0))
        split[node] = False
        steps.append((alpha, risks[leaves(0)].sum()))
    return steps


@pytest.mark.parametrize("model", UNPRUNED, ids=lambda model: type(model).__name__)
def test_path_is_the_naive_one_and_every_alpha_fits(model):
    X, y = table_for(model, 120)
    path = model.cost_complexity_pruning_path(X, y)
    assert not hasattr(model, "tree_")
    expected = {round(alpha, 11): impurity for alpha, impurity in naive_path(trees_of(clone(model).fit(X, y))[0])}
    assert dict(zip(path.ccp_alphas.round(11), path.impurities, strict=True)) == pytest.approx(expected, abs=1e-10)
    assert path.ccp_alphas[0] == 0
    assert np.all(np.diff(path.ccp_alphas) >= 0)
    trees = [trees_of(clone(model).set_params(ccp_alpha=alpha).fit(X, y))[0] for alpha in path.ccp_alphas]
    assert trees[-1].n_nodes == 1
    splits = [set(zip(tree.depths(), tree.rows.round(6), strict=True)) for tree in trees]
    assert all(smaller <= larger for larger, smaller in pairwise(splits))


@pytest.mark.parametrize("kind", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_path_is_scikit_learns(kind):
    rng = np.random.default_rng(0)
    X = rng.random((1500, 3)).astype(np.float32)
    y, weights = (X[:, 0] + X[:, 1] + rng.random(1500)).round(kind.endswith("Regressor") * 8), rng.uniform(1, 2, 1500)
    settings = {"min_samples_leaf": 25, "max_depth": 4}
    ours = globals()[kind](**settings).cost_complexity_pruning_path(X, y, weights)
    theirs = getattr(sklearn.tree, kind)(**settings).cost_complexity_pruning_path(X, y, weights)
    assert ours.ccp_alphas == pytest.approx(theirs.ccp_alphas)
    assert ours.impurities == pytest.approx(theirs.impurities)


def test_alpha_0_never_prunes():
    X, y = [[0], [0], [1], [1]], [0, 1, 0, 1]
    assert DecisionTreeClassifier().cost_complexity_pruning_path(X, y).ccp_alphas.tolist() == [0, 0]
    assert DecisionTreeClassifier(ccp_alpha=0).fit(X, y).get_n_leaves() == 2
    assert DecisionTreeClassifier(ccp_alpha=1e-300).fit(X, y).get_n_leaves() == 1


def row_losses(model, metric, prediction, y):
    if not hasattr(model, "classes_"):
        return np.abs(y - prediction) if model.criterion == "absolute_error" else (y - prediction) ** 2
    costs = np.array([[COSTS.get((a, p), a != p) for p in range(3)] for a in range(3)], dtype=float)
    return {
        "error": lambda: y != prediction.argmax(),
        "brier": lambda: ((np.eye(3)[y] - prediction) ** 2).sum(axis=1),
        "log_loss": lambda: -np.log(np.maximum(prediction[y], 2.0**-52)),
        "cost": lambda: costs[y, (prediction @ costs).round(12).argmin()],
    }[metric]()


@given(
    seed=st.integers(0, 1000),
    model=st.sampled_from([*UNPRUNED, DecisionTreeRegressor(criterion="absolute_error")]),
    method=st.sampled_from(["pre", "reduced_error"]),
    metric=st.sampled_from(["error", "brier", "log_loss", "cost"]),
    weights=st.sampled_from([None, "whole"]),
)
def test_held_out_pruning_is_the_naive_one(seed, model, method, metric, weights):
    X, y = table_for(model, 300, seed, gaps=False)
    weights = random_weights(np.random.default_rng(seed), 100, weights)
    model = clone(model)
    if hasattr(model, "predict_proba"):
        model.set_params(pruning_metric=metric, costs=COSTS if metric == "cost" else None)
    full = clone(model).fit(X[:200], y[:200])
    tree, rows_of = trees_of(full)[0], rows_by_node(full, X[200:])

    def as_leaf(node):
        losses = row_losses(full, metric, full._fitted().node_predictions[node], y[200:][rows_of[node]])
        return (losses * (1 if weights is None else weights[rows_of[node]])).sum()

    def prune(node):
        """The loss, and the training rows of each leaf."""
        below = [prune(child) for child in tree.children(node)]
        loss = sum(map(as_leaf, tree.children(node))) if method == "pre" else sum(part[0] for part in below)
        if below and loss < as_leaf(node) - 1e-9:
            return loss, [size for part in below for size in part[1]]
        return as_leaf(node), [tree.rows[node]]

    model.set_params(pruning=method).fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:], sample_weight_val=weights)
    pruned = trees_of(model)[0]
    assert sorted(pruned.rows[pruned.is_leaf]) == sorted(prune(0)[1])


def brier(y, probabilities, sample_weight):
    return np.average(((np.eye(3)[y] - probabilities) ** 2).sum(axis=1), weights=sample_weight)


@pytest.mark.parametrize(
    ("model", "score"),
    [
        (DecisionTreeClassifier(min_samples_leaf=8), brier),
        (ID3Classifier(max_depth=3), brier),
        (DecisionTreeClassifier(max_depth=2, pruning_metric="log_loss"), log_loss),
        (DecisionTreeRegressor(min_samples_leaf=15), mean_squared_error),
        (DecisionTreeRegressor(min_samples_leaf=15, criterion="absolute_error"), mean_absolute_error),
        (
            DecisionTreeRegressor(min_samples_leaf=15, criterion="poisson"),
            lambda *a, **k: mean_poisson_deviance(*a, **k) / 2,
        ),
    ],
)
def test_cross_validation_agrees_with_refitting(model, score):
    X, y = table_for(model, 400, gaps=False)
    weights = np.tile([1.0, 2.0], 200)
    folds = KFold(4)
    best, simple = (clone(model).set_params(pruning=p, cv=folds).fit(X, y, weights) for p in ("cv", "cv_1se"))
    results = best.cv_results_
    for alpha, leaves, loss, error in zip(*results.values(), strict=True):
        at_alpha = clone(model).set_params(ccp_alpha=alpha)
        predict = at_alpha.predict_proba if hasattr(model, "predict_proba") else at_alpha.predict
        losses = []
        for train, test in folds.split(X):
            at_alpha.fit(X.iloc[train], y[train], weights[train])
            losses.append(score(y[test], predict(X.iloc[test]), sample_weight=weights[test]))
        assert (loss, error) == pytest.approx((np.mean(losses), np.std(losses, ddof=1) / 2), rel=1e-6)
        assert leaves == at_alpha.fit(X, y, weights).get_n_leaves()
    lowest = results["loss"].argmin()
    assert results["loss"][results["alpha"] == best.ccp_alpha_] == pytest.approx(results["loss"][lowest])
    within = results["loss"] <= results["loss"][lowest] + results["standard_error"][lowest]
    assert simple.ccp_alpha_ == results["alpha"][within].max()
    assert same_trees(best, clone(model).set_params(ccp_alpha=best.ccp_alpha_).fit(X, y, weights))


def test_splits_number_the_users_rows_even_with_zero_weights():
    X, y = mixed_table(300)
    weights = np.tile([1.0, 0, 1], 100)
    kept = weights > 0
    with_zeros = DecisionTreeClassifier(pruning="cv", cv=list(KFold(5).split(X))).fit(X, y, weights)
    without = DecisionTreeClassifier(pruning="cv", cv=KFold(5)).fit(X[kept], y[kept])
    assert same_trees(with_zeros, without)
    assert not hasattr(without.set_params(pruning=None).fit(X, y), "cv_results_")


@given(seed=st.integers(0, 1000), raising=st.booleans())
def test_error_based_pruning_of_cart_is_the_naive_one(seed, raising):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 6, (250, 4)).astype(float)
    y = (X[:, 0] + X[:, 1] + 3 * rng.standard_normal(250) > 5).astype(int)
    view = DecisionTreeClassifier().fit(X, y).tree_

    def nested(node):
        if view.children_left[node] < 0:
            return None
        return (
            view.feature[node],
            view.threshold[node],
            nested(view.children_left[node]),
            nested(view.children_right[node]),
        )

    def sides(split, rows):
        return rows[X[rows, split[0]] <= split[1]], rows[X[rows, split[0]] > split[1]]

    def leaves(split, rows):
        return (
            [rows]
            if split is None
            else [r for s, part in zip(split[2:], sides(split, rows), strict=True) for r in leaves(s, part)]
        )

    def errors(split, rows):
        quantile = normal_quantile(0.25)
        return sum(estimated_errors(len(r), len(r) - np.bincount(y[r]).max(), *quantile) for r in leaves(split, rows))

    def prune(split, rows):
        if split is None:
            return None
        left, right = sides(split, rows)
        split = (*split[:2], prune(split[2], left), prune(split[3], right))
        heaviest = split[2] if len(left) > len(right) else split[3]
        as_tree, raised = errors(split, rows), errors(heaviest, rows) if raising else np.inf
        if errors(None, rows) <= min(as_tree, raised) + 0.1:
            return None
        return prune(heaviest, rows) if raised <= as_tree + 0.1 else split

    rows = np.arange(250)
    model = DecisionTreeClassifier(pruning="error_based", subtree_raising=raising).fit(X, y)
    found = model.apply(X)
    expected = sorted(part.tolist() for part in leaves(prune(nested(0), rows), rows))
    assert sorted(rows[found == leaf].tolist() for leaf in set(found)) == expected
    assert model.tree_.n_node_samples.tolist() == [len(part) for part in rows_by_node(model, X)]


@pytest.mark.parametrize("model", UNPRUNED, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("method", ["pre", "reduced_error", "cv", "cv_1se"])
def test_pruning_shrinks_and_keeps_most_of_the_score(model, method):
    X, y = table_for(model, 3000)
    full = clone(model).fit(X[:2000], y[:2000])
    pruned = clone(model).set_params(pruning=method).fit(X[:2000], y[:2000])
    assert 1 < pruned.get_n_leaves() < full.get_n_leaves() * 0.6
    assert pruned.score(X[2000:], y[2000:]) > full.score(X[2000:], y[2000:]) - 0.08


def test_rows_set_aside_keep_the_class_shares():
    X, y = np.arange(400.0)[:, None], np.arange(400) < 40
    tree = trees_of(DecisionTreeClassifier(pruning="reduced_error", random_state=3).fit(X, y))[0]
    assert tree.value[0].tolist() == [270, 30]


def test_a_lone_root_is_warned_of_and_brier_keeps_the_signal():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (4000, 1))
    y = rng.random(4000) < 0.1 + 0.25 * X[:, 0]
    with pytest.warns(UserWarning, match="only the root.*brier"):
        assert DecisionTreeClassifier(pruning="reduced_error").fit(X, y).get_n_leaves() == 1
    assert DecisionTreeClassifier(pruning="reduced_error", pruning_metric="brier").fit(X, y).get_n_leaves() == 2


@pytest.mark.parametrize(
    ("model", "held_out", "message"),
    [
        (DecisionTreeClassifier(), {"X_val": [[1]], "y_val": [0]}, "X_val and y_val are used by"),
        (DecisionTreeClassifier(pruning="pre"), {"X_val": [[1]]}, "together"),
        (DecisionTreeClassifier(pruning="pre"), {"X_val": [[1]], "y_val": ["a"]}, "No label in y_val"),
        (DecisionTreeClassifier(pruning="cv", ccp_alpha=0.1), {}, "chooses ccp_alpha"),
        (DecisionTreeClassifier(pruning="cv", cv=[([0], [99])]), {}, "row numbers"),
        (DecisionTreeClassifier(pruning="pre", pruning_metric="cost"), {}, "needs costs"),
        (DecisionTreeClassifier(pruning="error_based", monotonic_cst=[1]), {}, "monotonic_cst"),
        (DecisionTreeRegressor(pruning="error_based"), {}, "'pruning' parameter"),
        (DecisionTreeRegressor(pruning_metric="brier"), {}, "'pruning_metric' parameter"),
    ],
)
def test_refusals(model, held_out, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1], [2], [3]] * 2, [0, 0, 1, 1] * 2, **held_out)


def test_cross_validation_is_not_fooled_by_a_column_of_many_levels():
    frame = flights().sample(20_000, random_state=0)
    X, y = frame[["sched_dep_time", "carrier", "tailnum", "dest", "month"]], ~(frame["arr_delay"] <= 15)
    scores = [
        roc_auc_score(y[12_000:], model.predict_proba(X[12_000:])[:, 1])
        for columns in (X, X.drop(columns="tailnum"))
        for model in [DecisionTreeClassifier(pruning="cv").fit(columns[:12_000], y[:12_000])]
    ]
    assert scores[0] > scores[1] - 0.015 > 0.62


def test_the_path_of_a_guarded_tree_gives_its_true_impurities():
    X, y = mixed_table(600)
    path = DecisionTreeClassifier(max_depth=4).cost_complexity_pruning_path(X, y)
    assert trees_of(DecisionTreeClassifier(max_depth=4).fit(X, y))[0].gain_scale is not None
    for alpha, impurity in dict(zip(path.ccp_alphas, path.impurities, strict=True)).items():
        tree = trees_of(DecisionTreeClassifier(max_depth=4, ccp_alpha=alpha or 1e-300).fit(X, y))[0]
        assert tree.risks()[tree.is_leaf].sum() == pytest.approx(impurity)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_leaf_nodes=20, min_weight_fraction_leaf=0.01, categorical_split="exact"),
        DecisionTreeClassifier(max_features=2, min_impurity_decrease=1e-3, categorical_split="exact"),
        DecisionTreeClassifier(min_samples_leaf=0.02),
        DecisionTreeClassifier(max_bins=8),
        DecisionTreeRegressor(splitter="random", max_depth=5),
        DecisionTreeRegressor(max_depth=5),
    ],
)
def test_folds_that_share_a_table_score_as_those_with_their_own(model, weighted, monkeypatch):
    X, y = table_for(model, 900, gaps=True)
    weights = np.random.default_rng(0).uniform(0.5, 2, 900) if weighted else None
    model = clone(model).set_params(pruning="cv", random_state=0)
    shared = model.fit(X, y, weights).cv_results_
    monkeypatch.setattr("fasttree.learn.tree.learner.serves_any_rows", lambda *_: False)
    for name, column in model.fit(X, y, weights).cv_results_.items():
        np.testing.assert_array_equal(shared[name], column)
