"""Time fasttree.shap_values beside shap.TreeExplainer, on one thread and on the very same trees.

python benchmarks/shap_speed.py [--trees 50] [--rows 100]
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import shap
from sklearn.datasets import make_classification, make_friedman1

import fasttree


def explainer_of(forest: Any) -> Any:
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
    return shap.TreeExplainer({"trees": trees})


def best_of(repeats: int, function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=50)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    regression = make_friedman1(10_000, 20, noise=1, random_state=0)
    two, five = (make_classification(10_000, 20, n_informative=10, n_classes=k, random_state=0) for k in (2, 5))
    tasks = [
        ("regression, depth 4", fasttree.RandomForestRegressor(max_depth=4), regression),
        ("regression, depth 10", fasttree.RandomForestRegressor(max_depth=10), regression),
        ("2 classes, full depth", fasttree.RandomForestClassifier(), two),
        ("5 classes, full depth", fasttree.RandomForestClassifier(), five),
    ]
    print(f"{'forest':24}{'nodes':>9}{'shap, s':>10}{'fasttree, s':>13}{'ratio':>8}{'largest difference':>20}")
    for name, forest, (X, y) in tasks:
        forest.set_params(n_estimators=options.trees, random_state=0, n_jobs=1).fit(X, y)
        rows = X[: options.rows]
        theirs, expected = best_of(options.repeats, explainer_of(forest).shap_values, rows)
        ours, (values, _) = best_of(options.repeats, fasttree.shap_values, forest, rows)
        nodes = sum(member.tree_.node_count for member in forest.estimators_)
        difference = np.abs(values - expected).max()
        print(f"{name:24}{nodes:9,}{theirs:10.3f}{ours:13.3f}{theirs / ours:8.1f}{difference:20.1e}")


if __name__ == "__main__":
    main()
