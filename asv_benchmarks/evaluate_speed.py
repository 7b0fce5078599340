"""What `evaluate` takes on a million rows, beyond its fits, predictions and shuffles.

python -m asv_benchmarks.evaluate_speed [CASE...]
"""

import sys
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import fasttree
from fasttree.estimators.base_tree import SingleTree
from fasttree.model.model import Model

N_ROWS = 1_000_000


def overhead(model: Any, X: Any, y: Any, **options: Any) -> float:
    spent = 0.0

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*positional: Any, **named: Any) -> Any:
            nonlocal spent
            start = time.perf_counter()
            result = function(*positional, **named)
            spent += time.perf_counter() - start
            return result

        return call

    with (
        mock.patch.object(SingleTree, "fit", timed(SingleTree.fit)),
        mock.patch.object(Model, "predictions", timed(Model.predictions)),
    ):
        start = time.perf_counter()
        fasttree.evaluate(model, X, y, shuffles=0, **options)
        return time.perf_counter() - start - spent


def main() -> None:
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.random((N_ROWS, 10)), columns=list("abcdefghij"))
    signal = X["a"] + X["b"] * X["c"] + generator.normal(0, 0.3, N_ROWS)
    two, many = pd.Series(np.where(signal > 1.2, "yes", "no")), pd.qcut(signal, 26, labels=False)
    tree = fasttree.DecisionTreeClassifier(max_depth=8, max_bins=255)
    forest = fasttree.RandomForestClassifier(10, max_depth=10, max_bins=255, random_state=0)
    regressor = fasttree.DecisionTreeRegressor(max_depth=8, max_bins=255)
    cases: dict[str, tuple[Any, Any, dict[str, Any]]] = {
        "tree": (tree, two, {}),
        "weighted-forest": (forest, two, {"sample_weight": generator.random(N_ROWS)}),
        "regression": (regressor, signal, {}),
        "26-classes": (tree, many, {}),
        "folds": (tree, two, {"cv": 5}),
        "groups": (tree, two, {"cv": 5, "groups": generator.integers(0, 100_000, N_ROWS)}),
        "26-classes-folds": (tree, many, {"cv": 5}),
    }
    for name in sys.argv[1:] or cases:
        model, y, options = cases[name]
        model.fit(X[:100_000], y[:100_000])
        fasttree.evaluate(model, X[:1000], y[:1000], shuffles=0)  # imports
        print(f"{name:18}{overhead(model, X, y, **options):.2f} s")


if __name__ == "__main__":
    main()
