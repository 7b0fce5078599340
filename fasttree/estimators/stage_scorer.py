"""A scikit-learn scorer as the score that early stopping watches."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from fasttree.learn.dataset import Dataset
from fasttree.model.model import Model

_MEANS_OVER_ROWS = ("neg_log_loss", "neg_brier_score", "top_k_accuracy")  # these want every class in y


class StageScorer:
    """Hands the scorer the rows as the model reads them, as numbers, and an estimator that knows their raw scores."""

    def __init__(self, estimator: Any, dataset: Dataset, most_rows: int) -> None:
        from sklearn.metrics import check_scoring

        self.scoring, self.scorer = estimator.scoring, check_scoring(estimator, estimator.scoring)
        self.snapshot = clone(estimator)
        self.picked = np.random.RandomState(0).permutation(dataset.n_rows)[:most_rows]
        part = dataset.take(self.picked).in_memory()
        self.X = part.source.rows(0, part.n_rows)[:, : part.schema.n_inputs]
        self.y, self.weights, self.absent = part.y[:, 0], part.weights, []
        if part.y.shape[1] > 1:
            self.y = part.y
        if not part.classes:
            return
        absent = part.classes[0][np.bincount(self.y, minlength=part.n_classes) == 0]
        self.y = part.classes[0][self.y]
        if self.scoring not in _MEANS_OVER_ROWS:
            self.absent = absent.tolist()
        elif len(absent):  # a row of weight 0 names a class, and adds nothing
            padded = np.pad(np.arange(part.n_rows), (0, len(absent)))
            self.X, self.picked, self.y = self.X[padded], self.picked[padded], np.append(self.y, absent)
            self.weights = np.pad(part.row_weights(), (0, len(absent)))

    def __call__(self, model: Model, raw: NDArray[np.float64]) -> float:
        self.snapshot._adopt(model, {})
        self.snapshot._known = self.X, np.ascontiguousarray(raw.T[self.picked])
        weighing = {} if self.weights is None else {"sample_weight": self.weights}
        try:
            score = float(self.scorer(self.snapshot, self.X, self.y, **weighing))
        except ValueError as error:
            if not self.absent:
                raise
            raise self._lacks_a_class() from error
        if math.isnan(score) and self.absent:  # it would pass for a score that has stalled
            raise self._lacks_a_class()
        return score

    def _lacks_a_class(self) -> ValueError:
        return ValueError(
            f"scoring={self.scoring!r} fails on the {len(self.y):,} rows that early stopping scores, which lack "
            f"the class {self.absent[0]!r}. Use scoring='loss', or pass X_val and y_val with every class."
        )
