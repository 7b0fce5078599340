"""SHAP values of 100 rows through a forest of 50 trees of depth 10, on one thread and on the very same trees."""

from functools import partial
from typing import Any

from . import peers, workloads
from .measuring import Figures, Measured, timed, tracked


def _shap_explainer(forest: Any) -> Any:
    """shap takes trees that it does not know as dictionaries of scikit-learn's arrays."""
    trees = [
        {
            "children_left": tree.children_left,
            "children_right": tree.children_right,
            "children_default": tree.children_right,
            "features": tree.feature,
            "thresholds": tree.threshold,
            "values": tree.value.reshape(tree.node_count, -1) / len(forest.estimators_),
            "node_sample_weight": tree.weighted_n_node_samples,
        }
        for tree in (member.tree_ for member in forest.estimators_)
    ]
    return peers.find("shap", "TreeExplainer")({"trees": trees})


class Shap(Measured):
    params = (["fasttree", "shap"],)
    param_names = ("library",)

    @staticmethod
    def measure(library: str) -> Figures:
        X, y = workloads.regression(10_000)
        forest = peers.ours("RandomForestRegressor", n_estimators=50, max_depth=10, n_jobs=1).fit(X, y)
        if library == "fasttree":
            explain = partial(peers.find("fasttree", "shap_values"), forest)
        else:
            explain = _shap_explainer(forest).shap_values
        return {"seconds": timed(lambda: explain(X[:100]), budget=0.4)[1]}

    track_seconds = tracked("seconds", "seconds")
