"""The fitted object agrees with the estimator that holds it, and with the file that it wrote."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import is_classifier

import fasttree
from fasttree.model.file.saving import open_model
from fasttree.model.kinds import KINDS

X = {"age": np.arange(60), "town": ["a", "b", "c"] * 20}
y = np.array([0, 1, 1] * 20)


@pytest.mark.parametrize("name", KINDS)
def test_a_file_opens_as_the_fitted_model_that_was_saved(name, tmp_path):
    estimator = getattr(fasttree, name)().fit(X, y)
    estimator.save(tmp_path / "model")
    for fitted in estimator.fitted_model(), open_model(tmp_path / "model"):
        assert (fitted.kind.name, fitted.kind.classifies) == (name, is_classifier(estimator))
        assert fitted.parameters == estimator.get_params()
        assert np.array_equal(fitted.predict(X), estimator.predict(X))
        if fitted.kind.family != "boosting":
            assert np.array_equal(fitted.apply(X), estimator.apply(X))
        if fitted.kind.family != "tree":
            member = estimator.estimators_[1]
            assert fitted.member(1).kind == member.kind
            assert np.array_equal(fitted.member(1).predict(X), member.predict(X))


def test_only_how_to_predict_follows_a_later_change_of_parameters():
    tree = fasttree.DecisionTreeClassifier(max_depth=2).fit(X, y)
    fitted = tree.set_params(max_depth=5, on_unknown="error", n_jobs=2).fitted_model()
    assert (fitted.parameters["max_depth"], fitted.n_jobs) == (2, 2)
    stranger = {"age": [3], "town": ["z"]}
    with pytest.raises(ValueError, match="level 'z'"):
        fitted.predict(stranger)
    assert replace(fitted, on_unknown="route").predict(stranger).tolist() == [1]


def test_a_copy_with_changes_leaves_the_estimator_until_it_is_set():
    tree = fasttree.DecisionTreeClassifier().fit(X, y)
    changed = tree.fitted_model().with_attributes(note_="checked")
    assert not hasattr(tree, "note_")
    assert tree.set_fitted_model(changed).note_ == "checked"


def test_a_pickled_subclass_gets_the_parameters_that_are_newer_than_it():
    class Stump(fasttree.DecisionTreeClassifier):
        def __init__(self):
            super().__init__(max_depth=1)

    state = Stump().fit(X, y).__getstate__()
    del state["ordered_features"], state["derived_features"]
    restored = object.__new__(Stump)
    restored.__setstate__(state)
    assert restored.fit(X, y).get_depth() == 1
