"""Every figure of `evaluate`, against scikit-learn's metrics or a calculation by hand."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from awkward import fitted_case, seeds
from hypothesis import given, settings
from scipy import sparse, stats
from sklearn import metrics, model_selection
from sklearn.base import clone
from sklearn.calibration import calibration_curve
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, evaluate
from fasttree.assess.folds import plan_folds
from fasttree.assess.scored_rows import LabelledRows

approx = pytest.approx


def table(n=400, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.random(n), "b": rng.choice(list("pqr"), n), "noise": rng.random(n)})
    hit = rng.random(n) < 0.7 * X["a"] ** 2 + 0.2 * (X["b"] == "p")
    return X, pd.Series(np.array(["no", "yes", "maybe"])[hit * rng.integers(1, n_classes, n)], name="late")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=3),
        RandomForestClassifier(5, random_state=0),
        fasttree.HistGradientBoostingClassifier(max_iter=5),
    ],
)
def test_the_figures_of_a_fitted_classifier(model, n_classes, weighted):
    model, (X, y) = clone(model).fit(*table(n_classes=n_classes)), table(300, n_classes, seed=1)
    weights = {"sample_weight": np.random.default_rng(0).random(300) if weighted else None}
    found = evaluate(model, X, y, positive="yes", shuffles=0, **weights)
    predicted, shares = model.predict(X), model.predict_proba(X)
    hits, scores = y == "yes", shares[:, -1]
    assert found.accuracy == approx(metrics.accuracy_score(y, predicted, **weights))
    assert found.auc == approx(
        metrics.roc_auc_score(y, scores if n_classes == 2 else shares, multi_class="ovr", **weights)
    )
    np.testing.assert_allclose(found.confusion_matrix, metrics.confusion_matrix(y, predicted, **weights))
    precision, recall, *_ = metrics.precision_recall_fscore_support(y, predicted, zero_division=0, **weights)
    np.testing.assert_allclose([(c["precision"] or 0, c["recall"]) for c in found.per_class], np.c_[precision, recall])
    assert found.constants[0]["accuracy"] == approx(np.average(y == "no", weights=weights["sample_weight"]))

    curves, roc = found.curves, metrics.roc_curve(hits, scores, drop_intermediate=False, **weights)
    np.testing.assert_allclose(
        [curves[k] for k in ("false_positive_rate", "recall", "threshold")], np.array(roc)[:, 1:], atol=1e-12
    )
    assert curves["precision"] == approx(metrics.precision_recall_curve(hits, scores, **weights)[0][-2::-1])
    assert found.average_precision == approx(metrics.average_precision_score(hits, scores, **weights))
    for each in found.thresholds:
        (_, false_alarms), (missed, caught) = metrics.confusion_matrix(hits, scores >= each["threshold"], **weights)
        assert [each[k] for k in ("caught", "missed", "false_alarms")] == approx(
            [caught, missed, false_alarms], abs=1e-9
        )
        assert each["precision"] == approx(caught / (caught + false_alarms))
    assert found.thresholds[-1]["recall"] == approx(1)
    if not weighted:
        rates = [[each[key] for each in found.calibration] for key in ("rate", "predicted_rate")]
        np.testing.assert_allclose(rates, calibration_curve(hits, scores, n_bins=10))
        assert found.accuracy_interval == approx(
            stats.binomtest(sum(y == predicted), 300).proportion_ci(method="wilson")
        )


def test_tied_rows_are_shared_out_among_the_deciles():
    X, y = np.repeat([0, 1], [25, 75])[:, None], np.r_[[1] * 15, [0] * 10, [1] * 5, [0] * 70]
    model = DecisionTreeClassifier().fit(X, y)
    deciles = evaluate(model, X, y).deciles
    assert [each["rate"] for each in deciles] == approx([0.6, 0.6, (0.6 + 1 / 15) / 2, *[1 / 15] * 7])
    assert [deciles[1][key] for key in ("lift", "gain", "cumulative_lift")] == approx([3, 0.6, 3])
    assert evaluate(model, X[::-1], y[::-1]).deciles == deciles


@pytest.mark.parametrize("positive", ["no", "yes"])
def test_costs(positive):
    X, y = table()
    model = DecisionTreeClassifier(max_depth=3, costs={("yes", "no"): 5}).fit(*table(seed=1))
    found = evaluate(model, X, y, positive=positive)

    def costs(predicted):
        return np.where(y == predicted, 0, np.where(y == "yes", 5, 1))

    assert found.cost == approx(costs(model.predict(X)).mean())
    assert found.cost_interval == approx(stats.ttest_1samp(costs(model.predict(X)), 0).confidence_interval())
    for each in found.thresholds:
        flagged = model.predict_proba(X)[:, int(positive == "yes")] >= each["threshold"]
        assert each["cost"] == approx(costs(np.where(flagged == (positive == "yes"), "yes", "no")).mean())


@pytest.mark.parametrize("n_classes", [2, 3])
def test_folds_are_stratified_and_scored_as_by_scikit_learn(n_classes):
    (X, y), model = table(n_classes=n_classes), DecisionTreeClassifier(max_depth=3)
    found, folds = evaluate(model, X, y, cv=4), plan_folds(LabelledRows.of(X, y, None, classifies=True), 4, 1, 0).folds
    counts = [np.unique(y.iloc[test], return_counts=True)[1] for _, test in folds]
    assert np.ptp(counts, axis=0).max() <= 1
    predicted = model_selection.cross_val_predict(model, X, y, cv=folds)
    assert found.confusion_matrix == metrics.confusion_matrix(y, predicted).tolist()
    for part, fitted in {"model": model, "one_split": DecisionTreeClassifier(max_depth=1)}.items():
        areas = model_selection.cross_val_score(fitted, X, y, cv=folds, scoring="roc_auc_ovr")
        summary = found.to_dict()[part]
        assert (summary["auc"], summary["spread"]["auc"]["sd"]) == approx((areas.mean(), areas.std(ddof=1)))
    splitter = model_selection.PredefinedSplit(sum(k * np.isin(range(400), folds[k].test) for k in range(4)))
    for cv in (splitter, folds):
        assert evaluate(model, X, y, cv=cv).to_dict() | {"method": ""} == found.to_dict() | {"method": ""}
    assert (found.target, hasattr(model, "tree_")) == ("late", False)


def test_repeats_count_each_row_once():
    once, thrice = (evaluate(DecisionTreeClassifier(max_depth=2), *table(), cv=3, repeats=n) for n in (1, 3))
    assert (thrice.rows, thrice.splits, np.sum(thrice.confusion_matrix)) == (400, 9, approx(400))
    assert np.ptp(thrice.accuracy_interval) == approx(np.ptp(once.accuracy_interval), rel=0.05)


def test_regression_with_weights():
    (X, _), rng = table(), np.random.default_rng(1)
    y, weights = 10 * X["a"] + rng.normal(size=400), rng.integers(0, 3, 400)
    model, kept = DecisionTreeRegressor(max_depth=3), weights > 0
    folds = plan_folds(LabelledRows.of(X[kept], y[kept], None, classifies=False), 5, 1, 0).folds
    found = evaluate(model, X, y, cv=5, sample_weight=weights)
    predicted = model_selection.cross_val_predict(
        model, X[kept], y[kept], cv=folds, params={"sample_weight": weights[kept]}
    )
    measures = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    assert [found.rmse, found.mae, found.r2] == approx(
        [m(y[kept], predicted, sample_weight=weights[kept]) for m in measures]
    )
    errors, found = y - model.fit(X, y).predict(X), evaluate(model, X, y)
    assert found.rmse_interval == approx(np.sqrt(stats.ttest_1samp(errors**2, 0).confidence_interval()))
    assert str(found).startswith("Score on the 400 rows given, which are training rows")


def test_groups_stay_together_and_widen_the_interval():
    X, y = table(100)
    model, again = DecisionTreeClassifier(), np.repeat(np.arange(100), 8)
    assert evaluate(model, X.iloc[again], y.iloc[again], cv=5, groups=np.arange(800)).accuracy > 0.98
    assert evaluate(model, X.iloc[again], y.iloc[again], cv=5, groups=[f"g{k}" for k in again]).accuracy < 0.8
    groups = np.repeat(np.arange(13), np.arange(1, 14))  # no two of one size
    folds = plan_folds(LabelledRows.of(X[:91], y[:91], None, classifies=True, groups=groups), 3, 2, 0).folds
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in folds)
    assert len({tuple(test) for _, test in folds}) == 6
    model.fit(*table(seed=1))
    copied = evaluate(model, X.iloc[again], y.iloc[again], groups=again)
    assert copied.accuracy_interval == approx(evaluate(model, X, y).accuracy_interval, abs=1e-3)


def test_folds_in_time_never_train_on_the_future():
    days = np.random.default_rng(0).integers(-1, 30, 400)
    times = pd.Series(pd.to_datetime(np.where(days < 0, np.nan, days), unit="D"), name="day")
    folds = plan_folds(LabelledRows.of(*table(), None, classifies=True, times=times), 4, 1, 0).folds
    assert len(folds) == 4
    assert all(days[kept].min() >= 0 and days[kept].max() < days[held].min() for kept, held in folds)
    with pytest.warns(UserWarning, match=f"{sum(days < 0)} rows with no day"):
        found = evaluate(DecisionTreeClassifier(pruning="cv"), *table(), cv=0.2, times=times)
    assert found.method == f"the latest {sum(days >= 25)} rows (day from 1970-01-26 on)"


def test_permutation_importance_sees_through_noise():
    (X, y), (new_X, new_y) = table(1500), table(1500, seed=1)
    model = RandomForestClassifier(10, min_samples_leaf=3, random_state=0).fit(X, y)
    found = {
        each["column"]: each["auc"] for each in evaluate(model, new_X.iloc[:, ::-1], new_y, shuffles=20).importance
    }
    expected = permutation_importance(model, new_X, new_y, scoring="roc_auc", n_repeats=20, random_state=0)
    assert found == approx(dict(zip(X, expected.importances_mean, strict=True)), abs=0.012)
    assert (list(found), model.feature_importances_.argsort().tolist()) == (["a", "b", "noise"], [1, 2, 0])


def test_every_kind_of_table_gives_the_same_figures():
    X, y = table()
    X = X.assign(b=(X["b"] == "p") * 1.0)
    tables = [
        X.to_numpy(),
        X.to_numpy().tolist(),
        sparse.csr_array(X.to_numpy()),
        pa.table(X),
        pl.DataFrame(X.to_dict("list")),
        X,
    ]
    found = [evaluate(DecisionTreeClassifier(max_depth=3), each, y, cv=3) for each in tables]
    assert len({(each.auc, *(column["auc"] for column in each.importance)) for each in found}) == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(seeds)
@settings(max_examples=settings().max_examples // 3)
def test_any_model_on_any_columns_is_scored_printed_and_reported(seed):
    model, X, y, *_ = fitted_case(seed)
    if seed % 3 == 0:
        kind = "Classifier" if hasattr(model, "classes_") else "Regressor"
        model = getattr(fasttree, f"HistGradientBoosting{kind}")(
            max_iter=3, min_samples_leaf=2, early_stopping=True
        ).fit(X, y)
    fitted = evaluate(model, X, y, shuffles=1)
    assert (fitted.accuracy if fitted.task == "classification" else fitted.r2) == approx(model.score(X, y))
    for found in (fitted, pickle.loads(pickle.dumps(evaluate(model, X, y, cv=2, shuffles=1)))):
        assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["rows"] == len(y)
        assert found.method in str(found)
        assert "<script" not in found._repr_html_() + fasttree.export_report(
            model, found, language=["en", "zh"][seed % 2]
        )


@pytest.mark.filterwarnings("ignore:Curves and lift")
def test_unseen_and_rare_classes_are_named():
    X, y = table()
    model = DecisionTreeClassifier(max_depth=2).fit(X, y)
    with pytest.warns(UserWarning, match="did not see: 'yes.'"):
        assert evaluate(model, X, y.replace("yes", "yes.")).classes == ["no", "yes", "yes."]
    with pytest.warns(UserWarning, match="need rows of 'yes' and of another class"):
        assert evaluate(model, X[y == "no"], y[y == "no"]).auc is None
    y[0] = "fraud"
    with pytest.warns(UserWarning, match="every row of a class.*'fraud'"):
        found = evaluate(DecisionTreeClassifier(costs={("fraud", "no"): 9}, class_weight={"fraud": 2}), X, y, cv=3)
    assert found.per_class[0] == {
        "class": "fraud",
        "precision": found.per_class[0]["precision"],
        "recall": 0,
        "rows": 1,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv must be 2 or more folds"),
        ({"cv": 401}, "more than the 400 rows"),
        ({"cv": [([0, 1], [1, 2])]}, "has a row on both sides"),
        ({"cv": [([0, 1], [2, 400])]}, "row numbers of X"),
        ({"cv": model_selection.KFold(), "groups": np.arange(400) % 9}, "has a group on both sides"),
        ({"cv": model_selection.KFold(), "times": np.arange(400)}, "not earlier than"),
        ({"cv": 3, "groups": "b"}, "groups must be a column"),
        ({"cv": 3, "groups": [1] * 400}, "fewer than two different values"),
        ({"cv": 3, "positive": "Yes"}, "Did you mean 'yes'"),
        ({"cv": 3, "repeats": 10**12}, "repeats can be at most 1,000"),
        ({"shuffles": 10**12}, "shuffles can be at most 1,000"),
        ({"cv": 10**12, "times": np.arange(400)}, "more than the 400 rows"),
        ({"cv": 0.2, "repeats": 2}, "repeats is for"),
        ({"times": np.arange(400)}, "needs cv"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(DecisionTreeClassifier(max_depth=1).fit(*table()), *table(), **options)


def test_without_folds_the_model_must_be_fitted():
    with pytest.raises(NotFittedError):
        evaluate(DecisionTreeClassifier(), *table())


def test_a_wide_table_is_fitted_as_a_narrow_one_is():
    X, y = table(40)
    X = X.assign(**{f"n{k}": np.random.default_rng(k).integers(0, 4, 40) for k in range(8)})
    X["n1"] = X["n1"].astype("Int64").mask(X["a"] < 0.2)
    model, folds = DecisionTreeClassifier(categorical_features=["n0"]), model_selection.KFold(4)
    expected = model_selection.cross_val_score(model, X, y, cv=folds, scoring="roc_auc")
    assert evaluate(model, X, y, cv=folds).model["auc"] == approx(expected.mean())


def test_splitters_inside_and_outside_with_groups_and_rows_of_no_weight():
    (X, y), groups = table(), np.arange(400) // 8
    model, weights = DecisionTreeClassifier(pruning="cv", cv=model_selection.GroupKFold(3)), groups % 5
    cv = model_selection.PredefinedSplit(groups % 2)
    found = evaluate(model, X, y.to_frame(), cv=cv, groups=groups, sample_weight=weights)
    for train, test in cv.split():
        train = train[weights[train] > 0]
        model.fit(X.iloc[train], y[train], weights[train], groups=groups[train])
        score = model.score(X.iloc[test], y[test], weights[test])
        assert score in (approx(found.model["spread"]["accuracy"][end]) for end in ("min", "max"))
    assert (found.rows, found.target) == (320, "late")


def test_a_dask_estimator_is_fitted_here():
    model = pytest.importorskip("fasttree.dask").DaskDecisionTreeClassifier(max_depth=2)
    local = DecisionTreeClassifier(max_depth=2, max_bins=model.max_bins)
    assert evaluate(model, *table(), cv=2).auc == evaluate(local, *table(), cv=2).auc
