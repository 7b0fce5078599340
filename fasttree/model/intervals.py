"""Ranges around the predictions of a quantity, by conformal prediction."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fasttree.data.messages import Message
from fasttree.kernels.predict import links
from fasttree.kernels.predict.predictor import Predictor
from fasttree.kernels.table.source import Source
from fasttree.model.threads import team_for
from fasttree.model.tree import Tree


def spread_columns(source: Source, columns: tuple[int, ...], predictions: NDArray[np.float64]) -> Source:
    """Return what the trees of the spread read: some of the model's columns, and then its prediction."""
    return Source([*map(source.column, columns), np.ascontiguousarray(predictions)])


@dataclass(frozen=True, eq=False)
class Intervals:
    """A row's *spread* is how large its error is likely to be: the exponential of `start` plus a sum of `trees`.

    `errors` are the sorted errors of held-out rows, each over its spread; of many rows, evenly spaced ones. A range is
    the prediction plus the spread times two of them.
    """

    columns: tuple[int, ...]  # positions in the model's schema, all of which the model reads
    start: float
    trees: tuple[Tree, ...]
    errors: NDArray[np.float64]
    n_rows: int  # that were held out
    least: float  # that a range may reach

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Intervals, (self.columns, self.start, self.trees, self.errors, self.n_rows, self.least)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.trees, [tree.value for tree in self.trees], 0, len(self.columns) + 1, (self.start,))

    def _errors_for(self, coverage: float) -> tuple[float, float]:
        """Return the two errors between which a fresh one falls with at least this chance."""
        n_outside = math.floor((self.n_rows + 1) * (1 - coverage) + 1e-9)
        if n_outside < 2:
            raise ValueError(
                Message(
                    "`coverage={coverage}` needs at least {needed:,} held-out rows, and the model had {n_rows:,}. "
                    "Lower it, or fit on more rows.",
                    coverage=coverage,
                    needed=math.ceil(2 / (1 - coverage) - 1 - 1e-6),
                    n_rows=self.n_rows,
                )
            )
        n_kept, below = len(self.errors), n_outside // 2
        first, last = below - 1, self.n_rows - (n_outside - below)
        kept_a_row = (n_kept - 1) / (self.n_rows - 1)
        return self.errors[math.floor(first * kept_a_row)], self.errors[min(math.ceil(last * kept_a_row), n_kept - 1)]

    def around(
        self, predictions: NDArray[np.float64], source: Source, coverage: float, n_jobs: int | None
    ) -> NDArray[np.float64]:
        """Return the (rows, 2) lower and upper ends for the model's `predictions` of the rows in `source`."""
        is_number = isinstance(coverage, int | float | np.floating) and not isinstance(coverage, bool)
        if not (is_number and 0 < coverage < 1):
            raise ValueError(Message("`coverage` must be between 0 and 1, such as 0.8, not {given!r}.", given=coverage))
        errors = np.array(self._errors_for(float(coverage)))
        with team_for(n_jobs, len(predictions) * len(self.trees)) as team:
            spreads = links.exp(self._predictor.scores(spread_columns(source, self.columns, predictions), team))
        return np.maximum(predictions[:, None] + spreads * errors, self.least)
