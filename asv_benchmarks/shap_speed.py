"""Time fasttree.shap_values beside shap.TreeExplainer, on one thread and on the very same trees.

python -m asv_benchmarks.shap_speed [--trees 50] [--rows 100]
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
import shap
from sklearn.datasets import make_classification, make_friedman1

import fasttree
from asv_benchmarks.peers import count_nodes
from asv_benchmarks.timing import best_seconds, print_head, print_row, print_versions, shown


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=50)
    parser.add_argument("--rows", type=int, default=100)
    options = parser.parse_args()
    regression = make_friedman1(10_000, 20, noise=1, random_state=0)
    two, five = (make_classification(10_000, 20, n_informative=10, n_classes=k, random_state=0) for k in (2, 5))
    tasks = [
        ("regression, depth 4", fasttree.RandomForestRegressor(max_depth=4), regression),
        ("regression, depth 10", fasttree.RandomForestRegressor(max_depth=10), regression),
        ("2 classes, full depth", fasttree.RandomForestClassifier(), two),
        ("5 classes, full depth", fasttree.RandomForestClassifier(), five),
    ]
    print_versions("shap")
    print_head("forest", "nodes", "shap", "ours", "ratio", "largest difference")
    for name, forest, (X, y) in tasks:
        forest.set_params(n_estimators=options.trees, random_state=0, n_jobs=1).fit(X, y)
        rows = X[: options.rows]
        works = partial(explainer_of(forest).shap_values, rows), partial(fasttree.shap_values, forest, rows)
        theirs, ours = (best_seconds(work, 2) for work in works)
        difference = np.abs(works[0]() - works[1]()[0]).max()
        print_row(
            name, f"{count_nodes(forest):,}", shown(theirs), shown(ours), f"{theirs / ours:.2g}", f"{difference:.0e}"
        )


if __name__ == "__main__":
    main()
