"""The losses that boosting minimises: what each allows of y, where it starts, and its link."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.logarithm import logarithms
from fasttree.kernels.grow.gradients import Scores
from fasttree.learn.dataset import Dataset
from fasttree.model.combination import Combination, Link

_LINKS: dict[str, Link] = {"poisson": "exp", "gamma": "exp", "logistic": "logistic", "softmax": "softmax"}
_LEAST_SHARE = 1e-15  # of a class that has no training rows


def weighted_quantile(values: NDArray[np.float64], weights: NDArray[np.float64] | None, quantile: float) -> float:
    """The value at which the weight reaches this share, or midway between two on a tie: as if rows were repeated."""
    if weights is None:
        places = np.ceil(quantile * len(values) * np.array([1 - 1e-12, 1 + 1e-12])).astype(np.intp) - 1
        places = places.clip(0, len(values) - 1)
        return float((np.partition(values, places)[places] / 2).sum())
    order = np.argsort(values, kind="stable")
    running = np.cumsum(weights[order])
    places = np.searchsorted(running, quantile * running[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
    return float((values[order[np.minimum(places, len(values) - 1)]] / 2).sum())


@dataclass(frozen=True)
class Loss:
    name: str  # one of kernels.grow.gradients.LOSSES
    quantile: float = 0.5
    factor: float = 1.0  # absolute error is twice the loss of the median

    @classmethod
    def named(cls, loss: str, quantile: float | None, n_classes: int) -> "Loss":
        if quantile is not None and loss != "quantile":
            raise ValueError(f"quantile={quantile} has no effect with loss={loss!r}. Set loss='quantile' too.")
        if loss == "log_loss":
            return cls("logistic" if n_classes == 2 else "softmax")
        if loss == "absolute_error":
            return cls("quantile", 0.5, 2.0)
        if loss == "quantile" and quantile is None:
            raise ValueError("loss='quantile' needs quantile, a number between 0 and 1.")
        return cls(loss, quantile or 0.5)

    @property
    def link(self) -> Link:
        return _LINKS.get(self.name, "identity")

    def check(self, y: NDArray[np.float64], name: str = "y") -> None:
        if self.name == "poisson" and (y.min() < 0 or (name == "y" and not y.any())):
            raise ValueError(f"loss='poisson' requires non-negative {name} and sum(y) > 0. The least is {y.min():g}.")
        if self.name == "gamma" and y.min() <= 0:
            raise ValueError(f"loss='gamma' requires strictly positive {name}. The least is {y.min():g}.")

    def start(self, dataset: Dataset) -> Combination:
        """The best constant."""
        y, weights = dataset.y[:, 0], dataset.weights
        if dataset.classes:
            totals = np.bincount(y, weights, dataset.n_classes)
            logs = logarithms(np.maximum(totals / math.fsum(totals), _LEAST_SHARE))
            raw = logs[1:] - logs[0] if self.name == "logistic" else logs - math.fsum(logs) / len(logs)
        elif self.name == "quantile":
            raw = np.array([weighted_quantile(y, weights, self.quantile)])
        else:
            shares = 1 / len(y) if weights is None else weights / weights.sum()
            raw = np.array([np.clip((y * shares).sum(), y.min(), y.max())])
            raw = logarithms(np.maximum(raw, 1e-300)) if self.link == "exp" else raw
        return Combination(tuple(raw.tolist()), self.link)

    def scores(self, raw: NDArray[np.float64], dataset: Dataset, per_unit: float) -> Scores:
        return Scores(self.name, self.quantile, per_unit, raw, np.ascontiguousarray(dataset.y[:, 0]), dataset.weights)
