"""Small trees: how well they decide and rank held-out rows, and with how many leaves."""

from typing import Any

from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

from . import peers, tables
from .measuring import Figures, Measured, mean_figures, predictor, timed, tracked

OURS: dict[str, tuple[str, dict[str, Any]]] = {
    "AutoTree": ("AutoTree", {}),
    "pruned": ("DecisionTree", {"max_leaf_nodes": 32, "pruning": "cv_1se"}),
    "greedy": ("DecisionTree", {"max_leaf_nodes": 16}),
    "lookahead": ("DecisionTree", {"max_leaf_nodes": 16, "splitter": "lookahead"}),
}


def _figures(method: str, split: tables.Split) -> Figures:
    figures = {}
    if method == "rpart":
        predictions, figures["leaves"] = peers.rpart(split)
        decisions = predictions if split.task == "Regressor" else predictions.argmax(axis=1)
    else:
        stem, options = OURS[method]
        model = peers.ours(stem + split.task, **options)
        _, figures["seconds"] = timed(lambda: model.fit(split.X, split.y))
        figures["leaves"] = model.get_n_leaves()
        predictions, decisions = predictor(model)(split.X_test), model.predict(split.X_test)
    score = r2_score if split.task == "Regressor" else accuracy_score
    figures["score"] = 100 * score(split.y_test, decisions)
    if split.task == "Classifier" and predictions.shape[1] == 2:
        figures["auc"] = 100 * roc_auc_score(split.y_test, predictions[:, 1])
    return figures


class SmallTrees(Measured):
    params = (tables.SUITE + tables.SMALL, [*OURS, "rpart"])
    param_names = ("table", "method")

    @staticmethod
    def measure(table: str, method: str) -> Figures:
        return mean_figures([_figures(method, split) for split in tables.splits(table)])

    track_score = tracked("score", "accuracy or R², percent")
    track_auc = tracked("auc", "percent")
    track_leaves = tracked("leaves", "leaves")
    track_seconds = tracked("seconds", "seconds")
