"""`to_sklearn`, judged by scikit-learn itself and by the tools that read its trees."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import sklearn.tree
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris

import fasttree
from fasttree import to_sklearn

pytestmark = pytest.mark.filterwarnings("error:scikit-learn rounds")
STEMS = ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
NAMES = [stem + task for stem in STEMS for task in ("Classifier", "Regressor")]


def fitted(name, X, y, **settings):
    kind = getattr(fasttree, name)
    return kind(**{"n_estimators": 5} if hasattr(kind, "_tree_class") else {}, random_state=0, **settings).fit(X, y)


def table(name):
    X, y = (load_iris if name.endswith("Classifier") else load_diabetes)(return_X_y=True, as_frame=True)
    return X.round(3), y


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("name", NAMES)
def test_predictions_and_leaves_are_the_same(name, n_outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4)).round(1)  # fresh rows land on thresholds
    y = np.stack([np.digitize(X[:, 0] + X[:, 1], [-1, 1]) + np.isnan(X[:, 2]), X[:, 2] > 0], axis=1)
    X[rng.random(X.shape) < 0.1] = np.nan
    ours = fitted(name, X[:300], y[:300, 0] if n_outputs == 1 else y[:300], min_samples_leaf=2)
    theirs = pickle.loads(pickle.dumps(to_sklearn(ours, X=X)))
    assert type(theirs) is getattr(sklearn.tree, name, None) or type(theirs) is getattr(sklearn.ensemble, name)
    assert np.array_equal(theirs.apply(X), ours.apply(X))
    assert np.allclose(theirs.predict(X), ours.predict(X))
    assert np.allclose(theirs.feature_importances_, ours.feature_importances_)
    assert clone(theirs).min_samples_leaf == 2


@pytest.mark.parametrize("name", ["ID3Classifier", "C45Classifier"])
def test_multiway_learners_on_numbers(name):
    X, y = table(name)
    ours = fitted(name, X, y.astype(str))
    assert np.allclose(to_sklearn(ours).predict_proba(X), ours.predict_proba(X))
    with pytest.raises(ValueError, match="gap in column 'petal"):
        to_sklearn(fitted(name, X.mask(np.arange(600).reshape(150, 4) % 7 == 0), y))


@pytest.mark.parametrize(
    ("column", "settings", "cause"),
    [
        (["a", "b"] * 3, {}, "column 'c' holds levels"),
        ([1, 2] * 3, {"categorical_features": ["c"]}, "column 'c' holds levels"),
        (pd.date_range("2024-01-01", periods=6), {}, "column 'c' holds dates"),
        ([1, 2] * 3, {"costs": {(0, 1): 2}}, "costs"),
    ],
)
def test_what_scikit_learn_cannot_hold_is_refused(column, settings, cause):
    with pytest.raises(ValueError, match=cause):
        to_sklearn(fitted("DecisionTreeClassifier", pd.DataFrame({"x": 0, "c": column}), [0, 1] * 3, **settings))


@pytest.mark.parametrize("with_rows", [False, True])
@pytest.mark.parametrize(
    ("low", "high"),
    [(20240100, 20240101), (2**23, 2**23 + 1), (1, 1 + 1e-9), (1.7e9 + 0.25, 1.7e9 + 7.5), (0, 1e-9), (0.1, 0.2)],
)
def test_a_refusal_comes_just_where_float32_moves_a_row(low, high, with_rows):
    X = pd.DataFrame({"other": 0, "x": [low, high]})
    ours = fitted("DecisionTreeClassifier", X, [0, 1])
    if np.float32(low) == np.float32(high):
        with pytest.raises(ValueError, match=r"column 'x'.*Subtract an offset"):
            to_sklearn(ours, X=X if with_rows else None)
    else:
        assert to_sklearn(ours, X=X if with_rows else None).score(X, [0, 1]) == 1


def test_rows_that_c45_would_divide_are_refused():
    ours = fasttree.C45Classifier().fit(np.arange(8.0)[:, None], [0] * 4 + [1] * 4)
    with pytest.raises(ValueError, match="gaps that X has"):
        to_sklearn(ours, X=[[np.nan]])


def test_rows_within_a_rounding_error_of_a_threshold_are_counted():
    X, y = load_diabetes(return_X_y=True)  # scaled whole numbers, so a midpoint of two is nearly a third
    ours = fitted("RandomForestRegressor", X, y)
    n_moved = (to_sklearn(ours).apply(X) != ours.apply(X)).any(axis=1).sum()
    with pytest.raises(ValueError, match=f"sends {n_moved} of these 442 rows"):
        to_sklearn(ours, X=X)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "RandomForestRegressor", "ExtraTreesClassifier"])
def test_shap_agrees_with_our_values(name):
    import shap

    X, y = table(name)
    ours = fitted(name, X, y, max_depth=4)
    assert np.allclose(shap.TreeExplainer(to_sklearn(ours)).shap_values(X), fasttree.shap_values(ours, X)[0])


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "RandomForestClassifier", "RandomForestRegressor"])
def test_skl2onnx_converts_it(name):
    import onnxruntime
    import skl2onnx

    X, y = (part.to_numpy() for part in table(name))
    ours, rows = fitted(name, X, y, max_depth=4), X.astype(np.float32)
    graph = skl2onnx.to_onnx(to_sklearn(ours), rows[:1], target_opset={"": 17, "ai.onnx.ml": 3})
    predicted = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})[0]
    assert np.allclose(predicted.ravel(), ours.predict(X), rtol=1e-5)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
@pytest.mark.filterwarnings("ignore:X does not have valid")
def test_dtreeviz_reads_it(name):
    import dtreeviz

    X, y = table(name)
    ours = fitted(name, X, y, max_depth=2)
    read = dtreeviz.model(to_sklearn(ours), X, y, feature_names=list(X), target_name="y")
    leaves, counts = np.unique(ours.apply(X), return_counts=True)
    assert {leaf.id: leaf.nsamples() for leaf in read.shadow_tree.leaves} == dict(zip(leaves, counts, strict=True))
    assert X.columns[ours.tree_.feature[0]] in read.explain_prediction_path(X.iloc[0].to_numpy())
