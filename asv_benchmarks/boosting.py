"""Boosting beside LightGBM, XGBoost and scikit-learn: 100 stages of 31 leaves, no early stopping.

python -m asv_benchmarks.boosting speed [TABLES...] [--peers NAMES...]
python -m asv_benchmarks.boosting scores [TABLES...]
python -m asv_benchmarks.boosting levels
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sklearn.ensemble
from sklearn.metrics import roc_auc_score

import fasttree
from asv_benchmarks.benchmarks import real, workloads
from asv_benchmarks.peers import THREADS
from asv_benchmarks.timing import best_seconds, print_head, print_row, print_versions, shown

SEEDED = {"dense": 1_000_000, "regression": 500_000, "discrete": 100_000}
TIMED = [*SEEDED, "adult", "covertype_100k"]


def _lightgbm(task: str, **options: Any) -> Any:
    import lightgbm

    return getattr(lightgbm, f"LGBM{task}")(n_jobs=THREADS, verbose=-1, **options)


def _xgboost(task: str) -> Any:
    import xgboost

    shape = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "max_bin": 255}
    return getattr(xgboost, f"XGB{task}")(
        n_estimators=100, learning_rate=0.1, n_jobs=THREADS, enable_categorical=True, **shape
    )


def _named_alike(library: Any, task: str, **options: Any) -> Any:
    return getattr(library, f"HistGradientBoosting{task}")(early_stopping=False, **options)


MAKERS: dict[str, Callable[[str], Any]] = {
    "fasttree": partial(_named_alike, fasttree, n_jobs=THREADS),
    "LightGBM, by rows": partial(_lightgbm, force_row_wise=True),
    "LightGBM, by columns": partial(_lightgbm, force_col_wise=True),
    "LightGBM, quantized": partial(_lightgbm, force_row_wise=True, use_quantized_grad=True),
    "XGBoost": _xgboost,
    "scikit-learn": partial(_named_alike, sklearn.ensemble),
}


def tables(name: str, seed: int) -> tuple[Any, Any, str]:
    """Training rows, held-out rows and the task. Everyone gets text as pandas categories, and classes as numbers."""
    if name in SEEDED:
        train, test = getattr(workloads, name)(SEEDED[name], seed), getattr(workloads, name)(100_000, seed + 1)
        return train, test, "Regressor" if name == "regression" else "Classifier"
    X, y = real.public(name)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")).set_axis(range(X.shape[1]), axis=1)
    is_quantity = y.dtype.kind in "if" and y.nunique() > 100
    y = y.to_numpy() if is_quantity else pd.factorize(y, sort=True)[0]
    return *real.split((X.add_prefix("x"), y), seed), "Regressor" if is_quantity else "Classifier"


def speed(names: list[str], peers: list[str] | None, seed: int, n_turns: int) -> None:
    """The libraries take turns, since a machine's speed drifts."""
    print_head("table", "library", "fit", "predict", "one row", "score")
    libraries = [library for library in MAKERS if peers is None or any(word in library for word in peers)]
    for name in names or TIMED:
        (X, y), test, task = tables(name, seed)
        models = [MAKERS[library](task) for library in libraries]
        turns = [[best_seconds(partial(model.fit, X, y), 1) for model in models] for _ in range(n_turns)]
        for library, model, fit in zip(libraries, models, np.min(turns, axis=0), strict=True):
            predict = model.predict_proba if task == "Classifier" else model.predict
            times = [best_seconds(partial(predict, rows), 0.3) for rows in (X, X[:1])]
            print_row(name, library, *map(shown, [fit, *times]), f"{model.score(*test):.4f}")


def scores(names: list[str], n_seeds: int) -> None:
    print_head("table", "LightGBM", "ours")
    for name in names or [name for name in real.manifest() if len(real.public(name)[1]) >= 5000]:
        found = []
        for train, test, task in (tables(name, seed) for seed in range(n_seeds)):
            found.append([MAKERS[who](task).fit(*train).score(*test) for who in ("LightGBM, by rows", "fasttree")])
        print_row(name, *(f"{100 * score:.2f}" for score in np.mean(found, axis=0)))


def tail_numbers() -> None:
    """Late flights, from what is known when they are booked."""
    X, y = real.flights()
    X = X.drop(columns="dep_delay")
    shuffled = X.assign(tailnum=np.random.default_rng(0).permutation(X["tailnum"]))
    print_head("tail numbers", "AUC", "unguarded")
    for title, columns in ("none", X.drop(columns="tailnum")), ("real", X), ("shuffled", shuffled):
        train, (rows, truth) = real.split((columns, y))
        models = (MAKERS["fasttree"]("Classifier").set_params(categorical_split=how) for how in ("auto", "exact"))
        print_row(title, *(f"{roc_auc_score(truth, m.fit(*train).decision_function(rows)):.4f}" for m in models))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["speed", "scores", "levels"])
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--peers", nargs="*", help="keep the libraries whose names hold one of these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--repeats", type=int, default=3, help="turns of each library; for the scores, splits of each table"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print_versions("xgboost", "xgboost-cpu", "lightgbm")
    if options.what == "speed":
        speed(options.tables, options.peers, options.seed, options.repeats)
    elif options.what == "scores":
        scores(options.tables, options.repeats)
    else:
        tail_numbers()


if __name__ == "__main__":
    main()
