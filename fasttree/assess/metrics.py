"""Predictions beside the truth, and the figures that follow from the two."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.assess.ranking import Ranking
from fasttree.assess.scored_rows import LabelledRows
from fasttree.data.columns import as_levels
from fasttree.data.schema import Level
from fasttree.data.spelled import LevelPlaces
from fasttree.data.targets import unit_of
from fasttree.export.tables.node_figures import margin, wilson_interval
from fasttree.model.by_batch import by_batch
from fasttree.model.fitted import FittedModel
from fasttree.model.model import Model

Figures = dict[str, float | None]  # None where the rows do not define one

LOWER_IS_BETTER = ("cost", "rmse", "mae")  # among the figures of a Scorer; for the others, higher is better

_BLOCK_ROWS = 4096
_MOST_CLASSES_FOR_AUC = 100
_MOST_CLASSES_IN_MATRIX = 1000


class Predictions(NamedTuple):
    """What a model said of some rows, beside the truth. A class is its position among the Scorer's classes."""

    actual: NDArray[Any]
    predicted: NDArray[Any]
    weights: NDArray[np.float64]
    probabilities: NDArray[np.float64] | None = None  # (classes, rows)

    def mean(self, by_row: NDArray[Any]) -> float:
        return float(np.average(by_row, weights=self.weights / self.weights.max()))

    def in_unit(self, unit: float) -> "Predictions":
        return self._replace(actual=self.actual / unit, predicted=self.predicted / unit)

    def unit(self) -> float:
        """Return a unit for a quantity, in which the squares of its errors neither vanish nor overflow."""
        return unit_of(np.array([np.abs(self.actual).max(), np.abs(self.predicted).max()]))

    def ranking(self, k: int) -> Ranking:
        assert self.probabilities is not None
        return Ranking.of(self.probabilities[k], self.actual == k, self.weights)

    def auc(self) -> float | None:
        """Return the AUC: for over two classes, the mean of each against the rest; for a constant answer, 0.5."""
        present = np.flatnonzero(np.bincount(self.actual))
        if not 2 <= len(present) <= _MOST_CLASSES_FOR_AUC:
            return None
        if self.probabilities is None:
            return 0.5
        if len(self.probabilities) == 2:  # either class has the other's AUC
            return self.ranking(1).auc()
        return float(np.mean([self.ranking(k).auc() for k in present.tolist()]))


class Scorer:
    """Scores models whose classes are among `classes`; with no classes, regressors."""

    def __init__(self, classes: Sequence[Level], costs: NDArray[np.float64] | None) -> None:
        """`costs` is for the first classes. A mistake on any other costs 1."""
        self.classes = list(classes)
        self._places = LevelPlaces(classes)
        self.costs = costs
        if costs is not None:
            self.costs = 1 - np.eye(len(classes))
            self.costs[: len(costs), : len(costs)] = costs

    @classmethod
    def of_model(cls, model: Model, rows: LabelledRows) -> "Scorer":
        """Return a scorer with the model's classes, and then any others of the rows."""
        known = model.class_levels()
        places = LevelPlaces(known)
        return cls([*known, *(label for label in rows.classes if label not in places)], model.costs)

    def places(self, labels: NDArray[Any]) -> NDArray[np.intp]:
        """Return each label's position among the scorer's classes."""
        return np.array([self._places.get(label) for label in as_levels(labels)], dtype=np.intp)

    def truth(self, rows: LabelledRows) -> Predictions:
        """Return predictions that are all right, for their `actual` values and weights."""
        actual = rows.y if rows.labels is None else self.places(rows.labels)[rows.y]
        return Predictions(actual, actual, np.ones(len(rows)) if rows.weights is None else rows.weights)

    def predict(self, fitted: FittedModel, rows: LabelledRows) -> Predictions:
        """Predict every row, even one with an unknown value that the model is set to refuse."""
        model, truth = fitted.model, self.truth(rows)
        predictions = by_batch(
            model, rows.table, fitted.name, lambda X: model.predictions(model.encode(X, fitted.name), fitted.n_jobs)
        )
        if not self.classes:
            return truth._replace(predicted=predictions[:, 0])
        places, probabilities = self.places(model.classes[0]), np.zeros((len(self.classes), len(predictions)))
        for start in range(0, len(predictions), _BLOCK_ROWS):  # a block stays in cache while it is transposed
            probabilities[places, start : start + _BLOCK_ROWS] = predictions[start : start + _BLOCK_ROWS].T
        return truth._replace(predicted=places[model.decide(predictions)], probabilities=probabilities)

    def by_row(self, found: Predictions) -> dict[str, NDArray[Any]]:
        """Return, for each figure, the values that it is the mean of. The figure that matters most is first."""
        actual, predicted = found.actual, found.predicted
        if not self.classes:
            return {"rmse": (actual - predicted) ** 2, "mae": abs(actual - predicted)}
        costs = {} if self.costs is None else {"cost": self.costs[actual, predicted]}
        return costs | {"accuracy": actual == predicted}

    def figures(self, found: Predictions) -> Figures:
        if self.classes:
            return {name: found.mean(losses) for name, losses in self.by_row(found).items()} | {"auc": found.auc()}
        unit = found.unit()
        found = found.in_unit(unit)
        squared, absolute = map(found.mean, self.by_row(found).values())
        variance = found.mean((found.actual - found.mean(found.actual)) ** 2)
        r2 = 1 - squared / variance if np.ptp(found.actual) > 0 and variance > 0 else None
        return {"rmse": unit * math.sqrt(squared), "mae": unit * absolute, "r2": r2}

    def score(self, fitted: FittedModel, rows: LabelledRows) -> Figures:
        return self.figures(self.predict(fitted, rows))

    def average(self, truth: Predictions) -> NDArray[np.float64]:
        """Return the mean of a quantity, or the total weight of each class."""
        if not self.classes:
            return np.array([truth.mean(truth.actual)])
        return np.bincount(truth.actual, truth.weights, len(self.classes)).astype(np.float64)

    def constants(self, average: NDArray[np.float64]) -> list[Any]:
        """Return the best answers that ignore the columns: the mean; or the least costly class and the commonest."""
        if not self.classes:
            return [float(average[0])]
        totals = np.pad(average, (0, len(self.classes) - len(average)))
        cheapest = [] if self.costs is None else [int((totals @ self.costs).argmin())]
        return [*cheapest, int(totals.argmax())]

    def constant_figures(self, truth: Predictions, constant: Any) -> Figures:
        return self.figures(Predictions(truth.actual, np.full(len(truth.actual), constant), truth.weights))

    def intervals(self, found: Predictions, units: NDArray[np.intp], grouped: bool) -> dict[str, list[float] | None]:
        """Return each figure's 95% interval. The predictions of one unit, a row or a group, count as one draw."""
        y_unit = 1.0
        if not self.classes:
            y_unit = found.unit()
            found = found.in_unit(y_unit)
        units, shares = units - units.min(), found.weights / found.weights.sum()
        if units.max() > 2 * len(units):  # a hold-out would take the room of the whole table
            units = np.unique(units, return_inverse=True)[1]
        by_unit = np.bincount(units, shares)
        n_units = int(np.count_nonzero(by_unit))
        intervals: dict[str, list[float] | None] = {}
        for name, losses in self.by_row(found).items():
            mean, scale = found.mean(losses), float(np.abs(losses).max()) or 1.0
            deviations = np.bincount(units, shares * (losses - mean) / scale)
            error = scale * math.sqrt(np.sum(deviations**2) * n_units / max(n_units - 1, 1))
            if name == "accuracy":
                n_rows = 1 / float(np.sum(by_unit**2))  # Kish's effective number of units
                # a group tells more than one row, unless its rows are alike
                if grouped and n_units > 1 and error > 1e-12:
                    n_rows = min(mean * (1 - mean) / error**2, 1 / float(np.sum(shares**2)))
                interval = list(map(float, wilson_interval(mean * n_rows, n_rows)))
            else:
                half = margin(error, n_units) if n_units > 1 else math.nan
                interval = [max(mean - half, min(float(losses.min()), 0)), mean + half]
                if name == "rmse":
                    interval = list(map(math.sqrt, interval))
            intervals[f"{name}_interval"] = None if math.isnan(interval[1]) else [y_unit * end for end in interval]
        return intervals

    def cost_figures(self, k: int | None) -> dict[str, Any]:
        """Return any costs; for two classes, with the probability of class k above which it is predicted."""
        if self.costs is None:
            return {}
        figures: dict[str, Any] = {"costs": self.costs.tolist()}
        if k is not None and len(self.classes) == 2:
            false_alarm, miss = (float(self.costs[c, 1 - c] - self.costs[c, c]) for c in (1 - k, k))
            if min(false_alarm, miss) >= 0 and false_alarm + miss > 0:
                figures["decision_threshold"] = {
                    "class": self.classes[k],
                    "probability": false_alarm / (false_alarm + miss),
                }
        return figures

    def by_class(self, found: Predictions, n_rows: NDArray[np.intp]) -> dict[str, Any]:
        """Return the confusion matrix, and each class's precision and recall."""
        size = len(self.classes)
        actual, predicted, weights, _ = found
        right = np.bincount(actual, weights * (actual == predicted), size).tolist()
        totals = (np.bincount(side, weights, size).tolist() for side in (predicted, actual))
        matrix = None
        if size <= _MOST_CLASSES_IN_MATRIX:
            counts = np.bincount(actual * size + predicted, weights, size * size).reshape(size, size)
            whole = np.allclose(counts, np.rint(counts), rtol=1e-12, atol=0) and counts.max() < 2**53
            matrix = (np.rint(counts).astype(np.int64) if whole else counts).tolist()
        per_class = [
            {
                "class": label,
                "precision": hits / n_predicted if n_predicted else None,
                "recall": hits / n_actual if n_actual else None,
                "rows": n,
            }
            for label, n, hits, n_predicted, n_actual in zip(self.classes, n_rows.tolist(), right, *totals, strict=True)
        ]
        return {"classes": self.classes, "confusion_matrix": matrix, "per_class": per_class}


def _deviation(values: NDArray[np.float64]) -> float:
    unit = unit_of(values)
    return unit * float(np.std(values / unit, ddof=1))


def summary(by_fold: list[Figures]) -> dict[str, Any]:
    """Return each figure's mean over the folds that define it, and its spread."""
    defined = {name: [f for figures in by_fold if (f := figures[name]) is not None] for name in by_fold[0]}
    found: dict[str, Any] = {name: float(np.mean(values)) if values else None for name, values in defined.items()}
    if len(by_fold) > 1:
        found["spread"] = {
            name: {"sd": _deviation(np.array(values)), "min": min(values), "max": max(values)}
            for name, values in defined.items()
            if len(values) > 1
        }
    return found
