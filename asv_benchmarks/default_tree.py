"""The tree of `fasttree train` with no flags, beside `--algorithm cart` and R's rpart, on the same folds.

python -m asv_benchmarks.default_tree [TABLES...]
"""

import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import model_selection

import fasttree
from asv_benchmarks.benchmarks import real
from asv_benchmarks.timing import print_head, print_row, print_versions
from fasttree.assess.default_settings import readable_leaves
from fasttree.assess.refitting import choose_tree
from fasttree.assess.scored_rows import LabelledRows
from fasttree.learn.holdout import Fold

SMALL = range(200, 5001)  # rows


def classifies(name: str) -> bool:
    return bool(real.manifest()[name]["task"] == "classification")


def folds_of(name: str, y: pd.Series) -> list[Fold]:
    """Five folds twice over; of a large table, only the first."""
    kind = model_selection.RepeatedStratifiedKFold if classifies(name) else model_selection.RepeatedKFold
    return list(kind(n_splits=5, n_repeats=2, random_state=0).split(y, y))[: 10 if len(y) <= SMALL[-1] else 1]


def rpart(name: str, folds: list[Fold], sizes: Sequence[int] = ()) -> NDArray[np.float64]:
    """(folds, sizes, 2): the score and the leaves. With no sizes, of the one tree that its defaults give."""
    X, y = real.public(name)
    kinds = "".join("n" if kind.kind in "if" else "c" for kind in X.dtypes) + "nc"[classifies(name)]
    held = pd.DataFrame({k: np.bincount(test, minlength=len(y)) for k, (_, test) in enumerate(folds)})
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "table.csv"), Path(folder, "folds.csv")]
        for path, frame in zip(paths, [pd.concat([X, y], axis=1), held], strict=True):
            frame.to_csv(path, index=False)
        command = ["Rscript", Path(__file__).with_name("rpart.R"), *paths, kinds, *map(str, sizes)]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return np.array(printed.split(), dtype=float).reshape(len(folds), -1, 2)


def measure(name: str) -> tuple[NDArray[np.float64], str]:
    """The mean score and leaves of auto, cart and rpart; and the method that auto chose most often."""
    X, y = real.public(name)
    kind = fasttree.DecisionTreeClassifier if classifies(name) else fasttree.DecisionTreeRegressor
    most = readable_leaves(y.nunique() if classifies(name) else 0)
    folds, found, methods = folds_of(name, y), [], Counter[str]()
    for train, test in folds:
        cart = kind(max_leaf_nodes=most, pruning="cv_1se", random_state=0)
        choice = choose_tree(cart, LabelledRows.of(X.iloc[train], y.iloc[train], None, classifies=classifies(name)))
        trees = choice.estimator, cart.fit(X.iloc[train], y.iloc[train])
        found.append([(tree.score(X.iloc[test], y.iloc[test]), tree.get_n_leaves()) for tree in trees])
        methods[choice.method] += 1
    return np.hstack([found, rpart(name, folds)]).mean(axis=0) * [100, 1], methods.most_common(1)[0][0]


def print_figures(title: str, method: str, figures: NDArray[np.float64]) -> None:
    cells = (f"{score:.1f} ({leaves:.0f})" for score, leaves in figures)
    print_row(title, method, *cells, f"{figures[0, 0] - figures[2, 0]:+z.1f}")


def main() -> None:
    warnings.simplefilter("ignore")
    print_versions()
    sizes = {name: entry["rows"] for name, entry in real.manifest().items() if entry["rows"] >= SMALL[0]}
    names = sys.argv[1:] or sorted(sizes)
    small = [name for name in names if classifies(name) and sizes[name] in SMALL]
    for group in filter(None, [small, [name for name in names if name not in small]]):
        print_head("table", "chosen", "`auto`", "`cart`", "rpart", "`auto` less rpart")
        found = []
        for name in group:
            figures, method = measure(name)
            print_figures(name, method, figures)
            found.append(figures)
        print_figures("mean", "", np.mean(found, axis=0))


if __name__ == "__main__":
    main()
