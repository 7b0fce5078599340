"""What a loss may ask of y. No answer depends on how the rows are spread over processes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.logarithm import logarithms
from fasttree.kernels.boost.losses import Loss
from fasttree.kernels.predict import links
from fasttree.learn.bins import spread_rows
from fasttree.learn.boosting.peers import ALONE, Peers
from fasttree.learn.dataset import Dataset

_DIGIT_BITS = 36
_TERMS_AT_ONCE = 1 << 16  # so many digits add up exactly in a double


def binary_exponent(size: float) -> int:
    """Return the power of two that is just above a size, kept well within the range of a double."""
    return min(max(math.frexp(size)[1], -900), 900)


def order_free_sums(
    terms: NDArray[Any], peers: Peers, groups: NDArray[np.int32] | None = None, n_groups: int = 1
) -> NDArray[np.float64]:
    """Return the sum of all processes' terms in each group. It is the same in whatever order the terms come.

    Each term is rounded to two digits, the first of which just holds the largest term. These add up as integers.
    """
    largest = peers.reduce(max(float(terms.max(initial=0)), -float(terms.min(initial=0))), max)
    exponent = math.frexp(largest)[1]
    totals = np.zeros(n_groups, dtype=object)
    for start in range(0, len(terms), _TERMS_AT_ONCE):
        some = slice(start, start + _TERMS_AT_ONCE)
        scaled = np.ldexp(terms[some].astype(np.float64), _DIGIT_BITS - exponent)
        high = np.rint(scaled)
        low = np.rint((scaled - high) * 2.0**_DIGIT_BITS)
        for digits, worth in (high, 1 << _DIGIT_BITS), (low, 1):
            sums = digits.sum(keepdims=True) if groups is None else np.bincount(groups[some], digits, n_groups)
            totals += sums.astype(np.int64).astype(object) * worth
    return np.ldexp(peers.sum(totals).astype(np.float64), exponent - 2 * _DIGIT_BITS)


class TargetSummary:
    """`y` is (rows, outputs). It and the `weights` are those of this process, which may have no rows.

    The answers are for the rows of all `peers`, so all must ask the same questions.
    """

    def __init__(
        self, y: NDArray[Any], weights: NDArray[np.float64] | None, n_classes: int, peers: Peers = ALONE
    ) -> None:
        self.y, self.weights, self.n_classes, self.peers = y, weights, n_classes, peers
        self.n_rows, self.n_outputs = peers.sum(len(y)), y.shape[1]
        self.least, self.largest = self._range_of(y)
        self.weight_exponent = 0 if weights is None else binary_exponent(self._range_of(weights)[1])

    @classmethod
    def of(cls, dataset: Dataset) -> "TargetSummary":
        return cls(dataset.y, dataset.weights, dataset.n_classes)

    def _range_of(self, values: NDArray[Any]) -> tuple[float, float]:
        own = (float(values.min()), float(values.max())) if len(values) else (math.inf, -math.inf)
        lowest, highest = zip(*self.peers.gather(own), strict=True)
        return min(lowest), max(highest)

    @property
    def y_exponent(self) -> int:
        return binary_exponent(max(self.largest, -self.least))

    def error_exponent(self, loss: Loss) -> int:
        """Return the power of two by which this loss's errors are divided before they are squared."""
        return self.y_exponent if loss.squares_errors else 0

    def _geometric_mean(self, values: NDArray[np.float64]) -> float:
        """Its logarithm is rounded, so that it does not depend on the order in which the values are added."""
        total, count = self.peers.sum(np.array([logarithms(values).sum(), len(values)]))
        return float(links.exp(np.array([round(float(total / count), 6)]))[0])

    def usual_weight(self) -> float:
        return 1.0 if self.weights is None else self._geometric_mean(self.weights)

    def usual_positive(self) -> float:
        """Return a usual value among those above 0."""
        return self._geometric_mean(self.y[self.y > 0]) if self.largest > 0 else 1.0

    def mean(self) -> NDArray[np.float64]:
        """Return the weighted mean of each output. That of a constant is the constant, to the last bit."""
        shares = 1 / self.n_rows if self.weights is None else self.weights / order_free_sums(self.weights, self.peers)
        means = [np.clip(order_free_sums(output * shares, self.peers), *self._range_of(output)) for output in self.y.T]
        return np.concatenate(means)

    def class_totals(self) -> NDArray[np.float64]:
        if self.weights is None:
            return self.peers.sum(np.bincount(self.y[:, 0], None, self.n_classes)).astype(np.float64)
        return order_free_sums(self.weights, self.peers, self.y[:, 0], self.n_classes)

    def sampled_rows(self, size: int) -> NDArray[np.intp]:
        """Return this process's part of an even sample of all rows."""
        first, n_rows = self.peers.before_and_total(len(self.y))
        rows = spread_rows(n_rows, size) - first
        return rows[(rows >= 0) & (rows < len(self.y))]

    def values(self) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        """Return the values of the one output themselves, and their weights. Only a process that is alone has them."""
        assert self.peers.size == 1
        return self.y[:, 0], self.weights
