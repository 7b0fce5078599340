import numpy as np
import pytest
import sklearn.ensemble
from datasets import public_table
from generate import mixed_table, same_trees, trees_of
from sklearn.base import clone
from sklearn.metrics import f1_score, r2_score
from sklearn.model_selection import train_test_split

import fasttree
from fasttree import DecisionTreeClassifier, ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor

FORESTS = [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, fasttree.ExtraTreesRegressor]


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.parametrize("kind", FORESTS)
def test_a_forest_is_the_mean_of_its_usable_trees(kind):
    X, y = mixed_table(500)
    forest = kind(7, random_state=0).fit(X, y)
    assert np.array_equal(outputs(forest, X), sum(outputs(tree, X) for tree in forest) / 7)
    assert np.array_equal(forest.apply(X), np.column_stack([tree.apply(X) for tree in forest.estimators_]))
    assert forest.feature_importances_ == pytest.approx(np.mean([t.feature_importances_ for t in forest], axis=0))
    paths, starts = forest.decision_path(X)
    assert (paths[:, starts[2] : starts[3]] != forest[2].decision_path(X)).nnz == 0
    forest.estimators_ = forest.estimators_[:2]
    assert np.array_equal(outputs(forest, X), (outputs(forest[0], X) + outputs(forest[1], X)) / 2)


@pytest.mark.parametrize("kind", FORESTS)
def test_one_row_takes_a_short_path_to_the_same_bits(kind):
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 4)), rng.integers(0, 3, 200)
    forest = kind(70, max_depth=5, random_state=0).fit(X, y)
    assert np.array_equal(np.concatenate([outputs(forest, row[None]) for row in X]), outputs(forest, X))


def test_each_tree_is_the_single_tree_of_its_sample():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 9)).round(2)
    y = X[:, 0] + X[:, 1] ** 2 + rng.standard_normal(2000) > 1
    forest = RandomForestClassifier(3, random_state=0).fit(X, y)
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        alone = clone(tree).fit(X, y, np.bincount(rows, minlength=2000))
        assert np.array_equal(tree.predict_proba(X[rows]), alone.predict_proba(X[rows]))
        assert tree.tree_.weighted_n_node_samples[0] == 2000
        assert tree.tree_.n_node_samples[0] == len(set(rows))


@pytest.mark.parametrize("kind", FORESTS)
@pytest.mark.parametrize("seed", [lambda: 4, lambda: np.random.RandomState(4)])
def test_warm_start_equals_growing_at_once(kind, seed):
    X, y = mixed_table(300)
    warm = kind(3, warm_start=True, random_state=seed()).fit(X, y)
    assert same_trees(warm.set_params(n_estimators=8).fit(X, y), kind(8, random_state=seed()).fit(X, y))
    with pytest.warns(UserWarning, match="does not fit new trees"):
        warm.fit(X, y)
    with pytest.raises(ValueError, match="larger or equal"):
        warm.set_params(n_estimators=2).fit(X, y)


def test_warm_start_on_other_rows_keeps_the_meaning_of_levels_and_classes():
    forest = RandomForestClassifier(2, warm_start=True, bootstrap=False).fit([["a"], ["b"], ["c"]], list("xyz"))
    forest.set_params(n_estimators=4).fit([["b"], ["c"]], list("yz"))
    assert forest.predict_proba([["b"], ["c"]]).tolist() == [[0, 1, 0], [0, 0, 1]]
    with pytest.raises(ValueError, match="cannot add the class 'w'"):
        forest.set_params(n_estimators=6).fit([["b"], ["c"]], list("yw"))


def test_weights_set_the_draws_and_are_not_applied_again():
    X, y = np.random.default_rng(0).random((3000, 2)), np.arange(3000) % 10 == 0
    for settings, weights in [
        ({"class_weight": "balanced"}, None),
        ({}, np.where(y, 9.0, 1)),
        ({"class_weight": {True: 9}}, None),
    ]:
        forest = RandomForestClassifier(2, max_depth=1, random_state=0, **settings).fit(X, y, weights)
        drawn = y[forest.estimators_samples_[0]]
        assert drawn.mean() == pytest.approx(0.5, abs=0.04)
        assert trees_of(forest)[0].value[0].tolist() == np.bincount(drawn).tolist()
    balanced = RandomForestClassifier(2, class_weight="balanced_subsample", random_state=0).fit(X, y)
    assert y[balanced.estimators_samples_[0]].mean() == pytest.approx(0.1, abs=0.03)
    assert balanced[0].tree_.value[0, 0] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("max_samples", "weight", "expected"), [(50, 1, 50), (0.5, 1, 100), (0.5, 3, 300), (None, 3, 200)]
)
def test_max_samples(max_samples, weight, expected):
    forest = RandomForestRegressor(2, max_samples=max_samples).fit(*mixed_table(200), np.full(200, weight))
    assert [len(rows) for rows in forest.estimators_samples_] == [expected] * 2


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_out_of_bag_with_too_few_trees(kind):
    X, y = mixed_table(50, n_classes=2)
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest = kind(2, oob_score=True, random_state=0).fit(X, y)
    left_out = np.array([~np.isin(np.arange(50), rows) for rows in forest.estimators_samples_])
    scored = left_out.any(axis=0)
    votes = np.array([outputs(tree, X).reshape(50, -1) for tree in forest])
    expected = (votes * left_out[:, :, None]).sum(axis=0)[scored] / left_out.sum(axis=0)[scored, None]
    found = forest.oob_decision_function_ if kind is RandomForestClassifier else forest.oob_prediction_[:, None]
    assert np.isnan(found[~scored]).all()
    assert found[scored] == pytest.approx(expected)
    score = np.mean(expected.argmax(axis=1) == y[scored]) if found.shape[1] == 2 else r2_score(y[scored], expected)
    assert forest.oob_score_ == pytest.approx(score)


def test_out_of_bag_by_a_function_and_without_bootstrap():
    X, y = mixed_table(300, n_classes=2)
    forest = RandomForestClassifier(40, oob_score=f1_score, random_state=0).fit(X, y)
    assert forest.oob_score_ == f1_score(y, forest.oob_decision_function_.argmax(axis=1))
    with pytest.raises(ValueError, match="oob_score is only available if bootstrap=True"):
        ExtraTreesClassifier(oob_score=True).fit(X, y)


def test_ccp_alpha_prunes_each_tree():
    X, y = mixed_table(500)
    full, pruned = (RandomForestClassifier(3, ccp_alpha=alpha, random_state=0).fit(X, y) for alpha in (0, 0.01))
    assert all(1 < small.get_n_leaves() < large.get_n_leaves() / 3 for small, large in zip(pruned, full, strict=True))


def test_random_thresholds_are_even_between_the_extremes():
    forest = ExtraTreesClassifier(400, max_depth=1, random_state=0).fit([[10], [11], [30]], [0, 1, 0])
    thresholds = np.sort([tree.tree_.threshold[0] for tree in forest])
    assert np.abs(thresholds - np.linspace(10, 30, 400)).max() < 1.7  # Kolmogorov-Smirnov at 1%


@pytest.mark.parametrize("model", [DecisionTreeClassifier(verbose=1), RandomForestClassifier(5, verbose=1)])
def test_verbose_shows_a_progress_bar(model, capsys):
    model.fit(*mixed_table(100))
    assert "100%" in capsys.readouterr().err


def test_bins_hold_equal_counts_and_keep_the_columns_units():
    rng = np.random.default_rng(0)
    x = np.exp(rng.standard_normal(150_000)) * 1000
    x[:90_000] = 0  # one heavy value must not use up the bins
    model = fasttree.DecisionTreeRegressor(max_bins=17).fit(x[:, None], x)
    leaves = model.tree_.children_left < 0
    assert sorted(model.tree_.n_node_samples[leaves]) == pytest.approx([3750] * 16 + [90_000], rel=0.1)
    assert np.array_equal(np.bincount(model.apply(x[:, None]))[leaves], model.tree_.n_node_samples[leaves])


def test_a_memory_mapped_table_is_not_copied(tmp_path):
    import tracemalloc

    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float64, (200_000, 20))
    X[:] = np.random.default_rng(0).random(X.shape)
    y, X = X[:, 0] > 0.5, np.load(tmp_path / "X.npy", mmap_mode="r")
    model = DecisionTreeClassifier(max_bins=255, n_jobs=1)
    tracemalloc.start()
    model.fit(X, y, np.arange(200_000) % 7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes * 0.6
    assert model.score(X, y) > 0.99


@pytest.mark.parametrize("kind", ["RandomForestClassifier", "ExtraTreesClassifier"])
def test_scores_as_scikit_learn(kind):
    X_train, X_test, y_train, y_test = train_test_split(*public_table("letter"), random_state=0)
    ours, theirs = (
        getattr(library, kind)(40, random_state=0).fit(X_train, y_train).score(X_test, y_test)
        for library in (fasttree, sklearn.ensemble)
    )
    assert ours > theirs - 0.005


def test_a_fraction_of_weights_that_sum_to_one_is_refused():
    X = np.arange(200.0)[:, None]
    with pytest.raises(ValueError, match=r"only 1 row.*scale the weights"):
        RandomForestClassifier(2, max_samples=0.5).fit(X, X[:, 0] > 99, np.full(200, 1 / 200))
