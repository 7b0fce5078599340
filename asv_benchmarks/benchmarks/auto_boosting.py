"""Each library's boosting with nothing tuned, and the ranges that ours gives around a quantity."""

from typing import Any

import numpy as np

from . import peers, tables
from .measuring import Figures, Measured, loss, mean_figures, predictor, timed, tracked

COVERAGES = [80, 95]  # percent


def interval_score(lower: Any, upper: Any, y: Any, coverage: float) -> float:
    """Return Winkler's score: the mean width, plus a penalty for how far each target falls outside."""
    outside = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return float(np.mean(upper - lower + 2 / (1 - coverage) * outside))


def _range_figures(model: Any, X: Any, y: Any) -> Figures:
    predictions = model.predict(X)
    figures = {}
    for percent in COVERAGES:
        coverage = percent / 100
        lower, upper = model.predict_interval(X, coverage=coverage).T
        # The band is fitted to the held-out errors themselves, so no other width of it scores better.
        half_width = np.quantile(np.abs(y - predictions), coverage)
        of_band = interval_score(predictions - half_width, predictions + half_width, y, coverage)
        figures[f"coverage {percent}"] = 100 * np.mean((lower <= y) & (y <= upper))
        figures[f"width {percent}"] = np.mean(upper - lower) / (2 * half_width)
        figures[f"interval score {percent}"] = interval_score(lower, upper, y, coverage) / of_band
    return figures


def _figures(library: str, split: tables.Split) -> Figures:
    if library == "fasttree":
        model = peers.ours(f"AutoBoosting{split.task}")
    elif library == "CatBoost":
        split, columns_of_levels = peers.for_catboost(split)
        model = peers.catboost(split.task, cat_features=columns_of_levels)
    elif library == "LightGBM":
        model = peers.lightgbm(split.task)
    else:
        model = peers.xgboost(split.task, enable_categorical=True)
    _, seconds = timed(lambda: model.fit(split.X, split.y))
    figures = {"seconds": seconds, "loss": loss(predictor(model)(split.X_test), split.y_test)}
    if hasattr(model, "predict_interval"):
        figures |= _range_figures(model, split.X_test, split.y_test)
    return figures


def _measure(table: str, library: str) -> Figures:
    return mean_figures([_figures(library, split) for split in tables.splits(table)])


class Defaults(Measured):
    params = (tables.SUITE + tables.LARGE, ["fasttree", "CatBoost", "LightGBM", "XGBoost"])
    param_names = ("table", "library")
    measure = staticmethod(_measure)

    track_seconds = tracked("seconds", "seconds")
    track_loss = tracked("loss", "log loss or RMSE")


class Ranges(Measured):
    """It has the same `measure` as `Defaults`, and so the same fits."""

    params = (tables.SUITE_QUANTITIES, ["fasttree"])
    param_names = ("table", "library")
    measure = staticmethod(_measure)

    track_coverage_80 = tracked("coverage 80", "percent")
    track_coverage_95 = tracked("coverage 95", "percent")
    track_width_80 = tracked("width 80", "times a constant band's")
    track_width_95 = tracked("width 95", "times a constant band's")
    track_interval_score_80 = tracked("interval score 80", "times a constant band's")
    track_interval_score_95 = tracked("interval score 95", "times a constant band's")
