"""Impurities of a column of labels, and how much each column of a table tells about them."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.targets import check_weights
from fasttree.kernels.split.criteria import class_impurity
from fasttree.learn.dataset import Dataset, encode_classes, make_dataset
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.grow import prepare
from fasttree.model.threads import team_for
from fasttree.reference import documented
from fasttree.reference.functions import ROWS

if TYPE_CHECKING:
    import pyarrow as pa


def _one_output(labels: NDArray[Any]) -> NDArray[Any]:
    if labels.shape[1] != 1:
        raise ValueError(f"y must be one column of labels, not {labels.shape[1]}.")
    return labels[:, 0]


def _class_shares(y: Any, sample_weight: Any) -> NDArray[np.float64]:
    labels = _one_output(encode_classes(y, None)[1])
    totals = np.bincount(labels, check_weights(sample_weight, len(labels)))
    return (totals / totals.sum())[None]


@documented(ROWS)
def entropy(y: Any, *, sample_weight: Any = None) -> float:
    """The entropy of a column of labels, in bits.

    Returns
    -------
    float

    Examples
    --------
    >>> import fasttree
    >>> round(fasttree.entropy(["a", "a", "a", "b"]), 3)
    0.811
    """
    return float(class_impurity(_class_shares(y, sample_weight), "entropy")[0])


@documented(ROWS)
def gini(y: Any, *, sample_weight: Any = None) -> float:
    """The chance that two labels drawn from `y` differ.

    Returns
    -------
    float

    Examples
    --------
    >>> import fasttree
    >>> round(fasttree.gini(["a", "a", "a", "b"]), 3)
    0.375
    """
    return float(class_impurity(_class_shares(y, sample_weight), "gini")[0])


@documented(ROWS)
def classification_error(y: Any, *, sample_weight: Any = None) -> float:
    """The share of labels that are not the most common one.

    Returns
    -------
    float

    Examples
    --------
    >>> import fasttree
    >>> round(fasttree.classification_error(["a", "a", "a", "b"]), 3)
    0.25
    """
    return float(1 - _class_shares(y, sample_weight).max())


class _Scores(NamedTuple):
    gain: NDArray[np.float64]
    ratio: NDArray[np.float64]
    threshold: NDArray[np.float64]
    impurity: float  # of all rows

    @property
    def remaining(self) -> NDArray[np.float64]:
        return np.maximum(self.impurity - self.gain, 0)


def _dataset(X: Any, y: Any, sample_weight: Any, categorical_features: Any) -> Dataset:
    dataset = make_dataset(
        X, y, sample_weight, classify=True, categorical_features=categorical_features, nominal_booleans=True
    )
    _one_output(dataset.y)
    return dataset


def _scores(dataset: Dataset, *criteria: str) -> list[_Scores]:
    """Return the gains that ID3 works out at its root, by each criterion."""
    with team_for(None, dataset.n_rows * dataset.source.n_columns) as team:
        prepared = prepare(dataset, TreeSettings("id3", criteria[0]), team, one_tree=True)
        grower, exponent = prepared.grower(prepared.all_rows(dataset.weights, reusable=False), team)
        found = grower.score(criteria)
    weights = None if dataset.weights is None else np.ldexp(dataset.weights, -exponent)
    totals = np.bincount(dataset.y[:, 0], weights).astype(np.float64)
    scores = []
    for criterion, (fall, split_information, threshold) in zip(criteria, found.transpose(0, 2, 1), strict=True):
        gain = fall / totals.sum()
        ratio = np.divide(gain, split_information, out=np.zeros(len(gain)), where=split_information > 0)
        scores.append(_Scores(gain, ratio, threshold, float(class_impurity(totals[None], criterion)[0])))
    return scores


@documented(ROWS)
def information_gain(
    X: Any, y: Any, *, sample_weight: Any = None, categorical_features: Any = "from_dtype"
) -> NDArray[np.float64]:
    """For each column, the fall in entropy when it is split: by level, or at its best threshold.

    With gaps it is the gain over the known rows, times their share. Higher is better.

    Returns
    -------
    ndarray
        A figure for each column.

    Examples
    --------
    >>> import fasttree
    >>> X, y = {"sky": ["sun", "sun", "rain", "rain"], "wind": [1, 2, 1, 2]}, ["out", "out", "in", "in"]
    >>> fasttree.information_gain(X, y).tolist()
    [1.0, 0.0]
    """
    return _scores(_dataset(X, y, sample_weight, categorical_features), "entropy")[0].gain


@documented(ROWS)
def conditional_entropy(
    X: Any, y: Any, *, sample_weight: Any = None, categorical_features: Any = "from_dtype"
) -> NDArray[np.float64]:
    """For each column, the entropy of `y` less the column's information gain. Lower is better.

    Returns
    -------
    ndarray
        A figure for each column.

    Examples
    --------
    >>> import fasttree
    >>> X, y = {"sky": ["sun", "sun", "rain", "rain"], "wind": [1, 2, 1, 2]}, ["out", "out", "in", "in"]
    >>> fasttree.conditional_entropy(X, y).tolist()
    [0.0, 1.0]
    """
    return _scores(_dataset(X, y, sample_weight, categorical_features), "entropy")[0].remaining


@documented(ROWS)
def gain_ratio(
    X: Any, y: Any, *, sample_weight: Any = None, categorical_features: Any = "from_dtype"
) -> NDArray[np.float64]:
    """For each column, its information gain over the entropy of its branches' sizes. Higher is better.

    Gaps count as one more branch. A column that cannot be split scores 0.

    Returns
    -------
    ndarray
        A figure for each column.

    Examples
    --------
    >>> import fasttree
    >>> X, y = {"sky": ["sun", "sun", "rain", "rain"], "wind": [1, 2, 1, 2]}, ["out", "out", "in", "in"]
    >>> fasttree.gain_ratio(X, y).tolist()
    [1.0, 0.0]
    """
    return _scores(_dataset(X, y, sample_weight, categorical_features), "entropy")[0].ratio


@documented(ROWS)
def gini_index(
    X: Any, y: Any, *, sample_weight: Any = None, categorical_features: Any = "from_dtype"
) -> NDArray[np.float64]:
    """For each column, the mean Gini impurity of its branches. Lower is better.

    With gaps it is the impurity of `y` less the fall over the known rows times their share.

    Returns
    -------
    ndarray
        A figure for each column.

    Examples
    --------
    >>> import fasttree
    >>> X, y = {"sky": ["sun", "sun", "rain", "rain"], "wind": [1, 2, 1, 2]}, ["out", "out", "in", "in"]
    >>> fasttree.gini_index(X, y).tolist()
    [0.0, 0.5]
    """
    return _scores(_dataset(X, y, sample_weight, categorical_features), "gini")[0].remaining


@documented(ROWS)
def rank_features(X: Any, y: Any, *, sample_weight: Any = None, categorical_features: Any = "from_dtype") -> "pa.Table":
    """How much each column tells about the classes, the best gain first.

    Returns
    -------
    pyarrow.Table
        `column`; the `gain` and `gain_ratio` at `threshold`; the `gini_index` at `gini_threshold`; and the number of
        `levels`. Thresholds are in microseconds for dates and times, and null for a categorical column.

    Examples
    --------
    >>> import fasttree
    >>> X, y = {"sky": ["sun", "sun", "rain", "rain"], "wind": [1, 2, 1, 2]}, ["out", "out", "in", "in"]
    >>> fasttree.rank_features(X, y).select(["column", "gain"]).to_pydict()
    {'column': ['sky', 'wind'], 'gain': [1.0, 0.0]}
    """
    import pyarrow as pa

    dataset = _dataset(X, y, sample_weight, categorical_features)
    (scores, by_gini), columns = _scores(dataset, "entropy", "gini"), dataset.schema.columns
    table = pa.table(
        {
            "column": dataset.schema.names,
            "gain": scores.gain,
            "gain_ratio": scores.ratio,
            "gini_index": by_gini.remaining,
            "threshold": pa.array(scores.threshold.copy(), from_pandas=True),
            "levels": pa.array([len(c.levels) if c.kind == "category" else None for c in columns], pa.int64()),
            "gini_threshold": pa.array(by_gini.threshold.copy(), from_pandas=True),
        }
    )
    return table.take(np.argsort(-scores.gain.round(12), kind="stable"))
