"""Each loss's own figure, against scikit-learn's metrics, for the model and for the best constant."""

import json
from functools import partial

import numpy as np
import pytest
from scipy import special
from sklearn import metrics

import fasttree
from fasttree import HistGradientBoostingClassifier, HistGradientBoostingRegressor, evaluate

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.normal(size=(400, 2)), RNG.random(200)
AMOUNTS = RNG.gamma(2, np.exp(X[:, 0]))


def huber(y, predicted, sample_weight):
    return np.average(special.huber(2, y - predicted), weights=sample_weight)


@pytest.mark.parametrize(
    ("options", "name", "metric", "constant"),
    [
        ({"loss": "poisson"}, "poisson_deviance", metrics.mean_poisson_deviance, np.mean),
        ({"criterion": "poisson"}, "poisson_deviance", metrics.mean_poisson_deviance, np.mean),
        ({"loss": "gamma"}, "gamma_deviance", metrics.mean_gamma_deviance, np.mean),
        (
            {"loss": "tweedie", "power": 1.3},
            "tweedie_deviance",
            partial(metrics.mean_tweedie_deviance, power=1.3),
            np.mean,
        ),
        ({"loss": "absolute_error"}, "mae", metrics.mean_absolute_error, np.median),
        ({"loss": "huber", "delta": 2}, "huber_loss", huber, None),
        (
            {"loss": "quantile", "quantile": 0.9},
            "pinball_loss",
            partial(metrics.mean_pinball_loss, alpha=0.9),
            partial(np.quantile, q=0.9, method="averaged_inverted_cdf"),
        ),
    ],
)
def test_the_figure_of_each_loss(options, name, metric, constant):
    y = AMOUNTS if name == "gamma_deviance" else np.where(AMOUNTS < 0.5, 0, AMOUNTS)
    kind = HistGradientBoostingRegressor if "loss" in options else fasttree.DecisionTreeRegressor
    model = kind(max_depth=2, **options).fit(X[:200], y[:200])
    found, predicted = evaluate(model, X[200:], y[200:], sample_weight=WEIGHTS, shuffles=0), model.predict(X[200:])
    assert getattr(found, name) == pytest.approx(metric(y[200:], predicted, sample_weight=WEIGHTS))
    if constant:
        expected = metric(y[200:], np.full(200, constant(y[:200])), sample_weight=WEIGHTS)
        assert found.loss["constant"][name] == pytest.approx(expected)
    if name == "pinball_loss":
        assert found.quantile_coverage == pytest.approx(np.average(y[200:] <= predicted, weights=WEIGHTS))
    else:
        groups = found.actual_by_predicted
        assert sum(each["rows"] * each["actual"] for each in groups) == pytest.approx(WEIGHTS @ y[200:])
    assert "the best constant" in str(found)
    assert "Actual against predicted" in fasttree.export_report(model, found)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_log_loss_and_the_brier_score(n_classes):
    y = np.digitize(AMOUNTS, [1, 3][: n_classes - 1])
    model = HistGradientBoostingClassifier(max_iter=5).fit(X[:200], y[:200])
    found, shares = evaluate(model, X[200:], y[200:], shuffles=0), np.tile(np.bincount(y[:200]) / 200, (200, 1))
    for whose, probabilities in ("model", model.predict_proba(X[200:])), ("constant", shares):
        squared = np.square(probabilities - np.eye(n_classes)[y[200:]]).sum(axis=1).mean()
        expected = {"log_loss": metrics.log_loss(y[200:], probabilities), "brier_score": squared / (4 - n_classes)}
        assert found.loss[whose] == pytest.approx(expected)


def test_the_constant_gets_the_offset_too():
    y = RNG.poisson(3 * np.exp(X[:, 1]))
    model = HistGradientBoostingRegressor(loss="poisson", offset_feature=1, max_iter=2).fit(X, y)
    by_exposure = np.exp(X[:, 1]) * y.sum() / np.exp(X[:, 1]).sum()
    found = evaluate(model, X, y, shuffles=0).loss["constant"]["poisson_deviance"]
    assert found == pytest.approx(metrics.mean_poisson_deviance(y, by_exposure), rel=1e-4)
    outside = evaluate(model, X, y - 1, shuffles=0)  # a negative count has no deviance
    assert json.loads(json.dumps(outside.to_dict(), allow_nan=False))["poisson_deviance"] is None


def test_the_threshold_that_costs_imply_is_the_one_in_use():
    y = np.where(AMOUNTS > 3, "bad", "good")
    model = HistGradientBoostingClassifier(max_iter=20, costs={("bad", "good"): 4}).fit(X, y)
    found = evaluate(model, X, y, shuffles=0)
    assert (found.costs, found.decision_threshold) == ([[0, 4], [1, 0]], {"class": "bad", "probability": 0.2})
    assert ((model.predict_proba(X)[:, 0] > 0.2) == (model.predict(X) == "bad")).all()
    assert "predicted as bad if its probability of that is above 20.0%" in str(found)


def test_ranges_are_scored_by_their_coverage_and_width():
    model = fasttree.AutoBoostingRegressor().fit(X[:100], AMOUNTS[:100])
    found, (lower, upper) = evaluate(model, X[100:], AMOUNTS[100:], shuffles=0), model.predict_interval(X[100:]).T
    coverage = np.mean((lower <= AMOUNTS[100:]) & (upper >= AMOUNTS[100:]))
    assert found.ranges == pytest.approx({"aim": 0.8, "coverage": coverage, "width": np.mean(upper - lower)})
    assert f"Its 80% ranges held {coverage:.1%}" in fasttree.export_report(model, found)
    assert "mean width" in str(evaluate(model, X[:100], AMOUNTS[:100], cv=2, shuffles=0))
