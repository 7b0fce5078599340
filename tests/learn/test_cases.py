"""Small inputs on which other tree libraries have failed. Those about exports are tested with the exports."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from generate import mixed_table, rows_by_node, same_trees, trees_of
from sklearn.base import clone, is_classifier

import fasttree
from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, RandomForestClassifier

EXACT = [DecisionTreeClassifier(), DecisionTreeClassifier(max_bins=16), DecisionTreeRegressor(), ID3Classifier()]
RANDOM = [
    fasttree.ExtraTreeClassifier(random_state=0),
    fasttree.ExtraTreesRegressor(3, random_state=0),
    RandomForestClassifier(3, bootstrap=False, random_state=0),
]
BAGGED = [
    RandomForestClassifier(8, random_state=0),
    RandomForestClassifier(8, max_bins=32, class_weight="balanced_subsample", random_state=0),
    fasttree.RandomForestRegressor(8, random_state=0),
]
OTHERS = [
    C45Classifier(),
    DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=50),
    DecisionTreeRegressor(criterion="absolute_error"),
    DecisionTreeRegressor(criterion="poisson"),
]
EVERY = EXACT + RANDOM + BAGGED + OTHERS


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: " ".join(repr(model).split()))


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@each(EXACT + RANDOM)
@pytest.mark.parametrize(
    ("low", "high"),
    [
        (1e-9, 2e-9),
        (20240100, 20240101),
        (1.6e308, 1.7e308),
        (-1.7e308, 1.7e308),
        (1.0, np.nextafter(1.0, 2)),
        (np.nextafter(1.0, 0), 1.0),
        (0, 5e-324),
        (np.float32(1), np.nextafter(np.float32(1), np.float32(2))),
    ],
)
def test_any_two_values_are_separated(model, low, high):
    X, y = np.array([low] * 5 + [high] * 5)[:, None], [0] * 5 + [1] * 5
    model = clone(model).fit(X, y)
    threshold = trees_of(model)[0].threshold[0]
    assert trees_of(model)[0].n_nodes == 3
    assert float(low) <= threshold < float(high)
    assert model.predict(X).tolist() == y
    model = getattr(model, "estimators_", [model])[0]
    probes = np.array([np.nextafter(threshold, -np.inf), threshold, np.nextafter(threshold, np.inf)])[:, None]
    assert model.predict(probes).tolist() == [model.predict(row[None])[0] for row in probes] == [0, 0, 1]


@each(EXACT)
def test_sorting_tells_apart_doubles_that_differ_only_in_their_last_bits(model):
    x = 1 + np.random.default_rng(0).permutation(3000) * 2.0**-52
    assert clone(model).set_params(**({"max_bins": 3000} if getattr(model, "max_bins", 0) else {})).fit(
        x[:, None], x > 1 + 1234 * 2.0**-52
    ).tree_.n_node_samples.tolist() == [3000, 1235, 1765]


def test_a_float64_threshold_is_not_rounded_for_float32_rows():
    model = DecisionTreeClassifier().fit([[0.1], [0.1 + 1e-10]], [0, 1])
    assert model.predict(np.float32([[0.1], [0.1]])).tolist() == [1, 1]  # float32's 0.1 is larger than both


def test_decimal_midpoints_are_the_decimals_one_expects():
    assert DecisionTreeClassifier().fit([[0.1], [0.2]], [0, 1]).tree_.threshold[0] == 0.15
    assert DecisionTreeClassifier().fit([[-0.0], [0.0]], [0, 1]).get_n_leaves() == 1


def test_identical_columns():
    rng = np.random.default_rng(0)
    x = rng.random(300)
    X, y = np.column_stack([x, x]), x + rng.random(300) > 1
    first = DecisionTreeClassifier(random_state=0).fit(X, y)
    assert first.feature_importances_.tolist() == [1, 0]
    assert all(same_trees(first, DecisionTreeClassifier(random_state=seed).fit(X, y)) for seed in range(1, 20))
    for max_features in 1, 2:
        forest = RandomForestClassifier(max_features=max_features, random_state=0).fit(X, y)
        assert forest.feature_importances_ == pytest.approx([0.5, 0.5], abs=0.1)


@each(
    [*EVERY, DecisionTreeRegressor(max_bins=64, pruning="cv"), DecisionTreeClassifier(max_features=3, random_state=1)]
)
def test_threads_change_nothing(model):
    X, y = mixed_table(12_000)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    one, *others = (clone(model).set_params(n_jobs=n_jobs).fit(X, y, weights) for n_jobs in (1, 2, 4))
    for other in others:
        assert same_trees(one, other)
        assert np.array_equal(outputs(one, X), outputs(other, X))


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_node_statistics_with_gaps(criterion):
    X, y = np.array([[np.nan], [10], [20], [np.nan], [30], [40]]), np.arange(1.0, 7)
    model = DecisionTreeRegressor(criterion=criterion).fit(X, y)
    for node, rows in enumerate(rows_by_node(model, X)):
        value = np.median(y[rows]) if criterion == "absolute_error" else y[rows].mean()
        losses = {
            "squared_error": (y[rows] - value) ** 2,
            "absolute_error": abs(y[rows] - value),
            "poisson": y[rows] * np.log(y[rows] / value),
        }
        assert model.tree_.n_node_samples[node] == len(rows)
        assert (model.tree_.value[node, 0, 0], model.tree_.impurity[node]) == pytest.approx(
            (value, losses[criterion].mean())
        )


def test_missing_is_split_from_present():
    model = DecisionTreeClassifier().fit([[1], [5], [np.nan], [3], [np.nan]], [0, 0, 1, 0, 1])
    assert model.tree_.threshold[0] == np.inf
    assert model.predict([[1e308], [np.nan]]).tolist() == [0, 1]


@pytest.mark.parametrize(("y", "expected"), [([0, 0, 0, 1], 0), ([0, 1, 1, 1], 1), ([0, 0, 1, 1], 1)])
@pytest.mark.parametrize("values", [[1, 2, 3, 4], list("abcd")])
def test_an_unexpected_gap_follows_the_larger_child_or_the_right_one(y, expected, values):
    assert DecisionTreeClassifier().fit([[value] for value in values], y).predict([[None]]) == expected


@each(EVERY)
def test_rows_of_weight_zero_are_as_if_absent(model):
    X, y = mixed_table(600)
    weights = np.random.default_rng(0).integers(0, 3, 600).astype(float)
    X.loc[weights == 0, ["c0", "c1"]] = [np.inf, "only here"]
    kept = weights > 0
    assert same_trees(clone(model).fit(X, y, weights), clone(model).fit(X[kept], y[kept], weights[kept]))
    with pytest.raises(ValueError, match="zero in every row"):
        clone(model).fit(X, y, np.zeros(600))


def test_a_class_of_weight_zero_stays_in_classes():
    for model in DecisionTreeClassifier(), C45Classifier(), RandomForestClassifier(3):
        assert model.fit([[0], [1], [2]], list("abc"), [1, 0, 1]).predict_proba([[1]])[0, 1] == 0
        assert model.classes_.tolist() == list("abc")


@each(EVERY)
@pytest.mark.parametrize("pair", [(1, 1e-20), (1e-20, 1), (1e200, 1e-200), (1e-300, 3e-300)])
def test_extreme_weights_stay_finite(model, pair):
    X, y = mixed_table(300)
    model = clone(model).fit(X, y, np.tile(pair, 150))
    assert np.isfinite(outputs(model, X)).all()
    assert np.isfinite(model.feature_importances_).all()
    for tree in trees_of(model):
        assert np.all(tree.impurities() >= 0)
        assert np.isfinite(tree.impurities()).all()


def test_rows_of_next_to_no_weight_are_still_split_where_they_differ():
    x = np.arange(40.0)
    y, weights = np.select([x < 10, x < 30], [0, 1], 2), np.where(x < 10, 1e200, 1e-200)
    assert DecisionTreeRegressor().fit(-x[:, None], y, weights).get_n_leaves() == 3


@pytest.mark.parametrize(("scale", "offset"), [(2.0**-600, 0), (2.0**400, 0), (1, 2.0**40)])
def test_the_unit_of_the_target_does_not_change_the_tree(scale, offset):
    X, y = mixed_table(400, n_classes=0)
    y = np.round(y * 64)
    plain, moved = DecisionTreeRegressor().fit(X, y), DecisionTreeRegressor().fit(X, y * scale + offset)
    assert np.array_equal(plain.apply(X), moved.apply(X))
    assert np.array_equal(plain.predict(X) * scale + offset, moved.predict(X))


@each([model for model in EVERY if is_classifier(model)])
def test_an_unseen_level_counts_as_missing(model):
    model = clone(model).fit(pd.DataFrame({"colour": ["red", "green"] * 10}), ["x", "y"] * 10)
    blue = pd.DataFrame({"colour": ["blue", None]})
    assert model.predict(blue)[0] in ("x", "y")
    assert model.predict_proba(blue).sum(axis=1) == pytest.approx(1)
    assert np.array_equal(*model.predict_proba(blue))


@each(EVERY)
def test_levels_are_matched_by_value(model):
    train = pd.DataFrame({"x": pd.Categorical(list("abc") * 10)})
    model = clone(model).fit(train, [1, 2, 3] * 10)
    for column in pd.Categorical(["c"]), pd.Categorical(["c"], ["c", "z", "a"]), ["c"]:
        assert model.predict(pd.DataFrame({"x": column})) == 3
    assert pickle.loads(pickle.dumps(model)).predict(pa.table({"x": ["c"]})) == 3


@pytest.mark.parametrize(
    "array", [pa.array(["a", None, "b"] * 2).dictionary_encode(null_encoding=e) for e in ("mask", "encode")]
)
def test_a_null_in_an_arrow_dictionary_is_missing(array):
    model = DecisionTreeClassifier().fit(pa.table({"x": array}), [0, 1, 2] * 2)
    assert model._fitted().schema.columns[0].levels == ("a", "b")
    assert model.predict(pd.DataFrame({"x": ["a", None, "b"]})).tolist() == [0, 1, 2]


@pytest.mark.parametrize("n_levels", [33, 65, 257, 5000])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_many_levels(n_levels, n_classes):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.arange(6 * n_levels) % n_levels)
    X = pd.DataFrame({"noise": rng.random(len(codes)), "level": [f"L{code}" for code in codes]})
    y = rng.integers(0, n_classes, n_levels)[codes]
    model = DecisionTreeClassifier().fit(X, y)
    assert model.score(X, y) == 1
    assert model.get_n_leaves() == len(set(y))


@each([DecisionTreeClassifier(), ID3Classifier(), C45Classifier(), RANDOM[2]])
def test_awkward_levels_stay_apart(model):
    levels = ["a,b", "x:y", "two words", "?", "nan", "é", ""]
    X, y = pd.DataFrame({"x": levels * 8}), list(range(7)) * 8
    assert pickle.loads(pickle.dumps(clone(model).fit(X, y))).predict(X).tolist() == y


@each([model for model in EVERY if is_classifier(model)])
def test_one_class_and_a_class_of_one_row(model):
    X = np.arange(30.0)[:, None]
    assert clone(model).fit(X, ["only"] * 30).predict_proba(X).tolist() == [[1]] * 30
    assert clone(model).fit(X[:1], ["only"]).predict(X).tolist() == ["only"] * 30
    assert clone(model).fit(X, [0] * 15 + [1] * 14 + [2]).predict_proba(X).shape == (30, 3)


@each(EVERY)
def test_columns_are_matched_by_name(model):
    X, y = mixed_table(200)
    model = clone(model).fit(X, y)
    assert np.array_equal(outputs(model, X), outputs(model, X[X.columns[::-1]].assign(extra=[[]] * 200)))
    assert np.array_equal(outputs(model, X), outputs(model, X.to_numpy()))
    with pytest.raises(ValueError, match=r"'many'\. Did you mean 'Many'"):
        model.predict(X.rename(columns={"many": "Many"}))


@pytest.mark.filterwarnings("ignore:pruning=.* left only the root")
@each([DecisionTreeClassifier(), DecisionTreeRegressor(), ID3Classifier()])
def test_a_very_deep_tree(model):
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    deep = pickle.loads(pickle.dumps(clone(model).fit(X, y)))
    assert deep.get_depth() > 1000
    assert deep.score(X, y) == 1
    assert deep.decision_path(X).sum(axis=1).max() == deep.get_depth() + 1
    assert model.cost_complexity_pruning_path(X, y).impurities[-1] > 0
    assert clone(model).set_params(pruning="reduced_error").fit(X, y, X_val=X, y_val=y).get_depth() == deep.get_depth()
    if is_classifier(model):
        assert clone(model).set_params(pruning="error_based").fit(X, y).get_n_leaves() < 3000


@each(EVERY)
def test_read_only_input_and_a_memory_mapped_model(model, tmp_path):
    rng = np.random.default_rng(0)
    arrays = rng.random((200, 3)), rng.integers(0, 3, 200), rng.uniform(1, 2, 200)
    expected = outputs(clone(model).fit(*(array.copy() for array in arrays)), arrays[0])
    for array in arrays:
        array.flags.writeable = False
    joblib.dump(clone(model).fit(*arrays), tmp_path / "model.joblib")
    assert np.array_equal(outputs(joblib.load(tmp_path / "model.joblib", mmap_mode="r"), arrays[0]), expected)
