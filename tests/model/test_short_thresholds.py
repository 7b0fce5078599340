"""Text shows thresholds as short as leaves each training row on its side."""

import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest

import fasttree
from fasttree.estimators.loading import read_estimator
from fasttree.model.file import container
from fasttree.model.short_thresholds import shortest, with_short_thresholds


def case(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": 100 * rng.normal(size=200), "b": rng.random(200) / 1000})
    return X, X["a"] + 3e5 * X["b"]


def meeting(conditions, X):
    return X.query(" and ".join(conditions)).index.tolist()


@pytest.mark.parametrize(
    ("threshold", "below", "above", "expected"),
    [
        (95.33372654949181, 95.21, 95.45, 95.3),
        (221.64999999999998, 221.6, 221.7, 221.65),
        (2.45, 1.9, 3.0, 2.45),
        (1234.56789, 1000, 1470, 1235),
        (0.29999999999999993, 0.29999999999999993, 0.3, 0.29999999999999993),
    ],
)
def test_one_threshold(threshold, below, above, expected):
    assert shortest(threshold, below, above) == expected


@pytest.mark.parametrize("seed", range(3))
def test_rules_are_short_and_true_of_the_training_rows(seed):
    (X, y), (fresh, fresh_y) = case(seed), case(seed + 10)
    first = fasttree.DecisionTreeRegressor(max_leaf_nodes=12).fit(X, y)
    for model, rows in (first, X), (pickle.loads(pickle.dumps(first)), X), (first.refit(fresh, fresh_y), fresh):
        for rule in fasttree.export_rules(model):
            assert meeting(rule.conditions, rows) == np.flatnonzero(model.apply(rows) == rule.id).tolist()
        assert not re.search(r"\d{10}", fasttree.export_text(model))


def test_a_row_between_the_two_forms_is_explained_by_the_exact_one():
    model = fasttree.DecisionTreeClassifier().fit({"a": [1.0123456789, 1.9]}, [0, 1])
    assert "a <= 1.5" in fasttree.export_text(model)
    assert [each.text for each in fasttree.explain(model, {"a": [1.48, 1.6]})] == [
        f"1, because a > {model.tree_.threshold[0]}",
        "1, because a > 1.5",
    ]


def test_a_tree_that_takes_them_as_its_own_agrees_with_its_text_on_every_row():
    (X, y), (fresh, _) = case(), case(1)
    model = fasttree.DecisionTreeRegressor(max_leaf_nodes=40).fit(X, y)
    before, own = model.apply(X), model.fitted_model().model
    model._adopt(with_short_thresholds(own, own.encode(X), as_own=True), {})
    assert model.apply(X).tolist() == before.tolist()
    for rule in fasttree.export_rules(model):
        assert meeting(rule.conditions, fresh) == np.flatnonzero(model.apply(fresh) == rule.id).tolist()


@pytest.mark.parametrize("change", [[5, 0, 0], [0, 1, 0], [0, 0, np.nan]])
def test_a_file_with_a_wrong_one_is_refused(change, tmp_path):
    fasttree.DecisionTreeRegressor(max_depth=2).fit(*case()).collapse(1).save(tmp_path / "m")
    assert fasttree.load(tmp_path / "m").get_n_leaves() == 3
    contents = container.unpack(io.BytesIO((tmp_path / "m").read_bytes()))
    contents["model"]["short_thresholds"] = contents["model"]["short_thresholds"] + change
    with pytest.raises(container.ModelFileError, match="short threshold is wrong"):
        read_estimator(io.BytesIO(b"".join(container.pack(contents))))


def test_a_pickle_holds_no_training_value():
    X, y = case()
    saved = pickle.dumps(fasttree.DecisionTreeRegressor(max_depth=2).fit(X, y))
    assert not any(value.tobytes() in saved for value in X.to_numpy().ravel())
