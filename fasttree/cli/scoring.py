"""Predictions beside the truth, and the figures that follow from the two."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from fasttree.cli.inputs import Rows, as_doubles, levels_of
from fasttree.cli.saved import classes_of
from fasttree.data.columns import as_category, from_arrow
from fasttree.data.encoding import level_numbers
from fasttree.data.schema import Level, places_of
from fasttree.estimators.parameters import cost_matrix

Figures = dict[str, float | None]  # None where the rows do not define one

TITLES = {"cost": "cost per row", "accuracy": "accuracy", "auc": "AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R²"}
LOSSES = ("cost", "rmse", "mae")  # for the others, higher is better

_MOST_CLASSES_FOR_AUC = 100


@dataclass(frozen=True)
class Outcomes:
    """Classes are positions among the Scorer's."""

    actual: NDArray[Any]
    predicted: NDArray[Any]
    weights: NDArray[np.float64]
    probabilities: NDArray[np.float64] | None = None

    def mean(self, by_row: NDArray[Any]) -> float:
        return float(np.average(by_row, weights=self.weights))


def _auc(outcomes: Outcomes) -> float | None:
    """With more than two classes, the mean of each against the rest."""
    present = np.unique(outcomes.actual)
    if outcomes.probabilities is None or not 2 <= len(present) <= _MOST_CLASSES_FOR_AUC:
        return None
    classes = present[1:] if outcomes.probabilities.shape[1] == 2 else present
    areas = [
        roc_auc_score(outcomes.actual == k, outcomes.probabilities[:, k], sample_weight=outcomes.weights)
        for k in classes
    ]
    return float(np.mean(areas))


class Scorer:
    """Scores models whose classes are among `classes`; with no classes, regressors."""

    def __init__(self, classes: Sequence[Level], costs: Mapping[Any, float] | None = None) -> None:
        self.classes, self._places = list(classes), places_of(tuple(classes))
        self.costs = cost_matrix(costs, (np.array(self.classes, dtype=object),))

    @classmethod
    def of(cls, estimator: Any, rows: Rows) -> "Scorer":
        """For a model's classes and costs, and any further classes in the rows."""
        model = estimator._fitted()
        known = classes_of(model)
        costs = None
        if model.costs is not None:
            costs = {(known[a], known[p]): float(cost) for (a, p), cost in np.ndenumerate(model.costs)}
        return cls(list(dict.fromkeys([*known, *levels_of(rows.y)])) if known else [], costs)

    def truth(self, rows: Rows) -> Outcomes:
        """As if every prediction were right."""
        if self.classes:
            actual = level_numbers(as_category(from_arrow("y", rows.y)), self._places).astype(np.intp)
        else:
            actual = as_doubles(rows.y)  # type: ignore[assignment]
        return Outcomes(actual, actual, np.ones(len(rows)) if rows.weights is None else rows.weights)

    def outcomes(self, estimator: Any, rows: Rows) -> Outcomes:
        if not self.classes:
            return replace(self.truth(rows), predicted=estimator.predict(rows.X))
        model, shares = estimator._fitted(), estimator.predict_proba(rows.X)
        places = np.array([self._places[label] for label in classes_of(model)])
        probabilities = np.zeros((len(rows), len(self.classes)))
        probabilities[:, places] = shares
        return replace(self.truth(rows), predicted=places[model.decide(shares)], probabilities=probabilities)

    def figures(self, outcomes: Outcomes) -> Figures:
        """The one that matters most is first."""
        actual, predicted = outcomes.actual, outcomes.predicted
        if self.classes:
            cost = {} if self.costs is None else {"cost": outcomes.mean(self.costs[actual, predicted])}
            return {**cost, "accuracy": outcomes.mean(actual == predicted), "auc": _auc(outcomes)}
        squared, variance = (outcomes.mean((actual - guess) ** 2) for guess in (predicted, outcomes.mean(actual)))
        r2 = 1 - squared / variance if np.ptp(actual) > 0 and variance > 0 else None
        return {"rmse": squared**0.5, "mae": outcomes.mean(abs(actual - predicted)), "r2": r2}

    def best_constants(self, truth: Outcomes) -> list[Any]:
        """The best answers that ignore the columns: the mean; or the least costly class and the commonest."""
        if not self.classes:
            return [truth.mean(truth.actual)]
        totals = np.bincount(truth.actual, truth.weights, len(self.classes))
        cheapest = [] if self.costs is None else [int((totals @ self.costs).argmin())]
        return list(dict.fromkeys([*cheapest, int(totals.argmax())]))

    def constant_figures(self, truth: Outcomes, constant: Any) -> Figures:
        figures = self.figures(replace(truth, predicted=np.full(len(truth.actual), constant)))
        return figures | ({"auc": 0.5} if self.classes and np.ptp(truth.actual) else {})

    def answer(self, constant: Any) -> Level:
        return self.classes[constant] if self.classes else constant


def written(name: str, figure: float | None, beside: float | None = None) -> str:
    """A loss, being in the user's units, gets about four digits; a spread, the places of the figure `beside` it."""
    if figure is None:
        return "-"
    if name in ("accuracy", "precision", "recall"):
        return f"{figure:z.1%}"
    size = abs(figure if beside is None else beside)
    if name not in LOSSES or not 0 < size < math.inf or 0.1 <= size < 1:
        return f"{figure:z.3f}"
    return f"{figure:z,.{max(3 - math.floor(math.log10(size)), 0)}f}" if 1e-6 < size < 1e15 else f"{figure:z.4g}"


def with_spread(name: str, figure: float | None, spread: float | None) -> str:
    return written(name, figure) + ("" if spread is None else f" ± {written(name, spread, figure)}")


def always(answer: Level) -> str:
    return f"always {written('rmse', answer)}, the mean" if isinstance(answer, float) else f"always {answer}"
