"""Exact trees and forests, beside scikit-learn's and beside XGBoost's exact method."""

from typing import Any

from sklearn.metrics import accuracy_score, r2_score

from . import peers, tables
from .measuring import THREADS, Figures, Measured, fit_figures, prediction_figures, tracked

# By title: the table, the start of the estimator's name, and its parameters.
Work = dict[str, tuple[str, str, dict[str, Any]]]
SHARED_WORK: Work = {
    "tree of depth 10": ("dense", "DecisionTree", {"max_depth": 10}),
    "full tree": ("dense_100k", "DecisionTree", {}),
    "full tree of few rows": ("dense_5k", "DecisionTree", {}),
    "full tree with gaps": ("gappy", "DecisionTree", {}),
    "full tree of many columns": ("wide", "DecisionTree", {}),
    "full tree of one-hot columns": ("covertype_100k", "DecisionTree", {}),
    "full tree of a quantity": ("regression_100k", "DecisionTree", {}),
    "full tree by absolute error": ("regression_100k", "DecisionTree", {"criterion": "absolute_error"}),
    "forest": ("dense_100k", "RandomForest", {"n_estimators": 50}),
    "forest of one-hot columns": ("covertype_100k", "RandomForest", {"n_estimators": 50}),
    "extra trees": ("dense_100k", "ExtraTrees", {"n_estimators": 50}),
    "forest of 4 sparse trees": ("sparse", "RandomForest", {"n_estimators": 4}),
}
OWN_WORK: Work = {
    "tree of depth 10 on one thread": ("dense", "DecisionTree", {"max_depth": 10, "n_jobs": 1}),
    "tree of depth 10 on 255 bins": ("dense", "DecisionTree", {"max_depth": 10, "max_bins": 255}),
    "lookahead to 16 leaves": ("dense", "DecisionTree", {"splitter": "lookahead", "max_leaf_nodes": 16}),
    "ID3 with gaps": ("gappy", "ID3", {}),
    "C4.5 with gaps": ("gappy", "C45", {}),
}
WORK = SHARED_WORK | OWN_WORK


def _prepared(work: str, library: str) -> tuple[Any, tables.Split]:
    table, stem, options = WORK[work]
    if library == "scikit-learn" and work in OWN_WORK:
        raise NotImplementedError("scikit-learn has no such model")
    if library == "XGBoost" and work != "tree of depth 10":
        raise NotImplementedError("XGBoost has no such model")
    split = tables.arrays(table)
    name = stem + split.task
    if library == "fasttree":
        return peers.ours(name, **options), split
    if library == "XGBoost":
        return peers.xgboost(split.task, n_estimators=1, learning_rate=1, tree_method="exact", **options), split
    if stem == "DecisionTree":
        return peers.find("sklearn.tree", name)(random_state=0, **options), split
    return peers.find("sklearn.ensemble", name)(random_state=0, n_jobs=THREADS, **options), split


class Trees(Measured):
    params = (list(WORK), ["fasttree", "scikit-learn", "XGBoost"])
    param_names = ("work", "library")

    @staticmethod
    def measure(work: str, library: str) -> Figures:
        model, split = _prepared(work, library)
        fit = fit_figures(model, split.X, split.y)
        predictions, prediction = prediction_figures(model.predict, split.X_test)
        score = r2_score if split.task == "Regressor" else accuracy_score
        return {**fit, **prediction, "score": 100 * score(split.y_test, predictions)}

    track_seconds = tracked("seconds", "seconds")
    track_score = tracked("score", "accuracy or R², percent")
    track_memory = tracked("memory", "times X")
    track_predict = tracked("predict", "seconds")
    track_predict_row = tracked("predict_row", "seconds")


class Commits:
    """Our fits alone, repeated, so that `asv continuous` can tell a change from noise."""

    params = (list(WORK),)
    param_names = ("work",)
    number = 1
    repeat = (1, 5, 5.0)
    warmup_time = 0

    def setup(self, work: str) -> None:
        self.model, self.split = _prepared(work, "fasttree")

    def time_fit(self, work: str) -> None:
        self.model.fit(self.split.X, self.split.y)

    def peakmem_fit(self, work: str) -> None:
        self.model.fit(self.split.X, self.split.y)
