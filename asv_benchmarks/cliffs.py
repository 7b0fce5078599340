"""Kinds of input and work that could be slow, each beside scikit-learn, as a Markdown table.

    python -m asv_benchmarks.cliffs [WORDS...] [--alone]

Tables have 100,000 rows, and trees no limit, unless the title says otherwise.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sklearn.ensemble
import sklearn.tree
from sklearn.model_selection import GridSearchCV

import fasttree
from asv_benchmarks.benchmarks import prediction
from asv_benchmarks.benchmarks.workloads import dense, discrete, gappy, regression
from asv_benchmarks.peers import THREADS
from asv_benchmarks.timing import best_seconds, print_head, print_row, print_versions, shown

ROWS = 100_000
Work = Callable[[bool], object]  # given whether to use fasttree


def estimator(ours: bool, name: str, n_jobs: int = THREADS, **parameters: Any) -> Any:
    if ours or hasattr(sklearn.ensemble, name):
        return getattr(fasttree if ours else sklearn.ensemble, name)(random_state=0, n_jobs=n_jobs, **parameters)
    return getattr(sklearn.tree, name)(random_state=0, **parameters)


def fit(name: str, *table: Any, **parameters: Any) -> Work:
    return lambda ours: estimator(ours, name, **parameters).fit(*table)


def predict(name: str, X: Any, y: Any, **parameters: Any) -> Work:
    models: dict[bool, Any] = {}

    def work(ours: bool) -> object:
        if ours not in models:
            models[ours] = estimator(ours, name, **parameters).fit(X, y)
        return models[ours].predict(X)

    return work


def grid_search(X: Any, y: Any) -> Work:
    grid = {"max_depth": [2, 4, 8, None], "min_samples_leaf": [1, 5, 20]}
    return lambda ours: GridSearchCV(estimator(ours, "DecisionTreeClassifier"), grid).fit(X, y)


def layouts() -> Iterator[tuple[str, Work]]:
    classify, rng = partial(fit, "DecisionTreeClassifier"), np.random.default_rng(1)
    X, y = dense(ROWS)
    yield "`dense`", classify(X, y)
    yield "float64", classify(X + rng.random(X.shape) * 1e-7, y)
    yield "Fortran order", classify(np.asfortranarray(X), y)
    yield "data frame", classify(pd.DataFrame(X).add_prefix("x"), y)
    yield "weights", classify(X, y, rng.random(ROWS))
    yield "weights, entropy", classify(X, y, rng.random(ROWS), criterion="entropy")
    yield "a tenth of the cells missing", classify(*gappy(ROWS))
    yield "sorted columns, depth 12", classify(np.sort(X, axis=0), y[np.argsort(X[:, 0])], max_depth=12)
    yield "most columns constant", classify(np.where(np.arange(28) < 4, X, 0).astype(np.float32), y)
    yield "three-valued columns", classify(np.clip(np.rint(X), -1, 1), y)
    yield "16 threads on 2 cores", classify(X, y, n_jobs=16)
    yield "1,000 classes, 20,000 rows", classify(X[:20_000], np.argsort(np.argsort(X[:20_000, :3].sum(axis=1))) // 20)
    yield "`max_leaf_nodes=2000`", classify(X, y, max_leaf_nodes=2000)
    yield '`max_features="sqrt"`', classify(X, y, max_features="sqrt")
    yield '`splitter="random"`', classify(X, y, splitter="random")
    yield "a stump", classify(X, y, max_depth=1)
    yield "two outputs, classes", classify(X, np.column_stack([y, X[:, 1] + X[:, 2] > 0]))
    yield "`discrete`, entropy", classify(*discrete(ROWS), criterion="entropy")
    yield "predict, data frame", predict("DecisionTreeClassifier", pd.DataFrame(X).add_prefix("x"), y)
    yield "predict, gaps", predict("DecisionTreeClassifier", *gappy(ROWS))


def criteria() -> Iterator[tuple[str, Work]]:
    regress, rng = partial(fit, "DecisionTreeRegressor"), np.random.default_rng(1)
    X, y = regression(ROWS)
    yield "absolute error", regress(X, y, criterion="absolute_error")
    yield "absolute error, 25,000 rows", regress(X[:25_000], y[:25_000], criterion="absolute_error")
    yield "absolute error, weights", regress(X, y, rng.random(ROWS), criterion="absolute_error")
    yield "Poisson", regress(X, rng.poisson(np.abs(y)), criterion="poisson")
    yield "three outputs, numbers", regress(X, np.column_stack([y, X[:, 5] * y, X[:, 6] + X[:, 7]]))
    yield "`monotonic_cst`", regress(X, y, monotonic_cst=[0, 0, 0, 1, 1] + [0] * 15)
    yield "regression forest, 10 trees", fit("RandomForestRegressor", X, y, n_estimators=10)
    yield "regression extra trees, 10 trees", fit("ExtraTreesRegressor", X, y, n_estimators=10)


def sparse() -> Iterator[tuple[str, Work]]:
    X, y = prediction.sparse()
    yield "sparse, 20,000 by 100,000 at 0.1%, depth 100", fit("DecisionTreeClassifier", X, y, max_depth=100)
    yield "sparse, forest of 4 trees", fit("RandomForestClassifier", X, y, n_estimators=4)
    yield "sparse, extra trees, 4 trees", fit("ExtraTreesClassifier", X, y, n_estimators=4)
    yield "sparse, predict, depth 50", predict("DecisionTreeClassifier", X, y, max_depth=50)
    yield "sparse, predict, forest of 4 trees", predict("RandomForestClassifier", X, y, n_estimators=4)


def small() -> Iterator[tuple[str, Work]]:
    X, y = dense(1000)
    yield "1,000 rows", fit("DecisionTreeClassifier", X, y)
    yield "1,000 rows, 2 columns, a stump", fit("DecisionTreeClassifier", X[:, :2], y, max_depth=1)
    yield "1,000 rows, `discrete`", fit("DecisionTreeClassifier", *discrete(1000))
    yield "1,000 rows, `regression`", fit("DecisionTreeRegressor", *regression(1000))
    yield "1,000 rows, data frame", fit("DecisionTreeClassifier", pd.DataFrame(X).add_prefix("x"), y)
    yield "1,000 rows, one extra tree", fit("ExtraTreeClassifier", X, y)
    yield "1,000 rows, forest of 100 trees", fit("RandomForestClassifier", X, y)
    yield "1,000 rows, predict", predict("DecisionTreeClassifier", X, y)
    yield "150 rows, grid search", grid_search(X[:150, :4], y[:150])


GROUPS = layouts, criteria, sparse, small


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--alone", action="store_true", help="leave scikit-learn out")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print_versions()
    print_head("work", "scikit-learn", "ours", "ratio")
    for group in GROUPS:
        for title, work in group():
            if options.words and not any(word in title for word in options.words):
                continue
            if "predict" in title:
                work(True), work(options.alone)  # fits
            ours = best_seconds(partial(work, True), 1)
            theirs = ours if options.alone else best_seconds(partial(work, False), 1)
            print_row(title, shown(theirs), shown(ours), f"{theirs / ours:.3g}")


if __name__ == "__main__":
    main()
