"""`explain` for forests and boosting, against their Shapley values."""

import re

import numpy as np
import pandas as pd
import pytest

import fasttree
from fasttree.export.text import reasons

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "甲": np.where(RNG.random(80) < 0.2, np.nan, RNG.normal(size=80)),
        "乙": RNG.choice(["子", "丑"], 80),
        "丙": pd.Timestamp("2024-01-01 09:30") + pd.to_timedelta(RNG.integers(0, 9, 80), "D"),
    }
)
Y = (X["甲"].fillna(2) + (X["乙"] == "子") + X["丙"].dt.day / 3).to_numpy()


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("family", ["RandomForest", "HistGradientBoosting"])
def test_reasons_are_the_largest_shapley_values(family, n_classes, monkeypatch):
    monkeypatch.setattr(reasons, "_VALUES_A_BLOCK", 100)
    size = {"n_estimators": 3} if family == "RandomForest" else {"max_iter": 3, "min_samples_leaf": 5}
    model = getattr(fasttree, family + ("Classifier" if n_classes else "Regressor"))(random_state=0, **size)
    predictions = model.fit(X, np.digitize(Y, [2, 3][: n_classes - 1]) if n_classes else Y).predict(X)
    values, _ = fasttree.shap_values(model, X)
    if values.ndim == 3:
        values = values[np.arange(80), :, predictions if n_classes == 3 else 1]
    for row, told in enumerate(fasttree.explain(model, X, max_reasons=2)):
        largest = np.argsort(-np.abs(values[row]))[:2]
        cells = [None if pd.isna(cell) else cell for cell in X.iloc[row, largest]]
        assert list(told.reasons) == list(zip(X.columns[largest], cells, values[row, largest], strict=True))
        assert re.findall("raises|lowers", told.text) == ["raises" if v > 0 else "lowers" for v in values[row, largest]]
        assert (told.prediction, told.rule_id) == (predictions[row], None)
    assert re.findall("[A-Za-z]", str(fasttree.explain(model, X, language="zh"))) == []


def test_reasons_in_words():
    rows = {"age": [20, 60] * 20, "town": ["a"] * 20 + ["b"] * 20}
    model = fasttree.RandomForestRegressor(1, bootstrap=False).fit(rows, [0, 10] * 10 + [2, 12] * 10)
    known, unseen = fasttree.explain(model, {"age": [60, 20], "town": ["a", "new"]})
    assert known.text == "10: age = 60 raises the prediction by 5; town = a lowers it by 1"
    assert (unseen.reasons[1].value, unseen.conditions[1]) == ("new", "town has an unseen level")
    assert fasttree.explain(model.fit(rows, [3] * 40), rows)[0].text == "3, as for every row"
    with pytest.raises(ValueError, match="max_reasons"):
        fasttree.explain(model, rows, max_reasons=0)
    with pytest.raises(ValueError, match="has 2 outputs"):
        fasttree.explain(model.fit(rows, np.ones((40, 2))), rows)
