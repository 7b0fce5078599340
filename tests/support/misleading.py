"""Columns, targets and weights made to mislead a bound."""

import numpy as np

CRITERIA = ["gini", "entropy", "squared_error", "poisson"]
COLUMNS = {
    "even": lambda rng, n: rng.random(n),
    "floats": lambda rng, n: rng.standard_normal(n).astype(np.float32),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "mostly zero": lambda rng, n: rng.standard_normal(n) * (rng.random(n) < 0.3),
    "ties": lambda rng, n: rng.integers(0, 400, n),
    "three values": lambda rng, n: rng.integers(0, 3, n),
    "sorted": lambda rng, n: np.arange(n),
    "neighbours": lambda rng, n: 1 + rng.integers(0, 600, n) * 2.0**-52,
    "nearly constant": lambda rng, n: np.where(rng.random(n) < 5 / n, rng.standard_normal(n), 0),
}
WEIGHTS = {
    None: lambda rng, n: None,
    "whole": lambda rng, n: rng.integers(1, 5, n),
    "fractions": lambda rng, n: rng.uniform(0.1, 2, n),
    "tiny": lambda rng, n: rng.uniform(1, 2, n) * np.where(rng.random(n) < 0.5, 1e-7, 1),
}
LIMITS = [{}, {}, {"min_samples_leaf": 37}, {"min_weight_fraction_leaf": 0.03}, {"max_features": 2}]


def awkward_target(rng, X, criterion, shape, n_classes):
    n = len(X)
    ranks = np.argsort(np.argsort(X, axis=0), axis=0) / n
    signal = {
        "smooth": ranks[:, 0] + np.sin(9 * ranks[:, -1]) + 0.5 * rng.standard_normal(n),
        "noise": rng.standard_normal(n),
        "narrow run": 50.0 * (np.abs(ranks[:, -1] - rng.choice([0, rng.random()])) < 4 / n) + rng.random(n),
        "outliers": ranks[:, 0] + rng.standard_cauchy(n),
        "alternating": np.rint(ranks[:, 0] * n) % 2,  # every other cut ties
    }[shape]
    if criterion in ("squared_error", "poisson"):
        return np.abs(signal) * (rng.random(n) < 0.8) if criterion == "poisson" else signal + 1000
    shares = [1 - 6 / n] if shape in ("narrow run", "outliers") else []  # a rare class
    return np.digitize(signal, np.quantile(signal, sorted(shares + list(rng.random(n_classes - 1 - len(shares))))))
