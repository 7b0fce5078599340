"""What forests gain by not counting constant columns toward `max_features="sqrt"`, on the public tables.

    python -m asv_benchmarks.drawn_columns [TABLES...] [--seeds N]

Each seed holds out another fifth of the rows. Scores are accuracy or R², in points.
"""

import argparse
import warnings
from typing import Any
from unittest.mock import patch

import numpy as np

import fasttree
from asv_benchmarks.benchmarks import real
from asv_benchmarks.timing import print_head, print_row, print_versions
from fasttree.learn.settings import Limits, limits_for

LEAST_ROWS = 100
LARGE = 10_000  # rows. Such a table gets a fifth of the seeds.
TREES = 50


def counting_constant_columns(*given: Any) -> Limits:
    return limits_for(*given)._replace(skips_constant=False)


def scores(kind: Any, table: real.Table, seed: int) -> tuple[float, float]:
    """With constant columns counted, and as they are not."""
    train, test = real.split(table, seed)
    forest = kind(TREES, max_features="sqrt", random_state=seed)
    with patch("fasttree.learn.tree.grow.limits_for", counting_constant_columns):
        counted = forest.fit(*train).score(*test)
    return 100 * counted, 100 * forest.fit(*train).score(*test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print_versions()
    print_head("table", "random forest, counted", "change", "extra trees, counted", "change")
    for name in options.tables or real.manifest():
        X, y = real.public(name)
        if len(y) < LEAST_ROWS:
            continue
        table = X[y.notna()], y[y.notna()]
        cells: list[str] = []
        task = "Regressor" if real.manifest()[name]["task"] == "regression" else "Classifier"
        seeds = range(max(2, options.seeds // 5) if len(y) > LARGE else options.seeds)
        for stem in "RandomForest", "ExtraTrees":
            before, after = np.transpose([scores(getattr(fasttree, stem + task), table, seed) for seed in seeds])
            error = np.std(after - before, ddof=1) / np.sqrt(len(seeds))
            cells += [f"{before.mean():.2f}", f"{np.mean(after - before):+.2f} ± {error:.2f}"]
        print_row(name, *cells)


if __name__ == "__main__":
    main()
