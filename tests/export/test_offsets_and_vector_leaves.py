"""Boosting's offset and vector leaves reach every export, and a missing offset never gives a number."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from runners import in_duckdb, in_onnx, in_python, in_sqlite, like, records

import fasttree
from fasttree import HistGradientBoostingClassifier, HistGradientBoostingRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=90), "town": RNG.choice(list("abc"), 90), "exposure": RNG.normal(size=90)})
SIGNAL = (X["x"] + (X["town"] == "a") + X["exposure"]).to_numpy()
OFFSET, VECTOR = {"offset_feature": "exposure"}, {"multi_strategy": "multi_output_tree"}
CASES = {
    "offset": (HistGradientBoostingRegressor, OFFSET | {"loss": "huber"}, SIGNAL),
    "offset under exp": (HistGradientBoostingRegressor, OFFSET | {"loss": "tweedie"}, np.exp(SIGNAL)),
    "offset of classes": (HistGradientBoostingClassifier, OFFSET, SIGNAL > 0),
    "offset with costs": (HistGradientBoostingClassifier, OFFSET | {"costs": {(1, 0): 3}}, (SIGNAL > 0) * 1),
    "vector of classes": (HistGradientBoostingClassifier, VECTOR, np.digitize(SIGNAL, [0, 1])),
    "vector of quantities": (HistGradientBoostingRegressor, VECTOR, np.c_[SIGNAL, X["x"] ** 2]),
}


def fitted(case):
    kind, options, y = CASES[case]
    return kind(max_iter=4, min_samples_leaf=5, max_leaf_nodes=4, **options).fit(X, y)


def queries(model, dialect):
    """The prediction, and then each class's probability."""
    export = partial(fasttree.export_sql, model, dialect=dialect)
    return [export(), *(export(output="proba", of_class=label) for label in getattr(model, "classes_", ()))]


@pytest.fixture
def databases(in_postgresql):
    return {"sqlite": in_sqlite, "duckdb": in_duckdb, "postgresql": in_postgresql, "standard": in_postgresql}


@pytest.mark.parametrize("case", CASES)
def test_every_export_predicts_as_the_model_does(case, databases):
    model = fitted(case)
    expected = like(model.predict(X), model)
    assert list(map(in_python(model)["predict"], records(X))) == expected
    assert in_onnx(model, X)[0].tolist() == expected
    if case == "vector of quantities":
        with pytest.raises(ValueError, match="has 2 outputs"):
            fasttree.export_sql(model)
        return
    for dialect, run in databases.items():
        answers, *shares = run(queries(model, dialect), X)
        assert answers == (pytest.approx(model.predict(X).tolist()) if dialect == "standard" else expected)
        if shares:
            assert_allclose(np.transpose(shares), model.predict_proba(X), rtol=1e-12)


@pytest.mark.parametrize("case", CASES)
def test_contributions_trees_and_nodes_add_up_to_the_raw_score(case):
    model = fitted(case)
    raw = getattr(model, "decision_function", model.predict)(X)
    raw = np.log(raw) if case == "offset under exp" else raw
    values, base = fasttree.shap_values(model, X)
    assert_allclose(values.sum(axis=1) + base, raw, atol=1e-12)
    added = sum(tree.predict(X) for tree in model.estimators_)
    if "offset" in case:
        assert values[:, 2].tolist() == X["exposure"].tolist()
        assert model.feature_importances_[2] == 0
        raw = raw - X["exposure"].to_numpy()
    assert_allclose(np.ptp(raw - added, axis=0), 0, atol=1e-12)
    nodes = fasttree.export_nodes(model, X=X, y=CASES[case][2]).to_pandas().set_index(["tree", "node"])
    by_table = sum(nodes.loc[t].filter(like="prediction").to_numpy()[leaf] for t, leaf in enumerate(model.apply(X).T))
    assert_allclose(by_table.squeeze(), added, atol=1e-12)


@pytest.mark.parametrize("case", [case for case in CASES if "offset" in case])
def test_a_missing_offset_never_gives_a_number(case, databases):
    model, rows = fitted(case), X[:3].assign(exposure=[np.nan, np.inf, 0.5])
    for row in rows[:1], rows[1:2]:
        for refuses in model.predict, partial(fasttree.shap_values, model):
            with pytest.raises(ValueError, match="exposure"):
                refuses(row)
        with pytest.raises(ValueError, match="exposure"):
            in_python(model)["predict"](records(row)[0])
        with pytest.raises(Exception, match="The offset is missing"):
            in_onnx(model, row)
    for dialect, run in databases.items():
        for answers in run(queries(model, dialect), rows):
            assert [answer is None for answer in answers] == [True, True, False], dialect
    as_imported = rows.assign(exposure=["", "NA", "0.5"])
    assert in_sqlite(queries(model, "sqlite"), as_imported) == in_sqlite(queries(model, "sqlite"), rows)
