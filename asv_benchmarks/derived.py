"""What derived_features finds, what it costs in score where there is nothing to find, and its time.

python -m asv_benchmarks.derived [planted] [public] [time]
"""

import sys
import warnings
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score

import fasttree
from asv_benchmarks.benchmarks import real
from asv_benchmarks.timing import best_seconds, print_head, print_row, shown


def fraud(rows: int, seed: int) -> real.Table:
    """A year of payments. Fraud is five times as likely at night, and three times at weekends."""
    rng = np.random.default_rng(seed)
    paid_at = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365 * 86400, rows), "s")
    chance = 0.02 * np.where((paid_at.hour < 5) | (paid_at.hour > 21), 5, 1) * np.where(paid_at.day_of_week > 4, 3, 1)
    return pd.DataFrame({"paid_at": paid_at, "amount": rng.lognormal(3, 1, rows)}), pd.Series(rng.random(rows) < chance)


def overspending(rows: int, n_noise: int, seed: int) -> real.Table:
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, n_noise))).add_prefix("noise_")
    X = X.assign(spending=rng.lognormal(8, 0.5, rows), income=rng.lognormal(8, 0.5, rows))
    return X, X["spending"] > X["income"]


def planted() -> None:
    def by_hand(X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(hour=X["paid_at"].dt.hour, weekday=X["paid_at"].dt.day_of_week)

    (X, y), (fresh, truth) = fraud(50_000, 0), fraud(50_000, 1)
    print_head("fraud, 16 leaves", "AUC")
    for title, derived, columns in (
        ("plain", None, pd.DataFrame),
        ("calendar", "calendar", pd.DataFrame),
        ("by hand", None, by_hand),
    ):
        tree = fasttree.DecisionTreeClassifier(max_leaf_nodes=16, derived_features=derived).fit(columns(X), y)
        print_row(title, f"{roc_auc_score(truth, tree.predict_proba(columns(fresh))[:, 1]):.3f}")
    print_head("spending > income, 20 noise columns", "leaves", "accuracy")
    for derived in (None, "pairs"):
        tree = fasttree.DecisionTreeClassifier(derived_features=derived).fit(*overspending(2000, 20, 0))
        print_row(derived or "plain", tree.get_n_leaves(), f"{tree.score(*overspending(20_000, 20, 1)):.3f}")


def public() -> None:
    print_head("table", "plain, 16 leaves", "pairs", "change")
    changes = []
    for name, entry in real.manifest().items():
        X, y = real.public(name)
        kind = fasttree.DecisionTreeRegressor if entry["task"] == "regression" else fasttree.DecisionTreeClassifier
        if len(y) >= 100:
            trees = (kind(max_leaf_nodes=16, derived_features=derived) for derived in (None, "pairs"))
            plain, paired = (
                100 * cross_val_score(tree, X, y, cv=KFold(5, shuffle=True, random_state=0)).mean() for tree in trees
            )
            changes.append(paired - plain)
            print_row(name, f"{plain:.1f}", f"{paired:.1f}", f"{paired - plain:+.1f}")
    print_row(f"mean of {len(changes)}", "", "", f"{np.mean(changes):+.2f}")


def time() -> None:
    print_head("100 columns, a tenth of the labels flipped", "plain", "pairs", "times as long")
    for rows in (1000, 10_000, 100_000):
        X, y = overspending(rows, 98, 0)
        y ^= np.random.default_rng(1).random(rows) < 0.1
        for leaves in (16, None):
            trees = (
                fasttree.DecisionTreeClassifier(max_leaf_nodes=leaves, derived_features=each)
                for each in (None, "pairs")
            )
            plain, paired = (best_seconds(partial(tree.fit, X, y), 0.7) for tree in trees)
            print_row(f"{rows:,} rows, {leaves or 'any'} leaves", shown(plain), shown(paired), f"{paired / plain:.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (planted, public, time):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with suppress(FileNotFoundError):
                part()
