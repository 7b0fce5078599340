"""Held-out accuracy of taught trees on small public tables, by five folds twice over; and the time of one fit.

python -m asv_benchmarks.taught_trees [TABLES...]
"""

import sys
import warnings
from functools import partial

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

import fasttree
from asv_benchmarks.benchmarks import real
from asv_benchmarks.timing import best_seconds, print_head, print_row, print_versions, shown

NOISY = ["titanic3", "diabetes", "credit_g", "credit_a", "heart_c", "ionosphere"]
tree = partial(fasttree.DecisionTreeClassifier, random_state=0)
MODELS = {
    "`cv_1se`": tree(pruning="cv_1se"),
    "greedy, 16 leaves": tree(max_leaf_nodes=16),
    "taught, 16 leaves": tree(max_leaf_nodes=16, teacher="forest"),
    "the same, with lookahead": tree(max_leaf_nodes=16, teacher="forest", splitter="lookahead"),
    "a forest": fasttree.RandomForestClassifier(random_state=0),
}


def main() -> None:
    warnings.simplefilter("ignore")
    print_versions()
    print_head("table", *MODELS)
    folds, scores = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0), []
    for name in sys.argv[1:] or NOISY:
        X, y = real.public(name)
        scores.append([100 * cross_val_score(model, X, y, cv=folds).mean() for model in MODELS.values()])
        print_row(name, *(f"{score:.1f}" for score in scores[-1]))
    print_row("mean", *(f"{score:.1f}" for score in np.mean(scores, axis=0)))
    times = (best_seconds(partial(model.fit, *real.public("credit_g")), 1) for model in MODELS.values())
    print_row("one fit, on the 1,000 rows of credit_g", *map(shown, times))


if __name__ == "__main__":
    main()
