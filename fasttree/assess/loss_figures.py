"""The figures of the loss that a model is trained on, beside those of the best constant."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.assess.metrics import Figures, Predictions, Scorer, summary
from fasttree.assess.scored_rows import LabelledRows
from fasttree.data.encoding import follow_schema
from fasttree.kernels.boost.losses import LOSSES, Loss, log_loss, weighted_quantile
from fasttree.model.fitted import FittedModel
from fasttree.model.model import read_offsets

_MOST_GROUPS, _LEAST_GROUP_ROWS = 20, 10


def loss_of(fitted: FittedModel) -> Loss:
    """Return the loss that judges a model. A loss of the user's own has no figure."""
    if fitted.model.classes:
        return log_loss(fitted.model.n_classes)
    name = fitted.parameters.get("loss", fitted.parameters.get("criterion"))
    if not (isinstance(name, str) and name in LOSSES):
        return Loss()
    return LOSSES[name](*(fitted.parameters[parameter] for parameter in LOSSES[name].parameters))


def _best_constant(
    scorer: Scorer, fitted: FittedModel, rows: LabelledRows, average: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return what is predicted without any split, from the training rows: by row, or for classes (classes, rows)."""
    model = fitted.model
    if model.classes and model.combination.offset is None:
        shares = np.pad(average / average.sum(), (0, len(scorer.classes) - len(average)))
        return np.broadcast_to(shares[:, None], (len(shares), len(rows)))
    if not model.combination.sums:
        return np.full(len(rows), np.mean([tree.value[0, 0] for tree in model.trees]))
    raw = np.tile(model.combination.start, (len(rows), 1))
    if (position := model.combination.offset) is not None:
        source = follow_schema(model.schema.inputs, rows.table, fitted.name, only=[position])
        raw += read_offsets(source, position, model.schema)[:, None]
    if not model.classes:
        return model.linked(raw)[:, 0]
    probabilities = np.zeros((len(scorer.classes), len(rows)))
    probabilities[scorer.places(model.classes[0])] = model.linked(raw).T
    return probabilities


def _means(loss: Loss, found: Predictions, predicted: NDArray[np.float64]) -> Figures:
    with np.errstate(all="ignore"):
        means = {name: found.mean(by_row) for name, by_row in loss.figures(found.actual, predicted).items()}
    return {name: mean if math.isfinite(mean) else None for name, mean in means.items()}


class LossFigures:
    """Gathers the figures split by split."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._own: list[Figures] = []
        self._constant: list[Figures] = []
        self._has_offset = False
        self._quantile: float | None = None

    def add(self, fitted: FittedModel, rows: LabelledRows, found: Predictions, average: NDArray[np.float64]) -> None:
        """Score a model's predictions for the rows. `average` is that of the target in its training rows."""
        loss, constant = loss_of(fitted), _best_constant(self._scorer, fitted, rows, average)
        if loss.reads_residuals:  # the model and the constant must be judged by one loss
            loss = loss.for_residuals(found.actual - constant, found.weights)
        self._own.append(_means(loss, found, found.predicted if found.probabilities is None else found.probabilities))
        self._constant.append(_means(loss, found, constant))
        self._has_offset = fitted.model.combination.offset is not None
        self._quantile = fitted.parameters["quantile"] if "quantile" in loss.parameters else None

    def figures(self, pooled: Predictions) -> dict[str, Any]:
        """Return each figure's mean over the splits; under "loss", with its spread and the best constant's."""
        figures: dict[str, Any] = {}
        if self._own[0]:
            own = summary(self._own)
            figures = {name: own[name] for name in self._own[0] if name != "mae"}  # which all quantities have, pooled
            figures["loss"] = {"model": own, "constant": summary(self._constant), "has_offset": self._has_offset}
        if self._quantile is not None:
            figures["quantile"] = float(self._quantile)
        if not self._scorer.classes:
            figures["actual_by_predicted"] = _actual_by_predicted(pooled, self._quantile)
        return figures


def _actual_by_predicted(found: Predictions, quantile: float | None) -> list[dict[str, float]]:
    """Return groups of rows with like predictions: the mean of those, and the mean or quantile of the truth."""
    order = np.argsort(found.predicted, kind="stable")
    ascending = found.predicted[order]
    n_groups = min(max(len(order) // _LEAST_GROUP_ROWS, 1), _MOST_GROUPS)
    starts = np.unique(np.searchsorted(ascending, ascending[np.arange(n_groups) * len(order) // n_groups]))
    groups = []
    for rows in np.split(order, starts[1:]):  # equal predictions stay together
        group = Predictions(found.actual[rows], found.predicted[rows], found.weights[rows])
        actual = (
            group.mean(group.actual) if quantile is None else weighted_quantile(group.actual, group.weights, quantile)
        )
        groups.append({"predicted": group.mean(group.predicted), "actual": actual, "rows": float(group.weights.sum())})
    return groups
