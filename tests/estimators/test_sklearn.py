"""fasttree in scikit-learn's place, and inside its tools."""

import inspect

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
import sklearn.ensemble
import sklearn.tree
from generate import mixed_table
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, BaggingClassifier, StackingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import fasttree
from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, RandomForestClassifier

TREES = ["DecisionTreeClassifier", "DecisionTreeRegressor", "ExtraTreeClassifier", "ExtraTreeRegressor"]
FORESTS = ["RandomForestClassifier", "RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def theirs(name):
    return getattr(sklearn.tree if name in TREES else sklearn.ensemble, name)


def expected_failures(estimator):
    if isinstance(estimator, C45Classifier):
        reason = "C4.5 counts rows, not weight, when it decides whether a numeric column can be cut"
    elif getattr(estimator, "bootstrap", False):
        reason = "a weighted draw has the same distribution as a draw from repeated rows, but is not the same draw"
    elif isinstance(estimator, fasttree.HistGradientBoostingClassifier):
        reason = "a gradient is a single float once it is weighted, and the check allows 1e-7"
    elif type(estimator).__name__.startswith("Auto"):
        reason = "a weighted row is held out whole, where its repeats would fall into several folds"
    else:
        return {}
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [
        *(getattr(fasttree, name)() for name in TREES),
        *(getattr(fasttree, name)(n_estimators=5) for name in FORESTS),
        DecisionTreeClassifier(max_bins=255),
        fasttree.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=1),
        fasttree.HistGradientBoostingRegressor(max_iter=20, min_samples_leaf=1),
        fasttree.AutoBoostingClassifier(),
        fasttree.AutoBoostingRegressor(),
        ID3Classifier(),
        C45Classifier(),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", TREES + FORESTS)
def test_signatures_and_attributes_cover_scikit_learns(name):
    X, y = make_classification(60, random_state=0)
    ours, reference = getattr(fasttree, name)().fit(X, y), theirs(name)().fit(X, y)
    public = [attribute for attribute in dir(reference) if not attribute.startswith("_")]
    assert [attribute for attribute in public if not hasattr(ours, attribute)] == []
    for method in ["__init__", *(a for a in public if inspect.ismethod(getattr(reference, a)))]:
        own = inspect.signature(getattr(ours, method)).parameters
        for place, parameter in enumerate(inspect.signature(getattr(reference, method)).parameters.values()):
            assert (own[parameter.name].default, own[parameter.name].kind) == (parameter.default, parameter.kind)
            assert parameter.kind != parameter.POSITIONAL_OR_KEYWORD or list(own)[place] == parameter.name


@pytest.mark.parametrize("name", TREES[:2])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_tree_arrays_are_scikit_learns(name, n_outputs):
    rng = np.random.default_rng(0)
    X = rng.random((2000, 4)).astype(np.float32)
    y = (X[:, :n_outputs] * [3, 1][:n_outputs] + X[:, 2:3] + rng.random((2000, 1)) / 2).round().squeeze()
    gaps = rng.random(2000) < 0.1
    if not sklearn.__version__.startswith(("1.6", "1.7", "1.8")):  # with gaps, 1.6's tree varies with its seed
        X[gaps, 0] = np.nan
    weights = rng.uniform(1, 2, 2000)
    settings = {"max_depth": 3, "random_state": 0}
    model, reference = (kind(**settings).fit(X, y, weights) for kind in (getattr(fasttree, name), theirs(name)))
    ours, expected = model.tree_, reference.tree_
    order = [0]  # our numbers, in scikit-learn's order
    for place in range(ours.node_count):
        if ours.children_left[order[place]] != -1:
            order[place + 1 : place + 1] = [ours.children_left[order[place]], ours.children_right[order[place]]]
    for array in "feature threshold value impurity n_node_samples weighted_n_node_samples missing_go_to_left".split():  # noqa: SIM905
        view = getattr(ours, array)
        assert view[order] == pytest.approx(getattr(expected, array), abs=1e-9), array
        assert (view.dtype, view.flags.writeable) == (getattr(expected, array).dtype, False)
    for size in "max_depth n_leaves node_count n_features n_outputs n_classes max_n_classes".split():  # noqa: SIM905
        assert np.array_equal(getattr(ours, size), getattr(expected, size))
    assert np.array_equal(np.array(order)[reference.apply(X)], model.apply(X))
    assert np.array_equal(model.decision_path(X).toarray()[:, order], reference.decision_path(X).toarray())


def test_tree_arrays_refuse_a_tree_with_levels():
    view = DecisionTreeClassifier().fit(pd.DataFrame({"town": list("ab")}), [0, 1]).tree_
    assert (view.node_count, view.n_leaves, view.max_depth) == (3, 2, 1)
    with pytest.raises(ValueError, match="levels of column 'town'"):
        _ = view.children_left


@pytest.mark.parametrize("name", [TREES[0], FORESTS[0], FORESTS[1]])
def test_several_outputs_have_scikit_learns_shapes(name):
    X, y = make_classification(100, n_informative=4, n_classes=3, random_state=0)
    Y = np.column_stack([y, X[:, 0] > 0])
    settings = {"oob_score": True} if name == FORESTS[1] else {}
    ours, reference = (kind(**settings).fit(X, Y) for kind in (getattr(fasttree, name), theirs(name)))
    assert ours.predict(X).shape == reference.predict(X).shape
    if settings:
        assert ours.oob_prediction_.shape == reference.oob_prediction_.shape
    else:
        assert np.array_equal(ours.predict(X), Y)
        assert [p.shape for p in ours.predict_log_proba(X)] == [p.shape for p in reference.predict_proba(X)]
        assert np.array_equal(ours.n_classes_, reference.n_classes_)


def test_friedman_mse_is_squared_error():
    X, y = mixed_table(100, n_classes=0)
    assert np.array_equal(
        *(DecisionTreeRegressor(criterion=c).fit(X, y).apply(X) for c in ("friedman_mse", "squared_error"))
    )


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier, C45Classifier, RandomForestClassifier])
def test_pipeline_and_grid_search_on_a_table_as_it_is(kind):
    X, y = mixed_table(300)
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame.drop(columns="many")), kind())
    search = GridSearchCV(pipeline, {f"{kind.__name__.lower()}__max_depth": [1, 4]}, cv=3, error_score="raise").fit(
        X, y
    )
    assert search.best_score_ > 0.45
    importances = permutation_importance(search, X, y, n_repeats=2, random_state=0).importances_mean
    assert importances[-1] == 0 < importances.max()


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, scipy.sparse.csr_matrix])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda tree: BaggingClassifier(tree, max_features=0.8, random_state=0),
        lambda tree: AdaBoostClassifier(tree, n_estimators=15, random_state=0),
        lambda tree: StackingClassifier([("tree", tree)], final_estimator=clone(tree), cv=3),
        lambda tree: CalibratedClassifierCV(tree, cv=3),
        lambda tree: RFE(tree, n_features_to_select=3),
        lambda tree: make_pipeline(SelectFromModel(tree), clone(tree)),
    ],
)
def test_inside_meta_estimators(wrap, form):
    X, y = make_classification(400, 6, random_state=1)
    ours, reference = (
        wrap(kind(max_depth=2, random_state=0)).fit(form(X[:300]), y[:300]).score(form(X[300:]), y[300:])
        for kind in (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier)
    )
    assert ours == pytest.approx(reference, abs=0.04)


def test_boosting_other_algorithms_and_regression():
    X, y = make_classification(300, 6, random_state=1)
    for tree in ID3Classifier(max_depth=2), C45Classifier(max_depth=2):
        assert AdaBoostClassifier(tree, n_estimators=20).fit(X, y).score(X, y) > clone(tree).fit(X, y).score(X, y)
    assert (
        AdaBoostRegressor(DecisionTreeRegressor(max_depth=4), n_estimators=10).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.95
    )


def test_gaps_and_text_pass_through_meta_estimators_that_allow_them():
    X, y = mixed_table(400)
    numbers = X.select_dtypes("number")
    for model in BaggingClassifier(DecisionTreeClassifier()), RFE(DecisionTreeClassifier()):
        assert model.fit(numbers, y).score(numbers, y) > 0.6
    for model in CalibratedClassifierCV(RandomForestClassifier(10)), StackingClassifier([("tree", C45Classifier())]):
        assert model.fit(X, y).score(X, y) > 0.4  # chance is 1 in 3


@pytest.mark.parametrize("name", [TREES[1], FORESTS[1]])
def test_partial_dependence(name):
    X = pd.DataFrame({"x": np.linspace(0, 1, 200), "town": ["a", "b"] * 100})
    model = getattr(fasttree, name)().fit(X, X["x"] + 5 * (X["town"] == "b"))
    along = partial_dependence(model, X, ["x"], grid_resolution=5)
    assert along["average"][0] == pytest.approx(along["grid_values"][0] + 2.5, abs=0.02)
    by_town = partial_dependence(model, X, ["town"], categorical_features=["town"])
    assert by_town["average"][0] == pytest.approx([0.5, 5.5], abs=0.02)


@pytest.mark.parametrize("model", [DecisionTreeClassifier(max_depth=1), RandomForestClassifier(3, bootstrap=False)])
def test_metadata_routing(model):
    X, y = make_classification(90, random_state=0)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = clone(model).set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        fitted = cross_validate(routed, X, y, params={"sample_weight": y * 1.0}, return_estimator=True)["estimator"]
        assert "check_input" not in routed.get_metadata_routing().fit.requests
        assert BaggingClassifier(routed).fit(X, y, sample_weight=np.ones(90)).score(X, y) > 0.6
    assert fitted[0].predict(X).all()
