"""What a loss may ask of y. A cluster answers the same questions without gathering its rows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.logarithm import logarithms
from fasttree.kernels.boost.losses import Loss
from fasttree.kernels.predict import links
from fasttree.learn.dataset import Dataset


def binary_exponent(size: float) -> int:
    """Returns the power of two that is just above a size, kept well within the range of a double."""
    return min(max(math.frexp(size)[1], -900), 900)


def _geometric_mean(values: NDArray[np.float64]) -> float:
    """Its logarithm is rounded, so that it does not depend on the order in which the values are added."""
    return float(links.exp(np.array([round(float(logarithms(values).mean()), 6)]))[0])


@dataclass(frozen=True, eq=False)
class TargetSummary:
    y: NDArray[Any]  # (rows, outputs)
    weights: NDArray[np.float64] | None
    n_classes: int

    @classmethod
    def of(cls, dataset: Dataset) -> "TargetSummary":
        return cls(dataset.y, dataset.weights, dataset.n_classes)

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_outputs(self) -> int:
        return self.y.shape[1]

    @cached_property
    def least(self) -> float:
        return float(self.y.min())

    @cached_property
    def largest(self) -> float:
        return float(self.y.max())

    @property
    def y_exponent(self) -> int:
        return binary_exponent(max(self.largest, -self.least))

    def error_exponent(self, loss: Loss) -> int:
        """Returns the power of two by which this loss's errors are divided before they are squared."""
        return self.y_exponent if loss.squares_errors else 0

    @cached_property
    def weight_exponent(self) -> int:
        return 0 if self.weights is None else binary_exponent(self.weights.max())

    @cached_property
    def total_weight(self) -> float:
        return self.n_rows if self.weights is None else float(self.weights.sum())

    def usual_weight(self) -> float:
        return 1.0 if self.weights is None else _geometric_mean(self.weights)

    def usual_positive(self) -> float:
        """Returns a usual value among those above 0."""
        return _geometric_mean(self.y[self.y > 0]) if self.largest > 0 else 1.0

    def mean(self) -> NDArray[np.float64]:
        """Returns the weighted mean of each output. That of a constant is the constant, to the last bit."""
        shares = 1 / self.n_rows if self.weights is None else self.weights / self.total_weight
        return np.array([np.clip((output * shares).sum(), output.min(), output.max()) for output in self.y.T])

    def class_totals(self) -> NDArray[np.float64]:
        return np.bincount(self.y[:, 0], self.weights, self.n_classes).astype(np.float64)

    def values(self) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        """Returns the values of the one output themselves, and their weights."""
        return self.y[:, 0], self.weights
