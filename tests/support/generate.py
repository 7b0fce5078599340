"""Seeded random tables with the traits that break tree builders, and ways to compare fitted models."""

import dataclasses

import numpy as np
import pandas as pd

KINDS = ("continuous", "float32", "ties", "binary", "text", "constant")


def random_column(rng, n, kind, gaps=0.0, n_levels=None):
    if kind == "text":
        codes = rng.integers(0, n_levels or rng.integers(2, 7), n)
        values = np.array([f"L{code:03}" for code in codes], dtype=object)
        values[rng.random(n) < gaps] = None
        return pd.Series(values, dtype=object), np.sin(codes * 2.3)
    values = {
        "continuous": lambda: rng.standard_normal(n),
        "float32": lambda: rng.standard_normal(n).astype(np.float32),
        "ties": lambda: rng.integers(0, max(3, n // 8), n) / max(3, n // 8) * 4 - 2,
        "binary": lambda: rng.integers(0, 2, n).astype(float),
        "constant": lambda: np.zeros(n),
    }[kind]()
    effect = np.sin(2 * values)
    values[rng.random(n) < gaps] = np.nan
    return pd.Series(values), effect


def random_table(rng, n, kinds, gaps=0.0, n_levels=None):
    """A frame, and a noisy signal that depends on its columns."""
    made = [random_column(rng, n, kind, gaps * rng.integers(0, 2), n_levels) for kind in kinds]
    signal = sum(effect * rng.standard_normal() for _, effect in made) + 0.5 * rng.standard_normal(n)
    return pd.DataFrame({f"c{i}": values for i, (values, _) in enumerate(made)}), signal


def as_classes(signal, n_classes):
    return np.searchsorted(np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1]), signal)


def target_for(criterion, signal, n_classes=3):
    if criterion in ("gini", "entropy"):
        return as_classes(signal, n_classes)
    return np.floor(np.exp(signal - signal.max() + 2)) if criterion == "poisson" else signal.round(1)


def random_weights(rng, n, kind):
    return {
        None: lambda: None,
        "whole": lambda: rng.integers(1, 4, n).astype(float),
        "fractions": lambda: rng.uniform(0.1, 2, n),
        "uneven": lambda: 10 ** rng.uniform(-2, 2, n),
    }[kind]()


def mixed_table(n, seed=0, n_classes=3):
    rng = np.random.default_rng(seed)
    X, signal = random_table(rng, n, ["continuous", "text", "ties", "float32", "binary", "text"], gaps=0.1)
    X["many"], effect = random_column(rng, n, "text", 0.05, n_levels=40)
    return X, as_classes(signal + effect, n_classes) if n_classes else signal + effect


def nested_table(seed, n=1500):
    """Columns that are constant in some nodes and not in others, of every kind of storage."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, 4, n)
    columns = {f"in {g}": np.where(group == g, rng.standard_normal(n), 0) for g in range(4)}
    columns |= {f"is {g}": group == g for g in range(4)}
    columns |= {"rare": np.where(rng.random(n) < 0.01, rng.random(n), 0.5), "noise": rng.random(n), "same": 1}
    columns |= {"gaps": np.where(group == 0, rng.random(n), np.nan), "text": np.array(list("aabc"))[group]}
    X = pd.DataFrame(columns)
    return X, X.iloc[:, :4].sum(axis=1) + group % 2 + rng.standard_normal(n) > 0.5


def trees_of(estimator):
    return estimator._fitted().trees


def same_trees(first, second):
    """Whether two estimators hold the same trees, bit for bit."""
    return len(trees_of(first)) == len(trees_of(second)) and all(
        np.array_equal(getattr(a, field.name), getattr(b, field.name))
        for a, b in zip(trees_of(first), trees_of(second), strict=True)
        for field in dataclasses.fields(a)
    )


def same_partition(first, second):
    """Whether two arrays of leaf numbers group the rows alike."""
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


def rows_by_node(estimator, X):
    paths = estimator.decision_path(X).tocsc()
    return [paths.indices[start:end].tolist() for start, end in zip(paths.indptr, paths.indptr[1:], strict=False)]
