"""Rows with the raw scores that a growing model gives them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.losses import Loss
from fasttree.kernels.boost.scores import Scores
from fasttree.learn.boosting.function_loss import FunctionLoss, FunctionScores
from fasttree.learn.boosting.target import TargetSummary, order_free_sums

_MOST_NEWTON_STEPS = 100
_LARGEST_NEWTON_STEP = 2.0
_SAMPLED_OFFSETS = 5000


class ScoredRows:
    """`raw` is (scores, rows). Squared errors are those of y divided by 2 to the power `y_exponent`."""

    def __init__(
        self, raw: NDArray[np.float64], y: NDArray[Any], weights: Any, loss: Loss, y_exponent: int, n_threads: int
    ) -> None:
        self.raw, self.y, self.weights = raw, np.ascontiguousarray(y.T), weights
        self.y_exponent = y_exponent
        self.scores: Scores | FunctionScores
        if isinstance(loss, FunctionLoss):
            self.scores = FunctionScores(raw, self.y, weights)
        else:
            self.scores = Scores(raw, self.y, weights, 2.0**-y_exponent, n_threads)

    def weight_of(self, rows: NDArray[np.uint32] | None) -> float:
        """Return the weight of some rows, or with None of all."""
        if self.weights is None:
            return self.raw.shape[1] if rows is None else len(rows)
        return float((self.weights if rows is None else self.weights[rows]).sum())

    def total_loss_at(self, raw: NDArray[np.float64], loss: Loss, team: Team) -> float:
        """Return the loss that all rows would have with these raw scores, which become theirs."""
        if isinstance(self.scores, FunctionScores):
            self.scores.walk_to(raw[0], loss)
        self.raw[:] = raw
        return self.scores.total_loss(loss, None, team)

    def residuals(self, rows: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        """Return the residuals of some rows of one output, and their weights."""
        return self.y[0, rows] - self.raw[0, rows], None if self.weights is None else self.weights[rows]


def starting_scores(
    start: NDArray[np.float64], n_rows: int, offsets: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """Return the raw scores before any tree, as (scores, rows)."""
    raw = np.repeat(start[:, None], n_rows, axis=1)
    if offsets is not None:
        raw += offsets
    return raw


def best_start(loss: Loss, target: TargetSummary, offsets: NDArray[np.float64] | None) -> NDArray[np.float64]:
    """Return the constant raw scores that have the least loss, once any offsets are added to them."""
    if offsets is None:
        return loss.start(target)
    if loss.link == "identity":
        return loss.start(TargetSummary(target.y - offsets[:, None], target.weights, 0, target.peers))
    sample = np.concatenate(target.peers.gather(offsets[target.sampled_rows(_SAMPLED_OFFSETS)]))
    start = loss.start(target) - np.median(sample)
    rows = ScoredRows(starting_scores(start, len(offsets), offsets), target.y, target.weights, loss, 0, 1)
    gradients = np.empty((len(offsets), 2), dtype=np.float32)
    factor = 2.0 ** -(target.weight_exponent + round(loss.degrees[0] * target.y_exponent))
    for _ in range(_MOST_NEWTON_STEPS):
        rows.scores.find_gradients(loss, None, gradients, True, (factor, factor), Team(1))
        neg_gradient, hessian = (float(order_free_sums(terms, target.peers)[0]) for terms in gradients.T)
        step = neg_gradient / max(hessian, abs(neg_gradient) / _LARGEST_NEWTON_STEP, 1e-300)
        start += step
        rows.raw += step
        if abs(step) < 1e-6:
            break
    return start
