"""The scores that early stopping watches: the loss or a scorer's, on rows of the table or on others."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derived_columns
from fasttree.learn.boosting.rows import ScoredRows, starting_scores
from fasttree.learn.boosting.stages import LocalStages
from fasttree.learn.boosting.stopping import ScoreHistory, Scorer
from fasttree.learn.dataset import Dataset
from fasttree.model.model import Model


def raw_scores_of(model: Model, dataset: Dataset, n_threads: int) -> NDArray[np.float64]:
    """Return the raw scores that a model, which may have no trees yet, gives a dataset, as (scores, rows)."""
    source, combination = with_derived_columns(model.schema, dataset.source), model.combination
    if model.trees:
        return np.ascontiguousarray(model.raw_scores(source, n_threads).T)
    return starting_scores(np.array(combination.start), dataset.n_rows, model.offsets(source))


class Watcher:
    """Makes score histories for some stages, which follow `model`."""

    def __init__(self, model: Model, stages: LocalStages) -> None:
        self.model, self.stages = model, stages
        self.loss = stages.loss_for_residuals()  # every stage is judged by the same
        self._trees, self._n_stages = model.trees, 0

    def model_so_far(self) -> Model:
        self._trees += tuple(self.stages.trees(self._n_stages, len(self.stages.grown)))
        self._n_stages = len(self.stages.grown)
        return replace(self.model, trees=self._trees)

    def _outside_rows(self, dataset: Dataset) -> Callable[[], ScoredRows]:
        """Return a function that brings the raw scores of rows outside the table up to date, and gives the rows."""
        model, stages, n_threads = self.model, self.stages, self.stages.team.size
        source = with_derived_columns(model.schema, dataset.source)
        raw = raw_scores_of(model, dataset, n_threads)
        rows = ScoredRows(raw, dataset.y, dataset.weights, self.loss, stages.error_exponent, n_threads)
        from_zero = replace(model.combination, start=(0.0,) * len(raw), offset=None)
        n_added = 0

        def up_to_date() -> ScoredRows:
            nonlocal n_added
            if trees := tuple(stages.trees(n_added, len(stages.grown))):
                rows.raw += replace(model, trees=trees, combination=from_zero).raw_scores(source, n_threads).T
            n_added = len(stages.grown)
            return rows

        return up_to_date

    def _loss_history(self, get_rows: Callable[[], ScoredRows], listed: NDArray[np.uint32] | None) -> ScoreHistory:
        """Return the history of the negated mean loss of the `listed` rows, or with None of all."""
        loss, stages, weight = self.loss, self.stages, self.stages.peers.sum(get_rows().weight_of(listed))
        return ScoreHistory(
            lambda: -stages.peers.sum(get_rows().scores.total_loss(loss, listed, stages.team)) / weight,
            stages.loss_size,
            2 * stages.error_exponent,
        )

    def _history(
        self, get_rows: Callable[[], ScoredRows], listed: NDArray[np.uint32] | None, scorer: Scorer | None
    ) -> ScoreHistory:
        if scorer is None:
            return self._loss_history(get_rows, listed)

        def measure() -> float:
            raw = get_rows().raw
            return scorer(self.model_so_far(), raw if listed is None else raw[:, listed])

        return ScoreHistory(measure, 1.0 if self.model.classes else None)

    def histories(
        self, validation: Dataset | None, training_scorer: Scorer | None = None, held_out_scorer: Scorer | None = None
    ) -> list[ScoreHistory]:
        """Return the history of the training rows, and then that of any held-out ones. No scorer means the loss."""
        stages = self.stages
        histories = [self._history(lambda: stages.rows, stages.split.training, training_scorer)]
        if validation is not None:
            histories.append(self._history(self._outside_rows(validation), None, held_out_scorer))
        elif stages.split.held_out is not None:
            histories.append(self._history(lambda: stages.rows, stages.split.held_out, held_out_scorer))
        return histories
