"""Early stopping: when the score has stalled, and which stage was the best."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fasttree.learn.dataset import Dataset
from fasttree.model.model import Model

# Scores some rows, given the model so far and their raw scores as (scores, rows). Higher is better.
Scorer = Callable[[Model, NDArray[np.float64]], float]


@dataclass(frozen=True, eq=False)
class EarlyStopping:
    """The score has stalled when `patience` stages gain no more than `tolerance` times its size."""

    patience: int
    tolerance: float
    make_scorer: Callable[[Dataset, int], Scorer] | None = None  # for up to so many of some rows; None takes the loss


@dataclass(eq=False)
class ScoreHistory:
    """A score before the first new stage, and after each."""

    measure: Callable[[], float]
    size: float | None  # what a change in a score is slight beside; None if that is the score itself
    exponent: int = 0  # the user's scores are these times 2 to this power
    scores: list[float] = field(default_factory=list)

    def record(self) -> None:
        score = self.measure()
        self.scores.append(score)

    def has_stalled(self, stopping: EarlyStopping) -> bool:
        if len(self.scores) <= stopping.patience:
            return False
        earlier = self.scores[-stopping.patience - 1]
        to_beat = earlier + stopping.tolerance * (abs(earlier) if self.size is None else self.size)
        return not any(score > to_beat for score in self.scores[-stopping.patience :])

    def best_stage(self, earliest: int) -> int:
        """Return the number of new stages, from `earliest` on, that scored best; of equals, the last."""
        ranked = [-math.inf if math.isnan(score) else score for score in self.scores]
        return max(range(earliest, len(ranked)), key=lambda stage: (ranked[stage], stage))

    def in_users_units(self) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):
            return np.ldexp(np.array(self.scores), self.exponent)
