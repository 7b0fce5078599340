"""The same boosting in every library: 100 stages of 31 leaves on 255 bins, with no early stopping."""

from functools import partial
from typing import Any

from . import peers, tables
from .measuring import Figures, Measured, fit_figures, loss, prediction_figures, predictor, tracked


def _ours(task: str, **options: Any) -> Any:
    return peers.ours(f"HistGradientBoosting{task}", early_stopping=False, **options)


def _scikit_learn(task: str) -> Any:
    return peers.find("sklearn.ensemble", f"HistGradientBoosting{task}")(early_stopping=False, random_state=0)


LIBRARIES = {
    "fasttree": _ours,
    "LightGBM by rows": partial(peers.lightgbm, force_row_wise=True),
    "LightGBM by columns": partial(peers.lightgbm, force_col_wise=True),
    "XGBoost": partial(
        peers.xgboost, learning_rate=0.1, max_leaves=31, max_depth=0, grow_policy="lossguide", max_bin=255
    ),
    "scikit-learn": _scikit_learn,
    "CatBoost": partial(peers.catboost, iterations=100, learning_rate=0.1, depth=5, border_count=254),
}
# Each of our controls, with the table that shows it.
CONTROLS = {
    "max_features=0.3": ("dense", {"max_features": 0.3}),
    "subsample=0.5": ("dense", {"subsample": 0.5}),
    "multi_strategy=multi_output_tree": ("letter", {"multi_strategy": "multi_output_tree"}),
}


def _figures(model: Any, split: tables.Split) -> Figures:
    fit = fit_figures(model, split.X, split.y)
    predictions, prediction = prediction_figures(predictor(model), split.X_test)
    return {**fit, **prediction, "loss": loss(predictions, split.y_test)}


class Boosting(Measured):
    params = (["dense", "noisy", "dense_5k", "regression", "discrete", "covertype_100k", "letter"], list(LIBRARIES))
    param_names = ("table", "library")

    @staticmethod
    def measure(table: str, library: str) -> Figures:
        split = tables.arrays(table)
        return _figures(LIBRARIES[library](split.task), split)

    track_seconds = tracked("seconds", "seconds")
    track_loss = tracked("loss", "log loss or RMSE")
    track_memory = tracked("memory", "times X")
    track_predict = tracked("predict", "seconds")
    track_predict_row = tracked("predict_row", "seconds")


class Controls(Measured):
    params = (list(CONTROLS),)
    param_names = ("control",)

    @staticmethod
    def measure(control: str) -> Figures:
        table, options = CONTROLS[control]
        split = tables.arrays(table)
        return _figures(_ours(split.task, **options), split)

    track_seconds = tracked("seconds", "seconds")
    track_loss = tracked("loss", "log loss")
