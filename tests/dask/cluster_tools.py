"""Tables cut into partitions, and comparisons of a cluster's model with one machine's."""

import dataclasses
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from generate import trees_of

import fasttree

dask = pytest.importorskip("dask", reason="the dask extra is not installed")
pytest.importorskip("distributed", reason="the dask extra is not installed")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
on_cluster = pytest.importorskip("fasttree.dask")


def cut(data, cuts):
    """A Dask collection whose partitions end at `cuts`, and at the end. Equal cuts make an empty one."""
    if data is None:
        return None
    ends = [0, *cuts, len(data)]
    if isinstance(data, np.ndarray):
        return da.from_array(data, chunks=(tuple(np.diff(ends).tolist()), *data.shape[1:]))
    return from_parts([data.iloc[start:end] for start, end in pairwise(ends)])


def from_parts(parts):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([dask.delayed(part) for part in parts], meta=parts[0].iloc[:0], verify_meta=False)


def fit_both(name, X, y, cuts, weights=None, **parameters):
    """The estimator of this name fitted on the cluster, and on one machine."""
    spread = getattr(on_cluster, f"Dask{name}")(**parameters).fit(cut(X, cuts), cut(y, cuts), cut(weights, cuts))
    parameters.pop("memory_budget", None)
    return spread, getattr(fasttree, name)(**{"max_bins": 255, **parameters}).fit(X, y, weights)


def assert_same_model(first, second, rtol=0.0):
    """The same columns, classes and splits, and statistics within `rtol` of the largest of their kind."""
    a, b = first._fitted(), second._fitted()
    assert a.schema.columns == b.schema.columns
    np.testing.assert_array_equal([a.schema.had_gaps, a.schema.whole], [b.schema.had_gaps, b.schema.whole])
    assert [(known.tolist(), known.dtype) for known in a.classes] == [(k.tolist(), k.dtype) for k in b.classes]
    assert a.class_tie == b.class_tie
    for ours, theirs in zip(trees_of(first), trees_of(second), strict=True):
        np.testing.assert_array_equal(ours.first_child, theirs.first_child)
        ours, theirs = (tree.pruned(~tree.is_leaf) for tree in (ours, theirs))  # lists the subsets in one order
        for field in dataclasses.fields(ours):
            got, expected = getattr(ours, field.name), getattr(theirs, field.name)
            if field.name == "gain_scale":  # a leaf's is never used
                got, expected = (np.where(ours.is_leaf, 1, 1 if scale is None else scale) for scale in (got, expected))
            if rtol and field.name != "threshold" and getattr(expected, "dtype", None) == np.float64:
                np.testing.assert_allclose(got, expected, rtol, rtol * np.abs(expected).max(), err_msg=field.name)
            else:
                np.testing.assert_array_equal(got, expected, err_msg=field.name)


def coarse_table(n, seed=0, n_classes=3):
    """Numbers, text, dates and gaps, with fewer than 255 values in each column."""
    rng = np.random.default_rng(seed)
    a, b, town = rng.standard_normal(n).round(1), rng.integers(0, 200, n), rng.integers(0, 40, n)
    X = pd.DataFrame(
        {
            "a": np.where(rng.random(n) < 0.1, np.nan, a),
            "b": b,
            "flag": rng.random(n) < 0.3,
            "colour": pd.Series(rng.choice(["red", "green", "blue", "grey", None], n), dtype=object),
            "town": [f"town {code}" for code in town],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, n), unit="D"),
        }
    )
    signal = a + b / 100 + X["flag"] + (X["colour"] == "red") + np.sin(town) + X["day"].dt.month / 2
    signal = signal.to_numpy() + 0.5 * rng.standard_normal(n)
    if not n_classes:
        return X, signal
    return X, np.searchsorted(np.quantile(signal, np.arange(1, n_classes) / n_classes), signal)
