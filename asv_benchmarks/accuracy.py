"""Hold-out scores of forests and binned models on real tables, as means over seeds.

python -m asv_benchmarks.accuracy
"""

import numpy as np
import sklearn.ensemble

import fasttree
from asv_benchmarks.benchmarks import real
from asv_benchmarks.timing import print_head, print_row, print_versions

SEEDS = range(5)
TREES = 50


def main() -> None:
    print_versions()
    print_head("table", "scikit-learn's forest", "our forest", "binned", "our tree", "binned")
    for name in "covertype_100k", "letter", "adult", "california_housing":
        table = real.public(name)
        task = "Regressor" if name == "california_housing" else "Classifier"
        forest, tree = getattr(fasttree, f"RandomForest{task}"), getattr(fasttree, f"DecisionTree{task}")
        scores = []
        for seed in SEEDS:
            peer = getattr(sklearn.ensemble, f"RandomForest{task}")(TREES, n_jobs=-1, random_state=seed)
            train, test = real.split(real.numbered(table), seed)
            row = [peer.fit(*train).score(*test)]
            train, test = real.split(table, seed)
            forests = [forest(TREES, random_state=seed, max_bins=bins) for bins in (None, 255)]
            row += [model.fit(*train).score(*test) for model in (*forests, tree(), tree(max_bins=255))]
            scores.append(row)
        print_row(name, *(f"{score:.4f}" for score in np.mean(scores, axis=0)))


if __name__ == "__main__":
    main()
