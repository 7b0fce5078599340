"""Training values that no prediction needs are in nothing that we write, and the model still works without them."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fasttree

pytestmark = pytest.mark.filterwarnings("ignore:.*identifier")

MODELS = {
    "DecisionTreeClassifier": {"max_depth": 1},
    "C45Classifier": {},
    "RandomForestClassifier": {"n_estimators": 3, "max_depth": 1, "max_features": None},
    "HistGradientBoostingClassifier": {"max_iter": 2, "max_depth": 1},
}
ORDERS = {"grade": ["low", "middle", "high"]}


def patients():
    k = np.arange(240)
    X = pd.DataFrame(
        {
            "age": 20.0 + k % 60,
            "surgeon": [f"SECRET-{i % 7}" for i in k],
            "band": pd.Categorical([f"SECRET-band-{i % 11}" for i in k], ordered=True),
            "badge": pd.Categorical(987654321 + k % 13),
            "grade": [ORDERS["grade"][i // 7 % 3] for i in k],
        }
    )
    return X, X["age"] > 49


def as_file(model, tmp_path):
    model.save(tmp_path / "model")
    return (tmp_path / "model").read_bytes()


def unpickled(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("name", MODELS)
def test_levels_that_no_split_reads_are_not_written(name, tmp_path):
    X, y = patients()
    model = getattr(fasttree, name)(random_state=0, **MODELS[name]).fit(X, y)
    written = [as_file(model, tmp_path), pickle.dumps(model), fasttree.export_python(model).encode()]
    written.append(fasttree.export_sql(model, on_unknown="null").encode())
    if name != "C45Classifier":
        written.append(fasttree.export_onnx(model))
        assert fasttree.export_onnx(fasttree.load(tmp_path / "model")).count(b"LabelEncoder") >= 3
    if name in ("DecisionTreeClassifier", "C45Classifier"):
        written += [fasttree.export_html(model).encode(), model._repr_html_().encode()]
    for content in written:
        assert b"SECRET" not in content
        assert b"987654321" not in content
        assert np.float64(987654321).tobytes() not in content
    for twin in fasttree.load(tmp_path / "model"), unpickled(model):
        assert_array_equal(twin.predict_proba(X), model.predict_proba(X))


def test_exported_code_names_only_the_levels_that_its_splits_list():
    X = pd.DataFrame({"surgeon": ["Adams"] * 20 + [f"SECRET-{i % 7}" for i in range(70)]})
    model = fasttree.DecisionTreeClassifier().fit(X, X["surgeon"] == "Adams")
    assert "SECRET" not in fasttree.export_python(model) + fasttree.export_sql(model)
    assert b"SECRET" not in fasttree.export_onnx(model)


@pytest.mark.parametrize("kind", [fasttree.RandomForestRegressor, fasttree.RandomForestClassifier])
def test_a_forest_writes_nothing_of_single_rows(kind, tmp_path):
    X, y = patients()
    weights = np.sqrt(np.arange(240) + 1000.5)
    model = kind(30, oob_score=True, random_state=0).fit(X[["age"]], y, weights)
    for content in as_file(model, tmp_path), pickle.dumps(model):
        assert weights[:2].tobytes() not in content
        assert b"oob_prediction_" not in content
        assert b"oob_decision_function_" not in content
    assert unpickled(model).oob_score_ == model.oob_score_
    with pytest.raises(AttributeError, match="before saving"):
        _ = unpickled(model).estimators_samples_
    for twin in copy.copy(model), copy.deepcopy(model):
        assert_array_equal(twin.estimators_samples_, model.estimators_samples_)
        assert vars(twin).keys() == vars(model).keys()


@pytest.mark.parametrize("ordered", ["from_dtype", ORDERS])
def test_a_loaded_tree_can_be_steered_to_a_withheld_column(ordered):
    X, y = patients()
    model = fasttree.DecisionTreeClassifier(max_depth=1, ordered_features=ordered).fit(X, y)
    twin, other = unpickled(model), X["surgeon"] == "SECRET-3"
    assert fasttree.rank_splits(twin, X, other).equals(fasttree.rank_splits(model, X, other))
    assert twin.resplit(0, X, other, column="surgeon", levels=["SECRET-3"]).score(X, other) == 1
    assert_array_equal(twin.refit(X, other).predict_proba(X), model.refit(X, other).predict_proba(X))
    assert fasttree.export_text(twin, level_names={"surgeon": {"SECRET-3": "Dr A"}}) == fasttree.export_text(model)


def test_loaded_forests_grow_on_and_join_across_withheld_columns():
    X, y = patients()
    other = X["surgeon"] == "SECRET-3"
    model = fasttree.RandomForestClassifier(warm_start=True, random_state=0, **MODELS["RandomForestClassifier"])
    twin, joined = unpickled(model.fit(X, y)), unpickled(model)
    for forest in twin, model:
        forest.set_params(n_estimators=9).fit(X, other)
    assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
    joined.estimators_ += map(unpickled, model.estimators_[3:])
    assert_array_equal(unpickled(joined).predict_proba(X), model.predict_proba(X))
