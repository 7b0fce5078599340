"""Held-out accuracy against the number of leaves, as a Markdown table and as docs/images/leaves.png. Needs R's rpart.

python -m asv_benchmarks.leaves
"""

import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import sklearn.tree
from numpy.typing import NDArray

import fasttree
from asv_benchmarks.benchmarks import real
from asv_benchmarks.default_tree import folds_of, rpart
from asv_benchmarks.taught_trees import NOISY
from asv_benchmarks.timing import print_head, print_row, print_versions

SIZES = 4, 8, 16, 32
LARGE = ["adult", "covertype_100k", "letter", "skin"]
J48 = "C4.5 (J48's tree)"
tree = partial(fasttree.DecisionTreeClassifier, random_state=0)
OURS = {"lookahead": partial(tree, splitter="lookahead"), "taught": partial(tree, teacher="forest"), "greedy": tree}
STYLES = {"lookahead": "C3-o", "taught": "C1-o", "greedy": "C0-o", "scikit-learn": "k:x", "rpart": "C2--s", J48: "C4D"}


def curves(names: list[str], left_out: str) -> dict[str, NDArray[np.float64]]:
    """By method, the mean score and number of leaves at each size. C4.5 has one, which it chooses itself."""
    found = defaultdict(list)
    for name in names:
        X, y = real.public(name)
        numbers, folds = real.numbered((X, y))[0], folds_of(name, y)[:5]
        models = {title: [make(max_leaf_nodes=size) for size in SIZES] for title, make in OURS.items()}
        models["scikit-learn"] = [sklearn.tree.DecisionTreeClassifier(max_leaf_nodes=k, random_state=0) for k in SIZES]
        models[J48] = [fasttree.C45Classifier()]
        del models[left_out]
        for title, of_each_size in models.items():
            table = numbers if title == "scikit-learn" else X
            for train, test in folds:
                fits = [model.fit(table.iloc[train], y.iloc[train]) for model in of_each_size]
                found[title].append([(fit.score(table.iloc[test], y.iloc[test]), fit.get_n_leaves()) for fit in fits])
        found["rpart"] += list(rpart(name, folds, SIZES))
    return {title: np.mean(figures, axis=0) * [100, 1] for title, figures in found.items()}


def main() -> None:
    warnings.simplefilter("ignore")
    print_versions()
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    groups = ("Four large tables", LARGE, "taught"), ("Six small, noisy tables", NOISY, "lookahead")
    for panel, (heading, names, left_out) in zip(panels, groups, strict=True):
        print_head(heading, *(f"up to {size} leaves" for size in SIZES))
        for title, figures in curves(names, left_out).items():
            print_row(title, *(f"{score:.1f} ({leaves:.0f})" for score, leaves in figures))
            if figures[0, 1] < 8 * SIZES[-1]:  # or it would crowd the others into a corner
                panel.plot(figures[:, 1], figures[:, 0], STYLES[title], label=title, markersize=5)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:.0f}")
        panel.set(title=heading, xlabel="leaves", ylabel="held-out accuracy, %")
        panel.spines[["top", "right"]].set_visible(False)
        panel.legend(frameon=False, loc="best" if names is LARGE else (0.55, 0.45))
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "leaves.png", dpi=110)


if __name__ == "__main__":
    main()
