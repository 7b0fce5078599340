"""Parameters, input checks, lazy prediction and the way back to one machine."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cluster_tools import assert_same_model, coarse_table, cut, da, dask, dd, fit_both, from_parts, on_cluster
from generate import same_trees
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fasttree

pytestmark = pytest.mark.usefixtures("client")
CUTS = [150, 150, 420]
X, Y = coarse_table(600)
LABELS = pd.Series(np.array(["low", "middle", "high"])[Y])


@pytest.fixture(scope="module", params=on_cluster.__all__)
def fitted(request, client):
    y = LABELS if request.param.endswith("Classifier") else X["b"] / 100 + Y
    extra = {"n_estimators": 3} if "Forest" in request.param else {}
    return getattr(on_cluster, request.param)(max_depth=3, random_state=0, **extra).fit(cut(X, CUTS), cut(y, CUTS)), y


def test_predictions_are_lazy_partitioned_and_those_of_the_local_model(fitted):
    model, y = fitted
    local, reordered = model.to_local(), cut(X[X.columns[::-1]].assign(extra=1), CUTS)
    for method in filter(lambda name: hasattr(model, name), ["predict", "predict_proba", "predict_log_proba", "apply"]):
        lazy, expected = getattr(model, method)(reordered), getattr(local, method)(X)
        assert (isinstance(lazy, da.Array), lazy.numblocks[0], lazy.dtype) == (True, 4, expected.dtype)
        np.testing.assert_array_equal(lazy.compute(), expected)
    weights = np.where(np.arange(600) < 150, 0, np.arange(600) % 5)
    assert model.score(reordered, cut(y, CUTS), cut(weights, CUTS)) == pytest.approx(local.score(X, y, weights), 1e-12)
    assert model.score(X, y) == local.score(X, y)


def test_predict_computes_nothing_until_asked(fitted):
    def refuse(_):
        raise OSError("read too soon")

    lazy = fitted[0].predict(cut(X, []).map_partitions(refuse, meta=X[:0]))
    with pytest.raises(OSError, match="too soon"):
        lazy.compute()


def test_the_local_model_saves_loads_plots_and_exports(fitted, tmp_path):
    model, _ = fitted
    local = model.to_local()
    assert type(local) is getattr(fasttree, type(model).__name__.removeprefix("Dask"))
    assert local.get_params() == {name: value for name, value in model.get_params().items() if name != "memory_budget"}
    for source in model, local:
        source.save(tmp_path / "model.ft")
        loaded = fasttree.load(tmp_path / "model.ft")
        assert type(loaded) is type(local)
        assert same_trees(loaded, model)
    assert same_trees(pickle.loads(pickle.dumps(model)), model)
    assert not hasattr(local, "estimators_samples_")
    tree = getattr(local, "estimators_", [local])[0]
    assert X.columns[tree.feature_importances_.argmax()] in fasttree.export_text(tree)
    assert "CASE" in fasttree.export_sql(local)
    pyplot = pytest.importorskip("matplotlib.pyplot")
    assert len(fasttree.plot_tree(tree)) == tree.tree_.node_count
    pyplot.close("all")


def test_arrays_with_several_outputs():
    numbers, y = X[["a", "b"]].to_numpy(), np.stack([Y, Y % 2], axis=1)
    tree = on_cluster.DaskDecisionTreeClassifier(max_depth=2).fit(cut(numbers, CUTS), cut(y, CUTS))
    lazy = tree.predict(cut(numbers, CUTS))
    assert lazy.chunks == ((150, 0, 270, 180), (2,))
    np.testing.assert_array_equal(lazy.compute(), tree.predict(numbers))
    for got, expected in zip(tree.predict_proba(cut(numbers, CUTS)), tree.predict_proba(numbers), strict=True):
        np.testing.assert_array_equal(got.compute(), expected)
    assert tree.score(cut(numbers, CUTS), cut(y, CUTS)) == pytest.approx(
        (tree.predict(numbers) == y).all(axis=1).mean()
    )


def test_unknown_values_and_absent_columns_in_prediction():
    tree = on_cluster.DaskDecisionTreeClassifier(max_depth=1, on_unknown="error").fit(
        cut(X[["colour"]], []), cut(Y, [])
    )
    with pytest.raises(ValueError, match=r"In partition 1: .*'amber'"):
        tree.predict(cut(pd.DataFrame({"colour": ["red", "amber"]}), [1])).compute()
    with pytest.raises(ValueError, match=r"lacks columns.*'colour'"):
        tree.predict(cut(X[["a"]], []))
    with pytest.raises(NotFittedError):
        clone(tree).to_local()


def test_the_constructor_is_that_of_the_local_estimator():
    forest = on_cluster.DaskRandomForestRegressor(7, memory_budget="1GB")
    assert repr(clone(forest)) == "DaskRandomForestRegressor(memory_budget='1GB', n_estimators=7)"
    assert forest.get_params() == fasttree.RandomForestRegressor(7, max_bins=255).get_params() | {
        "memory_budget": "1GB"
    }
    with pytest.raises(TypeError, match="depth"):
        on_cluster.DaskDecisionTreeClassifier(depth=3)


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("DaskDecisionTreeClassifier", "max_bins", 1),
        ("DaskDecisionTreeClassifier", "splitter", "random"),
        ("DaskDecisionTreeRegressor", "splitter", "lookahead"),
        ("DaskDecisionTreeClassifier", "pruning", "cv"),
        ("DaskDecisionTreeClassifier", "memory_budget", "plenty"),
        ("DaskDecisionTreeClassifier", "memory_budget", 100),
        ("DaskDecisionTreeClassifier", "max_depth", 0),
        ("DaskDecisionTreeRegressor", "criterion", "absolute_error"),
        ("DaskDecisionTreeRegressor", "n_jobs", 4),
        ("DaskRandomForestClassifier", "class_weight", "balanced_subsample"),
        ("DaskRandomForestClassifier", "oob_score", True),
        ("DaskRandomForestRegressor", "warm_start", True),
        ("DaskDecisionTreeRegressor", "derived_features", "pairs"),
        ("DaskRandomForestRegressor", "max_samples", 1e12),
    ],
)
def test_a_parameter_that_cannot_be_honoured_is_refused(name, parameter, value):
    with pytest.raises(ValueError, match=parameter):
        getattr(on_cluster, name)(**{parameter: value}).fit(cut(X, []), cut(Y, []))


def _with(values, row, value):
    changed = np.array(values, dtype=float)
    changed[row] = value
    return changed


BAD_INPUT = {
    "must be a Dask array or data frame, not DataFrame": lambda: (X, cut(Y, [])),
    "y must be a Dask array": lambda: (cut(X, []), Y),
    "X must be a table": lambda: (cut(Y, []), cut(Y, [])),
    r"X has 2 partition\(s\) but y has 1": lambda: (cut(X, [9]), cut(Y, [])),
    "In partition 0: X has 9 rows but y has 8": lambda: (cut(X, [9]), cut(Y[1:], [8])),
    "X has 600 rows but y has 599": lambda: (cut(Y[:, None], []), cut(Y[1:], [])),
    "In partition 1: Column 'a' contains infinity, in row 3": lambda: (
        cut(X.assign(a=_with(Y, 12, np.inf)), [9]),
        cut(Y, [9]),
    ),
    "In partition 1: Input y contains NaN": lambda: (cut(X, [9]), cut(_with(Y, 12, np.nan), [9])),
    "sample_weight must be finite and not negative": lambda: (cut(X, []), cut(Y, []), cut(_with(Y, 3, -1), [])),
    "No partition has a row with a weight": lambda: (cut(X, [9]), cut(Y, [9]), cut(0 * Y, [9])),
    "nothing to learn from": lambda: (cut(X[:0], []), cut(Y[:0], [])),
    "y mixes numbers and text": lambda: (cut(X[:2], [1]), cut(pd.Series([1, "a"]), [1])),
    "'a' differs in kind between partitions": lambda: (from_parts([X[:9], X[9:].assign(a=X["day"])]), cut(Y, [9])),
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_is_named(message):
    with pytest.raises((TypeError, ValueError), match=message):
        on_cluster.DaskDecisionTreeClassifier().fit(*BAD_INPUT[message]())


def test_rows_that_change_between_readings_are_noticed(tmp_path):
    def read(path):
        first = not path.exists()
        path.touch()
        return X[: 50 if first else 40].assign(y=Y[0])

    frame = dd.from_delayed([dask.delayed(read)(tmp_path / "read")], meta=X[:0].assign(y=0), verify_meta=False)
    with pytest.raises(ValueError, match="differ between two readings"):
        on_cluster.DaskDecisionTreeClassifier().fit(frame[["a"]], frame["y"])


def test_warnings_and_progress_reach_the_client(capsys):
    table = X[:100].assign(name=[f"person {i}" for i in range(100)])
    with pytest.warns(UserWarning, match="'name' looks like an identifier"):
        on_cluster.DaskDecisionTreeRegressor(max_depth=1, verbose=1).fit(cut(table, [50]), cut(Y[:100], [50]))
    assert "100%" in capsys.readouterr().err


def test_ordered_columns_give_the_tree_of_one_machine():
    order = ["red", "unused", "green", "grey", "blue"]
    typed = X.assign(colour=pd.Categorical(X["colour"], order, ordered=True))
    for table, ordered in [(typed, "from_dtype"), (X, {"colour": order})]:
        spread, local = fit_both("DecisionTreeClassifier", table, LABELS, CUTS, max_depth=4, ordered_features=ordered)
        assert_same_model(spread, local)
        assert spread._fitted().schema.columns[3].levels == tuple(order)
    with pytest.raises(ValueError, match="holds 'blue', which is not among its ordered levels"):
        clone(spread).set_params(ordered_features={"colour": order[:-1]}).fit(cut(X, CUTS), cut(LABELS, CUTS))
    unknown = cut(typed, CUTS)
    unknown["colour"] = unknown["colour"].cat.as_unknown()
    with pytest.raises(ValueError, match="does not know the categories of column 'colour'"):
        clone(spread).set_params(ordered_features="from_dtype").fit(unknown, cut(LABELS, CUTS))


def test_doubtful_tables_are_refused_as_on_one_machine():
    table, model = pd.DataFrame({2023: X["b"], 2024: np.nan}), on_cluster.DaskDecisionTreeClassifier(max_depth=1)
    y = X["b"] > 99
    shuffled = cut(y.set_axis(y.index[::-1]), [])
    with pytest.raises(ValueError, match="index of y has the labels of X's in another order"):
        model.fit(cut(table, []), shuffled)
    model.fit(cut(table, []), cut(y, []))
    swapped = pd.DataFrame({2024: "text", 2023: X["b"]})
    assert model.score(cut(swapped, []), cut(y, [])) == 1
    with pytest.raises(ValueError, match="index of y"):
        model.score(cut(swapped, []), shuffled)
    with pytest.raises(ValueError, match="'b' is text that spells numbers"):
        model.fit(cut((X[["b"]] + 0.5).astype(str), CUTS), cut(y, CUTS))


@pytest.mark.parametrize("steps", [[0, 1, 2, 3], [0, 0, 1, 1]], ids=["within a partition", "across partitions"])
def test_integers_that_doubles_merge_are_refused(steps):
    table, y = pd.DataFrame({"n": 2**60 + np.array(steps)}), pd.Series([0, 0, 1, 1])
    with pytest.raises(ValueError, match="too close together"):
        on_cluster.DaskDecisionTreeClassifier().fit(cut(table, [2]), cut(y, [2]))
