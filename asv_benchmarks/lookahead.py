"""The trees of `splitter="lookahead"` beside greedy ones of the same size, and beside exact solvers.

python -m asv_benchmarks.lookahead scores|times|solvers [TABLES...]
"""

import argparse
import time
import warnings
from functools import partial
from typing import Any

import numpy as np

import fasttree
from asv_benchmarks.benchmarks import real, workloads
from asv_benchmarks.timing import best_seconds, print_head, print_row, print_versions, shown

TUNED_ON = ["adult", "covertype_100k", "letter", "skin", "california_housing", "diamonds"]
OTHERS = ["nursery", "flights", "dense", "regression"]
SIZES = 8, 16, 32


def tables(name: str, seed: int) -> tuple[Any, Any, Any]:
    """Training rows, held-out rows, and the class of tree."""
    if hasattr(workloads, name):
        train, test = getattr(workloads, name)(seed=seed), getattr(workloads, name)(100_000, seed + 1)
    else:
        train, test = real.split(real.flights() if name == "flights" else real.public(name), seed)
    is_quantity = train[1].dtype.kind in "if" and len(np.unique(train[1])) > 100
    return train, test, fasttree.DecisionTreeRegressor if is_quantity else fasttree.DecisionTreeClassifier


def scores(names: list[str]) -> None:
    print_head("table", *(f"{size} leaves: greedy, lookahead" for size in SIZES))
    gains = []
    for name in names or TUNED_ON + OTHERS:
        found = []
        for train, test, kind in (tables(name, seed) for seed in ([1, 2, 3] if name in TUNED_ON else [1])):
            models = [[kind(max_leaf_nodes=size, splitter=way) for way in ("best", "lookahead")] for size in SIZES]
            found.append([[100 * model.fit(*train).score(*test) for model in pair] for pair in models])
        means = np.mean(found, axis=0)
        gains += [means[:, 1] - means[:, 0]] if name in TUNED_ON else []
        print_row(name, *(f"{greedy:.2f}; {ahead:.2f}" for greedy, ahead in means))
    if gains:
        print_row(f"mean gain on the first {len(gains)}", *(f"{gain:+.2f}" for gain in np.mean(gains, axis=0)))


def times(names: list[str]) -> None:
    print_head("table", *(f"{size} leaves: greedy, lookahead" for size in SIZES))
    for name in names or [*TUNED_ON, "dense"]:
        train, _, kind = tables(name, 1)
        fits = [
            [partial(kind(max_leaf_nodes=size, splitter=way).fit, *train) for way in ("best", "lookahead")]
            for size in SIZES
        ]
        print_row(name, *("; ".join(shown(best_seconds(fit, 0.2)) for fit in pair) for pair in fits))


def solvers(names: list[str]) -> None:
    """Depth 4, on classes. An exact solver gives its best so far at the time limit."""
    from pycontree import ConTree
    from pystreed import STreeDClassifier

    models = {
        "lookahead": fasttree.DecisionTreeClassifier(splitter="lookahead", max_depth=4),
        "ConTree": ConTree(max_depth=4, time_limit=10),
        "STreeD": STreeDClassifier(max_depth=4, time_limit=10),
    }
    print_head("table", *(f"{title}: score, time" for title in models))
    for name in names or TUNED_ON[:4]:
        X, y = real.numbered(real.public(name))
        X, y = np.nan_to_num(X.to_numpy(np.float64), nan=-1), np.unique(y, return_inverse=True)[1]
        (train, test), cells = real.split((X, y), 1), []
        for model in models.values():
            start = time.perf_counter()
            model.fit(*train)
            took = time.perf_counter() - start
            cells.append(f"{100 * np.mean(model.predict(test[0]) == test[1]):.2f}; {shown(took)}")
        print_row(name, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["scores", "times", "solvers"])
    parser.add_argument("tables", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print_versions("pycontree", "pystreed")
    {"scores": scores, "times": times, "solvers": solvers}[options.what](options.tables)


if __name__ == "__main__":
    main()
